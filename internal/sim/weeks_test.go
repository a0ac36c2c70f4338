package sim

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

// BenchmarkTwoWeeks looks for what grows with time and not with the cluster. Every day is alike, and
// is measured at its end. The heap is that of karp and the virtual cluster together.
func BenchmarkTwoWeeks(b *testing.B) {
	const day, settled, last = 24 * time.Hour, 4, 14
	for b.Loop() {
		given, err := scenario.Load("testdata/weeks.yaml")
		if err != nil {
			b.Fatal(err)
		}
		dir := b.TempDir()
		s, err := New(b.Context(), given, Options{LogDir: dir, Retention: engine.Retention{Age: 2 * day}})
		if err != nil {
			b.Fatal(err)
		}
		var heap, disk [last + 1]float64
		launches := 0
		for today := 1; today <= last; today++ {
			s.RunUntil(time.Duration(today) * day)
			// The simulator's own history does grow.
			launches += len(s.record.Launches)
			s.record.Result = Result{Cluster: s.Cluster, Fleet: []FleetSize{s.record.Fleet[len(s.record.Fleet)-1]}}
			heap[today], disk[today] = liveKiB(), folderKiB(b, dir)
		}
		if _, err := s.Finish(); err != nil || launches < 100*last {
			b.Fatalf("%d launches: %v", launches, err)
		}
		b.Logf("%d launches\nheap, KiB: %.0f\ndisk, KiB: %.0f", launches, heap[1:], disk[1:])
		b.ReportMetric(heap[last]/heap[settled], "heap-day14/day4")
		b.ReportMetric(disk[last]/disk[settled], "disk-day14/day4")
		if heap[last] > 1.1*heap[settled] || disk[last] > 1.25*disk[settled] {
			b.Error("memory or disk is not flat")
		}
	}
}

func liveKiB() float64 {
	runtime.GC()
	runtime.GC() // The first only demotes what pools hold.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1024
}

func folderKiB(b *testing.B, dir string) (total float64) {
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	if err != nil {
		b.Fatal(err)
	}
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			b.Fatal(err)
		}
		total += float64(info.Size()) / 1024
	}
	return total
}
