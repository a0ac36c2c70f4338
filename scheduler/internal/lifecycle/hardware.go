package lifecycle

import (
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// chosenTenancy returns the tenancy label for a claim that someone else made without one. A claim that karp
// planned is launched as it is labelled.
func chosenTenancy(claim *pb.Claim) model.Labels {
	tenancies := model.Tenancies(claim.Requirements)
	if _, labelled := model.Labels(claim.Labels).Get(model.LabelTenancy); labelled || claim.Planned != nil || len(tenancies) == 0 {
		return nil
	}
	return model.Labels{{Key: model.LabelTenancy, Value: tenancies[0]}}
}

func wantsEnclaves(claim *pb.Claim) bool {
	return model.ResourcesOf(claim.Requests).Get(model.ResourceEnclaveSlots) > 0
}

// warnIfReserved is for a node that Karpenter launched into a capacity reservation.
func (v *visit) warnIfReserved() {
	if model.Labels(v.h.Claim.Labels).Value(model.LabelCapacityType) == "reserved" {
		v.warn(&pb.Reason{Code: pb.Reason_CODE_RESERVED_NODE})
	}
}
