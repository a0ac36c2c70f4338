package kubeevents

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// A world has the pool "pool", the claim "c" with the node "n", and pending pods p1, p2 and so on.
type world struct {
	t     *testing.T
	board *Board
	step  *step.Step
	nowMs int64
}

func newWorld(t *testing.T, role pb.Epoch_Role, pods uint64) *world {
	w := &world{t: t, board: NewBoard(), nowMs: model.Minute}
	w.step = step.New(reducer.New(), nil, func(event *pb.Event) { w.board.Observe(w.step.State(), event) })
	w.apply(
		&pb.Event{Kind: &pb.Event_Epoch{Epoch: &pb.Epoch{Role: role, Kinds: []pb.ObjectKind{pb.ObjectKind_OBJECT_KIND_POD}}}},
		&pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{}}},
		&pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: pb.ObjectKind_OBJECT_KIND_POD}}},
		&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "pool", Uid: "pool-uid"}}},
		&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: "c", Pool: "pool", ProviderId: "aws:///a/i-1"}}},
		&pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: "n", ProviderId: "aws:///a/i-1"}}},
		&pb.Event{Kind: &pb.Event_Template{Template: &pb.PodTemplate{Id: 7, Namespace: "ns"}}},
	)
	for id := uint64(1); id <= pods; id++ {
		w.apply(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: id, Name: fmt.Sprint("p", id), Template: 7, Phase: pb.PodPhase_POD_PHASE_UNSCHEDULABLE}}})
	}
	return w
}

func (w *world) apply(events ...*pb.Event) {
	w.t.Helper()
	if err := w.step.Apply(w.nowMs, events...); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) decide(d *pb.Decision) { w.apply(&pb.Event{Kind: &pb.Event_Decision{Decision: d}}) }

func (w *world) seq() uint64 { return state.Open(w.step.State()).Seq }

func (w *world) taken() string {
	var words []string
	for _, n := range w.board.Take() {
		words = append(words, n.Reason+":"+n.Object.Name)
	}
	return strings.Join(words, " ")
}

func because(codes ...pb.Reason_Code) []*pb.Reason {
	var reasons []*pb.Reason
	for _, code := range codes {
		reasons = append(reasons, &pb.Reason{Code: code, Pool: "pool", Subject: "x"})
	}
	return reasons
}

func keep(codes ...pb.Reason_Code) *pb.Decision {
	return &pb.Decision{Reasons: because(codes...), Kind: &pb.Decision_Keep{Keep: &pb.Keep{Claim: "c"}}}
}

func steer(purpose pb.UpdateNode_Purpose) *pb.Decision {
	return &pb.Decision{Reasons: because(pb.Reason_CODE_SURPLUS), Kind: &pb.Decision_UpdateNode{UpdateNode: &pb.UpdateNode{Purpose: purpose, Claim: "c", Node: "n"}}}
}

func remove(reason pb.RemovalReason, codes ...pb.Reason_Code) *pb.Decision {
	return &pb.Decision{Reasons: because(codes...), Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "c", Reason: reason}}}
}

