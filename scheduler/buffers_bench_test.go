//go:build unix

package scheduler_test

import (
	"testing"
	"time"

	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler"
)

// BenchmarkBuffers gives 200 buffers of 50 pods room on 5,000 nodes, and reports the longest of the first passes.
func BenchmarkBuffers(b *testing.B) {
	for b.Loop() {
		r := runningCluster(b, 5000, func(node, slot int) *pb.PodTemplate { return service(node/50*podsPerNode+slot, 240) })
		before := cpuTime(b)
		for i := range 200 {
			name, source, template := nameOf("default/spare", i), &pb.Owner{Kind: "Deployment", Name: nameOf("app", i)}, service(i, 240)
			template.Id += 1 << 40
			r.apply(
				&pb.Event{Kind: &pb.Event_Buffer{Buffer: &pb.Buffer{Name: name, Source: source, Replicas: new(int32(50))}}},
				&pb.Event{Kind: &pb.Event_BufferSource{BufferSource: &pb.BufferSource{Buffer: name, Source: source, Template: template}}},
			)
		}
		b.ReportMetric(float64((cpuTime(b) - before).Milliseconds()), "cpu-ms/listing")
		longest := map[pb.Pass_Stage]time.Duration{}
		for range 8 {
			r.nowMs = max(r.nowMs, scheduler.NextDue(r.state))
			start := cpuTime(b)
			pass, decisions := r.decider.Decide(r.state, r.nowMs)
			longest[pass.Stage] = max(longest[pass.Stage], cpuTime(b)-start)
			r.record(pass, decisions)
		}
		b.ReportMetric(float64(longest[pb.Pass_STAGE_PROVISION].Milliseconds()), "cpu-ms/longest-provisioning")
		b.ReportMetric(float64(longest[pb.Pass_STAGE_DISRUPTION].Milliseconds()), "cpu-ms/longest-slice")
	}
}
