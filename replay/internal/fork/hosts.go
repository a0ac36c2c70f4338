package fork

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// outdated is an image, a subnet or a security group that the simulated cloud never gives.
	outdated = "outdated"
	// Past the log's end, only nodes that expire this soon do so. A large cluster would never come to rest otherwise.
	expiresSoonMs = model.Hour
)

// addHost adds a claim and its node. One that was on its way out goes on leaving.
func (b *builder) addHost(h *state.Host) {
	if h.Claim.GetProviderId() == "" || h.Memory.TerminatedMs != 0 || !b.offered[h.Offering.GetInstanceType()] {
		return // The pods of a claim that has no instance yet will ask again.
	}
	claim := b.claimOf(h)
	b.add(0, claim)
	if h.Node != nil {
		node := proto.CloneOf(h.Node)
		node.Taints = slices.DeleteFunc(node.Taints, func(t *pb.Taint) bool { return t.Key == model.TaintDisrupted || t.Key == model.TaintReserved })
		// The fork's own shift cordons it again, and lets it go at its end.
		node.Cordoned = node.Cordoned && !cordonedByShift(b.at, h)
		b.add(0, projection.KubeNode(node))
	}
	if h.Deleting() {
		b.step(0, scenario.Step{Delete: refOf(targetOf(claim))})
	}
}

// claimOf gives a claim that the simulated karp finds drifted in just the ways in which the real one would.
func (b *builder) claimOf(h *state.Host) *api.NodeClaim {
	drift := b.drifts[h.Claim.Name]
	recorded := proto.CloneOf(drift.Claim)
	recorded.Reserved, recorded.Image, recorded.PodEventMs = nil, "", max(recorded.PodEventMs, h.Memory.PodEventMs)
	if drift.Has(pb.Reason_CODE_INHERITED_DRIFT) {
		recorded.PoolHashes, recorded.ClassHashes = nil, nil
	} else {
		recorded.PoolHashes, recorded.ClassHashes = b.poolHashesOf(recorded), b.classHashesOf(recorded)
	}
	recorded.Conditions = slices.DeleteFunc(recorded.Conditions, func(c *pb.Condition) bool {
		return !slices.Contains([]string{model.ConditionLaunched, model.ConditionRegistered, model.ConditionInitialized, model.ConditionDrifted}, c.Type)
	})
	if drift.Has(pb.Reason_CODE_IMAGE_DRIFT) {
		recorded.Image = outdated
	}
	if b.ahead && recorded.CreatedMs+recorded.ExpireAfterMs > b.Span.StartMs+expiresSoonMs {
		recorded.ExpireAfterMs = 0
	}
	claim := projection.KubeClaim(recorded)
	if slices.ContainsFunc(h.Memory.Kept, func(r *pb.Reason) bool { return r.Code == pb.Reason_CODE_BORN_DRIFTED }) {
		return claim // The guard keeps it, for a cause that the fork does not have.
	}
	if drift.Has(pb.Reason_CODE_SUBNET_DRIFT) {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, scenario.AnnotationSubnet, outdated)
	}
	if drift.Has(pb.Reason_CODE_SECURITY_GROUP_DRIFT) {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, scenario.AnnotationSecurityGroup, outdated)
	}
	return claim
}

// poolHashesOf keeps a claim drifted from its pool, or not, although the rebuilt pool hashes otherwise.
func (b *builder) poolHashesOf(claim *pb.Claim) []*pb.FieldHash {
	pool := b.at.Pools.Get(claim.Pool)
	if pool == nil || b.given[scenario.Target{Kind: api.KindNodePool, Name: claim.Pool}] {
		return claim.PoolHashes
	}
	return carryOver(claim.PoolHashes, pool.Hashes, projection.Pool(projection.KubePool(pool)).Object.GetPool().Hashes)
}

func (b *builder) classHashesOf(claim *pb.Claim) []*pb.FieldHash {
	class := b.at.NodeClasses.Get(claim.NodeClass)
	hashes := slices.DeleteFunc(slices.Clone(claim.ClassHashes), isAuthority)
	if class != nil && !b.given[scenario.Target{Kind: api.KindEC2NodeClass, Name: claim.NodeClass}] {
		hashes = carryOver(hashes, class.Hashes, projection.NodeClass(b.classOf(class)).Object.GetNodeClass().Hashes)
	}
	// A claim with the present authority takes the simulated cloud's. Any other keeps one that no rotation gives.
	then, now := authorityIn(claim.ClassHashes), authorityIn(b.at.NodeClassSizes.Get(claim.NodeClass).GetHashes())
	if then != nil && now != nil && then.Hash != now.Hash {
		hashes = append(hashes, &pb.FieldHash{Field: model.FieldClusterCA, Hash: math.MaxUint64})
	}
	return hashes
}

// carryOver gives hashes that differ from the rebuilt ones just where a claim's differ from the recorded ones.
func carryOver(ofClaim, recorded, rebuilt []*pb.FieldHash) []*pb.FieldHash {
	for _, hash := range rebuilt {
		same := func(h *pb.FieldHash) bool { return h.Field == hash.Field }
		if i, j := slices.IndexFunc(ofClaim, same), slices.IndexFunc(recorded, same); i >= 0 && j >= 0 && ofClaim[i].Hash != recorded[j].Hash {
			hash.Hash++
		}
	}
	return rebuilt
}
