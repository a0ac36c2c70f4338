package reducer

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// These delays gather related changes into one pass.
const (
	podSettleMs  = model.Second
	poolSettleMs = 2 * model.Second
	sweepDelayMs = 10 * model.Second
)

// extendBatch waits for more pending pods: until they stop coming, but not for ever.
func (r reduction) extendBatch() {
	m := r.Memory
	if m.BatchOpenedMs == 0 {
		m.BatchOpenedMs = r.NowMs
	}
	m.DueMs[pb.Pass_STAGE_PROVISION] = max(1, min(r.NowMs+r.Settings.GetBatchIdleMs(), m.BatchOpenedMs+r.Settings.GetBatchMaxMs()))
}

// replan has pods that have no place looked at again, after something changed that could give them one.
func (r reduction) replan(delayMs int64) {
	if r.Memory.BatchOpenedMs == 0 && (r.Demand.Len() > 0 || r.Refusals.Len() > 0 || r.buffersLackRoom()) {
		r.Schedule(pb.Pass_STAGE_PROVISION, delayMs)
	}
}

func (r reduction) replanSoon() { r.replan(r.Settings.GetBatchIdleMs()) }

// replanRefused is for changes so frequent that only refused pods justify a pass.
func (r reduction) replanRefused() {
	if r.Refusals.Len() > 0 {
		r.replan(r.Settings.GetBatchMaxMs())
	}
}

// visit has the lifecycle stage look at a host.
func (r reduction) visit(h *state.Host, delayMs int64) {
	if r.Hosts.Has(h.Memory.Order) {
		r.MarkDirty(h)
	}
	r.Schedule(pb.Pass_STAGE_LIFECYCLE, delayMs)
}

func (r reduction) visitWhere(concerned func(*state.Host) bool) {
	for _, h := range r.Hosts.All() {
		if concerned(h) {
			r.visit(h, 0)
		}
	}
}

// resweep notes that some node may now be worth removing.
func (r reduction) resweep() {
	r.Memory.SweepStale = true
	r.Schedule(pb.Pass_STAGE_DISRUPTION, sweepDelayMs)
}

// resweepSoon also cuts short the rest between sweeps.
func (r reduction) resweepSoon() {
	r.resweep()
	if sweep := r.Memory.Sweep; sweep != nil {
		sweep.RestUntilMs = 0
	}
}

// reconsiderAll is for changes, such as to a pool or the settings, that can bear on any decision.
func (r reduction) reconsiderAll() {
	r.ease()
	r.replanSoon()
	r.replanBuffers()
	r.recountStatic()
	r.resweepSoon()
	r.visitWhere(func(h *state.Host) bool { return h.Spec() != nil || h.Node.Finalizer || len(h.Memory.Reserved) > 0 })
	if r.Moves.Len() > 0 || r.Strays.Len() > 0 {
		r.Schedule(pb.Pass_STAGE_LIFECYCLE, 0)
	}
	r.Schedule(pb.Pass_STAGE_GUARD, 0)
	r.Schedule(pb.Pass_STAGE_POOLS, 0)
}

// wake schedules the stages that a change to an object can concern.
func (r reduction) wake(what kinds.Wake) {
	switch what {
	case kinds.WakesNothing:
	case kinds.WakesPlacement:
		if r.Refusals.Len() > 0 {
			r.replanSoon()
		}
		r.replanBuffers()
		r.resweep()
	case kinds.WakesDrains:
		for _, h := range r.Hosts.All() {
			if h.MarkedForDeletion() && (len(h.Memory.Waiting) > 0 || h.Claim == nil || !h.Deleting()) {
				r.visit(h, podSettleMs)
				r.replan(r.Settings.GetBatchMaxMs())
			}
		}
		r.resweep()
	case kinds.WakesAll:
		r.reconsiderAll()
	case kinds.WakesSupply:
		r.rederiveStarting()
		r.reconsiderAll()
	}
}

// wakeHomeless has drains look again whether their pods have somewhere to go.
func (r reduction) wakeHomeless() {
	if slices.ContainsFunc(r.Demand.Values(), func(c *state.PodClass) bool { return c.Displaced > 0 }) {
		r.visitWhere(func(h *state.Host) bool {
			return slices.ContainsFunc(h.Memory.Waiting, func(reason *pb.Reason) bool { return reason.Code == pb.Reason_CODE_PODS_HAVE_NO_PLACE })
		})
	}
}
