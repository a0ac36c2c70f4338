package disrupt

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/static"
)

func (r *review) static(h *state.Host) bool { return model.Static(r.S.Pools.Get(h.Pool)) }

// neverSteered is true of a node that stays however empty it gets.
func (r *review) neverSteered(h *state.Host) bool {
	shift := r.S.ShiftReason(h.Offering, r.NowMs)
	r.Again(shift.GetUntilMs())
	return shift != nil || r.static(h)
}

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
