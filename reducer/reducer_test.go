package reducer_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const template = 7

type history struct {
	*testing.T
	handle reducer.State
	*state.State
}

func newHistory(t *testing.T) history {
	handle := reducer.New()
	h := history{t, handle, state.Open(handle)}
	h.add(&pb.Event{Kind: &pb.Event_Template{Template: &pb.PodTemplate{Id: template, Requests: &pb.Resources{CpuMillis: 500, Pods: 1}}}})
	return h
}

// add also checks, after every event, that a restored state is the same state.
func (h history) add(events ...*pb.Event) {
	h.Helper()
	for _, event := range events {
		event.Seq, event.TimeMs = h.Seq+1, h.NowMs+1000
		if err := reducer.Apply(h.handle, event); err != nil {
			h.Fatal(err)
		}
		restored, err := reducer.Restore(reducer.Snapshot(h.handle))
		if err != nil || !bytes.Equal(reducer.Hash(restored), reducer.Hash(h.handle)) {
			h.Fatalf("the state after %v does not survive a snapshot: %v", event, err)
		}
	}
}

func pod(id uint64, phase pb.PodPhase, node string) *pb.Event {
	return &pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: id, Template: template, Phase: phase, Node: node}}}
}

func node() *pb.Event {
	size := &pb.Resources{CpuMillis: 2000, Pods: 10}
	return &pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: "node", ProviderId: "aws:///a/i-1", Capacity: size, Allocatable: size}}}
}

func claim(providerID string) *pb.Event {
	return &pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{
		Name: "claim", Pool: "pool", ProviderId: providerID, Reserved: []*pb.PodCount{{Template: template, Count: 2}},
	}}}
}

func decision(d *pb.Decision) *pb.Event { return &pb.Event{Kind: &pb.Event_Decision{Decision: d}} }

func TestAClaimItsNodeAndItsPodMeetInAnyOrder(t *testing.T) {
	for _, order := range []string{"cnp", "cpn", "ncp", "npc", "pcn", "pnc"} {
		h := newHistory(t)
		for _, object := range order {
			h.add(map[rune]*pb.Event{'c': claim("aws:///a/i-1"), 'n': node(), 'p': pod(1, pb.PodPhase_POD_PHASE_READY, "node")}[object])
		}
		host := h.HostOfClaim("claim")
		if h.Hosts.Len() != 1 || host != h.HostOfNode("node") || host.Free.CPU != 1500 || h.PoolUsage("pool").Capacity.CPU != 2000 {
			t.Errorf("order %s: %d hosts, free %v, usage %v", order, h.Hosts.Len(), host.Free, h.PoolUsage("pool"))
		}
	}
}

func TestAClaimBringsItsReservationAndBindingUsesItUp(t *testing.T) {
	h := newHistory(t)
	h.add(pod(1, pb.PodPhase_POD_PHASE_UNSCHEDULABLE, ""), claim(""))
	if got := h.Nomination(template).Count; got != 2 {
		t.Fatalf("reserved %d, want 2", got)
	}
	h.add(node(), claim("aws:///a/i-1"), pod(1, pb.PodPhase_POD_PHASE_STARTING, "node"))
	if got := h.Nomination(template).Count; got != 1 || h.Demand.Len() != 0 {
		t.Errorf("reserved %d with %d classes waiting, want 1 and 0", got, h.Demand.Len())
	}
}

func TestANewEpochForgetsWhatWasDecidedAndNeverDone(t *testing.T) {
	h := newHistory(t)
	h.add(claim("aws:///a/i-1"), node(), pod(1, pb.PodPhase_POD_PHASE_READY, "node"),
		decision(&pb.Decision{Kind: &pb.Decision_CreateClaim{CreateClaim: &pb.CreateClaim{Claim: &pb.Claim{Name: "planned", Pool: "pool"}}}}),
		decision(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "claim", Reason: pb.RemovalReason_REMOVAL_REASON_DRIFTED}}}))
	if h.Intents.Len() != 2 || h.PodClasses.Get(template).Displaced != 1 {
		t.Fatalf("%d intents and %d displaced pods, want 2 and 1", h.Intents.Len(), h.PodClasses.Get(template).Displaced)
	}
	h.add(&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Id: 2}}}, &pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: pb.ObjectKind_OBJECT_KIND_CLAIM}}})
	if h.Intents.Len() != 0 || h.HostOfClaim("planned") != nil || h.HostOfClaim("claim").MarkedForDeletion() || h.Demand.Len() != 0 {
		t.Errorf("the new epoch still holds the old one's plans: %v", reducer.Snapshot(h.handle))
	}
}

func TestABadEventIsRefusedAndChangesNothing(t *testing.T) {
	for want, event := range map[string]*pb.Event{
		"cannot follow":    {Seq: 9, TimeMs: 5000, Kind: node().Kind},
		"older":            {Seq: 2, TimeMs: 1, Kind: node().Kind},
		"not known":        {Seq: 2, TimeMs: 5000},
		"to template":      {Seq: 2, TimeMs: 5000, Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: 1, Template: 99}}},
		"was not logged":   {Seq: 2, TimeMs: 5000, Kind: &pb.Event_PodRemoved{PodRemoved: 4}},
		"unknown stage":    {Seq: 2, TimeMs: 5000, Kind: &pb.Event_Pass{Pass: &pb.Pass{Stage: 77}}},
		"node has no name": {Seq: 2, TimeMs: 5000, Kind: &pb.Event_Node{Node: &pb.Node{}}},
	} {
		h := newHistory(t)
		before := reducer.Hash(h.handle)
		if err := reducer.Apply(h.handle, event); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if !bytes.Equal(before, reducer.Hash(h.handle)) {
			t.Errorf("the state changed on %v", event)
		}
	}
}
