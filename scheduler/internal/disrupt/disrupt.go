// Package disrupt finds the nodes worth removing of karp's own accord: empty ones, drifted ones,
// and those whose pods could run for less. It starts moves; the lifecycle stage sees them through.
//
// Every pass looks for empty nodes, which is cheap. The rest needs trial plans, and is done by a
// sweep over all nodes in bounded slices, with a rest between sweeps that grows with their work.
package disrupt

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/economy"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/roll"
)

const (
	// sliceGapMs lets inputs and provisioning in between two slices.
	sliceGapMs = 100
	// Work is counted in pods looked at. A pod in a trial plan counts for trialWork of those.
	trialWork     = 16
	sliceWork     = 300_000
	effortPerWork = 64
	// The rest after a sweep is a millisecond for each unit of work: a tenth of that if it found a
	// move, and else ten times as much where moves wait anyway.
	shortestRestMs, longestRestMs = 10 * model.Second, 15 * model.Minute
)

// review is one pass.
type review struct {
	*place.View
	ledger *budget.Ledger
	sweep  *pb.Sweep
	work   int64
	moved  bool
	// recheckMs is when a pending pod will have waited long enough to have room made for it.
	recheckMs int64
	// explained holds the hosts whose stay this pass has given reasons for.
	explained map[*state.Host]bool
	// removable holds the hosts that a shadow's sweep would remove, as far as it has come.
	removable map[*state.Host]bool
	// squeeze is nil unless real pods wait for a limit that buffers have a share in.
	squeeze *place.Squeeze
	// These are built on first use.
	plain        *place.View
	rollouts     map[string]int64
	awaited      map[*state.Host]*awaiting
	destinations []*state.Host
	inherited    []*state.Host
	asHeavy      map[int32][]*state.Host
}

// Decide removes empty nodes or, if there are none to remove, takes a slice of the sweep if one is due.
func Decide(ps *pass.Pass) {
	if dueMs := refillDueMs(ps.S, ps.NowMs); dueMs != 0 {
		ps.Again(dueMs)
		return
	}
	r := &review{
		View: place.NewSparingView(ps), ledger: budget.NewLedger(ps.S, ps.NowMs),
		explained: map[*state.Host]bool{}, rollouts: map[string]int64{}, asHeavy: map[int32][]*state.Host{},
	}
	if !r.shadow() {
		if roll.Judge(ps); len(ps.Decisions) > 0 || r.topUp() {
			ps.Again(ps.NowMs + sliceGapMs)
			return
		}
	}
	last := ps.S.Memory.Sweep
	underWay := last.GetPhase() != pb.Sweep_PHASE_UNSPECIFIED
	nextMs := nextSweepMs(last, ps.S.Memory.SweepStale)
	starting := !underWay && nextMs != 0 && nextMs <= ps.NowMs

	if r.shadow() {
		r.recallRemovable(starting)
	}
	if r.yieldToPods(); !r.moved {
		r.removeEmpty()
	}
	if !r.shadow() && !r.moved {
		r.tend()
	}
	switch {
	case r.moved:
		ps.Again(ps.NowMs + sliceGapMs)
	case underWay:
		r.slice(&pb.Sweep{Phase: last.Phase, After: last.After, Work: last.Work, Moved: last.Moved, RecheckMs: last.RecheckMs}, ps.S.Memory.SweepStale)
	case starting:
		r.slice(&pb.Sweep{Phase: pb.Sweep_PHASE_DRIFTED}, false)
	default:
		ps.Again(nextMs)
	}
	if r.shadow() {
		r.endQuietSpells()
	}
}

// patient reports whether every pool waits for its moves to pay, so that little is lost by finding one late.
func (r *review) patient() bool {
	return !slices.ContainsFunc(r.S.Pools.Values(), func(pool *pb.Pool) bool {
		return model.Consolidates(pool) && economy.EvictionMicros(r.S.Settings, pool) == 0
	})
}

func nextSweepMs(last *pb.Sweep, stale bool) int64 {
	switch {
	case stale:
		return max(1, last.GetRestUntilMs())
	case last.GetRecheckMs() != 0:
		return max(last.RecheckMs, last.RestUntilMs)
	default:
		return 0
	}
}

