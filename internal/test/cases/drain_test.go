package cases

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

const smallCatalog = "\ncatalog: TESTDATA/catalog.yaml"

func TestAPoolAtItsLimitLeavesNoPodDown(t *testing.T) {
	withSeeds(t, "testdata/harm/limit-deadlock.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		equal(t, "evictions, pending pods and most instances", []int{len(r.Evictions), len(r.Pending), r.mostInstances()}, "[0 0 2]")
		mentions(t, "the explanation", r.explained("node", r.Launches[0].Node, 3*time.Hour), "expireAfter", "limit on cpu", "7 pods would be down", "default/web allows 1")
	})
}

func TestAPoolAtItsLimitRollsOneNodeAtATime(t *testing.T) {
	for _, cause := range []string{"expiry", "drift"} {
		given := load(t, "harm/limit-deadlock")
		objectOf[*policyv1.PodDisruptionBudget](t, given).Spec.MaxUnavailable = new(intstr.FromString("50%"))
		if given.Duration = 100 * time.Minute; cause == "drift" {
			given.Duration, given.Timeline = 50*time.Minute, []scenario.Step{{At: 10 * time.Minute, NewImage: true}}
		}
		r, up := playWatched(t, given)
		equal(t, "after "+cause+": launches, pending pods, most instances and fewest ready pods", []int{len(r.Launches), len(r.Pending), r.mostInstances(), up.fewest["web"]}, "[4 0 2 7]")
		equal(t, "nodes that went first", len(because(decided[*pb.Decision_StartMove](r), pb.Reason_CODE_TERMINATES_FIRST)), "2")
	}
}

func TestADrainThatCannotEndEvictsNoPodWithNowhereToGo(t *testing.T) {
	given := load(t, "harm/limit-deadlock")
	given.Duration, given.Timeline = 50*time.Minute, []scenario.Step{{At: 10 * time.Minute, DeleteClaims: &scenario.Nodes{First: 1}}}
	r := play(t, given)
	equal(t, "evictions and pending pods", []int{len(r.Evictions), len(r.Pending)}, "[0 0]")
	mentions(t, "the wait", r.whyItWaits(pb.Reason_CODE_POD_BUDGET_TOO_SMALL), "nowhere to go", "limit on cpu")
}

func TestNoServiceLosesItsLastReadyPod(t *testing.T) {
	withSeeds(t, "testdata/harm/last-replica-downtime.yaml", func(t *testing.T, given *scenario.Scenario) {
		r, up := playWatched(t, given)
		r.replacedOnce()
		equal(t, "services that were down, and pods at the end", fmt.Sprint(up.down, r.Cluster.Pods.Len()), "[] 3")
		mentions(t, "the explanation", r.explained("node", r.Launches[0].Node, given.Duration), "is the last ready one of Deployment default/pair", "waits for its successor")
		r.redactsAlike()

		given.Settings = nil
		_, up = playWatched(t, given)
		equal(t, "services that were down without start-before-evict", up.down, "[solo]")

		given.Settings = scenario.Settings{"last-replica-timeout": "0s"}
		_, up = playWatched(t, given)
		equal(t, "services that were down with no wait", len(up.down), "2")
	})
}

