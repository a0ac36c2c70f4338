package lifecycle

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

const (
	// patienceMs bounds the wait for anything but a replacement's start, which has the configured time-outs.
	patienceMs = 10 * model.Minute
	// settleMs is how long after a move's nodes are gone a launch can still be its doing.
	settleMs = 2 * model.Minute
	// A node whose move was called off waits before the next, longer each time.
	firstChangedRetryMs, longestChangedRetryMs = 30 * model.Second, 30 * model.Minute
	firstFailedRetryMs, longestFailedRetryMs   = 10 * model.Minute, model.Day
)

// stepMove takes a node of a move as far as the move has got.
func (v *visit) stepMove() {
	switch move := v.S.Moves.Get(v.h.Memory.Move); {
	case move.GetCommittedMs() != 0:
		v.deleteClaim(v.h, move.Plan.Reason)
	case v.h.Node != nil && !taintedDisrupted(v.h):
		v.taintDisrupted(false)
	}
}

func (c *cycle) followMove(move *pb.Move) {
	var hosts []*state.Host
	for _, claim := range move.Plan.Claims {
		// A restart can take a node out of a move that had begun to remove the others.
		if h := c.S.HostOfClaim(claim); h != nil && h.Memory.Move == move.Id {
			hosts = append(hosts, h)
		}
	}
	if move.CommittedMs != 0 {
		if len(hosts) == 0 {
			c.settle(move)
		}
		return
	}
	if slices.ContainsFunc(hosts, func(h *state.Host) bool { return c.acted[h] || h.Busy() }) {
		return
	}
	if shift := c.shiftAgainst(move); shift != nil {
		c.callOff(move, hosts, firstChangedRetryMs, longestChangedRetryMs, shift)
		return
	}
	ready, failure := c.replacementsReady(move)
	if failure != nil {
		c.callOff(move, hosts, firstFailedRetryMs, longestFailedRetryMs, failure)
		return
	}
	if !ready || slices.ContainsFunc(hosts, func(h *state.Host) bool { return !h.Deleting() && !taintedDisrupted(h) }) {
		c.Again(c.giveUpMs(move))
		return
	}
	switch objection := c.secondLook(move, hosts); {
	case objection == nil:
		c.commitOrReplan(move, hosts)
	case objection.Code == pb.Reason_CODE_POD_BUDGET && len(move.Plan.Replacements) > 0 && !c.S.PodBudgets.Get(objection.Subject).GetNeverAllows():
		// Another move's eviction is the usual cause, and is soon over. The replacements are paid for.
		c.Again(c.giveUpMs(move))
	case objection.Code == pb.Reason_CODE_POOL_BUDGET && len(move.Plan.Replacements) > 0 && c.windowEndsInTime(move, objection.Pool):
		// Where nodes boot slowly, the next try would meet the next window.
		c.Again(c.ledger.NextChangeMs(objection.Pool))
	default:
		c.callOff(move, hosts, firstChangedRetryMs, longestChangedRetryMs, objection)
	}
}

func (c *cycle) windowEndsInTime(move *pb.Move, pool string) bool {
	endMs := c.ledger.NextChangeMs(pool)
	return endMs > c.NowMs && endMs < c.giveUpMs(move)
}

func (c *cycle) replacementsReady(move *pb.Move) (ready bool, failure *pb.Reason) {
	ready = true
	for _, claim := range move.Plan.Replacements {
		h := c.S.HostOfClaim(claim)
		if h == nil || h.Deleting() {
			return false, &pb.Reason{Code: pb.Reason_CODE_REPLACEMENT_FAILED, Subject: claim}
		}
		ready = ready && c.usable(h)
	}
	if atMs := c.giveUpMs(move); c.NowMs >= atMs {
		return false, &pb.Reason{Code: pb.Reason_CODE_TIMED_OUT, Limit: atMs - move.StartedMs}
	}
	return ready, nil
}

// giveUpMs returns when a move stops waiting. A node may take for ever to initialize, but a move does not wait so long.
func (c *cycle) giveUpMs(move *pb.Move) int64 {
	settings, atMs := c.S.Settings, move.StartedMs+patienceMs
	for _, claim := range move.Plan.Replacements {
		switch h := c.S.HostOfClaim(claim); {
		case h == nil:
		case h.Initialized():
			atMs = max(atMs, h.InitializedMs()+patienceMs)
		default:
			startMs := settings.LaunchTimeoutMs + settings.RegistrationTimeoutMs + cmp.Or(settings.InitializationTimeoutMs, settings.RegistrationTimeoutMs)
			atMs = max(atMs, max(move.StartedMs, h.Memory.SeenMs)+startMs)
		}
	}
	return atMs
}

