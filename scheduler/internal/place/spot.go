package place

import (
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

const (
	// spreadPercent is what spot nodes may cost more for being spread out.
	spreadPercent = 5
	// baskets is how many pairs of type and zone a pool's spot pods are spread over.
	baskets = 3
	// A node with fewer pods than this is not split.
	leastSplitPods = 12
)

// basket is a type in a zone, whose spot nodes the cloud tends to take back together. An empty field stands for all values.
type basket struct{ instanceType, zone string }

// eggs counts a pool's pods on spot nodes.
type eggs map[basket]int64

func (e eggs) add(instanceType, zone string, pods int64) {
	for _, b := range [...]basket{{instanceType, zone}, {instanceType, ""}, {"", zone}, {}} {
		e[b] += pods
	}
}

func (e eggs) addBin(bin *slot, sign int64) {
	e.add(bin.planned().Type.Name, bin.planned().Zone.Name, sign*bin.load.requests.Pods)
}

// takes reports whether a basket is empty, or within its share with some more pods.
func (e eggs) takes(b basket, pods, total int64) bool {
	return e[b] == 0 || baskets*(e[b]+pods) <= total
}

func (p *Plan) eggsOf(pool *supply.Pool, bins []*slot) eggs {
	e := eggs{}
	for _, h := range p.staying(pool) {
		if o := h.Offering; o.GetCapacityType() == spot {
			e.add(o.InstanceType, o.Zone, podsFor(h))
		}
	}
	for _, bin := range bins {
		e.addBin(bin, 1)
	}
	return e
}

func podsFor(h *state.Host) int64 {
	pods := h.Work().Pods
	for _, held := range h.Memory.Reserved {
		pods += int64(held.Count)
	}
	return pods
}

func spotBins(bins []*slot) []*slot {
	return slices.DeleteFunc(slices.Clone(bins), func(bin *slot) bool { return bin.planned().CapacityType != spot })
}

func priceOf(bins []*slot) (micros int64) {
	for _, bin := range bins {
		micros += bin.price()
	}
	return micros
}

// spreadSpot moves bins out of the baskets that hold more than their share, each for at most extraMicros.
func (p *Plan) spreadSpot(pool *supply.Pool, bins []*slot, extraMicros int64) {
	bins = spotBins(bins)
	p.spreadSpotWithin(pool, bins, priceOf(bins)*spreadPercent/100, extraMicros)
}

// spreadSpotWithin returns what is left of spareMicros.
func (p *Plan) spreadSpotWithin(pool *supply.Pool, bins []*slot, spareMicros, extraMicros int64) int64 {
	if len(bins) == 0 {
		return spareMicros
	}
	e := p.eggsOf(pool, bins)
	total := e[basket{}]
	for _, bin := range slices.Backward(bins) {
		from, pods := bin.planned(), bin.load.requests.Pods
		e.addBin(bin, -1)
		if !e.takes(basket{from.Type.Name, from.Zone.Name}, pods, total) {
			most := min(spareMicros, extraMicros)
			// Another type in another zone is worth the bin's own share of what may be spent.
			to := p.otherBasket(bin, min(most, from.PriceMicros*spreadPercent/100), func(o *supply.Offering) bool {
				return e.takes(basket{instanceType: o.Type.Name}, pods, total) && e.takes(basket{zone: o.Zone.Name}, pods, total)
			})
			if to < 0 {
				to = p.otherBasket(bin, most, func(o *supply.Offering) bool { return e.takes(basket{o.Type.Name, o.Zone.Name}, pods, total) })
			}
			if to >= 0 {
				p.moveToBasket(bin, to)
				spareMicros -= bin.price() - from.PriceMicros
			}
		}
		e.addBin(bin, 1)
	}
	return spareMicros
}

// otherBasket returns the cheapest spot offering for a bin that passes a test, or -1.
func (p *Plan) otherBasket(bin *slot, extraMicros int64, takes func(*supply.Offering) bool) int {
	for i := range bin.choices().All() {
		o := &bin.variant.Offerings[i]
		if o.PriceMicros-bin.price() > extraMicros {
			break
		}
		if o.CapacityType == spot && takes(o) && p.serves(bin, i) {
			return i
		}
	}
	return -1
}

// moveToBasket also narrows the claim, or the cloud would put it back with the others.
func (p *Plan) moveToBasket(bin *slot, offering int) {
	from := bin.planned()
	p.resize(bin, offering)
	to := bin.planned()
	bin.wishes = append(bin.wishes, sieve{
		&pb.Reason{Code: pb.Reason_CODE_SPOT_SPREAD, Pool: bin.variant.Spec.Name, Subject: from.Type.Name, Detail: from.Zone.Name},
		bin.variant.Where(func(o *supply.Offering) bool { return o.Zone == to.Zone && o.PriceMicros >= to.PriceMicros }), sizeStage,
	})
}

// Hedged returns the plan or, if one of its spot nodes would hold most of a pool's spot pods, a plan with smaller ones
// that costs little more. The demands are those that the plan was made for.
func (p *Plan) Hedged(demands []Demand) *Plan {
	var pods int64
	for pool, bins := range p.binsByPool().All() {
		if bins = spotBins(bins); len(bins) == 0 || len(pool.MinValues) > 0 {
			continue
		}
		total := p.eggsOf(pool, bins)[basket{}]
		if slices.ContainsFunc(bins, func(bin *slot) bool {
			return bin.load.requests.Pods >= leastSplitPods && 2*bin.load.requests.Pods > total
		}) {
			pods = max(pods, total)
		}
	}
	if pods == 0 {
		return p
	}
	defer func() { p.mostSpotPods = 0 }()
	for _, most := range [...]int64{(pods + baskets - 1) / baskets, pods * 2 / 5, pods / 2} {
		p.mostSpotPods = most
		split := p.Place(demands, p.hosts, p.without)
		spare := priceOf(p.bins) + priceOf(spotBins(p.bins))*spreadPercent/100 - priceOf(split.bins)
		if spare >= 0 && waiting(split.works) <= waiting(p.works) && !split.Compromised() && split.spreadsWithin(spare) {
			return split
		}
	}
	return p
}

// spreadsWithin spreads out the spot nodes, and reports whether no basket is then left with over half of a pool's pods.
func (p *Plan) spreadsWithin(spareMicros int64) bool {
	p.hedged = true
	for pool, bins := range p.binsByPool().All() {
		if bins = spotBins(bins); len(pool.MinValues) > 0 {
			continue
		}
		spareMicros = p.spreadSpotWithin(pool, bins, spareMicros, math.MaxInt64)
		e := p.eggsOf(pool, bins)
		if slices.ContainsFunc(bins, func(bin *slot) bool {
			return bin.load.requests.Pods >= leastSplitPods/baskets && 2*e[basket{bin.planned().Type.Name, bin.planned().Zone.Name}] > e[basket{}]
		}) {
			return false
		}
	}
	return true
}
