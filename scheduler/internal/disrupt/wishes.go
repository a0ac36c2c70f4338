package disrupt

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// This file is what pools ask for beside a low bill: their weights, a share of on-demand, and a least size.

const (
	// settledMs is how old a node is before a wish replaces it. What kept the wish from it may not be over.
	settledMs    = 10 * model.Minute
	topUpRetryMs = model.Minute
	maxTopUp     = 100
)

func (r *review) weight(h *state.Host) int32 { return r.S.Pools.Get(h.Pool).GetWeight() }

// asHeavyAs leaves out the nodes of lighter pools. Those of no pool, or of a static one, have no weight.
func (r *review) asHeavyAs(h *state.Host) []*state.Host {
	weight := r.weight(h)
	if weight == 0 {
		return r.fullestFirst()
	}
	if r.asHeavy[weight] == nil {
		r.asHeavy[weight] = slices.DeleteFunc(slices.Clone(r.fullestFirst()), func(other *state.Host) bool {
			return other.Pool != "" && r.weight(other) < weight && !r.static(other)
		})
	}
	return r.asHeavy[weight]
}

// floorUnder returns why a pool cannot do without a host, whatever runs there, or nil.
func (r *review) floorUnder(h *state.Host) *pb.Reason {
	return r.Fleet(h.Pool).Floor(r.Fleet(h.Pool).Without(h))
}

// thwarts returns the wish that a consolidation goes against, or nil.
func (r *review) thwarts(m *move) *pb.Reason {
	from := m.hosts[0]
	if m.plan == nil {
		return nil
	}
	// Pods may prefer a lighter pool. What only keeps them out of their own for now is no cause to go there.
	if m.plan.Limited() || len(r.S.Memory.Outages)+len(r.S.Memory.Measures) > 0 {
		for _, pool := range m.plan.PurchasePools() {
			if pool.Weight < r.weight(from) {
				return &pb.Reason{Code: pb.Reason_CODE_LIGHTER_POOL, Subject: pool.Name}
			}
		}
	}
	return cmp.Or(r.Fleet(from.Pool).Floor(m.plan.Holding(from.Pool)), r.roomOfUse(from))
}

// grants returns the wish that a consolidation meets, whatever it saves, or nil.
func (r *review) grants(m *move) *pb.Reason {
	if len(m.hosts) > 1 || len(m.purchases()) == 0 || m.why != underutilized || m.plan.Compromised() {
		return nil
	}
	from := m.hosts[0]
	wish, left := (*pb.Reason)(nil), r.S.Cost(from)-r.LeastSaving(r.S.Cost(from))
	for i, pool := range m.plan.PurchasePools() {
		if pool.Weight > r.weight(from) {
			wish = &pb.Reason{Code: pb.Reason_CODE_HEAVIER_POOL, Subject: pool.Name}
		} else {
			left -= m.purchases()[i].PriceMicros
		}
	}
	if before := r.Fleet(from.Pool).Without(); wish == nil || left < 0 {
		if wish = before.ShortOfOnDemand(r.S.Pools.Get(from.Pool)); wish == nil || from.Offering.GetCapacityType() != pb.CapacityType_CAPACITY_TYPE_SPOT ||
			!m.plan.Holding(from.Pool).MoreOnDemand(before) {
			return nil
		}
	}
	if dueMs := from.InitializedMs() + settledMs; dueMs > r.NowMs {
		r.recheckMs = model.Earliest(r.recheckMs, dueMs)
		return nil
	}
	return wish
}

// returnsTo names the heavier pool that a move is for, or returns "".
func (m *move) returnsTo() string {
	if m.wish.GetCode() != pb.Reason_CODE_HEAVIER_POOL {
		return ""
	}
	return m.wish.Subject
}

// topUp buys nodes for the first pool that is under its least size, and reports whether it did.
func (r *review) topUp() bool {
	for name, spec := range r.S.Pools.All() {
		if len(spec.MinSize) == 0 || model.Static(spec) || r.Fleet(name).Without().ShortOfSize(spec) == nil || r.Pool(name).Unready != nil {
			continue
		}
		most := maxTopUp
		if joined := r.S.PoolMemory(name).GetRegistrations(); len(joined) > 0 && !joined[len(joined)-1] {
			// Until one joins again, one is tried at a time.
			if most = 1; slices.ContainsFunc(r.Fleet(name).Hosts, func(h *state.Host) bool { return !h.Registered() }) {
				continue
			}
		}
		plan := r.TopUp(r.Pool(name), most)
		if nodes := plan.NewNodes(place.Latitude{Types: place.MaxTypes}); len(nodes) > 0 {
			plan.Record(state.Pending, nodes, nil)
			return true
		}
		r.Again(r.NowMs + topUpRetryMs)
	}
	return false
}
