package simulated

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

const (
	reserved = pb.CapacityType_CAPACITY_TYPE_RESERVED
	// expiryNotice is how long before its instances are ended a block is expiring.
	expiryNotice = 10 * time.Minute
)

func selects(term api.CapacityReservationSelectorTerm, r *cloudworld.Reservation) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	for key, wanted := range term.Tags {
		if value, present := r.Tags[key]; !present || wanted != "*" && wanted != value {
			return false
		}
	}
	return is(term.ID, r.ID) && is(term.OwnerID, r.OwnerID) && is(term.InstanceMatchCriteria, r.InstanceMatchCriteria)
}

// reservationsOf returns the active ones that a class selects, sorted by ID.
func (c *provider) reservationsOf(class *api.EC2NodeClass) []*cloudworld.Reservation {
	var found []*cloudworld.Reservation
	for _, r := range c.world.Reservations {
		selected := slices.ContainsFunc(class.Spec.CapacityReservationSelectorTerms, func(term api.CapacityReservationSelectorTerm) bool { return selects(term, r) })
		if selected && r.Active(c.now()) && !c.world.NoReservations {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *cloudworld.Reservation) int { return strings.Compare(a.ID, b.ID) })
	return found
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func reservationProto(r *cloudworld.Reservation) *pb.Reservation {
	return &pb.Reservation{Id: r.ID, InstanceType: r.InstanceType, Zone: r.Zone, Kind: r.Kind, Dedicated: r.Dedicated, EndsMs: millis(r.Ends), ReclaimedMs: millis(r.Reclaimed)}
}

func (c *provider) reservationStatus(r *cloudworld.Reservation) api.CapacityReservation {
	status := api.CapacityReservation{
		ID: r.ID, InstanceType: r.InstanceType, AvailabilityZone: r.Zone, OwnerID: r.OwnerID, InstanceMatchCriteria: r.InstanceMatchCriteria,
		ReservationType: model.ReservationDefault, Interruptible: r.Kind == pb.Reservation_KIND_INTERRUPTIBLE, State: api.ReservationActive,
	}
	if !r.Ends.IsZero() {
		status.EndTime = new(metav1.Unix(r.Ends.Unix(), 0))
	}
	if r.Kind == pb.Reservation_KIND_BLOCK {
		if status.ReservationType = model.ReservationBlock; c.now().After(r.Reclaimed.Add(-expiryNotice)) {
			status.State = api.ReservationExpiring
		}
	}
	return status
}

// readReservations adds a class's reservations to its sizes, with a reading of what is free.
func (c *provider) readReservations(class *api.EC2NodeClass, sizes *pb.ClassSizes) {
	if len(class.Spec.CapacityReservationSelectorTerms) == 0 || c.world.NoReservations {
		return
	}
	sizes.Counts = &pb.ReservationCounts{AskedMs: c.nowMs()}
	for _, r := range c.reservationsOf(class) {
		sizes.Reservations = append(sizes.Reservations, reservationProto(r))
		sizes.Counts.Counts = append(sizes.Counts.Counts, &pb.ReservationCount{Id: r.ID, Total: r.Count, Free: c.free(r.ID)})
	}
}

// holders returns the machines that hold a slot, oldest first. One that is shutting down still does.
func (c *provider) holders(id string) []*machine {
	return slices.DeleteFunc(c.existing(), func(m *machine) bool { return m.launched.Reservation != id })
}

func (c *provider) free(id string) int32 {
	r := c.world.Reservation(id)
	if !r.Active(c.now()) || !r.Reclaimed.IsZero() && !c.now().Before(r.Reclaimed) {
		return 0
	}
	return max(0, r.Count-r.UsedByOthers-int32(len(c.holders(id))))
}

func (c *provider) Free(id string) int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.free(id)
}

func (c *provider) activeReservation(id string) (*cloudworld.Reservation, error) {
	if r := c.world.Reservation(id); r.Active(c.now()) {
		return r, nil
	}
	return nil, fmt.Errorf("InvalidCapacityReservationId.NotFound: there is no active reservation %s", id)
}

func (c *provider) Resize(id string, count, usedByOthers int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, err := c.activeReservation(id)
	if err != nil {
		return err
	}
	held := min(int32(len(c.holders(id))), r.Count)
	r.Count = max(count, held)
	r.UsedByOthers = min(usedByOthers, r.Count-held)
	return nil
}

func (c *provider) Reclaim(ctx context.Context, id string, slots int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, err := c.activeReservation(id)
	if err != nil {
		return err
	}
	r.Count = max(0, r.Count-slots)
	staying := slices.DeleteFunc(c.holders(id), func(m *machine) bool { return m.end != nil })
	kept := min(int32(len(staying)), r.Count)
	r.UsedByOthers = min(r.UsedByOthers, r.Count-kept)
	for _, m := range staying[kept:] {
		if err := c.interrupt(ctx, m.launched.ProviderID, pb.Interruption_KIND_RESERVATION_WARNING); err != nil {
			return err
		}
	}
	return nil
}

// reported is an instance as karp is told of it.
func (c *provider) reported(m *machine, nowMs int64) *pb.Instance {
	instance := c.instance(m, nowMs)
	if o := instance.Offering; c.world.NoReservations && o.CapacityType == reserved {
		o.CapacityType, o.Reservation = pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, ""
	}
	return instance
}

// offeringNow is on-demand for an instance that has outlived its reservation.
func (c *provider) offeringNow(m *machine) *pb.Offering {
	o := m.launched.proto()
	r := c.world.Reservation(o.Reservation)
	if outlived := r == nil || r.Kind == pb.Reservation_KIND_ORDINARY && !r.Active(c.now()); o.CapacityType == reserved && outlived {
		o.CapacityType, o.Reservation = pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, ""
	}
	return o
}
