package intake_test

import (
	"errors"
	"testing"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

func TestAClaimThatCanBeReadAgainStaysQuarantinedForAFailureThatItCaused(t *testing.T) {
	const kind = pb.ObjectKind_OBJECT_KIND_CLAIM
	s, in := step.New(reducer.New(), nil, nil), intake.New(nil)
	failure := &pb.Quarantine{Object: &pb.ObjectRef{Kind: kind, Name: "c"}, Uid: "u", Failure: "panic"}
	for _, input := range []intake.Input{
		intake.Observation{Kind: kind, Name: "c", UID: "u", Version: 1, Unreadable: errors.New("bad")},
		intake.Report{Event: &pb.Event{Kind: &pb.Event_Quarantine{Quarantine: failure}}},
		intake.Observation{Kind: kind, Name: "c", UID: "u", Version: 3, Object: &pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: "c", Uid: "u"}}}},
	} {
		if err := s.Apply(1, in.Take(nil, 1, input)...); err != nil {
			t.Fatal(err)
		}
	}
	if now := state.Open(s.State()); len(now.Quarantined) != 1 || now.SeesAllMachines() {
		t.Errorf("quarantined: %v", now.Quarantined)
	}
}
