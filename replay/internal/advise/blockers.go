package advise

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// The ideas of this file loosen what was seen to hold nodes or pods.

const (
	// Each PodDisruptionBudget takes a talk with its owner, so only the dearest are named.
	mostPodBudgets = 10
	widerBudget    = "20%"
)

// podBudgetsInTheWay leaves out a budget that allows an eviction whenever its pods are healthy.
func (s *scout) podBudgetsInTheWay() {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.podBudgets)), func(name string) bool { return !s.today.PodBudgets.Get(name).GetNeverAllows() })
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(s.podBudgets[b], s.podBudgets[a]) })
	names, rest := names[:min(len(names), mostPodBudgets)], names[min(len(names), mostPodBudgets):]
	var patches []Patch
	var held float64
	for _, name := range names {
		patches, held = append(patches, podBudgetPatch(name)), held+s.podBudgets[name]
	}
	if s.matters(held) {
		s.ideas = append(s.ideas, idea{
			kind: PodBudget, title: "Allow one eviction under " + phrase.Either(len(names) == 1, "PodDisruptionBudget ", "PodDisruptionBudgets ") + describe.List(names),
			why: func(tally) string {
				return fmt.Sprintf("No eviction is ever allowed now, which kept idle room or draining nodes that cost %s.", dollars(held))
			},
			risk:    "One pod at a time can be evicted. A workload with a single replica is then down while it moves: ask its owner.",
			patches: patches,
		})
	} else {
		rest = slices.Concat(names, rest)
	}
	if len(rest) > 0 {
		s.leave("%s that held up too little to tell, or less than those that were tried: %s", describe.Count(len(rest), "PodDisruptionBudget"), describe.List(rest))
	}
}

// loosened lets a pool consolidate at any hour, and leaves its budgets for drift as they are.
func loosened(budgets []api.Budget) []api.Budget {
	var kept []api.Budget
	for _, budget := range budgets {
		if len(budget.Reasons) == 0 || slices.Contains(budget.Reasons, api.ReasonDrifted) {
			budget.Reasons = []api.DisruptionReason{api.ReasonDrifted}
			kept = append(kept, budget)
		}
	}
	return append(kept, api.Budget{Nodes: widerBudget, Reasons: []api.DisruptionReason{api.ReasonEmpty, api.ReasonUnderutilized}})
}

func (s *scout) budgets() {
	s.forPools(idea{
		kind: Budget, title: "Let consolidation take " + widerBudget + " of the nodes at a time",
		why: func(t tally) string {
			return fmt.Sprintf("Disruption budgets kept nodes with %s of idle room.", dollars(t.budgetHeld))
		},
		risk: "More pods are evicted at once, and at any hour: a schedule no longer holds consolidation back. The budgets for drift stay.",
	}, func(pool *pb.Pool, t tally, f *poolFields) float64 {
		f.Spec.Disruption.Budgets = loosened(projection.KubePool(pool).Spec.Disruption.Budgets)
		return t.budgetHeld
	})
}

// doubled returns limits with those that bound at twice their value, and the pod-hours that they cost. A limit of zero is meant.
func (s *scout) doubled(pool string, limits []*pb.Amount) (all, raised []*pb.Amount, hours float64) {
	for _, amount := range limits {
		if refused := s.refusedHours[limit{pool, amount.Name}]; refused > 0 && amount.Value > 0 {
			amount = &pb.Amount{Name: amount.Name, Value: 2 * amount.Value}
			raised, hours = append(raised, amount), max(hours, refused)
		}
		all = append(all, amount)
	}
	return all, raised, hours
}

func (s *scout) limits() {
	var patches []Patch
	var most float64
	for _, pool := range s.today.Pools.All() {
		if _, raised, hours := s.doubled(pool.Name, pool.Limits); hours > 0 {
			var fields poolFields
			fields.Spec.Limits = projection.KubePool(&pb.Pool{Limits: raised}).Spec.Limits
			patches, most = append(patches, fields.patch(pool.Name)), max(most, hours)
		}
	}
	title := "Double the limits that kept pods waiting"
	if all, _, hours := s.doubled("", s.settings.ClusterLimits); hours > 0 {
		title += phrase.Either(len(patches) == 0, " in cluster-limits", " in cluster-limits and")
		patches, most = append(patches, helmPatch("cluster-limits", "settings.clusterLimits", settings.FormatAmounts(all))), max(most, hours)
	}
	if s.matters(most * waitPrice) {
		s.ideas = append(s.ideas, idea{
			kind: Limit, title: title, patches: patches,
			why: func(tally) string {
				return fmt.Sprintf("A limit left pods without a node for %s in all.", describe.Duration(int64(most*float64(model.Hour))))
			},
			risk: "A limit caps the bill, and the cap doubles with it. An hour of a pod's waiting is counted as " + dollars(waitPrice) + " here.",
		})
	}
}
