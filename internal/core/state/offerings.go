package state

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// InstanceType looks a type up in the catalog.
func (s *State) InstanceType(name string) *pb.InstanceType {
	types := s.Catalog.GetTypes()
	i, found := slices.BinarySearchFunc(types, name, func(t *pb.InstanceType, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return types[i]
}

// Zone looks a zone up in the catalog.
func (s *State) Zone(name string) *pb.Zone {
	for _, zone := range s.Catalog.GetZones() {
		if zone.Name == name {
			return zone
		}
	}
	return nil
}

// Shift returns the shift that keeps the cluster away from a zone, or nil. A zone without an ID goes by its name.
func (s *State) Shift(zone string, nowMs int64) *pb.ZoneShift {
	for _, shift := range s.Memory.ZoneShifts {
		if (shift.UntilMs == 0 || nowMs < shift.UntilMs) && shift.ZoneId == cmp.Or(model.Labels(s.Zone(zone).GetLabels()).Value(model.LabelZoneID), zone) {
			return shift
		}
	}
	return nil
}

// Reservation returns one that a node class selects, or nil.
func (s *State) Reservation(nodeClass, id string) *pb.Reservation {
	all := s.NodeClassSizes.Get(nodeClass).GetReservations()
	i, found := slices.BinarySearchFunc(all, id, func(r *pb.Reservation, id string) int { return strings.Compare(r.Id, id) })
	if !found {
		return nil
	}
	return all[i]
}

// Sale is an offering as one node class launches it.
type Sale struct {
	Type         string
	Zone         *pb.Zone
	CapacityType pb.CapacityType
	// Partition is of the class's placement group, from 1.
	Partition   int32
	Reservation *pb.Reservation
	// TypeLabels include those of the class.
	TypeLabels model.Labels
}

// Label returns a label that the cloud gives the sale's nodes.
func (o *Sale) Label(key string) (string, bool) {
	switch key {
	case model.LabelInstanceType:
		return o.Type, true
	case model.LabelZone:
		return o.Zone.GetName(), true
	case model.LabelCapacityType:
		return model.CapacityTypeLabel(o.CapacityType), true
	case model.LabelPartition:
		return strconv.Itoa(int(o.Partition)), o.Partition > 0
	case model.LabelReservation, model.LabelReservationType, model.LabelReservationInterruptible:
		return model.ReservationLabels(o.Reservation).Get(key)
	}
	if value, found := model.Labels(o.Zone.GetLabels()).Get(key); found {
		return value, true
	}
	return o.TypeLabels.Get(key)
}

// TypeLabels returns the labels that all of a node class's nodes of a type have.
func (s *State) TypeLabels(nodeClass, instanceType string) model.Labels {
	labels := model.Labels(s.InstanceType(instanceType).GetLabels())
	if own := s.NodeClassSizes.Get(nodeClass).GetLabels(); len(own) > 0 {
		return labels.Merge(own)
	}
	return labels
}

// Sales yields what a node class can launch of a type, each with the cloud's price, which is 0 if it is not known.
func (s *State) Sales(nodeClass string, size *pb.Size) iter.Seq2[Sale, int64] {
	return func(yield func(Sale, int64) bool) {
		class, labels := s.NodeClassSizes.Get(nodeClass), s.TypeLabels(nodeClass, size.InstanceType)
		inEachPartition := func(zone string, sale Sale, price int64) bool {
			if sale.Zone = s.Zone(zone); sale.Zone == nil || !slices.Contains(class.GetZones(), zone) {
				return true
			}
			sale.Type, sale.TypeLabels = size.InstanceType, labels
			for sale.Partition = min(1, class.Partitions); sale.Partition <= class.Partitions; sale.Partition++ {
				if !yield(sale, price) {
					return false
				}
			}
			return true
		}
		for _, o := range s.InstanceType(size.InstanceType).GetOfferings() {
			if !inEachPartition(o.Zone, Sale{CapacityType: o.CapacityType}, licensed(o.PriceMicros, size)) {
				return
			}
		}
		for _, r := range class.GetReservations() {
			if r.InstanceType == size.InstanceType && !inEachPartition(r.Zone, Sale{CapacityType: reserved, Reservation: r}, 0) {
				return
			}
		}
	}
}

func (s *State) saleOf(nodeClass string, offering *pb.Offering) *Sale {
	sale := &Sale{
		Type: offering.InstanceType, Zone: s.Zone(offering.Zone), CapacityType: offering.CapacityType, Partition: offering.Partition,
		Reservation: s.Reservation(nodeClass, offering.Reservation), TypeLabels: s.TypeLabels(nodeClass, offering.InstanceType),
	}
	if sale.Zone == nil {
		sale.Zone = &pb.Zone{Name: offering.Zone}
	}
	if sale.Reservation == nil && offering.Reservation != "" {
		sale.Reservation = &pb.Reservation{Id: offering.Reservation}
	}
	return sale
}

// OfferingLabels returns the labels that the cloud gives a node class's node of an offering.
func (s *State) OfferingLabels(nodeClass string, offering *pb.Offering) model.Labels {
	sale := s.saleOf(nodeClass, offering)
	labels := sale.TypeLabels.Merge(sale.Zone.Labels).Merge(model.Labels{
		{Key: model.LabelCapacityType, Value: model.CapacityTypeLabel(offering.CapacityType)},
		{Key: model.LabelInstanceType, Value: offering.InstanceType},
		{Key: model.LabelZone, Value: offering.Zone},
	})
	if sale.Reservation != nil {
		labels = labels.Merge(model.ReservationLabels(sale.Reservation))
	}
	if partition, known := sale.Label(model.LabelPartition); known {
		labels = labels.With(model.LabelPartition, partition)
	}
	return labels
}
