package intake

import (
	"testing"

	pb "github.com/karp-sh/karp/proto"
)

func expectEvents(t *testing.T, in *Intake, want string, inputs ...Input) {
	t.Helper()
	if got := take(in, 1, inputs...); got != want {
		t.Errorf("logged %q, want %q", got, want)
	}
}

func reservedSizes(askedMs int64, ids ...string) Observation {
	sizes := &pb.ClassSizes{NodeClass: "c", Counts: &pb.ReservationCounts{AskedMs: askedMs}}
	for _, id := range ids {
		sizes.Reservations = append(sizes.Reservations, &pb.Reservation{Id: id})
		sizes.Counts.Counts = append(sizes.Counts.Counts, &pb.ReservationCount{Id: id, Total: 2, Free: 2})
	}
	return Observation{Kind: pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, Name: "c", Object: &pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: sizes}}}
}

func TestCountsAreLoggedAtEachReadingAndSizesWhenTheyChange(t *testing.T) {
	in, first := New(nil), reservedSizes(1, "cr-1")
	events := in.Take(nil, 1, first)
	if len(events) != 2 || events[0].GetReservationCounts().GetAskedMs() != 1 || events[1].GetClassSizes().GetCounts() != nil {
		t.Fatalf("logged %v", events)
	}
	if first.Object.GetClassSizes().Counts == nil {
		t.Error("the provider's own message was changed")
	}
	expectEvents(t, in, "reservation_counts", reservedSizes(2, "cr-1"))
	expectEvents(t, in, "reservation_counts class_sizes", reservedSizes(3, "cr-1", "cr-2"))
	expectEvents(t, in, "class_sizes", reservedSizes(4), reservedSizes(5))

	restarted := New(&pb.Snapshot{ClassSizes: []*pb.ClassSizes{events[1].GetClassSizes()}})
	expectEvents(t, restarted, "reservation_counts", reservedSizes(6, "cr-1"))
}

func shifted(shifts ...*pb.ZoneShift) Report {
	return Report{&pb.Event{Kind: &pb.Event_ZoneShifts{ZoneShifts: &pb.ZoneShifts{Shifts: shifts}}}}
}

func TestZoneShiftsAreLoggedWhenTheyChange(t *testing.T) {
	until := func(ms int64) *pb.ZoneShift { return &pb.ZoneShift{ZoneId: "use1-az1", UntilMs: ms} }
	in := New(nil)
	expectEvents(t, in, "", shifted())
	expectEvents(t, in, "zone_shifts", shifted(until(5)), shifted(until(5)))
	expectEvents(t, in, "zone_shifts", shifted(until(9)))

	turnedOff := Report{&pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{}}}}
	expectEvents(t, in, "settings zone_shifts", turnedOff, shifted(until(9)))

	logged := &pb.Snapshot{Memory: &pb.Memory{ZoneShifts: []*pb.ZoneShift{until(5)}}}
	in.Rewind(logged)
	expectEvents(t, in, "zone_shifts", shifted(until(9)))
	expectEvents(t, New(logged), "", shifted(until(5)))
	expectEvents(t, New(logged), "zone_shifts", shifted(), shifted())
}

func TestABuffersSourceGoesWithIt(t *testing.T) {
	const kind = pb.ObjectKind_OBJECT_KIND_BUFFER
	buffer, source := &pb.Buffer{Name: "ns/b", Uid: "u"}, &pb.BufferSource{Buffer: "ns/b", Replicas: 3}
	read := Observation{Kind: pb.ObjectKind_OBJECT_KIND_BUFFER_SOURCE, Name: "ns/b", Object: &pb.Event{Kind: &pb.Event_BufferSource{BufferSource: source}}}
	for _, removal := range []struct {
		inputs []Input
		want   string
	}{
		{[]Input{Observation{Kind: kind, Name: "ns/b", UID: "u", Removed: true}}, "-ns/b -ns/b"},
		{[]Input{ListBegin{kind}, ListEnd{Kind: kind}}, "-ns/b -ns/b sync"},
	} {
		in := New(&pb.Snapshot{Buffers: []*pb.Buffer{buffer}, BufferSources: []*pb.BufferSource{source}})
		expectEvents(t, in, "", read)
		expectEvents(t, in, removal.want, removal.inputs...)
		expectEvents(t, in, "", gone(read))
		expectEvents(t, in, "buffer_source", read, read)
	}
}
