package cases

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func incident(name string) string { return "../../../examples/incidents/" + name + ".yaml" }

func TestTheGuardEndsChurnThatLoopsWithoutIt(t *testing.T) {
	for _, c := range []struct {
		name      string
		completed int
		event     []string
	}{
		{"t3a-churn", 1, []string{"bars t3a.large for Job default/report", "its pods failed", "exit code 132"}},
		{"t3a-cordon", 1, []string{"bars t3a.large for Job default/report", "were cordoned", "node-health-agent"}},
		{"short-jobs", 24, []string{"keeps empty nodes for", "default/report", "came back"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			withSeeds(t, incident(c.name), func(t *testing.T, given *scenario.Scenario) {
				guarded := play(t, given)
				within(t, "launches with the guard", len(guarded.Launches), 1, 4)
				within(t, "pods that completed", guarded.completed, c.completed, c.completed)
				mentions(t, "the Event", guarded.said("ChurnGuard"), append(c.event, " until 2026-01-05")...)
				equal(t, "ChurnGuardActive", guarded.poolCondition(model.ConditionChurnGuardActive).Status, "True")

				given.Settings = scenario.Settings{"guard": "false"}
				loop := play(t, given)
				within(t, "launches without the guard", len(loop.Launches), 10, math.MaxInt)
				equal(t, "types in the loop", slices.Compact(loop.launched()), "[t3a.large]")
			})
		})
	}
}

func TestAnOperatorCanClearTheGuard(t *testing.T) {
	const cleared = 30 * time.Minute
	given := must(scenario.Load(incident("t3a-churn")))(t)
	pool := objectOf[*api.NodePool](t, given).DeepCopy()
	pool.Annotations = map[string]string{api.AnnotationClearGuard: "image fixed"}
	given.Timeline = append(given.Timeline, applyAt(cleared, pool), scenario.Step{At: time.Hour, Restart: &scenario.Restart{LoseLog: true}})
	r := play(t, given)
	within(t, "the measure's end", only(t, "measures lifted", decided[*pb.Decision_LiftMeasure](r)).at, cleared, cleared+5*time.Second)
	mentions(t, "the Event", r.said("ChurnGuardLifted"), "t3a.large", "image fixed")
	equal(t, "ChurnGuardActive", r.poolCondition(model.ConditionChurnGuardActive).Status, "False")
}

func TestRunawayLaunchGivesOneNode(t *testing.T) {
	r := play(t, must(scenario.Load(incident("runaway-launch")))(t))
	equal(t, "launched and running", fmt.Sprint(r.launched(), r.running()), "[t3a.2xlarge] 1")
}

func TestRunawayLaunchGivesAReplicaOneNodeAtMost(t *testing.T) {
	for _, replicas := range []int32{1, 3, 6} {
		for _, taintLasts := range []time.Duration{10 * time.Second, 90 * time.Second, 10 * time.Minute} {
			t.Run(fmt.Sprint(replicas, " replicas, tainted for ", taintLasts), func(t *testing.T) {
				withSeeds(t, "testdata/timed/runaway-launch.yaml", func(t *testing.T, given *scenario.Scenario) {
					objectOf[*appsv1.Deployment](t, given).Spec.Replicas = &replicas
					// The jitter lets nodes join in any order, and far apart.
					given.World.StartupTaintsLast, given.World.Boot, given.World.BootJitter = taintLasts, 2*time.Minute, 90*time.Second
					// Each seed also has its own restart: none, as nodes boot, and as they join, with the log lost.
					given.Timeline = [][]scenario.Step{
						nil,
						{{At: 20 * time.Second, Restart: &scenario.Restart{}}},
						{{At: 2 * time.Minute, Restart: &scenario.Restart{LoseLog: true}}},
					}[given.Seed-1]
					for _, guard := range []string{"true", "false"} {
						given.Settings = scenario.Settings{"guard": guard}
						r := play(t, given)
						within(t, "launches with the guard "+guard, len(r.Launches), 1, int(replicas))
						equal(t, "launches after the first batch", len(where(r.Launches, func(i *sim.Instance) bool { return i.Launched > 10*time.Second })), "0")
						equal(t, "running pods", r.running(), fmt.Sprint(replicas))
					}
				})
			})
		}
	}
}

func TestPreferencesBuyNodesUnlessTheyAreIgnored(t *testing.T) {
	// Ignoring the preference for a host each leaves the spread over three zones.
	for policy, launches := range map[string]string{"Respect": "6", "Ignore": "3"} {
		given := load(t, "timed/runaway-launch")
		objectOf[*appsv1.Deployment](t, given).Spec.Replicas = new(int32(6))
		given.Settings = scenario.Settings{"preference-policy": policy}
		equal(t, "launches under "+policy, len(play(t, given).Launches), launches)
	}
}

