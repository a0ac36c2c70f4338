package pack

import (
	"math"

	"github.com/karp-sh/karp/internal/core/model"
)

// maxExactSplits is 3^10: the ways to split a subset of ten different pods in two. It admits many
// more pods if they are alike.
const maxExactSplits = 59049

// exactSplits returns the work that exact would do, or some number over maxExactSplits.
func (t *task) exactSplits() int {
	splits := 1
	for i := range t.items {
		n := min(t.items[i].count, maxExactSplits)
		if splits *= (n + 1) * (n + 2) / 2; splits > maxExactSplits {
			break
		}
	}
	return splits
}

// subsets numbers every choice of counts of the items, in mixed radix.
type subsets struct {
	*task
	stride []int
	// holder is the cheapest option for a subset on one node, or -1.
	holder []int
	// best is the cheapest plan for a subset.
	best []subplan

	// These are scratch space. Entry i of allowed and demand describes the choices before item i.
	allowed  []model.Bitset
	demand   [][]int64
	counters counters
	digits   []int
}

type subplan struct {
	price int64
	nodes int
	// first is the subset that one of the nodes holds.
	first int
}

// exact returns a cheapest plan, with the fewest nodes among those.
func (t *task) exact() []Bin {
	n := len(t.items)
	if n == 0 {
		return nil
	}
	s := subsets{task: t, stride: make([]int, n+1), demand: vectors(n+1, t.dims), digits: make([]int, n)}
	s.stride[0] = 1
	for i := range t.items {
		s.stride[i+1] = s.stride[i] * (t.items[i].count + 1)
	}
	for range n + 1 {
		s.allowed = append(s.allowed, model.FullBitset(len(t.options)))
	}
	total := s.stride[n]
	s.holder, s.best, s.counters = make([]int, total), make([]subplan, total), newCounters(t.groups)
	for subset := range s.holder {
		s.holder[subset] = -1
	}
	s.findHolders(0, 0)
	for subset := 1; subset < total; subset++ {
		top := s.advance()
		s.best[subset] = subplan{price: math.MaxInt64, nodes: math.MaxInt}
		s.split(subset, top, 0, 1)
	}
	var bins []Bin
	for rest := total - 1; rest > 0; rest -= s.best[rest].first {
		bins = append(bins, s.bin(s.best[rest].first))
	}
	return bins
}

// findHolders fills in holder for every way to add pods of item i and later ones to a subset.
func (s *subsets) findHolders(i, subset int) {
	for j := i; j < len(s.items); j++ {
		it, allowed, demand := &s.items[j], s.allowed[j+1], s.demand[j+1]
		copy(allowed, s.allowed[i])
		allowed.Intersect(s.sets[it.set])
		copy(demand, s.demand[i])
		saved := make(counters, 0, 4)
		for _, r := range it.rules {
			saved = append(saved, s.counters[r.group])
		}
		for n := 1; n <= it.count && s.counters.admits(it.rules, 1) == 1; n++ {
			for d, amount := range it.demand {
				demand[d] = addTimes(demand[d], amount, 1)
			}
			k := s.firstToHold(allowed, demand)
			if k < 0 {
				break
			}
			// What is too small for this subset is too small for those that contain it.
			clear(allowed[:k>>6])
			allowed[k>>6] &^= 1<<(k&63) - 1
			s.holder[subset+n*s.stride[j]] = k
			s.counters.add(it.rules, 1)
			s.findHolders(j+1, subset+n*s.stride[j])
		}
		for r, state := range saved {
			s.counters[it.rules[r].group] = state
		}
	}
}

// advance moves digits on to the next subset, and returns its last item.
func (s *subsets) advance() int {
	i := 0
	for ; s.digits[i] == s.items[i].count; i++ {
		s.digits[i] = 0
	}
	s.digits[i]++
	top := len(s.digits) - 1
	for s.digits[top] == 0 {
		top--
	}
	return top
}

// split tries, as one node of the subset's plan, each way to add pods of item i and earlier ones
// to first. At the top level only item i is tried: some node must hold one of its pods.
func (s *subsets) split(subset, i, first, tries int) {
	best := &s.best[subset]
	for j := i; j > i-tries; j-- {
		for n, node := 1, first+s.stride[j]; n <= s.digits[j] && s.holder[node] >= 0; n, node = n+1, node+s.stride[j] {
			rest := &s.best[subset-node]
			price := addTimes(rest.price, s.options[s.holder[node]].price, 1)
			if price < best.price || price == best.price && rest.nodes+1 < best.nodes {
				*best = subplan{price: price, nodes: rest.nodes + 1, first: node}
			}
			if j > 0 {
				s.split(subset, j-1, node, j)
			}
		}
	}
}

func (s *subsets) bin(subset int) Bin {
	bin := Bin{BinType: s.holder[subset]}
	for i := range s.items {
		if n := subset % s.stride[i+1] / s.stride[i]; n > 0 {
			bin.Loads = append(bin.Loads, Load{Item: i, Count: n})
		}
	}
	return bin
}
