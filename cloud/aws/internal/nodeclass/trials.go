package nodeclass

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/cloud/aws/internal/fleet"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// mostTrials bounds the types that are tried for one pool: EC2 allows an account two RunInstances calls a second.
const mostTrials = 8

// trial is a launch that a pool could make.
type trial struct {
	fleet.Trial
	family      string
	accelerated bool
	priceMicros int64
}

// trialsOf gives a trial of each type that a pool can launch from a class, the likeliest to be allowed first.
func trialsOf(class *fleet.Class, pool *pb.Pool, catalog *pb.Catalog) []trial {
	requirements := slices.Concat(pool.Requirements, model.SelectorOf(pool.Labels))
	tenancies := model.Tenancies(requirements)
	if len(tenancies) == 0 {
		return nil
	}
	// The other keys are labels of the pool's own.
	requirements = slices.DeleteFunc(requirements, func(r *pb.Requirement) bool { return !isOffered(catalog, model.StableKey(r.Key)) })
	zones := map[string]model.Labels{}
	for _, zone := range catalog.Zones {
		if slices.ContainsFunc(class.Status.Subnets, func(s api.Subnet) bool { return s.Zone == zone.Name }) {
			zones[zone.Name] = zone.Labels
		}
	}
	var trials []trial
	for _, t := range catalog.Types {
		if _, fits := class.Fits[t.Name]; !fits {
			continue
		}
		if found := trialOf(class, t, zones, requirements); len(found.Zones) > 0 {
			found.Tenancy = tenancies[0]
			trials = append(trials, found)
		}
	}
	// An accelerator's image may not fit the class's disk. Few policies forbid the two plain types.
	rank := func(t trial) int {
		switch {
		case t.Reservation != "":
			return 3
		case t.InstanceType == "m5.large" || t.InstanceType == "m6g.large":
			return 0
		case t.accelerated:
			return 2
		default:
			return 1
		}
	}
	slices.SortStableFunc(trials, func(a, b trial) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.priceMicros, b.priceMicros))
	})
	return trials
}

func isOffered(catalog *pb.Catalog, key string) bool {
	has := func(t *pb.InstanceType) bool {
		_, present := model.Labels(t.Labels).Get(key)
		return present
	}
	return slices.Contains([]string{
		model.LabelCapacityType, model.LabelZone, model.LabelZoneID, model.LabelWindowsBuild, model.LabelPlacementGroup,
		model.LabelReservation, model.LabelReservationType, model.LabelReservationInterruptible,
	}, key) || slices.ContainsFunc(catalog.Types, has)
}

// trialOf is on demand if the requirements allow that, or else on spot, or else in a reservation. It has no zone if they
// allow no offering of the type.
func trialOf(class *fleet.Class, t *pb.InstanceType, zones map[string]model.Labels, requirements []*pb.Requirement) trial {
	labels := class.LabelsOf(t)
	found := trial{
		Trial:  fleet.Trial{InstanceType: t.Name},
		family: labels.Value(model.LabelFamily), accelerated: labels.Value(machine.LabelGPUCount)+labels.Value(machine.LabelAcceleratorCount) != "",
	}
	for _, capacityType := range []pb.CapacityType{pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, pb.CapacityType_CAPACITY_TYPE_SPOT} {
		sold := labels.With(model.LabelCapacityType, model.CapacityTypeLabel(capacityType))
		for _, o := range t.Offerings {
			if o.CapacityType == capacityType && o.PriceMicros > 0 && zones[o.Zone] != nil && meets(sold.Merge(zones[o.Zone]), requirements) {
				found.Zones, found.CapacityType, found.priceMicros = append(found.Zones, o.Zone), capacityType, o.PriceMicros
			}
		}
		if len(found.Zones) > 0 {
			return found
		}
	}
	found.CapacityType = pb.CapacityType_CAPACITY_TYPE_RESERVED
	for _, r := range class.Reservations {
		if r.InstanceType != t.Name || zones[r.Zone] == nil {
			continue
		}
		if sold := labels.With(model.LabelCapacityType, model.CapacityTypeLabel(found.CapacityType)); meets(sold.Merge(zones[r.Zone]).Merge(model.ReservationLabels(r)), requirements) {
			found.Zones, found.Reservation = []string{r.Zone}, r.Id
			break
		}
	}
	return found
}

func meets(labels model.Labels, requirements []*pb.Requirement) bool {
	return !slices.ContainsFunc(requirements, func(r *pb.Requirement) bool {
		value, present := labels.Get(model.StableKey(r.Key))
		return !model.Admits(r, value, present)
	})
}

// fallbacks chooses what to try once the first trial is refused: the types that run already, and then, as
// policies mostly go by family, one type of each family before a second of any.
func fallbacks(trials []trial, running []*pb.Instance) []trial {
	runs, ofFamily, turn := map[string]bool{}, map[string]int{}, map[string]int{}
	for _, instance := range running {
		runs[instance.Offering.GetInstanceType()] = true
	}
	for _, t := range trials {
		if ofFamily[t.family]++; !runs[t.InstanceType] {
			turn[t.InstanceType] = ofFamily[t.family]
		}
	}
	rest := slices.Clone(trials[1:])
	slices.SortStableFunc(rest, func(a, b trial) int { return turn[a.InstanceType] - turn[b.InstanceType] })
	return rest[:min(len(rest), mostTrials-1)]
}
