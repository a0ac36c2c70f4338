package state

import (
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// UnselectedListings is how many it takes to be sure that an instance is still in a reservation that its class has
// dropped. The first may have been asked for before a cancellation.
const UnselectedListings = 2

// Unselected returns the reservation that a host's instance is listed in, if its class is known not to select it, or "".
func (s *State) Unselected(h *Host) string {
	class := h.Claim.GetNodeClass()
	id := s.Instances.Get(h.ProviderID()).GetOffering().GetReservation()
	if id == "" || !s.Settings.GetReservedCapacity() || !s.NodeClassSizes.Has(class) || s.Reservation(class, id) != nil {
		return ""
	}
	if read := model.FindCondition(s.NodeClasses.Get(class).GetConditions(), model.ConditionReservationsReady); read != nil && read.Status != pb.Truth_TRUTH_TRUE {
		return ""
	}
	return id
}
