package lifecycle

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// entrants counts the claims that are being launched into a reservation, and those of them that held no slot before.
type entrants struct{ all, unplanned int }

// chooseReservation leaves a claim one reservation with a slot for it, if that is its cheapest option, and otherwise none.
// So a launch is of one kind of reservation, and what it takes of each is known.
func (c *cycle) chooseReservation(o options, h *state.Host) (full []*pb.Reason) {
	var best *supply.Offering
	for i := range o.set.All() {
		offering := &o.pool.Offerings[i]
		r := offering.Reservation
		switch {
		case r != nil && c.slotsFor(h, r.Id) <= 0:
			full = append(full, &pb.Reason{
				Code: pb.Reason_CODE_RESERVATION_FULL, Pool: h.Pool, Subject: r.Id, Limit: int64(c.S.Reading(r.Id).GetCount().GetTotal()),
			})
		case best == nil || c.preferred(h, offering, best):
			best = offering
		}
	}
	o.drop(func(offering *supply.Offering) bool {
		return offering != best && (best == nil || best.Reservation != nil || offering.Reservation != nil)
	})
	return full
}

// preferred breaks a tie in price: for a reservation, then for the kind that lasts longest, and then for the emptier.
func (c *cycle) preferred(h *state.Host, offering, to *supply.Offering) bool {
	own, other := offering.Reservation, to.Reservation
	if own == nil || offering.PriceMicros != to.PriceMicros {
		return false
	}
	return other == nil || cmp.Or(cmp.Compare(other.Kind, own.Kind), cmp.Compare(c.slotsFor(h, own.Id), c.slotsFor(h, other.Id))) > 0
}

// slotsFor returns how many of a reservation's slots a claim could take. One that holds none leaves those that others hold.
func (c *cycle) slotsFor(h *state.Host, reservation string) int {
	if slices.Contains(h.Slots().In, reservation) {
		return c.S.VacantSlots(reservation) - c.entrants[reservation].all
	}
	return c.S.FreeSlots(reservation) - c.entrants[reservation].unplanned
}

// countEntrants takes the count of the launches that have not been answered, or may have taken a slot unseen.
func (c *cycle) countEntrants() {
	for _, h := range c.S.Unlaunched.All() {
		if slots := h.Slots().In; len(slots) > 0 && h.Claim != nil && (h.Memory.SentTo != "" && h.Busy() || c.inDoubt(h)) {
			for _, reservation := range slots {
				c.noteEntrant(reservation, h)
			}
		}
	}
}

func (c *cycle) noteEntrant(reservation string, h *state.Host) {
	if c.entrants == nil {
		c.entrants = map[string]entrants{}
	}
	n := c.entrants[reservation]
	if n.all++; !slices.Contains(h.Slots().In, reservation) {
		n.unplanned++
	}
	c.entrants[reservation] = n
}
