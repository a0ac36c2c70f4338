package fork

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/change"
)

// This file tells in which fields a given workload's pods would differ from the recorded ones.

func templateOf(workload metav1.Object) *corev1.PodTemplateSpec {
	template, _ := (&manifest.Object{Value: workload}).PodTemplate()
	return template
}

// baseOf returns nil if the change's base lacks the object.
func baseOf(c *change.Change, object metav1.Object) metav1.Object {
	if i := slices.IndexFunc(c.Base, func(other metav1.Object) bool { return targetOf(other) == targetOf(object) }); i >= 0 {
		return c.Base[i]
	}
	return nil
}

// judged lets the base have the last word, where there is one: the log lacks images, and has what webhooks added.
func judged(c *change.Change, workload metav1.Object, fields []string) []string {
	switch base := baseOf(c, workload); {
	case base == nil:
		return fields
	case equality.Semantic.DeepEqual(templateOf(base), templateOf(workload)):
		return nil
	case len(fields) == 0:
		return []string{"spec.template"}
	default:
		return fields
	}
}

// podFields compares the pod that a workload would make with a group's.
func (f *Fork) podFields(c *change.Change, workload metav1.Object, g *group) []string {
	template := templateOf(workload).DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = workload.GetNamespace(), g.pods[0].name
	if set, is := workload.(*appsv1.StatefulSet); is {
		for _, claim := range set.Spec.VolumeClaimTemplates {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name},
			}})
		}
	}
	// Controllers add labels of their own.
	for _, label := range g.template.Labels {
		if _, given := pod.Labels[label.Key]; !given {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, label.Key, label.Value)
		}
	}
	var admission manifest.Admission
	for _, limits := range f.at.LimitRanges.All() {
		admission.Observe(projection.KubeLimitRange(limits))
	}
	for _, object := range c.Objects {
		admission.Observe(object)
	}
	admission.Pod(pod)
	return judged(c, workload, templateFields(g.template, projection.Template(pod)))
}

func daemonFields(c *change.Change, given *appsv1.DaemonSet, recorded *pb.DaemonSet) []string {
	return judged(c, given, templateFields(recorded.Template, projection.DaemonSet(given).Object.GetDaemonSet().Template))
}

// jobFields returns false for a Job that the log has no pod of.
func (f *Fork) jobFields(c *change.Change, given *batchv1.Job) (fields []string, known bool) {
	groups := f.groupsOf(given)
	if len(groups) == 0 {
		return nil, false
	}
	g := groups[len(groups)-1]
	fields = f.podFields(c, given, g)
	parallel := *cmp.Or(given.Spec.Parallelism, new(int32(1)))
	changed := g.aliveAt(f.Span.StartMs) > 0 && min(parallel, *cmp.Or(given.Spec.Completions, &parallel)) != f.courseOf(g).peak
	if base := change.Find(c.Base, given); base != nil {
		changed = !equality.Semantic.DeepEqual(base.Spec.Parallelism, given.Spec.Parallelism)
	}
	if changed {
		fields = append(fields, "spec.parallelism")
	}
	return fields, true
}

// templateFields leaves out the priority, since the log has no PriorityClass to tell it from.
func templateFields(recorded, given *pb.PodTemplate) (fields []string) {
	type part = pb.PodTemplate
	check := func(field string, pick func(t *part) *part) {
		if !proto.Equal(pick(recorded), pick(given)) {
			fields = append(fields, "spec.template."+field)
		}
	}
	check("metadata.labels", func(t *part) *part { return &part{Labels: t.Labels} })
	check("metadata.annotations", func(t *part) *part {
		return &part{DoNotDisrupt: t.DoNotDisrupt, DoNotDisruptForMs: t.DoNotDisruptForMs}
	})
	check("spec.containers.resources", func(t *part) *part { return &part{Requests: t.Requests} })
	check("spec.containers.ports", func(t *part) *part { return &part{HostPorts: t.HostPorts} })
	check("spec.nodeSelector", func(t *part) *part { return &part{NodeSelector: t.NodeSelector} })
	check("spec.affinity", func(t *part) *part {
		return &part{NodeTerms: t.NodeTerms, NodePreferences: t.NodePreferences, Affinities: t.Affinities, AntiAffinities: t.AntiAffinities}
	})
	check("spec.tolerations", func(t *part) *part { return &part{Tolerations: ownTolerations(t)} })
	check("spec.topologySpreadConstraints", func(t *part) *part { return &part{Spreads: t.Spreads} })
	check("spec.volumes", func(t *part) *part { return &part{VolumeClaims: t.VolumeClaims} })
	check("spec.priorityClassName", func(t *part) *part { return &part{Critical: t.Critical} })
	check("spec.terminationGracePeriodSeconds", func(t *part) *part { return &part{GracePeriodMs: t.GracePeriodMs} })
	return fields
}

// ownTolerations leaves out what an API server adds: those of node conditions, and of the extended resources that are requested.
func ownTolerations(t *pb.PodTemplate) []*pb.Toleration {
	return slices.DeleteFunc(slices.Clone(t.Tolerations), func(toleration *pb.Toleration) bool {
		return strings.HasPrefix(toleration.Key, "node.kubernetes.io/") ||
			slices.ContainsFunc(t.Requests.GetExtended(), func(amount *pb.Amount) bool { return amount.Name == toleration.Key })
	})
}
