package scenario

import (
	"regexp"
	"slices"
	"time"

	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
)

var (
	reservationID = regexp.MustCompile(`^cr-[0-9a-z]{1,60}$`)
	groupID       = regexp.MustCompile(`^pg-[0-9a-z]{1,60}$`)
	accountID     = regexp.MustCompile(`^[0-9]{12}$`)
)

func (c *checker) indexReservations() {
	for i := range c.World.Cloud.Reservations {
		c.reservations = append(c.reservations, &c.World.Cloud.Reservations[i])
	}
	for i := range c.Timeline {
		if added := c.Timeline[i].Reserve; added != nil {
			c.reservations = append(c.reservations, added)
		}
	}
}

// firstReservation returns nil if none has the ID.
func (c *checker) firstReservation(id string) *Reservation {
	if i := slices.IndexFunc(c.reservations, func(r *Reservation) bool { return r.ID == id }); i >= 0 {
		return c.reservations[i]
	}
	return nil
}

func (c *checker) given(field, what, value string, valid []string) {
	c.require(value != "", field, "must be given")
	c.oneOf(field, what, value, valid)
}

func (c *checker) slots(field string, count int32) {
	c.require(count >= 0 && count <= manifest.MaxPods, field, "must be from 0 to %d", manifest.MaxPods)
}

func (c *checker) account() {
	cloud := &c.World.Cloud
	for i := range cloud.Reservations {
		c.enter(cloud.Reservations[i].Line, "world.cloud.reservations[%d].", i)
		c.reservation("", &cloud.Reservations[i], 0)
	}
	for i := range cloud.PlacementGroups {
		group := &cloud.PlacementGroups[i]
		c.enter(group.Line, "world.cloud.placementGroups[%d].", i)
		c.require(group.Name != "", "name", "must be given")
		c.require(group.ID == "" || groupID.MatchString(group.ID), "id", "must be pg- and then digits or small letters")
		c.require(!slices.ContainsFunc(cloud.PlacementGroups[:i], func(g PlacementGroup) bool { return g.Name == group.Name || g.ID != "" && g.ID == group.ID }),
			"", "another group has this name or ID")
		c.given("strategy", "strategy", string(group.Strategy), []string{string(cloudworld.Cluster), string(cloudworld.Partition), string(cloudworld.Spread)})
		if group.Strategy == cloudworld.Partition {
			c.require(group.Partitions >= 1 && group.Partitions <= cloudworld.MaxPartitions, "partitions", "must be given, from 1 to %d", cloudworld.MaxPartitions)
		} else {
			c.require(group.Partitions == 0, "partitions", "needs strategy: partition")
		}
	}
}

func (c *checker) reservation(prefix string, r *Reservation, made time.Duration) {
	c.require(reservationID.MatchString(r.ID), prefix+"id", "must be cr- and then digits or small letters, as in cr-1")
	c.require(c.firstReservation(r.ID) == r, prefix+"id", "another reservation has the ID %q", r.ID)
	c.given(prefix+"instanceType", "instance type", r.InstanceType, c.types)
	c.given(prefix+"zone", "zone", r.Zone, c.zones)
	c.oneOf(prefix+"kind", "kind of reservation", string(r.Kind), []string{string(Ordinary), string(Block), string(Interruptible)})
	c.require(r.Count >= 1 && r.Count <= manifest.MaxPods, prefix+"count", "must be given, from 1 to %d", manifest.MaxPods)
	c.require(r.UsedByOthers >= 0 && r.UsedByOthers <= max(r.Count, 0), prefix+"usedByOthers", "must be from 0 to count")
	c.times(map[string]time.Duration{prefix + "ends": r.Ends, prefix + "reclaimedBefore": r.ReclaimedBefore})
	c.require(r.Ends <= 0 || r.Ends > made, prefix+"ends", "counts from the start, so it must be later than at")
	c.require(r.Kind != Block || r.Ends != 0, prefix+"ends", "must be given for a block")
	c.require(r.Kind != Interruptible || r.Ends == 0, prefix+"ends", "an interruptible reservation has no end; give a reclaimReservation step")
	c.require(r.Kind == Block || r.ReclaimedBefore == 0, prefix+"reclaimedBefore", "needs kind: block")
	c.require(r.OwnerID == "" || accountID.MatchString(r.OwnerID), prefix+"ownerID", "must be 12 digits")
	c.oneOf(prefix+"instanceMatchCriteria", "criterion", r.InstanceMatchCriteria, []string{"open", "targeted"})
}

// reservationKind checks a reference to a reservation. It returns "" if there is none.
func (c *checker) reservationKind(field, id string) ReservationKind {
	switch r := c.firstReservation(id); {
	case r == nil:
		var ids []string
		for _, other := range c.reservations {
			ids = append(ids, other.ID)
		}
		c.given(field, "reservation", id, ids)
		return ""
	case r.Kind == "":
		return Ordinary
	default:
		return r.Kind
	}
}

// cloudStep checks the actions on reservations and zones.
func (c *checker) cloudStep(s *Step, action func(name string, set bool, check func())) {
	action("reserve", s.Reserve != nil, func() {
		c.reservation("reserve.", s.Reserve, s.At)
		c.require(s.Every == 0, "every", "a reservation can be made only once")
	})
	action("resizeReservation", s.ResizeReservation != nil, func() {
		resize := s.ResizeReservation
		c.reservationKind("resizeReservation.id", resize.ID)
		c.require(resize.Count != nil || resize.UsedByOthers != nil, "resizeReservation", "needs count or usedByOthers")
		if resize.Count != nil {
			c.slots("resizeReservation.count", *resize.Count)
		}
		if resize.UsedByOthers != nil {
			c.slots("resizeReservation.usedByOthers", *resize.UsedByOthers)
		}
	})
	action("cancelReservation", s.CancelReservation != "", func() {
		c.require(c.reservationKind("cancelReservation", s.CancelReservation) != Block, "cancelReservation", "a block cannot be cancelled")
	})
	action("reclaimReservation", s.ReclaimReservation != nil, func() {
		kind := c.reservationKind("reclaimReservation.id", s.ReclaimReservation.ID)
		c.require(kind == "" || kind == Interruptible, "reclaimReservation.id", "only a reservation with kind: interruptible can be reclaimed")
		c.slots("reclaimReservation.count", s.ReclaimReservation.Count)
	})
	action("zonalShift", s.ZonalShift != nil, func() {
		c.given("zonalShift.zone", "zone", s.ZonalShift.Zone, c.zones)
		c.times(map[string]time.Duration{"zonalShift.for": s.ZonalShift.For})
	})
	action("endZonalShift", s.EndZonalShift != "", func() { c.oneOf("endZonalShift", "zone", s.EndZonalShift, c.zones) })
}
