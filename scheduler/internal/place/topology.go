package place

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// domainTopology is spread, pod affinity and pod anti-affinity by any key but the hostname. It is checked
// for a whole cell of a board at once, so a single host is only asked whether it will stay in its cell.
type domainTopology struct{ indifferent }

func (domainTopology) welcomes(h *state.Host, w *work, _ *level) bool {
	return !slices.ContainsFunc(w.axes, func(c *counter) bool { return !settled(h, c.key) })
}

type ruleType uint8

const (
	spreadRule ruleType = iota
	affinityRule
	antiAffinityRule
)

// topologyRule constrains the count of a group's pods in the domain that a pod goes to.
type topologyRule struct {
	of    ruleType
	group *group
	// self means that the pod is one of the group.
	self                bool
	ignoresAffinity     bool
	maxSkew, minDomains int
}

func (r topologyRule) reason(pool string) *pb.Reason {
	codes := [...]pb.Reason_Code{pb.Reason_CODE_SPREAD, pb.Reason_CODE_AFFINITY, pb.Reason_CODE_ANTI_AFFINITY}
	return &pb.Reason{Code: codes[r.of], Pool: pool, Subject: r.group.key}
}

var ruleNames = [...]string{spreadRule: "topologySpreadConstraints", affinityRule: "podAffinity", antiAffinityRule: "podAntiAffinity"}

func (v *View) hardRules(class *state.PodClass) []topologyRule {
	t := class.Template
	var rules []topologyRule
	for _, spread := range t.Spreads {
		if !spread.Soft {
			rules = append(rules, v.spreadRule(class, spread))
		}
	}
	// kube-scheduler counts only the pods that match all the required affinity terms.
	required := slices.DeleteFunc(slices.Clone(t.Affinities), func(term *pb.PodAffinity) bool { return term.Weight != 0 })
	for _, term := range required {
		rules = append(rules, v.termRule(class, affinityRule, term.TopologyKey, required...))
	}
	for _, term := range t.AntiAffinities {
		if term.Weight == 0 {
			rules = append(rules, v.termRule(class, antiAffinityRule, term.TopologyKey, term))
		}
	}
	return v.appendSparing(v.appendShunned(rules, class), class)
}

func (v *View) softRules(class *state.PodClass, kind ruleType, terms []*pb.PodAffinity) []topologyRule {
	terms = slices.DeleteFunc(slices.Clone(terms), func(term *pb.PodAffinity) bool { return term.Weight == 0 })
	slices.SortStableFunc(terms, func(a, b *pb.PodAffinity) int { return cmp.Compare(b.Weight, a.Weight) })
	var rules []topologyRule
	for _, term := range terms {
		rules = append(rules, v.termRule(class, kind, term.TopologyKey, term))
	}
	return rules
}

// appendShunned keeps a class away from the pods whose anti-affinity selects it.
func (v *View) appendShunned(rules []topologyRule, class *state.PodClass) []topologyRule {
	own := rules
	for _, other := range append(v.S.MayShun(class.Template), v.buffersSeenBy(class)...) {
		for _, term := range other.Template.AntiAffinities {
			if term.Weight != 0 || !v.termSelects(term, class) {
				continue
			}
			mutual := slices.ContainsFunc(own, func(r topologyRule) bool {
				return r.of == antiAffinityRule && r.group.key == term.TopologyKey && r.group.has(other)
			})
			if !mutual {
				rules = append(rules, topologyRule{of: antiAffinityRule, group: v.classGroup(other, term.TopologyKey)})
			}
		}
	}
	return rules
}

// mayStart reports whether a pod with affinity to its own kind would be the first of them.
func (c *counter) mayStart(r topologyRule) bool { return r.self && c.total == 0 }

// check is a rule bound to a work's axis.
type check struct {
	topologyRule
	axis    int
	counter *counter
	// eligible indexes the domains that spread is measured over.
	eligible []int
	// doubts are those of the domains that are sold out.
	doubts []doubt
}

func (p *Plan) addChecks(b *board) {
	w := b.work
	for _, r := range b.level.rules {
		if r.group.byHost() {
			continue
		}
		c := check{topologyRule: r, counter: p.counters[r.group]}
		c.axis = slices.Index(w.axes, c.counter)
		if r.of == spreadRule {
			c.eligible = p.eligible(b, c)
			c.doubts = p.doubts(b, c)
		}
		b.checks = append(b.checks, c)
	}
}

// eligible returns the domains that have a node, and those in which a pool could give the pod one.
// A zone that is neither does not hold the others back, since kube-scheduler never sees it.
func (p *Plan) eligible(b *board, c check) []int {
	w := b.work
	c.counter.noteBins(p.bins)
	var eligible []int
	for i, d := range c.counter.domains {
		if d.exists {
			eligible = append(eligible, i)
		}
	}
	if p.mode == lastResort && slices.ContainsFunc(b.cells, func(c *cell) bool { return c.source != nil }) {
		return eligible
	}
	for _, r := range p.routesOf(w.need, w.hardest(), w.axisSpecs()) {
		for _, o := range r.domains {
			at := o.position[c.axis]
			if !at.counted {
				continue
			}
			if i := domainIndex(&c.counter.domains, at.value); !slices.Contains(eligible, i) && o.largest.Holds(w.requests) && w.cheapest(o.variant, p.inStock(o.pool, o.offerings, "")) >= 0 {
				eligible = append(eligible, i)
			}
		}
	}
	return eligible
}

// noteBins enters the plan's new nodes as nodes of their domains.
func (c *counter) noteBins(bins []*slot) {
	for _, bin := range bins[min(c.seenBins, len(bins)):] {
		value, present := bin.variant.Labels.Get(c.key)
		if !present {
			value, present = bin.variant.Offerings[bin.offering].Label(c.key)
		}
		if present && !findDomain(&c.domains, value).exists {
			findDomain(&c.domains, value).exists = c.filter == nil || c.filter.offerings(bin.variant).Has(bin.offering)
		}
	}
	c.seenBins = len(bins)
}

// objection returns the first rule that keeps the next pod out of a cell, or nil.
func (b *board) objection(c *cell) *check {
	for i := range b.checks {
		if check := &b.checks[i]; !check.allows(c.domains[check.axis]) {
			return check
		}
	}
	return nil
}

func (c *check) allows(domain int) bool {
	if domain < 0 {
		return c.of == antiAffinityRule
	}
	count := c.counter.domains[domain].count
	switch c.of {
	case antiAffinityRule:
		return count == 0
	case affinityRule:
		return count > 0 || c.counter.mayStart(c.topologyRule)
	default:
		least := count
		for _, i := range c.eligible {
			least = min(least, c.counter.domains[i].count)
		}
		for _, d := range c.doubts {
			if d.domain != domain {
				least = min(least, d.sure)
			}
		}
		if n := len(c.eligible); n+1 < c.minDomains || (n < c.minDomains && slices.Contains(c.eligible, domain)) {
			least = 0
		}
		if c.self {
			count++
		}
		return count-least <= c.maxSkew
	}
}

// PartnersOf returns, by Order, the hosts of the pods that a class's required affinity selects.
func (v *View) PartnersOf(class *state.PodClass) (hosts []*state.Host) {
	for _, r := range v.needOf(class).hardest().rules {
		if r.of != affinityRule {
			continue
		}
		for _, member := range r.group.members {
			for _, p := range member.Bound {
				if h := p.Host(); h != nil && p.Movable() {
					hosts = append(hosts, h)
				}
			}
		}
	}
	slices.SortFunc(hosts, state.HostsByOrder)
	return slices.Compact(hosts)
}
