package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/economy"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// Enlarge turns the small nodes that the plan buys in a pool into fewer of the right size. It adds at most
// the price of one such node, so a large burst stays as tight as it was.
func (p *Plan) Enlarge(pool *supply.Pool, stock economy.Stock) {
	if stock.NodeMicros == 0 || len(pool.MinValues) > 0 {
		return
	}
	spare := stock.NodeMicros
	for i := 0; i < len(p.bins) && spare > 0; i++ {
		bin := p.bins[i]
		if bin.variant.Pool != pool || !pool.Plain.Has(bin.offering) || bin.reservation() != "" || bin.price() >= stock.NodeMicros || p.solitary(bin) {
			continue
		}
		tight := bin.price()
		for j := len(p.bins) - 1; j > i; j-- {
			if price := p.bins[j].price(); p.absorb(bin, p.bins[j], min(stock.NodeMicros, tight+price+spare)) {
				tight += price
				p.bins = slices.Delete(p.bins, j, j+1)
			}
		}
		p.reshape(bin, stock.Mix, min(stock.NodeMicros, tight+spare))
		if extra := bin.price() - tight; extra > 0 {
			bin.stock, spare = &pb.Reason{Code: pb.Reason_CODE_SIZED_FOR_POOL, Pool: pool.Spec.Name, Amount: tight, Limit: stock.NodeMicros}, spare-extra
		}
	}
	p.keepOnDemandShare(pool)
}

// NewestPodMs returns when the newest waiting pod was created, of the classes for which the plan buys nodes in a pool.
func (p *Plan) NewestPodMs(pool *supply.Pool) (newestMs int64) {
	seen := map[*work]bool{}
	for _, bin := range p.bins {
		for _, t := range bin.placements {
			if bin.variant.Pool != pool || seen[t.work] {
				continue
			}
			seen[t.work] = true
			for _, pod := range t.work.class.Unbound {
				newestMs = max(newestMs, pod.CreatedMs)
			}
		}
	}
	return newestMs
}

// solitary reports whether a rule keeps more of a bin's kinds of pod off it. Room for them would stay idle.
func (p *Plan) solitary(bin *slot) bool {
	return !slices.ContainsFunc(bin.placements, func(t placement) bool { return p.tolerance(bin, t.work, t.level) > 0 })
}

func (s *slot) price() int64 { return s.variant.Offerings[s.offering].PriceMicros }

// absorb moves all of another bin's pods into a bin, if the rules allow and a node within a price holds them.
func (p *Plan) absorb(bin, other *slot, mostMicros int64) bool {
	if other.variant != bin.variant || len(other.wishes) > 0 || other.reservation() != "" || other.price()+bin.price() > 2*mostMicros {
		return false
	}
	merged := *bin
	merged.placements = slices.Clone(bin.placements)
	for _, t := range other.placements {
		if t.work.careful || p.tolerance(&merged, t.work, t.level) < t.count {
			return false
		}
		merged.lodge(t)
	}
	// A rule of one of the bin's own pods may count the newcomers.
	for _, t := range bin.placements {
		merged.lodge(placement{t.work, t.level, t.source, -t.count})
		if p.tolerance(&merged, t.work, t.level) < t.count {
			return false
		}
		merged.lodge(t)
	}
	offering := merged.load.cheapest(bin.variant, p.roomyChoices(&merged))
	if offering < 0 || bin.variant.Offerings[offering].PriceMicros > mostMicros {
		return false
	}
	p.spend(bin.variant.Pool, other.charged, -1)
	*bin = merged
	p.resize(bin, offering)
	return true
}

// roomyChoices returns the plain, unreserved offerings that suit a bin's pods and leave at least half of what each limit
// has left. Room bought ahead must not keep the next pods from the nodes that they need.
func (p *Plan) roomyChoices(bin *slot) model.Bitset {
	pool := bin.variant.Pool
	choices := p.unreserved(pool, bin.choices())
	choices.Intersect(pool.Plain)
	for _, l := range p.limitsOf(pool) {
		choices.Intersect(l.within(pool, l.charge(bin.charged)-l.left()/2))
	}
	return choices
}

// reshape gives a bin the offering within a price that holds most for its money, once it is filled up with the mix.
func (p *Plan) reshape(bin *slot, mix model.Resources, mostMicros int64) {
	best, own := bin.offering, bin.load.requests
	held := func(offering int) int64 {
		free := bin.variant.Rooms[offering].Plus(own, -1)
		const whole = 1 << 20
		share := int64(whole)
		for _, d := range [...][2]int64{{free.CPU, mix.CPU}, {free.Memory >> 20, mix.Memory >> 20}, {free.Pods, mix.Pods}} {
			if d[1] > 0 {
				share = min(share, d[0]*whole/d[1])
			}
		}
		return model.Worth(own) + model.Worth(mix)*share/whole
	}
	// The larger node is preferred to one that is only a little better value.
	merit := func(offering int) int64 {
		price := bin.variant.Offerings[offering].PriceMicros
		return held(offering) << 30 / (price + mostMicros/20)
	}
	most := merit(best)
	for i := range p.roomyChoices(bin).All() {
		if o := &bin.variant.Offerings[i]; o.PriceMicros > mostMicros {
			break
		} else if bin.load.fits(bin.variant, i) && merit(i) > most {
			best, most = i, merit(i)
		}
	}
	p.resize(bin, best)
}

func (p *Plan) resize(bin *slot, offering int) {
	pool := bin.variant.Pool
	p.spend(pool, bin.charged, -1)
	bin.offering, bin.charged = offering, pool.Offerings[offering].Type.Capacity
	p.spend(pool, bin.charged, 1)
}

// asRoomy reports whether an offering has about the room that a bin was enlarged to. The cloud launches the
// cheapest type that a claim lists.
func (s *slot) asRoomy(offering int) bool {
	if s.stock == nil {
		return true
	}
	has, planned := s.variant.Rooms[offering], s.variant.Rooms[s.offering]
	return 10*has.CPU >= 9*planned.CPU && 10*has.Memory >= 9*planned.Memory && 2*has.Pods >= planned.Pods
}
