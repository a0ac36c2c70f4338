package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim"
	pb "github.com/karp-sh/karp/proto"
)

// services gives Deployments of 100 pods, 32 of which fill the one type of node. A third are spread over zones.
func services(pods int) string {
	var text strings.Builder
	text.WriteString(strings.NewReplacer("  - {name: s2", "  #", "  - {name: s4", "  #").Replace(withPool))
	for i := range pods / 100 {
		name, spread := fmt.Sprint("app", i), ""
		if i%3 == 0 {
			spread = "topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: " + name + "}}}]"
		}
		spec := fmt.Sprintf("replicas: 100, selector: {matchLabels: {app: %s}}, %s", name, template(name, spread))
		text.WriteString(object("apps/v1", "Deployment", name, strings.Replace(spec, "cpu: 1", "cpu: 500m, memory: 1Gi", 1)))
	}
	return text.String()
}

func runScenario(b *testing.B, text string) {
	s := load(b, text)
	for b.Loop() {
		events := 0
		result := must(sim.Run(b.Context(), s, sim.Options{LogDir: b.TempDir(), Hooks: sim.Hooks{Event: func(*pb.Event) { events++ }}}))(b)
		b.ReportMetric(float64(events), "events")
		b.ReportMetric(float64(result.Cluster.Nodes.Len()), "nodes")
		b.ReportMetric(float64(len(result.Pending)), "pending")
	}
}

func BenchmarkSmallClusterForThreeHours(b *testing.B) {
	runScenario(b, withPool+app("Deployment", "web", "replicas: 20")+"duration: 3h\ntimeline: [{at: 10m, every: 20m, rollout: deployment/web}]")
}

// Every Deployment is rolled out four times.
func BenchmarkDayOf40000Pods(b *testing.B) {
	text := services(40_000) + "duration: 24h\ntimeline:\n"
	for i := range 400 {
		text += fmt.Sprintf("  - {at: %v, every: 6h, rollout: deployment/app%d}\n", 10*time.Minute+time.Duration(i)*50*time.Second, i)
	}
	runScenario(b, text)
}

func BenchmarkStartOf150000Pods(b *testing.B) { runScenario(b, services(150_000)+"duration: 10m\n") }
