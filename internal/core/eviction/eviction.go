// Package eviction knows what stands between a pod and its eviction.
package eviction

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Blockers answers for one pass.
type Blockers struct {
	s       *state.State
	nowMs   int64
	index   *budgetIndex
	byClass map[*state.PodClass][]*pb.PodBudget
	forced  map[*state.PodClass]bool
}

// New returns the blockers at a time.
func New(s *state.State, nowMs int64) *Blockers { return &Blockers{s: s, nowMs: nowMs} }

// Budgets returns the PodDisruptionBudgets that select a class.
func (b *Blockers) Budgets(class *state.PodClass) []*pb.PodBudget {
	if b.s.PodBudgets.Len() == 0 {
		return nil
	}
	if b.byClass == nil {
		b.index, b.byClass = indexBudgets(b.s), make(map[*state.PodClass][]*pb.PodBudget, b.s.PodClasses.Len())
		b.forced = map[*state.PodClass]bool{}
	}
	budgets, known := b.byClass[class]
	if !known {
		budgets = b.index.selecting(class.Template)
		b.byClass[class] = budgets
	}
	return budgets
}

// DoNotDisrupt returns the pod's own protection, or nil.
func (b *Blockers) DoNotDisrupt(p *state.Pod) *pb.Reason {
	t := p.Class.Template
	if !t.DoNotDisrupt || p.DeadlineMs != 0 {
		return nil
	}
	var until int64
	if t.DoNotDisruptForMs != 0 && p.StartedMs != 0 {
		if until = p.StartedMs + t.DoNotDisruptForMs; until <= b.nowMs {
			return nil
		}
	}
	return &pb.Reason{Code: pb.Reason_CODE_DO_NOT_DISRUPT, Subject: p.QualifiedName(), UntilMs: until}
}

// Budgeted returns why PodDisruptionBudgets would now refuse the pod's eviction, or nil.
func (b *Blockers) Budgeted(p *state.Pod) *pb.Reason {
	budgets := b.Budgets(p.Class)
	switch {
	case len(budgets) == 0 || !Evictable(p) || p.Phase == pb.PodPhase_POD_PHASE_STARTING:
		return nil
	case len(budgets) > 1:
		return &pb.Reason{Code: pb.Reason_CODE_SEVERAL_POD_BUDGETS, Subject: p.QualifiedName()}
	case budgets[0].Allowed > 0 || (budgets[0].AllowsUnready && p.Phase != pb.PodPhase_POD_PHASE_READY):
		return nil
	default:
		return &pb.Reason{Code: pb.Reason_CODE_POD_BUDGET, Subject: budgets[0].Name, Detail: p.QualifiedName()}
	}
}

// AllAtOnce returns why budgets would not let all of some pods be down together, or nil. spent is what they have let go already.
func (b *Blockers) AllAtOnce(pods []*state.Pod, spent map[*pb.PodBudget]int32) *pb.Reason {
	var counts model.Table[*pb.PodBudget, int32]
	for _, p := range pods {
		for _, budget := range b.Budgets(p.Class) {
			if p.Serving() {
				counts.Put(budget, counts.Get(budget)+1)
			}
		}
	}
	for budget, n := range counts.All() {
		if allowed := max(0, budget.Allowed-spent[budget]); n > allowed {
			return &pb.Reason{Code: pb.Reason_CODE_POD_BUDGET_TOO_SMALL, Subject: budget.Name, Amount: int64(n), Limit: int64(allowed)}
		}
	}
	return nil
}

// brokenMs is how long a budget allows nothing before no drain expects it to allow more soon.
const brokenMs = 30 * model.Minute

// Stuck reports whether a class's pods will not be evicted in the ordinary course of a drain, so
// that a spare node for them would stand idle.
func (b *Blockers) Stuck(class *state.PodClass) bool {
	budgets := b.Budgets(class)
	return class.Template.DoNotDisrupt && class.Template.DoNotDisruptForMs == 0 ||
		len(budgets) > 1 || slices.ContainsFunc(budgets, func(budget *pb.PodBudget) bool {
		return budget.NeverAllows || budget.ExhaustedMs != 0 && budget.ExhaustedMs+brokenMs <= b.nowMs && !b.forcedOff(class)
	})
}

// forcedOff reports whether one of a class's pods will soon lose its node, whatever its budget says.
func (b *Blockers) forcedOff(class *state.PodClass) bool {
	forced, known := b.forced[class]
	if !known {
		forced = slices.ContainsFunc(class.Bound, func(p *state.Pod) bool {
			h := p.Host()
			return h != nil && (h.BeingLost() || h.Memory.Removal == pb.RemovalReason_REMOVAL_REASON_RESERVATION_ENDING ||
				h.Deleting() && h.Claim != nil && h.Claim.GracePeriodMs != nil)
		})
		b.forced[class] = forced
	}
	return forced
}

// Drained reports whether a drain removes the pod at all. One that tolerates the disruption taint
// would only come back, and a mirror pod is its kubelet's.
func Drained(p *state.Pod) bool { return Drains(p.Class.Template) }

// Drains reports whether a drain takes such pods, karp's or Karpenter's.
func Drains(t *pb.PodTemplate) bool {
	return t.GetOwner().GetKind() != model.KindNode && !model.Tolerates(t.Tolerations, model.DisruptedTaint())
}

// Evictable reports whether a drain has yet to ask the pod to leave.
func Evictable(p *state.Pod) bool { return p.DeadlineMs == 0 && Drained(p) }

// maxReasons bounds the pods and budgets that are named for one node.
const maxReasons = 10

// Of returns what protects a node from a voluntary removal. A claim with a termination grace
// period may be replaced in spite of its pods: they are then protected until that period ends.
func (b *Blockers) Of(h *state.Host, why pb.RemovalReason) []*pb.Reason {
	var reasons []*pb.Reason
	if h.Node.GetDoNotDisrupt() || h.Claim.GetDoNotDisrupt() {
		reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_DO_NOT_DISRUPT})
	}
	if Eventual(why) && h.Claim.GracePeriodMs != nil {
		return reasons
	}
	for _, p := range h.Pods() {
		budgeted := b.Budgeted(p)
		if h.Memory.Spoiled && !p.Serving() && budgeted.GetCode() == pb.Reason_CODE_POD_BUDGET {
			// It is what uses the budget up. The server lets it go while the others are healthy.
			budgeted = nil
		}
		reasons = model.AddCauses(reasons, maxReasons, b.DoNotDisrupt(p), budgeted)
	}
	return reasons
}

// Eventual reports whether a removal has to happen some time, unlike one that only saves money.
func Eventual(why pb.RemovalReason) bool {
	return why == pb.RemovalReason_REMOVAL_REASON_DRIFTED || why == pb.RemovalReason_REMOVAL_REASON_EXPIRED
}

// CostUnit is the cost of evicting an ordinary pod.
const CostUnit = 1 << 27

// Cost weighs a pod's eviction by its deletion cost and its priority, within ten ordinary pods either way.
func Cost(class *state.PodClass) int64 {
	t := class.Template
	return min(max(CostUnit+int64(t.DeletionCost)+4*int64(t.Priority), -10*CostUnit), 10*CostUnit)
}

// Weightless pods, such as placeholders of very low priority, do not keep a node from being empty under WhenEmpty.
func Weightless(class *state.PodClass) bool { return Cost(class) <= 0 }
