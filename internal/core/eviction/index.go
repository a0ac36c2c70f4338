package eviction

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// budgetIndex files each PodDisruptionBudget under a label that its pods must have, so that a
// template is not tried against every budget of its namespace.
type budgetIndex struct {
	budgets []*pb.PodBudget
	// shelves holds positions in budgets.
	shelves map[shelf][]int
}

// A shelf without a key holds the namespace's budgets that ask for no one label.
type shelf struct{ namespace, key, value string }

func indexBudgets(s *state.State) *budgetIndex {
	ix := &budgetIndex{budgets: s.PodBudgets.Values(), shelves: make(map[shelf][]int, s.PodBudgets.Len())}
	for i, budget := range ix.budgets {
		for _, at := range ix.shelvesFor(budget) {
			ix.shelves[at] = append(ix.shelves[at], i)
		}
	}
	return ix
}

// shelvesFor picks the requirement whose shelves are emptiest: a label that all budgets share tells none apart.
func (ix *budgetIndex) shelvesFor(budget *pb.PodBudget) []shelf {
	namespace, _ := state.SplitName(budget.Name)
	best, fewest := []shelf{{namespace: namespace}}, len(ix.budgets)
	for _, r := range budget.Selector.GetRequirements() {
		if r.Operator != pb.Operator_OPERATOR_IN {
			continue
		}
		shelves, n := make([]shelf, len(r.Values)), 0
		for i, value := range r.Values {
			shelves[i] = shelf{namespace, r.Key, value}
			n += len(ix.shelves[shelves[i]])
		}
		if n < fewest {
			best, fewest = shelves, n
		}
	}
	return best
}

// selecting returns the budgets in the state's order.
func (ix *budgetIndex) selecting(t *pb.PodTemplate) []*pb.PodBudget {
	candidates := append(make([]int, 0, 8), ix.shelves[shelf{namespace: t.Namespace}]...)
	for _, label := range t.Labels {
		candidates = append(candidates, ix.shelves[shelf{t.Namespace, label.Key, label.Value}]...)
	}
	slices.Sort(candidates)
	var budgets []*pb.PodBudget
	for _, i := range slices.Compact(candidates) {
		if model.Selects(ix.budgets[i].Selector, t.Labels) {
			budgets = append(budgets, ix.budgets[i])
		}
	}
	return budgets
}
