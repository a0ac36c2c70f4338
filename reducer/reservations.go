package reducer

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// A reservation's free slots are its size, less those that hosts hold, less those that others use. Hosts are counted as
// they come and go, so a reading is needed only for the other two figures, and its age does not matter to karp's own launches.

const (
	// countLagMs is how long a launch may take to show in a reservation's count.
	countLagMs = 10 * model.Second
	// overtakenMs is how far one class's reading may lag another's. One that seems older still is dated by a clock that was set back.
	overtakenMs = model.Minute
	// readingLifeMs outlasts the gap between a reservation's first reading and the sizes that list it.
	readingLifeMs = 10 * model.Minute
)

func (r reduction) observeCounts(reading *pb.ReservationCounts) {
	r.Memory.Reservations = slices.DeleteFunc(r.Memory.Reservations, func(m *pb.ReservationMemory) bool {
		return m.AskedMs+readingLifeMs <= r.NowMs && !r.selected(m.Count.GetId())
	})
	for _, count := range reading.Counts {
		i, known := r.FindReading(count.Id)
		if !known {
			// Until more is known, whatever may be somebody else's is.
			r.Memory.Reservations = slices.Insert(r.Memory.Reservations, i, &pb.ReservationMemory{Count: count, Others: count.Total})
		}
		m, vacant := r.Memory.Reservations[i], r.VacantSlots(count.Id)
		if behindMs := m.AskedMs - reading.AskedMs; behindMs > 0 && behindMs < overtakenMs {
			continue
		}
		m.Count, m.AskedMs = count, reading.AskedMs
		if reading.AskedMs > m.ExhaustedMs {
			m.ExhaustedMs = 0
		}
		r.attributeSlots(m)
		if r.VacantSlots(count.Id) > vacant {
			r.slotFreed()
		}
	}
}

func (r reduction) selected(id string) bool {
	return slices.ContainsFunc(r.NodeClassSizes.Values(), func(class *pb.ClassSizes) bool { return r.Reservation(class.NodeClass, id) != nil })
}

// attributeSlots works out how many of the slots that a reading found in use are not the hosts'. It may or may not
// have seen an instance that was starting or ending, so the last figure stands as far as the reading allows it.
func (r reduction) attributeSlots(m *pb.ReservationMemory) {
	var surely, perhaps int32
	for _, h := range r.Hosts.All() {
		switch slots := h.Slots(); {
		case !slices.Contains(slots.In, m.Count.GetId()):
		case slots.Launched && r.ranThroughout(h, m.AskedMs-countLagMs):
			surely++
		case slots.Launched || h.Busy() || h.Claim.GetLaunch() != nil:
			perhaps++
		}
	}
	used := m.Count.GetTotal() - m.Count.GetFree()
	m.Others = max(0, used-surely-perhaps, min(m.Others, used-surely))
}

// ranThroughout reports whether a host's instance was launched by some time, and shows no sign of ending.
func (r reduction) ranThroughout(h *state.Host, sinceMs int64) bool {
	conditions := h.Claim.GetConditions()
	launchedMs := max(h.Memory.SentMs, model.FindCondition(conditions, model.ConditionLaunched).GetSinceMs())
	ending := h.Memory.TerminatedMs != 0 || h.Deleting() && h.Busy() || h.Memory.Interruption != nil ||
		model.IsTrue(conditions, model.ConditionInstanceTerminating) || r.Instances.Get(h.ProviderID()).GetEnding()
	return !ending && (launchedMs == 0 || launchedMs <= sinceMs)
}

// reattributeSlots follows the listing of the claims, which a reading may have come before.
func (r reduction) reattributeSlots() {
	for _, m := range r.Memory.Reservations {
		r.attributeSlots(m)
	}
}

func (r reduction) slotFreed() {
	r.ease()
	r.replanSoon()
	r.resweep()
	r.visitWhere(func(h *state.Host) bool { return !h.Launched() })
	r.Schedule(pb.Pass_STAGE_POOLS, poolSettleMs)
}

// releaseSlots follows a change to a host that held some before.
func (r reduction) releaseSlots(h *state.Host, before state.Slots) {
	for _, id := range before.In {
		switch m := r.Reading(id); {
		case m == nil || slices.Contains(h.Slots().In, id):
		case before.Launched && !h.Memory.InstanceGone:
			// The instance may outlive its claim. The next reading tells.
			m.Others++
		default:
			r.slotFreed()
		}
	}
}

// noteSent has a launch's claims hold the slots that it asks for, those that no plan put there too.
func (r reduction) noteSent(launch *pb.Launch) {
	if len(launch.Options) > 0 {
		for _, h := range r.hostsOf(launch.Claims) {
			r.sendTo(h, launch.Options[0].Reservation)
		}
	}
}

func (r reduction) sendTo(h *state.Host, reservation string) {
	if h.Memory.SentTo != reservation {
		r.editHost(h, func() { h.Memory.SentTo = reservation })
	}
}

// exhaust has a reservation count as full until a later reading.
func (r reduction) exhaust(id string) {
	if m := r.Reading(id); m != nil {
		m.ExhaustedMs = max(r.NowMs, 1)
	}
}
