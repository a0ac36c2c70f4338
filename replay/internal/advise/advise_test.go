package advise_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/advise"
	"github.com/karp-sh/karp/replay/internal/walk"
	"github.com/karp-sh/karp/replay/whatif"
)

func shrinking(p pool, settings string) func(*day) {
	return func(d *day) {
		d.add(p)
		d.settings += ", " + settings
		d.shrinks("web", "")
	}
}

func steady(p pool, settings string) func(*day) {
	return func(d *day) {
		d.add(p)
		d.settings += ", " + settings
		d.deploy("web", 20+d.random.IntN(8), 1000, "")
		d.scale(15*time.Minute, "web", 40)
	}
}

// faults are clusters with one thing wrong each, and how the first suggestion begins.
var faults = []struct {
	name  string
	kind  advise.Kind
	title string
	fill  func(*day)
}{
	{"only empty nodes go", advise.Policy, "Consolidate underutilized", shrinking(pool{disruption: "consolidationPolicy: WhenEmpty, consolidateAfter: 1m"}, "")},
	{"no node goes", advise.Policy, "Lower consolidateAfter", shrinking(pool{disruption: "consolidateAfter: Never"}, "")},
	{"evictions are too dear", advise.EvictionPrice, "Lower the price", shrinking(pool{}, "evictionPrice: 5")},
	{"evictions are free", advise.EvictionPrice, "Raise the price", func(d *day) {
		d.add(pool{})
		d.length, d.settings = time.Hour, d.settings+", evictionPrice: 0"
		d.deploy("web", 40, 400, "")
		for at := 5 * time.Minute; at < d.length; at += 10 * time.Minute {
			d.scale(at, "web", 20+d.random.IntN(6))
			d.scale(at+4*time.Minute, "web", 38+d.random.IntN(4))
		}
	}},
	{"a node for each job", advise.Policy, "Raise consolidateAfter", func(d *day) {
		d.add(pool{})
		d.settings, d.world = "guard: false", "pods: [{name: report, runFor: 1m}]"
		d.manifests = append(d.manifests, `{apiVersion: batch/v1, kind: CronJob, metadata: {name: report}, spec: {schedule: "*/10 * * * *",
		jobTemplate: {spec: {template: {spec: `+podSpec(1000, "restartPolicy: Never")+`}}}}}`)
	}},
	{"one dear family", advise.Requirements, "Allow more instance families in", steady(pool{requirements: "{key: karpenter.k8s.aws/instance-family, operator: In, values: [r5]}"}, "")},
	{"only large nodes", advise.Requirements, "Allow more instance types, of any size", func(d *day) {
		d.add(pool{requirements: generalTypes + `, {key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["4"]}`})
		d.deploy("web", 2+d.random.IntN(2), 500, "")
	}},
	{"only on-demand", advise.Spot, "Allow spot", steady(pool{requirements: generalTypes + ", " + onDemand}, "")},
	{"spot stays large", advise.Spot, "Let cheaper spot", func(d *day) {
		d.add(pool{requirements: generalTypes + `, {key: karpenter.sh/capacity-type, operator: In, values: [spot]}`})
		d.settings = ""
		d.deploy("web", 1, 7000, "")
		d.deploy("small", 1+d.random.IntN(2), 250, "")
		d.scale(10*time.Minute, "web", 0)
	}},
	{"a PDB allows nothing", advise.PodBudget, "Allow one eviction under PodDisruptionBudget default/web", func(d *day) {
		shrinking(pool{}, "")(d)
		d.protect("web")
	}},
	{"a budget allows nothing", advise.Budget, "Let consolidation take", shrinking(pool{disruption: eager + `, budgets: [{nodes: "0"}]`}, "")},
	{"a pool's limit", advise.Limit, "Double the limits that kept pods waiting in NodePool general", steady(pool{limits: `cpu: "24"`}, "")},
	{"the cluster's limit", advise.Limit, "Double the limits that kept pods waiting in cluster-limits", steady(pool{}, `clusterLimits: "cpu=24,nodes=50"`)},
}

