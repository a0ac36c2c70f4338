package place

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// need is everything that one class asks of a node.
type need struct {
	class *state.PodClass
	load
	volumeTerms []volumeTerms
	// blocked is why no node would help.
	blocked *pb.Reason
	// levels go from every preference honoured to none.
	levels []*level
}

// load is what pods take up on a node. volumes counts attachments by CSI driver.
type load struct {
	requests, volumes model.Resources
}

func (l load) plus(other load, n int) load {
	return load{l.requests.Plus(other.requests, n), l.volumes.Plus(other.volumes, n)}
}

// level is a class's rules with some of its preferences dropped.
type level struct {
	rules []rule
	// preferred is the one node preference in force.
	preferred []*pb.Requirement
	// strict means that PreferNoSchedule taints repel.
	strict  bool
	dropped []*pb.Reason
}

type ruleType uint8

const (
	spreadRule ruleType = iota
	affinityRule
	antiAffinityRule
)

// rule constrains the count of a group's pods in the domain that a pod goes to.
type rule struct {
	of    ruleType
	group *group
	// self means that the pod is one of the group.
	self                bool
	maxSkew, minDomains int
}

func (r rule) reason(pool string) *pb.Reason {
	codes := [...]pb.Reason_Code{pb.Reason_CODE_SPREAD, pb.Reason_CODE_AFFINITY, pb.Reason_CODE_ANTI_AFFINITY}
	return &pb.Reason{Code: codes[r.of], Pool: pool, Subject: r.group.key}
}

func (v *View) needOf(class *state.PodClass) *need {
	n := v.needs[class]
	if n == nil {
		n = &need{class: class, load: load{requests: class.Requests}}
		v.resolveVolumes(n)
		if fields := class.Template.Unsupported; len(fields) > 0 {
			n.blocked = &pb.Reason{Code: pb.Reason_CODE_UNSUPPORTED_POD, Subject: fields[0]}
		}
		n.levels = v.levelsOf(class)
		v.needs[class] = n
	}
	return n
}

func (n *need) hardest() *level { return n.levels[len(n.levels)-1] }

// levelsOf drops one preference a level, in Karpenter's order: pod affinity, pod anti-affinity and
// node affinity, each heaviest first; soft spread; PreferNoSchedule.
func (v *View) levelsOf(class *state.PodClass) []*level {
	t, hard := class.Template, v.hardRules(class)
	if v.S.Settings.IgnorePreferences {
		return []*level{{rules: hard}}
	}
	affinities := slices.Concat(v.softRules(class, affinityRule, t.Affinities), v.softRules(class, antiAffinityRule, t.AntiAffinities))
	var spreads []rule
	for _, spread := range t.Spreads {
		if spread.Soft {
			spreads = append(spreads, v.spreadRule(class, spread))
		}
	}
	nodes := slices.Clone(t.NodePreferences)
	slices.SortStableFunc(nodes, func(a, b *pb.NodePreference) int { return cmp.Compare(b.Weight, a.Weight) })
	avoided := v.avoidedTaint(t)

	var levels []*level
	var dropped []*pb.Reason
	for {
		l := &level{rules: slices.Concat(hard, affinities, spreads), strict: avoided != nil, dropped: slices.Clone(dropped)}
		levels = append(levels, l)
		if len(nodes) > 0 {
			l.preferred = nodes[0].GetTerm().GetRequirements()
		}
		reason := &pb.Reason{Code: pb.Reason_CODE_PREFERENCE_DROPPED}
		switch {
		case len(affinities) > 0:
			reason.Subject, reason.Detail, affinities = affinities[0].group.key, ruleNames[affinities[0].of], affinities[1:]
		case len(nodes) > 0:
			if nodes = nodes[1:]; len(l.preferred) > 0 {
				reason.Subject, reason.Detail = l.preferred[0].Key, model.RequirementText(l.preferred[0])
			}
		case len(spreads) > 0:
			reason.Subject, reason.Detail, spreads = spreads[0].group.key, ruleNames[spreadRule], spreads[1:]
		case avoided != nil:
			reason.Subject, reason.Detail, avoided = avoided.Key, model.EffectName(avoided.Effect), nil
		default:
			return levels
		}
		dropped = append(dropped, reason)
	}
}

