package pack

import "slices"

// improve takes a few nodes at a time and searches for a cheaper way to hold their pods, for a
// number of steps that grows with the pods up to a limit.
func (t *task) improve(bins []Bin) []Bin {
	pods := 0
	for i := range t.items {
		pods += t.items[i].count
	}
	steps := int(min(tuneBase+tunePerPod*int64(pods), tuneCap))
	var random sequence
	for round := 0; steps > 0; round++ {
		// The chosen nodes go to the end. The first rounds take the last ones built, which had only
		// leftovers to choose from; later rounds mix the emptiest with others.
		n := min(len(bins), 2+round%4)
		if round == 0 || len(bins) <= 3 {
			n = min(len(bins), 5)
		}
		if round > 0 {
			t.choose(bins, n, &random)
		}
		kept := len(bins) - n
		part := t.part(bins[kept:])
		limit := min(steps, int(tunePart))
		if len(bins) <= 3 {
			limit = steps
		}
		better, work := part.cheaperThan(t.price(bins[kept:]), limit)
		steps -= work + 500 + 4*len(t.options) + 40*len(part.items) + len(bins)
		if better != nil {
			bins = append(bins[:kept], part.restore(better)...)
		} else if kept == 0 && len(bins) <= 3 {
			break
		}
	}
	return bins
}

// cheaperThan returns a plan under price, or nil, and the steps spent.
func (t *task) cheaperThan(price int64, limit int) ([]Bin, int) {
	if splits := t.exactSplits(); splits <= min(limit, maxExactSplits)/4 {
		if bins := t.exact(); t.price(bins) < price {
			return bins, 2 * splits
		}
		return nil, 2 * splits
	}
	p := newPacker(t)
	bins := p.cheaperThan(price, limit)
	return bins, p.work() + 2000 + 60*len(t.options) + 60*len(t.items)
}

// choose moves n bins to the end: each the more wasteful of a few taken at random, but for one.
func (t *task) choose(bins []Bin, n int, random *sequence) {
	for i := range n {
		rest := bins[:len(bins)-i]
		best := random.below(len(rest))
		if i != 1 {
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
	o := &t.options[bin.Kind]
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
		account(bin.Kind, 1)
	}
	for b := range bins {
		bin := &bins[b]
		account(bin.Kind, -1)
		o := t.options[bin.Kind]
		first := bin.Kind
		for first > 0 && t.options[first-1].price == o.price {
			first--
		}
		for k := first; k < len(t.options) && t.options[k].price == o.price; k++ {
			if covers(t.options[k].room, o.room) && t.lessUsed(k, bin.Kind, spent) &&
				!slices.ContainsFunc(bin.Loads, func(l Load) bool { return !t.sets[t.items[l.Item].set].Has(k) }) {
				bin.Kind = k
			}
		}
		account(bin.Kind, 1)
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
