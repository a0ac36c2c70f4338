package cases

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

const (
	plainCatalog = "\ncatalog: TESTDATA/catalog.yaml"
	staticGate   = "\nsettings: {StaticCapacity: true}" + plainCatalog
	wholeBudget  = "disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%}]}"
	scaledDown   = pb.RemovalReason_REMOVAL_REASON_SCALED_DOWN
)

// fixedPool is a static pool. Its further keys default to a budget that holds nothing back.
func fixedPool(replicas int, spec string) poolText {
	return poolText{name: "fixed", capacityTypes: "on-demand", spec: fmt.Sprintf("replicas: %d, %s", replicas, cmp.Or(spec, wholeBudget))}
}

// driftsAt is a step that changes a pool's template.
func (p poolText) driftsAt(at string) string {
	p.labels = "version: two"
	return "\n  - {at: " + at + ", apply: [" + p.String() + "]}"
}

func appInZone(name, zone string, replicas int, cpu string) appText {
	a := app(name, replicas, cpu)
	a.podSpec = "nodeSelector: {topology.kubernetes.io/zone: " + zone + "}"
	return a
}

func undisturbed(a appText) string {
	return strings.Replace(a.String(), "template: {metadata: {", `template: {metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}, `, 1)
}

func (r *run) claimsMade() int { return len(decided[*pb.Decision_CreateClaim](r)) }

// fewestInstances is the least that ran at any time after one.
func (r *run) fewestInstances(after time.Duration) int {
	sizes := where(r.Fleet, func(size sim.FleetSize) bool { return size.At > after })
	return slices.MinFunc(sizes, func(a, b sim.FleetSize) int { return a.Instances - b.Instances }).Instances
}

func TestAStaticPoolKeepsItsReplicasWithoutPods(t *testing.T) {
	pool := fixedPool(3, "")
	pool.annotations = `karp.sh/min-size: "nodes=5", karp.sh/eviction-price: "0.05"`
	r := play(t, compose(t, "duration: 2h"+staticGate, pool.String(), daemonText("3")))
	equal(t, "the cheapest type that holds the daemon", r.launched(), "[s4 s4 s4]")
	equal(t, "nodes left", r.leftBy(launchZone), "map[a:1 b:1 c:1]")
	equal(t, "steered nodes", r.steeredNodes(), "0")
	equal(t, "the condition", r.poolCondition(model.ConditionReplicasReady).Status, "True")
	for _, claim := range r.Cluster.Claims.List() {
		equal(t, "Consolidatable", meta.FindStatusCondition(claim.Status.Conditions, model.ConditionConsolidatable), "nil")
	}
	mentions(t, "the explanation", r.explained("node", r.Launches[0].Node, time.Hour), "the pool is static")
	r.redactsAlike()
}

func TestAStaticPoolWithItsGateOffSaysWhyItLaunchesNothing(t *testing.T) {
	r := play(t, compose(t, "duration: 10m"+plainCatalog, fixedPool(3, "").String(), app("web", 1, "1").String()))
	equal(t, "claims", r.claimsMade(), "0")
	mentions(t, "Ready", r.poolCondition(model.ConditionReady).Message, "StaticCapacity")
	mentions(t, "the pod's Event", r.said("FailedScheduling"), "StaticCapacity")
}

func TestPodsUseAStaticPoolButNeverGrowIt(t *testing.T) {
	r := play(t, compose(t, "duration: 20m"+staticGate, fixedPool(2, "").String(), app("web", 3, "1500m").String()))
	equal(t, "launches, running and pending pods", []int{len(r.Launches), r.running(), len(r.Pending)}, "[2 2 1]")
	first(t, "refusals", because(decided[*pb.Decision_Refuse](r), pb.Reason_CODE_STATIC_POOL))
}

func TestPodsWaitForStaticNodesThatAreStarting(t *testing.T) {
	r := play(t, compose(t, "duration: 20m"+staticGate, fixedPool(2, "").String(), poolText{name: "flex", capacityTypes: "on-demand"}.String(), app("web", 3, "1500m").String()))
	equal(t, "launches and nodes", fmt.Sprint(len(r.Launches), r.leftBy(poolOf)), "3 map[fixed:2 flex:1]")
}

func TestConsolidationFillsStaticNodesAndBuysNone(t *testing.T) {
	flex := poolText{name: "flex", capacityTypes: "on-demand", requirements: ofTypes("s8"), spec: "weight: 10"}
	r := begin(t, compose(t, "duration: 3h\ntimeline:\n  - {at: 1h, scale: {object: nodepool/fixed, replicas: 1}}"+staticGate,
		fixedPool(0, "").String(), flex.String(), app("web", 1, "1").String()))
	r.sim.RunUntil(59 * time.Minute)
	equal(t, "claims while the cheaper pool has no replicas", r.claimsMade(), "1")
	equal(t, "nodes", r.finish().leftBy(poolOf), "map[fixed:1]")
}

