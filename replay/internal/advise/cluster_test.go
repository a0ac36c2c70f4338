package advise_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/whatif"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

const (
	generalTypes = `{key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]},
		{key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}`
	onDemand = `{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}`
	eager    = `consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 1m`
)

// pool is well set, but for what its fields say.
type pool struct{ name, disruption, requirements, limits string }

func (p pool) String() string {
	return fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {disruption: {%s}, limits: {%s}, template: {spec: {
		nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [%s]}}}}`,
		cmp.Or(p.name, "general"), cmp.Or(p.disruption, eager), p.limits, cmp.Or(p.requirements, generalTypes))
}

// day is a scenario in the making. Its seed decides the demand too.
type day struct {
	length              time.Duration
	seed                uint64
	random              *rand.Rand
	settings, world     string
	manifests, timeline []string
	// builtInCatalog is slower to simulate.
	builtInCatalog bool
}

func newDay(length time.Duration, seed uint64) *day {
	return &day{length: length, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), settings: "SpotToSpotConsolidation: true", manifests: []string{
		`{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, spec: {role: node, amiSelectorTerms: [{alias: al2023@latest}],
		subnetSelectorTerms: [{tags: {use: test}}], securityGroupSelectorTerms: [{tags: {use: test}}]}}`,
	}}
}

func (d *day) add(p pool) { d.manifests = append(d.manifests, p.String()) }

func podSpec(milliCPU int, extra string) string {
	return fmt.Sprintf(`{containers: [{name: main, image: example.com/app, resources: {requests: {cpu: %dm, memory: %dMi}}}], %s}`, milliCPU, milliCPU*3/2, extra)
}

func (d *day) deploy(name string, replicas, milliCPU int, extra string) {
	d.manifests = append(d.manifests, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %d,
		selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: %[3]s}}}`, name, replicas, podSpec(milliCPU, extra)))
}

func (d *day) scale(at time.Duration, name string, replicas int) {
	d.timeline = append(d.timeline, fmt.Sprintf(`{at: %v, scale: {object: deployment/%s, replicas: %d}}`, at, name, replicas))
}

