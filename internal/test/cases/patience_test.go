package cases

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func TestAMoveWaitsUntilItsReplacementTakesPods(t *testing.T) {
	r := play(t, load(t, "lifecycle/tainted-replacement"))
	r.replacedOnce()
	equal(t, "pods that waited for a node, the first one included", len(r.Waits), "1")
}

func TestParallelDriftUnderAPodBudgetBuysEachReplacementOnce(t *testing.T) {
	r := play(t, load(t, "lifecycle/drift-under-budget"))
	equal(t, "launches", len(r.Launches), "20")
	equal(t, "nodes left", len(r.left()), "10")
}

func TestTheGuardSeesNodesThatATaintEmpties(t *testing.T) {
	r := play(t, load(t, "lifecycle/tainted-later"))
	measure := first(t, "measures", decided[*pb.Decision_TakeMeasure](r)).GetTakeMeasure()
	equal(t, "the cause", measure.Cause, "CAUSE_NODE_CORDONED")
}

func TestATaintThatLiftsInTimeIsNoStrike(t *testing.T) {
	r := play(t, load(t, "lifecycle/slow-taint"))
	equal(t, "strikes", len(decided[*pb.Decision_Strike](r)), "0")
	equal(t, "launches", len(r.Launches), "3")
}

func TestALostLogDoesNotCutConsolidateAfterShort(t *testing.T) {
	r := play(t, load(t, "lifecycle/empty-then-log-lost"))
	within(t, "the node's end", only(t, "terminations", r.Terminations).Stopped, 3*time.Hour, 3*time.Hour+5*time.Minute)
}

func TestANodeThatNeverInitializesButRunsAPodHoldsUpNoOther(t *testing.T) {
	given := load(t, "lifecycle/slow-taint")
	given.World.Nodes = []scenario.NodeRule{{KeepStartupTaints: true}}
	given.World.Nodes[0].First = 1
	objectOf[*api.NodePool](t, given).Spec.Template.Spec.StartupTaints = []api.Taint{{Key: "example.com/starting", Effect: "NoSchedule"}}
	tolerant := objectOf[*appsv1.Deployment](t, given).DeepCopy()
	tolerant.Name, tolerant.Spec.Selector.MatchLabels["app"], tolerant.Spec.Template.Labels["app"] = "tolerant", "tolerant", "tolerant"
	tolerant.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "example.com/starting", Operator: corev1.TolerationOpExists}}
	tolerant.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
	given.Timeline = []scenario.Step{applyAt(2*time.Minute, tolerant)}

	r := play(t, given)
	equal(t, "pending pods", len(r.Pending), "0")
	equal(t, "nodes left", len(r.left()), "2")
}
