package place

import (
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// tiePartitions settles which bins must be in one partition of their placement group, and puts each of those where
// the pool has fewest nodes, as far as its pods allow. For the others the cloud chooses, and spreads them itself.
func (p *Plan) tiePartitions(pool *supply.Pool, bins []*slot) {
	all := int(p.S.NodeClassSizes.Get(pool.Spec.NodeClass).GetPartitions())
	if all == 0 {
		return
	}
	nodes := map[int32]int{}
	for _, h := range p.staying(pool) {
		nodes[h.Offering.GetPartition()]++
	}
	for _, bin := range bins {
		twins := p.partitionsFor(bin)
		if bin.tied = len(twins) < all || slices.ContainsFunc(bin.placements, placement.readsPartition); !bin.tied {
			continue
		}
		for _, i := range twins {
			if nodes[pool.Offerings[i].Partition] < nodes[bin.planned().Partition] {
				bin.offering = i
			}
		}
		nodes[bin.planned().Partition]++
	}
}

// partitionsFor returns the offerings that would serve a bin, and differ from its planned one in nothing but the partition.
func (p *Plan) partitionsFor(bin *slot) []int {
	planned, choices := bin.planned(), bin.choices()
	return slices.DeleteFunc(slices.Clone(planned.Type.Offerings), func(i int) bool {
		twin := bin.variant.Offerings[i]
		twin.Partition = planned.Partition
		return twin != *planned || !choices.Has(i) || !p.serves(bin, i)
	})
}

// readsPartition reports whether the pods need the label to be known before the launch, whatever its value.
func (t placement) readsPartition() bool {
	return slices.ContainsFunc(t.work.axes, func(c *counter) bool { return c.key == model.LabelPartition }) ||
		!model.Labels(nil).Match(slices.DeleteFunc(slices.Concat(t.source.required, t.level.preferred), func(r *pb.Requirement) bool {
			return r.Key != model.LabelPartition
		}))
}

// ties returns what a claim requires beside its types, zones and capacity types.
func (s *slot) ties() (requirements []*pb.Requirement) {
	if id := s.reservation(); id != "" {
		requirements = append(requirements, model.In(model.LabelReservation, id))
	}
	if s.tied {
		requirements = append(requirements, model.In(model.LabelPartition, strconv.Itoa(int(s.planned().Partition))))
	}
	return requirements
}

// stated gives one of a bin's offerings in the log's form, without a partition that is the cloud's to choose.
func (s *slot) stated(offering int) *pb.Offering {
	o := s.variant.Offerings[offering].Proto()
	if !s.tied {
		o.Partition = 0
	}
	return o
}