func TestDecisionsAndOutcomes(t *testing.T) {
	unsound := &pb.ConditionUpdate{Type: model.ConditionConfigurationSound, Status: pb.Truth_TRUTH_FALSE, Reasons: because(pb.Reason_CODE_DROPPED_KEY)}
	budgetInUse := keep(pb.Reason_CODE_POOL_BUDGET)
	budgetInUse.Reasons[0].Limit = 1
	launch := &pb.Decision{Kind: &pb.Decision_Launch{Launch: &pb.Launch{Claims: []string{"c"}}}}
	for _, c := range []struct {
		decision *pb.Decision
		outcome  *pb.Outcome
		want     string
	}{
		{&pb.Decision{Kind: &pb.Decision_CreateClaim{CreateClaim: &pb.CreateClaim{Claim: &pb.Claim{Name: "new"}, Pods: []uint64{1, 2}}}}, nil, "Nominated:p1 Nominated:p2"},
		{&pb.Decision{Reasons: because(pb.Reason_CODE_POOL_REQUIREMENT, pb.Reason_CODE_TAINT), Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: 7, Count: 1}}}, nil, ""},
		{&pb.Decision{Reasons: because(pb.Reason_CODE_POOL_REQUIREMENT), Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: 7, Count: 1}}}, nil, "NoCompatibleInstanceTypes:pool"},
		{keep(pb.Reason_CODE_TOO_RECENT, pb.Reason_CODE_ROLLOUT, pb.Reason_CODE_JUST_CONSOLIDATED), nil, ""},
		{keep(pb.Reason_CODE_NOT_PAID_YET), nil, "Unconsolidatable:c Unconsolidatable:n"},
		{steer(pb.UpdateNode_PURPOSE_STEER_AWAY), &pb.Outcome{}, ""},
		{steer(pb.UpdateNode_PURPOSE_STOP_STEERING), &pb.Outcome{}, ""},
		{keep(pb.Reason_CODE_POOL_BUDGET), nil, "DisruptionBlocked:c DisruptionBlocked:n"},
		{budgetInUse, nil, "DisruptionBlocked:pool"},
		{keep(pb.Reason_CODE_POD_BUDGET, pb.Reason_CODE_NOTHING_CHEAPER, pb.Reason_CODE_DO_NOT_DISRUPT), nil, "DisruptionBlocked:c DisruptionBlocked:n Unconsolidatable:c Unconsolidatable:n"},
		{remove(pb.RemovalReason_REMOVAL_REASON_EMPTY), nil, "DisruptionTerminating:c DisruptionTerminating:n"},
		{remove(pb.RemovalReason_REMOVAL_REASON_INTERRUPTED), nil, "TerminatingOnInterruption:c TerminatingOnInterruption:n"},
		{remove(pb.RemovalReason_REMOVAL_REASON_LAUNCH_FAILED, pb.Reason_CODE_POOL_NOT_READY), nil, "NodeClassNotReady:c NodeClassNotReady:n"},
		{&pb.Decision{Kind: &pb.Decision_UpdatePool{UpdatePool: &pb.UpdatePool{Pool: "pool", Conditions: []*pb.ConditionUpdate{unsound}}}}, nil, "DroppedKey:pool"},
		{launch, &pb.Outcome{Shortages: []*pb.Shortage{{Zone: "a"}}}, "InsufficientCapacityError:c InsufficientCapacityError:n"},
		{launch, &pb.Outcome{Shortages: []*pb.Shortage{{Zone: "a"}}, Instances: []*pb.Instance{{ProviderId: "i-2"}}}, ""},
		{&pb.Decision{Kind: &pb.Decision_Evict{Evict: &pb.Evict{Claim: "c", Node: "n", Pods: []*pb.PodRef{{Id: 1, Name: "p1"}, {Id: 2, Name: "p2"}}}}},
			&pb.Outcome{Refusals: []*pb.EvictionRefusal{{Pod: 1, Status: 429}}}, "FailedDraining:c FailedDraining:n Evicted:p2"},
	} {
		w := newWorld(t, pb.Epoch_ROLE_LEADER, 3)
		if w.decide(c.decision); c.outcome != nil {
			c.outcome.Intent = w.seq()
			w.apply(&pb.Event{Kind: &pb.Event_Outcome{Outcome: c.outcome}})
		}
		if got := w.taken(); got != c.want {
			t.Errorf("%v:\n got %s\nwant %s", c.decision, got, c.want)
		}
	}
}

func TestAPodThatHasANodeIsNotNominated(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 1)
	w.apply(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: 2, Name: "p2", Template: 7, Node: "n", Phase: pb.PodPhase_POD_PHASE_READY}}})
	w.decide(&pb.Decision{Kind: &pb.Decision_CreateClaim{CreateClaim: &pb.CreateClaim{Claim: &pb.Claim{Name: "new"}, Pods: []uint64{1, 2}}}})
	if got := w.taken(); got != "Nominated:p1" {
		t.Errorf("got %s", got)
	}
}

