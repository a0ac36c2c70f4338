package intake

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/karp-sh/karp/proto"
)

// splitCounts logs the reading of reservations that comes with a class's sizes, and leaves the observation without it.
// Each reading is news, since it says when it was taken. The sizes are large, and seldom are.
func splitCounts(events []*pb.Event, o *Observation) []*pb.Event {
	sizes := o.Object.GetClassSizes()
	counts := sizes.GetCounts()
	if counts == nil {
		return events
	}
	// The provider may still hold what it returned, so that is not changed.
	rest := &pb.ClassSizes{}
	sizes.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		rest.ProtoReflect().Set(field, value)
		return true
	})
	rest.Counts = nil
	o.Object = &pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: rest}}
	if len(counts.Counts) == 0 {
		return events
	}
	return append(events, &pb.Event{Kind: &pb.Event_ReservationCounts{ReservationCounts: counts}})
}

// repeatsShifts reports whether an event lists the zone shifts that are known already. If it lists others, they now are.
func (in *Intake) repeatsShifts(event *pb.Event) bool {
	reading := event.GetZoneShifts()
	if reading == nil {
		return false
	}
	before := in.shifts
	in.shifts = slices.Clone(reading.Shifts)
	return slices.EqualFunc(before, in.shifts, func(a, b *pb.ZoneShift) bool { return proto.Equal(a, b) })
}