func TestEachFaultGetsAPatchThatWorksAndHoldsOnAnotherDay(t *testing.T) {
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			dayOf := func(seed uint64) *day {
				d := newDay(2*time.Hour, seed)
				fault.fill(d)
				return d
			}
			source, _ := record(t, dayOf(11).scenario(t))
			a := adviseOn(t, source)
			if len(a.Suggestions) == 0 || a.Suggestions[0].Kind != fault.kind || !strings.HasPrefix(a.Suggestions[0].Title, fault.title) {
				t.Fatalf("want %q first, got %s", fault.title, textOf(t, a))
			}
			first := a.Suggestions[0]
			if math.Abs(a.Unchanged.Cost-a.Recorded.Cost) > 0.2*a.Recorded.Cost {
				t.Errorf("the unchanged run has %+v, and the record %+v", a.Unchanged, a.Recorded)
			}
			for seed, share := range map[uint64]float64{11: 0.75, 12: 0.5} {
				_, before := record(t, dayOf(seed).scenario(t))
				_, after := record(t, apply(t, dayOf(seed).scenario(t), first))
				waiting := fault.kind == advise.Limit
				got := 100 * (1 - measureOf(after, waiting)/measureOf(before, waiting))
				t.Logf("seed %d: %.1f%% for a promise of %.1f%%", seed, got, first.GainPercent)
				if got < share*first.GainPercent {
					t.Errorf("under seed %d it gains %.1f%%, after this: %s", seed, got, textOf(t, a))
				}
				for _, launch := range after.Launches {
					if name := launch.Offering.InstanceType; strings.HasPrefix(name, "c6g") || strings.HasPrefix(name, "t3") {
						t.Errorf("the patch let in %s: %s", name, first.Patches[0].Command)
					}
				}
			}
		})
	}
}

func TestNothingIsAdvisedOnAWellSetCluster(t *testing.T) {
	for name, fill := range map[string]func(*day){
		"living": func(d *day) { d.add(pool{}); d.lives() }, "shrinking": shrinking(pool{}, ""), "steady": steady(pool{}, ""),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDay(2*time.Hour, 11)
			fill(d)
			source, _ := record(t, d.scenario(t))
			if a := adviseOn(t, source); len(a.Suggestions) > 0 || name == "living" && len(a.Rejected) == 0 {
				t.Errorf("got %s", textOf(t, a))
			}
		})
	}
}

func TestWhatWasPutRightSinceIsNotAdvised(t *testing.T) {
	d := newDay(3*time.Hour, 11)
	shrinking(pool{disruption: "consolidateAfter: Never"}, "evictionPrice: 5")(d)
	d.timeline = append(d.timeline, fmt.Sprintf("{at: 150m, apply: [%v]}", pool{}), "{at: 160m, restart: {settings: {evictionPrice: 0.01}}}")
	source, _ := record(t, d.scenario(t))
	if a := adviseOn(t, source); len(a.Suggestions) > 0 || a.Baseline.Cost > 0.7*a.Unchanged.Cost || math.Abs(a.Unchanged.Cost/a.Recorded.Cost-1) > 0.1 {
		t.Errorf("got %s", textOf(t, a))
	}
}

func inPool(name string) string { return "nodeSelector: {karpenter.sh/nodepool: " + name + "}" }

func TestOnlyThePoolsThatGainArePatched(t *testing.T) {
	d := newDay(2*time.Hour, 11)
	for _, name := range []string{"a", "b", "pinned"} {
		d.add(pool{name: name, requirements: generalTypes + ", " + onDemand})
	}
	d.deploy("a", 16, 1000, inPool("a"))
	d.deploy("b", 16, 1000, inPool("b"))
	d.deploy("pinned", 16, 1000, "nodeSelector: {karpenter.sh/nodepool: pinned, karpenter.sh/capacity-type: on-demand}")
	source, _ := record(t, d.scenario(t))
	if a := adviseOn(t, source); len(a.Suggestions) != 1 || a.Suggestions[0].Title != "Allow spot instances in NodePools a, b" || len(a.Suggestions[0].Patches) != 2 {
		t.Errorf("got %s", textOf(t, a))
	}
	if a := adviseOn(t, source, "spot"); len(a.Suggestions) > 0 || !slices.Contains(a.NotTried, "changes of the kind spot, as asked") {
		t.Errorf("without spot: %s", textOf(t, a))
	}
}

func TestProtectedPodsAreNotSentToSpot(t *testing.T) {
	d := newDay(time.Hour, 11)
	steady(pool{requirements: generalTypes + ", " + onDemand}, "")(d)
	last := &d.manifests[len(d.manifests)-1]
	*last = strings.Replace(*last, "metadata: {labels:", `metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}, labels:`, 1)
	source, _ := record(t, d.scenario(t))
	if a := adviseOn(t, source); len(a.Suggestions) > 0 || !strings.Contains(strings.Join(a.NotTried, "\n"), "spot in NodePool general") {
		t.Errorf("got %s", textOf(t, a))
	}
}

func TestTwoPatchesOfOneListSayThatTheyClash(t *testing.T) {
	d := newDay(time.Hour, 11)
	steady(pool{requirements: "{key: karpenter.k8s.aws/instance-family, operator: In, values: [r5]}, " + onDemand}, "")(d)
	source, _ := record(t, d.scenario(t))
	if a := adviseOn(t, source); len(a.Suggestions) != 2 || a.Suggestions[0].Gain < a.Suggestions[1].Gain || !strings.Contains(a.Suggestions[1].Risk, "undoes that of suggestion 1") {
		t.Errorf("got %s", textOf(t, a))
	}
}

