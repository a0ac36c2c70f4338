package projection

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// scalableKinds are the workloads that a buffer can follow.
var scalableKinds = []string{model.KindDeployment, model.KindStatefulSet, model.KindReplicaSet}

// Buffer projects a CapacityBuffer. What is wrong with it becomes a flaw.
func Buffer(buffer *api.CapacityBuffer) intake.Observation {
	spec, status := buffer.Spec.DeepCopy(), buffer.Status.DeepCopy()
	found := append(bufferFlaws(spec), droppedKeys(buffer, api.BufferAPIVersion)...)
	found.silence(buffer)
	projected := &pb.Buffer{
		Name:       qualifiedName(buffer),
		Uid:        string(buffer.UID),
		Generation: buffer.Generation,
		Source:     BufferReference(buffer),
		Replicas:   spec.Replicas,
		Percentage: spec.Percentage,
		Limits:     limitAmounts(spec.Limits),
		Flaws:      found,
		Status: &pb.BufferStatus{
			Replicas:              status.Replicas,
			PodTemplateGeneration: ptr.Deref(status.PodTemplateGeneration, 0),
			Conditions:            currentConditions(status.Conditions, buffer.Generation),
		},
	}
	return observe(pb.ObjectKind_OBJECT_KIND_BUFFER, buffer, &pb.Event{Kind: &pb.Event_Buffer{Buffer: projected}})
}

// BufferReference returns the PodTemplate or workload that a buffer names, or nil if it names none that karp can read.
func BufferReference(buffer *api.CapacityBuffer) *pb.Owner {
	switch template, workload := buffer.Spec.PodTemplateRef, buffer.Spec.ScalableRef; {
	case template != nil && workload == nil && template.Name != "":
		return &pb.Owner{Kind: model.KindPodTemplate, Name: template.Name}
	case workload != nil && template == nil && workload.Name != "" && isScalable(workload):
		return &pb.Owner{Kind: workload.Kind, Name: workload.Name}
	default:
		return nil
	}
}

func isScalable(ref *api.ScalableRef) bool {
	return cmp.Or(ref.APIGroup, appsv1.GroupName) == appsv1.GroupName && slices.Contains(scalableKinds, ref.Kind)
}

func bufferFlaws(spec *api.CapacityBufferSpec) (found flaws) {
	switch template, workload := spec.PodTemplateRef, spec.ScalableRef; {
	case template == nil && workload == nil:
		found.invalid("spec", "a buffer needs podTemplateRef or scalableRef, to say what its pods are like")
	case template != nil && workload != nil:
		found.invalid("spec", "set podTemplateRef or scalableRef, not both")
	case template != nil && template.Name == "":
		found.invalid("spec.podTemplateRef.name", "the buffer names no PodTemplate")
	case template != nil:
		if spec.Replicas == nil && spec.Limits == nil {
			found.invalid("spec", "a buffer with podTemplateRef needs replicas or limits")
		}
	case workload.Name == "":
		found.invalid("spec.scalableRef.name", "the buffer names no workload")
	case !slices.Contains(scalableKinds, workload.Kind):
		found.invalid("spec.scalableRef.kind", "a buffer can follow a Deployment, a StatefulSet or a ReplicaSet, and %q is none of them%s",
			keyText(workload.Kind), phrase.DidYouMean(workload.Kind, scalableKinds))
	case !isScalable(workload):
		found.invalid("spec.scalableRef.apiGroup", "a buffer can follow only workloads of the group apps, which is written without a version")
	}
	if ptr.Deref(spec.Replicas, 0) < 0 {
		found.invalid("spec.replicas", "it cannot be below 0")
	}
	if ptr.Deref(spec.Percentage, 0) < 0 {
		found.invalid("spec.percentage", "it cannot be below 0")
	}
	return found
}

