package sim_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

// withPool begins a scenario that has one pool and three made-up types. It ends inside the list of manifests.
const withPool = `
catalog:
  - {name: s2, onDemandUSD: 0.1, allocatable: {cpu: "2", memory: 8Gi}}
  - {name: s4, onDemandUSD: 0.21, allocatable: {cpu: "4", memory: 16Gi}}
  - {name: s16, onDemandUSD: 0.85, allocatable: {cpu: "16", memory: 64Gi}}
manifests:
  - ../../examples/incidents/manifests/node-class.yaml
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: pool}, spec: {template: {spec: {
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, startupTaints: [{key: starting, effect: NoSchedule}],
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
`

// withNodes begins a scenario that has two nodes and no pool, so that karp only watches.
const withNodes = `
catalog: [{name: s2, onDemandUSD: 0.1, zones: [a, b], allocatable: {cpu: "2", memory: 8Gi}}]
manifests:
  - {apiVersion: v1, kind: Node, metadata: {name: one, labels: {topology.kubernetes.io/zone: a}}, status: {allocatable: {cpu: 64, memory: 256Gi}}}
  - {apiVersion: v1, kind: Node, metadata: {name: two, labels: {topology.kubernetes.io/zone: b}}, status: {allocatable: {cpu: 64, memory: 256Gi}}}
`

func template(app, podSpec string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {containers: [{name: main, image: x, resources: {requests: {cpu: 1}}}], %s}}", app, podSpec)
}

// object gives one item of a list of manifests.
func object(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("  - {apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n", apiVersion, kind, name, spec)
}

func app(kind, name, spec string) string {
	return object("apps/v1", kind, name, fmt.Sprintf("selector: {matchLabels: {app: %s}}, %s, %s", name, template(name, ""), spec))
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// load reads a scenario whose paths are relative to this folder.
func load(t testing.TB, text string) *scenario.Scenario {
	t.Helper()
	root := t.TempDir()
	path := filepath.Join(root, "internal", "sim", "scenario.yaml")
	must(0, os.CopyFS(filepath.Join(root, "examples"), os.DirFS("../../examples")))(t)
	must(0, os.MkdirAll(filepath.Dir(path), 0o750))(t)
	must(0, os.WriteFile(path, []byte(text), 0o600))(t)
	return must(scenario.Load(path))(t)
}

func start(t *testing.T, text string, hooks sim.Hooks) *sim.Simulation {
	t.Helper()
	s := must(sim.New(t.Context(), load(t, "duration: 24h\n"+text), sim.Options{Hooks: hooks}))(t)
	t.Cleanup(func() { must(s.Finish())(t) })
	return s
}

func run(t *testing.T, text string) *sim.Result {
	t.Helper()
	return must(sim.Run(t.Context(), load(t, text), sim.Options{}))(t)
}

func countPods(s *sim.Simulation, counts func(*apiserver.Pod) bool) int {
	n := 0
	for pod := range s.Cluster.Pods.Unordered() {
		if counts(pod) {
			n++
		}
	}
	return n
}

// creations collects when pods are made, to the second.
func creations(s *sim.Simulation) *[]time.Duration {
	var times []time.Duration
	s.Cluster.Pods.Watch(func(before, _ *apiserver.Pod) {
		if before == nil {
			times = append(times, s.Clock.Elapsed().Truncate(time.Second))
		}
	})
	return &times
}

func key(name string) apiserver.Key { return apiserver.Key{Namespace: "default", Name: name} }

func equal[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}
