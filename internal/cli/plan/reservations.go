package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// reservationsOf returns those in a class's status, and those of the flags that a term names or, going by no ID, may match.
func (a Account) reservationsOf(class *api.EC2NodeClass) []*pb.Reservation {
	if class == nil || len(class.Spec.CapacityReservationSelectorTerms) == 0 {
		return nil
	}
	found := map[string]*pb.Reservation{}
	for _, r := range a.reservations {
		selects := func(term api.CapacityReservationSelectorTerm) bool { return term.ID == "" || term.ID == r.id }
		if r.zone != "" && slices.ContainsFunc(class.Spec.CapacityReservationSelectorTerms, selects) {
			found[r.id] = &pb.Reservation{Id: r.id, InstanceType: r.instanceType, Zone: r.zone, Kind: pb.Reservation_KIND_ORDINARY}
		}
	}
	for _, listed := range class.Status.CapacityReservations {
		r := &pb.Reservation{Id: listed.ID, InstanceType: listed.InstanceType, Zone: listed.AvailabilityZone, Kind: pb.Reservation_KIND_ORDINARY}
		if listed.Interruptible {
			r.Kind = pb.Reservation_KIND_INTERRUPTIBLE
		} else if listed.ReservationType == model.ReservationBlock {
			r.Kind = pb.Reservation_KIND_BLOCK
		}
		// The plan's clock is fixed, so a block's own times would say nothing.
		if found[r.Id] = r; listed.State == api.ReservationExpiring {
			r.ReclaimedMs = startMs
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *pb.Reservation) int { return strings.Compare(a.Id, b.Id) })
}

// selected returns the reservations of all classes, by ID.
func (s *Supply) selected() map[string]*pb.Reservation {
	all := map[string]*pb.Reservation{}
	for _, class := range s.classes {
		for _, r := range s.Sizes[class.Name].Reservations {
			all[r.Id] = r
		}
	}
	return all
}

// counts is a reading from before the input's claims were launched, which then take their slots. One from after
// would not be trusted to have seen them, since the plan's clock is fixed. It is nil without reservations.
func (a Account) counts(supply *Supply, known *state.State) *pb.ReservationCounts {
	selected := supply.selected()
	if len(selected) == 0 {
		return nil
	}
	held := map[string]int32{}
	for _, h := range known.Hosts.All() {
		if slots := h.Slots(); slots.Launched {
			held[slots.In[0]]++
		}
	}
	reading := &pb.ReservationCounts{AskedMs: startMs}
	for _, id := range slices.Sorted(maps.Keys(selected)) {
		count := &pb.ReservationCount{Id: id, Free: held[id]}
		if given := a.reservation(id); given != nil {
			count.Free += given.free
		}
		count.Total, reading.Counts = count.Free, append(reading.Counts, count)
	}
	return reading
}

// check refuses flags that would have no effect.
func (a Account) check(set *manifest.Set, supply *Supply) error {
	selected := supply.selected()
	for _, r := range a.reservations {
		switch {
		case selected[r.id] == nil && r.zone == "":
			return fmt.Errorf("--reservation: no node class that a pool uses has %q in its status; add its type and zone, as in cr-123=4:m5.large:us-east-1a", r.id)
		case selected[r.id] == nil:
			return fmt.Errorf("--reservation: no node class that a pool uses has capacityReservationSelectorTerms that can select %q", r.id)
		case r.zone != "" && !hasZone(supply.Catalog, r.zone):
			return fmt.Errorf("--reservation: the catalog has no zone %q", r.zone)
		case r.zone != "" && !slices.ContainsFunc(supply.Catalog.Types, func(t *pb.InstanceType) bool { return t.Name == r.instanceType }):
			return fmt.Errorf("--reservation: the catalog has no instance type %q", r.instanceType)
		}
	}
	for _, group := range a.groups {
		if !slices.ContainsFunc(manifest.All[*api.EC2NodeClass](set), func(class *api.EC2NodeClass) bool { return groupOf(class) == group.Name }) {
			return fmt.Errorf("--placement-group: no node class has a placementGroupSelector for %q", group.Name)
		}
	}
	return nil
}

// gaps warns of what the plan had to do without.
func (a Account) gaps(set *manifest.Set, supply *Supply, settings *pb.Settings) (warnings []string) {
	for _, class := range manifest.All[*api.EC2NodeClass](set) {
		sizes := supply.Sizes[class.Name]
		if sizes == nil {
			continue
		}
		warn := func(format string, args ...any) {
			warnings = append(warnings, describe.Clean("warning: EC2NodeClass "+class.Name+": "+fmt.Sprintf(format, args...)))
		}
		if group := groupOf(class); group != "" && a.group(group) == nil {
			warn("only AWS knows the strategy of its placement group, so it is planned as if it had none; pass --placement-group %s=cluster, spread or partition:N", group)
		}
		if !settings.ReservedCapacity || len(class.Spec.CapacityReservationSelectorTerms) == 0 {
			continue
		}
		if len(sizes.Reservations) == 0 {
			warn("its status lists no capacity reservation, so it is planned without; pass --reservation ID=FREE:TYPE:ZONE")
		}
		for _, r := range sizes.Reservations {
			if a.reservation(r.Id) == nil && r.ReclaimedMs == 0 {
				warn("only AWS knows how much of reservation %s is free, so it is taken to be full; pass --reservation %[1]s=FREE", r.Id)
			}
		}
	}
	return warnings
}

// accountKeys are the labels whose values follow from an account's reservations and placement groups.
var accountKeys = []string{model.LabelReservation, model.LabelReservationType, model.LabelReservationInterruptible, model.LabelPlacementGroup, model.LabelPartition}

const reservedLabel = "reserved"

func usesAccount(class *api.EC2NodeClass) bool {
	return len(class.Spec.CapacityReservationSelectorTerms) > 0 || class.Spec.PlacementGroupSelector != nil
}

// asksOfAccount reports whether a pod selects nodes by what manifests cannot tell.
func asksOfAccount(t *pb.PodTemplate) bool {
	for _, label := range t.NodeSelector {
		if slices.Contains(accountKeys, label.Key) || label.Key == model.LabelCapacityType && label.Value == reservedLabel {
			return true
		}
	}
	return slices.ContainsFunc(t.NodeTerms, func(term *pb.Selector) bool {
		return slices.ContainsFunc(term.Requirements, func(r *pb.Requirement) bool {
			return slices.Contains(accountKeys, r.Key) || r.Key == model.LabelCapacityType && slices.Contains(r.Values, reservedLabel)
		})
	})
}

// whateverTheAccount loosens a pool's requirements to what the most convenient reservation and group would allow.
func whateverTheAccount(requirements []api.Requirement) (loosened []api.Requirement) {
	for _, r := range requirements {
		if r.Key == model.LabelCapacityType && r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, reservedLabel) {
			r.Values = append(slices.Clip(r.Values), model.CapacityTypeLabel(pb.CapacityType_CAPACITY_TYPE_ON_DEMAND))
		}
		if !slices.Contains(accountKeys, r.Key) {
			loosened = append(loosened, r)
		}
	}
	return loosened
}
