package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
)

// maxGrowthTries bounds the bins, newest first, that one pod tries to make larger.
const maxGrowthTries = 32

// placeCarefully places one pod: in a vacancy, or else wherever it adds least to the price, be that
// a larger type for a bin or a bin of its own.
func (p *Plan) placeCarefully(w *work) bool {
	for _, l := range w.tried {
		b := p.newBoard(w, l)
		c := p.choose(b)
		if c != nil && len(c.vacancies) > 0 {
			v := c.vacancies[0]
			p.lodgeOne(step{b, c, v.slot, v.source})
			return true
		}
		var best *growth
		if c != nil {
			best = p.tryGrowth(b, &slot{variant: c.source.variant}, c.source)
		}
		if grown := p.bestGrowth(b); grown != nil && (best == nil || (grown.source.rank <= best.source.rank && grown.extraMicros <= best.extraMicros)) {
			best = grown
		}
		if best != nil {
			p.grow(b, best)
			return true
		}
	}
	return false
}

func (p *Plan) lodgeOne(s step) {
	s.slot.lodge(placement{s.board.work, s.board.level, s.source, 1})
	s.board.count(s.cell, 1)
	if len(s.board.work.axes) > 0 {
		p.trail = append(p.trail, s)
	}
}

// growth is a bin with one more pod.
type growth struct {
	bin         *slot
	source      *domainOfferings
	offering    int
	charged     model.Resources
	extraMicros int64
}

func (p *Plan) bestGrowth(b *board) *growth {
	routes := p.routesOf(b.work.need, b.level, b.work.axisSpecs())
	var best *growth
	tries := 0
	for _, bin := range slices.Backward(p.bins) {
		if p.tolerance(bin, b.work, b.level) == 0 {
			continue
		}
		if tries++; tries > maxGrowthTries {
			break
		}
		for _, r := range routes {
			for _, o := range r.domains {
				if o.variant != bin.variant || b.objection(b.cellAt(o.position)) != nil {
					continue
				}
				if g := p.tryGrowth(b, bin, o); g != nil && (best == nil || g.extraMicros < best.extraMicros) {
					best = g
				}
			}
		}
	}
	return best
}

func (p *Plan) tryGrowth(b *board, bin *slot, o *domainOfferings) *growth {
	choices := bin.choices()
	choices.Intersect(o.offerings)
	g := &growth{bin: bin, source: o}
	var ok bool
	if g.offering, g.charged, ok = p.size(bin, bin.load.plus(b.work.load, 1), choices); !ok {
		return nil
	}
	if g.extraMicros = o.variant.Offerings[g.offering].PriceMicros; len(bin.placements) > 0 {
		g.extraMicros -= o.variant.Offerings[bin.offering].PriceMicros
	}
	return g
}

func (p *Plan) grow(b *board, g *growth) {
	if len(g.bin.placements) == 0 {
		p.bins = append(p.bins, g.bin)
	} else {
		p.spend(g.source.pool, g.bin.charged, -1)
	}
	g.bin.offering, g.bin.charged = g.offering, g.charged
	p.spend(g.source.pool, g.charged, 1)
	p.lodgeOne(step{b, b.cellAt(g.source.position), g.bin, g.source})
}

// size picks a bin's cheapest offering for a load, within the limits. It changes choices.
func (p *Plan) size(bin *slot, l load, choices model.Bitset) (offering int, charged model.Resources, ok bool) {
	pool := bin.variant.Pool
	for _, limit := range p.limitsOf(pool) {
		var refund int64
		if len(bin.placements) > 0 {
			refund = limit.charge(bin.charged)
		}
		choices.Intersect(limit.within(pool, refund))
	}
	held := ""
	if len(bin.placements) > 0 {
		held = bin.reservation()
	}
	choices = p.inStock(pool, choices, held)
	plain := choices.Clone()
	plain.Intersect(pool.Plain)
	if offering = l.cheapest(bin.variant, plain); offering < 0 {
		offering = l.cheapest(bin.variant, choices)
	}
	if offering >= 0 && pool.Offerings[offering].Reservation == nil {
		others := p.unreserved(pool, choices)
		if p.diverseEnough(bin.variant, l, others) {
			return offering, p.chargeForDiversity(bin.variant, l, others, pool.Offerings[offering].Type.Capacity), true
		}
		// Only a reservation needs no diversity.
		choices.Subtract(others)
		offering = l.cheapest(bin.variant, choices)
	}
	if offering < 0 {
		return 0, charged, false
	}
	return offering, pool.Offerings[offering].Type.Capacity, true
}
