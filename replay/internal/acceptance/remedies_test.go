package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/replay"
)

const smallCatalog = `
catalog:
  - {name: s2, onDemandUSD: 0.1, spotUSD: 0.03, allocatable: {cpu: 2, memory: 8Gi}}
  - {name: s4, onDemandUSD: 0.19, spotUSD: 0.06, allocatable: {cpu: 4, memory: 16Gi}}
  - {name: s8, onDemandUSD: 0.37, spotUSD: 0.12, allocatable: {cpu: 8, memory: 32Gi}}
  - {name: arm2, onDemandUSD: 0.05, allocatable: {cpu: 2, memory: 8Gi}, labels: {kubernetes.io/arch: arm64}}`

func podBudget(name, rule string) string {
	return fmt.Sprintf("\n  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s}, spec: {%[2]s, selector: {matchLabels: {app: %[1]s}}}}", name, rule)
}

func inStep(manifest string) string { return strings.ReplaceAll(manifest, "\n", "\n    ") }

// remedy is words that a finding's remedy must have, and pairs of old and new text that apply them to the scenario.
type remedy struct {
	words string
	edits []string
}

func TestRemediesWork(t *testing.T) {
	const (
		shrink    = "duration: 2h\ntimeline: [{at: 5m, scale: {object: deployment/filler, replicas: 0}}]"
		protected = "metadata: {labels: {app: web}, annotations: {karpenter.sh/do-not-disrupt: 'true'}}"
		agent     = `
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}}, template: {
      metadata: {labels: {app: agent}}, spec: {tolerations: [{operator: Exists}], containers: [{name: main, image: app, resources: {requests: {cpu: 400m}}}]}}}}`
	)
	// Each of three nodes has a filler and, by kube-scheduler's spreading, a small pod.
	sparse := func(spec string) string {
		return "duration: 2h\ntimeline: [{at: 3m, scale: {object: deployment/web, replicas: 3}}, {at: 5m, scale: {object: deployment/filler, replicas: 0}}]" +
			"\nmanifests:" + pool(spec, "s4") + deployment("filler", 3, "3") + deployment("web", 0, "500m")
	}
	annotated := func(manifest, annotation string) string {
		return strings.Replace(manifest, "{name: main}", "{name: main, annotations: {"+annotation+"}}", 1)
	}
	unopened := strings.Replace(pool(eager, "s2"), "nodeClassRef", "startupTaints: [{key: cni, effect: NoSchedule}], nodeClassRef", 1)
	for name, c := range map[string]struct {
		text string
		// kinds is what is found, and the first of them is to go.
		kinds    string
		says     []string
		remedies []remedy
	}{
		"every replica is evicted at once": {
			"duration: 30m\nsettings: {last-replica-timeout: 0s}\nworld: {pods: [{name: web, readyAfter: 45s}]}\ntimeline: [{at: 5m, newImage: true}]\nmanifests:" +
				pool(eager, "s4") + deployment("web", 2, "500m"),
			"no-ready-pod", []string{"Deployment default/web had no ready pod for 47", "drifted"},
			[]remedy{{"--last-replica-timeout", []string{"timeout: 0s", "timeout: 2m"}}, {"minAvailable: 1", []string{"manifests:", "manifests:" + podBudget("web", "minAvailable: 1")}}},
		},
		"the only replica is slow to start": {
			"duration: 30m\nworld: {pods: [{name: web, readyAfter: 4m}]}\ntimeline: [{at: 8m, newImage: true}]\nmanifests:" + pool(eager, "s4") + deployment("web", 1, "500m"),
			"no-ready-pod", []string{"had no ready pod for 4m"},
			[]remedy{
				{"--start-before-evict", []string{"world:", "settings: {start-before-evict: true}\nworld:"}},
				{"a second replica", []string{"replicas: 1", "replicas: 2", "manifests:", "manifests:" + podBudget("web", "minAvailable: 1")}},
			},
		},
		"pods that tolerate everything go down with their node": {
			"duration: 30m\nworld: {pods: [{name: web, readyAfter: 45s}]}\ntimeline: [{at: 5m, newImage: true}]\nmanifests:" +
				pool(eager, "s4") + strings.Replace(deployment("web", 2, "500m"), "{containers:", "{tolerations: [{operator: Exists}], containers:", 1),
			"no-ready-pod", []string{"Deployment default/web"},
			[]remedy{{"do not tolerate karpenter.sh/disrupted", []string{"{operator: Exists}", "{key: gpu, operator: Exists}"}}},
		},
		"a consolidation moves a pod to where it crashes": {
			"duration: 1h\nsettings: {eviction-price: 0}\nworld: {pods: [{name: web, node: {instanceType: arm2}, runFor: 2s, exitCode: 1}]}\n" +
				"timeline: [{at: 5m, scale: {object: deployment/filler, replicas: 0}}]\nmanifests:" + pool(eager, "s8, arm2") + deployment("filler", 1, "6") + deployment("web", 1, "1"),
			"crash-after-move", []string{"Deployment default/web", "arm2", "exit code 1", "kubernetes.io/arch=amd64", "had no ready pod for 5"},
			[]remedy{{"nodeSelector for kubernetes.io/arch=amd64", []string{"{app: web}}, spec: {", "{app: web}}, spec: {nodeSelector: {kubernetes.io/arch: amd64}, "}}},
		},
		"nodes expire together": {
			"duration: 80m\nmanifests:" + strings.Replace(pool(eager, "s4"), "nodeClassRef", "expireAfter: 1h, nodeClassRef", 1) + deployment("web", 12, "1"),
			"pool-lost", []string{"3 nodes at once, with 12 of its 12 pods", "expired"},
			[]remedy{
				{"karp.sh/graceful-expiry=true", []string{"{name: main}", "{name: main, annotations: {karp.sh/graceful-expiry: 'true'}}"}},
				{"PodDisruptionBudgets", []string{"manifests:", "manifests:" + podBudget("web", "maxUnavailable: 25%")}},
			},
		},
		"a spot wave": {
			"duration: 30m\nsettings: {last-replica-timeout: 0s}\ntimeline: [{at: 10m, interrupt: {capacityType: spot}}]\nmanifests:" +
				strings.Replace(pool(eager, "s8"), "[on-demand]", "[spot]", 1) + deployment("web", 16, "1"),
			"pool-lost", []string{"2 nodes at once", "1 workload had no ready pod", "the cloud"},
			[]remedy{
				{"topology spread over karpenter.sh/capacity-type", []string{"[spot]", "[spot, on-demand]", "{app: web}}, spec: {", "{app: web}}, spec: {topologySpreadConstraints: " +
					"[{maxSkew: 1, topologyKey: karpenter.sh/capacity-type, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}], "}},
				{"karp.sh/min-on-demand-percent", []string{"[spot]", "[spot, on-demand]", "{name: main}", "{name: main, annotations: {karp.sh/min-on-demand-percent: '50'}}"}},
			},
		},
		"empty nodes are never removed": {
			shrink + "\nmanifests:" + pool("disruption: {consolidateAfter: Never},", "s4") + deployment("filler", 2, "3"),
			"idle-nodes", []string{"2 nodes (s4)", "stood empty for up to 1h", "consolidateAfter is Never"}, []remedy{{"shorter consolidateAfter", []string{"Never", "5m"}}},
		},
		"a budget allows nothing": {
			shrink + "\nmanifests:" + pool(`disruption: {consolidateAfter: 30s, budgets: [{nodes: "0"}]},`, "s4") + deployment("filler", 2, "3"),
			"idle-nodes", []string{"stood empty", "budget for Empty allows 0"}, []remedy{{"allow more nodes", []string{`nodes: "0"`, `nodes: "1"`}}},
		},
		"only empty nodes are removed": {
			sparse("disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 30s},"),
			"idle-nodes", []string{"2 nodes (s4)", "nearly empty", "WhenEmpty"}, []remedy{{"WhenEmptyOrUnderutilized", []string{"WhenEmpty", "WhenEmptyOrUnderutilized"}}},
		},
		"small pods are protected": {
			strings.Replace(sparse(eager), "metadata: {labels: {app: web}}", protected, 1),
			"idle-nodes", []string{"2 nodes (s4)", "do-not-disrupt"}, []remedy{{"karpenter.sh/do-not-disrupt off", []string{protected, "metadata: {labels: {app: web}}"}}},
		},
		"small pods have a budget that allows nothing": {
			sparse(eager) + podBudget("web", "maxUnavailable: 0"),
			"idle-nodes", []string{"PodDisruptionBudget default/web"}, []remedy{{"raise maxUnavailable", []string{"maxUnavailable: 0", "maxUnavailable: 1"}}},
		},
		"a dead node stays": {
			"duration: 90m\ntimeline: [{at: 5m, notReady: {first: 1}}]\nmanifests:" + pool(eager, "s2") + deployment("web", 6, "1500m"),
			"idle-nodes", []string{"1 node (s2)", "Ready"},
			[]remedy{{"NodeRepair", []string{"timeline:", "settings: {NodeRepair: true}\ntimeline:"}}},
		},
		"a drain is held for ever": {
			"duration: 1h\ntimeline: [{at: 5m, deleteClaims: {}}]\nmanifests:" + pool(eager, "s4") + deployment("web", 1, "1") + podBudget("web", "maxUnavailable: 0"),
			"stuck-drain", []string{"PodDisruptionBudget default/web"}, []remedy{{"raise maxUnavailable", []string{"maxUnavailable: 0", "maxUnavailable: 1"}}},
		},
		"a daemon has no room": {
			"duration: 1h\nsettings: {make-room: false}\ntimeline:\n  - at: 5m\n    apply:" + inStep(agent) + "\nmanifests:" + pool(eager, "s4") + deployment("web", 4, "950m"),
			"daemon-cannot-run", []string{"DaemonSet default/agent could not run on 1 node"},
			[]remedy{{"--make-room", []string{"make-room: false", "make-room: true"}}, {"NodeClaims", []string{"timeline:", "timeline:\n  - {at: 10m, deleteClaims: {}}"}}},
		},
		"the guard pauses launches after their fault is mended": {
			"duration: 80m\nworld: {startupAgent: agent}\ntimeline:\n  - at: 52m\n    apply:" + inStep(agent) + "\nmanifests:" + unopened + deployment("web", 1, "1"),
			"guard-cost never-joined", []string{"the churn guard kept 1 pod"},
			[]remedy{{"karp.sh/clear-guard", []string{"timeline:", "timeline:\n  - at: 53m\n    apply:" + inStep(annotated(unopened, "karp.sh/clear-guard: '1'"))}}},
		},
		"a pod follows demand from node to node": {
			"duration: 1h\nsettings: {eviction-price: 0}\ntimeline:\n  - {at: 5m, every: 8m, scale: {object: deployment/filler, replicas: 1}}\n" +
				"  - {at: 9m, every: 8m, scale: {object: deployment/filler, replicas: 0}}\nmanifests:" + pool(eager, "s2, s8") + deployment("filler", 0, "6") + deployment("web", 1, "1"),
			"churn-consolidated", []string{"8 evictions", "evicted again and again", "Deployment default/web"},
			[]remedy{
				{"--eviction-price", []string{"eviction-price: 0", "eviction-price: 0.1"}},
				{"WhenEmpty", []string{"{consolidateAfter: 30s", "{consolidationPolicy: WhenEmpty, consolidateAfter: 30s"}},
				{"raise its consolidateAfter", []string{"consolidateAfter: 30s", "consolidateAfter: 10m"}},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			play := func(text string) run {
				head, manifests, _ := strings.Cut(text, "\nmanifests:")
				return simulate(t, parse(t, head+smallCatalog, manifests), true)
			}
			kinds, found := strings.Fields(c.kinds), play(c.text).findings()
			at := slices.IndexFunc(found, func(f replay.Finding) bool { return string(f.Kind) == kinds[0] })
			if at < 0 || len(found) != len(kinds) {
				t.Fatalf("want %v: %+v", kinds, found)
			}
			before := found[at]
			says(t, wordsOf(before), c.says...)
			for _, r := range c.remedies {
				says(t, before.Remedy, r.words)
				for _, after := range play(strings.NewReplacer(r.edits...).Replace(c.text)).findings() {
					// Spot nodes are lost whatever one does, but then no workload is down.
					if after.Kind == before.Kind && (len(before.Includes) == 0 || len(after.Includes) > 0 || after.Kind != "pool-lost") || !slices.Contains(kinds, string(after.Kind)) {
						t.Errorf("after %q there is: %+v", r.words, after)
					}
				}
			}
		})
	}
}

