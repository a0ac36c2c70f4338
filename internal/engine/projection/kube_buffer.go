package projection

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// PinBuffer has a buffer ask for the same room without the workload that it follows, and returns the PodTemplate
// that it then needs. It does nothing, and returns nil, if the source was not read.
func PinBuffer(buffer *api.CapacityBuffer, source *pb.BufferSource) *corev1.PodTemplate {
	template, spec := KubeBufferTemplate(source), &buffer.Spec
	if template == nil || spec.ScalableRef == nil {
		return template
	}
	if spec.Percentage != nil {
		share := (int64(*spec.Percentage)*int64(source.Replicas) + 99) / 100
		spec.Replicas = new(max(ptr.Deref(spec.Replicas, 0), int32(min(share, 1<<31-1))))
	}
	if spec.Replicas == nil && spec.Limits == nil {
		spec.Replicas = new(int32(0))
	}
	spec.PodTemplateRef, spec.ScalableRef, spec.Percentage = &api.LocalObjectRef{Name: template.Name}, nil, nil
	return template
}
