package drift

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const reservationDrifted = "CapacityReservationDrift"

// ofPlacement compares a host's reservation and placement group with its class's.
func ofPlacement(s *state.State, h *state.Host, labels model.Labels) (reasons []*pb.Reason) {
	// A mark shows that an earlier leader has had its fresh reading.
	marked := h.Drifted() && model.FindCondition(h.Claim.Conditions, model.ConditionDrifted).Reason == reservationDrifted
	if id := s.Unselected(h); id != "" && (marked || h.Memory.UnselectedListings >= state.UnselectedListings) {
		reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_RESERVATION_DRIFT, Subject: id})
	}
	// A class without a group may only have failed to read it. Taking its selector away changes its hash.
	wants := model.Labels(s.NodeClassSizes.Get(h.Claim.NodeClass).GetLabels()).Value(model.LabelPlacementGroup)
	if has := labels.Value(model.LabelPlacementGroup); wants != "" && has != wants {
		reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_PLACEMENT_GROUP_DRIFT, Subject: has, Detail: wants})
	}
	return reasons
}
