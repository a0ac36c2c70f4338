package model

import (
	"strconv"

	pb "github.com/karp-sh/karp/proto"
)

// The values of LabelReservationType.
const (
	ReservationDefault = "default"
	ReservationBlock   = "capacity-block"
)

// ReservationLabels returns those that only a node in a reservation has. Of an unknown kind, that is its ID alone.
func ReservationLabels(r *pb.Reservation) Labels {
	if r == nil {
		return nil
	}
	labels := Labels{{Key: LabelReservation, Value: r.Id}}
	if r.Kind == pb.Reservation_KIND_UNSPECIFIED {
		return labels
	}
	kind := ReservationDefault
	if r.Kind == pb.Reservation_KIND_BLOCK {
		kind = ReservationBlock
	}
	return append(labels,
		&pb.Label{Key: LabelReservationInterruptible, Value: strconv.FormatBool(r.Kind == pb.Reservation_KIND_INTERRUPTIBLE)},
		&pb.Label{Key: LabelReservationType, Value: kind})
}

// OfferingOf reads the labels of a node or a claim. What they do not say is left empty.
func OfferingOf(labels Labels) *pb.Offering {
	offering := &pb.Offering{
		InstanceType: labels.Value(LabelInstanceType), Zone: labels.Value(LabelZone), CapacityType: ParseCapacityType(labels.Value(LabelCapacityType)),
	}
	if offering.CapacityType == pb.CapacityType_CAPACITY_TYPE_RESERVED {
		offering.Reservation = labels.Value(LabelReservation)
	}
	if text, present := labels.Get(LabelPartition); present {
		if partition, err := strconv.ParseInt(text, 10, 32); err == nil {
			offering.Partition = int32(partition)
		}
	}
	return offering
}
