package whatif

import (
	"fmt"

	"github.com/karp-sh/karp/internal/text/describe"
)

// Limits are the most that an edit may cause. One that is nil does not apply.
type Limits struct {
	// NodesReplaced counts the blocked nodes too, since they go as soon as they can.
	NodesReplaced, NodesBlocked, Evictions, PodsPending *int
	// CostIncrease is in dollars a month, and CostIncreasePercent a share of the cost without the edit.
	CostIncrease, CostIncreasePercent *float64
}

func (l Limits) breaches(f *Forecast) []string {
	breaches := []string{}
	count := func(most *int, n int, noun, what string) {
		if most != nil && n > *most {
			breaches = append(breaches, fmt.Sprintf("%s would %s, and the limit is %d", describe.Count(n, noun), what, *most))
		}
	}
	count(l.NodesReplaced, f.NodesReplaced+f.NodesBlocked, "node", "have to go")
	count(l.NodesBlocked, f.NodesBlocked, "node", "be blocked")
	count(l.Evictions, f.Evictions, "pod", "be evicted")
	count(l.PodsPending, f.PodsPending, "pod", "be left pending")
	if most := l.CostIncrease; most != nil && f.MonthlyCostIncrease > *most {
		breaches = append(breaches, fmt.Sprintf("the monthly cost would rise by $%.2f, and the limit is $%.2f", f.MonthlyCostIncrease, *most))
	}
	if most := l.CostIncreasePercent; most != nil && 100*f.MonthlyCostIncrease > *most*f.MonthlyCostBefore {
		breaches = append(breaches, fmt.Sprintf("the monthly cost would rise from $%.2f to $%.2f, and the limit is %g%%", f.MonthlyCostBefore, f.MonthlyCostAfter, *most))
	}
	// A cluster that never rests by itself is not the edit's fault.
	if l != (Limits{}) && !f.Settled && f.Without.Settled {
		breaches = append(breaches, fmt.Sprintf("the cluster has not settled after %s, so no limit is known to hold", describe.Duration(f.HorizonSeconds*1000)))
	}
	return breaches
}
