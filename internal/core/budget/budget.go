// Package budget applies a pool's disruption budgets.
package budget

import (
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Unlimited is the allowance where no budget is in force.
const Unlimited = math.MaxInt32

// Ledger counts each pool's nodes, and those of them that use up its budgets.
type Ledger struct {
	s     *state.State
	nowMs int64
	pools map[string]*tally
}

// tally counts initialized nodes. One is down if it is leaving or not Ready, and held if a PodDisruptionBudget keeps it from leaving.
type tally struct{ nodes, down, held int }

// NewLedger takes the count.
func NewLedger(s *state.State, nowMs int64) *Ledger {
	l := &Ledger{s: s, nowMs: nowMs, pools: map[string]*tally{}}
	for _, h := range s.Hosts.All() {
		if h.Claim == nil || h.Node == nil || !h.Initialized() || h.Memory.TerminatedMs != 0 {
			continue
		}
		t := l.tally(h.Pool)
		t.nodes++
		if h.MarkedForDeletion() || !h.Ready() {
			t.down++
		}
		if h.Deleting() && slices.ContainsFunc(h.Memory.Waiting, func(r *pb.Reason) bool { return r.Code == pb.Reason_CODE_POD_BUDGET }) {
			t.held++
		}
	}
	return l
}

func (l *Ledger) tally(pool string) *tally {
	if l.pools[pool] == nil {
		l.pools[pool] = &tally{}
	}
	return l.pools[pool]
}

// size is the least that a budget in force allows for a reason. Graceful expiry and making room count as drift.
func (l *Ledger) size(pool string, why pb.RemovalReason) int {
	if why == pb.RemovalReason_REMOVAL_REASON_EXPIRED || why == pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM {
		why = pb.RemovalReason_REMOVAL_REASON_DRIFTED
	}
	spec, size := l.s.Pools.Get(pool), Unlimited
	for _, b := range spec.GetBudgets() {
		switch {
		case len(b.Reasons) > 0 && !slices.Contains(b.Reasons, why):
		case b.Schedule != "" && b.Cron == nil:
			size = 0
		case b.Schedule != "" && windowEndMs(b, spec.TimeZone, l.nowMs) == 0:
		case b.Percent:
			size = min(size, (l.tally(pool).nodes*int(b.Nodes)+99)/100)
		default:
			size = min(size, int(b.Nodes))
		}
	}
	return size
}

// Allowed returns how many more of a pool's nodes may be removed for a reason.
func (l *Ledger) Allowed(pool string, why pb.RemovalReason) int {
	size := l.size(pool, why)
	if size == Unlimited {
		return size
	}
	return max(0, size-l.tally(pool).down)
}

// Down counts the nodes of a pool that use up its budgets.
func (l *Ledger) Down(pool string) int { return l.tally(pool).down }

// Spend counts a host that this pass has decided to remove.
func (l *Ledger) Spend(h *state.Host) {
	if h.Ready() {
		l.tally(h.Pool).down++
	}
}

// Refund undoes Spend for a host whose move is called off.
func (l *Ledger) Refund(h *state.Host) {
	if h.Ready() && !h.Deleting() {
		l.tally(h.Pool).down--
	}
}

// Refusal returns why a host may not be removed for a reason, or nil.
func (l *Ledger) Refusal(h *state.Host, why pb.RemovalReason) *pb.Reason {
	if l.downFor(h) < l.size(h.Pool, why) {
		return nil
	}
	return l.reason(h.Pool, why)
}

// Exceeded returns a reason if, with a host that is leaving, more nodes are down than the budgets now allow, or nil.
func (l *Ledger) Exceeded(h *state.Host, why pb.RemovalReason) *pb.Reason {
	if l.downFor(h) <= l.size(h.Pool, why) {
		return nil
	}
	return l.reason(h.Pool, why)
}

// downFor lets a spoiled host pass the drains that its own failing pods may be holding up, or neither would ever end.
func (l *Ledger) downFor(h *state.Host) int {
	t := l.tally(h.Pool)
	if h.Memory.Spoiled {
		return t.down - t.held
	}
	return t.down
}

func (l *Ledger) reason(pool string, why pb.RemovalReason) *pb.Reason {
	return &pb.Reason{
		Code: pb.Reason_CODE_POOL_BUDGET, Pool: pool, Subject: ReasonName(why),
		Amount: int64(l.tally(pool).down), Limit: int64(l.size(pool, why)),
	}
}

// NextChangeMs returns when one of a pool's scheduled budgets next ends, or 0 if none is in force.
func (l *Ledger) NextChangeMs(pool string) int64 {
	spec := l.s.Pools.Get(pool)
	var next int64
	for _, b := range spec.GetBudgets() {
		if b.Cron != nil {
			next = model.Earliest(next, windowEndMs(b, spec.TimeZone, l.nowMs))
		}
	}
	return next
}

// ReasonName gives a voluntary reason as budgets spell it, and any other as "".
func ReasonName(why pb.RemovalReason) string {
	switch why {
	case pb.RemovalReason_REMOVAL_REASON_EMPTY:
		return "Empty"
	case pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED:
		return "Underutilized"
	case pb.RemovalReason_REMOVAL_REASON_DRIFTED, pb.RemovalReason_REMOVAL_REASON_EXPIRED, pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM:
		return "Drifted"
	default:
		return ""
	}
}
