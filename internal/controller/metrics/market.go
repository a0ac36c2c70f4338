package metrics

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// labelMemory is in MiB.
const labelMemory = "karpenter.k8s.aws/instance-memory"

var (
	typeCPUs          = gauge{"karpenter_cloudprovider_instance_type_cpu_cores", "An instance type's vCPUs."}
	typeMemory        = gauge{"karpenter_cloudprovider_instance_type_memory_bytes", "An instance type's listed memory."}
	offeringAvailable = gauge{"karpenter_cloudprovider_instance_type_offering_available", "0 while an offering is short, full or in a shifted zone."}
	offeringPrice     = gauge{"karpenter_cloudprovider_instance_type_offering_price_estimate", "An offering's price in dollars an hour."}
)

// market is what the offerings' series are made from. It keeps the catalog itself, which a change replaces.
type market struct {
	catalog   *pb.Catalog
	shortages []*pb.Shortage
	shifted   []string
	// overlaid holds the prices that overlays set, by the catalog's offering.
	overlaid map[*pb.Offering]int64
	reserved []listed
}

// listed is one series of each offering metric.
type listed struct {
	instanceType, zone string
	capacityType       pb.CapacityType
	micros             int64
	available          bool
}

func marketOf(s *state.State, nowMs int64) market {
	m := market{catalog: s.Catalog, overlaid: overlaidPrices(s)}
	for _, outage := range s.Memory.Outages {
		// One that holds only within a placement group says nothing of the offering.
		if outage.UntilMs > nowMs && outage.Shortage.GetPlacementGroup() == "" {
			m.shortages = append(m.shortages, outage.Shortage)
		}
	}
	for _, zone := range s.Catalog.GetZones() {
		if s.Shift(zone.Name, nowMs) != nil {
			m.shifted = append(m.shifted, zone.Name)
		}
	}
	for class, r := range reservations(s) {
		offering := &pb.Offering{InstanceType: r.InstanceType, Zone: r.Zone, CapacityType: pb.CapacityType_CAPACITY_TYPE_RESERVED, Reservation: r.Id}
		m.addReserved(listed{
			instanceType: r.InstanceType, zone: r.Zone, capacityType: offering.CapacityType, micros: s.Quote(nil, class, offering).Micros,
			available: s.FreeSlots(r.Id) > 0 && state.BlockEnding(r, nowMs) == nil && m.open(r.InstanceType, offering),
		})
	}
	return m
}

// overlaidPrices takes no notice of overlays for some pools only, since a series is of no pool.
func overlaidPrices(s *state.State) map[*pb.Offering]int64 {
	if len(s.AppliedOverlays()) == 0 {
		return nil
	}
	prices := map[*pb.Offering]int64{}
	for _, t := range s.Catalog.GetTypes() {
		for _, o := range t.Offerings {
			sale := &state.Sale{Type: t.Name, Zone: s.Zone(o.Zone), CapacityType: o.CapacityType, TypeLabels: t.Labels}
			if quote := s.QuoteSale(nil, sale, o.PriceMicros); quote.Overlay != nil {
				prices[o] = quote.Micros
			}
		}
	}
	return prices
}

// addReserved makes one series of the reservations of a type in a zone.
func (m *market) addReserved(offering listed) {
	i := slices.IndexFunc(m.reserved, func(l listed) bool { return l.instanceType == offering.instanceType && l.zone == offering.zone })
	if i < 0 {
		m.reserved = append(m.reserved, offering)
		return
	}
	known := &m.reserved[i]
	known.micros, known.available = min(known.micros, offering.micros), known.available || offering.available
}

func (m *market) open(instanceType string, o *pb.Offering) bool {
	return !slices.Contains(m.shifted, o.Zone) && !slices.ContainsFunc(m.shortages, func(s *pb.Shortage) bool {
		return cmp.Or(s.InstanceType, instanceType) == instanceType && cmp.Or(s.Zone, o.Zone) == o.Zone &&
			cmp.Or(s.CapacityType, o.CapacityType) == o.CapacityType && cmp.Or(s.Reservation, o.Reservation) == o.Reservation
	})
}

func (m *market) stream(to *stream) {
	const bytesPerMiB = 1 << 20
	m.streamTypes(to, typeCPUs, model.LabelCPU, 1)
	m.streamTypes(to, typeMemory, labelMemory, bytesPerMiB)
	m.streamOfferings(to, offeringPrice, func(l listed) float64 { return units.Dollars(l.micros) })
	m.streamOfferings(to, offeringAvailable, func(l listed) float64 { return oneIf(l.available) })
}

func (m *market) streamTypes(to *stream, g gauge, label string, unit float64) {
	to.begin(g)
	for _, t := range m.catalog.GetTypes() {
		if amount, err := strconv.ParseFloat(model.Labels(t.Labels).Value(label), 64); err == nil {
			to.add(amount*unit, "instance_type", t.Name)
		}
	}
}

func (m *market) streamOfferings(to *stream, g gauge, value func(listed) float64) {
	to.begin(g)
	add := func(l listed) {
		to.add(value(l), "instance_type", l.instanceType, "capacity_type", model.CapacityTypeLabel(l.capacityType), "zone", l.zone)
	}
	for _, t := range m.catalog.GetTypes() {
		for _, o := range t.Offerings {
			micros, overlaid := m.overlaid[o]
			if !overlaid {
				micros = o.PriceMicros
			}
			add(listed{t.Name, o.Zone, o.CapacityType, micros, m.open(t.Name, o)})
		}
	}
	for _, l := range m.reserved {
		add(l)
	}
}
