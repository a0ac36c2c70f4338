package place

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// route is one way to a new node: a node-affinity term, a pool and its custom labels. Routes are
// shared by all classes with the same node rules, and listed in the order in which they are tried.
type route struct {
	pool *supply.Pool
	// rank is the same for the variants of one term and pool.
	rank int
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
	t := n.class.Template
	var keys []string
	for _, a := range axes {
		keys = append(keys, a.key)
	}
	terms := t.NodeTerms
	if len(terms) == 0 {
		terms = []*pb.Selector{{}}
	}
	rank := 0
	for _, term := range terms {
		required := slices.Concat(model.SelectorOf(t.NodeSelector), term.Requirements)
		for _, pool := range v.Pools() {
			rank++
			if shut := v.shut(pool, t, l); shut != nil {
				routes = append(routes, &route{pool: pool, rank: rank, shut: shut})
				continue
			}
			for _, variant := range pool.Variants(slices.Concat(required, l.preferred), keys) {
				r := &route{pool: pool, rank: rank, variant: v.intern(variant)}
				v.narrow(r, n, required, l.preferred)
				v.splitByDomain(r, axes)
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
	t := n.class.Template
	id := appendTolerations(appendNodeRules(make([]byte, 0, 128), t), t)
	id = strconv.AppendBool(model.AppendRequirements(id, l.preferred...), l.strict)
	for _, volume := range n.volumeTerms {
		id = appendSelectors(model.AppendTexts(append(id, 'v'), volume.claim), volume.terms...)
	}
	for _, port := range t.HostPorts {
		id = model.AppendTexts(append(id, 'p'), portText(port))
	}
	for _, a := range axes {
		if id = model.AppendTexts(append(id, 'x'), a.key); a.filter != nil {
			id = model.AppendTexts(append(id, 'f'), a.filter.id)
		}
	}
	if slices.ContainsFunc(v.S.Memory.Measures, func(m *pb.Measure) bool { return m.Workload == t.Workload }) {
		id = binary.AppendUvarint(append(id, 'w'), t.Workload)
	}
	return id
}

func portText(port *pb.HostPort) string {
	text := strconv.Itoa(int(port.Port)) + "/" + port.Protocol
	if port.Ip != "" {
		return port.Ip + ":" + text
	}
	return text
}

func (v *View) measures(kind pb.Measure_Kind, pool *supply.Pool, t *pb.PodTemplate) []*pb.Measure {
	var measures []*pb.Measure
	for _, m := range v.S.Memory.Measures {
		if v.S.Settings.Guard && m.Kind == kind && m.Pool == pool.Spec.Name && m.Workload == t.Workload && m.UntilMs > v.NowMs {
			measures = append(measures, m)
		}
	}
	return measures
}

func (v *View) shut(pool *supply.Pool, t *pb.PodTemplate, l *level) []*pb.Reason {
	name := pool.Spec.Name
	if taint := model.Repels(pool.Spec.Taints, t.Tolerations, l.strict); taint != nil {
		return []*pb.Reason{{Code: pb.Reason_CODE_TAINT, Pool: name, Subject: model.TaintText(taint), Count: int32(len(pool.Offerings))}}
	}
	if backOffs := v.measures(pb.Measure_KIND_BACK_OFF, pool, t); len(backOffs) > 0 {
		return []*pb.Reason{{Code: pb.Reason_CODE_GUARD_BACK_OFF, Pool: name, UntilMs: backOffs[0].UntilMs}}
	}
	return pool.Unready
}

func (v *View) narrow(r *route, n *need, required, preferred []*pb.Requirement) {
	variant, t := r.variant, n.class.Template
	r.allowed = variant.All()
	add := func(reason *pb.Reason, keeps model.Bitset) {
		r.sieves = append(r.sieves, sieve{reason, keeps})
		r.allowed.Intersect(keeps)
	}
	if variant.Roomy.Count() < len(variant.Offerings) {
		add(&pb.Reason{Code: pb.Reason_CODE_TOO_SMALL_FOR_DAEMONS}, variant.Roomy)
	}
	for _, requirement := range required {
		add(&pb.Reason{Code: pb.Reason_CODE_NODE_SELECTOR, Subject: requirement.Key, Detail: model.RequirementText(requirement)}, variant.Meeting(requirement))
	}
	for _, requirement := range preferred {
		add(&pb.Reason{Code: pb.Reason_CODE_PREFERENCE, Subject: requirement.Key, Detail: model.RequirementText(requirement)}, variant.Meeting(requirement))
	}
	for _, volume := range n.volumeTerms {
		add(volume.reason(), variant.Selected(nil, volume.terms))
	}
	for _, port := range t.HostPorts {
		for _, taken := range variant.Ports {
			if portsClash(port, taken.Port) {
				free := variant.All()
				free.Subtract(taken.Offerings)
				add(&pb.Reason{Code: pb.Reason_CODE_HOST_PORT, Subject: portText(port), Detail: taken.Daemon}, free)
			}
		}
	}
	for _, bar := range v.measures(pb.Measure_KIND_BAR_TYPE, r.pool, t) {
		add(&pb.Reason{Code: pb.Reason_CODE_GUARD_BARRED_TYPE, Subject: bar.InstanceType, UntilMs: bar.UntilMs},
			variant.Where(func(o *supply.Offering) bool { return o.Type.Name != bar.InstanceType }))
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

// HasTypeBesides reports whether a pool could give one of a class's pods a node of some other type.
func (v *View) HasTypeBesides(class *state.PodClass, pool, instanceType string) bool {
	n := v.needOf(class)
	return slices.ContainsFunc(v.routesOf(n, n.hardest(), nil), func(r *route) bool {
		if r.shut != nil || r.pool.Spec.Name != pool {
			return false
		}
		others := r.allowed.Clone()
		others.Subtract(r.pool.Meeting(model.In(model.LabelInstanceType, instanceType)))
		return n.cheapest(r.variant, others) >= 0
	})
}
