package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/scheduler/internal/pack"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// packItems buys nodes for the round's items, a variant at a time, in the order of the pools.
func (p *Plan) packItems() {
	var byVariant model.Table[*supply.Variant, []*item]
	for _, it := range p.items {
		variant := it.cell.source.variant
		byVariant.Put(variant, append(byVariant.Get(variant), it))
	}
	for _, pool := range p.Pools() {
		for variant, items := range byVariant.All() {
			if variant.Pool == pool {
				p.packVariant(variant, items)
			}
		}
	}
}

func (p *Plan) packVariant(variant *supply.Variant, items []*item) {
	t := translation{Plan: p, variant: variant, items: items}
	for _, packed := range pack.Solve(t.problem()) {
		bin := &slot{variant: variant, offering: t.offerings[packed.BinType], placements: make([]placement, len(packed.Loads))}
		for i, l := range packed.Loads {
			bin.placements[i] = items[l.Item].placement(l.Count)
			bin.load = bin.load.plus(bin.placements[i].work.load, l.Count)
		}
		if !p.buy(bin) {
			continue
		}
		for _, l := range packed.Loads {
			it := items[l.Item]
			it.packed += l.Count
			it.bins = append(it.bins, bin)
		}
	}
	for _, it := range items {
		p.limited = p.limited || (it.packed < it.count && len(p.limitsOf(variant.Pool))+len(p.reservationsOf(variant.Pool)) > 0)
	}
}

// buy adds a packed bin to the plan, unless its pool's minValues cannot be met with these pods.
func (p *Plan) buy(bin *slot) bool {
	pool := bin.variant.Pool
	bin.charged = pool.Offerings[bin.offering].Type.Capacity
	if p.needsDiversity(bin) {
		// The free slots are those of the packer's other bins.
		var ok bool
		if bin.offering, bin.charged, ok = p.size(&slot{variant: bin.variant}, bin.load, p.unreserved(pool, bin.choices())); !ok {
			return false
		}
	}
	p.spend(pool, bin.charged, 1)
	p.bins = append(p.bins, bin)
	return true
}

// translation states items and offerings in the packer's terms.
type translation struct {
	*Plan
	variant *supply.Variant
	items   []*item
	// offerings maps bin types back.
	offerings  []int
	dimensions dimensions
	groups     model.Table[groupKey, int]
}

// groupKey is a counter by host, or a host port.
type groupKey struct {
	counter      *counter
	ip, protocol string
	port         int32
}

func (t *translation) problem() *pack.Problem {
	problem := &pack.Problem{Items: make([]pack.Item, len(t.items))}
	wanted := model.NewBitset(len(t.variant.Offerings))
	var sources model.Table[*domainOfferings, bool]
	var extra load
	for _, it := range t.items {
		if o := it.cell.source; !sources.Has(o) {
			sources.Put(o, true)
			wanted.Unite(o.offerings)
		}
		extra.requests, extra.volumes = extra.requests.Max(it.board.work.requests), extra.volumes.Max(it.board.work.volumes)
	}
	t.dimensions = dimensionsOf(extra)
	usable := t.usable(wanted)
	t.addBinTypes(problem, usable)
	t.addSets(problem, usable)
	t.addItems(problem)
	return problem
}

// addSets gives the items of one source one set, unless only some of them need an accelerated type in a reservation.
func (t *translation) addSets(problem *pack.Problem, usable model.Bitset) {
	type opening struct {
		source *domainOfferings
		modest bool
	}
	modest := t.withoutIdleAccelerators(t.variant.Pool, usable)
	var plain model.Bitset
	if !modest.Covers(usable) {
		plain = usable.Clone()
		plain.Intersect(t.variant.Plain)
	}
	sets := map[opening]int{}
	for i, it := range t.items {
		key := opening{it.cell.source, plain != nil && it.servedBy(plain)}
		if _, known := sets[key]; !known {
			set := model.NewBitset(len(t.offerings))
			for binType, offering := range t.offerings {
				if key.source.offerings.Has(offering) && (!key.modest || modest.Has(offering)) {
					set.Add(binType)
				}
			}
			sets[key], problem.Sets = len(problem.Sets), append(problem.Sets, set)
		}
		problem.Items[i] = pack.Item{Count: it.count, Set: sets[key]}
	}
}

// usable narrows the offerings to those worth packing onto.
func (t *translation) usable(offerings model.Bitset) model.Bitset {
	pool := t.variant.Pool
	offerings = t.affordable(pool, offerings)
	for _, preferred := range []func() model.Bitset{func() model.Bitset { return pool.Plain }, t.diverse} {
		narrower := offerings.Clone()
		narrower.Intersect(preferred())
		if !slices.ContainsFunc(t.items, func(it *item) bool { return !it.servedBy(narrower) }) {
			offerings = narrower
		}
	}
	return offerings
}

func (it *item) servedBy(offerings model.Bitset) bool {
	if offerings.Has(it.cell.offering) {
		return true
	}
	both := offerings.Clone()
	both.Intersect(it.cell.source.offerings)
	return it.board.work.cheapest(it.cell.source.variant, both) >= 0
}

func (t *translation) addBinTypes(problem *pack.Problem, offerings model.Bitset) {
	limits := t.limitsOf(t.variant.Pool)
	for _, l := range limits {
		problem.Budgets = append(problem.Budgets, max(0, l.left()))
	}
	n := offerings.Count()
	reservations := slices.DeleteFunc(t.reservationsOf(t.variant.Pool), func(r supply.Domain) bool { return !r.Offerings.Meets(offerings) })
	for _, r := range reservations {
		problem.Budgets, problem.Scarce = append(problem.Budgets, int64(t.slotsLeft(r.Value))), model.NewBitset(n)
	}
	numbers := make([]int64, 0, n*(t.dimensions.count()+len(problem.Budgets)))
	problem.BinTypes, t.offerings = make([]pack.BinType, 0, n), make([]int, 0, n)
	for i := range offerings.All() {
		offering, start := &t.variant.Offerings[i], len(numbers)
		numbers = t.dimensions.appendRoom(numbers, t.variant, i)
		if t.mostSpotPods > 0 && offering.CapacityType == spot {
			numbers[start+podsDimension] = min(numbers[start+podsDimension], t.mostSpotPods)
		}
		middle := len(numbers)
		for _, l := range limits {
			numbers = append(numbers, l.charge(offering.Type.Capacity))
		}
		for _, r := range reservations {
			if numbers = append(numbers, 0); r.Offerings.Has(i) {
				numbers[len(numbers)-1] = 1
				problem.Scarce.Add(len(t.offerings))
			}
		}
		problem.BinTypes = append(problem.BinTypes, pack.BinType{PriceMicros: offering.PriceMicros, Room: numbers[start:middle:middle], Charges: slices.Clip(numbers[middle:])})
		t.offerings = append(t.offerings, i)
	}
}

func (t *translation) addItems(problem *pack.Problem) {
	numbers := make([]int64, 0, len(t.items)*t.dimensions.count())
	for i, it := range t.items {
		w, out, start := it.board.work, &problem.Items[i], len(numbers)
		numbers = t.dimensions.appendLoad(numbers, w.load)
		out.Demand = slices.Clip(numbers[start:])
		for _, r := range rules {
			r.pack(t, it, out)
		}
	}
	problem.Groups = t.groups.Len()
}

func (t *translation) group(key groupKey) int {
	if !t.groups.Has(key) {
		t.groups.Put(key, t.groups.Len())
	}
	return t.groups.Get(key)
}
