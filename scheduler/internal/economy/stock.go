package economy

import (
	"math"
	"slices"
	"sort"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

const (
	// A node is taken to waste what this many average pods use, in daemons and odd corners.
	wastedPods = 4
	// A pool keeps at least this many nodes' worth of pods.
	fewestNodes = 3
	// leastStock is the thousandths of the right size that are bought whatever is spare.
	leastStock = 600
	// dearestPodMicros keeps the arithmetic in range.
	dearestPodMicros = 100_000_000
)

// Stock is the room that a pool buys ahead of its pods.
type Stock struct {
	// NodeMicros is the price of a node of the right size. Zero asks for a tight fit.
	NodeMicros int64
	// Mix is the shape of the pods to come.
	Mix model.Resources
}

// Stock sizes a node for the pool. Small nodes waste what each one's daemons and odd corners take, and large
// ones what the last one leaves empty. The sum is least at a size that goes with the root of the pool's.
// Accelerators are never bought ahead, so their nodes have no say. arrivedMs is when the newest waiting pod was created.
func (f *Fleet) Stock(arrivedMs int64) Stock {
	if !f.living() && !f.ramping(arrivedMs) {
		return Stock{}
	}
	var mix, room model.Resources
	var price int64
	for _, h := range f.Hosts {
		if !supply.Special(h.Labels) {
			mix, room, price = mix.Plus(demandOn(f.s, h), 1), room.Plus(h.Room(), 1), price+f.s.Cost(h)
		}
	}
	used := price * min(1000, 1000*model.Worth(mix)/max(1, model.Worth(room))) / 1000
	pod := min(used/max(1, mix.Pods), dearestPodMicros)
	size := min(root(used*pod*wastedPods), used/fewestNodes)
	return Stock{NodeMicros: max(size*leastStock/1000, size-f.spareMicros()), Mix: mix}
}

// ramping reports whether new pods need nodes before those bought for earlier ones are up. More are then likely
// to follow, and a tight fit for each batch would end in a tiny node for each batch's last pods.
func (f *Fleet) ramping(arrivedMs int64) bool {
	return f.EvictionMicros > 0 && !f.draining &&
		slices.ContainsFunc(f.Hosts, func(h *state.Host) bool { return !h.Initialized() && h.Memory.SeenMs < arrivedMs })
}

// spareMicros is the price of the surplus nodes that demand does not need. Those with protected pods stay
// whatever is bought, and do not count.
func (f *Fleet) spareMicros() (micros int64) {
	room := f.Room
	for _, h := range f.Hosts {
		if left := room.Plus(h.Room(), -1); h.Steered() && left.Holds(f.Demand) &&
			!slices.ContainsFunc(h.Pods(), func(p *state.Pod) bool { return p.Class.Template.DoNotDisrupt }) {
			room, micros = left, micros+f.s.Cost(h)
		}
	}
	return micros
}

func root(n int64) int64 {
	return int64(sort.Search(math.MaxInt32, func(i int) bool { return int64(i+1)*int64(i+1) > n }))
}
