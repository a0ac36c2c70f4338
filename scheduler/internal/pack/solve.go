package pack

// Solve places every pod that fits some allowed kind, as far as the budgets allow. The result
// depends on the problem alone. docs/packing.md describes the method.
func Solve(p *Problem) []Bin {
	if len(p.Budgets) == 0 {
		return cheapest(p)
	}
	return withinBudgets(p)
}

// cheapest solves p as if it had no budgets.
func cheapest(p *Problem) []Bin {
	t := reduce(p)
	if t.exactSplits() <= maxExactSplits {
		return t.restore(t.exact())
	}
	return t.restore(t.spreadOverTwins(t.improve(newPacker(t).greedy())))
}
