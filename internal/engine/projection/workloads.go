package projection

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// DaemonSet projects a DaemonSet as the pod that it would put on a new node.
func DaemonSet(set *appsv1.DaemonSet) intake.Observation {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       set.Namespace,
			Labels:          set.Spec.Template.Labels,
			Annotations:     set.Spec.Template.Annotations,
			OwnerReferences: []metav1.OwnerReference{{Kind: model.KindDaemonSet, Name: set.Name, Controller: new(true)}},
		},
		Spec: set.Spec.Template.Spec,
	}
	pod.Spec.Tolerations = withDaemonTolerations(&pod.Spec)
	projected := &pb.DaemonSet{
		Name:                    qualifiedName(set),
		Template:                Template(pod),
		ContainersWithoutCpu:    containersWithout(&pod.Spec, corev1.ResourceCPU),
		ContainersWithoutMemory: containersWithout(&pod.Spec, corev1.ResourceMemory),
	}
	return observe(pb.ObjectKind_OBJECT_KIND_DAEMON_SET, set, &pb.Event{Kind: &pb.Event_DaemonSet{DaemonSet: projected}})
}

func withDaemonTolerations(spec *corev1.PodSpec) []corev1.Toleration {
	all := slices.Clone(spec.Tolerations)
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			added := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			if !slices.ContainsFunc(all, func(t corev1.Toleration) bool { return t.MatchToleration(&added) }) {
				all = append(all, added)
			}
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return all
}

// containersWithout counts the lasting containers that have neither a request nor a limit for a resource.
func containersWithout(spec *corev1.PodSpec, name corev1.ResourceName) int32 {
	var count int32
	for i, container := range slices.Concat(spec.Containers, spec.InitContainers) {
		_, requested := container.Resources.Requests[name]
		_, limited := container.Resources.Limits[name]
		if !requested && !limited && (i < len(spec.Containers) || isSidecar(&container)) {
			count++
		}
	}
	return count
}

// PodBudget projects a PodDisruptionBudget.
func PodBudget(budget *policyv1.PodDisruptionBudget) intake.Observation {
	projected := &pb.PodBudget{
		Name:          qualifiedName(budget),
		Selector:      labelSelector(budget.Spec.Selector),
		NeverAllows:   neverAllows(budget),
		AllowsUnready: ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
	// The Eviction API refuses while the status is behind the spec.
	if budget.Status.ObservedGeneration >= budget.Generation {
		projected.Allowed = max(budget.Status.DisruptionsAllowed, 0)
	}
	if c := meta.FindStatusCondition(budget.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Status == metav1.ConditionFalse {
		projected.ExhaustedMs = timeMs(&c.LastTransitionTime)
	}
	return observe(pb.ObjectKind_OBJECT_KIND_POD_BUDGET, budget, &pb.Event{Kind: &pb.Event_PodBudget{PodBudget: projected}})
}

func neverAllows(budget *policyv1.PodDisruptionBudget) bool {
	pods := int(budget.Status.ExpectedPods)
	switch spec := &budget.Spec; {
	case spec.MaxUnavailable != nil:
		unavailable, err := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, max(pods, 1), true)
		return err == nil && unavailable <= 0
	case spec.MinAvailable != nil:
		available, err := intstr.GetScaledValueFromIntOrPercent(spec.MinAvailable, pods, true)
		return spec.MinAvailable.StrVal == "100%" || (err == nil && pods > 0 && available >= pods)
	default:
		return false
	}
}

// Namespace projects a namespace.
func Namespace(namespace *corev1.Namespace) intake.Observation {
	labels := map[string]string{corev1.LabelMetadataName: namespace.Name}
	maps.Copy(labels, namespace.Labels)
	projected := &pb.Namespace{Name: namespace.Name, Labels: Labels(labels)}
	return observe(pb.ObjectKind_OBJECT_KIND_NAMESPACE, namespace, &pb.Event{Kind: &pb.Event_Namespace{Namespace: projected}})
}

// LimitRange projects a LimitRange.
func LimitRange(limits *corev1.LimitRange) intake.Observation {
	var sources []corev1.ResourceList
	for _, item := range limits.Spec.Limits {
		if item.Type == corev1.LimitTypeContainer {
			// In the order in which an API server falls back on them.
			sources = append(sources, item.DefaultRequest, item.Default, item.Max, item.Min)
		}
	}
	projected := &pb.LimitRange{Name: qualifiedName(limits), DefaultRequests: addList(model.Resources{}, bounded(sources...), maxRequest).Proto()}
	return observe(pb.ObjectKind_OBJECT_KIND_LIMIT_RANGE, limits, &pb.Event{Kind: &pb.Event_LimitRange{LimitRange: projected}})
}
