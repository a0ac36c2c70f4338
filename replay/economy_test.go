package replay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// These logs are written by hand, so that the tests do not hang on how the policy is tuned.

func pricedScript(t *testing.T) *script {
	t.Helper()
	s := newScript(t, "karp-0", pb.Epoch_ROLE_LEADER)
	s.add(&pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{EvictionMicros: 10_000}}})
	s.add(&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "main", EvictionMicros: new(int64(50_000))}}})
	s.machine("a", "main")
	s.sync()
	s.pod(1, "node-a")
	return s
}

func (s *script) taint(name string, taints ...*pb.Taint) {
	s.add(&pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: "node-" + name, Uid: name, ProviderId: "aws:///a/i-" + name, Taints: taints}}})
}

func (s *script) keep(claim string, reasons ...*pb.Reason) {
	s.decide(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_Keep{Keep: &pb.Keep{Claim: claim}}})
}

func (s *script) consolidate(claim, replacement string) (move uint64) {
	move = s.decide(&pb.Decision{Kind: &pb.Decision_StartMove{StartMove: &pb.StartMove{
		Reason: pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED, Claims: []string{claim}, Replacements: []string{replacement}, RemovedMicros: 1_000_000, AddedMicros: 600_000,
	}}})
	s.buy(replacement, move)
	return move
}

func (s *script) buy(claim string, move uint64, reasons ...*pb.Reason) {
	planned := &pb.Claim{Name: claim, Pool: "main", Planned: &pb.Offering{InstanceType: "m5.large", PriceMicros: 600_000}}
	s.decide(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_CreateClaim{CreateClaim: &pb.CreateClaim{Claim: planned, Move: move}}})
	s.machine(claim, "main")
}

func explained(t *testing.T, log, kind, name, at string) string {
	t.Helper()
	e, err := Explain(t.Context(), Source{Paths: []string{log}}, kind, name, at)
	must(t, err)
	text := e.Summary
	for _, section := range e.Sections {
		text += "\n" + section.Question
		for _, line := range section.Lines {
			text += "\n" + line.Time.Format("15:04 ") + line.Text
		}
	}
	return text
}

func onlyFinding(t *testing.T, log string) string {
	t.Helper()
	findings, err := Diagnose(t.Context(), Source{Paths: []string{log}})
	if err != nil || len(findings) != 1 {
		t.Fatalf("got %+v, %v", findings, err)
	}
	f := findings[0]
	return strings.Join([]string{string(f.Kind), f.Summary, f.Cause, f.Loss, f.Remedy}, "\n")
}

func saysInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, text)
		}
	}
}

func TestANodeSaysWhatItIsWaitingForAndUntilWhen(t *testing.T) {
	const waiting = "What is it waiting for, and until when?"
	s := pricedScript(t)
	s.at(10).decide(&pb.Decision{
		Reasons: []*pb.Reason{{Code: pb.Reason_CODE_SURPLUS}},
		Kind:    &pb.Decision_UpdateNode{UpdateNode: &pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_STEER_AWAY, Claim: "a", Node: "node-a"}},
	})
	s.taint("a", model.SurplusTaint())
	s.at(11).keep("a", &pb.Reason{Code: pb.Reason_CODE_NOT_PAID_YET, Amount: 1_000_000, Limit: 250_000, UntilMs: startMs + 25*model.Minute})
	s.at(30).taint("a")
	s.keep("a", &pb.Reason{Code: pb.Reason_CODE_ROLLOUT, Subject: "shop/web", UntilMs: startMs + 40*model.Minute})
	s.at(35).keep("a", &pb.Reason{Code: pb.Reason_CODE_NOTHING_CHEAPER})
	log := s.close()

	saysInOrder(t, explained(t, log, "node", "node-a", "03:15"), "03:10 It was tainted karp.sh/surplus", waiting,
		"03:10 For its pods to leave", "karp.sh/surplus for 5m", "it is surplus", "present demand",
		"03:11 For the saving", "save $1.00/h and cost $0.25", "at 2026-03-01T03:25:00Z. That is in 10m", "A lower eviction-price")
	saysInOrder(t, explained(t, log, "node", "node-a", "03:27"), waiting, "That time has passed")
	saysInOrder(t, explained(t, log, "node", "node-a", "03:32"), "was lifted, after 20m", waiting+"\n03:30 For a rollout", "shop/web", "03:40:00Z. That is in 8m")
	if text := explained(t, log, "node", "node-a", ""); strings.Contains(text, waiting) || strings.Contains(text, "Who cordoned") {
		t.Errorf("it waits for nothing, and nobody closed it:\n%s", text)
	}
	saysInOrder(t, explained(t, log, "pool", "main", "03:15"), "karp.sh/eviction-price: $0.05", "priced at $0.01", "steered away from?\n03:10 Node node-a")
	state, err := StateAt(t.Context(), Source{Paths: []string{log}}, "03:15")
	must(t, err)
	saysInOrder(t, state.Nodes[0].Reason+state.Settings["eviction-price"], "steered away", "will have lasted long enough", "0.01")
}

