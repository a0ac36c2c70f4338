package pack

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
)

// shaker improves a plan of a few nodes by trial and error: it takes some pods off, perhaps bets on
// another size of node, and puts the pods back wherever each costs least. It needs no estimate, so
// it finds what the market cannot see, such as which pods are too large to share a node.
type shaker struct {
	*task
	random sequence
	// trial is changed, and then either copied to current or restored from it.
	current, trial []draft
	loose          []Load
	// bulk is a rough price for each item's size, by which the largest go back first.
	bulk []int64
	// tier is, for each option, the first one of the same price.
	tier   []int
	wanted []int64
	work   int
}

// draft is a node in a plan that is being changed. Its option holds its pods, but need not be the
// cheapest that does.
type draft struct {
	// option is -1 for a node that is not bought.
	option  int
	loads   []Load
	demand  []int64
	allowed model.Bitset
	changed bool
}

func (d *draft) copyFrom(from *draft) {
	d.option, d.loads = from.option, append(d.loads[:0], from.loads...)
	copy(d.demand, from.demand)
	copy(d.allowed, from.allowed)
}

const (
	// spareDrafts is the number of nodes by which a plan may grow.
	spareDrafts = 4
	// maxLoosened is the number of nodes that one trial takes pods off.
	maxLoosened = 3
)

func newShaker(t *task) *shaker {
	s := &shaker{task: t, tier: make([]int, len(t.options)), wanted: make([]int64, t.dims)}
	for k := 1; k < len(t.options); k++ {
		if s.tier[k] = k; t.options[k].price == t.options[k-1].price {
			s.tier[k] = s.tier[k-1]
		}
	}
	s.bulk = make([]int64, len(t.items))
	for i := range t.items {
		lone := &t.options[t.items[i].lone]
		for d, amount := range t.items[i].demand {
			s.bulk[i] = max(s.bulk[i], mulDiv(lone.price, amount, max(lone.room[d], 1)))
		}
	}
	return s
}

// start makes bins the current plan.
func (s *shaker) start(bins []Bin) {
	n, words := len(bins)+spareDrafts, len(s.sets[0])
	drafts, demands, masks := make([]draft, 2*n), vectors(2*n, s.dims), make(model.Bitset, 2*n*words)
	for b := range drafts {
		d := &drafts[b]
		*d = draft{option: -1, demand: demands[b], allowed: masks[b*words : (b+1)*words]}
		if b%n < len(bins) {
			d.option, d.loads = bins[b%n].BinType, slices.Clone(bins[b%n].Loads)
		}
		s.recount(d)
	}
	s.current, s.trial, s.work = drafts[:n], drafts[n:], 0
}

// shake returns the best plan that it finds in about limit steps if that is cheaper, or else nil.
func (s *shaker) shake(bins []Bin, limit int) []Bin {
	s.start(bins)
	price := s.trialPrice()
	for s.work < limit {
		s.bet(s.loosen())
		from, to := s.current, s.trial
		// A plan of equal price is taken too: it may be a step towards a cheaper one.
		if s.putBack(price) {
			if after := s.trialPrice(); after <= price {
				price, from, to = after, s.trial, s.current
			}
		}
		for b := range s.trial {
			if s.trial[b].changed {
				to[b].copyFrom(&from[b])
				s.trial[b].changed = false
			}
		}
		s.work += 40 + 2*len(s.trial)
	}
	if price >= s.price(bins) {
		return nil
	}
	return binsOf(s.current)
}

func binsOf(drafts []draft) []Bin {
	var bins []Bin
	for b := range drafts {
		if d := &drafts[b]; d.option >= 0 {
			bins = append(bins, Bin{BinType: d.option, Loads: slices.Clone(d.loads)})
		}
	}
	return bins
}

func (s *shaker) priceOf(d *draft) int64 {
	if d.option < 0 {
		return 0
	}
	return s.options[d.option].price
}

// trialPrice moves each changed node to the cheapest option for its pods, and returns the total.
func (s *shaker) trialPrice() int64 {
	var sum int64
	for b := range s.trial {
		d := &s.trial[b]
		if d.changed {
			s.shrink(d)
		}
		sum = addTimes(sum, s.priceOf(d), 1)
	}
	return sum
}

func (s *shaker) shrink(d *draft) {
	if d.option = -1; len(d.loads) > 0 {
		d.option = s.firstToHold(d.allowed, d.demand)
		s.work += d.option / 2
	}
}

func (s *shaker) recount(d *draft) {
	clear(d.demand)
	for w := range d.allowed {
		d.allowed[w] = ^uint64(0)
	}
	for _, load := range d.loads {
		it := &s.items[load.Item]
		d.allowed.Intersect(s.sets[it.set])
		for dim, amount := range it.demand {
			d.demand[dim] += amount * int64(load.Count)
		}
	}
	s.work += 4 * len(d.loads)
}

