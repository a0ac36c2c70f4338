package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// blockNoticeMs is the time that a block's nodes get to drain before the cloud ends them.
const blockNoticeMs = 10 * model.Minute

// ClosesMs returns when a block stops taking launches and its nodes must go, or 0 for any other reservation.
func ClosesMs(r *pb.Reservation) int64 {
	if r.GetReclaimedMs() == 0 {
		return 0
	}
	return r.ReclaimedMs - blockNoticeMs
}

// BlockEnding returns the reason if a reservation is a block that has closed, or else nil.
func BlockEnding(r *pb.Reservation, nowMs int64) *pb.Reason {
	if closes := ClosesMs(r); closes == 0 || nowMs < closes {
		return nil
	}
	return &pb.Reason{Code: pb.Reason_CODE_RESERVATION_ENDING, Subject: r.Id, UntilMs: r.ReclaimedMs}
}

// Slots is what a host holds in reservations.
type Slots struct {
	// In names one reservation, unless Karpenter has planned the claim for any of several and it is not launched yet.
	In       []string
	Launched bool
}

// Slots returns what the host holds, from when its claim is planned until its instance is known to be gone.
func (h *Host) Slots() Slots { return h.filed.slots }

// InReservation reports whether the host runs, or is planned to run, on capacity that is paid for anyway.
func (h *Host) InReservation() bool { return len(h.filed.slots.In) > 0 }

func slotsOf(h *Host) Slots {
	claim := h.Spec()
	switch {
	case claim == nil || h.Memory.InstanceGone:
		return Slots{}
	case !h.Launched() && h.Memory.SentTo != "":
		return Slots{In: []string{h.Memory.SentTo}}
	case !h.Launched():
		return Slots{In: PinnedReservations(claim)}
	case h.Offering.GetCapacityType() != reserved:
		return Slots{}
	}
	// A node that has not been registered may lack the label.
	id := cmp.Or(h.Offering.Reservation, model.Labels(claim.Labels).Value(model.LabelReservation), h.Memory.Instance.GetOffering().GetReservation())
	if id == "" {
		return Slots{}
	}
	return Slots{In: []string{id}, Launched: true}
}

// PinnedReservations returns those that a claim must be launched in one of, or nil.
func PinnedReservations(claim *pb.Claim) []string {
	for _, r := range claim.GetRequirements() {
		if r.Key == model.LabelReservation && r.Operator == pb.Operator_OPERATOR_IN {
			return r.Values
		}
	}
	return nil
}

// slotUse counts the hosts that hold a slot of one reservation.
type slotUse struct{ launched, planned int }

func (s *State) countSlots(slots Slots, sign int) {
	for _, id := range slots.In {
		use := s.slotUses[id]
		if slots.Launched {
			use.launched += sign
		} else {
			use.planned += sign
		}
		if s.slotUses[id] = use; use == (slotUse{}) {
			delete(s.slotUses, id)
		}
	}
}

// FindReading returns where the memory of a reservation is, or would go, in Memory.Reservations.
func (s *State) FindReading(id string) (index int, found bool) {
	return slices.BinarySearchFunc(s.Memory.Reservations, id, func(m *pb.ReservationMemory, id string) int { return strings.Compare(m.Count.GetId(), id) })
}

// Reading returns what karp knows of a reservation's use, or nil.
func (s *State) Reading(id string) *pb.ReservationMemory {
	if i, found := s.FindReading(id); found {
		return s.Memory.Reservations[i]
	}
	return nil
}

// VacantSlots returns how many more instances the cloud would start in a reservation. Claims may be planned for them.
func (s *State) VacantSlots(id string) int { return s.FreeSlotsAfter(id, s.slotUses[id].planned) }

// FreeSlots returns how many more claims can be planned into a reservation, by all pools together.
func (s *State) FreeSlots(id string) int { return s.FreeSlotsAfter(id, 0) }

// FreeSlotsAfter is FreeSlots once some hosts have given theirs back.
func (s *State) FreeSlotsAfter(id string, returned int) int {
	m, use := s.Reading(id), s.slotUses[id]
	if m == nil || m.ExhaustedMs != 0 {
		return 0
	}
	return max(0, int(m.Count.GetTotal()-m.Others)-use.launched-use.planned+returned)
}