func TestANodeThatIsSizedForThePoolIsNotCalledTheCheapest(t *testing.T) {
	s := pricedScript(t)
	s.at(5).buy("b", 0, &pb.Reason{Code: pb.Reason_CODE_SIZED_FOR_POOL, Amount: 100_000, Limit: 700_000, Count: 9, Cheaper: 4})
	saysInOrder(t, explained(t, s.close(), "claim", "b", ""), "Why this type", "has room for more", "4 cheaper offerings ruled out: the node is sized for the pool", "$0.70/h", "$0.10/h")
}

func TestWhatAMoveAddsAndLeavesBehindIsTold(t *testing.T) {
	s := pricedScript(t)
	move := s.at(5).consolidate("a", "b")
	s.at(8).buy("c", move)
	s.at(9).decide(&pb.Decision{Reasons: []*pb.Reason{{Code: pb.Reason_CODE_PODS_CHANGED}}, Kind: &pb.Decision_EndMove{EndMove: &pb.EndMove{Move: move}}})
	s.decide(&pb.Decision{Kind: &pb.Decision_SettleMove{SettleMove: &pb.SettleMove{Move: move, ExpectedMicros: 400_000, ObtainedMicros: -1_200_000}}})
	log := s.close()

	const again, leftOver = "again, as some of its pods had no room, and added claim c", "left replacements behind, which cost $1.20/h"
	saysInOrder(t, explained(t, log, "claim", "a", ""), again, "Did the consolidation save anything?", "called off", leftOver)
	saysInOrder(t, explained(t, log, "claim", "c", ""), "It replaces a", "called off", leftOver)
	saysInOrder(t, explained(t, log, "decision", fmt.Sprint(move), ""), again, "No: karp called it off", leftOver)
	saysInOrder(t, onlyFinding(t, log), "unpaid-consolidation", "1 of 1 consolidation in NodePool main launched nodes", "called off 1", "$1.20/h were left behind", "--eviction-price")
}

func TestReplacementsThatKeepBeingReplacedAreChurn(t *testing.T) {
	s, names := pricedScript(t), strings.Fields("a b c d e")
	for i, name := range names[:len(names)-1] {
		move := s.at(int64(10+10*i)).consolidate(name, names[i+1])
		s.at(int64(12 + 10*i)).decide(&pb.Decision{Kind: &pb.Decision_CommitMove{CommitMove: &pb.CommitMove{Move: move}}})
		s.decide(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: name, Uid: name, Reason: pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED, Move: move}}})
		s.add(&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: name, Uid: name, Pool: "main", ProviderId: "aws:///a/i-" + name, DeletedMs: s.nowMs}}})
		s.add(&pb.Event{Kind: &pb.Event_PodRemoved{PodRemoved: uint64(i + 1)}})
		s.pod(uint64(i+2), "node-"+names[i+1])
		s.remove(pb.ObjectKind_OBJECT_KIND_NODE, "node-"+name)
		s.remove(pb.ObjectKind_OBJECT_KIND_CLAIM, name)
	}
	saysInOrder(t, onlyFinding(t, s.close()), "churn-consolidated", "3 m5.large nodes", "soon removed by the next", "evictions", "--eviction-price", "karp.sh/eviction-price")
}

func TestThePricesOfMovesAtDifferentTimesAreNotAddedUp(t *testing.T) {
	s := pricedScript(t)
	for i, name := range []string{"b", "c"} {
		move := s.at(int64(1+5*i)).consolidate("a", name)
		s.at(int64(4 + 5*i)).decide(&pb.Decision{Kind: &pb.Decision_EndMove{EndMove: &pb.EndMove{Move: move}}})
		s.decide(&pb.Decision{Kind: &pb.Decision_SettleMove{SettleMove: &pb.SettleMove{Move: move, ExpectedMicros: 400_000, ObtainedMicros: -1_000_000}}})
		s.remove(pb.ObjectKind_OBJECT_KIND_NODE, "node-"+name)
		s.remove(pb.ObjectKind_OBJECT_KIND_CLAIM, name)
	}
	saysInOrder(t, onlyFinding(t, s.close()), "2 of 2 consolidations", "up to $1.00/h were left behind")
}
