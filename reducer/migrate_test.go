package reducer_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

func TestAFirstReleaseSnapshotIsMigratedAndLeftAsItWas(t *testing.T) {
	h, move := moving(t)
	h.add(listed(pb.ObjectKind_OBJECT_KIND_CLAIM, false))
	h.add(roomOnOther(move))
	old := reducer.Snapshot(h.handle)
	old.Versions, old.Memory.ClaimsListed = nil, false
	before := proto.CloneOf(old)
	restored, err := reducer.Restore(old)
	if err != nil || !proto.Equal(old, before) {
		t.Fatalf("the snapshot was changed, or %v", err)
	}
	s := state.Open(restored)
	if held := s.Nomination(template); !s.Memory.ClaimsListed || held.For(state.Pending) != held.Count {
		t.Errorf("got %v", reducer.Snapshot(restored))
	}
}

func TestAFirstReleaseLogStillLosesItsDisruptionAtAGap(t *testing.T) {
	const claims = pb.ObjectKind_OBJECT_KIND_CLAIM
	h := newHistory(t)
	h.add(&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Versions: &pb.Versions{Reducer: 1}}}}, claim("aws:///a/i-1"), listed(claims, false),
		decision(&pb.Decision{Kind: &pb.Decision_StartMove{StartMove: &pb.StartMove{Claims: []string{"claim"}}}}), listed(claims, true), listed(claims, false))
	if h.Moves.Len() != 0 {
		t.Error("the disruption stays, though that release went on without it")
	}
}

// An old log lacks a later setting, which then reads as zero. That must describe what the old release
// did, or migrate.go must fill in the value that does.
func TestEachLaterSettingHasAValueForTheFirstRelease(t *testing.T) {
	const ofTheFirstRelease = 15
	fields := (&pb.Settings{}).ProtoReflect().Descriptor().Fields()
	// That release took every saving at once, and steered nothing. TestAPriceOfZeroTakesASavingAtOnce holds zero to that.
	// It spared no last replica, rolled as fast as budgets allowed and moved no pod for a pending one: see
	// TestNoServiceLosesItsLastReadyPod, TestDiagnoseFindsABadRollThatRanToItsEnd and TestRoomIsMadeForANewDaemon.
	// It used no reservation, overlay, static pool, buffer or zonal shift, as this one does with their gates off: see
	// TestOverlaysDoNothingWithTheGateOff, TestABuffersNodesGoOnceTheGateIsClosed and their like.
	zeroIsRight := []protoreflect.Name{
		"eviction_micros", "last_replica_timeout_ms", "start_before_evict", "roll_soak_ms", "make_room",
		"reserved_capacity", "node_overlay", "static_capacity", "capacity_buffer", "zonal_shift",
	}
	for i := ofTheFirstRelease; i < fields.Len(); i++ {
		if name := fields.Get(i).Name(); !slices.Contains(zeroIsRight, name) {
			t.Errorf("say here what %s is in a log of the first release, and test that it is so", name)
		}
	}
}
