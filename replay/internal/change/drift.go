package change

import (
	"slices"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

// newImage stands where the ID of an image would, so it reads well in a reason.
const newImage = "a new image"

// Drift is how one claim differs from its pool and its node class.
type Drift struct {
	// Claim has the hashes that karp would give it on adopting it.
	Claim *pb.Claim
	// Before is without the change, and After with it.
	Before, After []*pb.Reason
}

// Caused reports whether only the change drifts the claim.
func (d Drift) Caused() bool { return len(d.Before) == 0 && len(d.After) > 0 }

// Has reports whether a claim has drifted in some way, with the change.
func (d Drift) Has(code pb.Reason_Code) bool { return hasCode(d.After, code) }

func hasCode(reasons []*pb.Reason, code pb.Reason_Code) bool {
	return slices.ContainsFunc(reasons, func(r *pb.Reason) bool { return r.Code == code })
}

// Drifts has the scheduler judge each claim of a state, by name, as if the change were applied.
func (c *Change) Drifts(s *state.State) (map[string]Drift, error) {
	changed := &pb.Snapshot{
		TimeMs: s.NowMs, Epoch: s.Epoch, Settings: s.Settings, Catalog: s.Catalog, ClassSizes: s.NodeClassSizes.Values(),
		Instances: s.Instances.Values(), Memory: &pb.Memory{LastHost: s.Memory.LastHost},
	}
	for _, pool := range s.Pools.All() {
		changed.Pools = append(changed.Pools, c.Pool(pool))
	}
	for _, class := range s.NodeClasses.All() {
		changed.NodeClasses = append(changed.NodeClasses, c.Class(class))
	}
	drifts := map[string]Drift{}
	for order, h := range s.Hosts.All() {
		if h.Claim == nil {
			continue
		}
		d := Drift{Claim: h.Claim, Before: scheduler.Drift(state.Seal(s), h.Claim.Name)}
		if !hasCode(d.Before, pb.Reason_CODE_INHERITED_DRIFT) {
			d.Claim = adopted(s, h.Claim)
		}
		drifts[h.Claim.Name] = d
		changed.Hosts = append(changed.Hosts, &pb.Host{Claim: d.Claim, Node: h.Node, Memory: &pb.HostMemory{Order: order}})
	}
	after, err := reducer.Restore(changed)
	if err != nil {
		return nil, err
	}
	for name, d := range drifts {
		d.After = scheduler.Drift(after, name)
		drifts[name] = d
	}
	return drifts, nil
}

// adopted fills in the hashes that a claim of Karpenter's lacks. Without them, no edit would drift it.
func adopted(s *state.State, claim *pb.Claim) *pb.Claim {
	if len(claim.PoolHashes) > 0 && len(claim.ClassHashes) > 0 {
		return claim
	}
	claim = proto.CloneOf(claim)
	if len(claim.PoolHashes) == 0 {
		claim.PoolHashes = s.Pools.Get(claim.Pool).GetHashes()
	}
	if len(claim.ClassHashes) == 0 {
		claim.ClassHashes = s.ClassHashes(claim.NodeClass)
	}
	return claim
}

// Pool returns the given pool of a recorded one's name, or else the recorded one.
func (c *Change) Pool(recorded *pb.Pool) *pb.Pool {
	if given := Find(c.Objects, &api.NodePool{ObjectMeta: metav1.ObjectMeta{Name: recorded.Name}}); given != nil {
		return projection.Pool(given).Object.GetPool()
	}
	return recorded
}

// Class returns a recorded class as it will be. Only the cloud can resolve a selector, so its status
// changes just where all of its terms are IDs, or the change says that it gets a new image.
func (c *Change) Class(recorded *pb.NodeClass) *pb.NodeClass {
	class := proto.CloneOf(recorded)
	var images []string
	if given := Find(c.Objects, &api.EC2NodeClass{ObjectMeta: metav1.ObjectMeta{Name: recorded.Name}}); given != nil {
		projected, spec := projection.NodeClass(given).Object.GetNodeClass(), &given.Spec
		class.Hashes, class.Flaws = projected.Hashes, projected.Flaws
		images = idsOf(spec.AMISelectorTerms, func(t api.AMISelectorTerm) string { return t.ID })
		if ids := idsOf(spec.SubnetSelectorTerms, func(t api.SubnetSelectorTerm) string { return t.ID }); ids != nil {
			class.Subnets = ids
		}
		if ids := idsOf(spec.SecurityGroupSelectorTerms, func(t api.SecurityGroupSelectorTerm) string { return t.ID }); ids != nil {
			class.SecurityGroups = ids
		}
	}
	switch {
	// A class may name more images than it uses, since the newest for each kind of instance wins.
	case images != nil && slices.ContainsFunc(recorded.Images, func(image *pb.Image) bool { return !slices.Contains(images, image.Id) }):
		class.Images = nil
		for _, id := range images {
			class.Images = append(class.Images, &pb.Image{Id: id})
		}
	case slices.Contains(c.NewImages, recorded.Name):
		class.Images = []*pb.Image{{Id: newImage}}
	}
	return class
}

// idsOf returns nil unless every term is an ID.
func idsOf[T any](terms []T, idOf func(T) string) (ids []string) {
	for _, term := range terms {
		if idOf(term) == "" {
			return nil
		}
		ids = append(ids, idOf(term))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
