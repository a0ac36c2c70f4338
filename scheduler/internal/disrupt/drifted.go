package disrupt

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/drift"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// outdated returns why a host is to be replaced whatever that costs, if it is.
func (r *review) outdated(h *state.Host) (pb.RemovalReason, []*pb.Reason) {
	if r.shadow() || h.Drifted() {
		if reasons := drift.Reasons(r.S, h, r.NowMs); len(reasons) > 0 {
			return pb.RemovalReason_REMOVAL_REASON_DRIFTED, reasons
		}
	}
	if at := r.gracefulExpiryMs(h); at != 0 && at <= r.NowMs {
		return pb.RemovalReason_REMOVAL_REASON_EXPIRED, []*pb.Reason{{Code: pb.Reason_CODE_EXPIRED, Limit: h.Claim.ExpireAfterMs}}
	}
	if waiting := r.awaiting(h); waiting != nil && !r.static(h) {
		return pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM, []*pb.Reason{proto.CloneOf(waiting.reason)}
	}
	return pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED, nil
}

// gracefulExpiryMs covers a forceful expiry too, if the lifecycle stage may put that off.
func (r *review) gracefulExpiryMs(h *state.Host) int64 {
	if h.Claim == nil || !r.S.Pools.Get(h.Pool).GetGracefulExpiry() && !drift.ExpiryMayWait(r.S, h) {
		return 0
	}
	return drift.ExpiryMs(h.Claim)
}

// replaceDrifted goes through the outdated nodes, oldest first.
func (r *review) replaceDrifted() bool {
	return r.eachHost(func(h *state.Host) {
		why, causes := r.outdated(h)
		if why == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
			r.sweep.RecheckMs = model.Earliest(r.sweep.RecheckMs, r.gracefulExpiryMs(h))
			r.moveStaticIntoSlot(h)
			return
		}
		var m *move
		reasons := r.obstacles(h, why)
		if len(reasons) == 0 {
			m, reasons = r.replace(why, h)
		}
		if m == nil {
			r.recheck(reasons)
			if !wouldConsolidate(h) {
				r.keep(h, append(causes, reasons...))
			}
			return
		}
		r.start(m, append(causes, reasons...))
	})
}

// replace plans a move for an outdated host, or says why there is none.
func (r *review) replace(why pb.RemovalReason, h *state.Host) (*move, []*pb.Reason) {
	hosts := []*state.Host{h}
	switch {
	case r.static(h):
		return r.replaceStatic(why, h)
	case why == pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM:
		return r.withNodes(r.makeRoom(h))
	}
	m, reasons := r.try(why, hosts, r.running(false))
	if m == nil {
		// At a limit, pods must wait out the roll on nodes that will go later.
		m, reasons = r.try(why, hosts, r.running(true))
	}
	if m == nil && model.Rationed(reasons[1:]) {
		if m = r.borrowRoom(why, h); m != nil {
			return r.withNodes(m, nil)
		}
		m, reasons = r.inStead(r.newMove(why, hosts), reasons)
	}
	return r.withNodes(m, reasons)
}

// withNodes gives a move, which may be nil, the claims of its plan.
func (r *review) withNodes(m *move, reasons []*pb.Reason) (*move, []*pb.Reason) {
	if m == nil || m.plan == nil {
		return m, reasons
	}
	m.nodes = m.plan.NewNodes(place.Latitude{Types: place.MaxTypes})
	return r.unlessGroupFull(m, reasons)
}

// unlessGroupFull returns a move whose replacements have room in their placement group. Otherwise its host may have to go first.
func (r *review) unlessGroupFull(m *move, reasons []*pb.Reason) (*move, []*pb.Reason) {
	for _, node := range m.nodes {
		claim := node.Create.Claim
		switch full, members := r.S.GroupFull(claim.NodeClass, state.ZonesOf(claim), nil); {
		case full == nil:
		case len(m.nodes) == 1 && slices.Contains(members, m.hosts[0]) && eviction.Eventual(m.why):
			return r.terminateFirst(r.newMove(m.why, m.hosts), r.running(true), r.Fit, []*pb.Reason{full})
		default:
			return nil, []*pb.Reason{full}
		}
	}
	return m, reasons
}

