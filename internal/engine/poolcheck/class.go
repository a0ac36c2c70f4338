package poolcheck

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// AllowsReserved reports whether a pool's requirements and labels leave the capacity type reserved open.
func AllowsReserved(pool *pb.Pool) bool { return allows(requirementsOf(demandsOf(pool)), reserved) }

func allows(requirements []*pb.Requirement, capacity pb.CapacityType) bool {
	return !slices.ContainsFunc(requirements, func(r *pb.Requirement) bool {
		return r.Key == model.LabelCapacityType && !model.Admits(r, model.CapacityTypeLabel(capacity), true)
	})
}

// needsReservation reports whether only a node in a capacity reservation meets some requirements.
func needsReservation(requirements []*pb.Requirement) bool {
	unreserved := allows(requirements, pb.CapacityType_CAPACITY_TYPE_ON_DEMAND) || allows(requirements, pb.CapacityType_CAPACITY_TYPE_SPOT)
	return allows(requirements, reserved) && (!unreserved || needsOneOf(requirements, reservationKeys))
}

// needsGroup reports whether only a node in a placement group meets some requirements.
func needsGroup(requirements []*pb.Requirement) bool { return needsOneOf(requirements, groupKeys) }

func needsOneOf(requirements []*pb.Requirement, keys []string) bool {
	return slices.ContainsFunc(requirements, func(r *pb.Requirement) bool { return slices.Contains(keys, r.Key) && !model.Admits(r, "", false) })
}

// blame says what a class has to do with demands that nothing meets, or returns "".
func (c Class) blame(requirements []*pb.Requirement) string {
	labels := model.Labels(c.Sizes.GetLabels())
	switch {
	case needsReservation(requirements) && c.knows(model.LabelReservation):
		var held []string
		for _, r := range c.Sizes.GetReservations() {
			held = append(held, r.Id+" ("+r.InstanceType+" in "+r.Zone+")")
		}
		if len(held) == 0 {
			return "its node class selects no capacity reservation, which takes capacityReservationSelectorTerms and the gate ReservedCapacity"
		}
		return "its node class selects " + describe.List(held)
	case needsGroup(requirements) && labels.Value(model.LabelPlacementGroup) == "":
		return "its node class selects no placement group, which takes placementGroupSelector"
	case needsGroup(requirements):
		return "its node class selects " + labels.Value(model.LabelPlacementGroup) + ", which has " + describe.Count(int(c.Sizes.Partitions), "partition")
	case needsOneOf(requirements, systemKeys) && labels.Value(model.LabelWindowsBuild) == "":
		return "its node class is for " + cmp.Or(labels.Value(model.LabelOS), "linux") + "; Windows takes an alias such as windows2022@latest, or such an amiFamily"
	case needsOneOf(requirements, systemKeys):
		return "its node class is for windows, build " + labels.Value(model.LabelWindowsBuild)
	case c.narrows():
		return "its node class leaves only the types that can have its operating system, network interfaces and placement group"
	default:
		return ""
	}
}