func TestAStaticPoolStopsAtItsLimit(t *testing.T) {
	r := play(t, compose(t, "duration: 10m"+staticGate, fixedPool(1_000_000_000, "limits: {nodes: 2}").String()))
	equal(t, "claims", r.claimsMade(), "2")
	equal(t, "the condition", r.poolCondition(model.ConditionReplicasReady).Reason, "CannotLaunch")
	mentions(t, "its message", r.poolCondition(model.ConditionReplicasReady).Message, "limit")
}

func TestAStaticPoolScalesDownInOrder(t *testing.T) {
	given := compose(t, `duration: 40m
timeline:
  - {at: 10m, scale: {object: nodepool/fixed, replicas: 2}}
  - {at: 20m, scale: {object: nodepool/fixed, replicas: 1}}
  - {at: 30m, scale: {object: nodepool/fixed, replicas: 0}}`+staticGate,
		fixedPool(3, `disruption: {consolidateAfter: 0s, budgets: [{nodes: "0"}]}`).String(), undisturbed(appInZone("precious", "c", 1, "1")), appInZone("busy", "b", 3, "100m").String())
	r := begin(t, given)
	r.sim.RunUntil(5 * time.Minute)
	r.editClaims(func(claim *api.NodeClaim) { claim.Annotations["karpenter.sh/do-not-disrupt"] = "true" })
	r.finish()
	var zones []string
	for _, instance := range r.Terminations {
		zones = append(zones, instance.Offering.Zone)
	}
	equal(t, "the empty node, and then the busy one", zones, "[a b]")
	equal(t, "claims deleted, the last of which its pod holds", len(r.removals(scaledDown)), "3")
	equal(t, "evictions", r.evicted(), "[busy busy busy]")
}

func TestAStaticPoolGivesUpTheNodeThatCostsLeast(t *testing.T) {
	r := play(t, compose(t, "duration: 20m\ntimeline:\n  - {at: 10m, scale: {object: nodepool/fixed, replicas: 2}}"+staticGate, fixedPool(3, "").String(),
		appInZone("one", "a", 2, "100m").String(), appInZone("two", "b", 1, "100m").String(), appInZone("three", "c", 3, "100m").String()))
	equal(t, "nodes", r.leftBy(launchZone), "map[a:1 c:1]")
}

func TestAStaticPoolStaysBalanced(t *testing.T) {
	pool := fixedPool(7, "")
	pool.requirements = "{key: topology.kubernetes.io/zone, operator: NotIn, values: [a]}"
	r := begin(t, compose(t, "duration: 20m\ntimeline:\n  - {at: 10m, scale: {object: nodepool/fixed, replicas: 4}}"+staticGate, pool.String()))
	r.sim.RunUntil(9 * time.Minute)
	equal(t, "nodes", r.finish().leftBy(launchZone), "map[b:2 c:2]")
	equal(t, "launches", len(r.Launches), "7")
}

func TestAStaticPoolLeavesOutAZoneThatFails(t *testing.T) {
	for name, world := range map[string]string{
		"sold out":         "world: {cloud: {shortages: [{zone: a}]}}",
		"nodes never join": "world: {nodes: [{zone: a, neverJoins: true}]}",
	} {
		t.Run(name, func(t *testing.T) {
			r := play(t, compose(t, "duration: 1h\n"+world+staticGate, fixedPool(6, "").String()))
			equal(t, "claims and nodes", fmt.Sprint(r.claimsMade(), r.leftBy(launchZone)), "8 map[b:3 c:3]")
		})
	}
}

func TestAStaticPoolBacksOffWithoutCapacity(t *testing.T) {
	r := begin(t, compose(t, "duration: 150m\nworld: {cloud: {shortages: [{until: 2h}]}}"+staticGate, fixedPool(30, "").String()))
	r.sim.RunUntil(119 * time.Minute)
	within(t, "claims in two hours, after two rounds of thirty", r.claimsMade()-60, 5, 20)
	condition := r.poolCondition(model.ConditionReplicasReady)
	equal(t, "the condition", fmt.Sprint(condition.Status, " ", condition.Reason), "False BackingOff")
	mentions(t, "its message", condition.Message, "come to nothing")
	equal(t, "nodes once there is capacity", r.finish().leftBy(launchZone), "map[a:10 b:10 c:10]")
}

func TestAStaticPoolBacksOffWhenNodesNeverJoin(t *testing.T) {
	r := play(t, compose(t, "duration: 4h\nworld: {nodes: [{neverJoins: true}]}"+staticGate, fixedPool(10, "").String()))
	within(t, "launches: two rounds, and then one at a time", len(r.Launches), 21, 32)
}

