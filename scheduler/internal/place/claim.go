package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// MaxTypes is the most instance types that a claim lists: as many as one fleet request can take.
const MaxTypes = 60

// Latitude is how far a claim may stray from its plan when it is launched.
type Latitude struct {
	// Capped keeps the planned capacity type, and the price within ExtraMicros of the planned one.
	Capped      bool
	ExtraMicros int64
	// Types is the most types to list, unless minValues needs more.
	Types int
}

// NewNode is a claim that has no name yet, with its pods and the reasons for its type.
type NewNode struct {
	Create  *pb.CreateClaim
	Pods    []Demand
	Reasons []*pb.Reason
}

// NewNodes turns the plan's bins into claims. It uses up what the limits have left, so it is called once.
func (p *Plan) NewNodes(latitude Latitude) []NewNode {
	p.hedge(latitude)
	nodes := make([]NewNode, len(p.bins))
	for i, bin := range p.bins {
		options := p.options(bin, latitude)
		reasons := append(p.whyThisType(bin), p.overlayReasons(bin)...)
		nodes[i] = NewNode{&pb.CreateClaim{Claim: p.claimOf(bin, options), RunnerUp: runnerUp(bin, options)}, bin.demands(), reasons}
	}
	return nodes
}

// options returns the offerings that a bin's claim allows. A claim lists types, zones and capacity
// types apart, so every combination of those that it lists must suit its pods.
func (p *Plan) options(bin *slot, latitude Latitude) model.Bitset {
	pool := bin.variant.Pool
	planned := &pool.Offerings[bin.offering]
	suitable := p.suitable(bin, latitude)
	available := bin.choices()
	available.Intersect(suitable)

	frame := frameOf(pool, available)
	for _, r := range bin.ties() {
		frame.Intersect(pool.Meeting(r))
	}
	for _, r := range []*pb.Requirement{model.In(model.LabelZone, planned.Zone.Name), model.In(model.LabelCapacityType, model.CapacityTypeLabel(planned.CapacityType))} {
		if !closed(planned.Type, frame, suitable) {
			frame.Intersect(bin.variant.Meeting(r))
		}
	}
	available.Intersect(frame)
	options := model.NewBitset(len(pool.Offerings))
	add := func(t *supply.Type) {
		for _, i := range t.Offerings {
			if available.Has(i) {
				options.Add(i)
			}
		}
	}
	add(planned.Type)
	types, charged := 1, bin.charged
	for i := range available.All() {
		t := pool.Offerings[i].Type
		if types >= latitude.Types && (len(pool.MinValues) == 0 || pool.ShortOfValues(options) == nil) {
			break
		}
		if !options.Has(i) && closed(t, frame, suitable) {
			add(t)
			types++
			if len(p.limitsOf(pool)) > 0 {
				charged = charged.Max(t.Capacity)
			}
		}
	}
	p.spend(pool, bin.charged, -1)
	p.spend(pool, charged, 1)
	return options
}

// suitable returns the offerings, available or not, that would serve a bin as well as its planned one.
func (p *Plan) suitable(bin *slot, latitude Latitude) model.Bitset {
	pool := bin.variant.Pool
	planned := &pool.Offerings[bin.offering]
	set := bin.wished(pool.All())
	for _, o := range bin.sources() {
		set.Intersect(o.allowed)
	}
	if len(p.reservationsOf(pool)) > 0 {
		set.Intersect(inReservation(pool, bin.reservation()))
	}
	if pool.Plain.Has(bin.offering) && len(pool.MinValues) == 0 {
		set.Intersect(pool.Plain)
	}
	limits, mostMicros := p.limitsOf(pool), bin.mostUnderBars()
	for i := range set.All() {
		o := &pool.Offerings[i]
		overLimit := slices.ContainsFunc(limits, func(l *limit) bool {
			return l.charge(o.Type.Capacity)-l.charge(bin.charged) > max(0, l.left())
		})
		tooDear := o.PriceMicros > mostMicros || latitude.Capped && (o.CapacityType != planned.CapacityType || o.PriceMicros > planned.PriceMicros+latitude.ExtraMicros)
		if overLimit || tooDear || !bin.load.fits(bin.variant, i) || !bin.asRoomy(i) {
			set.Remove(i)
		}
	}
	return set
}

