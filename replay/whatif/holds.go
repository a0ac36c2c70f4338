package whatif

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// notableMs leaves out the waits that every drain has.
const notableMs = 30 * model.Second

// ObstacleKind tells one kind of obstacle from another. Later builds may add kinds.
type ObstacleKind string

const (
	podBudget    ObstacleKind = "pod-disruption-budget"
	doNotDisrupt ObstacleKind = "do-not-disrupt"
	poolBudget   ObstacleKind = "disruption-budget"
	limit        ObstacleKind = "limit"
	noRoom       ObstacleKind = "no-room"
	roll         ObstacleKind = "roll"
	lastReplica  ObstacleKind = "last-replica"
	otherKind    ObstacleKind = "other"
)

// A hold is one thing that keeps a node which has to go.
type hold struct {
	// reasons has, after the first, why pods have nowhere to go.
	reasons []*pb.Reason
	// sinceMs is zero while it does not hold.
	sinceMs, totalMs int64
}

// holdKey is the same for holds that differ only in their figures, or in the pod that they name.
type holdKey struct {
	code          pb.Reason_Code
	pool, subject string
	closed        bool
}

type holds struct{ model.Table[holdKey, *hold] }

// replace ends what has held a node, and begins what holds it now.
func (all *holds) replace(nowMs int64, reasons []*pb.Reason) {
	for _, h := range all.All() {
		if h.sinceMs != 0 {
			h.totalMs, h.sinceMs = h.totalMs+nowMs-h.sinceMs, 0
		}
	}
	var last *hold
	for _, r := range reasons {
		key := holdKey{code: r.Code, pool: r.Pool, subject: r.Subject, closed: r.Code == pb.Reason_CODE_POOL_BUDGET && r.Limit == 0}
		switch {
		case isCause(r) || r.Code == pb.Reason_CODE_RESERVED:
			continue
		case r.Code < pb.Reason_CODE_DO_NOT_DISRUPT && last != nil:
			last.reasons = append(last.reasons, r)
			continue
		case r.Code == pb.Reason_CODE_LAST_REPLICA || r.Code == pb.Reason_CODE_AWAITS_SUCCESSOR:
			key.subject = r.Detail
		}
		last = cmp.Or(all.Get(key), &hold{})
		last.reasons, last.sinceMs = []*pb.Reason{r}, nowMs
		all.Put(key, last)
	}
}

// finish adds the time of what still holds.
func (all *holds) finish(nowMs int64) {
	for _, h := range all.All() {
		if h.sinceMs != 0 {
			h.totalMs += nowMs - h.sinceMs
		}
	}
}

func (h *hold) lasts() bool { return h.sinceMs != 0 }

// notable is always true of a node that goes before its replacement comes, since its pods are down meanwhile.
func (h *hold) notable() bool {
	return h.lasts() || h.totalMs >= notableMs || h.reasons[0].Code == pb.Reason_CODE_TERMINATES_FIRST
}

func (h *hold) kind() ObstacleKind {
	switch h.reasons[0].Code {
	case pb.Reason_CODE_POD_BUDGET, pb.Reason_CODE_SEVERAL_POD_BUDGETS, pb.Reason_CODE_POD_BUDGET_TOO_SMALL:
		return podBudget
	case pb.Reason_CODE_DO_NOT_DISRUPT:
		return doNotDisrupt
	case pb.Reason_CODE_POOL_BUDGET:
		return poolBudget
	case pb.Reason_CODE_TERMINATES_FIRST, pb.Reason_CODE_ONE_AT_A_TIME, pb.Reason_CODE_ROOM_WOULD_BE_TAKEN:
		return limit
	case pb.Reason_CODE_PODS_HAVE_NO_PLACE:
		if model.AtLimit(h.reasons[1:]) {
			return limit
		}
		return noRoom
	case pb.Reason_CODE_ROLL_ON_TRIAL, pb.Reason_CODE_ROLL_HALTED:
		return roll
	case pb.Reason_CODE_LAST_REPLICA, pb.Reason_CODE_AWAITS_SUCCESSOR:
		return lastReplica
	default:
		return otherKind
	}
}

// text leaves out the figures and the pods of the moment, since a hold stands for many moments and nodes.
func (h *hold) text(pool *pb.Pool) string {
	switch r := h.reasons[0]; {
	case r.Code == pb.Reason_CODE_POD_BUDGET:
		return describe.Reason(&pb.Reason{Code: r.Code, Subject: r.Subject}) + phrase.When(!h.lasts(), " until moved pods are ready")
	case r.Code == pb.Reason_CODE_POOL_BUDGET:
		allows := phrase.Either(r.Limit == 0, "no node"+schedulesOf(pool, r), describe.Count(r.Limit, "node")+" at a time")
		return describe.Clean("the disruption budget of NodePool " + r.Pool + " allows " + allows +
			phrase.When(r.Limit > 0 && h.lasts(), ", and is used up by nodes that are still leaving or not Ready"))
	case r.Code == pb.Reason_CODE_ROLL_ON_TRIAL:
		return describe.Clean("the roll of NodePool " + r.Pool + " begins with one node, and widens as moved pods do well")
	case r.Code == pb.Reason_CODE_LAST_REPLICA:
		return describe.Clean("the last ready pod of " + r.Detail + " waits for another")
	case len(h.reasons) > 1:
		return describe.Reason(r) + ". " + describe.Refusal(h.reasons[1:])
	default:
		return describe.Reason(r)
	}
}

// closedBudgets returns those that allow no node for the reason that a refusal names, at least at times.
func closedBudgets(pool *pb.Pool, refusal *pb.Reason) []*pb.Budget {
	return slices.DeleteFunc(slices.Clone(pool.GetBudgets()), func(b *pb.Budget) bool {
		applies := len(b.Reasons) == 0 || slices.ContainsFunc(b.Reasons, func(why pb.RemovalReason) bool { return budget.ReasonName(why) == refusal.Subject })
		return !applies || b.Nodes > 0
	})
}

func opensAgain(pool *pb.Pool, refusal *pb.Reason) bool {
	closed := closedBudgets(pool, refusal)
	return len(closed) > 0 && !slices.ContainsFunc(closed, func(b *pb.Budget) bool { return b.Cron == nil })
}

func schedulesOf(pool *pb.Pool, refusal *pb.Reason) string {
	if !opensAgain(pool, refusal) {
		return ""
	}
	return " " + strings.Join(phrase.Each(closedBudgets(pool, refusal), func(b *pb.Budget) string {
		return fmt.Sprintf("for %s from %q", describe.Duration(b.DurationMs), b.Schedule)
	}), " and ") + " (" + cmp.Or(pool.TimeZone.GetName(), "UTC") + ")"
}
