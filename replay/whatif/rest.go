package whatif

import (
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
)

// This file tells when a run has come to rest.

// restMs without activity outlasts the longest pause between two sweeps.
const restMs = 20 * model.Minute

// isDue reports whether a host has to go, whatever that costs.
func isDue(h *state.Host) bool {
	return h != nil && (h.MarkedForDeletion() || h.Drifted() || slices.ContainsFunc(h.Memory.Kept, isCause))
}

func (r *run) quiet() bool {
	s := r.state()
	return s != nil && r.nowMs() >= r.activeMs+restMs+s.Settings.RollSoakMs
}

func (r *run) anyHost(test func(*state.Host) bool) bool {
	return slices.ContainsFunc(r.state().Hosts.Values(), test)
}

// atRest is true although a saving may come later, and false if a node that has to go only waits for its time.
func (r *run) atRest() bool {
	return r.quiet() && !r.anyHost(func(h *state.Host) bool { return isDue(h) && r.waits(h, math.MaxInt64) })
}

// goesOn reports whether anything more may happen within the horizon.
func (r *run) goesOn(savingsEndMs int64) bool {
	return !r.quiet() || r.anyHost(func(h *state.Host) bool {
		if isDue(h) || !h.Initialized() {
			return r.waits(h, r.fork.Span.EndMs)
		}
		return !r.savingsEnded && r.waits(h, savingsEndMs)
	})
}

// waits reports whether time alone will change something for a host, by some moment or in a budget's next window.
func (r *run) waits(h *state.Host, byMs int64) bool {
	return !h.Initialized() && !h.Ready() || r.awaitsWindow(h) || slices.ContainsFunc(slices.Concat(h.Memory.Kept, h.Memory.Waiting), func(reason *pb.Reason) bool {
		// A consolidation's time is logged again only when it has moved far.
		return reason.UntilMs <= byMs && (reason.UntilMs > r.nowMs() || reason.Code == pb.Reason_CODE_NOT_PAID_YET)
	})
}

func (r *run) awaitsWindow(h *state.Host) bool {
	return slices.ContainsFunc(h.Memory.Kept, func(reason *pb.Reason) bool {
		return reason.Code == pb.Reason_CODE_POOL_BUDGET && reason.Limit == 0 && opensAgain(r.state().Pools.Get(h.Pool), reason)
	})
}

// dutyEndMs returns from when every pool is free to consolidate, as far as is known so far.
func (r *run) dutyEndMs() int64 {
	if r.anyHost(func(h *state.Host) bool {
		return r.awaitsWindow(h) || !h.MarkedForDeletion() && isDue(h) && r.waits(h, r.fork.Span.EndMs)
	}) {
		r.dutyMs = r.nowMs()
	}
	var longestMs int64
	for _, pool := range r.state().Pools.All() {
		longestMs = max(longestMs, pool.GetConsolidateAfterMs())
	}
	return r.dutyMs + longestMs
}

// endSavings lets the consolidations under way finish, and no more begin.
func (r *run) endSavings() {
	if r.savingsEnded {
		return
	}
	r.savingsEnded = true
	for _, pool := range r.sim.Cluster.Pools.List() {
		r.sim.Cluster.Pools.Edit(apiserver.KeyOf(pool), func(edited *api.NodePool) { edited.Spec.Disruption.ConsolidationPolicy = api.WhenEmpty })
	}
}