// frameOf returns the offerings in any of the zones, and of any of the capacity types, of a set.
func frameOf(pool *supply.Pool, set model.Bitset) model.Bitset {
	frame := pool.All()
	for _, key := range []string{model.LabelZone, model.LabelCapacityType} {
		frame.Intersect(pool.Meeting(model.In(key, valuesOf(pool, set, key)...)))
	}
	return frame
}

// closed reports whether all of a type's offerings within the frame are suitable.
func closed(t *supply.Type, frame, suitable model.Bitset) bool {
	return !slices.ContainsFunc(t.Offerings, func(i int) bool { return frame.Has(i) && !suitable.Has(i) })
}

// valuesOf lists a label's values in a set of offerings, cheapest first.
func valuesOf(pool *supply.Pool, set model.Bitset, key string) []string {
	var values []string
	for _, d := range pool.Domains(key) {
		if d.Present && d.Offerings.Meets(set) {
			values = append(values, d.Value)
		}
	}
	return values
}

func typesOf(pool *supply.Pool, set model.Bitset) []string {
	names := make([]string, 0, MaxTypes)
	for i := range set.All() {
		t := pool.Offerings[i].Type
		if first := slices.IndexFunc(t.Offerings, set.Has); t.Offerings[first] == i {
			names = append(names, t.Name)
		}
	}
	return names
}

func runnerUp(bin *slot, options model.Bitset) *pb.Offering {
	offerings := bin.variant.Offerings
	for i := range options.All() {
		if offerings[i].Type != offerings[bin.offering].Type {
			return bin.stated(i)
		}
	}
	return nil
}

func (p *Plan) claimOf(bin *slot, options model.Bitset) *pb.Claim {
	pool := bin.variant.Pool
	spec, planned := pool.Spec, &pool.Offerings[bin.offering]
	daemons := planned.Type.Allocatable.Plus(bin.variant.Rooms[bin.offering], -1)
	claim := &pb.Claim{
		Pool: spec.Name, NodeClass: spec.NodeClass, Labels: model.Labels(spec.Labels).Merge(bin.variant.Labels),
		Taints: spec.Taints, StartupTaints: spec.StartupTaints, Requests: bin.load.requests.Plus(daemons, 1).Proto(),
		ExpireAfterMs: spec.ExpireAfterMs, GracePeriodMs: spec.GracePeriodMs,
		PoolHashes: spec.Hashes, ClassHashes: pool.ClassHashes, Planned: bin.stated(bin.offering),
	}
	p.markOverlaid(claim, pool, options)
	claim.Requirements = []*pb.Requirement{
		model.In(model.LabelInstanceType, typesOf(pool, options)...),
		model.In(model.LabelZone, valuesOf(pool, options, model.LabelZone)...),
		model.In(model.LabelCapacityType, valuesOf(pool, options, model.LabelCapacityType)...),
	}
	claim.Requirements = append(claim.Requirements, bin.ties()...)
	narrowed := claim.Requirements
	for _, r := range spec.Requirements {
		own := &pb.Requirement{Key: r.Key, Operator: r.Operator, Values: r.Values}
		if value, custom := bin.variant.Labels.Get(r.Key); custom {
			own = model.In(r.Key, value)
		}
		if i := slices.IndexFunc(narrowed, func(n *pb.Requirement) bool { return n.Key == r.Key }); i >= 0 {
			own = narrowed[i]
		} else {
			claim.Requirements = append(claim.Requirements, own)
		}
		stateMinValues(claim, own, r, pool, options)
	}
	return claim
}
