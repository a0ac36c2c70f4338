package pack

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/model"
)

// packer builds plans a node at a time. It judges a node by how much it lowers the market's
// estimate for the pods left, for its cost.
type packer struct {
	*stock
	market *market
	quote  quote
	filler *filler
	// shortfall is, for each option, how far its last fill fell short of its promise.
	shortfall []int64
	prospects []prospect
	allowed   model.Bitset
	demand    []int64
	spent     int
}

// prospect is an option with the best merit that a fill of it could have.
type prospect struct {
	option         int
	promise, merit int64
}

// move is a node that could be bought next.
type move struct {
	Bin
	// rest is the estimate for the pods left after it, and merit the fall in that for its cost.
	rest, merit int64
	// next holds the moves that can follow, once search has asked for them.
	next []move
}

func newPacker(t *task) *packer {
	s := newStock(t)
	p := &packer{
		stock: s, market: newMarket(s), shortfall: make([]int64, len(t.options)),
		allowed: model.NewBitset(len(t.options)), demand: make([]int64, t.dims),
	}
	p.quote = p.market.newQuote()
	p.filler = newFiller(s, &p.quote)
	return p
}

// work is the number of steps taken so far, each a few nanoseconds.
func (p *packer) work() int { return p.spent + p.filler.work + p.market.program.work/2 }

// greedy places the whole stock, always taking the move of the highest merit.
func (p *packer) greedy() []Bin {
	var bins []Bin
	for p.podsLeft > 0 {
		best := p.moves(int(tuneWidth), true)[0]
		times := p.repeats(best)
		p.addAll(best.Loads, -times)
		for range times {
			bins = append(bins, best.Bin)
		}
	}
	return bins
}

// repeats returns how often to buy a node: while it is as good, and uses up no more than half of
// any item, since the pods that make a good fill may be needed for other nodes too.
func (p *packer) repeats(m move) int {
	times := p.podsLeft
	for _, load := range m.Loads {
		times = min(times, p.left[load.Item]/load.Count/2)
	}
	for ; times > 1; times /= 2 {
		p.addAll(m.Loads, -times)
		gain := (p.quote.cost - p.market.estimate()) / int64(times)
		p.addAll(m.Loads, times)
		if mulDiv(max(gain, 0), one, p.cost[m.Kind]) >= m.merit-one>>9 {
			return times
		}
	}
	return 1
}

// focus returns the class to buy for next: of the deepest ones, that with the most left to place.
// Pods that can go anywhere then fill the gaps on those nodes.
func (p *packer) focus() *class {
	var best *class
	var bestValue int64
	for c := range p.classes {
		class := &p.classes[c]
		if class.pods == 0 {
			continue
		}
		value := dot(class.total, p.filler.rates[c])
		if best == nil || class.depth > best.depth || class.depth == best.depth && value > bestValue {
			best, bestValue = class, value
		}
	}
	return best
}

// moves fills up to width of the most promising options and returns them best first. There is at
// least one. If lazy is set, it stops when no other option promises more than the best so far.
func (p *packer) moves(width int, lazy bool) []move {
	p.market.update(&p.quote)
	p.filler.reprice()
	p.findProspects()
	var moves []move
	var best int64
	for tried := 0; len(p.prospects) > 0; tried++ {
		next := p.takeProspect()
		if len(moves) > 0 && (tried >= width || lazy && next.merit <= best+one>>10) {
			break
		}
		loads := p.filler.fill(next.option)
		var merit int64
		if len(loads) > 0 {
			m := p.judge(loads)
			if !slices.ContainsFunc(moves, func(o move) bool { return o.Kind == m.Kind && o.rest == m.rest }) {
				moves = append(moves, m)
			}
			merit, best = m.merit, max(best, m.merit)
		}
		if lazy {
			p.shortfall[next.option] = max(0, next.promise-merit)
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(b.merit, a.merit) })
	return moves
}

func (p *packer) findProspects() {
	p.prospects = p.prospects[:0]
	for k := range p.focus().options.All() {
		promise := mulDiv(max(0, p.market.worth(&p.quote, k)), one, p.cost[k])
		p.shortfall[k] -= p.shortfall[k] >> 3
		p.prospects = append(p.prospects, prospect{option: k, promise: promise, merit: promise - p.shortfall[k]})
	}
	p.spent += 12 * len(p.prospects)
}

