package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
)

// A pod with a volume or a name of its own is a class of its own, and costs far more than a replica.
const maxDistinctPods = 200_000

type ownerKey struct{ kind, namespace, name string }

func keyOf(object *manifest.Object) ownerKey {
	return ownerKey{object.Kind, object.Value.GetNamespace(), object.Value.GetName()}
}

func controllerOf(object metav1.Object) ownerKey {
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil {
		return ownerKey{ref.Kind, object.GetNamespace(), ref.Name}
	}
	return ownerKey{}
}

// expansion makes the pods that workloads want and the input lacks.
type expansion struct {
	*loader
	present map[ownerKey]bool
	// Live pods by controller. A Deployment's are counted for it as well as for their ReplicaSet.
	live     map[ownerKey]int
	children map[ownerKey][]metav1.Object
	// The input's own pods and those of StatefulSets, by name.
	taken map[string]bool
	// The next number after namespace/name, which workloads of two kinds may share.
	next     map[string]int
	distinct int
}

func (l *loader) expandWorkloads() error {
	e := expansion{
		loader: l, present: map[ownerKey]bool{}, live: map[ownerKey]int{}, children: map[ownerKey][]metav1.Object{},
		taken: make(map[string]bool, len(l.pods)), next: map[string]int{},
	}
	e.survey()
	total := len(l.pods)
	for _, object := range l.Objects {
		missing := e.missing(object)
		if total += missing; total > manifest.MaxPods {
			return fmt.Errorf("%s:%d: with this %s the input has more than the limit of %d pods", object.File, object.Line, object.Kind, manifest.MaxPods)
		}
		if template, _ := object.PodTemplate(); missing > 0 && (object.Kind == "StatefulSet" || hasEphemeralVolume(&template.Spec)) {
			if e.distinct += missing; e.distinct > maxDistinctPods {
				return fmt.Errorf("%s:%d: with this %s the input has more than the limit of %d pods of StatefulSets or with ephemeral volumes",
					object.File, object.Line, object.Kind, maxDistinctPods)
			}
		}
	}
	l.pods = slices.Grow(l.pods, total-len(l.pods))
	// StatefulSets go first, since their pods' names are not ours to choose.
	for _, object := range l.Objects {
		if set, ok := object.Value.(*appsv1.StatefulSet); ok && !object.Faulty {
			e.statefulPods(object, set)
		}
	}
	for _, object := range l.Objects {
		switch object.Value.(type) {
		case *appsv1.Deployment, *appsv1.ReplicaSet, *batchv1.Job, *batchv1.CronJob:
			e.replicas(object)
		case *corev1.PodTemplate:
			// It makes no pods, but a buffer may want nodes for them.
			if !object.Faulty {
				e.samples = append(e.samples, sample{object, projection.Template(e.podFrom(object))})
			}
		}
	}
	return nil
}

func (e *expansion) survey() {
	for _, object := range e.Objects {
		e.present[keyOf(object)] = true
		if parent := controllerOf(object.Value); parent.kind != "" {
			e.children[parent] = append(e.children[parent], object.Value)
		}
	}
	parents := map[ownerKey]ownerKey{}
	for _, set := range manifest.All[*appsv1.ReplicaSet](e.Set) {
		parents[ownerKey{"ReplicaSet", set.Namespace, set.Name}] = controllerOf(set)
	}
	for i := range e.pods {
		p := &e.pods[i]
		// A StatefulSet replaces a pod that has ended, under the same name; so that one is renamed.
		if owner := p.template.Owner; owner.GetKind() == "StatefulSet" && !p.live() {
			p.name += ".ended"
		}
		e.taken[p.name] = true
		if !p.live() || p.template.Owner == nil {
			continue
		}
		owner := ownerKey{p.template.Owner.Kind, p.template.Namespace, p.template.Owner.Name}
		e.live[owner]++
		if parent, known := parents[owner]; known {
			e.live[parent]++
		} else if hash := strings.LastIndexByte(owner.name, '-'); owner.kind == "ReplicaSet" && hash > 0 {
			e.live[ownerKey{"Deployment", owner.namespace, owner.name[:hash]}]++
		}
	}
}

// missing counts the pods that a workload would make.
func (e *expansion) missing(object *manifest.Object) int {
	if object.Faulty || object.Value.GetDeletionTimestamp() != nil {
		return 0
	}
	wanted := 0
	switch value := object.Value.(type) {
	case *appsv1.Deployment:
		wanted = int(*value.Spec.Replicas)
	case *appsv1.StatefulSet:
		wanted = int(*value.Spec.Replicas)
	case *appsv1.ReplicaSet:
		if !e.present[controllerOf(value)] {
			wanted = int(*value.Spec.Replicas)
		}
	case *batchv1.Job:
		wanted = jobPods(&value.Spec, &value.Status)
	case *batchv1.CronJob:
		running := slices.ContainsFunc(e.children[keyOf(object)], func(child metav1.Object) bool {
			job, ok := child.(*batchv1.Job)
			return ok && jobPods(&job.Spec, &job.Status) > 0
		})
		if suspend := value.Spec.Suspend; !running && len(value.Status.Active) == 0 && (suspend == nil || !*suspend) {
			wanted = jobPods(&value.Spec.JobTemplate.Spec, &batchv1.JobStatus{})
		}
	}
	return max(wanted-e.live[keyOf(object)], 0)
}