func TestTheGuardSaysWhatWhyAndUntilWhen(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
	w.decide(&pb.Decision{Kind: &pb.Decision_TakeMeasure{TakeMeasure: &pb.Measure{
		Kind: pb.Measure_KIND_BAR_TYPE, Pool: "pool", InstanceType: "t3a.large", Cause: pb.Measure_CAUSE_PODS_FAILED, UntilMs: model.Hour,
	}}})
	n := w.board.Take()[0]
	for _, want := range []string{"t3a.large", "failed", "1970-01-01T01:00:00Z"} {
		if !strings.Contains(n.Message, want) || !n.Warning || n.Object.UID != "pool-uid" {
			t.Errorf("got %+v, want %q in it", n, want)
		}
	}
}

func TestANoticeIsNotRepeatedWithinItsWindow(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
	for _, c := range []struct {
		minute int64
		code   pb.Reason_Code
		posted bool
	}{
		{1, pb.Reason_CODE_NOTHING_CHEAPER, true}, {15, pb.Reason_CODE_NOTHING_CHEAPER, false},
		{15, pb.Reason_CODE_NOT_PAID_YET, false}, {15, pb.Reason_CODE_PODS_WOULD_STRAND, false},
		{15, pb.Reason_CODE_NOT_EMPTY, true}, {16, pb.Reason_CODE_NOTHING_CHEAPER, true},
	} {
		w.nowMs = c.minute * model.Minute
		if w.decide(keep(c.code)); (w.taken() != "") != c.posted {
			t.Errorf("%+v", c)
		}
	}
}

func TestABurstOfPodsDoesNotCrowdOutANode(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 2*perKind)
	for id := range uint64(2 * perKind) {
		w.decide(&pb.Decision{Kind: &pb.Decision_Reserve{Reserve: &pb.Reserve{Host: &pb.HostRef{Node: "n"}, Pods: []uint64{id + 1}}}})
	}
	w.apply(&pb.Event{Kind: &pb.Event_Interruption{Interruption: &pb.Interruption{Kind: pb.Interruption_KIND_SPOT_WARNING, InstanceId: "i-1"}}})
	if got := w.taken(); strings.Count(got, "Nominated") != perKind || !strings.HasSuffix(got, "SpotInterrupted:n") {
		t.Errorf("got %s", got)
	}
}

func TestAShadowPostsNothingAndARetractedNoticeCanComeAgain(t *testing.T) {
	shadow, leader := newWorld(t, pb.Epoch_ROLE_SHADOW, 0), newWorld(t, pb.Epoch_ROLE_LEADER, 0)
	shadow.decide(keep(pb.Reason_CODE_POD_BUDGET))
	leader.decide(keep(pb.Reason_CODE_POD_BUDGET))
	leader.board.Retract(leader.seq() - 1)
	if got := shadow.taken() + leader.taken(); got != "" {
		t.Errorf("got %s", got)
	}
	if leader.decide(keep(pb.Reason_CODE_POD_BUDGET)); leader.taken() == "" {
		t.Error("the retracted notice still counts as given")
	}
}

func TestALongMessageIsCutBetweenCharacters(t *testing.T) {
	if got := clip(strings.Repeat("é", longestMessage)); len(got) > longestMessage || !utf8.ValidString(got) {
		t.Errorf("got %d bytes: %q", len(got), got)
	}
}

func TestWhatAFileSystemTakesIsNoWarning(t *testing.T) {
	for _, c := range []struct {
		resource string
		has      int64
		want     string
	}{{model.ResourceStorage, 985, ""}, {model.ResourceStorage, 900, "SmallerThanListed:class"}, {model.ResourceMemory, 999, "SmallerThanListed:class"}} {
		w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
		w.apply(&pb.Event{Kind: &pb.Event_NodeClass{NodeClass: &pb.NodeClass{Name: "class"}}})
		w.taken()
		w.decide(&pb.Decision{
			Reasons: []*pb.Reason{{Code: pb.Reason_CODE_SMALLER_THAN_LISTED, Detail: c.resource, Amount: c.has, Limit: 1000}},
			Kind:    &pb.Decision_LearnSize{LearnSize: &pb.LearnSize{NodeClass: "class", InstanceType: "m5.large"}},
		})
		if got := w.taken(); got != c.want {
			t.Errorf("%d of 1000 of %s: got %q, want %q", c.has, c.resource, got, c.want)
		}
	}
}
