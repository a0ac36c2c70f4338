package actuator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// These wrap the Cluster's calls, and report what each one shows.

func (t *task) getClaim(ctx context.Context, ref Ref) (*api.NodeClaim, error) {
	claim, err := t.Cluster.GetClaim(ctx, ref)
	note(t, pb.ObjectKind_OBJECT_KIND_CLAIM, ref, claim, err, projection.Claim)
	return claim, err
}

func (t *task) getPool(ctx context.Context, ref Ref) (*api.NodePool, error) {
	pool, err := t.Cluster.GetPool(ctx, ref)
	note(t, pb.ObjectKind_OBJECT_KIND_POOL, ref, pool, err, projection.Pool)
	return pool, err
}

func (t *task) editClaim(ctx context.Context, ref Ref, change func(*api.NodeClaim) error) error {
	return edit(ctx, t, pb.ObjectKind_OBJECT_KIND_CLAIM, ref, t.Cluster.EditClaim, change, projection.Claim)
}

func (t *task) editNode(ctx context.Context, ref Ref, change func(*corev1.Node) error) error {
	return edit(ctx, t, pb.ObjectKind_OBJECT_KIND_NODE, ref, t.Cluster.EditNode, change, projection.Node)
}

// edit also reports an object that change refuses, since the scheduler must have had an old picture of it.
func edit[T any](ctx context.Context, t *task, kind pb.ObjectKind, ref Ref,
	write func(context.Context, Ref, func(*T) error) (*T, error), change func(*T) error, observe func(*T) intake.Observation,
) error {
	var shown *T
	var refusal error
	object, err := write(ctx, ref, func(object *T) error {
		shown, refusal = object, change(object)
		return refusal
	})
	if refusal != nil && errors.Is(err, refusal) {
		t.seen = append(t.seen, observe(shown))
	}
	note(t, kind, ref, object, err, observe)
	return err
}

func note[T any](t *task, kind pb.ObjectKind, ref Ref, object *T, err error, observe func(*T) intake.Observation) {
	switch {
	case err == nil && object != nil:
		t.seen = append(t.seen, observe(object))
	case err == nil, apierrors.IsNotFound(err):
		t.gone(kind, ref)
	}
}

func (t *task) gone(kind pb.ObjectKind, ref Ref) {
	name := ref.Name
	if ref.Namespace != "" {
		name = ref.Namespace + "/" + name
	}
	t.seen = append(t.seen, intake.Observation{Kind: kind, Name: name, UID: ref.UID, Removed: true})
}
