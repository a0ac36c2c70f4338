//go:build unix

package acceptance

import (
	"cmp"
	"os"
	"runtime"
	"runtime/metrics"
	"syscall"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/replay"
)

// dayLog simulates the day, which takes minutes, unless KARP_DAY_LOG names a folder that has it already.
func dayLog(b *testing.B) replay.Source {
	b.Helper()
	dir := os.Getenv("KARP_DAY_LOG")
	if dir == "" {
		dir = b.TempDir()
	}
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		must(sim.Run(b.Context(), must(scenario.Load("testdata/day.yaml"))(b), sim.Options{LogDir: dir}))(b)
	}
	return replay.Source{Paths: []string{dir}}
}

// cpuOf counts the garbage collector's threads too.
func cpuOf(b *testing.B, work func()) time.Duration {
	b.Helper()
	used := func() time.Duration {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))(b)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	before := used()
	work()
	return used() - before
}

// heapWatch finds the most live heap in the first half of a log and in the second.
type heapWatch [2]uint64

func (w *heapWatch) progress(done, total int64) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	half := min(1, 2*done/max(total, 1))
	w[half] = max(w[half], sample[0].Value.Uint64())
}

func (w *heapWatch) report(b *testing.B, name string) {
	b.Helper()
	b.ReportMetric(float64(w[1])/(1<<20), name+"-heap-MiB")
	b.ReportMetric(float64(w[1])/float64(w[0]), name+"-heap-growth")
}

// BenchmarkDay asks the costliest questions: of the oldest node, of a pod that lasts to the end, and
// of a moment just before a snapshot.
func BenchmarkDay(b *testing.B) {
	source, ctx := dayLog(b), b.Context()
	var summary *replay.Summary
	applying := cpuOf(b, func() { summary = must(replay.Summarize(ctx, source))(b) })
	end := must(replay.StateAt(ctx, source, ""))(b)
	if summary.Events < 1_000_000 || end.Pods < 40_000 {
		b.Fatalf("the day has only %d events and %d pods", summary.Events, end.Pods)
	}
	var pod string
	must(0, replay.Events(ctx, source, replay.Filter{Since: "-5m", Kinds: []string{"pod"}}, func(e replay.Event) error {
		pod = cmp.Or(e.GetPod().GetName(), pod)
		return nil
	}))(b)

	for b.Loop() {
		var verifyHeap, diagnoseHeap heapWatch
		verifying := cpuOf(b, func() {
			if report := must(replay.Verify(ctx, replay.Source{Paths: source.Paths, Progress: verifyHeap.progress}))(b); report.Divergences > 0 {
				b.Logf("%d divergences: the log is from another build", report.Divergences)
			}
		})
		share := func(name string, work func()) {
			b.ReportMetric(float64(cpuOf(b, work))/float64(verifying), name+"/verify")
		}
		share("state", func() { must(replay.StateAt(ctx, source, "+12h59m"))(b) })
		share("explain-node", func() { must(replay.Explain(ctx, source, "node", end.Nodes[0].Node, ""))(b) })
		share("explain-pod", func() { must(replay.Explain(ctx, source, "pod", pod, ""))(b) })
		share("explain-pool", func() { must(replay.Explain(ctx, source, "pool", end.NodePools[0].Name, ""))(b) })
		share("explain-namespace", func() { must(replay.Explain(ctx, source, "namespace", "default", ""))(b) })
		share("explain-deployment", func() { must(replay.Explain(ctx, source, "deployment", "s0", ""))(b) })
		share("diagnose", func() {
			findings := must(replay.Diagnose(ctx, replay.Source{Paths: source.Paths, Progress: diagnoseHeap.progress}))(b)
			b.ReportMetric(float64(len(findings)), "findings")
		})
		b.ReportMetric(float64(applying)/float64(verifying), "summary/verify")
		b.ReportMetric(float64(summary.Events), "events")
		b.ReportMetric(verifying.Seconds(), "verify-cpu-s")
		b.ReportMetric(float64(summary.End.Sub(summary.Start))/float64(verifying), "x-real-time")
		verifyHeap.report(b, "verify")
		diagnoseHeap.report(b, "diagnose")
	}
}
