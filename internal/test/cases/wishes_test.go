package cases

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/cli/lint"
	"github.com/karp-sh/karp/internal/cli/plan"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

const spotCatalog = "\ncatalog: TESTDATA/catalog-spot.yaml"

// leftBy counts the instances that still run.
func (r *run) leftBy(key func(*sim.Instance) string) map[string]int {
	counts := map[string]int{}
	for _, instance := range r.Launches {
		if instance.Stopped == 0 {
			counts[key(instance)]++
		}
	}
	return counts
}

func poolOf(i *sim.Instance) string     { return i.Pool }
func launchZone(i *sim.Instance) string { return i.Offering.Zone }
func capacityTypeOf(i *sim.Instance) string {
	return strings.TrimPrefix(i.Offering.CapacityType.String(), "CAPACITY_TYPE_")
}

func TestWorkStaysInTheHeavierPool(t *testing.T) {
	withSeeds(t, "testdata/harm/preferred-pool-drained.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		equal(t, "launches, evictions and nodes", fmt.Sprint(len(r.Launches), len(r.Evictions), r.leftBy(poolOf)), "4 0 map[prepaid:4]")
		mentions(t, "the explanation", r.explained("node", r.Launches[0].Node, time.Hour), "NodePool flex, which has a lower weight")
	})
}

func TestWorkReturnsToAHeavierPoolThatHasRoomAgain(t *testing.T) {
	heavy := poolText{name: "prepaid", capacityTypes: "on-demand", requirements: ofTypes("s4"), spec: "weight: 50, limits: {cpu: 8}"}
	r := play(t, compose(t, "duration: 3h\ntimeline:\n  - {at: 5m, scale: {object: deployment/late, replicas: 3}}\n  - {at: 30m, scale: {object: deployment/early, replicas: 0}}"+spotCatalog,
		heavy.String(), poolText{name: "flex", capacityTypes: "spot", requirements: ofTypes("s4")}.String(), app("early", 2, "3500m").String(), app("late", 0, "3500m").String()))
	kinds, _ := r.findings()
	equal(t, "nodes, evictions and findings", fmt.Sprint(r.leftBy(poolOf), len(r.Evictions), kinds), "map[flex:1 prepaid:2] 2 []")
}

func builtinCluster(t *testing.T, stdin string, names ...string) *plan.Cluster {
	t.Helper()
	cluster, _ := input{files: names, stdin: stdin}.load(t)
	return cluster
}

func TestSpotIsSpreadOverTypesAndZones(t *testing.T) {
	const cheapest = 0.5928
	result := must(builtinCluster(t, "", "harm/one-basket").Plan(catalog.Builtin(), settings.Default()))(t)
	pods := map[string]int{}
	for _, node := range result.Nodes {
		pods[node.InstanceType+" "+node.Zone] += len(node.Pods)
	}
	within(t, "pairs of type and zone", len(pods), 3, 480)
	within(t, "pods on the fullest", slices.Max(slices.Collect(maps.Values(pods))), 1, 240)
	within(t, "the price", result.PricePerHour, cheapest, cheapest*1.05)
}

func TestOneLargeSpotNodeIsSplitOnlyIfThatIsCheap(t *testing.T) {
	for small, want := range map[string]string{"0.102": "map[a:1 b:1 c:1]", "0.11": "map[a:1]"} {
		r := play(t, compose(t, `duration: 1h
catalog:
  - {name: large, onDemandUSD: 1, spotUSD: 0.3, zones: [a], allocatable: {cpu: 12, memory: 48Gi}}
  - {name: small, onDemandUSD: 1, spotUSD: `+small+`, zones: [a, b, c], allocatable: {cpu: 4, memory: 16Gi}}`,
			poolText{name: "default", capacityTypes: "spot"}.String(), app("web", 24, "500m").String()))
		equal(t, "zones where a third of the node costs "+small, r.leftBy(launchZone), want)
	}
}

func TestOnDemandIsSpreadOverZonesOneNodeAtATime(t *testing.T) {
	r := play(t, compose(t, "duration: 1h\ntimeline: [{at: 5m, every: 5m, times: 5, scale: {object: deployment/web, by: 1}}]"+smallCatalog,
		poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("s2")}.String(), app("web", 1, "2").String()))
	equal(t, "zones", r.leftBy(launchZone), "map[a:2 b:2 c:2]")
}

