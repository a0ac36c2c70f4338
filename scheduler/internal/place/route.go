package place

import (
	"encoding/binary"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// route is one way to a new node: a node-affinity term, a pool and its custom labels. Routes are
// shared by all classes with the same node rules, and listed in the order in which they are tried.
type route struct {
	pool *supply.Pool
	// rank is the same for the variants of one term and pool.
	rank int
	// required is the pod's node selector and the term.
	required []*pb.Requirement
	// shut is why the pool is closed to the pods altogether.
	shut    []*pb.Reason
	variant *supply.Variant
	// sieves are the rules that narrow the pool's offerings; allowed is what those that last leave.
	sieves  []sieve
	allowed model.Bitset
	domains []*domainOfferings
}

// sieve is a rule and the offerings that it lets through.
type sieve struct {
	reason *pb.Reason
	keeps  model.Bitset
	// stage is the rule's place among those that a funnel applies.
	stage int
}

// domainOfferings is the offerings of a route that are alike to every topology rule that concerns the pods.
type domainOfferings struct {
	*route
	position
	// allowed ignores outages; offerings does not.
	allowed, offerings model.Bitset
	// largest bounds the room of any of the offerings.
	largest model.Resources
}

// position is where a node stands in each of a class's axes.
type position []coordinate

type coordinate struct {
	value string
	// present means that the node has the key; counted, that the axis's filter passes it too.
	present, counted bool
}

// axis is a group, other than one by host, that a class is counted in or has a rule about.
type axis struct {
	key    string
	filter *filter
}

func (v *View) routesOf(n *need, l *level, axes []axis) []*route {
	id := v.routeID(n, l, axes)
	routes, known := v.routes[string(id)]
	if known {
		return routes
	}
	var keys []string
	for _, a := range axes {
		keys = append(keys, a.key)
	}
	rank := 0
	for _, required := range alternatives(n.class.Template) {
		for _, pool := range v.Pools() {
			rank++
			if shut := v.shut(pool, n, l); shut != nil {
				routes = append(routes, &route{pool: pool, rank: rank, shut: shut})
				continue
			}
			for _, variant := range pool.Variants(slices.Concat(required, l.preferred), keys) {
				r := &route{pool: pool, rank: rank, required: required, variant: v.intern(variant)}
				if v.sift(r, n, l); !r.allowed.Empty() {
					v.splitByDomain(r, axes)
				}
				routes = append(routes, r)
			}
		}
	}
	v.routes[string(id)] = routes
	return routes
}

// intern makes equal variants identical within a pass, whatever the cache has dropped.
func (v *View) intern(variant *supply.Variant) *supply.Variant {
	if v.variants[variant.Key] == nil {
		v.variants[variant.Key] = variant
	}
	return v.variants[variant.Key]
}

// routeID covers all that routesOf reads of a class.
func (v *View) routeID(n *need, l *level, axes []axis) []byte {
	id := make([]byte, 0, 128)
	for _, r := range rules {
		// The length keeps one rule's part from passing for another's.
		id = r.appendKey(id, v, n, l)
		id = binary.BigEndian.AppendUint32(id, uint32(len(id)))
	}
	for _, a := range axes {
		if id = model.AppendTexts(append(id, 'x'), a.key); a.filter != nil {
			id = model.AppendTexts(append(id, 'f'), a.filter.id)
		}
	}
	return id
}

func (v *View) shut(pool *supply.Pool, n *need, l *level) []*pb.Reason {
	for _, r := range rules {
		if reason := r.shuts(v, pool, n, l); reason != nil {
			reason.Pool = pool.Spec.Name
			return []*pb.Reason{reason}
		}
	}
	return pool.Unready
}

func (v *View) sift(r *route, n *need, l *level) {
	r.allowed = r.variant.Every
	for _, s := range v.otherTenancy(r.variant) {
		r.narrow(s.reason, s.keeps)
	}
	for stage, rule := range rules {
		from := len(r.sieves)
		rule.sift(v, r, n, l)
		for i := from; i < len(r.sieves); i++ {
			r.sieves[i].stage = stage
		}
	}
}

func (r *route) narrow(reason *pb.Reason, keeps model.Bitset) {
	r.sieves = append(r.sieves, sieve{reason: reason, keeps: keeps})
	// Among many pools most routes are empty, and need no sets of their own.
	if !r.allowed.Meets(keeps) {
		r.allowed = r.variant.None
	} else if !keeps.Covers(r.allowed) {
		r.allowed = r.allowed.Clone()
		r.allowed.Intersect(keeps)
	}
}

// splitByDomain splits a route's offerings along the axes.
func (v *View) splitByDomain(r *route, axes []axis) {
	parts := []*domainOfferings{{route: r, allowed: r.allowed}}
	for _, a := range axes {
		passing := a.filter.offerings(r.variant)
		var next []*domainOfferings
		for _, part := range parts {
			for _, d := range r.variant.Domains(a.key) {
				counted, uncounted := part.allowed.Clone(), part.allowed.Clone()
				counted.Intersect(d.Offerings)
				counted.Intersect(passing)
				uncounted.Intersect(d.Offerings)
				uncounted.Subtract(passing)
				next = part.appendPart(next, coordinate{d.Value, d.Present, d.Present}, counted)
				next = part.appendPart(next, coordinate{d.Value, d.Present, false}, uncounted)
			}
		}
		parts = next
	}
	for _, o := range parts {
		o.offerings = o.allowed.Clone()
		for _, outage := range v.outagesOf(r.pool) {
			o.offerings.Intersect(outage.keeps)
		}
		for i := range o.offerings.All() {
			o.largest = o.largest.Max(r.variant.Rooms[i])
		}
		if !o.offerings.Empty() {
			r.domains = append(r.domains, o)
		}
	}
}

func (o *domainOfferings) appendPart(parts []*domainOfferings, c coordinate, allowed model.Bitset) []*domainOfferings {
	if allowed.Empty() {
		return parts
	}
	return append(parts, &domainOfferings{route: o.route, position: append(slices.Clone(o.position), c), allowed: allowed})
}
