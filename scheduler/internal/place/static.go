package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// staticPools keeps plans from buying in a pool that has replicas. Its nodes take pods like any others.
type staticPools struct{ indifferent }

func (staticPools) shuts(v *View, pool *supply.Pool, _ *need, _ *level) *pb.Reason {
	if !model.Static(pool.Spec) || pool.Unready != nil {
		return nil
	}
	return state.StaticReason(pool.Spec, v.S.PoolUsage(pool.Spec.Name).Nodes)
}

// Replicas is a plan of nodes for a static pool. They are for no pods.
type Replicas struct {
	*Plan
	pool *supply.Pool
}

// NewReplicas begins a plan in which some hosts are to be replaced.
func (v *View) NewReplicas(pool *supply.Pool, without ...*state.Host) *Replicas {
	return &Replicas{v.newPlan(0, nil, nil, without), pool}
}

// Refund plans as if a host's instance were gone already.
func (r *Replicas) Refund(h *state.Host) {
	r.spend(r.pool, h.Capacity(), -1)
	r.refunded = append(r.refunded, h)
}

// Choices returns the offerings that the next node could be, which hold their DaemonSets. With none, it says why.
func (r *Replicas) Choices() (model.Bitset, []*pb.Reason) {
	pool, variants := r.pool, r.pool.Variants(nil, nil)
	if len(variants) == 0 {
		return nil, []*pb.Reason{{Code: pb.Reason_CODE_POOL_NOT_READY, Pool: pool.Spec.Name, Subject: "spec.template.spec.requirements", Detail: "RequirementsContradict"}}
	}
	f := newFunnel(pool, 0)
	f.apply(r.otherTenancy(variants[0])...)
	f.apply(sieve{&pb.Reason{Code: pb.Reason_CODE_TOO_SMALL_FOR_DAEMONS}, variants[0].Roomy, sizeStage})
	if f.left.Empty() && len(f.reasons) == 0 {
		return nil, []*pb.Reason{{Code: pb.Reason_CODE_POOL_NOT_READY, Pool: pool.Spec.Name, Subject: pool.Spec.NodeClass, Detail: "NoInstanceTypes"}}
	} else if f.left.Empty() {
		return nil, f.reasons
	}
	// A shortage of ordinary types is no cause to buy GPUs.
	if f.reasons = nil; f.left.Meets(pool.Plain) && len(pool.MinValues) == 0 {
		f.left.Intersect(pool.Plain)
	}
	f.left.Intersect(r.withoutIdleAccelerators(pool, f.left))
	f.apply(r.outagesOf(pool)...)
	f.apply(r.fullReservations(pool, r.slotsLeft)...)
	for _, l := range r.limitsOf(pool) {
		f.apply(sieve{&pb.Reason{Code: l.code, Subject: l.resource, Amount: l.used, Limit: l.max}, l.within(pool, 0), limitStage})
	}
	return f.left, f.reasons
}

// SlotsFor returns the reserved offerings that cost less than a host, and are sure to suit all its pods.
func (r *Replicas) SlotsFor(h *state.Host) model.Bitset {
	price := r.S.Cost(h)
	return r.pool.Where(func(o *supply.Offering) bool {
		if o.Reservation == nil || o.PriceMicros >= price || !o.Type.Allocatable.Holds(h.Used()) {
			return false
		}
		next := node{labels: h.Labels.Merge(r.S.OfferingLabels(r.pool.Spec.NodeClass, o.Proto()))}
		return !slices.ContainsFunc(h.Pods(), func(p *state.Pod) bool {
			t := p.Class.Template
			return p.Movable() && (!next.selectedBy(t) || o.Zone.Name != h.Offering.GetZone() && mindsZone(t))
		})
	})
}

// mindsZone is true of a pod whose volumes or neighbours may keep it in its zone.
func mindsZone(t *pb.PodTemplate) bool {
	return len(t.VolumeClaims) > 0 || slices.ContainsFunc(t.Spreads, func(s *pb.Spread) bool { return s.TopologyKey != model.LabelHostname }) ||
		len(t.Affinities) > 0 || slices.ContainsFunc(t.AntiAffinities, func(term *pb.PodAffinity) bool { return term.TopologyKey != model.LabelHostname })
}

// Add plans the cheapest of some choices. The claim may launch as any of them.
func (r *Replicas) Add(choices model.Bitset, why *pb.Reason) {
	for i := range choices.All() {
		bin := &slot{variant: r.pool.Variants(nil, nil)[0], offering: i, wishes: []sieve{{why, choices, sizeStage}}}
		bin.charged = bin.planned().Type.Capacity
		r.spend(r.pool, bin.charged, 1)
		r.bins = append(r.bins, bin)
		return
	}
}

// Nodes returns the claims. As Karpenter's, they do not say that an overlay applies.
func (r *Replicas) Nodes() []NewNode {
	r.keepOnDemandShare(r.pool)
	// Their zones are chosen.
	r.hedged = true
	nodes := r.NewNodes(Latitude{Types: MaxTypes})
	for _, node := range nodes {
		node.Create.Claim.PriceOverlaid, node.Create.Claim.CapacityOverlaid = false, false
	}
	return nodes
}
