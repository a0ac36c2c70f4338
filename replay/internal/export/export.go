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
	pb "github.com/karp-sh/karp/proto"
)

const notRecorded = "not-recorded"

type object interface{ GetObjectKind() schema.ObjectKind }

type writer struct {
	out *bufio.Writer
	// encode is YAML for what people edit. The many pods and nodes take a line of JSON each, which is far quicker.
	encode func(any) ([]byte, error)
	err    error
}

func (w *writer) put(apiVersion, kind string, o object) {
	o.GetObjectKind().SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, kind))
	text, err := w.encode(o)
	if err == nil {
		_, err = fmt.Fprintf(w.out, "---\n%s", text)
	}
	w.err = cmp.Or(w.err, err)
}

func putAll[K comparable, From any, To object](w *writer, apiVersion, kind string, table *model.Table[K, From], convert func(From) To) {
	for _, recorded := range table.All() {
		w.put(apiVersion, kind, convert(recorded))
	}
}

// Write leaves out the pods that have finished.
func Write(out io.Writer, s *state.State, atMs int64) error {
	w := &writer{out: bufio.NewWriter(out), encode: yaml.Marshal}
	_, w.err = fmt.Fprintf(w.out, `# The cluster as karp recorded it at %s, for karp plan. Do not apply it to a cluster.
# A node class's spec is not recorded: to plan with its kubelet settings and disks, put the real one in its place.
# Prices and karp's settings are no objects: karp plan takes them as flags.
`, describe.Time(atMs))
	putAll(w, api.APIVersion, api.KindNodePool, &s.Pools, projection.KubePool)
	putAll(w, api.AWSAPIVersion, api.KindEC2NodeClass, &s.NodeClasses, func(c *pb.NodeClass) *api.EC2NodeClass { return nodeClass(s, c.Name) })
	putAll(w, "apps/v1", "DaemonSet", &s.DaemonSets, projection.KubeDaemonSet)
	putAll(w, "storage.k8s.io/v1", "StorageClass", &s.StorageClasses, projection.KubeStorageClass)
	putAll(w, "v1", "LimitRange", &s.LimitRanges, limitRange)

	w.encode = func(o any) ([]byte, error) {
		text, err := json.Marshal(o)
		return append(text, '\n'), err
	}
	putAll(w, "v1", "Namespace", &s.Namespaces, projection.KubeNamespace)
	for _, budget := range s.PodBudgets.All() {
		w.put("policy/v1", "PodDisruptionBudget", projection.KubePodBudget(budget, budget.Allowed))
	}
	putAll(w, "v1", "PersistentVolume", &s.Volumes, projection.KubeVolume)
	putAll(w, "v1", "PersistentVolumeClaim", &s.VolumeClaims, projection.KubeVolumeClaim)
	putAll(w, "storage.k8s.io/v1", "CSINode", &s.CSINodes, projection.KubeCSINode)
	for _, h := range s.Hosts.All() {
		w.putHost(h)
	}
	for _, p := range s.Pods.All() {
		if !p.Finished() {
			w.put("v1", "Pod", pod(p))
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
		w.put(api.APIVersion, api.KindNodeClaim, claim)
	}
	if h.Node != nil {
		node := projection.KubeNode(h.Node)
		node.DeletionTimestamp = deletion(h.Node.DeletedMs)
		w.put("v1", "Node", node)
	}
}

// nodeClass has the recorded zones, and otherwise only what makes a class valid.
func nodeClass(s *state.State, name string) *api.EC2NodeClass {
	tags := map[string]string{"karpenter.sh/discovery": notRecorded}
	class := &api.EC2NodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.EC2NodeClassSpec{
		Role: notRecorded, AMISelectorTerms: []api.AMISelectorTerm{{Alias: "al2023@latest"}},
		SubnetSelectorTerms: []api.SubnetSelectorTerm{{Tags: tags}}, SecurityGroupSelectorTerms: []api.SecurityGroupSelectorTerm{{Tags: tags}},
	}}
	for i, zone := range s.NodeClassSizes.Get(name).GetZones() {
		class.Status.Subnets = append(class.Status.Subnets, api.Subnet{ID: fmt.Sprintf("subnet-%d", i), Zone: zone})
	}
	return class
}

func limitRange(recorded *pb.LimitRange) *corev1.LimitRange {
	namespace, name := state.SplitName(recorded.Name)
	return &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.LimitRangeSpec{
		Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, DefaultRequest: projection.KubeResources(recorded.DefaultRequests)}},
	}}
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
