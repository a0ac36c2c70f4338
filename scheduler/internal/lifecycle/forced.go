package lifecycle

import (
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/drift"
)

// removeIfForced deletes a claim that has to go whatever the budgets say, and reports whether it did.
func (v *visit) removeIfForced() bool {
	h := v.h
	switch {
	case h.Memory.Interruption != nil:
		kind := strings.TrimPrefix(h.Memory.Interruption.Kind.String(), "KIND_")
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_INTERRUPTED, &pb.Reason{Code: pb.Reason_CODE_INTERRUPTION, Subject: kind})
	case h.Node.GetDeletedMs() != 0 || (h.Node == nil && (h.Memory.HadNode || h.Registered()) && v.S.SeesAllMachines() && v.reached(h.Memory.SeenMs+model.Minute)):
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_NODE_DELETED)
	case v.instanceGone():
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_INSTANCE_GONE)
	case h.Claim.ExpireAfterMs != 0 && (!h.Initialized() || !v.S.Pools.Get(h.Pool).GetGracefulExpiry()) && v.reached(drift.ExpiryMs(h.Claim)):
		v.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_EXPIRED, &pb.Reason{Code: pb.Reason_CODE_EXPIRED, Limit: h.Claim.ExpireAfterMs})
	default:
		return v.repair()
	}
	return true
}

// instanceGone trusts a listing only once a new instance must have shown up in it, and never over a Ready node.
func (v *visit) instanceGone() bool {
	h := v.h
	return h.Claim.GetProviderId() != "" && !v.S.Instances.Has(h.Claim.ProviderId) && !h.Ready() && v.S.SeesAllMachines() &&
		v.wouldBeListed(h, sinceMs(h.Claim, model.ConditionLaunched))
}
