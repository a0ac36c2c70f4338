package disrupt

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/guard"
	"github.com/karp-sh/karp/scheduler/internal/roll"
)

// leastEmptyMs keeps a node through the moment between one pod and its successor.
const leastEmptyMs = 10 * model.Second

// quietSinceMs counts from a claim's first sighting if nothing is known of what its pods did before.
func quietSinceMs(h *state.Host) int64 {
	return max(cmp.Or(h.Memory.PodEventMs, h.Memory.SeenMs), h.InitializedMs())
}

// obstacles returns everything that rules out a host's removal before any plan is tried.
func (r *review) obstacles(h *state.Host, why pb.RemovalReason) []*pb.Reason {
	r.work += int64(len(h.Pods()))
	pool := r.S.Pools.Get(h.Pool)
	if pool == nil {
		return []*pb.Reason{{Code: pb.Reason_CODE_POOL_GONE, Subject: h.Pool}}
	}
	if model.Static(pool) && !eviction.Eventual(why) {
		return []*pb.Reason{state.StaticReason(pool, r.S.PoolUsage(h.Pool).Nodes)}
	}
	reasons := r.hindrances(h, pool, why)
	if len(reasons) == 0 && why == pb.RemovalReason_REMOVAL_REASON_EMPTY && empty(h) {
		return r.idleRoomOfUse(h)
	}
	return reasons
}

// hindrances are the obstacles that a static pool's node can have too.
func (r *review) hindrances(h *state.Host, pool *pb.Pool, why pb.RemovalReason) []*pb.Reason {
	reasons := append(r.Blockers.Of(h, why), r.Suspended(), r.ledger.Refusal(h, why), r.S.ShiftReason(h.Offering, r.NowMs))
	if !model.Static(pool) {
		reasons = append(reasons, r.unreadBuffer())
	}
	// Pods on their way to a spoiled host would fail there too, and may be held up by those that already do.
	if len(h.Memory.Reserved) > 0 && (!h.Memory.Spoiled || !h.Drifted()) {
		reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_RESERVED})
	}
	until := h.Memory.ConsolidateFromMs
	switch why {
	case pb.RemovalReason_REMOVAL_REASON_EMPTY:
		reasons = append(reasons, r.tooSoon(h, pool, r.leastIdleMs(h)), guard.Hold(r.Pass, h), r.Fleet(h.Pool).Needed(h), r.floorUnder(h))
		// Whatever stopped the last move had to do with pods, and there are none now.
		until = min(until, quietSinceMs(h)+model.Minute)
	case pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED:
		if model.Static(pool) {
			break
		}
		reasons = append(reasons, r.tooSoon(h, pool, 0), r.Fleet(h.Pool).Unchanged(h))
		if r.Fleet(h.Pool).EvictionMicros > 0 {
			reasons = append(reasons, r.rollout(h))
		}
		if pool.ConsolidationPolicy == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY {
			reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_NOT_EMPTY})
		} else if r.S.Cost(h) == 0 {
			reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_PRICE_UNKNOWN, Subject: h.Offering.GetInstanceType()})
		}
	case pb.RemovalReason_REMOVAL_REASON_DRIFTED:
		reasons = append(reasons, guard.BornDrifted(r.Pass, h, r.gracefulExpiryMs(h)), r.inheritedLaunch(h))
	default:
	}
	if h.Drifted() && !empty(h) && !h.Memory.Spoiled {
		_, held := roll.Allowed(r.S, h.Pool)
		reasons = append(reasons, held)
	}
	if until > r.NowMs {
		reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_EARLIER_MOVE_FAILED, UntilMs: until})
	}
	return slices.DeleteFunc(reasons, func(reason *pb.Reason) bool { return reason == nil })
}

func (r *review) tooSoon(h *state.Host, pool *pb.Pool, leastMs int64) *pb.Reason {
	if !model.Consolidates(pool) {
		return &pb.Reason{Code: pb.Reason_CODE_CONSOLIDATION_OFF}
	}
	wait := max(pool.GetConsolidateAfterMs(), leastMs)
	since := quietSinceMs(h)
	if h.Steered() && !empty(h) {
		// Or pods that come and go would keep a surplus node for ever.
		since = min(since, h.Memory.SteeredMs)
	}
	if until := since + wait; until > r.NowMs {
		return &pb.Reason{Code: pb.Reason_CODE_TOO_RECENT, Limit: wait, UntilMs: until}
	}
	return nil
}

