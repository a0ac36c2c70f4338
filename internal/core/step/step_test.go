package step

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

type actAndNote struct{}

func (actAndNote) Decide(reducer.State, int64) (*pb.Pass, []*pb.Decision) {
	return &pb.Pass{Stage: pb.Pass_STAGE_LIFECYCLE, Decisions: 2}, []*pb.Decision{
		{Kind: &pb.Decision_Terminate{Terminate: &pb.Terminate{ProviderId: "i-1"}}},
		{Kind: &pb.Decision_Keep{Keep: &pb.Keep{Claim: "c"}}},
	}
}

func epoch(role pb.Epoch_Role) *pb.Event {
	return &pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Role: role}}}
}

func TestAPassIsLoggedAsDecideForetells(t *testing.T) {
	for role, intents := range map[pb.Epoch_Role]int{pb.Epoch_ROLE_LEADER: 1, pb.Epoch_ROLE_SHADOW: 0} {
		var log []*pb.Event
		s := New(reducer.New(), actAndNote{}, func(event *pb.Event) { log = append(log, event) })
		if err := s.Apply(500, epoch(role)); err != nil {
			t.Fatal(err)
		}
		foretold := Decide(s.State(), actAndNote{}, 400)
		if _, err := s.Pass(400); err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(log[1:], foretold, func(a, b *pb.Event) bool { return proto.Equal(a, b) }) || log[3].Seq != 4 || log[3].TimeMs != 500 {
			t.Errorf("%s: logged %v, foretold %v", role, log, foretold)
		}
		if got := state.Open(s.State()).Intents.Len(); got != intents || (log[2].GetProposal() != nil) != (intents == 0) || log[3].GetDecision() == nil {
			t.Errorf("%s: %d intents from %v", role, got, log)
		}
	}
}

func TestACheckpointHoldsTheHashBeforeItAndComesAtIntervals(t *testing.T) {
	var last *pb.Event
	s := New(reducer.New(), nil, func(event *pb.Event) { last = event })
	for !s.CheckpointDue() {
		if err := s.Apply(1, epoch(pb.Epoch_ROLE_STANDBY)); err != nil {
			t.Fatal(err)
		}
	}
	want := reducer.Hash(s.State())
	if err := s.Checkpoint(); err != nil || !bytes.Equal(last.GetCheckpoint().GetStateHash(), want) || last.Seq != leastCheckpointEvents+1 || s.CheckpointDue() {
		t.Errorf("got %v, %v", last, err)
	}
}

func TestContainTurnsAPanicIntoAFault(t *testing.T) {
	var fault *Fault
	if err := Contain(func() error { panic("boom") }); !errors.As(err, &fault) || fault.Cause != "panic: boom" || len(fault.Stack) == 0 {
		t.Errorf("got %v", err)
	}
}
