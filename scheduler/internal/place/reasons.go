package place

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// funnel applies rules to a pool's offerings in turn, and tallies what each removes.
type funnel struct {
	pool    *supply.Pool
	left    model.Bitset
	reasons []*pb.Reason
	// belowMicros is the price under which a removed offering counts as cheaper.
	belowMicros int64
	// reached is the stage of the last sieve that removed anything.
	reached int
}

// The stages of a funnel after those of the rules, which are their indexes.
const (
	sizeStage = math.MaxInt16 + iota
	outageStage
	limitStage
	topologyStage
)

func newFunnel(pool *supply.Pool, belowMicros int64) *funnel {
	f := &funnel{pool: pool, left: pool.All(), belowMicros: belowMicros}
	for _, e := range pool.Excluded {
		cheaper, _ := slices.BinarySearch(e.Prices, belowMicros)
		f.reasons = append(f.reasons, &pb.Reason{
			Code: e.Code, Pool: pool.Spec.Name, Subject: e.Subject, Limit: e.Limit, Count: int32(len(e.Prices)), Cheaper: int32(cheaper),
		})
	}
	return f
}

func (f *funnel) apply(sieves ...sieve) {
	for _, c := range sieves {
		removed := f.left.Clone()
		if removed.Subtract(c.keeps); removed.Empty() {
			continue
		}
		f.left.Intersect(c.keeps)
		f.reached = c.stage
		reason := proto.CloneOf(c.reason)
		reason.Pool, reason.Count = f.pool.Spec.Name, int32(removed.Count())
		for i := range removed.All() {
			if f.pool.Offerings[i].PriceMicros >= f.belowMicros {
				break
			}
			reason.Cheaper++
		}
		f.reasons = append(f.reasons, reason)
	}
}

// whyThisType tallies the rules that kept a bin from being something else.
func (p *Plan) whyThisType(bin *slot) []*pb.Reason {
	pool := bin.variant.Pool
	f := newFunnel(pool, pool.Offerings[bin.offering].PriceMicros)
	for _, o := range bin.sources() {
		f.apply(o.sieves...)
	}
	for _, t := range bin.placements {
		if rules := t.level.rules; len(t.source.position) > 0 && !t.source.allowed.Covers(f.left) {
			reason := &pb.Reason{Code: pb.Reason_CODE_SPREAD, Subject: t.work.axes[0].key}
			if i := slices.IndexFunc(rules, func(r topologyRule) bool { return !r.group.byHost() }); i >= 0 {
				reason = rules[i].reason("")
			}
			f.apply(sieve{reason, t.source.allowed, topologyStage})
		}
	}
	f.apply(sieve{&pb.Reason{Code: pb.Reason_CODE_NO_ROOM_FOR_ALL}, bin.load.fitting(bin.variant, f.left), sizeStage})
	if bin.stock != nil {
		f.apply(sieve{bin.stock, pool.Where(func(o *supply.Offering) bool { return bin.asRoomy(o.Type.Offerings[0]) }), sizeStage})
	}
	f.apply(p.outagesOf(pool)...)
	if bin.reservation() == "" {
		f.apply(p.fullReservations(pool, p.slotsLeft)...)
	}
	for _, wish := range bin.wishes {
		f.apply(wish)
		f.reasons = appendNew(f.reasons, wish.reason)
	}
	if bin.newer != nil {
		f.apply(sieve{bin.newer, pool.Where(func(o *supply.Offering) bool { return o.PriceMicros >= bin.price() }), sizeStage})
	}
	for _, t := range bin.placements {
		f.reasons = appendNew(f.reasons, t.level.dropped...)
	}
	return f.reasons
}

func appendNew(reasons []*pb.Reason, more ...*pb.Reason) []*pb.Reason {
	for _, reason := range more {
		if !slices.ContainsFunc(reasons, func(r *pb.Reason) bool { return model.SameCause(r, reason) }) {
			reasons = append(reasons, proto.CloneOf(reason))
		}
	}
	return reasons
}

