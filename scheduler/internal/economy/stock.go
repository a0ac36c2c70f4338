package economy

import (
	"math"
	"slices"
	"sort"

	"github.com/karp-sh/karp/internal/core/state"
)

const (
	// A node is taken to waste what this many average pods use, in daemons and odd corners.
	wastedPods = 4
	// A pool keeps at least this many nodes' worth of pods.
	fewestNodes = 3
	// leastStock is the thousandths of the right size that are bought whatever is spare.
	leastStock = 300
	// dearestPodMicros keeps the arithmetic in range.
	dearestPodMicros = 100_000_000
)

// NodeMicros returns the price of a node of the right size for the pool, or 0 if it buys no room ahead.
// Small nodes waste what each one's daemons and odd corners take, and large ones what the last one leaves
// empty. The sum is least at a size that goes with the root of the pool's.
func (f *Fleet) NodeMicros() int64 {
	if !f.living() {
		return 0
	}
	used := f.PriceMicros * min(1000, 1000*Worth(f.Demand)/max(1, Worth(f.Room))) / 1000
	pod := min(used/max(1, f.Demand.Pods), dearestPodMicros)
	size := min(root(used*pod*wastedPods), used/fewestNodes)
	return max(size*leastStock/1000, size-f.spareMicros())
}

// spareMicros is the price of the surplus nodes. Those with protected pods stay whatever is bought, and do not count.
func (f *Fleet) spareMicros() (micros int64) {
	for _, h := range f.Hosts {
		if h.Steered() && !slices.ContainsFunc(h.Pods(), func(p *state.Pod) bool { return p.Class.Template.DoNotDisrupt }) {
			micros += f.s.Price(h.Offering)
		}
	}
	return micros
}

func root(n int64) int64 {
	return int64(sort.Search(math.MaxInt32, func(i int) bool { return int64(i+1)*int64(i+1) > n }))
}
