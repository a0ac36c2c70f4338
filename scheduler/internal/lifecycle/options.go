package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// options is what one call to the cloud may buy for a claim.
type options struct {
	pool *supply.Pool
	set  model.Bitset
	// partition is zero where the cloud may choose.
	partition int32
}

func (o options) proto() []*pb.Offering {
	var offerings []*pb.Offering
	for i := range o.set.All() {
		offering := o.pool.Offerings[i].Proto()
		offering.Partition = o.partition
		offerings = append(offerings, offering)
	}
	return offerings
}

func (o options) drop(unwanted func(*supply.Offering) bool) {
	for i := range o.set.All() {
		if unwanted(&o.pool.Offerings[i]) {
			o.set.Remove(i)
		}
	}
}

// optionsFor returns what a claim allows and the cloud has, of one capacity type. With none, it says why.
func (c *cycle) optionsFor(pool *supply.Pool, h *state.Host, labels model.Labels) (options, []*pb.Reason) {
	claim, o := h.Claim, options{pool: pool, set: pool.All()}
	for _, r := range claim.Requirements {
		if _, own := labels.Get(r.Key); !own || len(pool.Domains(r.Key)) > 1 {
			if o.set.Intersect(pool.Meeting(r)); o.set.Empty() {
				return o, []*pb.Reason{{Code: pb.Reason_CODE_POOL_REQUIREMENT, Pool: claim.Pool, Subject: r.Key}}
			}
		}
	}
	if len(c.S.NodeClassSizes.Get(claim.NodeClass).GetReservations()) > 0 {
		if o.set.Intersect(pool.OfTenancy(labels)); o.set.Empty() {
			return o, []*pb.Reason{{Code: pb.Reason_CODE_POOL_REQUIREMENT, Pool: claim.Pool, Subject: model.LabelTenancy}}
		}
	}
	o.choosePartition(claim, c.S.NodeClassSizes.Get(claim.NodeClass).GetPartitions())
	reasons := c.DropUnavailable(pool, o.set)
	if claim.Planned == nil {
		// Another autoscaler's claim has no plan, and may list types that are too small.
		requests := model.ResourcesOf(claim.Requests)
		o.drop(func(offering *supply.Offering) bool { return !offering.Type.Allocatable.Holds(requests) })
	}
	reasons = append(reasons, c.chooseReservation(o, h)...)
	o.keepCheapestCapacityType()
	keepToPlan(pool, claim, o.set)
	return o, reasons
}

// choosePartition leaves each offering in one of a placement group's partitions. It names that one only if some
// other would not do.
func (o *options) choosePartition(claim *pb.Claim, partitions int32) {
	if partitions == 0 || o.set.Empty() {
		return
	}
	var allowed []int32
	for i := range o.set.All() {
		if partition := o.pool.Offerings[i].Partition; !slices.Contains(allowed, partition) {
			allowed = append(allowed, partition)
		}
	}
	chosen := claim.Planned.GetPartition()
	if len(allowed) == int(partitions) || !slices.Contains(allowed, chosen) {
		chosen = slices.Min(allowed)
	}
	o.drop(func(offering *supply.Offering) bool { return offering.Partition != chosen })
	if len(allowed) < int(partitions) {
		o.partition = chosen
	}
}

// keepCheapestCapacityType keeps, of spot, only what beats every on-demand offering, and as many types as a call can list.
func (o options) keepCheapestCapacityType() {
	var types []*supply.Type
	var first *supply.Offering
	onDemandSeen := false
	o.drop(func(offering *supply.Offering) bool {
		if first == nil {
			first = offering
		}
		onDemandSeen = onDemandSeen || offering.CapacityType == pb.CapacityType_CAPACITY_TYPE_ON_DEMAND
		tooDear := onDemandSeen && offering.CapacityType == pb.CapacityType_CAPACITY_TYPE_SPOT
		listed := slices.Contains(types, offering.Type)
		if offering.CapacityType != first.CapacityType || tooDear || !listed && len(types) == place.MaxTypes {
			return true
		}
		if !listed {
			types = append(types, offering.Type)
		}
		return false
	})
}

// keepToPlan has zones come out as even as the plan made them, and leaves out the older types that it passed over.
// A shortage frees the next attempt, so a claim that has other zones does not pay much more to stay in this one.
// Spot is left to go where it lasts.
func keepToPlan(pool *supply.Pool, claim *pb.Claim, offerings model.Bitset) {
	const morePercent = 5
	planned, pinned := claim.Planned, place.Pins(claim, model.LabelZone)
	for i := range offerings.All() {
		o := &pool.Offerings[i]
		if o.CapacityType != pb.CapacityType_CAPACITY_TYPE_ON_DEMAND || o.Type.Name != planned.GetInstanceType() || o.Zone.Name != planned.Zone {
			continue
		}
		for j := range offerings.Clone().All() {
			other := &pool.Offerings[j]
			if other.Zone != o.Zone || other.PriceMicros <= o.PriceMicros && other.Type.OlderThan(o.Type) || !pinned && 100*other.PriceMicros > (100+morePercent)*o.PriceMicros {
				offerings.Remove(j)
			}
		}
		return
	}
}
