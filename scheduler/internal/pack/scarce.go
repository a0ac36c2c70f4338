package pack

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
)

// maxPodsForPlainPlan bounds the batches that are also solved as if nothing were scarce. That is exact for a few
// pods that the scarce bins hold, and too slow for many.
const maxPodsForPlainPlan = 64

// scarceFirst fills the scarce bins with as much as they hold, and then solves for the pods that are left.
func scarceFirst(p *Problem) []Bin {
	plain, t := *p, reduce(p)
	plain.Scarce = nil
	if len(t.items) == 0 {
		return nil
	}
	s := &sale{packer: newPacker(t), problem: p, budgets: slices.Clone(p.Budgets)}
	s.serveNeedy(plain)
	s.fillRest()
	bins := t.restore(s.bins)
	rest, _ := buy(&plain, bins)
	bins = append(bins, withinBudgets(rest)...)
	// Small scarce bins may also have used up a budget that would have bought larger ones.
	if t.pods() <= maxPodsForPlainPlan || podsIn(bins) < t.pods() {
		if other := withinBudgets(&plain); betterPlan(p, other, bins) {
			return other
		}
	}
	return bins
}

// withScarce adds the scarce bin types to options, each at the price of the cheapest with as much room. At their own
// price, the market would take all pods to be worth nothing.
func withScarce(p *Problem, options []option, most []int64) []option {
	plentiful := slices.Clone(options)
	for k := range p.Scarce.All() {
		o := option{source: k, price: p.BinTypes[k].PriceMicros, room: make([]int64, len(most))}
		for d := range o.room {
			o.room[d] = min(p.BinTypes[k].Room[d], most[d])
		}
		for _, other := range plentiful {
			if o.price = max(o.price, other.price); covers(other.room, o.room) {
				break
			}
		}
		options = append(options, o)
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(a.price, b.price) })
	return options
}

// sale hands out the scarce bins.
type sale struct {
	*packer
	problem *Problem
	budgets []int64
	bins    []Bin
}

func (s *sale) binType(k int) *BinType { return &s.problem.BinTypes[s.options[k].source] }

func (s *sale) scarce(k int) bool { return s.problem.Scarce.Has(s.options[k].source) }

func (s *sale) take(bin Bin) {
	for b, charge := range s.binType(bin.BinType).Charges {
		s.budgets[b] -= charge
	}
	s.addAll(bin.Loads, -1)
	s.bins = append(s.bins, bin)
}

// fill returns the pods for a node of option k that has some already.
func (s *sale) fill(k int, first []Load) []Load {
	s.market.update(&s.quote)
	s.filler.reprice()
	s.filler.open(k)
	for _, load := range first {
		s.filler.put(load.Item, load.Count)
	}
	return s.filler.complete()
}

// serveNeedy buys for the pods that can go nowhere else, and fills those bins up with others.
func (s *sale) serveNeedy(needy Problem) {
	needy.Items = slices.Clone(needy.Items)
	for i := range needy.Items {
		needy.Items[i].Count = 0
	}
	indexOf := make([]int, len(needy.Items))
	for i, it := range s.items {
		if k := s.holder([]Load{{Item: i, Count: 1}}, func(k int) bool { return !s.scarce(k) }); k < 0 {
			needy.Items[it.source].Count, indexOf[it.source] = it.count, i
		}
	}
	for _, bin := range withinBudgets(&needy) {
		own := Bin{BinType: slices.IndexFunc(s.options, func(o option) bool { return o.source == bin.BinType })}
		for _, load := range bin.Loads {
			own.Loads = append(own.Loads, Load{Item: indexOf[load.Item], Count: load.Count})
		}
		s.take(own)
	}
	for b := range s.bins {
		bin := &s.bins[b]
		s.addAll(bin.Loads, 1)
		bin.Loads = s.fill(bin.BinType, bin.Loads)
		s.addAll(bin.Loads, -1)
	}
}

// fillRest fills the largest bins first. The last pods take the cheapest that holds them, unless that is not a scarce one.
func (s *sale) fillRest() {
	onSale := func(k int) bool { return affordable(s.binType(k), s.budgets) }
	for k := range slices.Backward(s.options) {
		for s.podsLeft > 0 && s.scarce(k) && onSale(k) {
			loads := s.fill(k, nil)
			if len(loads) == 0 {
				break
			}
			cheapest := s.holder(loads, onSale)
			if !s.scarce(cheapest) {
				break
			}
			s.take(Bin{BinType: cheapest, Loads: loads})
		}
	}
}

// holder returns the option that holds some pods for the lowest true price, of those that pass a test, or -1.
// Of equals, it takes a scarce one.
func (s *sale) holder(loads []Load, test func(k int) bool) int {
	allowed, demand := model.FullBitset(len(s.options)), make([]int64, s.dims)
	for _, load := range loads {
		allowed.Intersect(s.sets[s.items[load.Item].set])
		for d, amount := range s.items[load.Item].demand {
			demand[d] = addTimes(demand[d], amount, load.Count)
		}
	}
	best := -1
	for k := range allowed.All() {
		price := s.binType(k).PriceMicros
		cheaper := best < 0 || price < s.binType(best).PriceMicros || price == s.binType(best).PriceMicros && s.scarce(k) && !s.scarce(best)
		if cheaper && covers(s.options[k].room, demand) && test(k) {
			best = k
		}
	}
	return best
}