// soonest returns when the first of the reasons runs out with no event to say so, or 0.
func (r *review) soonest(reasons []*pb.Reason) int64 {
	var at int64
	for _, reason := range reasons {
		if reason.Code == pb.Reason_CODE_POOL_BUDGET {
			at = model.Earliest(at, r.ledger.NextChangeMs(reason.Pool))
		} else if reason.UntilMs > r.NowMs {
			at = model.Earliest(at, reason.UntilMs)
		}
	}
	return at
}

// keep records why a node stays, when that changes.
func (r *review) keep(h *state.Host, reasons []*pb.Reason) {
	// A shadow's proposal to scale a static pool down stands while that has too many nodes.
	if r.explained[h] || r.scalesDown(h) {
		return
	}
	r.explained[h] = true
	r.markConsolidatable(h)
	// A budget that others are using, or room held for a minute, says less than a trial's standing verdict.
	if !slices.ContainsFunc(reasons, lasting) && slices.ContainsFunc(h.Memory.Kept, verdict) && !empty(h) {
		return
	}
	if r.Changed(h.Memory.Kept, reasons) || r.rescheduled(h.Memory.Kept, reasons) {
		r.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_Keep{Keep: &pb.Keep{Claim: h.Claim.Name}}})
	}
}

// rescheduled reports whether, of reasons with the causes on record, one now ends at quite another time.
// They keep the times at which they began.
func (r *review) rescheduled(recorded, reasons []*pb.Reason) bool {
	near := slices.EqualFunc(recorded, reasons, func(was, is *pb.Reason) bool {
		if is.Code != pb.Reason_CODE_NOT_PAID_YET && is.Code != pb.Reason_CODE_ROLLOUT {
			return true
		}
		wasLeft, isLeft := was.UntilMs-r.NowMs, is.UntilMs-r.NowMs
		return wasLeft < 2*isLeft && isLeft < 2*wasLeft
	})
	for i, reason := range reasons {
		reason.SinceMs = recorded[i].SinceMs
	}
	return !near
}

func lasting(reason *pb.Reason) bool {
	return reason.Code != pb.Reason_CODE_RESERVED && (reason.Code != pb.Reason_CODE_POOL_BUDGET || reason.Limit == 0)
}

func verdict(reason *pb.Reason) bool {
	return reason.Code == pb.Reason_CODE_NOTHING_CHEAPER || reason.Code == pb.Reason_CODE_SAVING_TOO_SMALL || reason.Code == pb.Reason_CODE_NOT_PAID_YET ||
		reason.Code == pb.Reason_CODE_REMOVAL_PROPOSED || reason.Code == pb.Reason_CODE_RESERVATION_PAID_FOR
}

// markConsolidatable keeps Karpenter's condition, which says only that consolidateAfter has passed.
func (r *review) markConsolidatable(h *state.Host) {
	pool := r.S.Pools.Get(h.Pool)
	is := pool != nil && r.tooSoon(h, pool, 0) == nil
	if r.shadow() || h.Busy() || h.Memory.RetryMs > r.NowMs || is == model.IsTrue(h.Claim.Conditions, model.ConditionConsolidatable) {
		return
	}
	condition := &pb.ConditionUpdate{Type: model.ConditionConsolidatable, Remove: true}
	if is {
		condition = &pb.ConditionUpdate{Type: model.ConditionConsolidatable, Status: pb.Truth_TRUTH_TRUE, Reason: model.ConditionConsolidatable}
	}
	r.Add(&pb.Decision{Kind: &pb.Decision_UpdateClaim{UpdateClaim: &pb.UpdateClaim{Claim: h.Claim.Name, Uid: h.Claim.Uid, Conditions: []*pb.ConditionUpdate{condition}}}})
}

// recheck has another sweep follow when one of the reasons runs out.
func (r *review) recheck(reasons []*pb.Reason) {
	r.sweep.RecheckMs = model.Earliest(r.sweep.RecheckMs, r.soonest(reasons))
}
