package intake

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
)

// observeCatalog logs a catalog, or just its new prices. There is one catalog, and it never goes away.
func (in *Intake) observeCatalog(events []*pb.Event, o *Observation) []*pb.Event {
	before, after := in.catalog, o.Object.GetCatalog()
	if after == nil || after == before {
		return events
	}
	in.catalog = after
	if before == nil || !sameButForPrices(before, after) {
		return append(events, o.Object)
	}
	if changed := changedPrices(before, after); len(changed) > 0 {
		return append(events, &pb.Event{Kind: &pb.Event_Prices{Prices: &pb.Prices{Offerings: changed}}})
	}
	return events
}

func sameButForPrices(a, b *pb.Catalog) bool {
	sameLabel := func(a, b *pb.Label) bool { return a.Key == b.Key && a.Value == b.Value }
	sameOffering := func(a, b *pb.Offering) bool { return a.Zone == b.Zone && a.CapacityType == b.CapacityType }
	sameType := func(a, b *pb.InstanceType) bool {
		return a.Name == b.Name && slices.EqualFunc(a.Labels, b.Labels, sameLabel) && slices.EqualFunc(a.Offerings, b.Offerings, sameOffering)
	}
	return a.BuiltinPrices == b.BuiltinPrices && a.ModelledSpot == b.ModelledSpot &&
		slices.EqualFunc(a.Zones, b.Zones, func(a, b *pb.Zone) bool { return proto.Equal(a, b) }) &&
		slices.EqualFunc(a.Types, b.Types, sameType)
}

func changedPrices(before, after *pb.Catalog) []*pb.Offering {
	var changed []*pb.Offering
	for i, instanceType := range after.Types {
		for j, offering := range instanceType.Offerings {
			if offering.PriceMicros != before.Types[i].Offerings[j].PriceMicros {
				named := proto.CloneOf(offering)
				named.InstanceType = instanceType.Name
				changed = append(changed, named)
			}
		}
	}
	return changed
}
