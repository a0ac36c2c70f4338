package pack

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
)

const (
	// maxFills is the number of options tried for one node.
	maxFills = 12
	// These are the merit lost by a node of no size, and for each even share that a node holds.
	smallPenaltyPercent = 10
	largePenaltyPercent = 3
	// tie is the difference in merit that is not worth more work.
	tie = one >> 10
)

// packer builds plans a node at a time. It judges a node by how much it lowers the market's
// estimate for the pods left, for its cost.
type packer struct {
	*stock
	market *market
	quote  quote
	filler *filler
	// even says that nodes of even size are preferred.
	even bool
	// shortfall is, for each option, how far its last fill fell short of its promise.
	shortfall []int64
	prospects []prospect
	allowed   model.Bitset
	demand    []int64
}

// prospect is an option with the best merit that a fill of it could have, and the score expected.
type prospect struct {
	option         int
	promise, score int64
}

// move is a node that could be bought next.
type move struct {
	Bin
	// merit is the fall in the estimate for the pods left, as a fraction of its cost.
	merit int64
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

// greedy places the whole stock, always taking the move of the highest merit.
func (p *packer) greedy(even bool) []Bin {
	p.even = even
	var bins []Bin
	for p.podsLeft > 0 {
		best := p.bestMove()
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
		if mulDiv(max(gain, 0), one, p.cost[m.BinType]) >= m.merit-2*tie {
			return times
		}
	}
	return 1
}

// focus returns the cohort to buy for next: of the deepest ones, that with the most left to place.
// Pods that can go anywhere then fill the gaps on those nodes.
func (p *packer) focus() *cohort {
	var best *cohort
	var bestValue int64
	for c := range p.cohorts {
		cohort := &p.cohorts[c]
		if cohort.pods == 0 {
			continue
		}
		value := dot(cohort.total, p.filler.rates[c])
		if best == nil || cohort.depth > best.depth || cohort.depth == best.depth && value > bestValue {
			best, bestValue = cohort, value
		}
	}
	return best
}

// bestMove fills the most promising options until no other promises more than the best so far.
func (p *packer) bestMove() move {
	p.market.update(&p.quote)
	p.filler.reprice()
	p.findProspects()
	var best move
	var bestScore int64
	for tried := 0; len(p.prospects) > 0; tried++ {
		next := p.takeProspect()
		if best.Loads != nil && (tried >= maxFills || next.score <= bestScore+tie) {
			break
		}
		var m move
		if loads := p.filler.fill(next.option); len(loads) > 0 {
			m = p.judge(loads)
			if score := m.merit - p.risk(m.BinType); best.Loads == nil || score > bestScore {
				best, bestScore = m, score
			}
		}
		p.shortfall[next.option] = max(0, next.promise-m.merit)
	}
	return best
}

func (p *packer) findProspects() {
	p.prospects = p.prospects[:0]
	for k := range p.focus().options.All() {
		promise := mulDiv(max(0, p.market.worth(&p.quote, k)), one, p.cost[k])
		p.shortfall[k] -= p.shortfall[k] >> 3
		p.prospects = append(p.prospects, prospect{option: k, promise: promise, score: promise - p.shortfall[k] - p.risk(k)})
	}
}

func (p *packer) takeProspect() prospect {
	best := 0
	for i := range p.prospects {
		if p.prospects[i].score > p.prospects[best].score {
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
	m := move{Bin: Bin{BinType: p.firstToHold(p.allowed, p.demand), Loads: loads}}
	p.addAll(loads, -1)
	rest := p.market.estimate()
	p.addAll(loads, 1)
	m.merit = mulDiv(max(0, p.quote.cost-rest), one, p.cost[m.BinType])
	return m
}

// risk is the merit that a node loses for being far from an even share of the pods left, when caps
// force several nodes. kube-scheduler ignores the plan: a tiny node is soon taken by a pod that could
// have gone anywhere, and a huge one leaves few hosts, and either strands capped pods.
func (p *packer) risk(k int) int64 {
	totals := p.quote.totals[0]
	nodes := totals[p.dims] / whole
	if nodes < 2 || !p.even {
		return 0
	}
	shares := int64(4 * one)
	for d, size := range p.roomSize[k][:min(p.dims, 2)] {
		shares = min(shares, mulDiv(size*nodes, one, max(totals[d], 1)))
	}
	short := max(0, one-shares)
	return (mul(short, short)*smallPenaltyPercent + shares*largePenaltyPercent) / 100
}
