package reducer_test

import (
	"testing"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// moving has a pod on the claim's node, which a move is to evict, and room for it on the node "other".
func moving(t *testing.T) (history, state.RoomOwner) {
	h := newHistory(t)
	running := claim("aws:///a/i-1")
	running.GetClaim().Reserved = nil
	h.add(running, node(), namedNode("other", "i-2"), pod(1, pb.PodPhase_POD_PHASE_READY, "node"),
		decision(&pb.Decision{Kind: &pb.Decision_StartMove{StartMove: &pb.StartMove{Claims: []string{"claim"}}}}))
	move := state.RoomOwner{Move: h.Seq}
	h.add(roomOnOther(move))
	return h, move
}

func roomOnOther(owner state.RoomOwner) *pb.Event {
	return decision(&pb.Decision{Kind: &pb.Decision_Reserve{Reserve: &pb.Reserve{
		Host: &pb.HostRef{Node: "other"}, Counts: []*pb.PodCount{owner.Count(template, 1)},
	}}})
}

func TestAPendingPodAndAMoveDoNotCountOnEachOthersRoom(t *testing.T) {
	h, move := moving(t)
	class := h.PodClasses.Get(template)
	if h.add(pod(2, pb.PodPhase_POD_PHASE_UNSCHEDULABLE, "")); h.Uncovered(class) != 1 || h.Lacking(class, move) != 0 {
		t.Errorf("%d pending pods and %d of the move's lack room, want 1 and 0", h.Uncovered(class), h.Lacking(class, move))
	}
	lost := &pb.Release{Host: &pb.HostRef{Node: "other"}, Counts: []*pb.PodCount{move.Count(template, 1)}}
	if h.add(roomOnOther(state.Pending), decision(&pb.Decision{Kind: &pb.Decision_Release{Release: lost}})); h.Uncovered(class) != 0 || h.Lacking(class, move) != 1 {
		t.Errorf("%d pending pods and %d of the move's lack room, want 0 and 1", h.Uncovered(class), h.Lacking(class, move))
	}
}

func TestAPodThatBindsUsesAMovesRoomLast(t *testing.T) {
	h, move := moving(t)
	h.add(roomOnOther(state.Pending), pod(2, pb.PodPhase_POD_PHASE_STARTING, "other"))
	if held := h.Nomination(template); held.For(move) != 1 || held.For(state.Pending) != 0 {
		t.Errorf("the move has room for %d, and pending pods for %d", held.For(move), held.For(state.Pending))
	}
}

func TestAnEvictedPodsSuccessorInheritsItsMovesRoom(t *testing.T) {
	h, _ := moving(t)
	h.add(pod(2, pb.PodPhase_POD_PHASE_UNSCHEDULABLE, ""), &pb.Event{Kind: &pb.Event_PodRemoved{PodRemoved: 1}})
	if got := h.Uncovered(h.PodClasses.Get(template)); got != 0 {
		t.Errorf("%d pods lack room", got)
	}
}

func TestNoRoomOutlivesItsOwner(t *testing.T) {
	h, move := moving(t)
	h.add(decision(&pb.Decision{Kind: &pb.Decision_EndMove{EndMove: &pb.EndMove{Move: move.Move}}}))
	if held := h.Nomination(template); held.For(move) != 0 || held.For(state.Pending) != 1 {
		t.Errorf("the move has room for %d, and pending pods for %d", held.For(move), held.For(state.Pending))
	}
}
