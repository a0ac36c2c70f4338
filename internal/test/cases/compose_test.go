package cases

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/replay"
)

// compose makes a scenario of some manifests and the default node class. The head holds its other keys.
func compose(t *testing.T, head string, manifests ...string) *scenario.Scenario {
	t.Helper()
	testdata, path := must(filepath.Abs("testdata"))(t), filepath.Join(t.TempDir(), "scenario.yaml")
	text := strings.ReplaceAll(head, "TESTDATA", testdata) + "\nmanifests:\n  - " + strings.Join(append([]string{testdata + "/class.yaml"}, manifests...), "\n  - ")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return must(scenario.Load(path))(t)
}

// poolText is a NodePool in parts, each of which is the inside of a YAML mapping or list.
type poolText struct{ name, annotations, spec, labels, capacityTypes, requirements string }

func (p poolText) String() string {
	return fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s, annotations: {%s}}, spec: {template: {metadata: {labels: {%s}}, `+
		`spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, `+
		`requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [%s]}, %s]}}, %s}}`,
		p.name, p.annotations, p.labels, p.capacityTypes, p.requirements, p.spec)
}

func ofTypes(types string) string {
	return "{key: node.kubernetes.io/instance-type, operator: In, values: [" + types + "]}"
}

// appText is a workload of one container. spec and podSpec hold further keys.
type appText struct {
	kind, name    string
	replicas      int
	cpu           string
	spec, podSpec string
}

func (a appText) String() string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}}, `+
		`template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: x, resources: {requests: {cpu: %[4]q}}}], %[5]s}}, %[6]s}}`,
		a.kind, a.name, a.replicas, a.cpu, a.podSpec, a.spec)
}

func app(name string, replicas int, cpu string) appText {
	return appText{kind: "Deployment", name: name, replicas: replicas, cpu: cpu}
}

func podBudget(name, rule string) string {
	return fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {%s, selector: {matchLabels: {app: %[1]s}}}}`, name, rule)
}

// annotated returns a pool of a scenario's timeline or manifests with one more annotation.
func annotated(pool *api.NodePool, key, value string) *api.NodePool {
	pool = pool.DeepCopy()
	pool.Annotations = map[string]string{key: value}
	return pool
}

// uptime follows how many pods of each app are ready.
type uptime struct {
	ready map[string]int
	// down lists each time that an app lost its last ready pod, and fewest the least that it had from a time on.
	down   []string
	fewest map[string]int
}

func (r *run) watchUptime(from time.Duration) *uptime {
	u := &uptime{ready: map[string]int{}, fewest: map[string]int{}}
	r.sim.Cluster.Pods.Watch(func(before, after *apiserver.Pod) {
		switch {
		case !before.Ready() && after.Ready():
			u.ready[after.Labels["app"]]++
		case before.Ready() && !after.Ready():
			name := before.Labels["app"]
			if u.ready[name]--; r.sim.Clock.Elapsed() < from {
				return
			}
			if least, known := u.fewest[name]; !known || u.ready[name] < least {
				u.fewest[name] = u.ready[name]
			}
			if u.ready[name] == 0 {
				u.down = append(u.down, name)
			}
		}
	})
	return u
}

func playWatched(t *testing.T, given *scenario.Scenario) (*run, *uptime) {
	t.Helper()
	r := begin(t, given)
	u := r.watchUptime(0)
	return r.finish(), u
}

// explained returns all that karp-replay says of something at a time.
func (r *run) explained(kind, name string, at time.Duration) string {
	r.t.Helper()
	explanation := must(replay.Explain(r.t.Context(), replay.Source{Paths: r.Logs[:1]}, kind, name, r.given.Start.Add(at).Format(time.RFC3339)))(r.t)
	return string(must(json.Marshal(explanation))(r.t))
}

func (r *run) findings() (kinds []string, text string) {
	r.t.Helper()
	found := must(replay.Diagnose(r.t.Context(), replay.Source{Paths: r.Logs}))(r.t)
	for _, finding := range found {
		kinds = append(kinds, string(finding.Kind))
	}
	return kinds, string(must(json.Marshal(found))(r.t))
}

// redactsAlike requires that a redacted copy of the log still replays exactly.
func (r *run) redactsAlike() {
	r.t.Helper()
	copied := filepath.Join(r.t.TempDir(), "redacted.karp")
	must(replay.Redact(r.t.Context(), replay.Source{Paths: r.Logs}, copied))(r.t)
	if verified := must(replay.Verify(r.t.Context(), replay.Source{Paths: []string{copied}}))(r.t); verified.Divergences > 0 {
		r.t.Errorf("the redacted log diverges: %v", verified.First)
	}
}
