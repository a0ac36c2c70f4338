package cases

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

// eager makes every saving worth a move at once.
func eager(given *scenario.Scenario) *scenario.Scenario {
	given.Settings = scenario.Settings{"eviction-price": "0"}
	return given
}

func whenEmpty(t *testing.T, given *scenario.Scenario) *scenario.Scenario {
	t.Helper()
	objectOf[*api.NodePool](t, given).Spec.Disruption.ConsolidationPolicy = api.WhenEmpty
	return given
}

func deploymentOf(t *testing.T, given *scenario.Scenario, name string) *appsv1.Deployment {
	t.Helper()
	for _, object := range given.Manifests.List() {
		if deployment, is := object.(*appsv1.Deployment); is && deployment.Name == name {
			return deployment
		}
	}
	t.Fatalf("there is no Deployment %s", name)
	return nil
}

// replacements returns the instances that moves bought.
func (r *run) replacements() []*sim.Instance {
	return where(r.Launches, func(instance *sim.Instance) bool {
		return slices.ContainsFunc(decided[*pb.Decision_CreateClaim](r), func(d decision) bool {
			return d.GetCreateClaim().Move != 0 && d.GetCreateClaim().Claim.Name == instance.Claim
		})
	})
}

func (r *run) priceAt(at time.Duration) int64 {
	until := where(r.Fleet, func(size sim.FleetSize) bool { return size.At <= at })
	return until[len(until)-1].PriceMicros
}

func (r *run) bookedMicros() (booked int64) {
	for _, d := range decided[*pb.Decision_SettleMove](r) {
		booked += d.GetSettleMove().ObtainedMicros
	}
	return booked
}

// playCountingRepeats also returns how many evictions were of pods made in place of evicted ones. Demand must be constant.
func playCountingRepeats(t *testing.T, given *scenario.Scenario) (r *run, repeats int) {
	t.Helper()
	r = begin(t, given)
	r.sim.RunUntil(time.Second)
	original := map[apiserver.Key]bool{}
	for _, pod := range r.sim.Cluster.Pods.List() {
		original[apiserver.KeyOf(pod)] = true
	}
	r.finish()
	return r, len(where(r.Evictions, func(e sim.Eviction) bool { return !original[e.Pod] }))
}

func TestSteadyDemandEndsNoDearerThanWithWhenEmpty(t *testing.T) {
	withSeeds(t, "testdata/living/steady.yaml", func(t *testing.T, given *scenario.Scenario) {
		r, repeats := playCountingRepeats(t, given)
		equal(t, "pods evicted twice, and pending", []int{repeats, len(r.Pending)}, "[0 0]")
		within(t, "the price at the end", r.PriceMicros(), 1, play(t, whenEmpty(t, given)).PriceMicros())
	})
}

func TestAWiggleIsRiddenOut(t *testing.T) {
	r := play(t, load(t, "living/wiggle"))
	within(t, "launches", len(r.Launches), 1, 70)
	within(t, "evictions", len(r.Evictions), 0, 100)
	within(t, "the bill", r.SpentMicros(), 1, 62_350_000)
}

func TestAnUnrelatedPodSetsOffNoChurn(t *testing.T) {
	r := play(t, load(t, "living/called-off"))
	within(t, "launches", len(r.Launches), 1, 4)
	within(t, "evictions", len(r.Evictions), 1, 2)
}

func TestAMoveWhoseRoomIsTakenIsPlannedAgain(t *testing.T) {
	given := eager(load(t, "living/called-off"))
	// Its node must stay, to have the spare core.
	deploymentOf(t, given, "other").Spec.Template.Annotations = map[string]string{api.AnnotationDoNotDisrupt: "true"}
	r := play(t, given)
	move := only(t, "moves", decided[*pb.Decision_StartMove](r)).GetStartMove()
	equal(t, "replacements planned, and bought", []int{len(move.Replacements), len(r.replacements())}, "[1 2]")
	equal(t, "left, evicted and pending", fmt.Sprint(r.left(), r.evicted(), len(r.Pending)), "[s4 s4 s4] [big small] 0")
	equal(t, "the saving booked", r.bookedMicros(), "190000")
}

func TestBookedSavingsAddUpToTheFallInPrice(t *testing.T) {
	for moves, given := range map[int]*scenario.Scenario{1: load(t, "living/saving-counted-twice"), 2: eager(load(t, "living/saving-counted-twice"))} {
		r := play(t, given)
		equal(t, "moves, the fall in price, and the savings booked",
			fmt.Sprint(len(r.replacements()), r.priceAt(9*time.Minute)-r.PriceMicros(), r.bookedMicros()), fmt.Sprint(moves, 459_000, 459_000))
	}
}

