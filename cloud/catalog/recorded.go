package catalog

import (
	"errors"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// FromProto makes a catalog of the recorded types that have both a size and an offering. Each keeps
// that size under every node class.
func FromProto(recorded *pb.Catalog, sizes []*pb.Size) (*Catalog, error) {
	zoneIDs, sizeOf := map[string]string{}, map[string]*pb.Size{}
	for _, zone := range recorded.GetZones() {
		zoneIDs[zone.Name] = model.Labels(zone.Labels).Value(model.LabelZoneID)
	}
	for _, size := range sizes {
		sizeOf[size.InstanceType] = size
	}
	var entries []entry
	for _, t := range recorded.GetTypes() {
		if size := sizeOf[t.Name]; size != nil && len(t.Offerings) > 0 {
			e := recordedEntry(t, size)
			e.SpotModelled = recorded.ModelledSpot && len(e.SpotUSD) > 0
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("no instance type has both a size and an offering")
	}
	return fromEntries(entries, zoneIDs, recorded.BuiltinPrices)
}

func recordedEntry(t *pb.InstanceType, size *pb.Size) entry {
	e := newEntry(t.Name, t.Labels, size.VolumeLimits)
	e.Capacity, e.Allocatable = amountsOf(model.ResourcesOf(size.Capacity)), amountsOf(model.ResourcesOf(size.Allocatable))
	if size.LicenceMicros > 0 {
		e.LicenceUSD = new(dollars(size.LicenceMicros))
	}
	for _, o := range t.Offerings {
		// A file can hold no lower price.
		price := dollars(max(o.PriceMicros, 1))
		if !slices.Contains(e.Zones, text(o.Zone)) {
			e.Zones = append(e.Zones, text(o.Zone))
		}
		if o.CapacityType == pb.CapacityType_CAPACITY_TYPE_SPOT {
			e.SpotUSD[o.Zone] = price
		} else {
			e.OnDemandUSD = &price
		}
	}
	return e
}
