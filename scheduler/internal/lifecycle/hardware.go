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

func wantsEFA(claim *pb.Claim) bool {
	return model.ResourcesOf(claim.Requests).Get(model.ResourceEFA) > 0
}
