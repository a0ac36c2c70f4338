package place

import (
	"cmp"
	"slices"
	"sort"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// maxYieldTrials bounds the plans that look for a node that need not be given up after all.
	maxYieldTrials = 16
	// maxRepacked bounds the nodes whose pods are planned anew, to see what buffers' room among them costs.
	maxRepacked = 64
)

// Squeeze is real pods that wait at a limit, and would have nodes but for those that are going or hold buffers' room.
type Squeeze struct {
	// Pools would buy the nodes once those without pods are gone. Awaited would in the end, with the others consolidated.
	Pools, Awaited []*pb.Pool

	v       *View
	demands []Demand
	// Going and draining hosts leave anyway. Idle and shared ones hold buffers' room. The second of each pair have pods.
	going, draining, idle, shared []*state.Host
}

// Squeeze returns nil if there is none. The view must not spare buffers.
func (v *View) Squeeze() *Squeeze {
	q := &Squeeze{v: v}
	for id, refusal := range v.S.Refusals.All() {
		if n := v.S.Refused(id); n > 0 && model.Rationed(refusal.Reasons) {
			q.demands = append(q.demands, Demand{v.S.PodClasses.Get(id), n})
		}
	}
	if len(q.demands) == 0 {
		return nil
	}
	for _, h := range v.S.Hosts.All() {
		q.sortIn(h)
	}
	if len(q.going)+len(q.draining)+len(q.idle)+len(q.shared) == 0 {
		return nil
	}
	now := waiting(v.placeInStead(q.demands, nil, nil).works)
	relieved := func(plan *Plan) []*pb.Pool {
		if waiting(plan.works) >= now {
			return nil
		}
		return slices.Compact(plan.PurchasePools())
	}
	q.Pools = relieved(q.without(q.idle))
	best := q.without(slices.Concat(q.idle, q.draining))
	if repacked := q.repacked(); repacked != nil && waiting(repacked.works) < waiting(best.works) {
		best = repacked
	} else {
		q.shared = nil
	}
	if q.Awaited = slices.Concat(q.Pools, relieved(best)); len(q.Awaited) == 0 {
		return nil
	}
	return q
}

func (q *Squeeze) sortIn(h *state.Host) {
	pool := q.v.S.Pools.Get(h.Pool)
	if pool == nil || model.Static(pool) || h.Memory.InstanceGone || !h.MarkedForDeletion() && !h.HoldsBuffer() {
		return
	}
	switch hasPods := slices.ContainsFunc(h.Pods(), (*state.Pod).Movable); {
	case h.MarkedForDeletion() && hasPods:
		q.draining = append(q.draining, h)
	case h.MarkedForDeletion():
		q.going = append(q.going, h)
	case len(h.Memory.Reserved) > 0:
	case !hasPods:
		q.idle = append(q.idle, h)
	case model.Consolidates(pool) && pool.ConsolidationPolicy != pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY:
		q.shared = append(q.shared, h)
	}
}

// repacked plans the pods together with those of the shared hosts that have most to spare, or returns nil if there are none.
func (q *Squeeze) repacked() *Plan {
	if len(q.shared) == 0 {
		return nil
	}
	slices.SortStableFunc(q.shared, func(a, b *state.Host) int { return cmp.Compare(model.Worth(b.Free), model.Worth(a.Free)) })
	q.shared = q.shared[:min(len(q.shared), maxRepacked)]
	demands := slices.Clone(q.demands)
	for _, d := range DemandsOf(q.shared, func(*state.PodClass) bool { return true }) {
		if i := slices.IndexFunc(q.demands, func(other Demand) bool { return other.Class == d.Class }); i >= 0 {
			demands[i].Count += d.Count
		} else {
			demands = append(demands, d)
		}
	}
	others := slices.DeleteFunc(q.v.S.Hosts.Values(), func(h *state.Host) bool {
		return !h.TakesPods() || h.HoldsBuffer() && (h.NonDaemonPods() == 0 || slices.Contains(q.shared, h))
	})
	return q.v.placeInStead(demands, others, slices.Concat(q.going, q.draining, q.idle, q.shared))
}

// Crowds reports whether the pods wait for a host to be consolidated as if it held no buffer's room.
func (q *Squeeze) Crowds(h *state.Host) bool {
	return slices.Contains(q.shared, h) && q.countsAgainst(h, q.Awaited)
}

// countsAgainst reports whether a host may be using up what some pools need to buy a node.
func (q *Squeeze) countsAgainst(h *state.Host, pools []*pb.Pool) bool {
	return len(q.v.S.Settings.ClusterLimits) > 0 || len(h.Slots().In) > 0 || slices.Contains(pools, q.v.S.Pools.Get(h.Pool))
}

// without plans the pods as if some hosts were gone, beside those that are going.
func (q *Squeeze) without(hosts []*state.Host) *Plan {
	return q.v.placeInStead(q.demands, nil, slices.Concat(q.going, hosts))
}

// Yielders returns the nodes that buffers must give up, of those that can go.
func (q *Squeeze) Yielders(canGo func(*state.Host) bool) []*state.Host {
	hosts := slices.DeleteFunc(slices.Clone(q.idle), func(h *state.Host) bool { return !canGo(h) || !q.countsAgainst(h, q.Pools) })
	slices.Reverse(hosts)
	fewest := waiting(q.without(hosts).works)
	enough := func(hosts []*state.Host) bool { return waiting(q.without(hosts).works) <= fewest }
	hosts = hosts[:sort.Search(len(hosts), func(n int) bool { return enough(hosts[:n]) })]
	for i := min(len(hosts)-1, maxYieldTrials) - 1; i >= 0; i-- {
		if others := slices.Delete(slices.Clone(hosts), i, i+1); enough(others) {
			hosts = others
		}
	}
	return hosts
}
