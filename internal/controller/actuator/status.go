package actuator

import (
	"context"
	"strings"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// These write the status of the kinds that karp only reads otherwise.

func (t *task) updateOverlay(ctx context.Context, update *pb.UpdateOverlay) error {
	change := func(overlay *api.NodeOverlay) error {
		setConditions(&overlay.Status.Conditions, update.GetConditions(), update.GetGeneration(), t.now())
		return nil
	}
	ref := Ref{Name: update.GetOverlay(), UID: update.GetUid()}
	return ignoreNotFound(edit(ctx, t, pb.ObjectKind_OBJECT_KIND_OVERLAY, ref, t.Cluster.EditOverlay, change, projection.Overlay))
}

func (t *task) updateBuffer(ctx context.Context, update *pb.UpdateBuffer) error {
	change := func(buffer *api.CapacityBuffer) error {
		conditions := buffer.Status.Conditions
		setConditions(&conditions, update.GetConditions(), update.GetGeneration(), t.now())
		buffer.Status = api.CapacityBufferStatus{Conditions: conditions, ProvisioningStrategy: buffer.Spec.ProvisioningStrategy}
		if update.Replicas == nil {
			return nil
		}
		buffer.Status.Replicas = new(update.GetReplicas())
		if template := buffer.Spec.PodTemplateRef; template != nil {
			buffer.Status.PodTemplateRef, buffer.Status.PodTemplateGeneration = template, new(update.GetPodTemplateGeneration())
		}
		return nil
	}
	namespace, name, _ := strings.Cut(update.GetBuffer(), "/")
	ref := Ref{Namespace: namespace, Name: name, UID: update.GetUid()}
	return ignoreNotFound(edit(ctx, t, pb.ObjectKind_OBJECT_KIND_BUFFER, ref, t.Cluster.EditBuffer, change, projection.Buffer))
}
