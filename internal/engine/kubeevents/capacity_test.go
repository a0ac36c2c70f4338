package kubeevents

import (
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

func TestEventsOfReservationsStaticPoolsAndStatusWrites(t *testing.T) {
	replicas := func(codes ...pb.Reason_Code) *pb.Decision {
		short := &pb.ConditionUpdate{Type: model.ConditionReplicasReady, Status: pb.Truth_TRUTH_FALSE, Reasons: because(codes...)}
		return &pb.Decision{Kind: &pb.Decision_UpdatePool{UpdatePool: &pb.UpdatePool{Pool: "pool", Conditions: []*pb.ConditionUpdate{short}}}}
	}
	overlay := &pb.Decision{Kind: &pb.Decision_UpdateOverlay{UpdateOverlay: &pb.UpdateOverlay{Overlay: "o"}}}
	buffer := &pb.Decision{Kind: &pb.Decision_UpdateBuffer{UpdateBuffer: &pb.UpdateBuffer{Buffer: "ns/b"}}}
	for _, c := range []struct {
		decision      *pb.Decision
		failure, want string
	}{
		{remove(pb.RemovalReason_REMOVAL_REASON_SCALED_DOWN), "", "DisruptionTerminating:c DisruptionTerminating:n"},
		{remove(pb.RemovalReason_REMOVAL_REASON_RESERVATION_ENDING), "", "ReservationEnding:c ReservationEnding:n"},
		{steer(pb.UpdateNode_PURPOSE_RELABEL), "", "ReservationEnded:c ReservationEnded:n"},
		{steer(pb.UpdateNode_PURPOSE_RELABEL), "refused", ""},
		{replicas(), "", ""},
		{replicas(pb.Reason_CODE_STATIC_BACK_OFF, pb.Reason_CODE_UNAVAILABLE), "", "ReplicasNotLaunched:pool"},
		{overlay, "", ""},
		{overlay, "refused", "FailedStatusUpdate:o"},
		{buffer, "refused", "FailedStatusUpdate:b"},
	} {
		w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
		w.decide(c.decision)
		w.apply(&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Intent: w.seq(), Error: c.failure}}})
		w.expect(c.want)
	}
}

func TestAReservationsWarningHasKarpentersReason(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
	w.apply(&pb.Event{Kind: &pb.Event_Interruption{Interruption: &pb.Interruption{Kind: pb.Interruption_KIND_RESERVATION_WARNING, InstanceId: "i-1"}}})
	w.expect("CapacityReservationInstanceInterrupted:c CapacityReservationInstanceInterrupted:n")
}

func TestAShiftIsToldAtEachChange(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
	for range 2 {
		for _, code := range []pb.Reason_Code{pb.Reason_CODE_ZONE_SHIFTED, pb.Reason_CODE_ZONE_SHIFT_ENDED} {
			w.decide(&pb.Decision{Reasons: because(code), Kind: &pb.Decision_Warn{Warn: &pb.Warn{Pool: "pool"}}})
		}
		if told := w.board.Take(); len(told) != 2 || told[0].Reason != "ZonalShiftActive" || !told[0].Warning || told[1].Reason != "ZonalShiftCleared" || told[1].Warning {
			t.Errorf("got %+v", told)
		}
	}
}

func TestAKindThatIsNotWatchedIsNotBlamedOnTheCloud(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
	w.apply(&pb.Event{Kind: &pb.Event_NodeClass{NodeClass: &pb.NodeClass{Name: "class"}}})
	for watch, want := range map[bool]string{true: "", false: "CloudFailing:class"} {
		w.apply(&pb.Event{Kind: &pb.Event_CloudHealth{CloudHealth: &pb.CloudHealth{Operation: "x", Error: "refused", Watch: watch}}})
		w.expect(want)
	}
}
