package explain

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// This file has what only a shadow's log holds: Karpenter's Events, and karp's proposals.

// shadowed is what a shadow has heard of one claim from Karpenter's Events, and said itself.
type shadowed struct {
	nominated tell.Names
	last      tell.Mark
	// launch is why it made the claim, and stay why it kept it.
	launch, stay []tell.Line
	// proposed is set once karp has proposed to remove it.
	proposed bool
}

func (h *hosts) karpenterSaid(e *pb.KarpenterEvent) {
	name := e.Object.GetName()
	var s *story
	switch e.Object.GetKind() {
	case pb.ObjectKind_OBJECT_KIND_POD:
		// A pod that is nominated once there is a node takes room that was there already.
		if s := h.byClaim[e.Nominee.GetClaim()]; s != nil && e.Nominee.GetNode() == "" {
			s.shadowed.nominated.Add(name)
			s.shadowed.last = h.now
		}
	case pb.ObjectKind_OBJECT_KIND_CLAIM:
		s = h.byClaim[name]
	case pb.ObjectKind_OBJECT_KIND_NODE:
		s = h.byNode[name]
	default:
	}
	if s == nil {
		return
	}
	line := s.addRoutine(h.now, "Karpenter %s: %s", phrase.Either(e.Warning, "warned", "said"), describe.KarpenterEvent(e)).line()
	switch e.Reason {
	case "DisruptionLaunching":
		s.shadowed.launch = latest(s.shadowed.launch, line)
	case "Unconsolidatable", "DisruptionBlocked", "ConsolidationRejected":
		said := func(l tell.Line) bool { return l.Text == line.Text }
		s.shadowed.stay = latest(slices.DeleteFunc(s.shadowed.stay, said), line)
	case "DisruptionTerminating", "TerminatingOnInterruption":
		s.removal = latest(s.removal, line)
	}
}

// launchLines puts Karpenter's own reasons ahead of what was only observed.
func (k *shadowed) launchLines(observed []tell.Line) []tell.Line {
	var nominated []tell.Line
	if k.last.Set() {
		nominated = append(nominated, k.last.Say("Karpenter nominated it for %s", k.nominated))
	}
	return slices.Concat(k.launch, nominated, observed)
}

// proposed ends whatever karp had said would keep the nodes.
func (h *hosts) proposed(plan *pb.StartMove) {
	for _, claim := range plan.GetClaims() {
		if s := h.byClaim[claim]; s != nil {
			// The first release said it again at every sweep.
			if !s.shadowed.proposed {
				s.shadowed.proposed = true
				s.add(h.now, "karp first proposed to remove it, as %s%s", describe.Word(plan.Reason),
					phrase.When(len(plan.Claims) > 1, ", in a move of "+describe.Count(len(plan.Claims), "node")))
			}
			s.keep(h.now, []*pb.Reason{{Code: pb.Reason_CODE_REMOVAL_PROPOSED}})
		}
	}
}

// deleter says who deleted a claim that karp did not.
func (s *story) deleter() string {
	if s.watched && model.IsTrue(s.claim.GetConditions(), model.ConditionDisruptionReason) {
		return "Karpenter deleted the claim"
	}
	return "Something other than karp deleted the claim; the API server's audit log can say who"
}
