package reducer_test

import (
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const reservation = "cr-1"

// slots is a history with one reservation of five.
type slots struct{ history }

func (s slots) read(askedMs int64, free int32) {
	s.Helper()
	counts := &pb.ReservationCounts{AskedMs: askedMs, Counts: []*pb.ReservationCount{{Id: reservation, Total: 5, Free: free}}}
	s.add(&pb.Event{Kind: &pb.Event_ReservationCounts{ReservationCounts: counts}})
}

func (s slots) wait(ms int64) { s.NowMs += ms }

func (s slots) expect(when string, free int) {
	s.Helper()
	if got := s.FreeSlots(reservation); got != free {
		s.Errorf("%s: %d slots are free, want %d", when, got, free)
	}
}

// carryOut makes a decision, and returns a function that gives its outcome.
func (s slots) carryOut(d *pb.Decision) func(*pb.Outcome) {
	s.add(decision(d))
	intent := s.Seq
	return func(outcome *pb.Outcome) {
		outcome.Intent = intent
		s.add(&pb.Event{Kind: &pb.Event_Outcome{Outcome: outcome}})
	}
}

func pinned(ids ...string) *pb.Event {
	event := claim("")
	event.GetClaim().Requirements = []*pb.Requirement{model.In(model.LabelCapacityType, "reserved"), model.In(model.LabelReservation, ids...)}
	return event
}

func runningInSlot() *pb.Event {
	event := pinned(reservation)
	event.GetClaim().ProviderId = "aws:///a/i-1"
	event.GetClaim().Labels = model.Labels{}.With(model.LabelCapacityType, "reserved").With(model.LabelReservation, reservation).
		With(model.LabelInstanceType, "s4").With(model.LabelZone, "a")
	return event
}

func (s slots) launch() func(*pb.Outcome) {
	return s.carryOut(&pb.Decision{Kind: &pb.Decision_Launch{Launch: &pb.Launch{Claims: []string{"claim"}, Stamp: &pb.LaunchStamp{Id: "claim"}}}})
}

func launchedInSlot() *pb.Outcome {
	offering := &pb.Offering{InstanceType: "s4", Zone: "a", CapacityType: pb.CapacityType_CAPACITY_TYPE_RESERVED, Reservation: reservation}
	return &pb.Outcome{Instances: []*pb.Instance{{ProviderId: "aws:///a/i-1", Offering: offering}}}
}

func (s slots) terminate() func(*pb.Outcome) {
	s.add(decision(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "claim", Reason: pb.RemovalReason_REMOVAL_REASON_EMPTY}}}))
	return s.carryOut(&pb.Decision{Kind: &pb.Decision_Terminate{Terminate: &pb.Terminate{Claim: "claim", ProviderId: "aws:///a/i-1"}}})
}

func claimRemoved() *pb.Event {
	return &pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM, Name: "claim"}}}
}

func TestAClaimHoldsASlotInEachReservationThatItIsPinnedToUntilItGoes(t *testing.T) {
	s := slots{newHistory(t)}
	s.expect("before any reading", 0)
	s.read(s.NowMs, 3)
	s.add(pinned("cr-0", reservation))
	s.read(s.NowMs, 3)
	if s.expect("with a claim that is not launched", 2); s.VacantSlots(reservation) != 3 {
		t.Errorf("%d slots are vacant, want 3", s.VacantSlots(reservation))
	}
	s.add(claimRemoved())
	s.expect("once it is gone", 3)
}

func TestALaunchTakesOneSlotWhateverAReadingSawOfIt(t *testing.T) {
	for name, free := range map[string]int32{"missed": 3, "seen": 2} {
		for _, loggedFirst := range []bool{true, false} {
			s := slots{newHistory(t)}
			s.read(s.NowMs, 3)
			s.add(pinned(reservation))
			answer, askedMs := s.launch(), s.NowMs
			if loggedFirst {
				s.read(askedMs, free)
			}
			if answer(launchedInSlot()); !loggedFirst {
				s.read(askedMs, free)
			}
			s.expect("the launch was "+name, 2)
			s.wait(model.Minute)
			s.read(s.NowMs, 1)
			s.expect("somebody else has launched too", 1)
		}
	}
}

func TestAFinishedTerminationGivesOneSlotBackWhateverAReadingSawOfIt(t *testing.T) {
	for name, free := range map[string]int32{"missed": 2, "seen": 3} {
		s := slots{newHistory(t)}
		s.add(runningInSlot())
		s.read(s.NowMs, 2)
		answer := s.terminate()
		s.read(s.NowMs, free)
		s.expect("while the termination that was "+name+" is under way", 2)
		answer(&pb.Outcome{Gone: true})
		s.add(claimRemoved())
		s.expect("after the termination that was "+name, 3)
	}
}

