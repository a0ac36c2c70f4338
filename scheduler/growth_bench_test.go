//go:build unix

package scheduler_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

func builtinRig(b *testing.B) *rig {
	sizes, err := catalog.Builtin().Sizes(&api.EC2NodeClass{})
	if err != nil {
		b.Fatal(err)
	}
	sizes.NodeClass = "default"
	return newRig(b, defaultSettings(), catalog.Builtin().Proto(), sizes)
}

func (r *rig) addPool(name string, labels ...*pb.Label) {
	r.apply(&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{
		Name: name, NodeClass: "default", Labels: labels, Requirements: []*pb.Requirement{in(capacityKey, "on-demand")},
	}}})
}

// tenfold reports how much more CPU a stage's pass takes for ten times as many of something.
func tenfold(b *testing.B, stage pb.Pass_Stage, small int, build func(n int) *rig) {
	rigs := []*rig{build(small), build(10 * small)}
	for _, r := range rigs {
		if _, decisions := r.runUntil(stage); len(decisions) == 0 {
			b.Fatal("the pass decides nothing")
		}
	}
	var times [2][]time.Duration
	for b.Loop() {
		for i, r := range rigs {
			runtime.GC()
			start := cpuTime(b)
			r.decider.Decide(r.state, r.nowMs)
			times[i] = append(times[i], cpuTime(b)-start)
		}
	}
	b.ReportMetric(median(times[1]).Seconds(), "CPU-s/large")
	b.ReportMetric(float64(median(times[1]))/float64(median(times[0])), "ratio")
}

// BenchmarkGrowthOfNamespaces plans 1,000 and 10,000 namespaces, each with a Deployment app=web that keeps its two pods apart.
func BenchmarkGrowthOfNamespaces(b *testing.B) {
	for name, rule := range map[string]func(*pb.PodTemplate){
		"anti-affinity": func(t *pb.PodTemplate) {
			t.AntiAffinities = []*pb.PodAffinity{{TopologyKey: hostKey, Namespaces: []string{t.Namespace}, Selector: selecting(in("app", "web"))}}
		},
		"spread": func(t *pb.PodTemplate) {
			t.Spreads = []*pb.Spread{{TopologyKey: zoneKey, MaxSkew: 1, Selector: selecting(in("app", "web"))}}
		},
	} {
		b.Run(name, func(b *testing.B) {
			tenfold(b, pb.Pass_STAGE_PROVISION, 1000, func(n int) *rig {
				r := builtinRig(b)
				r.addPool("general")
				for i := range n {
					t := service(4*i+2, 250)
					t.Namespace, t.Labels = nameOf("team", i), []*pb.Label{{Key: "app", Value: "web"}}
					rule(t)
					r.addPods(t, 2, "")
				}
				r.sync()
				return r
			})
		})
	}
}

// BenchmarkGrowthOfBudgets reviews the nodes of 300 and 3,000 services of one namespace, each with a PodDisruptionBudget
// that allows nothing and whose selector begins with a label that all share.
func BenchmarkGrowthOfBudgets(b *testing.B) {
	tenfold(b, pb.Pass_STAGE_DISRUPTION, 300, func(n int) *rig {
		r := runningCluster(b, n/podsPerNode, func(node, slot int) *pb.PodTemplate {
			t := service(node*podsPerNode+slot, 260)
			t.Labels = append([]*pb.Label{{Key: "all", Value: "yes"}}, t.Labels...)
			return t
		})
		for i := range n {
			r.apply(&pb.Event{Kind: &pb.Event_PodBudget{PodBudget: &pb.PodBudget{
				Name: "default/" + nameOf("app", i), Selector: selecting(in("all", "yes"), in("app", nameOf("app", i))),
			}}})
		}
		return r
	})
}

// BenchmarkGrowthOfPools plans a service for each of 500 like pools, and reports the heap that is then in use.
func BenchmarkGrowthOfPools(b *testing.B) {
	const pools = 500
	for b.Loop() {
		r := builtinRig(b)
		for i := range pools {
			team := &pb.Label{Key: "team", Value: nameOf("team", i)}
			r.addPool(team.Value, team)
			t := service(4*i+2, 250)
			t.NodeSelector = []*pb.Label{team}
			r.addPods(t, 2, "")
		}
		r.sync()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, decisions := r.runUntil(pb.Pass_STAGE_PROVISION); len(decisions) < pools {
			b.Fatalf("%d decisions for %d pools", len(decisions), pools)
		}
		runtime.ReadMemStats(&after)
		b.ReportMetric(float64(after.HeapSys)/(1<<20), "peak-heap-MiB")
		b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/(1<<20), "allocated-MiB")
	}
}
