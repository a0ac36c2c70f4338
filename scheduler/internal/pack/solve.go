package pack

// minPodsForSecondPlan spares small batches a second plan: the repair rearranges them anyway.
const minPodsForSecondPlan = 400

// Solve places every pod that fits some allowed bin type, as far as the budgets allow. The result
// depends on the problem alone. docs/packing.md describes the method.
func Solve(p *Problem) []Bin {
	switch {
	case len(p.Budgets) == 0:
		return cheapest(p)
	case p.Scarce != nil:
		return scarceFirst(p)
	default:
		return withinBudgets(p)
	}
}

// cheapest solves p as if it had no budgets.
func cheapest(p *Problem) []Bin {
	t := reduce(p)
	if t.exactSplits() <= maxExactSplits {
		return t.restore(t.exact())
	}
	bins, bound := t.build()
	return t.restore(t.spreadOverTwins(t.improve(bins, bound)))
}

// build returns a first plan, and a price that none goes under. It prefers nodes of even size unless
// a plan without that preference is more than half a percent cheaper.
func (t *task) build() (bins []Bin, bound int64) {
	p := newPacker(t)
	bound = p.toPrice(p.market.estimate())
	capped := p.scopes[0].need() > 1
	bins = p.greedy(true)
	if !capped || t.pods() < minPodsForSecondPlan || t.price(bins)-bound <= bound/100 {
		return bins, bound
	}
	if uneven := newPacker(t).greedy(false); t.price(bins)-t.price(uneven) > bound/200 {
		return uneven, bound
	}
	return bins, bound
}
