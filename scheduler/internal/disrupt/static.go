package disrupt

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/static"
)

func (r *review) static(h *state.Host) bool { return model.Static(r.S.Pools.Get(h.Pool)) }

func (r *review) scalesDown(h *state.Host) bool {
	return h.Memory.ProposedRemoval == pb.RemovalReason_REMOVAL_REASON_SCALED_DOWN && model.RemovalProposed(h.Memory.Kept) &&
		r.S.PoolUsage(h.Pool).Nodes > r.S.Pools.Get(h.Pool).GetReplicas()
}

// replaceStatic plans one node for one, whatever its pods.
func (r *review) replaceStatic(why pb.RemovalReason, h *state.Host) (*move, []*pb.Reason) {
	r.work += int64(r.S.Hosts.Len() / 8)
	pool, m := static.Survey(r.View, h.Pool), r.newMove(why, []*state.Host{h})
	if pool.HasSpareFor(h) {
		return m, nil
	}
	plan, reasons := pool.Replace(h)
	switch {
	case plan != nil:
		m.plan, m.nodes = plan.Plan, plan.Nodes()
		return r.unlessGroupFull(m, nil)
	case model.Rationed(reasons) && pool.FitsInStead(h):
		return r.terminateFirst(m, r.running(true), r.Fit, reasons)
	default:
		return nil, reasons
	}
}

// moveStaticIntoSlot replaces a static pool's paid node by one in a free slot. A reserved node's replacement is
// bought while the slot is still held, so each roll or expiry would otherwise leave slots idle for good.
// Nodes that were adopted stay as they are.
func (r *review) moveStaticIntoSlot(h *state.Host) {
	free := func(reservation *pb.Reservation) bool { return r.S.FreeSlots(reservation.Id) > 0 }
	if !r.static(h) || h.InReservation() || h.Claim.Planned == nil || !slices.ContainsFunc(r.S.NodeClassSizes.Get(h.Claim.NodeClass).GetReservations(), free) {
		return
	}
	if dueMs := h.InitializedMs() + settledMs; dueMs > r.NowMs {
		r.recheckMs = model.Earliest(r.recheckMs, dueMs)
		return
	}
	r.work += int64(r.S.Hosts.Len()/8 + len(h.Pods()))
	if reasons := r.hindrances(h, r.S.Pools.Get(h.Pool), underutilized); len(reasons) > 0 {
		r.recheck(reasons)
		return
	}
	plan, reasons := static.Survey(r.View, h.Pool).IntoSlot(h)
	if r.recheck(reasons); plan == nil {
		return
	}
	m := r.newMove(underutilized, []*state.Host{h})
	m.plan, m.nodes = plan.Plan, plan.Nodes()
	if m, _ = r.unlessGroupFull(m, nil); m != nil {
		r.start(m, nil)
	}
}
