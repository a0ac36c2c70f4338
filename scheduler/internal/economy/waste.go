package economy

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
)

// A fill is the thousandths of some room that pods can take before one finds no place.
const (
	usualFill = 900
	// A pool that runs short sooner than at leastFill lacks a zone or a size, which more room would not mend.
	leastFill = 880
	// fillMargin allows for a move's plan, which packs better than pods land.
	fillMargin = 20
)

// maxGrowth bounds the search among a pool's newest nodes.
const maxGrowth = 200

// waste is the room that a move would remove, over time.
type waste struct {
	*Fleet
	fill int64
	// usable is what the move leaves.
	usable model.Resources
	// The nodes have been as they are from earliestMs on, and the pool could have done without the room from sinceMs on.
	earliestMs, sinceMs int64
}

func (f *Fleet) wasteOf(hosts []*state.Host, left model.Resources, fill int64) waste {
	w := waste{Fleet: f, fill: fill, usable: scaled(left, fill), earliestMs: max(f.settledMs(hosts), f.grownMs(hosts, left, fill))}
	w.sinceMs = max(w.earliestMs, f.sufficedSinceMs(w.usable))
	return w
}

// partialMs returns what the time before sinceMs counts for, when only part of the room was wasted. Without
// it, each step of a slow decline would begin the count afresh.
func (w waste) partialMs() (ms int64) {
	all := scaled(w.Room, w.fill)
	// A level of demand is measured by whichever of CPU and memory it fills most.
	left := model.Fill(w.Demand, all) * 1000 / max(1, min(1000, model.Fill(w.Demand, w.usable)))
	fromMs := max(w.earliestMs, w.memory.GetDemandSinceMs())
	for _, level := range w.memory.GetDemand() {
		if untilMs := min(level.UntilMs, w.sinceMs); untilMs > fromMs && left < 1000 {
			share := min(1000, max(0, 1000*(1000-model.Fill(model.ResourcesOf(level.Requests), all))/(1000-left)))
			ms, fromMs = ms+(untilMs-fromMs)*share/1000, untilMs
		}
	}
	return ms
}

// settledMs returns when the hosts came up or last took in an evicted pod, as a mean weighted by their prices.
func (f *Fleet) settledMs(hosts []*state.Host) int64 {
	var weights, ages int64
	for _, h := range hosts {
		weight := max(1, f.s.Cost(h)/1000)
		age := min(f.nowMs-max(upMs(h), h.Memory.ReceivedMs), longestWaitMs)
		weights, ages = weights+weight, ages+weight*age
	}
	return f.nowMs - ages/weights
}

func upMs(h *state.Host) int64 { return max(h.InitializedMs(), h.Memory.SeenMs) }

// sufficedSinceMs returns since when some room, or the present demand if that is more, would have held the pool's pods.
func (f *Fleet) sufficedSinceMs(room model.Resources) int64 {
	room, levels := room.Max(f.Demand), f.memory.GetDemand()
	if len(levels) == 0 || !room.Holds(model.ResourcesOf(levels[len(levels)-1].Requests)) {
		return f.nowMs
	}
	for _, level := range slices.Backward(levels) {
		if !room.Holds(model.ResourcesOf(level.Requests)) {
			return level.UntilMs
		}
	}
	return f.memory.DemandSinceMs
}

// grownMs returns when the pool bought the newest node without which the room left would be too little.
// Otherwise each node bought ahead would at once push out an older one.
func (f *Fleet) grownMs(without []*state.Host, left model.Resources, fill int64) int64 {
	for _, h := range slices.Backward(f.Hosts[max(0, len(f.Hosts)-maxGrowth):]) {
		if h.Memory.ConsolidatedMs != 0 || slices.Contains(without, h) {
			continue
		}
		if left = left.Plus(h.Room(), -1); !scaled(left, fill).Holds(f.Demand) {
			return upMs(h)
		}
	}
	return 0
}

// provenFill returns how full the pool's room would be at its highest demand, up to what most mixes of pods allow.
func (f *Fleet) provenFill() int64 {
	peak := f.Demand
	for _, level := range f.memory.GetDemand() {
		peak = peak.Max(model.ResourcesOf(level.Requests))
	}
	return min(usualFill, model.Fill(peak, f.Room))
}

// livingFill goes by how full the pool has been when it had to grow.
func (f *Fleet) livingFill() int64 {
	if f.memory.FullAt == 0 {
		return f.provenFill()
	}
	return min(1000, max(leastFill, f.memory.FullAt+fillMargin))
}
