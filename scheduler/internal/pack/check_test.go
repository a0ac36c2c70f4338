package pack

import (
	"fmt"
	"math/big"
)

// holds is the plain definition of a valid node.
func holds(p *Problem, binType int, loads []Load) error {
	for d, room := range p.BinTypes[binType].Room {
		for _, load := range loads {
			if demand := p.Items[load.Item].Demand[d]; demand > 0 && int64(load.Count) > room/demand {
				return fmt.Errorf("dimension %d is over its room", d)
			}
			room -= p.Items[load.Item].Demand[d] * int64(load.Count)
		}
	}
	counts := map[int]int{}
	for _, load := range loads {
		if !p.Sets[p.Items[load.Item].Set].Has(binType) {
			return fmt.Errorf("item %d is not allowed on binType %d", load.Item, binType)
		}
		for _, group := range p.Items[load.Item].Joins {
			counts[group] += load.Count
		}
	}
	for _, load := range loads {
		for _, c := range p.Items[load.Item].Caps {
			if counts[c.Group] > c.Max {
				return fmt.Errorf("group %d counts %d, over item %d's cap of %d", c.Group, counts[c.Group], load.Item, c.Max)
			}
		}
	}
	return nil
}

// check returns the first way in which bins break Solve's contract.
func check(p *Problem, bins []Bin) error {
	placed := make([]int, len(p.Items))
	for b, bin := range bins {
		if len(bin.Loads) == 0 {
			return fmt.Errorf("bin %d is empty", b)
		}
		if err := holds(p, bin.BinType, bin.Loads); err != nil {
			return fmt.Errorf("bin %d: %w", b, err)
		}
		seen := map[int]bool{}
		for _, load := range bin.Loads {
			if seen[load.Item] || load.Count < 1 {
				return fmt.Errorf("bin %d has a repeated or empty load: %v", b, bin.Loads)
			}
			seen[load.Item] = true
			placed[load.Item] += load.Count
		}
	}
	left := make([]int64, len(p.Budgets))
	for b, budget := range p.Budgets {
		rest := big.NewInt(max(budget, 0))
		for _, bin := range bins {
			rest.Sub(rest, big.NewInt(p.BinTypes[bin.BinType].Charges[b]))
		}
		if rest.Sign() < 0 {
			return fmt.Errorf("budget %d is overspent", b)
		}
		left[b] = rest.Int64()
	}
	for i, it := range p.Items {
		if placed[i] > it.Count {
			return fmt.Errorf("item %d is placed %d times, not %d", i, placed[i], it.Count)
		}
		for k := 0; placed[i] < it.Count && k < len(p.BinTypes); k++ {
			ok := holds(p, k, []Load{{Item: i, Count: 1}}) == nil
			for b, charge := range p.BinTypes[k].Charges {
				ok = ok && charge <= left[b]
			}
			if ok {
				return fmt.Errorf("item %d is left out, though binType %d would hold it", i, k)
			}
		}
	}
	return nil
}

// exhaustive returns the least price of any partition of the pods that fit somewhere.
func exhaustive(p *Problem) int64 {
	lowest := func(pods []Load) (int64, bool) {
		for k, binType := range p.BinTypes {
			if holds(p, k, pods) == nil {
				return binType.PriceMicros, true
			}
		}
		return 0, false
	}
	var pods []Load
	for i, it := range p.Items {
		pod := Load{Item: i, Count: 1}
		if _, ok := lowest([]Load{pod}); ok {
			for range it.Count {
				pods = append(pods, pod)
			}
		}
	}
	const impossible = 1 << 60
	best := make([]int64, 1<<len(pods))
	for set := 1; set < len(best); set++ {
		var members []Load
		for i, pod := range pods {
			if set>>i&1 == 1 {
				members = append(members, pod)
			}
		}
		best[set] = impossible
		if price, ok := lowest(members); ok {
			best[set] = price
		}
		for part := (set - 1) & set; part > 0; part = (part - 1) & set {
			best[set] = min(best[set], best[part]+best[set^part])
		}
	}
	return best[len(best)-1]
}
