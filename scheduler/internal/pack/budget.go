package pack

import (
	"cmp"
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
)

// withinBudgets first solves for price alone, which is enough unless a budget binds. Then it solves
// again with ever more of each bin type's price replaced by its share of the budgets that ran out, and
// keeps the plan that places the most pods for the least.
func withinBudgets(p *Problem) []Bin {
	if !slices.ContainsFunc(p.BinTypes, func(binType BinType) bool { return affordable(&binType, p.Budgets) }) {
		return nil
	}
	short := make([]bool, len(p.Budgets))
	best, bound := ration(p, short)
	for _, sixtyFourths := range []int64{16, 48, 63} {
		if !bound {
			break
		}
		q, source := reprice(p, short, sixtyFourths)
		var bins []Bin
		bins, bound = ration(q, short)
		for b := range bins {
			bins[b].BinType = source[bins[b].BinType]
		}
		if betterPlan(p, bins, best) {
			best = bins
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
			sum = addTimes(sum, p.BinTypes[bin.BinType].Charges[b], 1)
		}
		if sum > max(budget, 0) {
			short[b], overspent = true, true
		}
	}
	return overspent
}

func affordable(binType *BinType, budgets []int64) bool {
	for b, charge := range binType.Charges {
		if charge > max(budgets[b], 0) {
			return false
		}
	}
	return true
}

// share returns the sum of a bin type's charges as fractions of the budgets that are short.
func share(p *Problem, binType *BinType, short []bool) int64 {
	var sum int64
	for b, charge := range binType.Charges {
		if short[b] && charge > 0 {
			sum += min(mulDiv(charge, one<<8, max(p.Budgets[b], 1)), one<<8)
		}
	}
	return sum
}

// reprice returns p with only the affordable bin types, at prices that are in part their share of the
// short budgets, and for each of those bin types its index in p.
func reprice(p *Problem, short []bool, sixtyFourths int64) (*Problem, []int) {
	var source []int
	var prices, shares int64
	for k := range p.BinTypes {
		if binType := &p.BinTypes[k]; affordable(binType, p.Budgets) {
			source = append(source, k)
			prices, shares = addTimes(prices, binType.PriceMicros, 1), addTimes(shares, share(p, binType, short), 1)
		}
	}
	blended := make([]int64, len(p.BinTypes))
	for _, k := range source {
		binType := &p.BinTypes[k]
		asPrice := mulDiv(share(p, binType, short), max(prices, 1<<20), max(shares, 1))
		blended[k] = addTimes(mulDiv(binType.PriceMicros, 64-sixtyFourths, 64), mulDiv(asPrice, sixtyFourths, 64), 1)
	}
	slices.SortFunc(source, func(a, b int) int { return cmp.Or(cmp.Compare(blended[a], blended[b]), a-b) })
	q := &Problem{BinTypes: make([]BinType, len(source)), Items: p.Items, Groups: p.Groups, Budgets: p.Budgets}
	for k, from := range source {
		q.BinTypes[k] = p.BinTypes[from]
		q.BinTypes[k].PriceMicros = blended[from]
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

// ration solves for price, keeps the bins that hold the most pods for their share of the budgets,
// and goes on with the pods and budgets left. It marks the budgets that bound, and reports any.
func ration(p *Problem, short []bool) (kept []Bin, bound bool) {
	for rest, mayThin := p, true; ; {
		sample := rest
		if mayThin {
			sample = thin(rest)
		}
		bins := cheapest(sample)
		overspent := markOverspent(rest, bins, short)
		if !overspent && sample == rest {
			return append(kept, bins...), bound
		}
		bound, mayThin = bound || overspent, overspent
		sortByUse(rest, bins, short)
		var n int
		rest, n = buy(rest, bins)
		kept = append(kept, bins[:n]...)
	}
}

// buy returns the problem that is left after buying bins up to the first that is not affordable,
// and how many those are. A fresh solve uses the last of a budget better than later bins would.
func buy(p *Problem, bins []Bin) (rest *Problem, n int) {
	rest = &Problem{BinTypes: p.BinTypes, Items: slices.Clone(p.Items), Groups: p.Groups, Budgets: slices.Clone(p.Budgets)}
	for ; n < len(bins) && affordable(&p.BinTypes[bins[n].BinType], rest.Budgets); n++ {
		for b, charge := range p.BinTypes[bins[n].BinType].Charges {
			rest.Budgets[b] -= charge
		}
		for _, load := range bins[n].Loads {
			rest.Items[load.Item].Count -= load.Count
		}
	}
	open := model.NewBitset(len(p.BinTypes))
	for k := range p.BinTypes {
		if affordable(&p.BinTypes[k], rest.Budgets) {
			open.Add(k)
		}
	}
	for _, set := range p.Sets {
		set = set.Clone()
		set.Intersect(open)
		rest.Sets = append(rest.Sets, set)
	}
	return rest, n
}

// thin returns p, or if its pods are far more than the budgets could hold, only the smallest, which
// are still too many. Planning nodes that cannot be bought would take most of the time.
func thin(p *Problem) *Problem {
	const enoughPods = 200
	pods := 0
	for i := range p.Items {
		pods += p.Items[i].Count
	}
	if pods <= enoughPods {
		return p
	}
	d, room, ok := scarcest(p)
	if !ok {
		return p
	}
	sample, order := *p, make([]int, len(p.Items))
	sample.Items = slices.Clone(p.Items)
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		first, second := p.Items[a].Demand, p.Items[b].Demand
		return cmp.Or(cmp.Compare(first[d], second[d]), slices.Compare(first, second), a-b)
	})
	room, pods = addTimes(room, room/2, 1), 0
	for _, i := range order {
		if it := &sample.Items[i]; it.Demand[d] > 0 {
			it.Count = int(min(int64(it.Count), max(room/it.Demand[d], int64(enoughPods-pods))))
			room, pods = max(0, room-addTimes(0, it.Demand[d], it.Count)), pods+it.Count
		}
	}
	return &sample
}