// inStead plans a move whose pods would fit in what its host gives back.
func (r *review) inStead(m *move, noPlace []*pb.Reason) (*move, []*pb.Reason) {
	defer r.countEffort(r.Effort)
	destinations := r.running(true)
	if !r.FitsInStead(m.pods, destinations, m.hosts) {
		return nil, noPlace
	}
	return r.terminateFirst(m, destinations, r.Place, noPlace)
}

// planner is View.Place, or View.Fit where nothing can be bought.
type planner func(demands []place.Demand, hosts, without []*state.Host) *place.Plan

// terminateFirst plans a move whose pods have room only once the host is gone. They are down until then, so
// it is for one host at a time, and only if the drain is sure to get to its end.
func (r *review) terminateFirst(m *move, destinations []*state.Host, plan planner, noPlace []*pb.Reason) (*move, []*pb.Reason) {
	h := m.hosts[0]
	for _, other := range r.S.Hosts.All() {
		if other.Pool == h.Pool && (other.MarkedForDeletion() || !other.Initialized() || len(other.Memory.Reserved) > 0) {
			return nil, append(noPlace, &pb.Reason{Code: pb.Reason_CODE_ONE_AT_A_TIME})
		}
	}
	if rival := r.rivalAtLimit(m); rival != nil {
		return nil, append(noPlace, &pb.Reason{Code: pb.Reason_CODE_ROOM_WOULD_BE_TAKEN, Subject: rival.Owner()})
	}
	m.plan, m.terminatesFirst = plan(m.pods, destinations, m.hosts), true
	reasons := r.Blockers.Of(h, pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED)
	if tooSmall := r.Blockers.AllAtOnce(place.PodsOf(m.plan.Unplaced(), h), nil); tooSmall != nil {
		reasons = append(reasons, tooSmall)
	}
	if len(reasons) > 0 {
		return nil, append(noPlace, reasons...)
	}
	full := slices.DeleteFunc(noPlace, func(reason *pb.Reason) bool {
		return reason.Code != pb.Reason_CODE_RESERVATION_FULL && reason.Code != pb.Reason_CODE_PLACEMENT_GROUP_FULL
	})
	return m, append(full, &pb.Reason{Code: pb.Reason_CODE_TERMINATES_FIRST})
}

// rivalAtLimit returns pending pods that wait for the limit or the slot that a move would free, or nil. kube-scheduler would
// bind them first. That does no harm only if the move's pods are all their like.
func (r *review) rivalAtLimit(m *move) *state.PodClass {
	for id, refusal := range r.S.Refusals.All() {
		class := r.S.PodClasses.Get(id)
		if class == nil || class.Unschedulable == 0 || len(m.pods) == 1 && m.pods[0].Class == class {
			continue
		}
		if slices.ContainsFunc(model.Decisive(refusal.Reasons), func(reason *pb.Reason) bool {
			return reason.Code == pb.Reason_CODE_CLUSTER_LIMIT || reason.Code == pb.Reason_CODE_POOL_LIMIT && reason.Pool == m.hosts[0].Pool ||
				wantsSlotOf(m.hosts[0], reason)
		}) {
			return class
		}
	}
	return nil
}

// running returns the hosts that take pods. Empty ones count: they may be the replacements of a move that was called off.
func (r *review) running(outdatedToo bool) []*state.Host {
	r.work += int64(r.S.Hosts.Len() / 8)
	return slices.DeleteFunc(r.S.Hosts.Values(), func(h *state.Host) bool {
		expiry := r.gracefulExpiryMs(h)
		outdated := h.Drifted() || (expiry != 0 && expiry <= r.NowMs)
		return !h.TakesPods() || (outdated && !outdatedToo)
	})
}
