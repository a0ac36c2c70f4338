package place

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/economy"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// This file buys what a pool's least share of on-demand and its least size call for.

// Holding returns what a pool would have once the plan is carried out.
func (p *Plan) Holding(pool string) economy.Holding {
	holding := p.Fleet(pool).Without(p.without...)
	for _, bin := range p.bins {
		if bin.variant.Spec.Name == pool {
			holding = holding.Plus(bin.planned().Type.Capacity, bin.planned().CapacityType, 1)
		}
	}
	return holding
}

func (p *Plan) keepOnDemandShares() {
	if slices.ContainsFunc(p.bins, func(bin *slot) bool { return bin.variant.Spec.MinOnDemandPercent > 0 }) {
		for pool := range p.binsByPool().All() {
			p.keepOnDemandShare(pool)
		}
	}
}

// keepOnDemandShare turns spot bins into on-demand ones, the smallest first, for as long as the pool is short of its share.
func (p *Plan) keepOnDemandShare(pool *supply.Pool) {
	if pool.Spec.MinOnDemandPercent == 0 {
		return
	}
	bins, holding := spotBins(p.binsByPool().Get(pool)), p.Holding(pool.Spec.Name)
	slices.SortStableFunc(bins, func(a, b *slot) int { return cmp.Compare(a.planned().Type.Capacity.CPU, b.planned().Type.Capacity.CPU) })
	for _, bin := range bins {
		short := holding.ShortOfOnDemand(pool.Spec)
		if short == nil {
			return
		}
		wish, choices := sieve{short, pool.Where(func(o *supply.Offering) bool { return o.CapacityType == onDemand }), sizeStage}, bin.choices()
		choices.Intersect(wish.keeps)
		for i := range choices.All() {
			if p.serves(bin, i) {
				holding = holding.Plus(bin.planned().Type.Capacity, spot, -1).Plus(pool.Offerings[i].Type.Capacity, onDemand, 1)
				bin.wishes = append(bin.wishes, wish)
				p.resize(bin, i)
				break
			}
		}
	}
}

// TopUp plans empty nodes that bring a pool up to its least size, as far as limits and the cloud allow.
func (v *View) TopUp(pool *supply.Pool, mostNodes int) *Plan {
	p, variants := v.newPlan(0, nil, nil, nil), pool.Variants(nil, nil)
	for len(variants) > 0 && len(p.bins) < mostNodes {
		holding := p.Holding(pool.Spec.Name)
		short := holding.ShortOfSize(pool.Spec)
		if short == nil {
			break
		}
		offerings := variants[0].Roomy.Clone()
		v.DropUnavailable(pool, offerings)
		bin := &slot{variant: variants[0], offering: topUpOffering(pool, p.withoutIdleAccelerators(pool, p.affordable(pool, offerings)), holding.Usage)}
		if bin.offering < 0 {
			break
		}
		bin.charged = bin.planned().Type.Capacity
		offerings.Intersect(pool.Where(func(o *supply.Offering) bool {
			return !slices.ContainsFunc(pool.Spec.MinSize, func(least *pb.Amount) bool { return o.Type.Capacity.Get(least.Name) < bin.charged.Get(least.Name) })
		}))
		bin.wishes = []sieve{{short, offerings, sizeStage}}
		p.spend(pool, bin.charged, 1)
		p.bins = append(p.bins, bin)
	}
	p.keepOnDemandShare(pool)
	return p
}

// topUpOffering returns the offering with which the rest of a least size would cost least, or -1. Of equals it takes the
// largest, which has the fewest daemons to run.
func topUpOffering(pool *supply.Pool, offerings model.Bitset, has state.Usage) int {
	best, least := -1, int64(0)
	for i := range offerings.All() {
		o, nodes := &pool.Offerings[i], int64(1)
		for _, wanted := range pool.Spec.MinSize {
			each, lacking := state.Usage{Capacity: o.Type.Capacity, Nodes: 1}.Get(wanted.Name), wanted.Value-has.Get(wanted.Name)
			if lacking > 0 && each == 0 {
				nodes = 0
				break
			} else if lacking > 0 {
				nodes = max(nodes, min((lacking+each-1)/each, 1<<20))
			}
		}
		if price := nodes * o.PriceMicros; nodes > 0 && (best < 0 || price < least || price == least && o.PriceMicros > pool.Offerings[best].PriceMicros) {
			best, least = i, price
		}
	}
	return best
}