func TestAPrepaidPoolKeepsItsTypes(t *testing.T) {
	d := newDay(time.Hour, 11)
	prepaid := pool{name: "prepaid", limits: `cpu: "64"`, requirements: "{key: karpenter.k8s.aws/instance-family, operator: In, values: [r5]}, " + onDemand}
	d.manifests = append(d.manifests, strings.Replace(prepaid.String(), "limits:", "weight: 10, limits:", 1))
	steady(pool{}, "")(d)
	source, _ := record(t, d.scenario(t))
	if a := adviseOn(t, source); len(a.Suggestions) > 0 || !strings.Contains(strings.Join(a.NotTried, "\n"), "other types in NodePool prepaid") {
		t.Errorf("got %s", textOf(t, a))
	}
}

func TestASimulationFarFromTheRecordIsDoubtful(t *testing.T) {
	d := newDay(time.Hour, 11)
	steady(pool{}, "")(d)
	source, _ := record(t, d.scenario(t))
	log := must(walk.Open(source.Paths...))(t)
	defer log.Close()
	for simulated, want := range map[float64]bool{8: true, 11: false, 12: true} {
		count := func(_ context.Context, counted *walk.Log, _ walk.Span) (advise.Figures, error) {
			if counted == log {
				return advise.Figures{Cost: 10}, nil
			}
			return advise.Figures{Cost: simulated}, nil
		}
		if a := must(advise.Search(t.Context(), advise.Request{Log: log, Span: log.Span(), Skip: advise.Skippable(), Count: count}))(t); a.Doubtful != want {
			t.Errorf("got %s", textOf(t, a))
		}
	}
}

func TestManyPoolsAndBudgetsTakeNoMoreRuns(t *testing.T) {
	adviceFor := func(pools int) *whatif.Advice {
		d := newDay(30*time.Minute, 11)
		for i := range pools {
			name := fmt.Sprint("team", i)
			d.add(pool{name: name})
			d.deploy(name, 8, 1000, inPool(name))
			d.scale(5*time.Minute, name, 1)
			d.protect(name)
		}
		source, _ := record(t, d.scenario(t))
		return adviseOn(t, source)
	}
	few, many := adviceFor(2), adviceFor(12)
	if many.Simulations > few.Simulations || len(many.Suggestions) == 0 || len(many.Suggestions[0].Patches) != 10 ||
		!slices.ContainsFunc(many.NotTried, func(text string) bool { return strings.Contains(text, "2 PodDisruptionBudgets") }) {
		t.Errorf("two pools take %d runs, and many give %s", few.Simulations, textOf(t, many))
	}
}

func TestALongLogIsScreenedWhereMostWasLostOnAnyNumberOfCores(t *testing.T) {
	d := newDay(16*time.Hour, 11)
	d.add(pool{disruption: "consolidationPolicy: WhenEmpty, consolidateAfter: 1m"})
	d.deploy("web", 64, 1000, "")
	d.scale(10*time.Hour, "web", 16)
	source, _ := record(t, d.scenario(t))
	var reached []int64
	source.Progress = func(done, total int64) { reached = append(reached, 100*done/total) }
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	a := adviseOn(t, source)
	if len(a.Suggestions) == 0 || a.Suggestions[0].Kind != advise.Policy || len(a.Rejected) == 0 || !strings.Contains(a.Rejected[0].Reason, "in the 6h from 2026-01-05T1") {
		t.Errorf("got %s", textOf(t, a))
	}
	if !slices.IsSorted(reached) || reached[len(reached)-1] < 90 {
		t.Errorf("the progress bar went %v", slices.Compact(reached))
	}
	runtime.GOMAXPROCS(1)
	if again := adviseOn(t, source); textOf(t, again) != textOf(t, a) {
		t.Errorf("one core gives %s, and four %s", textOf(t, again), textOf(t, a))
	}
	if early := must(whatif.Advise(t.Context(), source, whatif.AdviceOptions{Since: "+8h", Until: "+9h"}))(t); len(early.Suggestions) > 0 || early.End.Sub(early.Start) != time.Hour {
		t.Errorf("before demand fell: %s", textOf(t, early))
	}
}

func TestAnInterruptLeavesNothingBehind(t *testing.T) {
	d := newDay(time.Hour, 11)
	faults[0].fill(d)
	source, _ := record(t, d.scenario(t))
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	source.Progress = func(done, total int64) {
		if 2*done > total {
			cancel()
		}
	}
	_, err := whatif.Advise(ctx, source, whatif.AdviceOptions{})
	if left := must(os.ReadDir(scratch))(t); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("got %v, and %v is left", err, left)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	source := replay.Source{Paths: []string{"../../testdata/golden/reducer1-policy1/merge"}}
	for want, options := range map[string]whatif.AdviceOptions{
		`"spott" is no kind`: {Skip: []string{"spott"}}, `"-1" is not a number of dollars`: {EvictionPrice: "-1"}, "nothing of the log": {Since: "+99h"},
	} {
		if _, err := whatif.Advise(t.Context(), source, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
