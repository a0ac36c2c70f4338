package disrupt

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/roll"
)

const (
	// steerEveryMs spaces out the reviews of which nodes are surplus, and so the writes to nodes.
	steerEveryMs = model.Minute
	fillingMs    = 3 * model.Minute
)

// tend steers new pods away from the nodes that are to go, and removes a surplus node once that pays.
func (r *review) tend() {
	if due := r.S.Memory.SteeredMs + steerEveryMs; due > r.NowMs {
		r.Again(due)
		return
	}
	var waiting []*state.Host
	for name := range r.S.Pools.All() {
		waiting = append(waiting, r.steerPool(name)...)
	}
	// A budget may let only a few go at a time.
	slices.SortStableFunc(waiting, func(a, b *state.Host) int { return cmp.Compare(r.S.Cost(b), r.S.Cost(a)) })
	for _, h := range waiting {
		if r.spent() {
			break
		}
		r.removeSurplus(h)
	}
	// After a move, the next pass goes on with the state that it leaves.
	r.Event.Steered = !r.moved
}

// steerPool returns the surplus hosts that have had the taint since an earlier pass.
func (r *review) steerPool(pool string) (waiting []*state.Host) {
	fleet, why := r.Fleet(pool), map[*state.Host][]*pb.Reason{}
	// While a roll is halted, its old nodes are the good ones.
	halted := roll.Halted(r.S, pool) != nil
	hosts := slices.DeleteFunc(slices.Clone(fleet.Hosts), func(h *state.Host) bool {
		return halted || !candidate(h) || h.Node.DoNotDisrupt || h.Claim.DoNotDisrupt || r.static(h)
	})
	for _, h := range hosts {
		_, why[h] = r.outdated(h)
	}
	if fleet.EvictionMicros > 0 {
		doomed := func(h *state.Host) bool { return why[h] != nil }
		hosts = slices.DeleteFunc(hosts, func(h *state.Host) bool { return !doomed(h) && (bufferOnly(h) || r.filling(h)) })
		for _, h := range fleet.Surplus(hosts, doomed) {
			why[h] = []*pb.Reason{fleet.WhySurplus()}
			r.Again(r.soonest(why[h]))
			if h.Steered() && !empty(h) {
				waiting = append(waiting, h)
			}
		}
	}
	for _, h := range fleet.Hosts {
		if candidate(h) && h.Steered() != (why[h] != nil) {
			r.steer(h, why[h])
		}
	}
	return waiting
}

// steer puts the taint on for some reasons, or lifts it if there are none.
func (r *review) steer(h *state.Host, reasons []*pb.Reason) {
	if r.Again(r.NowMs + steerEveryMs); h.Busy() || h.Memory.RetryMs > r.NowMs {
		return
	}
	update := &pb.UpdateNode{Claim: h.Claim.Name, Node: h.Node.Name, Uid: h.Node.Uid}
	if taints := []*pb.Taint{model.SurplusTaint()}; reasons != nil {
		update.Purpose, update.AddTaints = pb.UpdateNode_PURPOSE_STEER_AWAY, taints
	} else {
		update.Purpose, update.RemoveTaints = pb.UpdateNode_PURPOSE_STOP_STEERING, taints
	}
	r.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_UpdateNode{UpdateNode: update}})
}

// removeSurplus tries only what is quick: to move a host's pods onto the others. The sweep tries the rest.
func (r *review) removeSurplus(h *state.Host) {
	reasons := r.obstacles(h, underutilized)
	if len(reasons) == 0 {
		m := r.fit(underutilized, []*state.Host{h}, r.destinationsFor(h))
		if m == nil {
			return
		}
		if reasons = r.judge(m); reasons == nil {
			r.start(m, nil)
			return
		}
	}
	r.Again(r.soonest(reasons))
	r.keep(h, reasons)
}

// filling reports whether a host is new or awaits pods. It is not judged by how empty it still is.
func (r *review) filling(h *state.Host) bool {
	if h.Steered() || empty(h) {
		return false
	}
	if untilMs := h.InitializedMs() + fillingMs; untilMs > r.NowMs {
		r.Again(untilMs)
		return true
	}
	return len(h.Memory.Reserved) > 0
}