func TestAnInstanceThatOutlivesItsClaimKeepsItsSlot(t *testing.T) {
	s := slots{newHistory(t)}
	s.add(runningInSlot())
	s.read(s.NowMs, 2)
	s.add(claimRemoved())
	s.expect("until the next reading", 2)
	s.read(s.NowMs, 3)
	s.expect("after it", 3)
}

func TestARefusalOrAWarningEmptiesAReservationUntilALaterReading(t *testing.T) {
	for name, befall := range map[string]func(slots){
		"a refusal": func(s slots) {
			s.add(pinned(reservation))
			s.launch()(&pb.Outcome{Shortages: []*pb.Shortage{{InstanceType: "s4", Zone: "a", Reservation: reservation}}})
		},
		"a warning": func(s slots) {
			s.add(runningInSlot(), &pb.Event{Kind: &pb.Event_Interruption{Interruption: &pb.Interruption{Kind: pb.Interruption_KIND_RESERVATION_WARNING, InstanceId: "i-1"}}})
		},
	} {
		s := slots{newHistory(t)}
		s.read(s.NowMs, 3)
		earlierMs := s.NowMs
		befall(s)
		s.read(earlierMs, 3)
		s.expect("after "+name+" and an earlier reading", 0)
		s.wait(model.Minute)
		s.read(s.NowMs, 3)
		if s.FreeSlots(reservation) == 0 || len(s.Memory.Outages) > 0 {
			t.Errorf("after %s and a later reading, %d slots are free and %v is barred", name, s.FreeSlots(reservation), s.Memory.Outages)
		}
	}
}

func TestAnOvertakenReadingIsDroppedButNotOneAfterTheClockWasSetBack(t *testing.T) {
	s := slots{newHistory(t)}
	s.wait(model.Hour)
	s.read(s.NowMs, 3)
	s.read(s.NowMs-5*model.Second, 2)
	s.expect("after a reading that was overtaken", 3)
	s.read(s.NowMs-10*model.Minute, 1)
	s.expect("after the clock was set back", 1)
}

func TestAFreshLogCountsANodeOnceIfTheReadingComesBeforeTheClaims(t *testing.T) {
	s := slots{newHistory(t)}
	s.add(&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Id: 1}}}, &pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{}}})
	s.read(s.NowMs, 2)
	s.add(runningInSlot())
	for kind := pb.ObjectKind_OBJECT_KIND_POD; kind <= pb.ObjectKind_OBJECT_KIND_CATALOG; kind++ {
		s.add(&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: kind}}})
	}
	s.expect("once all is listed", 2)
}

func TestOnlyAReadingThatFreesASlotWakesAnything(t *testing.T) {
	s := slots{newHistory(t)}
	s.read(s.NowMs, 1)
	s.add(pod(1, pb.PodPhase_POD_PHASE_UNSCHEDULABLE, ""))
	for stage := range len(s.Memory.DueMs) - 1 {
		s.add(&pb.Event{Kind: &pb.Event_Pass{Pass: &pb.Pass{Stage: pb.Pass_Stage(stage + 1)}}})
	}
	woken := func() [2]bool {
		return [2]bool{s.DueMs(pb.Pass_STAGE_PROVISION) != 0, s.DueMs(pb.Pass_STAGE_DISRUPTION) != 0}
	}
	s.read(s.NowMs, 1)
	if s.read(s.NowMs, 0); woken() != [2]bool{} || s.DueMs(pb.Pass_STAGE_POOLS)+s.DueMs(pb.Pass_STAGE_LIFECYCLE) != 0 {
		t.Errorf("stages are due at %v", s.Memory.DueMs)
	}
	if s.read(s.NowMs, 1); woken() != [2]bool{true, true} {
		t.Errorf("a free slot left stages due at %v", s.Memory.DueMs)
	}
}

func TestALearnedSizeOutlastsAChangeOfReservations(t *testing.T) {
	h := newHistory(t)
	list := func(cpu int64, reservations ...*pb.Reservation) {
		size := &pb.Size{InstanceType: "s4", Allocatable: model.Resources{CPU: cpu}.Proto()}
		h.add(&pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: &pb.ClassSizes{NodeClass: "default", Sizes: []*pb.Size{size}, Reservations: reservations}}})
	}
	list(4000)
	h.add(decision(&pb.Decision{Kind: &pb.Decision_LearnSize{LearnSize: &pb.LearnSize{NodeClass: "default", InstanceType: "s4", Allocatable: model.Resources{CPU: 3000}.Proto()}}}))
	if list(4000, &pb.Reservation{Id: reservation}); len(h.Memory.LearnedSizes) != 1 {
		t.Error("a new reservation made karp forget a size")
	}
	if list(3900, &pb.Reservation{Id: reservation}); len(h.Memory.LearnedSizes) != 0 {
		t.Error("a learned size outlasted the listed one")
	}
}
