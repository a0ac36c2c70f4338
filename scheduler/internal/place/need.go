package place

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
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

// level is a class's rules with some of its preferences dropped.
type level struct {
	rules []topologyRule
	// preferred is the one node preference in force.
	preferred []*pb.Requirement
	// strict means that PreferNoSchedule taints repel.
	strict  bool
	dropped []*pb.Reason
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
	var spreads []topologyRule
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
