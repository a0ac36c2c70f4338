package lifecycle

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/drift"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

const expiryPollMs = model.Minute

// removeIfForced deletes a claim that has to go whatever the budgets say, and reports whether it did.
func (v *visit) removeIfForced() bool {
	h := v.h
	switch {
	case h.FailedCheck() != nil:
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_IMPAIRED, v.failedCheckReason())
	case h.Memory.Interruption != nil:
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_INTERRUPTED, &pb.Reason{Code: pb.Reason_CODE_INTERRUPTION, Subject: kindOf(h.Memory.Interruption)})
	case v.blockEnding():
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_RESERVATION_ENDING, state.BlockEnding(v.reservation(), v.NowMs))
	case h.Node.GetDeletedMs() != 0 || (h.Node == nil && (h.Memory.HadNode || h.Registered()) && v.S.SeesAllMachines() && v.reached(h.Memory.SeenMs+model.Minute)):
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_NODE_DELETED)
	case v.instanceGone():
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_INSTANCE_GONE)
	case h.Claim.ExpireAfterMs != 0 && (!h.Initialized() || !v.S.Pools.Get(h.Pool).GetGracefulExpiry()) && v.reached(drift.ExpiryMs(h.Claim)):
		if v.expiryWaits() {
			return v.repair()
		}
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_EXPIRED, &pb.Reason{Code: pb.Reason_CODE_EXPIRED, Limit: h.Claim.ExpireAfterMs})
	default:
		return v.repair()
	}
	return true
}

func kindOf(notice *pb.Interruption) string { return strings.TrimPrefix(notice.Kind.String(), "KIND_") }

func (v *visit) failedCheckReason() *pb.Reason {
	check := v.h.FailedCheck()
	return &pb.Reason{Code: pb.Reason_CODE_STATUS_CHECK_FAILED, Subject: kindOf(check), Limit: max(v.NowMs-check.SentMs, 0)}
}

// expiryWaits reports whether a limit would leave an expired node's pods without a place. The disruption stage then
// replaces it as it does a drifted one.
func (v *visit) expiryWaits() bool {
	h := v.h
	if !h.Initialized() || !h.Ready() || h.NonDaemonPods() == 0 || !drift.ExpiryMayWait(v.S, h) {
		return false
	}
	if h.Memory.Move != 0 {
		return true
	}
	// The pods of the last node to expire have the first claim on what the limit leaves.
	if v.expiring || slices.ContainsFunc(v.S.Demand.Values(), func(c *state.PodClass) bool { return c.Displaced > 0 && v.unplanned(c) }) {
		return !v.reached(v.NowMs + planPollMs)
	}
	hosts := []*state.Host{h}
	plan := v.Place(place.DemandsOf(hosts, func(c *state.PodClass) bool { return !v.Blockers.Stuck(c) }), v.destinations(true), hosts)
	if v.expiring = len(plan.Unplaced()) == 0 || !plan.Limited(); v.expiring {
		return false
	}
	return !v.reached(v.NowMs + expiryPollMs)
}

// instanceGone trusts a listing only once a new instance must have shown up in it, and never over a Ready node.
func (v *visit) instanceGone() bool {
	h := v.h
	return h.Claim.GetProviderId() != "" && !v.S.Instances.Has(h.Claim.ProviderId) && !h.Ready() && v.S.SeesAllMachines() &&
		v.wouldBeListed(h, sinceMs(h.Claim, model.ConditionLaunched))
}
