package disrupt

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/drift"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// outdated returns why a host is to be replaced whatever that costs, if it is.
func (r *review) outdated(h *state.Host) (pb.RemovalReason, []*pb.Reason) {
	if r.shadow() || model.IsTrue(h.Claim.Conditions, model.ConditionDrifted) {
		if reasons := drift.Reasons(r.S, h, r.NowMs); len(reasons) > 0 {
			return pb.RemovalReason_REMOVAL_REASON_DRIFTED, reasons
		}
	}
	if at := r.gracefulExpiryMs(h); at != 0 && at <= r.NowMs {
		return pb.RemovalReason_REMOVAL_REASON_EXPIRED, []*pb.Reason{{Code: pb.Reason_CODE_EXPIRED, Limit: h.Claim.ExpireAfterMs}}
	}
	return pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED, nil
}

func (r *review) gracefulExpiryMs(h *state.Host) int64 {
	if !r.S.Pools.Get(h.Pool).GetGracefulExpiry() {
		return 0
	}
	return drift.ExpiryMs(h.Claim)
}

// replaceDrifted goes through the drifted and gracefully expired nodes, oldest first.
func (r *review) replaceDrifted() bool {
	return r.eachHost(func(h *state.Host) {
		why, causes := r.outdated(h)
		if why == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
			r.sweep.RecheckMs = model.Earliest(r.sweep.RecheckMs, r.gracefulExpiryMs(h))
			return
		}
		var m *move
		reasons := r.obstacles(h, why)
		if len(reasons) == 0 {
			m, reasons = r.try(why, []*state.Host{h}, r.running(false))
		}
		if m == nil && reasons[0].Code == pb.Reason_CODE_PODS_HAVE_NO_PLACE {
			// At a limit, pods must wait out the rollout on nodes that will go later.
			m, reasons = r.try(why, []*state.Host{h}, r.running(true))
		}
		if m == nil {
			r.recheck(reasons)
			r.keep(h, append(causes, reasons...))
			return
		}
		if m.plan != nil {
			m.nodes = m.plan.NewNodes(place.Latitude{Types: place.MaxTypes})
		}
		r.start(m, causes)
	})
}

// running returns the hosts that take pods. Empty ones count: they may be the replacements of a move that was called off.
func (r *review) running(outdatedToo bool) []*state.Host {
	r.work += int64(r.S.Hosts.Len() / 8)
	return slices.DeleteFunc(r.S.Hosts.Values(), func(h *state.Host) bool {
		expiry := r.gracefulExpiryMs(h)
		outdated := model.IsTrue(h.Claim.GetConditions(), model.ConditionDrifted) || (expiry != 0 && expiry <= r.NowMs)
		return !h.Open || !h.Initialized() || !h.Ready() || (outdated && !outdatedToo)
	})
}
