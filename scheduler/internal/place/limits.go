package place

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// limit is one resource of a pool's limits, or of the cluster's, as a plan uses it up.
type limit struct {
	code      pb.Reason_Code
	resource  string
	max, used int64
	// admitted is the least that the round's items will add.
	admitted int64
}

func (l *limit) left() int64 { return l.max - l.used }

// charge is what a node of some capacity adds.
func (l *limit) charge(capacity model.Resources) int64 {
	return state.Usage{Capacity: capacity, Nodes: 1}.Get(l.resource)
}

func newLimits(code pb.Reason_Code, amounts []*pb.Amount, usage state.Usage) []*limit {
	var limits []*limit
	for _, amount := range amounts {
		limits = append(limits, &limit{code: code, resource: amount.Name, max: amount.Value, used: usage.Get(amount.Name)})
	}
	return limits
}

// limitsOf returns the limits that a pool's nodes count against. Hosts that are leaving still
// count, so that a limit holds at every moment.
func (p *Plan) limitsOf(pool *supply.Pool) []*limit {
	limits, known := p.limits[pool]
	if !known {
		limits = append(newLimits(pb.Reason_CODE_POOL_LIMIT, pool.Spec.Limits, p.S.PoolUsage(pool.Spec.Name)), p.clusterLimits...)
		p.limits[pool] = limits
	}
	return limits
}

// within returns the offerings whose capacity fits in what a limit has left, once refund is given back.
func (l *limit) within(pool *supply.Pool, refund int64) model.Bitset {
	return pool.Where(func(o *supply.Offering) bool {
		charge := l.charge(o.Type.Capacity)
		return charge == 0 || charge <= l.left()+refund
	})
}

// affordable narrows a set to the offerings that the limits and the reservations leave room for. It may return the set itself.
func (p *Plan) affordable(pool *supply.Pool, set model.Bitset) model.Bitset {
	set = p.inStock(pool, set, "")
	limits := p.limitsOf(pool)
	if len(limits) == 0 {
		return set
	}
	within := p.within[pool]
	if within == nil {
		within = pool.All()
		for _, l := range limits {
			within.Intersect(l.within(pool, 0))
		}
		p.within[pool] = within
	}
	set = set.Clone()
	set.Intersect(within)
	return set
}

// spend adds a node's charge to the limits or, with sign -1, takes it off.
func (p *Plan) spend(pool *supply.Pool, capacity model.Resources, sign int64) {
	for _, l := range p.limitsOf(pool) {
		l.used += sign * l.charge(capacity)
		clear(p.within)
	}
}

// admit returns how many of n pods may join this round's items before the limits surely bind.
// Admitting in order keeps spread workloads balanced when only some of their pods get nodes.
func (p *Plan) admit(o *domainOfferings, requests model.Resources, n int) int {
	limits := p.limitsOf(o.pool)
	for _, l := range limits {
		if each := l.leastCharge(o, requests); each > 0 {
			n = int(min(int64(n), max(0, l.left()*l.scale()-l.admitted)/each))
		}
	}
	for _, l := range limits {
		l.admitted += int64(n) * l.leastCharge(o, requests)
	}
	return n
}

// nodeShares is how finely a pod's share of a node is counted against a limit on nodes.
const nodeShares = 1 << 16

func (l *limit) scale() int64 {
	if l.resource == model.ResourceNodes {
		return nodeShares
	}
	return 1
}

func (l *limit) leastCharge(o *domainOfferings, requests model.Resources) int64 {
	if l.resource != model.ResourceNodes {
		return requests.Get(l.resource)
	}
	return requests.CPU * nodeShares / max(1, o.largest.CPU)
}