func TestALargeBurstStopsAtItsLimitAndSaysSoAtOnce(t *testing.T) {
	r := play(t, must(scenario.Load(incident("large-burst")))(t))
	claims := decided[*pb.Decision_CreateClaim](r)
	batchClosed := first(t, "claims", claims).at
	within(t, "the batch's end", batchClosed, 0, 11*time.Second)
	equal(t, "the last claim's time", claims[len(claims)-1].at, batchClosed.String())

	burst := where(r.Launches, func(i *sim.Instance) bool { return i.Pool == "burst" })
	capacity := r.Cluster.Nodes.Named(first(t, "launches", burst).Node).Status.Capacity
	equal(t, "nodes of the limited pool", len(burst), fmt.Sprint((1500<<30)/capacity.Memory().Value()))

	refusals := decided[*pb.Decision_Refuse](r)
	equal(t, "refusals, and those for the limit", []int{len(refusals), len(because(refusals, pb.Reason_CODE_POOL_LIMIT))}, "[3 3]")
	accounted := 0
	for _, d := range where(r.decisions, func(d decision) bool { return d.at == batchClosed }) {
		accounted += int(d.GetRefuse().GetCount()) + len(d.GetCreateClaim().GetPods())
	}
	equal(t, "pods with a claim or a reason as the batch closes", accounted, "32935")
	mentions(t, "the Event", r.said("FailedScheduling"), "limit on memory", "1500Gi")

	served := where(r.Waits, func(wait sim.Wait) bool { return workloadOf(wait.Pod) == "api" && wait.Bound < 90*time.Second })
	equal(t, "pods of the other pool bound as its nodes joined", len(served), "3")
}

func TestASpotNodeStaysForThreeReasonsInTurn(t *testing.T) {
	withSeeds(t, incident("spot-to-spot"), func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		node := first(t, "launches", r.Launches)
		about := where(r.decisions, func(d decision) bool {
			return d.GetKeep().GetClaim() == node.Claim || d.GetWait().GetClaim() == node.Claim
		})
		since := func(code pb.Reason_Code) time.Duration { return first(t, code.String(), because(about, code)).at }
		within(t, "the gate is off since", since(pb.Reason_CODE_SPOT_TO_SPOT_OFF), 12*time.Minute, 13*time.Minute)
		within(t, "too few types since", since(pb.Reason_CODE_TOO_FEW_SPOT_TYPES), time.Hour, time.Hour+3*time.Minute)
		within(t, "the PodDisruptionBudget since", since(pb.Reason_CODE_POD_BUDGET), 2*time.Hour, 2*time.Hour+11*time.Minute)
		mentions(t, "the drain's wait", r.whyItWaits(pb.Reason_CODE_POD_BUDGET), "PodDisruptionBudget default/api")
		equal(t, "evictions", r.evicted(), "[]")
		equal(t, "launches before the node fell silent", len(where(r.Launches, func(i *sim.Instance) bool { return i.Launched < 210*time.Minute })), "1")
	})
}

func TestASpotNodeIsReplacedGivenTheGateAndEnoughTypes(t *testing.T) {
	withSeeds(t, incident("spot-to-spot"), func(t *testing.T, given *scenario.Scenario) {
		pool := objectOf[*api.NodePool](t, given).DeepCopy()
		pool.Spec.Template.Spec.Requirements = where(pool.Spec.Template.Spec.Requirements, func(r api.Requirement) bool { return r.Key != model.LabelInstanceType })
		given.Duration, given.Settings = time.Hour, scenario.Settings{"SpotToSpotConsolidation": "true"}
		given.Timeline = []scenario.Step{given.Timeline[0], applyAt(given.Timeline[0].At, pool)}
		r := play(t, given)
		old, cheaper := r.replacedOnce()
		equal(t, "capacity type", cheaper.Offering.CapacityType, "CAPACITY_TYPE_SPOT")
		within(t, "price", cheaper.Offering.PriceMicros, 1, old.Offering.PriceMicros/2)
	})
}

func TestADroppedKeyRaisesAConditionAndAnEvent(t *testing.T) {
	withSeeds(t, incident("dropped-requirements"), func(t *testing.T, given *scenario.Scenario) {
		const path = "spec.template.spec.taints:"
		r := play(t, given)
		condition := r.poolCondition(model.ConditionConfigurationSound)
		equal(t, "ConfigurationSound", condition.Status, "False")
		mentions(t, "the condition", condition.Message, path)
		mentions(t, "the Event", r.said("DroppedKey"), path)
		warning := only(t, "warnings", because(decided[*pb.Decision_Warn](r), pb.Reason_CODE_DROPPED_KEY))
		equal(t, "the logged path", warning.reason(pb.Reason_CODE_DROPPED_KEY).Subject, path)
		equal(t, "launches", strings.Join(r.launched(), " "), strings.TrimSpace(strings.Repeat("t3.micro ", 8)))
		equal(t, "pending pods", len(r.Pending), "0")
	})
}