func TestStaticDriftIsOneForOneWithinTheLimit(t *testing.T) {
	for limit, want := range map[int]string{3: "2 3", 4: "3 4", 10: "3 6"} {
		t.Run(fmt.Sprint("limit ", limit), func(t *testing.T) {
			pool := fixedPool(3, fmt.Sprintf("limits: {nodes: %d}, %s", limit, wholeBudget))
			r := play(t, compose(t, "duration: 40m\ntimeline:"+pool.driftsAt("10m")+staticGate, pool.String()))
			equal(t, "launches, replaced and left", fmt.Sprint(len(r.Launches), r.rolled(), r.leftBy(launchZone)), "6 3 map[a:1 b:1 c:1]")
			equal(t, "fewest and most instances", fmt.Sprint(r.fewestInstances(10*time.Minute), r.mostInstances()), want)
		})
	}
}

func TestStaticDriftKeepsPodsUpAndHeedsTheBudget(t *testing.T) {
	for _, limit := range []int{3, 10} {
		t.Run(fmt.Sprint("limit ", limit), func(t *testing.T) {
			pool := fixedPool(3, fmt.Sprintf(`limits: {nodes: %d}, disruption: {consolidateAfter: 0s, budgets: [{nodes: "1"}]}`, limit))
			r, up := playWatched(t, compose(t, "duration: 1h\ntimeline:"+pool.driftsAt("10m")+staticGate, pool.String(), app("web", 3, "1500m").String()))
			equal(t, "launches, replaced, evictions, running and fewest ready", []int{len(r.Launches), r.rolled(), len(r.Evictions), r.running(), up.fewest["web"]}, "[6 3 3 3 2]")
			equal(t, "most instances and steered nodes", []int{r.mostInstances(), r.steered()}, fmt.Sprint([]int{min(limit, 4), 0}))
		})
	}
}

func TestAScaleDownCallsOffAStaticRoll(t *testing.T) {
	pool := fixedPool(3, "")
	r := play(t, compose(t, "duration: 40m\nworld: {boot: 3m}\ntimeline:"+pool.driftsAt("10m")+"\n  - {at: 11m, scale: {object: nodepool/fixed, replicas: 1}}"+staticGate, pool.String()))
	equal(t, "nodes left, and replaced", []int{len(r.left()), r.rolled()}, "[1 1]")
	within(t, "the last scale-down", r.removals(scaledDown)[4].at, 11*time.Minute, 11*time.Minute+10*time.Second)
}

func TestAStaticClaimIsReplacedAsSoonAsItIsDeleting(t *testing.T) {
	for name, c := range map[string]struct {
		step, expireAfter string
		why               pb.RemovalReason
	}{
		"interrupted": {"\ntimeline:\n  - {at: 10m, interrupt: {notice: maintenance}}", "Never", pb.RemovalReason_REMOVAL_REASON_INTERRUPTED},
		"expired":     {"", "10m", pb.RemovalReason_REMOVAL_REASON_EXPIRED},
	} {
		t.Run(name, func(t *testing.T) {
			pool := strings.Replace(fixedPool(1, "").String(), "spec: {nodeClassRef", "spec: {expireAfter: "+c.expireAfter+", nodeClassRef", 1)
			r := play(t, compose(t, "duration: 15m"+c.step+staticGate, pool, undisturbed(app("web", 1, "1"))))
			deleted, made := only(t, "removals", r.removals(c.why)).at, decided[*pb.Decision_CreateClaim](r)
			equal(t, "claims, and nodes while the pod holds the old one", []int{len(made), len(r.left())}, "[2 2]")
			within(t, "the second claim", made[1].at, deleted, deleted+2*time.Second)
		})
	}
}

func TestAStaticPoolIsNotDoubledByACrash(t *testing.T) {
	for _, loseLog := range []bool{false, true} {
		r := play(t, compose(t, fmt.Sprintf(`duration: 30m
timeline:
  - {at: 1m, restart: {afterLaunch: true, loseLog: %t}}
  - {at: 2m, scale: {object: nodepool/fixed, replicas: 5}}`, loseLog)+staticGate, fixedPool(0, "").String()))
		equal(t, "launches and terminations", []int{len(r.Launches), len(r.Terminations)}, "[5 0]")
	}
}