// WhyUnplaced returns, pool by pool, the rules that leave a class's pods without a node. Each
// pool's last reason is the one that removed its last offerings.
func (p *Plan) WhyUnplaced(class *state.PodClass) []*pb.Reason {
	w := p.byClass[class]
	if w.blocked != nil {
		return appendNew(nil, w.blocked)
	}
	if len(p.Pools()) == 0 {
		return []*pb.Reason{{Code: pb.Reason_CODE_NO_POOLS}}
	}
	routes := p.routesOf(w.need, w.hardest(), w.axisSpecs())
	var reasons []*pb.Reason
	for _, pool := range p.Pools() {
		// Of a pool's routes, the one that got furthest says most.
		var best []*pb.Reason
		furthest := -1
		for _, r := range routes {
			if r.pool != pool {
				continue
			}
			if why, reached := p.whyNot(w, r); reached > furthest {
				best, furthest = why, reached
			}
		}
		if best == nil {
			best = []*pb.Reason{{Code: pb.Reason_CODE_POOL_NOT_READY, Pool: pool.Spec.Name, Subject: "spec.template.spec.requirements", Detail: "RequirementsContradict"}}
		}
		reasons = appendNew(reasons, best...)
	}
	return reasons
}

// whyNot also returns the stage at which the route ended.
func (p *Plan) whyNot(w *work, r *route) (_ []*pb.Reason, reached int) {
	if r.shut != nil {
		return r.shut, 0
	}
	name := r.pool.Spec.Name
	f := newFunnel(r.pool, 0)
	ofPool := len(f.reasons)
	f.apply(r.sieves...)
	p.applySize(f, r.variant, w.load)
	// A shortage of other capacity passes, so it goes last and is what the pods are said to wait for.
	f.apply(p.closuresOf(r.pool)...)
	f.apply(p.fullReservations(r.pool, p.slotsLeft)...)
	f.apply(p.outagesOf(r.pool)...)
	for _, l := range p.limitsOf(r.pool) {
		f.apply(sieve{&pb.Reason{Code: l.code, Subject: l.resource, Amount: l.used, Limit: l.max}, l.within(r.pool, 0), limitStage})
	}
	switch {
	case len(f.reasons) == 0 && f.left.Empty():
		return []*pb.Reason{{Code: pb.Reason_CODE_POOL_NOT_READY, Pool: name, Subject: r.pool.Spec.NodeClass, Detail: "NoInstanceTypes"}}, 0
	case f.left.Empty() && f.reached >= outageStage:
		// What the pool never allowed does not explain a shortage or a limit.
		return f.reasons[ofPool:], f.reached
	case f.left.Empty():
		return f.reasons, f.reached
	default:
		last := p.whyNotThere(w, r, f.left)
		return append(slices.DeleteFunc(f.reasons[ofPool:], func(earlier *pb.Reason) bool {
			return last.Code == pb.Reason_CODE_ZONE_SHIFTED && model.SameCause(earlier, last)
		}), last), topologyStage
	}
}

// whyNotThere names the rule that keeps a pod off offerings that would otherwise do.
func (p *Plan) whyNotThere(w *work, r *route, offerings model.Bitset) *pb.Reason {
	name, l := r.pool.Spec.Name, w.hardest()
	if barring := (hostTopology{}).barsNewNodes(p, l); barring != nil {
		return barring.reason(name)
	}
	b := &board{work: w, level: l}
	if len(p.S.PoolMemory(name).GetSoldOut()) > 0 {
		p.addSources(b, []*route{r})
	}
	p.addChecks(b)
	var reason *pb.Reason
	for _, o := range r.domains {
		here := o.offerings.Clone()
		if here.Intersect(offerings); here.Empty() {
			continue
		}
		if check := b.objection(b.cellAt(o.position)); check != nil {
			reason = p.reasonFor(check, name)
		} else if short := r.pool.ShortOfValues(here); short != nil {
			return short
		}
	}
	if reason == nil {
		return &pb.Reason{Code: pb.Reason_CODE_SEARCH_BOUND, Pool: name}
	}
	return reason
}

// Passing returns the outages, shifts and the guard's bars that ruled out offerings cheaper than the plan's
// new nodes. They end by themselves, and the plan may then cost less.
func (p *Plan) Passing() []*pb.Reason {
	if len(p.S.Memory.Outages)+len(p.S.Memory.Measures)+len(p.S.Memory.ZoneShifts) == 0 {
		return nil
	}
	var reasons []*pb.Reason
	for _, bin := range p.bins {
		for _, reason := range p.whyThisType(bin) {
			if reason.UntilMs != 0 && reason.Cheaper > 0 {
				reasons = appendNew(reasons, reason)
			}
		}
	}
	return reasons
}