func TestANewerGenerationWinsWithinOnePercent(t *testing.T) {
	for price, want := range map[string]string{"0.1": "[new]", "0.1009": "[new]", "0.1011": "[early]"} {
		r := play(t, compose(t, `duration: 30m
catalog:
  - {name: early, onDemandUSD: 0.1, zones: [a], allocatable: {cpu: 2, memory: 8Gi}, labels: {karpenter.k8s.aws/instance-generation: 9}}
  - {name: new, onDemandUSD: `+price+`, zones: [a], allocatable: {cpu: 2, memory: 8Gi}, labels: {karpenter.k8s.aws/instance-generation: 10}}`,
			poolText{name: "default", capacityTypes: "on-demand"}.String(), app("web", 1, "1").String()))
		equal(t, "launches where the newer costs "+price, r.launched(), want)
	}
}

func TestAPoolKeepsItsShareOfOnDemand(t *testing.T) {
	plain := poolText{name: "default", capacityTypes: "spot, on-demand", requirements: ofTypes("s4")}
	shared := plain
	shared.annotations = `karp.sh/min-on-demand-percent: "30"`
	for name, c := range map[string]struct {
		pool           poolText
		timeline, want string
	}{
		"at launch":          {shared, "", "map[ON_DEMAND:3 SPOT:7]"},
		"after a scale-down": {shared, "{at: 20m, scale: {object: deployment/web, replicas: 3}}", "map[ON_DEMAND:1 SPOT:2]"},
		"when it is set":     {plain, "{at: 20m, apply: [" + shared.String() + "]}", "map[ON_DEMAND:3 SPOT:7]"},
	} {
		r := play(t, compose(t, "duration: 3h\ntimeline: ["+c.timeline+"]"+spotCatalog, c.pool.String(), app("web", 10, "3500m").String()))
		equal(t, "nodes "+name, r.leftBy(capacityTypeOf), c.want)
		within(t, "the last change "+name, r.Fleet[len(r.Fleet)-1].At, 0, time.Hour)
	}
}

func TestAPoolKeepsItsLeastSize(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand", annotations: `karp.sh/min-size: "cpu=8,nodes=2"`}
	r := play(t, compose(t, "duration: 3h\ntimeline:\n  - {at: 30m, deleteClaims: {first: 1}}\n  - {at: 1h, scale: {object: deployment/web, replicas: 12}}\n"+
		"  - {at: 90m, scale: {object: deployment/web, replicas: 0}}"+smallCatalog, pool.String(), app("web", 0, "1").String()))
	equal(t, "the price before any pod, after a deletion and at the end", []int64{r.priceAt(5 * time.Minute), r.priceAt(40 * time.Minute), r.PriceMicros()}, "[400000 400000 400000]")
	equal(t, "nodes left, and launches", fmt.Sprint(r.left(), len(r.Launches)), "[s4 s4] 4")
	kinds, _ := r.findings()
	equal(t, "findings", kinds, "[]")
	mentions(t, "the explanation", r.explained("node", r.Launches[0].Node, 20*time.Minute), "the pool keeps at least")
}

func TestALeastSizeKeepsToTheLimit(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand", annotations: `karp.sh/min-size: "nodes=5"`, spec: "limits: {cpu: 6}"}
	equal(t, "launches", play(t, compose(t, "duration: 1h"+smallCatalog, pool.String())).launched(), "[s2 s2 s2]")
}

func TestTheCostOfANodeCountsInPlans(t *testing.T) {
	const types = `duration: 6h
catalog:
  - {name: small, onDemandUSD: 0.10, zones: [a], allocatable: {cpu: 2, memory: 8Gi}}
  - {name: large, onDemandUSD: 0.45, zones: [a], allocatable: {cpu: 8, memory: 32Gi}}`
	plain := poolText{name: "default", capacityTypes: "on-demand", spec: "disruption: {consolidateAfter: 1m, budgets: [{nodes: 100%}]}"}
	costly := plain
	costly.annotations = `karp.sh/node-cost: "0.05"`
	r := play(t, compose(t, types, costly.String(), app("web", 4, "2").String()))
	equal(t, "launches, and the price that the log gives", fmt.Sprint(r.launched(), only(t, "claims", decided[*pb.Decision_CreateClaim](r)).GetCreateClaim().Claim.Planned.PriceMicros), "[large] 450000")
	r = play(t, compose(t, "timeline: [{at: 20m, apply: ["+costly.String()+"]}]\n"+types, plain.String(), app("web", 4, "2").String()))
	equal(t, "launches once it is set", r.launched(), "[small small small small large]")
}