// loosen takes all or some of the pods off a few nodes, and returns the price that this saves.
func (s *shaker) loosen() (freed int64) {
	s.loose = s.loose[:0]
	for range 1 + s.random.below(maxLoosened) {
		d := &s.trial[s.random.below(len(s.trial))]
		for d.option < 0 && len(s.loose) == 0 {
			d = &s.trial[s.random.below(len(s.trial))]
		}
		all, kept := s.random.below(2) == 0, d.loads[:0]
		for _, load := range d.loads {
			off := load.Count
			if !all && s.random.below(2) == 0 {
				off = 0
			} else if !all {
				off = 1 + s.random.below(off)
			}
			if off > 0 {
				s.loose = append(s.loose, Load{Item: load.Item, Count: off})
			}
			if load.Count -= off; load.Count > 0 {
				kept = append(kept, load)
			}
		}
		before := s.priceOf(d)
		d.loads, d.changed = kept, true
		s.recount(d)
		s.shrink(d)
		freed = addTimes(freed, max(0, before-s.priceOf(d)), 1)
	}
	slices.SortFunc(s.loose, func(a, b Load) int {
		return cmp.Or(cmp.Compare(s.bulk[b.Item], s.bulk[a.Item]), a.Item-b.Item, a.Count-b.Count)
	})
	if n := len(s.loose); n > 1 {
		// A strict order would make the same mistakes each time.
		for range s.random.below(3) {
			a, b := s.random.below(n), s.random.below(n)
			s.loose[a], s.loose[b] = s.loose[b], s.loose[a]
		}
	}
	s.work += 10 * len(s.loose)
	return freed
}

// bet spends up to the price freed on enlarging a node or buying one. Pods put back one at a time
// would never pay for a large step.
func (s *shaker) bet(freed int64) {
	d := &s.trial[s.random.below(len(s.trial))]
	most, from := addTimes(s.priceOf(d), freed, 1), d.option+1
	to := from
	for to < len(s.options) && s.options[to].price <= most {
		to++
	}
	for try := 0; try < 4 && from < to; try++ {
		k := from + max(s.random.below(to-from), s.random.below(to-from))
		if d.allowed.Has(k) && covers(s.options[k].room, d.demand) {
			d.option, d.changed = k, true
			break
		}
	}
	s.work += to / 4
}

// putBack places the loose pods, and reports false as soon as the plan costs over most.
func (s *shaker) putBack(most int64) bool {
	var price int64
	for b := range s.trial {
		price = addTimes(price, s.priceOf(&s.trial[b]), 1)
	}
	for _, load := range s.loose {
		for load.Count > 0 {
			d, k := s.cheapestPlace(load.Item, most-price)
			if d == nil {
				return false
			}
			price += s.options[k].price - s.priceOf(d)
			load.Count -= s.place(d, k, load)
		}
	}
	return true
}

// cheapestPlace returns the node, and the option for it, that takes one pod of an item for the
// least extra price, if that is within budget.
func (s *shaker) cheapestPlace(i int, budget int64) (best *draft, option int) {
	it, set := &s.items[i], s.sets[s.items[i].set]
	start := s.random.below(len(s.trial))
	for b := range s.trial {
		d := &s.trial[(start+b)%len(s.trial)]
		if d.option >= 0 && set.Has(d.option) && s.roomFor(d, d.option, it.demand) && s.admits(d, i, 1) == 1 {
			s.work += 3 * b
			return d, d.option
		}
	}
	s.work += 6 * len(s.trial)
	for b := range s.trial {
		d := &s.trial[(start+b)%len(s.trial)]
		if d.option < 0 {
			if price := s.options[it.lone].price; price <= budget {
				best, option, budget = d, it.lone, price-1
			}
		} else if k := s.upgrade(d, i, budget); k >= 0 {
			best, option, budget = d, k, s.options[k].price-s.priceOf(d)-1
		}
	}
	return best, option
}

// upgrade returns the first option that holds a node's pods and one more for up to budget extra, or -1.
func (s *shaker) upgrade(d *draft, i int, budget int64) int {
	it, set, price := &s.items[i], s.sets[s.items[i].set], s.priceOf(d)
	if budget < 0 || s.admits(d, i, 1) == 0 {
		return -1
	}
	from := max(s.tier[d.option], it.lone)
	for w := from >> 6; w < len(set); w++ {
		word := set[w] & d.allowed[w]
		if w == from>>6 {
			word &^= 1<<(from&63) - 1
		}
		for ; word != 0; word &= word - 1 {
			k := w<<6 + bits.TrailingZeros64(word)
			if s.work++; s.options[k].price-price > budget {
				return -1
			}
			if s.roomFor(d, k, it.demand) {
				return k
			}
		}
	}
	return -1
}

func (s *shaker) roomFor(d *draft, k int, demand []int64) bool {
	room := s.options[k].room
	for dim, amount := range demand {
		if amount > room[dim]-d.demand[dim] {
			return false
		}
	}
	return true
}

// admits returns how many of n more pods of an item the rules allow on a node.
func (s *shaker) admits(d *draft, i, n int) int {
	for _, r := range s.items[i].rules {
		count, most := 0, r.most
		for _, load := range d.loads {
			for _, other := range s.items[load.Item].rules {
				if other.group == r.group {
					count, most = count+other.step*load.Count, min(most, other.most)
				}
			}
		}
		s.work += len(d.loads)
		if most-count < r.step {
			return 0
		}
		if r.step*n > most-count {
			n = (most - count) / r.step
		}
	}
	return n
}

// place moves a node to option k and adds as much of a load as it takes, which it returns.
func (s *shaker) place(d *draft, k int, load Load) int {
	it := &s.items[load.Item]
	for dim, room := range s.options[k].room {
		s.wanted[dim] = room - d.demand[dim]
	}
	n := s.admits(d, load.Item, fitting(s.wanted, it.demand, load.Count))
	d.option, d.changed = k, true
	d.allowed.Intersect(s.sets[it.set])
	for dim, amount := range it.demand {
		d.demand[dim] += amount * int64(n)
	}
	if l := slices.IndexFunc(d.loads, func(l Load) bool { return l.Item == load.Item }); l >= 0 {
		d.loads[l].Count += n
	} else {
		d.loads = append(d.loads, Load{Item: load.Item, Count: n})
	}
	s.work += 12
	return n
}