// BufferSource projects what was found at a buffer's BufferReference: a PodTemplate, Deployment, StatefulSet or ReplicaSet.
// Any other value, nil too, means that there is no such object.
func BufferSource(buffer *api.CapacityBuffer, found metav1.Object) intake.Observation {
	source := &pb.BufferSource{}
	var template *corev1.PodTemplateSpec
	switch object := found.(type) {
	case *corev1.PodTemplate:
		template, source.Generation = &object.Template, object.Generation
	case *appsv1.Deployment:
		template, source.Replicas = &object.Spec.Template, ptr.Deref(object.Spec.Replicas, 1)
	case *appsv1.StatefulSet:
		template, source.Replicas = &object.Spec.Template, ptr.Deref(object.Spec.Replicas, 1)
	case *appsv1.ReplicaSet:
		template, source.Replicas = &object.Spec.Template, ptr.Deref(object.Spec.Replicas, 1)
	default:
		missing := BufferReference(buffer)
		return observeSource(buffer, &pb.BufferSource{Failure: pb.BufferSource_FAILURE_NOT_FOUND, Error: "there is no " + missing.GetKind() + " " + keyText(missing.GetName())})
	}
	source.Template = Template(standIn(buffer, template))
	return observeSource(buffer, source)
}

// BufferSourceFailed says that reading a buffer's BufferReference gave an error. Only an API server's own words are kept,
// since those of a failed connection differ at each try.
func BufferSourceFailed(buffer *api.CapacityBuffer, cause error) intake.Observation {
	if apierrors.IsNotFound(cause) {
		return BufferSource(buffer, nil)
	}
	message := "the API server has not answered"
	if refusal, answered := errors.AsType[*apierrors.StatusError](cause); answered {
		message = strings.ToValidUTF8(phrase.Clip(refusal.Error(), maxMessageBytes), "")
	}
	return observeSource(buffer, &pb.BufferSource{Failure: pb.BufferSource_FAILURE_UNREADABLE, Error: message})
}

// BufferSourceRemoved says that a buffer, named namespace/name, has no source any more.
func BufferSourceRemoved(buffer string) intake.Observation {
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_BUFFER_SOURCE, Name: buffer, Removed: true}
}

func observeSource(buffer *api.CapacityBuffer, source *pb.BufferSource) intake.Observation {
	source.Buffer, source.Source = qualifiedName(buffer), BufferReference(buffer)
	event := &pb.Event{Kind: &pb.Event_BufferSource{BufferSource: source}}
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_BUFFER_SOURCE, Name: source.Buffer, Object: event}
}

// standIn is the pod that a buffer keeps room for. It has no volume claim, since none is made for it, and no
// annotation, so it protects no node.
func standIn(buffer *api.CapacityBuffer, template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       buffer.Namespace,
			Labels:          template.Labels,
			OwnerReferences: []metav1.OwnerReference{{Kind: model.KindBuffer, Name: buffer.Name, Controller: new(true)}},
		},
		Spec: template.Spec,
	}
	pod.Spec.NodeName, pod.Spec.Volumes = "", nil
	pod.Spec.PriorityClassName, pod.Spec.Priority = "", new(int32(math.MinInt32))
	return pod
}

// KubeBuffer undoes Buffer, but for its status.
func KubeBuffer(b *pb.Buffer) *api.CapacityBuffer {
	spec := api.CapacityBufferSpec{Replicas: b.Replicas, Percentage: b.Percentage, Limits: kubeAmounts(b.Limits)}
	switch source := b.Source; {
	case source == nil:
	case source.Kind == model.KindPodTemplate:
		spec.PodTemplateRef = &api.LocalObjectRef{Name: source.Name}
	default:
		spec.ScalableRef = &api.ScalableRef{APIGroup: appsv1.GroupName, Kind: source.Kind, Name: source.Name}
	}
	return &api.CapacityBuffer{ObjectMeta: kubeMeta(b.Name), Spec: *spec.DeepCopy()}
}

// KubeBufferTemplate gives a PodTemplate from which BufferSource makes the same pods, or nil if the source was not read.
// If the source was a workload, it is named after the buffer.
func KubeBufferTemplate(source *pb.BufferSource) *corev1.PodTemplate {
	if source.GetTemplate() == nil {
		return nil
	}
	template := &corev1.PodTemplate{ObjectMeta: kubeMeta(source.Buffer), Template: KubePodTemplate(source.Template)}
	template.Template.Spec.Priority = nil
	if source.Source.GetKind() == model.KindPodTemplate {
		template.Name = source.Source.Name
	} else {
		template.Name = "capacity-buffer-" + template.Name
	}
	return template
}