// slice goes on with a sweep until it has started a move or done its share of work.
func (r *review) slice(sweep *pb.Sweep, stale bool) {
	r.sweep, r.Event.Sweep, r.moved = sweep, sweep, false
	phases := [...]func() bool{pb.Sweep_PHASE_DRIFTED: r.replaceDrifted, pb.Sweep_PHASE_GROUPS: r.mergeGroups, pb.Sweep_PHASE_SINGLES: r.shrinkSingles}
	for sweep.Phase > pb.Sweep_PHASE_UNSPECIFIED && int(sweep.Phase) < len(phases) && phases[sweep.Phase]() {
		sweep.Phase, sweep.After = sweep.Phase+1, 0
	}
	sweep.Work, sweep.RecheckMs = sweep.Work+r.work, model.Earliest(sweep.RecheckMs, r.recheckMs)
	sweep.Moved = sweep.Moved || r.moved
	if sweep.Phase > pb.Sweep_PHASE_UNSPECIFIED && int(sweep.Phase) < len(phases) {
		r.Again(r.NowMs + sliceGapMs)
		return
	}
	rest := sweep.Work
	if sweep.Moved {
		rest /= 10
	} else if r.patient() {
		rest *= 10
	}
	sweep.Phase, sweep.RestUntilMs = pb.Sweep_PHASE_UNSPECIFIED, r.NowMs+min(max(rest, shortestRestMs), longestRestMs)
	r.Again(nextSweepMs(sweep, stale))
}

// spent reports whether the slice must end. After a move, the next plan needs the state that it leaves.
func (r *review) spent() bool { return r.moved || r.work >= sliceWork }

// eachHost visits the sweep's remaining hosts, and reports whether it got to the end.
func (r *review) eachHost(visit func(*state.Host)) bool {
	for order, h := range r.S.Hosts.All() {
		if order <= r.sweep.After || !candidate(h) || r.removable[h] {
			continue
		}
		if r.spent() {
			return false
		}
		visit(h)
		r.sweep.After = order
	}
	return !r.moved
}

// candidate leaves out the hosts whose stay the lifecycle stage explains.
func candidate(h *state.Host) bool {
	return h.Claim != nil && h.Node != nil && h.Initialized() && !h.MarkedForDeletion()
}

func (r *review) removeEmpty() {
	const why = pb.RemovalReason_REMOVAL_REASON_EMPTY
	for _, h := range r.S.Hosts.All() {
		if !candidate(h) || !empty(h) || r.removable[h] {
			continue
		}
		reasons := r.obstacles(h, why)
		if len(reasons) == 0 {
			r.start(&move{why: why, hosts: []*state.Host{h}}, nil)
			r.Fleet(h.Pool).Lose(h)
			continue
		}
		r.Again(r.soonest(reasons))
		if why, _ := r.outdated(h); why == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED || wouldConsolidate(h) {
			r.keep(h, reasons)
		}
	}
}

func empty(h *state.Host) bool { return podless(h) && !h.HoldsBuffer() }

func podless(h *state.Host) bool {
	return h.NonDaemonPods() == 0 || !slices.ContainsFunc(h.Pods(), (*state.Pod).Movable)
}

// fullestFirst returns the hosts that a move's pods may go to. Filling the fullest leaves the others free to go.
func (r *review) fullestFirst() []*state.Host {
	if r.destinations == nil {
		r.destinations = make([]*state.Host, 0, r.S.Hosts.Len())
		for _, h := range r.S.Hosts.All() {
			if h.TakesPods() && h.Free.Pods > 0 && r.receptive(h) {
				r.destinations = append(r.destinations, h)
			}
		}
		rank := func(h *state.Host) int64 {
			switch {
			case h.Steered():
				return fullness(h) - 1000
			case h.InReservation():
				return fullness(h) + 1000
			default:
				return fullness(h)
			}
		}
		slices.SortStableFunc(r.destinations, func(a, b *state.Host) int { return cmp.Compare(rank(b), rank(a)) })
	}
	return r.destinations
}

// receptive leaves out the nodes that are about to go themselves.
func (r *review) receptive(h *state.Host) bool {
	pool := r.S.Pools.Get(h.Pool)
	if pool == nil {
		return true
	}
	if h.Drifted() {
		return false
	}
	return !model.Consolidates(pool) || !empty(h) || r.floorUnder(h) != nil
}

// fullness is the share, in thousandths, of a host's worth that pods use.
func fullness(h *state.Host) int64 {
	return 1000 * model.Worth(h.Used()) / max(1, model.Worth(h.Allocatable))
}
