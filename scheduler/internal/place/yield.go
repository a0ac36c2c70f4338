package place

import (
	"slices"
	"sort"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// maxYieldTrials bounds the plans that look for a node that need not be given up after all.
const maxYieldTrials = 16

// Squeeze is real pods that wait at a limit, and would have nodes but for those that are going or are held only for buffers.
type Squeeze struct {
	// Pools are those that would buy the nodes.
	Pools []*pb.Pool

	v           *View
	demands     []Demand
	going, idle []*state.Host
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
		switch pool := v.S.Pools.Get(h.Pool); {
		case pool == nil || model.Static(pool) || h.Memory.InstanceGone || slices.ContainsFunc(h.Pods(), (*state.Pod).Movable):
		case h.MarkedForDeletion():
			q.going = append(q.going, h)
		case h.HoldsBuffer() && len(h.Memory.Reserved) == 0:
			q.idle = append(q.idle, h)
		}
	}
	if len(q.going)+len(q.idle) == 0 {
		return nil
	}
	plan := q.without(q.idle)
	if waiting(plan.works) >= waiting(v.placeInStead(q.demands, nil, nil).works) {
		return nil
	}
	q.Pools = slices.Compact(plan.PurchasePools())
	return q
}

// without plans the pods as if some hosts were gone, beside those that are going.
func (q *Squeeze) without(hosts []*state.Host) *Plan {
	return q.v.placeInStead(q.demands, nil, slices.Concat(q.going, hosts))
}

// Yielders returns the nodes that buffers must give up, of those that can go.
func (q *Squeeze) Yielders(canGo func(*state.Host) bool) []*state.Host {
	hosts := slices.DeleteFunc(slices.Clone(q.idle), func(h *state.Host) bool {
		return !canGo(h) || len(q.v.S.Settings.ClusterLimits) == 0 && len(h.Slots().In) == 0 && !slices.Contains(q.Pools, q.v.S.Pools.Get(h.Pool))
	})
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
