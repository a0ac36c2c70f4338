package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// postponeCollection lets the heap grow to 128 MiB before the first garbage collection. Most plans
// end sooner, and would otherwise spend a quarter of their time marking what is all still in use.
func postponeCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	// The first collection comes at 4 MiB times this percentage.
	usual := debug.SetGCPercent(3200)
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

// collectSeldom lets 256 MiB of garbage gather between collections, or as much as is in use if that
// is more. A simulation keeps little and drops much, and would otherwise spend a seventh of its time marking.
func collectSeldom() {
	if os.Getenv("GOGC") == "" {
		paceCollector([]metrics.Sample{{Name: "/gc/heap/live:bytes"}})
	}
}

// paceCollector runs again after each collection.
func paceCollector(live []metrics.Sample) {
	const garbageBytes, leastHeapBytes = 256 << 20, 16 << 20
	metrics.Read(live)
	debug.SetGCPercent(int(max(100, 100*garbageBytes/max(live[0].Value.Uint64(), leastHeapBytes))))
	runtime.AddCleanup(new([32]byte), paceCollector, live)
}