var ruleNames = [...]string{spreadRule: "topologySpreadConstraints", affinityRule: "podAffinity", antiAffinityRule: "podAntiAffinity"}

// avoidedTaint returns a PreferNoSchedule taint of some pool that the template does not tolerate.
func (v *View) avoidedTaint(t *pb.PodTemplate) *pb.Taint {
	for _, pool := range v.Pools() {
		for _, taint := range pool.Spec.Taints {
			if taint.Effect == pb.TaintEffect_TAINT_EFFECT_PREFER_NO_SCHEDULE && !model.Tolerates(t.Tolerations, taint) {
				return taint
			}
		}
	}
	return nil
}

func (v *View) hardRules(class *state.PodClass) []rule {
	t := class.Template
	var rules []rule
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
	return v.appendShunned(rules, class)
}

func (v *View) softRules(class *state.PodClass, kind ruleType, terms []*pb.PodAffinity) []rule {
	terms = slices.DeleteFunc(slices.Clone(terms), func(term *pb.PodAffinity) bool { return term.Weight == 0 })
	slices.SortStableFunc(terms, func(a, b *pb.PodAffinity) int { return cmp.Compare(b.Weight, a.Weight) })
	var rules []rule
	for _, term := range terms {
		rules = append(rules, v.termRule(class, kind, term.TopologyKey, term))
	}
	return rules
}

// appendShunned keeps a class away from the pods whose anti-affinity selects it.
func (v *View) appendShunned(rules []rule, class *state.PodClass) []rule {
	own := rules
	for _, other := range v.S.MayShun(class.Template.Labels) {
		for i, term := range other.Template.AntiAffinities {
			if term.Weight != 0 || !v.termSelects(term, class) {
				continue
			}
			mutual := slices.ContainsFunc(own, func(r rule) bool {
				return r.of == antiAffinityRule && r.group.key == term.TopologyKey && r.group.has(other)
			})
			if !mutual {
				rules = append(rules, rule{of: antiAffinityRule, group: v.classGroup(other, i)})
			}
		}
	}
	return rules
}

// fits reports whether an offering of a variant has room for a load.
func (l *load) fits(variant *supply.Variant, offering int) bool {
	if !variant.Rooms[offering].Holds(l.requests) {
		return false
	}
	for _, volumes := range l.volumes.Extended {
		if volumes.Value > attachLimit(variant.Offerings[offering].Type.VolumeLimits, volumes.Name) {
			return false
		}
	}
	return true
}

// cheapest returns the first offering of a set that has room for the load, or -1.
func (l *load) cheapest(variant *supply.Variant, set model.Bitset) int {
	for i := range set.All() {
		if l.fits(variant, i) {
			return i
		}
	}
	return -1
}

// fitting returns a new set of those offerings of a set that have room for the load.
func (l *load) fitting(variant *supply.Variant, set model.Bitset) model.Bitset {
	set = set.Clone()
	for i := range set.All() {
		if !l.fits(variant, i) {
			set.Remove(i)
		}
	}
	return set
}

func portsClash(a, b *pb.HostPort) bool {
	return a.Port == b.Port && a.Protocol == b.Protocol && (a.Ip == "" || b.Ip == "" || a.Ip == b.Ip)
}

func anyPortsClash(a, b []*pb.HostPort) bool {
	return slices.ContainsFunc(a, func(x *pb.HostPort) bool {
		return slices.ContainsFunc(b, func(y *pb.HostPort) bool { return portsClash(x, y) })
	})
}
