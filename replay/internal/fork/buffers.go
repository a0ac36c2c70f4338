package fork

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

// bufferBook turns recorded buffers into objects. A fork has pods and no Deployments, so each buffer gets a PodTemplate.
type bufferBook struct {
	*builder
	specs   map[string]*api.CapacityBuffer
	sources map[string]*pb.BufferSource
}

func (b *builder) newBufferBook() *bufferBook {
	book := &bufferBook{b, map[string]*api.CapacityBuffer{}, maps.Collect(b.at.BufferSources.All())}
	for _, object := range b.change.Objects {
		if given, is := object.(*api.CapacityBuffer); is {
			book.specs[given.Namespace+"/"+given.Name] = given
		}
	}
	return book
}

// objectsOf returns the buffer that an event bears on, as it now is, after its PodTemplate.
func (k *bufferBook) objectsOf(event *pb.Event) []metav1.Object {
	name := cmp.Or(event.GetBuffer().GetName(), event.GetBufferSource().GetBuffer())
	if source := event.GetBufferSource(); source != nil {
		k.sources[name] = source
	} else if recorded := projection.KubeBuffer(event.GetBuffer()); !k.given[targetOf(recorded)] {
		k.specs[name] = recorded
	}
	return k.pinned(name)
}

func (k *bufferBook) pinned(name string) []metav1.Object {
	if k.specs[name] == nil {
		return nil
	}
	buffer := k.specs[name].DeepCopy()
	reference, source := projection.BufferReference(buffer), k.sources[name]
	switch {
	case reference == nil || k.given[scenario.Target{Kind: reference.Kind, Namespace: buffer.Namespace, Name: reference.Name}]:
		return []metav1.Object{buffer}
	case !proto.Equal(source.GetSource(), reference):
		source = k.sourceAtStart(buffer, reference)
	}
	if template := projection.PinBuffer(buffer, source); template != nil {
		return []metav1.Object{template, buffer}
	}
	return []metav1.Object{buffer}
}

// sourceAtStart is for a reference that this buffer was not recorded to follow. It returns nil if the log has nothing of it.
func (k *bufferBook) sourceAtStart(buffer *api.CapacityBuffer, reference *pb.Owner) *pb.BufferSource {
	meta := metav1.ObjectMeta{Namespace: buffer.Namespace, Name: reference.Name}
	var workload metav1.Object = &appsv1.Deployment{ObjectMeta: meta}
	switch reference.Kind {
	case model.KindPodTemplate:
		return k.recordedSourceOf(&corev1.PodTemplate{ObjectMeta: meta})
	case model.KindStatefulSet:
		workload = &appsv1.StatefulSet{ObjectMeta: meta}
	case model.KindReplicaSet:
		workload = &appsv1.ReplicaSet{ObjectMeta: meta}
	}
	groups := k.runningGroupsOf(workload)
	if len(groups) == 0 {
		return nil
	}
	if k.given[targetOf(buffer)] {
		k.note("%s follows %s as large as it was at the start", refOf(targetOf(buffer)), refOf(targetOf(workload)))
	}
	like := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(k.podsIn(groups)), Template: groups[len(groups)-1].podTemplate()}}
	return projection.BufferSource(buffer, like).Object.GetBufferSource()
}

// recordedSourceOf returns what some buffer found in a PodTemplate, or nil.
func (f *Fork) recordedSourceOf(template *corev1.PodTemplate) *pb.BufferSource {
	sources := f.at.BufferSources.Values()
	i := slices.IndexFunc(sources, func(s *pb.BufferSource) bool {
		return s.Template.GetNamespace() == template.Namespace && s.Source.GetKind() == model.KindPodTemplate && s.Source.Name == template.Name
	})
	if i < 0 {
		return nil
	}
	return sources[i]
}

// templateFields returns false for a PodTemplate that no buffer was recorded to use.
func (f *Fork) templateFields(given *corev1.PodTemplate) (fields []string, known bool) {
	source := f.recordedSourceOf(given)
	if source == nil || !f.at.Buffers.Has(source.Buffer) {
		return nil, false
	}
	if now := projection.BufferSource(projection.KubeBuffer(f.at.Buffers.Get(source.Buffer)), given).Object.GetBufferSource(); !proto.Equal(now.Template, source.Template) {
		fields = []string{"template"}
	}
	return fields, true
}
