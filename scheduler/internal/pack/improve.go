package pack

import "slices"

const (
	// closeEnough ends the repair of a plan within this fraction of the lower bound: 1/400.
	closeEnough = 400
	// A step takes a few nanoseconds.
	stepsPerPod   = 1400
	maxSteps      = 1_500_000
	stepsPerShake = 40_000
	binsPerShake  = 12
)

// improve takes a few nodes at a time and searches for a cheaper way to hold their pods, for a
// number of steps that grows with the pods up to a limit. No plan costs less than bound.
func (t *task) improve(bins []Bin, bound int64) []Bin {
	steps := min(stepsPerPod*t.pods(), maxSteps)
	s := newShaker(t)
	for steps > 0 && t.price(bins)-bound > bound/closeEnough {
		n, limit := len(bins), steps
		if n > binsPerShake {
			n, limit = binsPerShake, min(steps, stepsPerShake)
			t.choose(bins, n, &s.random)
		}
		kept := len(bins) - n
		if better := s.shake(bins[kept:], limit); better != nil {
			bins = append(bins[:kept], better...)
		}
		steps -= limit + len(bins)
	}
	return bins
}

// choose moves n bins to the end. Every other one is the most wasteful of a few taken at random.
func (t *task) choose(bins []Bin, n int, random *sequence) {
	for i := range n {
		rest := bins[:len(bins)-i]
		best := random.below(len(rest))
		if i%2 == 0 {
			for range min(len(rest)/3, 12) {
				if other := random.below(len(rest)); t.idle(rest[other]) > t.idle(rest[best]) {
					best = other
				}
			}
		}
		rest[best], rest[len(rest)-1] = rest[len(rest)-1], rest[best]
	}
}

// idle is the part of a bin's price that goes on unused CPU and memory, or whichever two
// dimensions come first.
func (t *task) idle(bin Bin) int64 {
	o := &t.options[bin.BinType]
	var idle int64
	for d := range min(t.dims, 2) {
		free := o.room[d]
		for _, load := range bin.Loads {
			free -= t.items[load.Item].demand[d] * int64(load.Count)
		}
		idle += mulDiv(o.price, free, max(o.room[d], 1)) >> (1 + d)
	}
	return idle
}

// sequence is a fixed stream of well-mixed numbers: Knuth's 64-bit linear congruential generator.
type sequence uint64

func (s *sequence) below(n int) int {
	*s = *s*6364136223846793005 + 1442695040888963407
	return int(uint64(*s) >> 32 * uint64(n) >> 32)
}

// spreadOverTwins evens out the spending on options that differ only in their sets, which is to say
// zones. Pods that may go anywhere are bound anywhere, and would crowd pinned ones out of a zone
// that had only just enough room for those.
func (t *task) spreadOverTwins(bins []Bin) []Bin {
	if len(t.sets) == 1 {
		return bins
	}
	spent := make([]int64, len(t.sets))
	account := func(k int, sign int64) {
		for s, set := range t.sets {
			if set.Has(k) {
				spent[s] += sign * (t.options[k].price >> 8)
			}
		}
	}
	for _, bin := range bins {
		account(bin.BinType, 1)
	}
	for b := range bins {
		bin := &bins[b]
		account(bin.BinType, -1)
		o := t.options[bin.BinType]
		first := bin.BinType
		for first > 0 && t.options[first-1].price == o.price {
			first--
		}
		for k := first; k < len(t.options) && t.options[k].price == o.price; k++ {
			if covers(t.options[k].room, o.room) && t.lessUsed(k, bin.BinType, spent) &&
				!slices.ContainsFunc(bin.Loads, func(l Load) bool { return !t.sets[t.items[l.Item].set].Has(k) }) {
				bin.BinType = k
			}
		}
		account(bin.BinType, 1)
	}
	return bins
}

// lessUsed reports whether a is in sets that b is not in, and less is spent on those than on the
// ones that only b is in.
func (t *task) lessUsed(a, b int, spent []int64) bool {
	var lead int64
	gains := false
	for s, set := range t.sets {
		switch inA, inB := set.Has(a), set.Has(b); {
		case inA && !inB:
			lead, gains = lead+spent[s], true
		case inB && !inA:
			lead -= spent[s]
		}
	}
	return gains && lead < 0
}
