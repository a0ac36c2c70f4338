//go:build unix

package advise_test

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/whatif"
)

func cpuOf(b *testing.B, work func()) float64 {
	b.Helper()
	used := func() float64 {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))(b)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	runtime.GC()
	before := used()
	work()
	return used() - before
}

// BenchmarkAdviseADay has over 1,000 pods in four pools, each set badly in its own way, so that there is much to try.
// It is held to the cheapest whatif, which has no change and so runs the simulator once.
func BenchmarkAdviseADay(b *testing.B) {
	const mostTimes = 20
	d := newDay(24*time.Hour, 11)
	d.builtInCatalog, d.settings = true, ""
	pools := []pool{
		{name: "on-demand", requirements: generalTypes + ", " + onDemand},
		{name: "lazy", disruption: "consolidationPolicy: WhenEmpty, consolidateAfter: 30m"},
		{name: "narrow", requirements: "{key: karpenter.k8s.aws/instance-family, operator: In, values: [r5]}, " + onDemand},
		{name: "guarded", requirements: generalTypes + ", " + onDemand},
	}
	for _, p := range pools {
		d.add(p)
		for i, milliCPU := range []int{100, 250, 250, 500, 500, 1000} {
			name := fmt.Sprint(p.name, i)
			if d.wanders(name, 44, milliCPU, inPool(p.name)); p.name == "guarded" {
				d.protect(name)
			}
		}
	}
	source, _ := record(b, d.scenario(b))
	if pods := must(replay.StateAt(b.Context(), source, "+6h"))(b).Pods; pods < 1000 {
		b.Fatalf("the day has only %d pods", pods)
	}
	for b.Loop() {
		var advice *whatif.Advice
		once := cpuOf(b, func() { must(whatif.Fork(b.Context(), source, whatif.Question{}, ""))(b) })
		times := cpuOf(b, func() { advice = adviseOn(b, source) }) / once
		b.ReportMetric(times, "advise/whatif")
		b.ReportMetric(once, "whatif-cpu-s")
		b.ReportMetric(float64(advice.Simulations), "simulations")
		b.ReportMetric(float64(len(advice.Suggestions)), "suggestions")
		if times > mostTimes {
			b.Errorf("advise takes %.1f times the CPU of whatif", times)
		}
	}
}
