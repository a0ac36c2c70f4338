package sim

import (
	"cmp"
	"time"

	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

// ReservationUse is what the cluster made of one reservation.
type ReservationUse struct {
	// Peak is the most instances that ran in it at once.
	Peak int
	// Refused counts the launches that asked it for a slot when it had none.
	Refused int
	// Used sums the time that instances ran in it.
	Used time.Duration

	running int
	since   time.Duration
}

// occupy notes that the instances in a reservation have changed in number. The empty ID is none.
func (r *recorder) occupy(id string, change int) {
	if use, known := r.Reservations[id]; known {
		use.Used += time.Duration(use.running) * (r.now() - use.since)
		use.running, use.since = use.running+change, r.now()
		use.Peak = max(use.Peak, use.running)
		r.Reservations[id] = use
	}
}

func (r *recorder) refused(id, _ string) {
	if use, known := r.Reservations[id]; known {
		use.Refused++
		r.Reservations[id] = use
	}
}

// track records a reservation's use, and bills its instances once it has ended.
func (s *Simulation) track(r *cloudworld.Reservation) {
	s.record.Reservations[r.ID] = ReservationUse{}
	if !r.Ends.IsZero() {
		s.Clock.At(r.Ends, s.reprice)
	}
}

func (s *Simulation) reserve(given *scenario.Reservation) {
	s.narrate("> reserve %d of %s in %s as %s", given.Count, given.InstanceType, given.Zone, given.ID)
	r := given.InCloud(s.scenario.Start)
	s.CloudWorld.Reservations = append(s.CloudWorld.Reservations, r)
	s.track(r)
}

func (s *Simulation) resizeReservation(how *scenario.Resize) bool {
	r := s.CloudWorld.Reservation(how.ID)
	if r == nil || s.Cloud.Resize(r.ID, *cmp.Or(how.Count, &r.Count), *cmp.Or(how.UsedByOthers, &r.UsedByOthers)) != nil {
		return false
	}
	s.narrate("> reservation %s now has room for %d, of which others use %d", r.ID, r.Count, r.UsedByOthers)
	return true
}

func (s *Simulation) cancelReservation(id string) bool {
	r := s.CloudWorld.Reservation(id)
	if !r.Active(s.Clock.Now()) {
		return false
	}
	if r.Kind == pb.Reservation_KIND_INTERRUPTIBLE {
		s.reclaimReservation(&scenario.Reclaim{ID: id})
	}
	s.narrate("> cancel reservation %s", id)
	r.Ends = s.Clock.Now()
	s.reprice()
	return true
}

func (s *Simulation) reclaimReservation(how *scenario.Reclaim) bool {
	r := s.CloudWorld.Reservation(how.ID)
	if !r.Active(s.Clock.Now()) || r.Count == 0 {
		return false
	}
	slots := min(cmp.Or(how.Count, r.Count), r.Count)
	s.narrate("> the owner of reservation %s takes back %d of its %d slots", r.ID, slots, r.Count)
	s.fail(s.Cloud.Reclaim(s.ctx, r.ID, slots))
	s.noticesAreDue()
	return true
}
