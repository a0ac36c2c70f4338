package engine

import (
	"strconv"
	"testing"

	"github.com/karp-sh/karp/internal/controller/metrics"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// BenchmarkChurn replaces one pod after another, with the log and the metrics on and no scheduler.
// The cost of a change should not grow with the cluster.
func BenchmarkChurn(b *testing.B) {
	running := func(i, pods int) intake.Observation {
		o := pendingPod(strconv.Itoa(i), uint64(i%pods/100+1))
		o.Object.GetPod().Phase, o.Object.GetPod().Node = pb.PodPhase_POD_PHASE_READY, strconv.Itoa(i%pods/30)
		return o
	}
	for _, pods := range []int{1500, 150_000} {
		b.Run(strconv.Itoa(pods), func(b *testing.B) {
			config := scripted(b.TempDir(), func(*state.State) []*pb.Decision { return nil })
			config.Monitor = metrics.New(metrics.Config{})
			e := open(b, config, startMs)
			for i := range pods {
				run(b, e, startMs, running(i, pods))
			}
			for i := 0; b.Loop(); i++ {
				name := strconv.Itoa(i)
				gone := intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_POD, Name: "ns/" + name, UID: name, Removed: true}
				if _, err := e.Step(startMs+int64(i), []intake.Input{gone, running(i+pods, pods)}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