// scarcest returns the dimension in which the budgets can buy the least of the demand, and how
// much they can buy, if that is under half.
func scarcest(p *Problem) (dim int, room int64, ok bool) {
	least := int64(one / 2)
	for d := range p.Items[0].Demand {
		var total int64
		for i := range p.Items {
			total = addTimes(total, p.Items[i].Demand[d], p.Items[i].Count)
		}
		for b := 0; total > 0 && b < len(p.Budgets); b++ {
			most := mostRoom(p, b, d)
			if fraction := mulDiv(most, one, total); fraction < least {
				least, dim, room, ok = fraction, d, most, true
			}
		}
	}
	return dim, room, ok
}

// mostRoom returns an upper bound on the room in dimension d that budget b can buy.
func mostRoom(p *Problem, b, d int) int64 {
	var most int64
	for k := range p.BinTypes {
		if binType := &p.BinTypes[k]; binType.Room[d] > 0 && affordable(binType, p.Budgets) {
			if binType.Charges[b] == 0 {
				return math.MaxInt64
			}
			most = max(most, mulDiv(binType.Room[d], p.Budgets[b], binType.Charges[b]))
		}
	}
	return most
}

func sortByUse(p *Problem, bins []Bin, short []bool) {
	type ranked struct {
		Bin
		sharePerPod int64
	}
	order := make([]ranked, len(bins))
	for b, bin := range bins {
		order[b] = ranked{bin, share(p, &p.BinTypes[bin.BinType], short) / int64(podsIn(bins[b:b+1]))}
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
		sum = addTimes(sum, p.BinTypes[bin.BinType].PriceMicros, 1)
	}
	return sum
}

func betterPlan(p *Problem, a, b []Bin) bool {
	return cmp.Or(podsIn(b)-podsIn(a), cmp.Compare(priceOf(p, a), priceOf(p, b))) < 0
}
