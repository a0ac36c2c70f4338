// Package export writes a recorded state as manifests that karp plan reads.
package export

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

const notRecorded = "not-recorded"

type writer struct {
	out *bufio.Writer
	// encode is YAML for what people edit. The many pods and nodes take a line of JSON each, which is far quicker.
	encode    func(any) ([]byte, error)
	err       error
	templates map[types.NamespacedName]bool
}

func (w *writer) put(o projection.Object) {
	kind := projection.KindOf(o)
	o.GetObjectKind().SetGroupVersionKind(schema.FromAPIVersionAndKind(kind.APIVersion(), kind.Name))
	w.write(o)
}

// putTemplate writes a PodTemplate once, however many buffers use it.
func (w *writer) putTemplate(template *corev1.PodTemplate) {
	if template == nil {
		return
	}
	if key := (types.NamespacedName{Namespace: template.Namespace, Name: template.Name}); !w.templates[key] {
		w.templates[key], template.APIVersion, template.Kind = true, "v1", model.KindPodTemplate
		w.write(template)
	}
}

func (w *writer) write(o projection.Object) {
	text, err := w.encode(o)
	if err == nil {
		_, err = fmt.Fprintf(w.out, "---\n%s", text)
	}
	w.err = cmp.Or(w.err, err)
}

func (w *writer) putStored(s *state.State, origin projection.Origin) {
	for _, kind := range projection.Kinds {
		if kind.Origin != origin || kind.Store == nil {
			continue
		}
		for recorded := range kind.Store.In(&s.Objects) {
			object := kind.Rebuild(recorded.Message)
			switch o := object.(type) {
			case *api.EC2NodeClass:
				object = projection.KubeResolvedClass(s.NodeClasses.Get(o.Name), s.NodeClassSizes.Get(o.Name))
			case *api.CapacityBuffer:
				w.putTemplate(projection.PinBuffer(o, s.BufferSources.Get(recorded.Name)))
			}
			w.put(object)
		}
	}
}

// Write leaves out the pods that have finished.
func Write(out io.Writer, s *state.State, atMs int64) error {
	w := &writer{out: bufio.NewWriter(out), encode: yaml.Marshal, templates: map[types.NamespacedName]bool{}}
	_, w.err = fmt.Fprintf(w.out, `# The cluster as karp recorded it at %s, for karp plan. Do not apply it to a cluster.
# A node class's spec is not recorded: to plan with its kubelet settings and disks, put the real one in its place.
# Prices and karp's settings are no objects: karp plan takes them as flags.
%s`, describe.Time(atMs), phrase.With("# For its kinds of capacity, pass: ", planFlags(s)))
	w.putStored(s, projection.Declared)
	w.encode = func(o any) ([]byte, error) {
		text, err := json.Marshal(o)
		return append(text, '\n'), err
	}
	w.putStored(s, projection.Derived)
	for _, h := range s.Hosts.All() {
		w.putHost(h)
	}
	for _, p := range s.Pods.All() {
		if !p.Finished() {
			w.put(pod(p))
		}
	}
	return cmp.Or(w.err, w.out.Flush())
}

func deletion(ms int64) *metav1.Time {
	if ms == 0 {
		return nil
	}
	return new(projection.KubeTime(ms))
}

func (w *writer) putHost(h *state.Host) {
	if h.Claim != nil {
		claim := projection.KubeClaim(h.Claim)
		claim.DeletionTimestamp = deletion(h.Claim.DeletedMs)
		w.put(claim)
	}
	if h.Node != nil {
		node := projection.KubeNode(h.Node)
		node.DeletionTimestamp = deletion(h.Node.DeletedMs)
		w.put(node)
	}
}

func pod(p *state.Pod) *corev1.Pod {
	recorded := p.Class.Template
	template := projection.KubePodTemplate(recorded)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = recorded.Namespace, p.Name, p.Node
	// With these it counts as admitted already, and gets no defaults a second time.
	pod.UID, pod.CreationTimestamp, pod.Spec.Priority = types.UID(p.UID), projection.KubeTime(p.CreatedMs), new(recorded.Priority)
	pod.DeletionTimestamp, pod.Status.Phase = deletion(p.DeadlineMs), corev1.PodPending
	switch owner := recorded.Owner; {
	case owner.GetKind() == "Node":
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.MirrorPodAnnotationKey, notRecorded)
	case owner != nil:
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: notRecorded, Kind: owner.Kind, Name: owner.Name, UID: notRecorded, Controller: new(true)}}
	}
	switch p.Phase {
	case pb.PodPhase_POD_PHASE_GATED:
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: notRecorded}}
	case pb.PodPhase_POD_PHASE_RUNNING, pb.PodPhase_POD_PHASE_READY:
		pod.Status.Phase = corev1.PodRunning
	default:
	}
	return pod
}
