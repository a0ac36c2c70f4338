package actuator

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

func (t *task) deleteClaim(ctx context.Context, action *pb.DeleteClaim) error {
	ref := Ref{Name: action.GetClaim(), UID: action.GetUid()}
	claim, err := t.Cluster.DeleteClaim(ctx, ref)
	note(t, pb.ObjectKind_OBJECT_KIND_CLAIM, ref, claim, err, projection.Claim)
	return ignoreNotFound(err)
}

func (t *task) terminate(ctx context.Context, action *pb.Terminate) error {
	gone, err := t.Cloud.Terminate(ctx, action.GetProviderId())
	if err == nil && gone {
		t.outcome.Gone = true
		t.gone(pb.ObjectKind_OBJECT_KIND_INSTANCE, Ref{Name: action.GetProviderId()})
	}
	return err
}

// finalize lets the claim go last: while it exists, a later epoch will finish the job.
func (t *task) finalize(ctx context.Context, action *pb.Finalize) error {
	if action.GetNode() != "" {
		if err := t.removeNode(ctx, Ref{Name: action.GetNode(), UID: action.GetNodeUid()}); err != nil {
			return err
		}
	}
	if action.GetClaim() == "" {
		return nil
	}
	return ignoreNotFound(t.editClaim(ctx, Ref{Name: action.GetClaim(), UID: action.GetClaimUid()}, func(claim *api.NodeClaim) error {
		liftFinalizer(&claim.ObjectMeta)
		return nil
	}))
}

func (t *task) removeNode(ctx context.Context, ref Ref) error {
	if err := ignoreNotFound(t.Cluster.DeleteNode(ctx, ref)); err != nil {
		return err
	}
	return ignoreNotFound(t.editNode(ctx, ref, func(node *corev1.Node) error {
		liftFinalizer(&node.ObjectMeta)
		return nil
	}))
}

// ensureFinalizer leaves alone an object that is being deleted: the API server would refuse the write.
func ensureFinalizer(object *metav1.ObjectMeta) {
	if object.DeletionTimestamp == nil && !slices.Contains(object.Finalizers, api.Finalizer) {
		object.Finalizers = append(object.Finalizers, api.Finalizer)
	}
}

func liftFinalizer(object *metav1.ObjectMeta) {
	object.Finalizers = slices.DeleteFunc(object.Finalizers, func(name string) bool { return name == api.Finalizer })
}
