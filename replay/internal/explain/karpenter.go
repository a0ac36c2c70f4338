package explain

import (
	"slices"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// This file has what only a shadow's log holds: Karpenter's Events, and karp's proposals.

// karpenterSays is what Karpenter's Events have said of one claim.
type karpenterSays struct {
	nominated tell.Names
	last      tell.Mark
	// launch is why it made the claim, and stay why it kept it.
	launch, stay []tell.Line
}

func (h *hosts) karpenterSaid(e *pb.KarpenterEvent) {
	name := e.Object.GetName()
	var s *story
	switch e.Object.GetKind() {
	case pb.ObjectKind_OBJECT_KIND_POD:
		// A pod that is nominated once there is a node takes room that was there already.
		if s := h.byClaim[e.Nominee.GetClaim()]; s != nil && e.Nominee.GetNode() == "" {
			s.karpenter.nominated.Add(name)
			s.karpenter.last = h.now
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
		s.karpenter.launch = latest(s.karpenter.launch, line)
	case "Unconsolidatable", "DisruptionBlocked", "ConsolidationRejected":
		said := func(l tell.Line) bool { return l.Text == line.Text }
		s.karpenter.stay = latest(slices.DeleteFunc(s.karpenter.stay, said), line)
	case "DisruptionTerminating", "TerminatingOnInterruption":
		s.removal = latest(s.removal, line)
	}
}

// launchLines puts Karpenter's own reasons ahead of what was only observed.
func (k *karpenterSays) launchLines(observed []tell.Line) []tell.Line {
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
			s.keep(h.now, []*pb.Reason{{Code: pb.Reason_CODE_REMOVAL_PROPOSED}})
		}
	}
}
