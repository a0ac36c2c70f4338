//go:build unix

package scheduler_test

import (
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler"
)

const podsPerNode = 30

func service(id int, cpuMillis int64) *pb.PodTemplate {
	app := nameOf("app", id)
	t := &pb.PodTemplate{
		Id: uint64(id + 1), Workload: uint64(id + 1), Namespace: "default", Labels: []*pb.Label{{Key: "app", Value: app}},
		Owner: &pb.Owner{Kind: "ReplicaSet", Name: app}, Requests: &pb.Resources{CpuMillis: cpuMillis, MemoryBytes: cpuMillis * 3_600_000, Pods: 1},
	}
	switch id % 4 {
	case 0:
		t.Spreads = []*pb.Spread{{TopologyKey: zoneKey, MaxSkew: 1, Selector: selecting(in("app", app))}}
	case 1:
		t.AntiAffinities = []*pb.PodAffinity{{TopologyKey: hostKey, Namespaces: []string{"default"}, Selector: selecting(in("app", app))}}
	}
	return t
}

func servicesOf50(node, slot int) *pb.PodTemplate { return service(node/50*podsPerNode+slot, 260) }

// runningCluster has nodes of 8 CPUs, each with 30 pods that leave it no room.
func runningCluster(b *testing.B, nodes int, podAt func(node, slot int) *pb.PodTemplate) *rig {
	sizes, err := catalog.Builtin().Sizes(&api.EC2NodeClass{})
	if err != nil {
		b.Fatal(err)
	}
	sizes.NodeClass = "default"
	// No move saves this much, so a sweep has to try every node.
	settings := defaultSettings()
	settings.MinSavingPercent = 30
	r := newRig(b, settings, catalog.Builtin().Proto(), sizes)
	r.apply(&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{
		Name: "general", NodeClass: "default", ConsolidateAfterMs: new(int64), Budgets: []*pb.Budget{{Nodes: 10, Percent: true}},
		ConsolidationPolicy: pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY_OR_UNDERUTILIZED,
		Requirements:        []*pb.Requirement{in(capacityKey, "on-demand"), in(archKey, "amd64"), in("karpenter.k8s.aws/instance-category", "c", "m", "r")},
	}}})
	size := sizes.Sizes[slices.IndexFunc(sizes.Sizes, func(s *pb.Size) bool { return s.InstanceType == "m5a.2xlarge" })]
	for i := range nodes {
		name := nameOf("node", i)
		labels := labelList(map[string]string{
			poolKey: "general", typeKey: size.InstanceType, capacityKey: "on-demand", archKey: "amd64", hostKey: name,
			zoneKey: sizes.Zones[i%3], "karpenter.k8s.aws/instance-category": "m",
		})
		r.apply(
			&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{
				Name: name, Pool: "general", NodeClass: "default", ProviderId: name, Labels: labels, Finalizer: true,
				Conditions: conditions("Consolidatable", "Initialized", "Launched", "Registered"),
			}}},
			&pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{
				Name: name, ProviderId: name, Labels: labels, Capacity: size.Capacity, Allocatable: size.Allocatable, Conditions: conditions("Ready"),
			}}},
		)
		for slot := range podsPerNode {
			r.addPods(podAt(i, slot), 1, name)
		}
	}
	r.sync()
	return r
}

// BenchmarkOneNewPod reports how much longer a pass for one pod takes among 150,000 than among 1,500.
func BenchmarkOneNewPod(b *testing.B) {
	for _, kind := range []struct {
		name string
		id   int
	}{{"spread", 0}, {"anti-affinity", 1}, {"plain", 2}} {
		b.Run(kind.name, func(b *testing.B) {
			rigs := []*rig{runningCluster(b, 50, servicesOf50), runningCluster(b, 5000, servicesOf50)}
			for _, r := range rigs {
				pod := service(kind.id, 1000)
				pod.Id = 1 << 40
				r.addPods(pod, 1, "")
				if _, decisions := r.runUntil(pb.Pass_STAGE_PROVISION); len(decisions) != 1 || decisions[0].GetCreateClaim() == nil {
					b.Fatalf("want one claim, got %v", decisions)
				}
			}
			runtime.GC()
			var times [2][]time.Duration
			for b.Loop() {
				for i, r := range rigs {
					start := time.Now()
					r.decider.Decide(r.state, r.nowMs)
					times[i] = append(times[i], time.Since(start))
				}
			}
			small, large := median(times[0]), median(times[1])
			b.ReportMetric(float64(small.Microseconds()), "µs/1500-pods")
			b.ReportMetric(float64(large.Microseconds()), "µs/150000-pods")
			b.ReportMetric(float64(large)/float64(small), "ratio")
		})
	}
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

// BenchmarkSweep goes over 5,000 nodes with 150,000 pods, and reports the longest that provisioning could wait for a slice.
func BenchmarkSweep(b *testing.B) {
	const nodes = 5000
	for b.Loop() {
		r := runningCluster(b, nodes, servicesOf50)
		considered := map[string]bool{}
		var longest, total time.Duration
		passes := 0
		for done := false; !done; {
			r.nowMs = max(r.nowMs, scheduler.NextDue(r.state))
			start := cpuTime(b)
			pass, decisions := r.decider.Decide(r.state, r.nowMs)
			r.record(pass, decisions)
			if pass.Stage != pb.Pass_STAGE_DISRUPTION {
				continue
			}
			took := cpuTime(b) - start
			longest, total, passes = max(longest, took), total+took, passes+1
			for _, d := range decisions {
				if code := append(d.Reasons, nil)[0].GetCode(); code == pb.Reason_CODE_NOTHING_CHEAPER || code == pb.Reason_CODE_SAVING_TOO_SMALL {
					considered[d.GetKeep().GetClaim()] = true
				}
			}
			done = pass.Sweep != nil && pass.Sweep.Phase == pb.Sweep_PHASE_UNSPECIFIED
		}
		if len(considered) != nodes {
			b.Fatalf("%d of %d nodes got a trial plan", len(considered), nodes)
		}
		b.ReportMetric(float64(longest.Milliseconds()), "cpu-ms/longest-slice")
		b.ReportMetric(total.Seconds(), "cpu-s/sweep")
		b.ReportMetric(float64(passes), "slices")
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