func TestAStaticPoolComesToItsReplicasThroughFaults(t *testing.T) {
	faults := []sim.Fault{sim.Refuse, sim.LoseRequest, sim.LoseReply, sim.CrashBefore, sim.CrashAfter, sim.ArriveLate}
	for seed := range uint64(3) {
		pool := fixedPool(3, "limits: {nodes: 6}, "+wholeBudget)
		given := compose(t, "duration: 90m\ntimeline:"+pool.driftsAt("10m")+`
  - {at: 12m, scale: {object: nodepool/fixed, replicas: 5}}
  - {at: 20m, scale: {object: nodepool/fixed, replicas: 4}}`+staticGate, pool.String(), app("web", 3, "1").String())
		random, calm := rand.New(rand.NewPCG(seed, 0)), false
		s := must(sim.New(t.Context(), given, sim.Options{LogDir: t.TempDir(), Hooks: sim.Hooks{Call: func(apiserver.Call) sim.Fault {
			if calm || random.IntN(10) > 0 {
				return sim.NoFault
			}
			return faults[random.IntN(len(faults))]
		}}}))(t)
		s.RunUntil(30 * time.Minute)
		calm = true
		s.RunUntil(given.Duration)
		r := &run{Result: must(s.Finish())(t)}
		versions := map[string]int{}
		for _, node := range r.Cluster.Nodes.List() {
			versions[node.Labels["version"]]++
		}
		equal(t, fmt.Sprint("seed ", seed, ": instances, nodes and running pods"), fmt.Sprint(len(r.left()), versions, r.running()), "4 map[two:4] 3")
		within(t, "most instances", r.mostInstances(), 4, 6)
		within(t, "launches", len(r.Launches), 7, 10)
	}
}

func TestKarpentersStaticNodesAreAdopted(t *testing.T) {
	r := begin(t, compose(t, "duration: 1h"+staticGate, fixedPool(3, "").String()))
	r.sim.RunUntil(10 * time.Minute)
	r.handOver()
	equal(t, "launches and terminations", []int{len(r.finish().Launches), len(r.Terminations)}, "[3 0]")
}

func TestAStaticRollThatIsCutShortUsesItsReplacements(t *testing.T) {
	for name, cut := range map[string]func(*run){
		"by a handover": (*run).handOver,
		"by a crash":    func(r *run) { r.sim.Do(&scenario.Step{Restart: &scenario.Restart{}}) },
	} {
		t.Run(name, func(t *testing.T) {
			pool := fixedPool(3, "")
			r := begin(t, compose(t, "duration: 40m\nworld: {boot: 3m}\ntimeline:"+pool.driftsAt("10m")+staticGate, pool.String()))
			r.sim.RunUntil(11 * time.Minute)
			cut(r)
			r.finish()
			equal(t, "launches, replaced, scaled down and left", []int{len(r.Launches), r.rolled(), len(r.removals(scaledDown)), len(r.left())}, "[6 3 0 3]")
			within(t, "the first to go", r.Terminations[0].Stopped, 13*time.Minute, 15*time.Minute)
		})
	}
}

func TestAShadowProposesEachChangeOfAStaticPoolOnce(t *testing.T) {
	led := play(t, compose(t, "duration: 5m"+staticGate, fixedPool(3, "").String()))
	var objects []metav1.Object
	objects = append(objects, led.Cluster.NodeClasses.List()[0], led.Cluster.Pools.List()[0])
	for _, claim := range led.Cluster.Claims.List() {
		objects = append(objects, claim, led.Cluster.Nodes.Named(claim.Status.NodeName))
	}
	given := compose(t, `duration: 3h
shadow: true
timeline:
  - {at: 10m, scale: {object: nodepool/fixed, replicas: 5}}
  - {at: 1h, scale: {object: nodepool/fixed, replicas: 2}}`+staticGate, fixedPool(3, "").String())
	given.Manifests = scenario.Objects(objects...)
	var proposed []string
	must(sim.Run(t.Context(), given, sim.Options{LogDir: t.TempDir(), Hooks: sim.Hooks{Event: func(event *pb.Event) {
		if d := event.GetProposal(); d != nil {
			mentions(t, "a proposal", describe.Reasons(d.Reasons), "the pool is static")
			proposed = append(proposed, fmt.Sprintf("%T", d.Kind))
		}
	}}}))(t)
	equal(t, "proposals", strings.ReplaceAll(strings.Join(proposed, " "), "*pb.Decision_", ""), "CreateClaim CreateClaim StartMove")
}

func TestStaticClaimsDoNotNameOverlays(t *testing.T) {
	overlay := `{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: all}, spec: {requirements: [], priceAdjustment: "-10%", capacity: {example.com/fuse: "1"}}}`
	r := play(t, compose(t, "duration: 5m\nsettings: {StaticCapacity: true, NodeOverlay: true}"+plainCatalog, fixedPool(1, "").String(), overlay))
	claim := only(t, "claims", decided[*pb.Decision_CreateClaim](r)).GetCreateClaim().Claim
	equal(t, "the planned price, and the annotations", fmt.Sprint(claim.Planned.PriceMicros, claim.PriceOverlaid, claim.CapacityOverlaid), "90000 false false")
}
