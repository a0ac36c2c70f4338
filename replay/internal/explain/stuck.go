package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// A node whose drain is held goes on counting against its pool's budgets, and so keeps others. This file names it for them.

// stuckMs is how long a drain is held before it is the answer to why another node stays.
const stuckMs = 10 * model.Minute

// heldDrain is any claim's, followed or not.
type heldDrain struct {
	since   tell.Mark
	reasons []*pb.Reason
}

func budgetUsedUp(r *pb.Reason) bool { return isBudget(r) && r.Amount > 0 && r.Limit > 0 }

func holdsDrain(r *pb.Reason) bool {
	switch r.Code {
	case pb.Reason_CODE_POD_BUDGET, pb.Reason_CODE_SEVERAL_POD_BUDGETS, pb.Reason_CODE_POD_BUDGET_TOO_SMALL, pb.Reason_CODE_DO_NOT_DISRUPT,
		pb.Reason_CODE_LAST_REPLICA, pb.Reason_CODE_AWAITS_SUCCESSOR, pb.Reason_CODE_PODS_HAVE_NO_PLACE, pb.Reason_CODE_VOLUME_ATTACHED:
		return true
	default:
		return false
	}
}

// drainHeld takes what now holds a claim up, and tells the nodes that its last hold-up has kept.
func (h *hosts) drainHeld(claim string, reasons []*pb.Reason) {
	if before, held := h.held[claim]; held && before.since.TimeMs+stuckMs <= h.now.TimeMs {
		// A claim is named after its pool.
		pool := claim[:max(0, strings.LastIndexByte(claim, '-'))]
		for _, s := range h.byClaim {
			since := slices.MaxFunc([]tell.Mark{before.since, s.kept.since}, func(a, b tell.Mark) int { return cmp.Compare(a.TimeMs, b.TimeMs) })
			if ms := h.now.TimeMs - since.TimeMs; ms >= stuckMs && s.claim.GetPool() == pool && slices.ContainsFunc(s.kept.reasons, budgetUsedUp) {
				s.keptBy = latest(s.keptBy, since.Say("For %s the drain of claim %s was stuck, and counted against the budget: %s",
					describe.Duration(ms), claim, describe.Reasons(before.reasons)))
			}
		}
	}
	if delete(h.held, claim); slices.ContainsFunc(reasons, holdsDrain) {
		h.held[claim] = heldDrain{h.now, reasons}
	}
}

// stuckDrain says which drain keeps a host now, or returns "".
func stuckDrain(s *state.State, h *state.Host, nowMs int64) string {
	if h == nil || !slices.ContainsFunc(h.Memory.Kept, budgetUsedUp) {
		return ""
	}
	deletedMs := func(other *state.Host) int64 { return cmp.Or(other.Claim.DeletedMs, other.Node.DeletedMs, nowMs) }
	stuck := slices.DeleteFunc(s.Hosts.Values(), func(other *state.Host) bool {
		return other.Pool != h.Pool || !usesBudget(other) || deletedMs(other)+stuckMs > nowMs
	})
	if len(stuck) == 0 {
		return ""
	}
	oldest := slices.MinFunc(stuck, func(a, b *state.Host) int { return cmp.Compare(deletedMs(a), deletedMs(b)) })
	text := "It stays because the pool's disruption budget is used up, and the drain of node " + oldest.Node.Name + " (claim " + oldest.Claim.Name + ")" +
		" has been stuck in it for " + describe.Duration(nowMs-deletedMs(oldest)) + phrase.When(len(stuck) > 1, ", beside "+describe.Count(len(stuck)-1, "other"))
	if obstacles := drainObstacles(s, oldest); len(obstacles) > 0 {
		text += ": " + describe.Reasons(obstacles) + phrase.With(". ", tell.Remedy(obstacles[0]))
	}
	return text
}

// drainObstacles goes by observations where karp recorded nothing, as it does not of another autoscaler's drains.
func drainObstacles(s *state.State, h *state.Host) []*pb.Reason {
	if len(h.Memory.Waiting) == 0 && h.Deleting() {
		if reason := tell.DrainObstacle(s, h); reason != nil {
			return []*pb.Reason{reason}
		}
	}
	return h.Memory.Waiting
}