func TestLikeIncidentsAreOneFinding(t *testing.T) {
	const job = `
  - {apiVersion: batch/v1, kind: Job, metadata: {generateName: report-}, spec: {ttlSecondsAfterFinished: 60, template: {spec: {restartPolicy: Never,
      containers: [{name: main, image: app, resources: {requests: {cpu: "1"}}}]}}}}`
	text := "duration: 20h\nworld: {pods: [{name: report, runFor: 30s}]}" + smallCatalog + "\ntimeline:"
	for _, at := range []string{"1m", "7m", "13m", "19m"} {
		text += "\n  - at: " + at + "\n    every: 2h\n    apply:" + inStep(job)
	}
	f := simulate(t, parse(t, text, pool(eager, "s2")), false).diagnose("churn-short-jobs")[0]
	says(t, f.Summary, "40 s2 nodes in 3h", "It happened 10 times")

	many := []string{pool(eager, "s2")}
	for n := range 12 {
		many = append(many, deployment(fmt.Sprint("huge", n), 1, "64"))
	}
	says(t, simulate(t, parse(t, "duration: 10m"+smallCatalog, many...), true).diagnose("long-pending")[0].Summary, "12 pods")
}

func TestALossFollowsAFallInPrice(t *testing.T) {
	r := simulate(t, parse(t, "duration: 6h\ntimeline: [{at: 3m, scale: {object: deployment/web, replicas: 0}}, {at: 4m, price: {instanceType: s4, usd: 0.01}}]"+smallCatalog,
		pool("disruption: {consolidateAfter: Never},", "s4"), deployment("web", 1, "1")), true)
	if f, bill := r.diagnose("idle-nodes")[0], must(replay.Summarize(t.Context(), r.source))(t).Cost; f.Cost < 0.85*bill {
		t.Errorf("the node was idle nearly throughout, and cost $%v: %+v", bill, f)
	}
}

func TestALivingClusterGivesNoFindings(t *testing.T) {
	r := simulate(t, must(scenario.Load("testdata/living.yaml"))(t), true)
	if r.diagnose(); len(r.Evictions) == 0 || len(r.Launches) < 8 {
		t.Errorf("it is too quiet to show anything: %d evictions and %d launches", len(r.Evictions), len(r.Launches))
	}
}
