package supply

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Standalone compiles a nameless pool for a claim that has none, and chooses the labels that its requirements
// call for. It must follow Pools on the same state.
func (c *Cache) Standalone(s *state.State, claim *pb.Claim) (*Pool, model.Labels) {
	labels := model.Labels(claim.Labels).With(model.LabelNodeClass, claim.NodeClass)
	pool := c.compile(s, &pb.Pool{NodeClass: claim.NodeClass, Labels: labels, Requirements: claim.Requirements, Taints: claim.Taints})
	if variants := pool.Variants(nil, nil); len(variants) > 0 {
		labels = labels.Merge(variants[0].Labels)
	}
	return pool, labels
}
