package state

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// conflictSearch works out once what each overlay covers, so that a long price list costs no scan for each pair.
type conflictSearch struct {
	*State
	covered map[coverageKey]coverage
}

type coverageKey struct {
	overlay         *pb.Overlay
	nodeClass, pool string
}

// coverage is what an overlay covers of a node class in one pool.
type coverage struct {
	// types indexes the class's sizes. sales has, for each of those, its covered sales in the order of Sales.
	types model.Bitset
	sales map[int][]int
}

// conflictOf looks for something that an applied overlay of the same weight sets too.
func (c *conflictSearch) conflictOf(overlay *pb.Overlay) *pb.Reason {
	for _, rival := range c.overlays.applied {
		resource, prices := sharedResource(overlay, rival), overlay.Price != nil && rival.Price != nil
		if rival.Weight != overlay.Weight || resource == "" && !prices || disjoint(overlay, rival) {
			continue
		}
		for name, pool := range c.Pools.All() {
			own, rivals := c.coverageOf(overlay, pool), c.coverageOf(rival, pool)
			shared := own.types.Clone()
			shared.Intersect(rivals.types)
			for i := range shared.All() {
				conflict := &pb.Reason{Code: pb.Reason_CODE_OVERLAY_CONFLICT, Pool: name, Subject: rival.Name, Detail: c.NodeClassSizes.Get(pool.NodeClass).Sizes[i].InstanceType}
				switch {
				case prices && slices.ContainsFunc(own.sales[i], func(sale int) bool { return slices.Contains(rivals.sales[i], sale) }):
					return conflict
				case resource != "":
					conflict.Detail += " " + resource
					return conflict
				}
			}
		}
	}
	return nil
}

func (c *conflictSearch) coverageOf(overlay *pb.Overlay, pool *pb.Pool) coverage {
	key := coverageKey{overlay, pool.NodeClass, string(AppendOverlayKey(nil, pool, overlay))}
	found, known := c.covered[key]
	if known {
		return found
	}
	sizes := c.NodeClassSizes.Get(pool.NodeClass).GetSizes()
	found = coverage{model.NewBitset(len(sizes)), map[int][]int{}}
	for i, size := range sizes {
		n := 0
		for sale := range c.Sales(pool.NodeClass, size) {
			if n++; covers(overlay, pool, &sale) {
				found.types.Add(i)
				found.sales[i] = append(found.sales[i], n)
			}
		}
	}
	if c.covered == nil {
		c.covered = map[coverageKey]coverage{}
	}
	c.covered[key] = found
	return found
}

// disjoint spares the search where each overlay names types or pools of its own.
func disjoint(a, b *pb.Overlay) bool {
	for _, own := range a.Requirements {
		if own.Operator != pb.Operator_OPERATOR_IN || own.Key != model.LabelInstanceType && own.Key != model.LabelFamily && own.Key != model.LabelPool {
			continue
		}
		for _, other := range b.Requirements {
			if other.Key == own.Key && !slices.ContainsFunc(own.Values, func(value string) bool { return model.Admits(other, value, true) }) {
				return true
			}
		}
	}
	return false
}

func sharedResource(a, b *pb.Overlay) string {
	for _, amount := range a.Capacity {
		if slices.ContainsFunc(b.Capacity, func(other *pb.Amount) bool { return other.Name == amount.Name }) {
			return amount.Name
		}
	}
	return ""
}