// jobPods counts the pods that a Job runs at once.
func jobPods(spec *batchv1.JobSpec, status *batchv1.JobStatus) int {
	ended := slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && c.Type != batchv1.JobSuspended
	})
	switch {
	case ended || spec.Suspend != nil && *spec.Suspend:
		return 0
	case spec.Completions != nil:
		return int(min(*spec.Parallelism, *spec.Completions-status.Succeeded))
	case status.Succeeded > 0:
		// Without completions, the first success tells a Job to start no more pods.
		return 0
	default:
		return int(*spec.Parallelism)
	}
}

// idle reports whether a workload that makes no pods is still worth a sample.
func idle(object *manifest.Object) bool { return !object.Faulty && !manifest.Stored(object.Value) }

func (e *expansion) statefulPods(object *manifest.Object, set *appsv1.StatefulSet) {
	first := 0
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	missing, sampled := e.missing(object), false
	for ordinal := first; missing > 0 && ordinal < first+int(*set.Spec.Replicas); ordinal++ {
		name := set.Namespace + "/" + set.Name + "-" + strconv.Itoa(ordinal)
		if e.taken[name] {
			continue
		}
		value, claims := manifest.StatefulPod(set, ordinal)
		for _, claim := range claims {
			e.makeClaim(claim)
		}
		template := e.admit(value)
		e.pods, e.taken[name] = append(e.pods, podOf(value, template)), true
		if missing--; !sampled {
			e.samples, sampled = append(e.samples, sample{object, template}), true
		}
	}
	if !sampled && idle(object) {
		value, _ := manifest.StatefulPod(set, first)
		e.samples = append(e.samples, sample{object, e.admit(value)})
	}
}

func (e *expansion) replicas(object *manifest.Object) {
	missing := e.missing(object)
	if missing == 0 && !idle(object) {
		return
	}
	value := e.podFrom(object)
	template := e.admit(value)
	like := podOf(value, template)
	if like.waits() {
		e.samples = append(e.samples, sample{object, template})
	}
	prefix, ownVolumes := object.Name()+"-", hasEphemeralVolume(&value.Spec)
	number := e.next[prefix]
	for ; missing > 0; number++ {
		if like.name = prefix + strconv.Itoa(number); e.taken[like.name] {
			continue
		}
		if ownVolumes {
			value.Name = like.name[len(value.Namespace)+1:]
			like.template = e.admit(value)
		}
		e.pods = append(e.pods, like)
		missing--
	}
	e.next[prefix] = number
}

// podFrom makes a pod as the workload's controller would. It shares the template's spec, which
// admission then fills in.
func (e *expansion) podFrom(object *manifest.Object) *corev1.Pod {
	template, _ := object.PodTemplate()
	value := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: object.Value.GetNamespace(), Labels: maps.Clone(template.Labels), Annotations: template.Annotations,
	}}
	owner := metav1.OwnerReference{Kind: object.Kind, Name: object.Value.GetName(), Controller: new(true)}
	switch object.Kind {
	case "Deployment":
		metav1.SetMetaDataLabel(&value.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, e.revision(object, template))
	case "Job", "CronJob":
		metav1.SetMetaDataLabel(&value.ObjectMeta, batchv1.JobNameLabel, owner.Name)
		metav1.SetMetaDataLabel(&value.ObjectMeta, "job-name", owner.Name)
	}
	value.OwnerReferences = []metav1.OwnerReference{owner}
	return value
}

// revision gives the pod-template-hash of a Deployment's new pods. It is that of its present pods
// if the template is unchanged, so that a spread with matchLabelKeys counts them together.
func (e *expansion) revision(deployment *manifest.Object, template *corev1.PodTemplateSpec) string {
	own := manifest.TemplateHash(template)
	for _, child := range e.children[keyOf(deployment)] {
		if set, ok := child.(*appsv1.ReplicaSet); ok {
			theirs := set.Spec.Template.DeepCopy()
			hash := theirs.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
			delete(theirs.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
			if hash != "" && manifest.TemplateHash(theirs) == own {
				return hash
			}
		}
	}
	return own
}

// admit does to a new pod what the cluster would, and projects its template.
func (l *loader) admit(value *corev1.Pod) *pb.PodTemplate {
	l.admission.Pod(value)
	if l.hasProvisioner {
		selectPoolsByName(&value.Spec)
	}
	for i := range value.Spec.Volumes {
		volume := &value.Spec.Volumes[i]
		if source := volume.Ephemeral; source != nil && source.VolumeClaimTemplate != nil && value.Name != "" {
			l.makeClaim(&corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: value.Namespace, Name: value.Name + "-" + volume.Name},
				Spec:       source.VolumeClaimTemplate.Spec,
			})
		}
	}
	return projection.Template(value)
}

func (l *loader) makeClaim(claim *corev1.PersistentVolumeClaim) {
	l.admission.VolumeClaim(claim)
	l.madeClaims = append(l.madeClaims, claim)
}

func hasEphemeralVolume(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Ephemeral != nil })
}

// selectPoolsByName makes a pod that asks for a Provisioner ask for the pool that it has become.
func selectPoolsByName(spec *corev1.PodSpec) {
	for key, name := range spec.NodeSelector {
		if manifest.RenamedKey(key) == model.LabelPool {
			delete(spec.NodeSelector, key)
			spec.NodeSelector[model.LabelPool] = name
		}
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return
	}
	var terms []corev1.NodeSelectorTerm
	if required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		terms = slices.Clone(required.NodeSelectorTerms)
	}
	for _, preferred := range spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.Preference)
	}
	for _, term := range terms {
		for i := range term.MatchExpressions {
			if expression := &term.MatchExpressions[i]; manifest.RenamedKey(expression.Key) == model.LabelPool {
				expression.Key = model.LabelPool
			}
		}
	}
}
