package disrupt

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/roll"
)

const (
	underutilized = pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED
	// spotTypes is how many cheaper types one spot node's replacement must be able to choose from,
	// or nodes would race to the cheapest type, which is the likeliest to be taken back.
	spotTypes                   = 15
	maxGroupHosts, maxGroupPods = 100, 2000
	// A host that is fuller than this, in thousandths, joins no group.
	groupBelowFullness = 900
	maxTwinTries       = 3
	lookAhead          = 16
)

// shrinkSingles tries to delete or replace each node alone. Once it has a move it tries a few more
// nodes, and makes the move that saves most for its disruption; the sweep then goes on from the first.
func (r *review) shrinkSingles() bool {
	if r.shadow() {
		return r.proposeSingles()
	}
	var best *move
	var resume uint64
	left := lookAhead
	done := r.eachHost(func(h *state.Host) {
		m := r.shrink(h)
		if best == nil {
			best, resume = m, r.sweep.After
		} else if left--; m != nil && moreWorthwhile(max(0, r.saving(m)), m.hosts, max(0, r.saving(best)), best.hosts) {
			best = m
		}
		if best != nil && left == 0 {
			r.moved = true
		}
	})
	if best == nil {
		return done
	}
	r.sweep.After = resume
	r.start(best, nil)
	return false
}

// shrink returns a move that removes a node or, having recorded why the node stays, nil.
func (r *review) shrink(h *state.Host) *move {
	if empty(h) {
		return nil
	}
	if bufferOnly(h) {
		return r.gather(h)
	}
	why := underutilized
	if r.S.Pools.Get(h.Pool).GetConsolidationPolicy() == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY &&
		!slices.ContainsFunc(h.Pods(), func(p *state.Pod) bool { return p.Movable() && !eviction.Weightless(p.Class) }) {
		why = pb.RemovalReason_REMOVAL_REASON_EMPTY
	}
	reasons := r.obstacles(h, why)
	if len(reasons) == 0 {
		var m *move
		if m, reasons = r.consolidate(why, []*state.Host{h}); m != nil {
			return m
		}
	}
	r.recheck(reasons)
	if outdated, _ := r.outdated(h); outdated == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED || wouldConsolidate(h) {
		r.keep(h, reasons)
	}
	return nil
}

// moreWorthwhile reports whether one amount is larger than another for the disruption of its hosts.
func moreWorthwhile(micros int64, hosts []*state.Host, thanMicros int64, thanHosts []*state.Host) bool {
	high, low := bits.Mul64(uint64(micros), disruption(thanHosts))
	thanHigh, thanLow := bits.Mul64(uint64(thanMicros), disruption(hosts))
	return cmp.Or(cmp.Compare(high, thanHigh), cmp.Compare(low, thanLow)) > 0
}

// mergeGroups tries to repack several nodes at once, and the emptier half of each group if that fails.
func (r *review) mergeGroups() bool {
	groups := r.groups()
	for ; r.sweep.After < uint64(len(groups)); r.sweep.After++ {
		if r.spent() {
			return false
		}
		var best *move
		for hosts := r.unproposed(groups[r.sweep.After]); len(hosts) >= 2; hosts = hosts[:len(hosts)/2] {
			m := r.merge(hosts)
			// The smaller move is better if it saves nearly as much: it evicts fewer pods.
			if m != nil && (best == nil || 4*r.saving(m) >= 3*r.saving(best)) {
				best = m
			} else if best != nil {
				break
			}
		}
		if best != nil {
			r.start(best, nil)
		}
	}
	return !r.moved
}

// merge consolidates several hosts. One that the plan would only buy again stays, and takes pods instead.
func (r *review) merge(hosts []*state.Host) *move {
	for range maxTwinTries {
		m, reasons := r.consolidate(underutilized, hosts)
		if m == nil {
			r.recheck(reasons)
			return nil
		}
		others := slices.Clone(hosts)
		for _, offering := range m.purchases() {
			for i, h := range slices.Backward(others) {
				if o := h.Offering; o.InstanceType == offering.Type.Name && o.CapacityType == offering.CapacityType && (o.Zone == offering.Zone.Name || !place.Pins(h.Claim, model.LabelZone)) {
					others = slices.Delete(others, i, i+1)
					break
				}
			}
		}
		if len(others) == len(hosts) {
			return m
		}
		if hosts = others; len(hosts) < 2 {
			break
		}
	}
	return nil
}

// groups cuts each pool's removable nodes, emptiest first, into runs that its budgets allow; then
// the same again zone by zone, since pods that are spread or have volumes cannot leave their zone.
func (r *review) groups() [][]*state.Host {
	var groups [][]*state.Host
	for pool := range r.S.Pools.All() {
		size := min(r.ledger.Allowed(pool, underutilized), maxGroupHosts)
		if size < 2 {
			continue
		}
		hosts := slices.DeleteFunc(r.S.Hosts.Values(), func(h *state.Host) bool {
			return h.Pool != pool || !candidate(h) || podless(h) || h.InReservation() || fullness(h) >= groupBelowFullness || len(r.obstacles(h, underutilized)) > 0
		})
		if slices.ContainsFunc(hosts, (*state.Host).Drifted) {
			allowed, _ := roll.Allowed(r.S, pool)
			if size = min(size, allowed); size < 2 {
				continue
			}
		}
		slices.SortStableFunc(hosts, func(a, b *state.Host) int { return cmp.Compare(fullness(a), fullness(b)) })
		groups = appendRuns(groups, hosts, size)
		for _, zone := range r.S.Catalog.GetZones() {
			if there := slices.DeleteFunc(slices.Clone(hosts), func(h *state.Host) bool { return h.Offering.Zone != zone.Name }); len(there) < len(hosts) {
				groups = appendRuns(groups, there, size)
			}
		}
	}
	// Listing the groups is not counted, or a large cluster's slice would be spent before its first trial.
	r.work = min(r.work, sliceWork/2)
	return groups
}

func appendRuns(groups [][]*state.Host, hosts []*state.Host, size int) [][]*state.Host {
	for len(hosts) >= 2 {
		n, pods := 0, 0
		for n < min(size, len(hosts)) && (n < 2 || pods+hosts[n].NonDaemonPods() <= maxGroupPods) {
			n, pods = n+1, pods+hosts[n].NonDaemonPods()
		}
		groups, hosts = append(groups, hosts[:n]), hosts[n:]
	}
	return groups
}
