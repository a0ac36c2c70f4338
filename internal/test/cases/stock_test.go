package cases

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

func TestATrickleGetsNodesSizedForThePool(t *testing.T) {
	r, tight := play(t, load(t, "living/trickle")), play(t, eager(load(t, "living/trickle")))
	sized := because(decided[*pb.Decision_CreateClaim](r), pb.Reason_CODE_SIZED_FOR_POOL)
	within(t, "the first node sized for the pool, which takes three rises", first(t, "nodes sized for the pool", sized).at, 6*time.Minute, 15*time.Minute)
	within(t, "launches", len(r.Launches), 1, len(tight.Launches)/2)
	within(t, "pods that waited after the first 60", len(r.Waits)-60, 1, (len(tight.Waits)-60)/2)
	within(t, "evictions, at most those of the one small node", len(r.Evictions), 0, 2)
}

func TestARampEndsInNoTinyNodeForEachBatch(t *testing.T) {
	given := load(t, "living/trickle")
	step := given.Timeline[0]
	given.Duration, given.Timeline = 3*time.Minute, nil
	burst := play(t, given)
	equal(t, "the price of the first batch alone, which is a tight fit", burst.PriceMicros(), "3000000")
	step.At, step.Every, step.Times = 5*time.Second, 5*time.Second, 5
	given.Timeline = []scenario.Step{step}
	equal(t, "launches for five pods that follow it", len(play(t, given).Launches)-len(burst.Launches), "1")
	equal(t, "those at an eviction price of 0", len(play(t, eager(given)).Launches)-len(burst.Launches), "3")
}

func TestALivingPoolSteersAheadUntilItIsCalm(t *testing.T) {
	given := load(t, "living/trickle")
	given.Duration = 2 * time.Hour
	r := begin(t, given)
	r.sim.RunUntil(80 * time.Minute)
	within(t, "nodes steered away from while demand rises", r.steeredNodes(), 1, r.sim.Cluster.Nodes.Len()/2)
	mentions(t, "the reason", describe.Reasons(first(t, "nodes steered away from", because(r.decisions, pb.Reason_CODE_SURPLUS)).Reasons), "85% of the present demand")
	equal(t, "those once it has been still for half an hour", r.finish().steeredNodes(), "0")
}

func TestAcceleratorsHaveNoSayInTheSizeOfOtherNodes(t *testing.T) {
	given := load(t, "living/trickle")
	trainer := deploymentOf(t, given, "web").DeepCopy()
	trainer.Name, trainer.Spec.Selector.MatchLabels["app"], trainer.Spec.Template.Labels["app"] = "trainer", "trainer", "trainer"
	trainer.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8")}, Limits: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")},
	}
	given.Timeline = append([]scenario.Step{applyAt(time.Minute, trainer)}, given.Timeline...)
	size := func(r *run) int64 {
		sized := because(decided[*pb.Decision_CreateClaim](r), pb.Reason_CODE_SIZED_FOR_POOL)
		return first(t, "nodes sized for the pool", sized).reason(pb.Reason_CODE_SIZED_FOR_POOL).Limit
	}
	alone := size(play(t, load(t, "living/trickle")))
	within(t, "the right size beside 60 GPU nodes", size(play(t, given)), alone*9/10, alone*11/10)
}

func TestALivingPoolKeepsAnEmptyNodeThatItHasJustNeeded(t *testing.T) {
	given := load(t, "living/trickle")
	given.Duration = 55 * time.Minute
	// A pod that the first nodes have no room for comes and goes.
	guest := deploymentOf(t, given, "web").DeepCopy()
	guest.Name, guest.Spec.Selector.MatchLabels["app"], guest.Spec.Template.Labels["app"], guest.Spec.Replicas = "guest", "guest", "guest", new(int32)
	scale := func(at time.Duration, replicas int32) scenario.Step {
		return scenario.Step{At: at, Every: 4 * time.Minute, Times: 10, Scale: &scenario.Scale{Object: "deployment/guest", Replicas: &replicas}}
	}
	given.Timeline = []scenario.Step{applyAt(time.Minute, guest), scale(4*time.Minute, 1), scale(6*time.Minute, 0)}
	r := play(t, given)
	first(t, "nodes kept", because(decided[*pb.Decision_Keep](r), pb.Reason_CODE_RECENTLY_NEEDED))
	within(t, "of ten returns, those that waited for a node", len(r.Waits)-60, 1, 4)
	equal(t, "the price at the end", r.PriceMicros(), "3000000")
}

func TestADriftedNodeIsSteeredAwayFromWhileItWaits(t *testing.T) {
	given := load(t, "lifecycle/drift-under-budget")
	objectOf[*api.NodePool](t, given).Spec.Disruption.ConsolidationPolicy = api.WhenEmptyOrUnderutilized
	r := begin(t, given)
	r.sim.RunUntil(7 * time.Minute)
	within(t, "nodes steered away from, of ten that drifted", r.steeredNodes(), 5, 10)
	equal(t, "evictions, one for each pod", len(r.finish().Evictions), "10")
}

func TestASmallJobDoesNotTakeADearAccelerator(t *testing.T) {
	withSeeds(t, "testdata/living/accelerators.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		equal(t, "launches, running pods and the price", []int64{int64(len(r.Launches)), int64(r.running()), r.PriceMicros()}, "[2 2 1800000]")
	})
}
