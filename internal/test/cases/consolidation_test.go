package cases

import (
	"fmt"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

// keptFor requires that nothing was replaced, and that a reason for it is on record.
func (r *run) keptFor(code pb.Reason_Code) {
	r.t.Helper()
	equal(r.t, "left and evicted", fmt.Sprint(r.left(), r.evicted()), "[s8] []")
	keeps := where(decided[*pb.Decision_Keep](r), func(d decision) bool { return d.GetKeep().Claim == r.Launches[0].Claim })
	if len(keeps) == 0 || keeps[len(keeps)-1].reason(code) == nil {
		r.t.Errorf("the node's last reasons to stay lack %v: %v", code, keeps)
	}
}

func TestAReplacementRecordsItsSaving(t *testing.T) {
	r := play(t, load(t, "lifecycle/replace"))
	r.replacedOnce()
	settled := only(t, "settled moves", decided[*pb.Decision_SettleMove](r)).GetSettleMove()
	equal(t, "left, expected and obtained", fmt.Sprint(r.left(), settled.ExpectedMicros, settled.ObtainedMicros), "[s2] 300000 300000")
}

func TestWhenEmptyRemovesOnlyEmptyNodes(t *testing.T) {
	r := play(t, load(t, "lifecycle/when-empty"))
	r.keptFor(pb.Reason_CODE_NOT_EMPTY)
	within(t, "the empty node's removal", only(t, "removals", r.removals(pb.RemovalReason_REMOVAL_REASON_EMPTY)).at, 15*time.Minute, 16*time.Minute)
}

func withS4At(t *testing.T, name string, usd float64) *scenario.Scenario {
	t.Helper()
	given := load(t, name)
	given.Timeline = append(given.Timeline, scenario.Step{Price: &scenario.Price{Offerings: scenario.Offerings{InstanceType: "s4"}, USD: usd}})
	return given
}

func TestAMoveMustClearTheSavingsFloor(t *testing.T) {
	given := withS4At(t, "lifecycle/small-saving", 0.39)
	play(t, given).keptFor(pb.Reason_CODE_SAVING_TOO_SMALL)
	given.Settings = scenario.Settings{"min-saving-percent": "2"}
	play(t, given).replacedOnce()
}

func TestBalancedWeighsTheSavingAgainstTheDisruption(t *testing.T) {
	play(t, withS4At(t, "lifecycle/balanced", 0.21)).keptFor(pb.Reason_CODE_NOT_BALANCED)
	play(t, withS4At(t, "lifecycle/balanced", 0.20)).replacedOnce()
	play(t, withS4At(t, "lifecycle/small-saving", 0.21)).replacedOnce()
}

func TestSeveralNodesMergeIntoOne(t *testing.T) {
	r := play(t, load(t, "lifecycle/merge"))
	equal(t, "launched, left and evicted", fmt.Sprint(r.launched(), r.left(), r.evicted()), "[s2 s2 s2 s4] [s4] [web web web]")
	equal(t, "nodes in the move", len(only(t, "moves", decided[*pb.Decision_StartMove](r)).GetStartMove().Claims), "3")
}

func TestABudgetsScheduleFollowsItsTimeZone(t *testing.T) {
	r := play(t, load(t, "lifecycle/time-zone"))
	removal := only(t, "removals", r.removals(pb.RemovalReason_REMOVAL_REASON_EMPTY))
	equal(t, "the removal, in UTC", r.given.Start.Add(removal.at).Format("15:04"), "16:00")
}

func TestDoNotDisruptKeepsANode(t *testing.T) {
	play(t, load(t, "lifecycle/protected-pod")).keptFor(pb.Reason_CODE_DO_NOT_DISRUPT)
	play(t, load(t, "lifecycle/protected-node")).keptFor(pb.Reason_CODE_DO_NOT_DISRUPT)
	_, replacement := play(t, load(t, "lifecycle/protected-for-an-hour")).replacedOnce()
	within(t, "the launch after an hour's protection", replacement.Launched, time.Hour, time.Hour+2*time.Minute)
}

func TestDoNotDisruptHoldsADrain(t *testing.T) {
	given := load(t, "lifecycle/protected-for-an-hour")
	given.Timeline = append(given.Timeline, scenario.Step{At: 20 * time.Minute, DeleteClaims: &scenario.Nodes{}})
	r := play(t, given)
	within(t, "the eviction", only(t, "evictions", r.Evictions).At, time.Hour, time.Hour+2*time.Minute)
	mentions(t, "the Event", r.said("FailedDraining"), "default/web", "do-not-disrupt")
	equal(t, "launched, left and running", fmt.Sprint(r.launched(), r.left(), r.running()), "[s8 s2] [s2] 1")
}

func TestAMoveIsRolledBackIfItsReplacementNeverJoins(t *testing.T) {
	r := play(t, load(t, "lifecycle/roll-back"))
	end := first(t, "moves called off", decided[*pb.Decision_EndMove](r))
	within(t, "the first move's length", end.at-r.Launches[1].Launched, 9*time.Minute, 16*time.Minute)
	within(t, "the replacement's end", r.Launches[1].Stopped, end.at, end.at+time.Minute)
	equal(t, "left, evicted and running", fmt.Sprint(r.left(), r.evicted(), r.running()), "[s8] [] 1")
	equal(t, "the old node's taints", r.Cluster.Nodes.Named(r.Launches[0].Node).Spec.Taints, "[]")
	within(t, "tries in six hours", len(r.Launches)-1, 1, 6)
}

func TestHealthyWorkNeverMeetsTheGuard(t *testing.T) {
	withSeeds(t, "testdata/lifecycle/healthy.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		equal(t, "strikes, measures and pending pods",
			[]int{len(decided[*pb.Decision_Strike](r)), len(decided[*pb.Decision_TakeMeasure](r)), len(r.Pending)}, "[0 0 0]")
		first(t, "terminations", r.Terminations)
	})
}