func TestARolloutIsLeftAlone(t *testing.T) {
	const start = 20 * time.Minute
	r := begin(t, load(t, "living/rollout-churn"))
	r.sim.RunUntil(start - time.Second)
	old := r.sim.Cluster.Pods.List()
	r.finish()
	var end time.Duration
	for _, pod := range old {
		end = max(end, r.gone[pod.Name])
	}
	within(t, "the rollout's end", end, start+time.Minute, start+20*time.Minute)
	equal(t, "evictions in it", where(r.Evictions, func(e sim.Eviction) bool { return e.At <= end }), "[]")
	equal(t, "replacements that lasted under ten minutes", typesOf(where(r.replacements(), func(instance *sim.Instance) bool {
		return instance.Stopped != 0 && instance.Stopped-instance.Launched < 10*time.Minute
	})), "[]")
	within(t, "the price at the end", r.PriceMicros(), 1, r.priceAt(start-time.Second)*11/10)
}

func TestShortProtectedJobsDoNotHoldEveryNode(t *testing.T) {
	withSeeds(t, "testdata/living/protected-jobs.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		equal(t, "most nodes and evictions", []int{r.mostInstances(), len(r.Evictions)}, "[4 0]")
		within(t, "the price after two hours", r.priceAt(2*time.Hour), 400_000, 800_000)
	})
}

func TestHostnameSpreadLetsNodesGo(t *testing.T) {
	withSeeds(t, "testdata/living/hostname-spread-shrink.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		equal(t, "launched, left and pending", []int{len(r.Launches), len(r.left()), len(r.Pending)}, "[5 3 0]")
	})
}

// withDip takes the 200 pods down to 80 for a while, in place of their rollout.
func withDip(t *testing.T, length time.Duration) *scenario.Scenario {
	t.Helper()
	given := load(t, "living/rollout-churn")
	scale := func(at time.Duration, replicas int32) scenario.Step {
		return scenario.Step{At: at, Scale: &scenario.Scale{Object: "deployment/web", Replicas: &replicas}}
	}
	given.Timeline = []scenario.Step{scale(20*time.Minute, 80), scale(20*time.Minute+length, 200)}
	return given
}

func (r *run) steeredNodes() int {
	return len(where(r.sim.Cluster.Nodes.List(), func(node *corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == "karp.sh/surplus" })
	}))
}

func TestAPassingDipMovesNoPod(t *testing.T) {
	r := begin(t, withDip(t, 55*time.Second))
	r.sim.RunUntil(20*time.Minute + 50*time.Second)
	within(t, "nodes steered away from in the dip", r.steeredNodes(), 10, 15)
	r.finish()
	equal(t, "evictions", len(r.Evictions), "0")
	within(t, "nodes steered away from after it", r.steeredNodes(), 0, 1)
}

func TestAPriceOfZeroTakesASavingAtOnce(t *testing.T) {
	r := play(t, eager(withDip(t, time.Hour)))
	within(t, "the first move of pods", first(t, "moves of pods", where(decided[*pb.Decision_StartMove](r), func(d decision) bool {
		return len(d.GetStartMove().Pods) > 0
	})).at, 20*time.Minute, 20*time.Minute+30*time.Second)
	equal(t, "nodes steered away from", len(because(r.decisions, pb.Reason_CODE_SURPLUS)), "0")
}

func TestALargeSavingIsTakenWithinMinutes(t *testing.T) {
	r := play(t, withDip(t, time.Hour))
	within(t, "the price after ten minutes, of $10/h", r.priceAt(30*time.Minute), 4_000_000, 5_500_000)
}

func TestASlowDeclineIsFollowed(t *testing.T) {
	given := load(t, "living/trickle")
	given.Duration, given.Timeline[0].Every, given.Timeline[0].Times, given.Timeline[0].Scale.By = 5*time.Hour, 6*time.Minute, 50, -1
	r := play(t, given)
	within(t, "the price after three hours, when the pods need $1.50/h", r.priceAt(3*time.Hour), 1_500_000, 1_900_000)
}

func TestRoomInAnotherPoolLetsAReplacementGo(t *testing.T) {
	r := play(t, load(t, "living/two-pools"))
	equal(t, "replacements, and what is left", fmt.Sprint(typesOf(r.replacements()), r.left()), "[s2] [s8]")
}

func TestAPoolCanHaveItsOwnPrice(t *testing.T) {
	given := withDip(t, time.Hour)
	objectOf[*api.NodePool](t, given).Annotations = map[string]string{api.AnnotationEvictionPrice: "5"}
	r := play(t, given)
	equal(t, "evictions", len(r.Evictions), "0")
	first(t, "nodes kept until their move has paid", because(decided[*pb.Decision_Keep](r), pb.Reason_CODE_NOT_PAID_YET))
}
