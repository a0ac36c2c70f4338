package disrupt

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/economy"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/roll"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// consolidate returns a move that pays, or why there is none.
func (r *review) consolidate(why pb.RemovalReason, hosts []*state.Host) (*move, []*pb.Reason) {
	m, reasons := r.try(why, hosts, r.destinationsFor(hosts[0]))
	if m != nil {
		if reasons = r.judge(m); reasons == nil {
			return m, nil
		}
	}
	if r.squeeze != nil && slices.ContainsFunc(hosts, r.squeeze.Crowds) {
		if m, unpaid := r.yieldShared(why, hosts); m != nil || unpaid != nil {
			return m, unpaid
		}
	}
	return nil, reasons
}

// judge returns why a planned move is not made or, having given it its claims, nil.
func (r *review) judge(m *move) []*pb.Reason {
	removed, saving, purchases := r.priceOf(m.hosts), r.saving(m), m.purchases()
	least := r.LeastSaving(removed)
	if thwarted := r.thwarts(m); thwarted != nil {
		return []*pb.Reason{thwarted}
	}
	if m.wish = r.grants(m); m.wish != nil {
		if _, held := roll.Allowed(r.S, m.returnsTo()); held != nil {
			return []*pb.Reason{m.wish, held}
		}
		return r.order(m, 0)
	}
	switch {
	case m.why == pb.RemovalReason_REMOVAL_REASON_EMPTY && len(purchases) > 0:
		return []*pb.Reason{{Code: pb.Reason_CODE_NOT_EMPTY}}
	case saving <= 0 && m.hosts[0].InReservation():
		return []*pb.Reason{paidFor(m.hosts[0])}
	// The nodes that would go still count against the limits, which must not make a saving out of a preference.
	case (saving <= 0 && len(purchases) > 0) || (m.plan != nil && m.plan.Compromised()):
		return append([]*pb.Reason{{Code: pb.Reason_CODE_NOTHING_CHEAPER, Limit: removed}}, m.plan.Passing()...)
	case m.spotToSpot() && !r.S.Settings.SpotToSpot:
		return []*pb.Reason{{Code: pb.Reason_CODE_SPOT_TO_SPOT_OFF}}
	case saving < least && m.why == underutilized:
		return []*pb.Reason{{Code: pb.Reason_CODE_SAVING_TOO_SMALL, Amount: saving, Limit: least}}
	case !r.balanced(m.hosts, saving):
		return []*pb.Reason{{Code: pb.Reason_CODE_NOT_BALANCED, Amount: saving}}
	}
	if m.why == underutilized && m.plan != nil {
		if reason := r.weigh(m, least); reason != nil {
			return []*pb.Reason{reason}
		}
		if reason := r.outOfTurn(m); reason != nil {
			return []*pb.Reason{reason}
		}
	}
	if len(purchases) == 0 {
		return nil
	}
	return r.order(m, (saving-least)/int64(len(purchases)))
}

// weigh returns why a move is not worth its evictions yet, or nil. It must pay even with nodes for the pods
// that kube-scheduler would strand.
func (r *review) weigh(m *move, leastMicros int64) *pb.Reason {
	fleet, saving := r.Fleet(m.hosts[0].Pool), r.saving(m)
	priced := economy.Move{
		Hosts: m.hosts, SavingMicros: saving + m.plan.FreedSlotsMicros(),
		Launches: len(m.purchases()), AddedMicros: r.priceOf(m.hosts) - saving, AddedRoom: m.plan.PurchasedRoom(),
	}
	unpaid := func() *pb.Reason {
		// Pods that wait for the move do not also wait for it to pay.
		if m.yielded != nil {
			return nil
		}
		return fleet.Unpaid(priced)
	}
	if reason := unpaid(); reason != nil {
		return reason
	}
	defer r.countEffort(r.Effort)
	stranded := m.plan.Stranded(r.running(true))
	if len(stranded) == 0 {
		return nil
	}
	rescue := r.Place(stranded, nil, m.hosts)
	for _, offering := range rescue.Purchases() {
		priced.Launches, priced.SavingMicros = priced.Launches+1, priced.SavingMicros-offering.PriceMicros
	}
	if len(rescue.Unplaced()) > 0 || priced.SavingMicros < leastMicros {
		return &pb.Reason{Code: pb.Reason_CODE_PODS_WOULD_STRAND, Subject: stranded[0].Class.Owner()}
	}
	return unpaid()
}

func (m *move) spotToSpot() bool { return m.plan != nil && m.plan.SwapsSpot(m.hosts) }

// order gives a move its claims, or returns why it cannot have them. They can launch only at prices at which
// the move still pays, so a failed launch never ends in a swap for a twin.
func (r *review) order(m *move, extraMicros int64) []*pb.Reason {
	latitude := place.Latitude{Capped: true, ExtraMicros: extraMicros, Types: place.MaxTypes}
	needsChoice := m.spotToSpot() && len(m.hosts) == 1 && m.wish == nil
	if needsChoice {
		latitude.Types = spotTypes
	}
	m.nodes = m.plan.NewNodes(latitude)
	for _, node := range m.nodes {
		claim := node.Create.Claim
		if n := len(state.InstanceTypesOf(claim)); needsChoice && n < spotTypes {
			return []*pb.Reason{{Code: pb.Reason_CODE_TOO_FEW_SPOT_TYPES, Amount: int64(n), Limit: spotTypes}}
		}
		if claim.MinValuesRelaxed && !r.S.Settings.BestEffortMinValues {
			return []*pb.Reason{{Code: pb.Reason_CODE_NOTHING_CHEAPER, Limit: r.priceOf(m.hosts)}, r.shortfall(claim)}
		}
	}
	return nil
}

// shortfall names the minValues that a claim's cheaper types do not meet.
func (r *review) shortfall(claim *pb.Claim) *pb.Reason {
	reason := &pb.Reason{Code: pb.Reason_CODE_MIN_VALUES, Pool: claim.Pool}
	for _, wanted := range r.Pool(claim.Pool).MinValues {
		for _, has := range claim.Requirements {
			if has.Key == wanted.Key && has.MinValues > 0 && has.MinValues < wanted.MinValues {
				reason.Subject, reason.Amount, reason.Limit = has.Key, int64(has.MinValues), int64(wanted.MinValues)
			}
		}
	}
	return reason
}

// balanced applies the Balanced policy: a move's share of the pool's price that it saves must be
// at least half its share of the pool's disruption cost.
func (r *review) balanced(hosts []*state.Host, saving int64) bool {
	pool := hosts[0].Pool
	if r.S.Pools.Get(pool).GetConsolidationPolicy() != pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED {
		return true
	}
	all := slices.DeleteFunc(r.S.Hosts.Values(), func(h *state.Host) bool { return h.Pool != pool || !candidate(h) })
	r.work += int64(r.S.Pods.Len())
	return !moreWorthwhile(r.priceOf(all), all, 2*saving, hosts)
}

func disruption(hosts []*state.Host) uint64 {
	var cost uint64
	for _, h := range hosts {
		cost += eviction.HostCost(h)
	}
	return cost
}

func (r *review) saving(m *move) int64 {
	saving := r.priceOf(m.hosts)
	for _, offering := range m.purchases() {
		saving -= offering.PriceMicros
	}
	return saving
}

func (m *move) purchases() []*supply.Offering {
	if m.plan == nil {
		return nil
	}
	return m.plan.Purchases()
}
