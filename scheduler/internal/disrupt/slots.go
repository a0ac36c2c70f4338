package disrupt

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// A node in a reservation is paid for whether it runs or not. It is filled first, and emptied only into others of its kind.

// idleSlotMs is the longest that an empty reserved node waits for the pods of paid ones.
const idleSlotMs = 15 * model.Minute

// destinationsFor returns the hosts that consolidation may move a host's pods to.
func (r *review) destinationsFor(h *state.Host) []*state.Host {
	hosts := r.asHeavyAs(h)
	if len(r.S.Memory.Reservations) == 0 && !h.InReservation() {
		return hosts
	}
	r.work += int64(r.S.Hosts.Len() / 8)
	paid := func(other *state.Host) bool { return !other.InReservation() }
	if h.InReservation() {
		return slices.DeleteFunc(slices.Clone(hosts), paid)
	}
	// Empty ones are about to go, but their slots would then be bought again for the same pods.
	idle := slices.DeleteFunc(r.S.Hosts.Values(), func(other *state.Host) bool { return !r.relieves(other, h) || r.receptive(other) })
	at := slices.IndexFunc(hosts, paid)
	if at < 0 {
		at = len(hosts)
	}
	return slices.Concat(hosts[:at], idle, hosts[at:])
}

// relieves reports whether a host is a reserved one that is to take the pods of another, which costs money.
func (r *review) relieves(h, paid *state.Host) bool {
	return h.InReservation() && !paid.InReservation() && h.TakesPods() && !h.Drifted() && !r.removable[h] && r.weight(h) >= r.weight(paid) &&
		(!supply.Special(h.Labels) || supply.Special(paid.Labels))
}

// roomOfUse returns why a reserved node stays although its pods could move, or nil: it has room for a pod
// of a node that costs money, and those are to go first. Pods that can run nowhere but in its slot come before both.
func (r *review) roomOfUse(h *state.Host) *pb.Reason {
	if !h.InReservation() || r.slotAwaited(h) {
		return nil
	}
	fits := func(p *state.Pod) bool {
		return p.Movable() && h.Free.Holds(p.Class.Requests) && place.Suits(h, p.Class.Template)
	}
	for _, other := range r.S.Hosts.All() {
		pool := r.S.Pools.Get(other.Pool)
		if !candidate(other) || !r.relieves(h, other) || !model.Consolidates(pool) || pool.ConsolidationPolicy == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY {
			continue
		}
		if r.work += int64(len(other.Pods())); slices.ContainsFunc(other.Pods(), fits) && len(r.Blockers.Of(other, underutilized)) == 0 {
			return paidFor(h)
		}
	}
	return nil
}

// idleRoomOfUse is roomOfUse for an empty node. That waits only so long: the move may never be made.
func (r *review) idleRoomOfUse(h *state.Host) []*pb.Reason {
	untilMs := quietSinceMs(h) + idleSlotMs
	if untilMs <= r.NowMs {
		return nil
	}
	reason := r.roomOfUse(h)
	if reason == nil {
		return nil
	}
	reason.UntilMs = untilMs
	return []*pb.Reason{reason}
}

func (r *review) slotAwaited(h *state.Host) bool {
	return slices.ContainsFunc(r.S.Refusals.Values(), func(refusal *pb.Refusal) bool {
		return slices.ContainsFunc(refusal.Reasons, func(reason *pb.Reason) bool { return wantsSlotOf(h, reason) })
	})
}

func wantsSlotOf(h *state.Host, reason *pb.Reason) bool {
	return reason.Code == pb.Reason_CODE_RESERVATION_FULL && slices.Contains(h.Slots().In, reason.Subject)
}

func paidFor(h *state.Host) *pb.Reason {
	return &pb.Reason{Code: pb.Reason_CODE_RESERVATION_PAID_FOR, Subject: h.Slots().In[0]}
}
