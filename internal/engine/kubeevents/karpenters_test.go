package kubeevents

import (
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

func (w *world) expect(want string) {
	w.t.Helper()
	if got := w.taken(); got != want {
		w.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAConsolidationIsToldWhenItStartsAndWhenItIsCalledOff(t *testing.T) {
	const candidate, calledOff = "ConsolidationCandidate:c ConsolidationCandidate:n", "DisruptionCalledOff:c DisruptionCalledOff:n"
	const rejected = calledOff + " ConsolidationRejected:c ConsolidationRejected:n"
	for _, c := range []struct {
		reason     pb.RemovalReason
		policy     pb.ConsolidationPolicy
		start, end string
	}{
		{pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED, pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY_OR_UNDERUTILIZED, candidate, rejected},
		{pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED, pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED, candidate + " ConsolidationApproved:c ConsolidationApproved:n", rejected},
		{pb.RemovalReason_REMOVAL_REASON_DRIFTED, pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED, "", calledOff},
	} {
		w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
		w.apply(&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "pool", ConsolidationPolicy: c.policy}}})
		w.decide(&pb.Decision{Kind: &pb.Decision_StartMove{StartMove: &pb.StartMove{Reason: c.reason, Claims: []string{"c"}}}})
		w.expect(c.start)
		w.decide(&pb.Decision{Kind: &pb.Decision_EndMove{EndMove: &pb.EndMove{Move: w.seq()}}})
		w.expect(c.end)
	}
}

func TestATimedProtectionIsToldOnceAtEachEnd(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
	w.apply(&pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Id: 1, Name: "p1", Template: 7, Node: "n", Phase: pb.PodPhase_POD_PHASE_READY}}})
	protected := keep(pb.Reason_CODE_DO_NOT_DISRUPT)
	protected.Reasons[0].Subject, protected.Reasons[0].UntilMs = "ns/p1", model.Hour
	w.decide(protected)
	w.expect("DisruptionBlocked:c DisruptionBlocked:n DoNotDisruptUntil:p1")
	w.nowMs = 10 * model.Minute
	w.decide(protected)
	w.expect("")
	w.nowMs = model.Hour
	w.decide(keep())
	w.expect("DoNotDisruptGracePeriodElapsed:p1")
	w.decide(keep())
	w.expect("")
}

func TestANodeThatJoinsWithoutItsTaintIsNamed(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
	for _, c := range []struct {
		node *pb.Node
		want string
	}{
		{&pb.Node{Taints: []*pb.Taint{model.UnregisteredTaint()}}, ""},
		{&pb.Node{Labels: model.Labels{}.With(model.LabelRegistered, "true")}, ""},
		{&pb.Node{}, "UnregisteredTaintMissing:c"},
	} {
		c.node.Name, c.node.ProviderId = "n", "aws:///a/i-1"
		w.apply(&pb.Event{Kind: &pb.Event_Node{Node: c.node}})
		w.decide(steer(pb.UpdateNode_PURPOSE_REGISTER))
		w.expect(c.want)
	}
}

func TestADeletedClassIsToldWhatKeepsIt(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, 0)
	w.apply(&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: "c", NodeClass: "used"}}})
	for _, c := range []struct {
		class *pb.NodeClass
		want  string
	}{
		{&pb.NodeClass{Name: "used"}, ""},
		{&pb.NodeClass{Name: "unused", DeletedMs: 1}, ""},
		{&pb.NodeClass{Name: "used", DeletedMs: 1}, "WaitingOnNodeClaimTermination:used"},
		{&pb.NodeClass{Name: "used", DeletedMs: 1}, ""},
	} {
		w.apply(&pb.Event{Kind: &pb.Event_NodeClass{NodeClass: c.class}}, &pb.Event{Kind: &pb.Event_Pass{Pass: &pb.Pass{Stage: pb.Pass_STAGE_POOLS}}})
		w.expect(c.want)
	}
}