func (p *packer) takeProspect() prospect {
	best := 0
	for i := range p.prospects {
		if p.prospects[i].merit > p.prospects[best].merit {
			best = i
		}
	}
	taken := p.prospects[best]
	p.prospects = slices.Delete(p.prospects, best, best+1)
	return taken
}

// judge puts the filler's pods on the cheapest option that holds them.
func (p *packer) judge(loads []Load) move {
	copy(p.allowed, p.scopes[0].options)
	for _, load := range loads {
		p.allowed.Intersect(p.sets[p.items[load.Item].set])
	}
	for d, room := range p.options[p.filler.option].room {
		p.demand[d] = room - p.filler.free[d]
	}
	m := move{Bin: Bin{Kind: p.firstToHold(p.allowed, p.demand), Loads: loads}}
	p.addAll(loads, -1)
	m.rest = p.market.estimate()
	p.addAll(loads, 1)
	m.merit = mulDiv(max(0, p.quote.cost-m.rest), one, p.cost[m.Kind])
	p.spent += 100 + 16*len(loads) + m.Kind
	return m
}

// lastNode returns the cheapest single node for the whole stock, if there is one.
func (p *packer) lastNode() (Bin, bool) {
	copy(p.allowed, p.scopes[0].options)
	clear(p.demand)
	p.filler.open(0)
	var loads []Load
	ok := true
	for i, count := range p.left {
		if count == 0 {
			continue
		}
		it := &p.items[i]
		if ok = p.filler.counters.admits(it.rules, count) == count; !ok {
			break
		}
		p.filler.counters.add(it.rules, count)
		p.allowed.Intersect(p.sets[it.set])
		for d, amount := range it.demand {
			p.demand[d] = addTimes(p.demand[d], amount, count)
		}
		loads = append(loads, Load{Item: i, Count: count})
	}
	for _, load := range loads {
		p.filler.counters.clear(p.items[load.Item].rules)
	}
	p.spent += len(p.left) + 8*len(loads)
	if !ok {
		return Bin{}, false
	}
	k := p.firstToHold(p.allowed, p.demand)
	return Bin{Kind: k, Loads: loads}, k >= 0
}

// search looks for a plan under a given cost. It walks the tree of moves again and again, each time
// allowing more departures from the greedy choice.
type search struct {
	*packer
	limit      int
	bound      int64
	path, best []Bin
	// cut says that the walk passed over a move for lack of departures.
	cut bool
}

// cheaperThan returns the best plan that it finds under price in about limit steps, or nil.
func (p *packer) cheaperThan(price int64, limit int) []Bin {
	s := search{packer: p, limit: limit, bound: p.toCost(price), cut: true}
	root := move{rest: p.market.estimate()}
	for departures := 0; s.cut && s.work() < limit && root.rest < s.bound; departures++ {
		s.cut = false
		s.walk(&root, 0, departures)
	}
	if s.best == nil || p.price(s.best) >= price {
		return nil
	}
	return s.best
}

func (s *search) walk(from *move, cost int64, departures int) {
	if s.podsLeft == 0 {
		s.bound, s.best = cost, slices.Clone(s.path)
		return
	}
	if from.next == nil {
		if last, ok := s.lastNode(); ok && cost+s.cost[last.Kind] < s.bound {
			s.bound, s.best = cost+s.cost[last.Kind], append(slices.Clone(s.path), last)
		}
		from.next = s.moves(int(tuneWide), false)
	}
	for i := range from.next {
		m := &from.next[i]
		after := cost + s.cost[m.Kind]
		if after+m.rest >= s.bound-s.bound>>12 {
			continue
		}
		if departures < 0 || s.work() >= s.limit {
			s.cut = true
			return
		}
		s.addAll(m.Loads, -1)
		s.path = append(s.path, m.Bin)
		s.walk(m, after, departures)
		s.path = s.path[:len(s.path)-1]
		s.addAll(m.Loads, 1)
		s.spent += 10 + 16*len(m.Loads)
		departures--
	}
}