// usable reports whether a replacement would take the pods that it holds room for, if they were evicted now.
func (c *cycle) usable(h *state.Host) bool {
	if !h.Initialized() || !h.Ready() || closed(h) {
		return false
	}
	return !slices.ContainsFunc(slices.Concat(h.Claim.Reserved, h.Memory.Buffered), func(r *pb.PodCount) bool {
		class := c.S.PodClasses.Get(r.Template)
		if b := c.S.BufferOf(r); b != nil {
			class = b.Class
		}
		return class != nil && !place.Suits(h, class.Template)
	})
}

// secondLook checks what protects a move's nodes, now that no more pods can land on them.
func (c *cycle) secondLook(move *pb.Move, hosts []*state.Host) *pb.Reason {
	if reason := c.Suspended(); reason != nil {
		return reason
	}
	why := move.Plan.Reason
	for _, h := range hosts {
		if h.Deleting() {
			continue
		}
		if reasons := c.Blockers.Of(h, why); len(reasons) > 0 {
			return reasons[0]
		}
		if reason := cmp.Or(c.overBudget(h, why), c.wouldStick(move, h)); reason != nil {
			return reason
		}
	}
	return nil
}

// wouldStick returns why a host that goes before its replacement comes could not be drained to the end, or nil.
func (c *cycle) wouldStick(move *pb.Move, h *state.Host) *pb.Reason {
	if !move.Plan.TerminatesFirst {
		return nil
	}
	demands := place.DemandsOf([]*state.Host{h}, func(*state.PodClass) bool { return true })
	for i, d := range demands {
		demands[i].Count = c.S.Lacking(d.Class, state.RoomOwner{Move: move.Id})
	}
	return c.Blockers.AllAtOnce(place.PodsOf(demands, h), nil)
}

// overBudget catches a window that has opened, or nodes that have failed, since the move began.
func (c *cycle) overBudget(h *state.Host, why pb.RemovalReason) *pb.Reason {
	if c.ledger == nil {
		c.ledger = budget.NewLedger(c.S, c.NowMs)
	}
	return c.ledger.Exceeded(h, why)
}

// callOff keeps a move's nodes, and removes the replacements that nothing else has come to rely on.
func (c *cycle) callOff(move *pb.Move, hosts []*state.Host, firstRetryMs, longestRetryMs int64, reason *pb.Reason) {
	var failures int32
	for _, h := range hosts {
		if failures = max(failures, h.Memory.FailedMoves); c.ledger != nil {
			c.ledger.Refund(h)
		}
	}
	c.Add(&pb.Decision{Reasons: []*pb.Reason{reason}, Kind: &pb.Decision_EndMove{EndMove: &pb.EndMove{
		Move: move.Id, RetryMs: c.NowMs + model.Doubling(firstRetryMs, failures, longestRetryMs),
	}}})
	var leftMicros int64
	for _, claim := range move.Plan.Replacements {
		switch h := c.S.HostOfClaim(claim); {
		case h == nil || h.Deleting():
		case h.Claim != nil && !h.Registered() && c.idle(h):
			c.deleteClaim(h, pb.RemovalReason_REMOVAL_REASON_ROLLED_BACK, reason)
		default:
			// One that pods can already bind to is left to emptiness, which takes a second look.
			leftMicros += c.S.Cost(h)
		}
	}
	if leftMicros > 0 {
		c.book(move, -leftMicros)
	}
}

// settle records what a move really saved: replacements at their launched price, and any nodes that its pods needed after all.
func (c *cycle) settle(move *pb.Move) {
	if len(move.Unlanded) > 0 && c.NowMs < move.EndedMs+settleMs {
		c.Again(move.EndedMs + settleMs)
		return
	}
	c.book(move, move.Plan.RemovedMicros-move.BoughtMicros-move.ExtraMicros)
}

func (c *cycle) book(move *pb.Move, obtainedMicros int64) {
	c.Add(&pb.Decision{Kind: &pb.Decision_SettleMove{SettleMove: &pb.SettleMove{
		Move: move.Id, ExpectedMicros: move.Plan.RemovedMicros - move.Plan.AddedMicros, ObtainedMicros: obtainedMicros,
	}}})
}