func TestReplicasOnTwoNodesThatGoTogetherTakeTurns(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		web := appText{kind: kind, name: "web", replicas: 2, cpu: "1500m", spec: map[string]string{"StatefulSet": "podManagementPolicy: Parallel"}[kind]}
		r, up := playWatched(t, compose(t, "duration: 30m\nworld: {pods: [{name: web, readyAfter: 40s}]}\ntimeline: [{at: 10m, deleteClaims: {}}]"+smallCatalog,
			poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s2")}.String(), web.String()))
		equal(t, kind+": outages, evictions and nodes left", fmt.Sprint(up.down, len(r.Evictions), r.left()), "[] 2 [s2 s2]")
	}
}

func TestTheLastReplicaWaitsOnlyForItsTimeOut(t *testing.T) {
	given := load(t, "harm/last-replica-downtime")
	given.Duration, given.World.Pods[0].ReadyAfter, given.Settings = 90*time.Minute, 30*time.Minute, scenario.Settings{"last-replica-timeout": "5m"}
	given.Timeline[0].At = 40 * time.Minute
	pair := where(play(t, given).Evictions, func(e sim.Eviction) bool { return workloadOf(e.Pod) == "pair" })
	within(t, "the time between the pair's evictions", pair[1].At-pair[0].At, 5*time.Minute, 5*time.Minute+10*time.Second)
}

func TestTheLastReplicaLeavesASpotNodeInTime(t *testing.T) {
	r := play(t, compose(t, "duration: 30m\nworld: {pods: [{name: web, readyAfter: 5m}]}\ntimeline: [{at: 10m, interrupt: {}}]\ncatalog: TESTDATA/catalog-spot.yaml",
		poolText{name: "default", capacityTypes: "spot"}.String(), app("web", 2, "500m").String()))
	within(t, "the second eviction, a grace period before the instance ends", r.Evictions[1].At, 11*time.Minute+25*time.Second, 11*time.Minute+31*time.Second)
}

func TestALoneReplicaIsMovedWithNoOutageWhateverElseHappens(t *testing.T) {
	for name, step := range map[string]scenario.Step{
		"a crash":    {Restart: &scenario.Restart{DownFor: 2 * time.Minute}},
		"a lost log": {Restart: &scenario.Restart{LoseLog: true}},
		"a rollout":  {Rollout: "deployment/solo"},
		"an HPA":     {Scale: &scenario.Scale{Object: "deployment/solo", Replicas: new(int32(2))}},
	} {
		t.Run(name, func(t *testing.T) {
			r := begin(t, load(t, "harm/last-replica-downtime"))
			up := r.watchUptime(0)
			for len(decided[*pb.Decision_Detach](r)) == 0 && r.sim.Clock.Elapsed() < r.given.Duration {
				r.sim.RunUntil(r.sim.Clock.Elapsed() + time.Second)
			}
			r.sim.Do(&step)
			r.finish().replacedOnce()
			solo := where(r.Cluster.Pods.List(), func(pod *apiserver.Pod) bool { return pod.Labels["app"] == "solo" })
			wanted := *r.Cluster.Deployments.Get(apiserver.Key{Namespace: "default", Name: "solo"}).Spec.Replicas
			equal(t, "outages, and pods over the Deployment's replicas", fmt.Sprint(up.down, len(solo)-int(wanted)), "[] 0")
		})
	}
}

func TestADeploymentThatNeverRunsTwoPodsIsNotMadeTo(t *testing.T) {
	for _, strategy := range []appsv1.DeploymentStrategy{
		{Type: appsv1.RecreateDeploymentStrategyType},
		{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}},
	} {
		given := load(t, "harm/last-replica-downtime")
		deploymentOf(t, given, "solo").Spec.Strategy = strategy
		r, up := playWatched(t, given)
		r.replacedOnce()
		equal(t, "services that were down", up.down, "[solo]")
	}
}

func TestAMoveWaitsAsLongAsItsNodesMayBoot(t *testing.T) {
	withSeeds(t, "testdata/harm/slow-boot.yaml", func(t *testing.T, given *scenario.Scenario) {
		given.Duration = 4 * time.Hour
		r := play(t, given)
		equal(t, "launches, and drifted nodes removed", []int{len(r.Launches), len(r.removals(pb.RemovalReason_REMOVAL_REASON_DRIFTED))}, "[4 2]")
	})
}

func TestNoNodeGoesFirstWhileOtherPodsWouldTakeItsRoom(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s4"), spec: "limits: {cpu: 8}"}
	r := play(t, compose(t, "duration: 1h\ntimeline: [{at: 5m, scale: {object: deployment/big, replicas: 2}}, {at: 10m, newImage: true}]"+smallCatalog,
		pool.String(), app("web", 8, "1").String(), app("big", 0, "4").String()))
	equal(t, "evictions", len(r.Evictions), "0")
	mentions(t, "the explanation", r.explained("node", r.Launches[0].Node, time.Hour), "would take the room")
}

func TestNoSpareNodeWaitsForEverOnABrokenBudget(t *testing.T) {
	r := play(t, load(t, "harm/broken-budget"))
	equal(t, "the price while the budget may yet mend, once it has been broken for long, and at the end",
		[]int64{r.priceAt(25 * time.Minute), r.priceAt(40 * time.Minute), r.PriceMicros()}, "[200000 100000 100000]")
	within(t, "the eviction", only(t, "evictions", r.Evictions).At, 65*time.Minute, 67*time.Minute)
	equal(t, "running pods", r.running(), "1")
}

func TestASpotWarningBuysANodeInSpiteOfABrokenBudget(t *testing.T) {
	given := load(t, "harm/broken-budget")
	given.Timeline = []scenario.Step{{At: 40 * time.Minute, Interrupt: &scenario.Interruption{}}}
	given.Duration = 42 * time.Minute
	replacement := first(t, "replacements", play(t, given).Launches[1:])
	within(t, "the replacement is ready", replacement.Ready, 40*time.Minute, 42*time.Minute)
}