func TestSlicesOfAGPUAreLearned(t *testing.T) {
	withSeeds(t, "testdata/harm/gpu-slices.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		equal(t, "launches, evictions and pending pods", []int{len(r.Launches), len(r.Evictions), len(r.Pending)}, "[3 0 0]")
	})
}

func TestANewImageDoesNotUnlearnSlices(t *testing.T) {
	given := load(t, "harm/gpu-slices")
	given.Timeline = append(given.Timeline, scenario.Step{At: 25 * time.Minute, NewImage: true})
	equal(t, "launches", len(play(t, given).Launches), "6")
}

func TestALeastSizeTriesOneNodeAtATimeWhileNoneJoins(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand", annotations: `karp.sh/min-size: "nodes=4"`}
	within(t, "launches", len(play(t, compose(t, "duration: 2h\nworld: {nodes: [{neverJoins: true}]}"+smallCatalog, pool.String())).Launches), 5, 12)
}

func TestALargerSizeHoldsForItsOwnPoolOnly(t *testing.T) {
	onPool := func(name string, replicas int) string {
		a := app(name, replicas, "2")
		a.podSpec = "nodeSelector: {karpenter.sh/nodepool: " + name + "}"
		return a.String()
	}
	r := play(t, compose(t, "duration: 14m\nworld: {nodes: [{labels: {tuned: 'yes'}, allocatable: {cpu: 4}}]}\ntimeline:\n"+
		"  - {at: 10m, scale: {object: deployment/tuned, replicas: 6}}\n  - {at: 10m, scale: {object: deployment/plain, replicas: 6}}"+smallCatalog,
		poolText{name: "tuned", capacityTypes: "on-demand", labels: "tuned: 'yes'", requirements: ofTypes("s2")}.String(),
		poolText{name: "plain", capacityTypes: "on-demand", requirements: ofTypes("s2")}.String(), onPool("tuned", 1), onPool("plain", 1)))
	equal(t, "nodes, launches and pods that waited twice", fmt.Sprint(r.leftBy(poolOf), len(r.Launches), r.WaitedTwice()), "map[plain:6 tuned:3] 9 0")
}

func TestLintWarnsOfBurstableTypesAndOfPodsWithoutAddresses(t *testing.T) {
	said := func(cluster *plan.Cluster) string {
		return fmt.Sprint(must(lint.Check(cluster, catalog.Builtin(), settings.Default()))(t))
	}
	mentions(t, "lint", said(builtinCluster(t, "", "harm/burstable")), "burstable", "credits")
	chosen := poolText{name: "default", capacityTypes: "on-demand", requirements: ofTypes("t3.medium")}.String()
	for maxPods, warned := range map[int]string{110: "true", 17: "false"} {
		text := said(must(plan.Load([]string{"-"}, strings.NewReader(fmt.Sprintf(`{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, spec: {role: node,
  amiSelectorTerms: [{alias: al2023@latest}], subnetSelectorTerms: [{tags: {a: b}}], securityGroupSelectorTerms: [{tags: {a: b}}], kubelet: {maxPods: %d}}}
---
%s`, maxPods, chosen)), nil))(t))
		equal(t, fmt.Sprint("a warning of maxPods ", maxPods, ", and one of burstable types"),
			fmt.Sprint(strings.Contains(text, "t3.medium would be given 110 pods, and serves 17"), strings.Contains(text, "burstable")), warned+" false")
	}
}

func TestAnOptionThatDoesNotParseIsReported(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand",
		annotations: `karp.sh/min-size: "cpus=4", karp.sh/node-cost: "$1", karp.sh/min-on-demand-percent: "130", karp.sh/min-sise: "cpu=1"`}
	mentions(t, "lint", input{stdin: pool.String()}.lint(t), `unknown resource "cpus"`, `"$1" is not a number of dollars`, "from 0 to 100", "karp has no such annotation")
}
