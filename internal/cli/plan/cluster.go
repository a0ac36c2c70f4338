// Package plan runs one provisioning pass of the real scheduler over manifests.
package plan

import (
	"crypto/sha256"
	"io"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
)

// Cluster is what some manifests would make of an empty cluster, before any node is launched.
type Cluster struct {
	// Set holds all objects but the pods, which are kept only as the scheduler needs them.
	*manifest.Set
	Account Account

	pods []pod
	// Volume claims that StatefulSets and ephemeral volumes would make.
	madeClaims []*corev1.PersistentVolumeClaim
	// One pod of each workload that waits, or would if it were scaled up.
	samples []sample
}

// pod is kept small, since a dump has a great many.
type pod struct {
	// namespace/name
	name       string
	node       string
	template   *pb.PodTemplate
	deadlineMs int64
	phase      pb.PodPhase
}

func (p *pod) live() bool {
	return p.deadlineMs == 0 && p.phase != pb.PodPhase_POD_PHASE_SUCCEEDED && p.phase != pb.PodPhase_POD_PHASE_FAILED
}

// waits reports whether the pod needs a place. A DaemonSet's pod has one, on a node that it names.
func (p *pod) waits() bool {
	return p.node == "" && p.live() && p.template.Owner.GetKind() != model.KindDaemonSet
}

type sample struct {
	source   *manifest.Object
	template *pb.PodTemplate
}

// Load reads manifests from files, folders and, for "-", stdin. Mistakes in them become Findings.
// Unless it is nil, progress is told how many objects have been read.
func Load(paths []string, stdin io.Reader, progress func(objects int)) (*Cluster, error) {
	l := loader{templates: map[uint64]*pb.PodTemplate{}, drafts: map[[sha256.Size]byte]*draft{}}
	reader := manifest.Reader{Take: l.take, Progress: progress}
	if err := reader.ReadPaths(paths, stdin); err != nil {
		return nil, err
	}
	if l.Set = reader.Finish(); l.Empty() {
		return nil, manifest.ErrEmpty
	}
	for _, object := range l.Objects {
		l.admission.Observe(object.Value)
		l.hasProvisioner = l.hasProvisioner || object.WasProvisioner()
	}
	l.admitDrafts()
	if err := l.expandWorkloads(); err != nil {
		return nil, err
	}
	for _, claim := range manifest.All[*corev1.PersistentVolumeClaim](l.Set) {
		if !manifest.Stored(claim) {
			l.admission.VolumeClaim(claim)
		}
	}
	cluster := l.Cluster
	return &cluster, nil
}

type loader struct {
	Cluster
	admission      manifest.Admission
	hasProvisioner bool
	// Pods with equal templates share one.
	templates map[uint64]*pb.PodTemplate
	// Pods that no API server has seen wait for the rest of the input, which may give them defaults.
	drafts     map[[sha256.Size]byte]*draft
	draftOrder []*draft
}

// draft stands for pods that differ only in name, node and status.
type draft struct {
	source *manifest.Object
	// Indexes into Cluster.pods.
	pods []int
}

// take keeps what is needed of the objects that a dump has most of.
func (l *loader) take(object *manifest.Object) bool {
	delete(object.Value.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch value := object.Value.(type) {
	case *corev1.Pod:
		return l.takePod(object, value)
	case *corev1.Node:
		value.Status.Images = nil
	case *appsv1.ReplicaSet:
		// An old revision of a Deployment.
		return *value.Spec.Replicas == 0 && metav1.GetControllerOfNoCopy(value) != nil
	}
	return false
}

func (l *loader) takePod(object *manifest.Object, value *corev1.Pod) bool {
	if object.Faulty {
		return true
	}
	l.pods = append(l.pods, podOf(value, nil))
	added := &l.pods[len(l.pods)-1]
	// Admission gives every pod a priority.
	if manifest.Stored(value) && value.Spec.Priority != nil || added.node != "" && value.Status.Phase != "" {
		_, known := l.templates[l.setTemplate(added, value)]
		if !known {
			l.templates[added.template.Id] = added.template
			if added.waits() {
				kept := map[string]string{api.AnnotationIgnoreWarnings: value.Annotations[api.AnnotationIgnoreWarnings]}
				object.Value = &metav1.ObjectMeta{Namespace: value.Namespace, Name: value.Name, Annotations: kept}
				l.samples = append(l.samples, sample{object, added.template})
			}
		}
		return true
	}
	value.Status = corev1.PodStatus{}
	key := draftKey(value)
	like, known := l.drafts[key]
	if !known {
		like = &draft{source: object}
		l.drafts[key], l.draftOrder = like, append(l.draftOrder, like)
	}
	like.pods = append(like.pods, len(l.pods)-1)
	return known
}

// setTemplate projects a pod's template, shares it if it is known, and returns its ID.
func (l *loader) setTemplate(p *pod, value *corev1.Pod) uint64 {
	p.template = projection.Template(value)
	if shared := l.templates[p.template.Id]; shared != nil {
		p.template = shared
	}
	return p.template.Id
}

func draftKey(value *corev1.Pod) [sha256.Size]byte {
	like := corev1.PodTemplateSpec{Spec: value.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: value.Namespace, Labels: value.Labels, Annotations: value.Annotations, OwnerReferences: value.OwnerReferences,
	}}
	if _, mirror := value.Annotations[corev1.MirrorPodAnnotationKey]; mirror || hasEphemeralVolume(&value.Spec) {
		like.Name = value.Name
	}
	like.Spec.NodeName = ""
	// The generated encoder sorts maps, and has no way to fail.
	data, _ := like.Marshal()
	return sha256.Sum256(data)
}

func (l *loader) admitDrafts() {
	for _, like := range l.draftOrder {
		template := l.admit(like.source.Value.(*corev1.Pod))
		waits := false
		for _, i := range like.pods {
			l.pods[i].template = template
			waits = waits || l.pods[i].waits()
		}
		if waits {
			l.samples = append(l.samples, sample{like.source, template})
		}
	}
}

// podOf takes every pod that has no node and no gate for one that kube-scheduler has given up on.
func podOf(value *corev1.Pod, template *pb.PodTemplate) pod {
	p := pod{name: value.Namespace + "/" + value.Name, node: value.Spec.NodeName, template: template}
	if value.DeletionTimestamp != nil {
		p.deadlineMs = max(value.DeletionTimestamp.UnixMilli(), 1)
	}
	switch {
	case value.Status.Phase == corev1.PodSucceeded:
		p.phase = pb.PodPhase_POD_PHASE_SUCCEEDED
	case value.Status.Phase == corev1.PodFailed:
		p.phase = pb.PodPhase_POD_PHASE_FAILED
	case p.node != "":
		p.phase = pb.PodPhase_POD_PHASE_READY
	case len(value.Spec.SchedulingGates) > 0:
		p.phase = pb.PodPhase_POD_PHASE_GATED
	default:
		p.phase = pb.PodPhase_POD_PHASE_UNSCHEDULABLE
	}
	return p
}
