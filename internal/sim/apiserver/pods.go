package apiserver

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod is a pod, and the family that it belongs to.
type Pod struct {
	corev1.Pod
	Family *Family
}

// Family stands for pods that differ only in name, status and node. What can be worked out from
// the rest is worked out once, and lives as long as the family does.
type Family struct {
	memos []any
}

// Memo returns a family's value of type V, which build makes the first time.
func Memo[V any](f *Family, build func() *V) *V {
	for _, memo := range f.memos {
		if value, ok := memo.(*V); ok {
			return value
		}
	}
	value := build()
	f.memos = append(f.memos, value)
	return value
}

// Ended reports whether the pod has succeeded or failed.
func (p *Pod) Ended() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// Active reports whether the pod exists, has not ended and is not being deleted.
func (p *Pod) Active() bool { return p != nil && !p.Ended() && p.DeletionTimestamp == nil }

// Ready reports whether the pod is active and its Ready condition is true.
func (p *Pod) Ready() bool {
	return p.Active() && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// SetCondition replaces one condition, without writing to the list that other versions share.
func (p *Pod) SetCondition(condition corev1.PodCondition) {
	conditions := make([]corev1.PodCondition, 0, len(p.Status.Conditions)+1)
	for _, other := range p.Status.Conditions {
		if other.Type != condition.Type {
			conditions = append(conditions, other)
		}
	}
	conditions = append(conditions, condition)
	p.Status.Conditions = conditions
}

// Admit changes a new pod in place as admission would, and starts a family with it. Shallow copies
// of the result can be given to Pods.Create.
func (s *Server) Admit(pod *corev1.Pod) *Pod {
	s.admission.Pod(pod)
	if pod.Spec.RestartPolicy == "" {
		pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	}
	if pod.Spec.TerminationGracePeriodSeconds == nil {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(corev1.DefaultTerminationGracePeriodSeconds))
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		covered := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		})
		if !covered {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
	if pod.Status.Phase == "" {
		pod.Status.Phase = corev1.PodPending
	}
	if len(pod.Spec.SchedulingGates) > 0 {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulingGated,
		}}
	}
	return &Pod{Pod: *pod, Family: &Family{}}
}

// Configure tells admission of a LimitRange, PriorityClass, RuntimeClass or StorageClass.
func (s *Server) Configure(object metav1.Object) { s.admission.Observe(object) }

// CreateVolumeClaim admits and stores a PersistentVolumeClaim.
func (s *Server) CreateVolumeClaim(claim *corev1.PersistentVolumeClaim) error {
	s.admission.VolumeClaim(claim)
	return s.VolumeClaims.Create(claim)
}

// DeletePod deletes a pod with its own grace period.
func (s *Server) DeletePod(key Key) {
	if pod := s.Pods.Get(key); pod != nil {
		s.DeletePodWithin(key, *pod.Spec.TerminationGracePeriodSeconds)
	}
}

// DeletePodWithin deletes a pod. One that runs stays until its kubelet has stopped it, unless the
// grace period is zero.
func (s *Server) DeletePodWithin(key Key, graceSeconds int64) {
	if pod := s.Pods.Get(key); pod != nil && (pod.Spec.NodeName == "" || pod.Ended()) {
		graceSeconds = 0
	}
	s.Pods.deleteWithGrace(key, graceSeconds)
}

// PodsOn returns the pods that are bound to a node, by namespace and name.
func (s *Server) PodsOn(node string) []*Pod {
	return slices.SortedFunc(maps.Values(s.podsByNode[node]), func(a, b *Pod) int { return compareNames(a, b) })
}

// PodsOf returns the pods of an owner, by name.
func (s *Server) PodsOf(owner ObjectID) []*Pod {
	var pods []*Pod
	for _, key := range s.Dependents(owner, "Pod") {
		pods = append(pods, s.Pods.Get(key))
	}
	return pods
}

func (s *Server) indexPod(before, after *Pod) {
	switch {
	case after == nil:
		node := before.Spec.NodeName
		delete(s.podsByNode[node], KeyOf(before))
		if len(s.podsByNode[node]) == 0 {
			delete(s.podsByNode, node)
		}
	case after.Spec.NodeName != "":
		node := after.Spec.NodeName
		if s.podsByNode[node] == nil {
			s.podsByNode[node] = map[Key]*Pod{}
		}
		s.podsByNode[node][KeyOf(after)] = after
	}
}

// ClaimNames returns the PersistentVolumeClaims that a pod mounts, those of ephemeral volumes included.
func (p *Pod) ClaimNames() []string {
	var names []string
	for i := range p.Spec.Volumes {
		switch volume := &p.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, p.Name+"-"+volume.Name)
		}
	}
	return names
}

// Workload returns the topmost controller of a pod, such as its Deployment, or the pod itself.
func (s *Server) Workload(pod *Pod) ObjectID {
	owner := ControllerOf(pod)
	var above ObjectID
	switch owner.Kind {
	case "":
		return ObjectID{"Pod", KeyOf(pod)}
	case "ReplicaSet":
		if set := s.ReplicaSets.Get(owner.Key); set != nil {
			above = ControllerOf(set)
		}
	case "Job":
		if job := s.Jobs.Get(owner.Key); job != nil {
			above = ControllerOf(job)
		}
	}
	if above.Kind != "" {
		return above
	}
	return owner
}

// PinnedNode returns the node that a daemon pod was made for, or "".
func (p *Pod) PinnedNode() string {
	affinity := p.Spec.Affinity
	if ControllerOf(p).Kind != "DaemonSet" || affinity == nil || affinity.NodeAffinity == nil {
		return ""
	}
	required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) != 1 {
		return ""
	}
	if fields := required.NodeSelectorTerms[0].MatchFields; len(fields) == 1 && fields[0].Operator == corev1.NodeSelectorOpIn && len(fields[0].Values) == 1 {
		return fields[0].Values[0]
	}
	return ""
}