func (d *day) protect(name string) {
	d.manifests = append(d.manifests, fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s},
		spec: {minAvailable: 100%%, selector: {matchLabels: {app: %[1]s}}}}`, name))
}

// shrinks adds a service that soon loses three pods in four, from all over its nodes.
func (d *day) shrinks(name, extra string) {
	replicas := 56 + d.random.IntN(16)
	d.deploy(name, replicas, 1000, extra)
	d.scale(time.Duration(10+d.random.IntN(10))*time.Minute, name, replicas/4)
}

// wanders adds a service whose replicas follow a daily wave, with noise.
func (d *day) wanders(name string, mean float64, milliCPU int, extra string) {
	d.deploy(name, int(mean*1.3), milliCPU, extra)
	var noise float64
	for at := time.Duration(60+d.random.IntN(300)) * time.Second; at < d.length; at += time.Duration(4+d.random.IntN(8)) * time.Minute {
		noise = 0.7*noise + 0.12*d.random.NormFloat64()
		d.scale(at, name, int(math.Ceil(mean*(1+0.3*math.Cos(2*math.Pi*at.Hours()/24))*math.Exp(noise))))
	}
}

func (d *day) lives() {
	for i, milliCPU := range []int{500, 1000, 1500} {
		d.wanders(fmt.Sprint("web", i), 12, milliCPU, "")
	}
}

// smallCatalog has the cheapest CPUs where advice must not go: on another architecture, and in burstable types.
func smallCatalog() string {
	var types []string
	for _, f := range []struct {
		name, arch string
		gibPerCPU  int
		usdPerCPU  float64
	}{
		{"c6a", "amd64", 2, 0.038}, {"c6i", "amd64", 2, 0.043}, {"c5", "amd64", 2, 0.044}, {"c7i", "amd64", 2, 0.045}, {"m6a", "amd64", 4, 0.046},
		{"m5", "amd64", 4, 0.048}, {"m6i", "amd64", 4, 0.049}, {"r5", "amd64", 8, 0.063}, {"c6g", "arm64", 2, 0.02}, {"t3", "amd64", 4, 0.02},
	} {
		for i, size := range []string{"large", "xlarge", "2xlarge"} {
			cpus := 2 << i
			usd := f.usdPerCPU * float64(cpus)
			types = append(types, fmt.Sprintf(`{name: %s.%s, onDemandUSD: %.4f, spotUSD: %.4f, allocatable: {cpu: "%d", memory: %dGi}, labels: {kubernetes.io/arch: %s}}`,
				f.name, size, usd, 0.6*usd, cpus, cpus*f.gibPerCPU, f.arch))
		}
	}
	return strings.Join(types, ", ")
}

func (d *day) scenario(t testing.TB) *scenario.Scenario {
	t.Helper()
	text := fmt.Sprintf("duration: %v\nseed: %d\nsettings: {%s}\nworld: {%s}\nmanifests: [%s]\ntimeline: [%s]\n",
		d.length, d.seed, d.settings, d.world, strings.Join(d.manifests, ", "), strings.Join(d.timeline, ", "))
	if !d.builtInCatalog {
		text += "catalog: [" + smallCatalog() + "]\n"
	}
	path := filepath.Join(t.TempDir(), "day.yaml")
	must(0, os.WriteFile(path, []byte(strings.ReplaceAll(text, "\n\t\t", " ")), 0o600))(t)
	return must(scenario.Load(path))(t)
}

func record(t testing.TB, s *scenario.Scenario) (replay.Source, *sim.Result) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "log")
	return replay.Source{Paths: []string{dir}}, must(sim.Run(t.Context(), s, sim.Options{LogDir: dir}))(t)
}

func adviseOn(t testing.TB, source replay.Source, skip ...string) *whatif.Advice {
	t.Helper()
	return must(whatif.Advise(t.Context(), source, whatif.AdviceOptions{Skip: skip}))(t)
}

// argumentsOf has a real shell read a command.
func argumentsOf(t *testing.T, command string) []string {
	t.Helper()
	const stubs = `kubectl() { printf '%s\0' kubectl "$@"; }; helm() { printf '%s\0' helm "$@"; }; `
	out := must(exec.CommandContext(t.Context(), "sh", "-c", stubs+command).Output())(t)
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

// apply does to a scenario's own manifests and settings what a suggestion's commands say.
func apply(t *testing.T, s *scenario.Scenario, suggestion whatif.Suggestion) *scenario.Scenario {
	t.Helper()
	for _, patch := range suggestion.Patches {
		args := argumentsOf(t, patch.Command)
		last := args[len(args)-1]
		if args[0] == "helm" {
			key, value, _ := strings.Cut(last, "=")
			s.Settings[key[strings.LastIndex(key, ".")+1:]] = strings.ReplaceAll(value, `\,`, ",")
			continue
		}
		resource, name, _ := strings.Cut(args[2], "/")
		i := slices.IndexFunc(s.Manifests.Objects, func(object metav1.Object) bool {
			return object.GetName() == name && scenario.KindOf(object) == map[string]string{"nodepool": "NodePool", "pdb": "PodDisruptionBudget"}[resource] &&
				(object.GetNamespace() == "" || slices.Contains(args, "--namespace="+object.GetNamespace()))
		})
		if i < 0 || last != string(patch.MergePatch) {
			t.Fatalf("%q patches nothing, or not with %s", args, patch.MergePatch)
		}
		patched := reflect.New(reflect.TypeOf(s.Manifests.Objects[i]).Elem()).Interface().(metav1.Object)
		must(0, json.Unmarshal(must(jsonpatch.MergePatch(must(json.Marshal(s.Manifests.Objects[i]))(t), []byte(last)))(t), patched))(t)
		s.Manifests.Objects[i] = patched
	}
	return s
}

// measureOf goes by what the simulated cluster saw, and shares no code with advise.
func measureOf(r *sim.Result, waiting bool) float64 {
	measure := float64(r.SpentMicros())/1e6 + 0.01*float64(len(r.Evictions)+len(r.Launches))
	if waiting {
		measure += float64(len(r.Pending)) * r.Duration.Hours()
	}
	return measure
}

func textOf(t testing.TB, a *whatif.Advice) string {
	t.Helper()
	return string(must(json.MarshalIndent(a, "", " "))(t))
}
