package whatif

import (
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// laterHarm warns of what an edit leaves behind that costs nothing while demand stands still. It takes the ends of the two runs.
func laterHarm(without, with *state.State) (warnings []string) {
	if without == nil || with == nil {
		return nil
	}
	for name, pool := range with.Pools.All() {
		for _, limit := range pool.Limits {
			wasUsedUp := slices.ContainsFunc(without.Pools.Get(name).GetLimits(), func(old *pb.Amount) bool {
				return old.Name == limit.Name && without.PoolUsage(name).Get(old.Name) >= old.Value
			})
			if used := with.PoolUsage(name).Get(limit.Name); used > 0 && used >= limit.Value && !wasUsedUp {
				warnings = append(warnings, fmt.Sprintf("NodePool %s will have %s %s against a limit of %s, so it cannot grow",
					name, limit.Name, describe.Quantity(limit.Name, used), describe.Quantity(limit.Name, limit.Value)))
			}
		}
	}
	for name, podBudget := range with.PodBudgets.All() {
		if podBudget.NeverAllows && !without.PodBudgets.Get(name).GetNeverAllows() {
			warnings = append(warnings, "PodDisruptionBudget "+name+" will allow no eviction even with every pod ready, so its pods' nodes cannot be drained")
		}
	}
	return warnings
}
