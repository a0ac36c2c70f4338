package actuator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

func (t *task) createClaim(ctx context.Context, planned *pb.Claim, decidedMs int64) error {
	pool, err := t.poolFor(ctx, planned, decidedMs)
	if err != nil {
		return definite(err)
	}
	claim, err := t.Cluster.CreateClaim(ctx, projection.NewClaim(planned, pool))
	if apierrors.IsAlreadyExists(err) {
		_, err = t.getClaim(ctx, Ref{Name: planned.GetName()})
		return err
	}
	if err == nil {
		t.seen = append(t.seen, projection.Claim(claim))
	}
	return err
}

// poolFor returns the pool as the claim was planned from it. The claim takes the template's
// annotations from there, because the log does not hold them.
func (t *task) poolFor(ctx context.Context, planned *pb.Claim, decidedMs int64) (*api.NodePool, error) {
	plannedFrom := func(read readPool) bool {
		return slices.EqualFunc(read.hashes, planned.GetPoolHashes(), func(a, b *pb.FieldHash) bool { return proto.Equal(a, b) })
	}
	earlier, done := t.pools.get(planned.GetPool(), decidedMs)
	if earlier.pool != nil && plannedFrom(earlier) {
		return earlier.pool, nil
	}
	var usable readPool
	defer func() { done(usable) }()
	pool, err := t.getPool(ctx, Ref{Name: planned.GetPool()})
	if err != nil {
		return nil, err
	}
	read := readPool{pool, projection.Pool(pool).Object.GetPool().GetHashes()}
	switch {
	case pool.DeletionTimestamp != nil:
		return nil, fmt.Errorf("pool %s is being deleted", pool.Name)
	case !plannedFrom(read):
		return nil, fmt.Errorf("the template of pool %s has changed since the claim was planned", pool.Name)
	}
	usable = read
	return pool, nil
}

func (t *task) updateClaim(ctx context.Context, update *pb.UpdateClaim) error {
	return t.editClaim(ctx, Ref{Name: update.GetClaim(), UID: update.GetUid()}, func(claim *api.NodeClaim) error {
		if has, wanted := claim.Status.ProviderID, update.GetProviderId(); has != "" && wanted != "" && has != wanted {
			return fmt.Errorf("claim %s already has instance %s, and cannot take %s", claim.Name, has, wanted)
		}
		updateClaimStatus(claim, update, t.now())
		ensureFinalizer(&claim.ObjectMeta)
		relabel(claim, update.GetLabels(), update.GetRemoveLabels())
		projection.SetClaimDriftHashes(claim, update.GetPoolHashes(), update.GetClassHashes())
		projection.SetClaimTimes(claim, update.GetTerminateAtMs(), update.GetPodEventMs())
		if meta.IsStatusConditionTrue(claim.Status.Conditions, model.ConditionInitialized) {
			// By now a search by tag finds every instance of the launch, and the request is large.
			delete(claim.Annotations, api.AnnotationLaunchRequest)
		}
		return nil
	})
}

func updateClaimStatus(claim *api.NodeClaim, update *pb.UpdateClaim, now metav1.Time) {
	status := &claim.Status
	status.ProviderID = cmp.Or(update.GetProviderId(), status.ProviderID)
	status.NodeName = cmp.Or(update.GetNode(), status.NodeName)
	status.ImageID = cmp.Or(update.GetImage(), status.ImageID)
	if update.GetCapacity() != nil {
		status.Capacity = projection.KubeResources(update.GetCapacity())
	}
	if update.GetAllocatable() != nil {
		status.Allocatable = projection.KubeResources(update.GetAllocatable())
	}
	if len(update.GetConditions()) > 0 {
		setConditions(&status.Conditions, update.GetConditions(), claim.Generation, now)
		meta.SetStatusCondition(&status.Conditions, claimReady(claim, now))
	}
}
