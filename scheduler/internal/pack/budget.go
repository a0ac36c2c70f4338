package pack

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/model"
)

// withinBudgets first solves for price alone, which is enough unless a budget binds. Then it solves
// again with ever more of each kind's price replaced by its share of the budgets that ran out, and
// keeps the plan that places the most pods for the least.
func withinBudgets(p *Problem) []Bin {
	bins := cheapest(p)
	short := make([]bool, len(p.Budgets))
	if !markOverspent(p, bins, short) {
		return bins
	}
	best := ration(p, bins)
	for _, sixtyFourths := range []int64{16, 48, 63} {
		q, source := reprice(p, short, sixtyFourths)
		bins = cheapest(q)
		overspent := markOverspent(q, bins, short)
		if overspent {
			bins = ration(q, bins)
		}
		for b := range bins {
			bins[b].Kind = source[bins[b].Kind]
		}
		if betterPlan(p, bins, best) {
			best = bins
		}
		if !overspent {
			break
		}
	}
	return best
}

// markOverspent sets the entries of short for the budgets that bins exceed, and reports any.
func markOverspent(p *Problem, bins []Bin, short []bool) bool {
	overspent := false
	for b, budget := range p.Budgets {
		var sum int64
		for _, bin := range bins {
			sum = addTimes(sum, p.Kinds[bin.Kind].Charges[b], 1)
		}
		if sum > max(budget, 0) {
			short[b], overspent = true, true
		}
	}
	return overspent
}

func affordable(kind *Kind, budgets []int64) bool {
	for b, charge := range kind.Charges {
		if charge > max(budgets[b], 0) {
			return false
		}
	}
	return true
}

// share returns the sum of a kind's charges as fractions of the budgets that are short.
func share(p *Problem, kind *Kind, short []bool) int64 {
	var sum int64
	for b, charge := range kind.Charges {
		if short[b] && charge > 0 {
			sum += min(mulDiv(charge, one<<8, max(p.Budgets[b], 1)), one<<8)
		}
	}
	return sum
}

// reprice returns p with only the affordable kinds, at prices that are in part their share of the
// short budgets, and for each of those kinds its index in p.
func reprice(p *Problem, short []bool, sixtyFourths int64) (*Problem, []int) {
	var source []int
	var prices, shares int64
	for k := range p.Kinds {
		if kind := &p.Kinds[k]; affordable(kind, p.Budgets) {
			source = append(source, k)
			prices, shares = addTimes(prices, kind.PriceMicros, 1), addTimes(shares, share(p, kind, short), 1)
		}
	}
	blended := make([]int64, len(p.Kinds))
	for _, k := range source {
		kind := &p.Kinds[k]
		asPrice := mulDiv(share(p, kind, short), max(prices, 1<<20), max(shares, 1))
		blended[k] = addTimes(mulDiv(kind.PriceMicros, 64-sixtyFourths, 64), mulDiv(asPrice, sixtyFourths, 64), 1)
	}
	slices.SortFunc(source, func(a, b int) int { return cmp.Or(cmp.Compare(blended[a], blended[b]), a-b) })
	q := &Problem{Kinds: make([]Kind, len(source)), Items: p.Items, Groups: p.Groups, Budgets: p.Budgets}
	for k, from := range source {
		q.Kinds[k] = p.Kinds[from]
		q.Kinds[k].PriceMicros = blended[from]
	}
	for _, set := range p.Sets {
		members := model.NewBitset(len(source))
		for k, from := range source {
			if set.Has(from) {
				members.Add(k)
			}
		}
		q.Sets = append(q.Sets, members)
	}
	return q, source
}

// ration keeps the bins that hold the most pods for their share of the budgets, and solves for the
// pods and budgets left, until no affordable kind holds any pod.
func ration(p *Problem, bins []Bin) []Bin {
	rest := &Problem{Kinds: p.Kinds, Items: slices.Clone(p.Items), Groups: p.Groups, Budgets: slices.Clone(p.Budgets)}
	for _, set := range p.Sets {
		rest.Sets = append(rest.Sets, set.Clone())
	}
	var kept []Bin
	for short := make([]bool, len(p.Budgets)); markOverspent(rest, bins, short); bins = cheapest(rest) {
		sortByUse(rest, bins, short)
		for _, bin := range bins {
			kind := &p.Kinds[bin.Kind]
			if !affordable(kind, rest.Budgets) {
				// Smaller leftovers further down would waste budget that a fresh solve can use.
				break
			}
			kept = append(kept, bin)
			for b, charge := range kind.Charges {
				rest.Budgets[b] -= charge
			}
			for _, load := range bin.Loads {
				rest.Items[load.Item].Count -= load.Count
			}
		}
		for k := range p.Kinds {
			if !affordable(&p.Kinds[k], rest.Budgets) {
				for _, set := range rest.Sets {
					set.Remove(k)
				}
			}
		}
	}
	return append(kept, bins...)
}

func sortByUse(p *Problem, bins []Bin, short []bool) {
	type ranked struct {
		Bin
		sharePerPod int64
	}
	order := make([]ranked, len(bins))
	for b, bin := range bins {
		order[b] = ranked{bin, share(p, &p.Kinds[bin.Kind], short) / int64(podsIn(bins[b:b+1]))}
	}
	slices.SortStableFunc(order, func(a, b ranked) int { return cmp.Compare(a.sharePerPod, b.sharePerPod) })
	for b := range bins {
		bins[b] = order[b].Bin
	}
}

func podsIn(bins []Bin) int {
	pods := 0
	for _, bin := range bins {
		for _, load := range bin.Loads {
			pods += load.Count
		}
	}
	return pods
}

func priceOf(p *Problem, bins []Bin) int64 {
	var sum int64
	for _, bin := range bins {
		sum = addTimes(sum, p.Kinds[bin.Kind].PriceMicros, 1)
	}
	return sum
}

func betterPlan(p *Problem, a, b []Bin) bool {
	return cmp.Or(podsIn(b)-podsIn(a), cmp.Compare(priceOf(p, a), priceOf(p, b))) < 0
}
