package reducer_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/test/indexes"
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
		if diff := indexes.Diff(h.handle, restored); diff != "" {
			h.Fatalf("after %v a restored state has other indexes (-live +restored):\n%s", event, diff)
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

func namedNode(name, providerID string) *pb.Event {
	event := node()
	n := event.GetNode()
	n.Name, n.ProviderId, n.Labels = name, providerID, []*pb.Label{{Key: model.LabelHostname, Value: name}}
	return event
}

func removed(kind pb.ObjectKind, name string) *pb.Event {
	return &pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: kind, Name: name}}}
}

func listed(kind pb.ObjectKind, lost bool) *pb.Event {
	return &pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: kind, Lost: lost}}}
}

func TestNoIndexRemembersTheFirstOfTwoLikeNodes(t *testing.T) {
	h := newHistory(t)
	h.add(namedNode("x", "i-x"), namedNode("y", "i-y"), removed(pb.ObjectKind_OBJECT_KIND_NODE, "x"))
	if h.Profiles.Len() != 1 {
		t.Errorf("%d profiles, want 1", h.Profiles.Len())
	}
}

func TestOfTwoNodesOnOneInstanceTheOlderCounts(t *testing.T) {
	h := newHistory(t)
	h.add(namedNode("old", "i-1"), namedNode("new", "i-1"), namedNode("old", "i-1"), namedNode("new", "i-1"))
	if got := h.NodeOfInstance("i-1").Node.Name; got != "old" {
		t.Errorf("got node %s", got)
	}
	if h.add(removed(pb.ObjectKind_OBJECT_KIND_NODE, "old")); h.NodeOfInstance("i-1") != h.HostOfNode("new") {
		t.Error("the node that is left is not found")
	}
}

func TestAGapInTheClaimsWatchLeavesADisruptionAlone(t *testing.T) {
	const claims = pb.ObjectKind_OBJECT_KIND_CLAIM
	h := newHistory(t)
	h.add(&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Id: 1}}}, claim("aws:///a/i-1"), node(), listed(claims, false),
		decision(&pb.Decision{Kind: &pb.Decision_StartMove{StartMove: &pb.StartMove{Claims: []string{"claim"}}}}),
		listed(claims, true), listed(claims, false))
	if h.Moves.Len() != 1 || !h.HostOfClaim("claim").MarkedForDeletion() {
		t.Fatal("the disruption vanished with no decision")
	}
	if h.add(&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Id: 2}}}, listed(claims, false)); h.Moves.Len() != 0 {
		t.Error("the disruption outlived its epoch")
	}
}

func epochOf(needed ...pb.ObjectKind) *pb.Event {
	return &pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Kinds: needed}}}
}

func TestAnEpochWaitsForTheKindsThatItNamesAndHoldsNoOthers(t *testing.T) {
	const pods, limits = pb.ObjectKind_OBJECT_KIND_POD, pb.ObjectKind_OBJECT_KIND_LIMIT_RANGE
	h := newHistory(t)
	h.add(epochOf(pods, limits), &pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{}}}, listed(pods, false),
		&pb.Event{Kind: &pb.Event_LimitRange{LimitRange: &pb.LimitRange{Name: "ns/defaults"}}}, listed(pb.ObjectKind_OBJECT_KIND_NODE, false))
	if h.Synced() {
		t.Error("in sync before all that it names was listed")
	}
	if h.add(listed(limits, false)); !h.Synced() {
		t.Error("not in sync")
	}
	if h.add(epochOf(pods), listed(pods, false), listed(limits, true)); !h.Synced() || h.LimitRanges.Len() > 0 {
		t.Errorf("in sync: %v, with %d objects of a kind that is no longer watched", h.Synced(), h.LimitRanges.Len())
	}
}

func TestAnEpochThatNamesNoKindsNeedsTheFirstSixteen(t *testing.T) {
	h := newHistory(t)
	h.add(epochOf(), &pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{}}})
	for kind := range pb.ObjectKind(16) {
		if h.add(listed(kind+1, false)); h.Synced() != (kind+1 == 16) {
			t.Errorf("in sync after %s: %v", kind+1, h.Synced())
		}
	}
}

// A new kind of decision fails here until the reducer has a rule for it, and this list says whether it is an action.
func TestOnlyActionsOpenIntents(t *testing.T) {
	actions := strings.Fields("create_claim launch update_claim update_node delete_claim evict terminate finalize update_pool admit detach update_overlay update_buffer")
	fields := (&pb.Decision{}).ProtoReflect().Descriptor().Oneofs().ByName("kind").Fields()
	for i := range fields.Len() {
		d, h := &pb.Decision{}, newHistory(t)
		d.ProtoReflect().Mutable(fields.Get(i))
		if create := d.GetCreateClaim(); create != nil {
			create.Claim = &pb.Claim{Name: "new"}
		}
		if h.add(decision(d)); (h.Intents.Len() == 1) != slices.Contains(actions, string(fields.Get(i).Name())) {
			t.Errorf("%s opens %d intents", fields.Get(i).Name(), h.Intents.Len())
		}
	}
	h := newHistory(t)
	unknown := &pb.Event{Seq: h.Seq + 1, TimeMs: h.NowMs, Kind: decision(&pb.Decision{}).Kind}
	if err := reducer.Apply(h.handle, unknown); err == nil || h.Intents.Len() > 0 {
		t.Errorf("a decision of no known kind gives %v and %d intents", err, h.Intents.Len())
	}
}
