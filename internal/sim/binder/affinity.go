package binder

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/karp-sh/karp/internal/sim/apiserver"
)

// A term is one rule of pod affinity or anti-affinity, shared by all the pods that have it.
type term struct {
	rule
	// holders counts the bound pods that have the term.
	holders census
}

type rule struct {
	matcher  *matcher
	topology *topology
	required bool
	// weight is below zero for anti-affinity. A required affinity has kube-scheduler's hardPodAffinityWeight, 1.
	weight int64
}

func (r rule) forbids() bool { return r.required && r.weight < 0 }

func (b *Binder) readAffinities(s *shape, affinity *corev1.Affinity) {
	if wanted := affinity.PodAffinity; wanted != nil {
		var all []clause
		for _, t := range wanted.RequiredDuringSchedulingIgnoredDuringExecution {
			b.addTerm(s, t, true, 1)
			all, s.affinityKeys = append(all, clauseOf(s, t)), append(s.affinityKeys, b.topologyOf(t.TopologyKey))
		}
		if len(all) > 0 {
			s.affinity = b.matcher(all...)
		}
		for _, t := range wanted.PreferredDuringSchedulingIgnoredDuringExecution {
			b.addTerm(s, t.PodAffinityTerm, false, int64(t.Weight))
		}
	}
	if unwanted := affinity.PodAntiAffinity; unwanted != nil {
		for _, t := range unwanted.RequiredDuringSchedulingIgnoredDuringExecution {
			b.addTerm(s, t, true, -1)
		}
		for _, t := range unwanted.PreferredDuringSchedulingIgnoredDuringExecution {
			b.addTerm(s, t.PodAffinityTerm, false, -int64(t.Weight))
		}
	}
}

func (b *Binder) addTerm(s *shape, t corev1.PodAffinityTerm, required bool, weight int64) {
	m := b.matcher(clauseOf(s, t))
	r := rule{m, b.topologyOf(t.TopologyKey), required, weight}
	i := slices.IndexFunc(m.terms, func(known *term) bool { return known.rule == r })
	if i < 0 {
		i, m.terms = len(m.terms), append(m.terms, &term{r, census{}})
	}
	s.terms = append(s.terms, m.terms[i])
}

func clauseOf(s *shape, t corev1.PodAffinityTerm) clause {
	c := clause{
		namespaces: t.Namespaces, namespaceSelector: apiserver.Selector(t.NamespaceSelector),
		selector: selectorWithKeys(t.LabelSelector, s.labels, t.MatchLabelKeys, t.MismatchLabelKeys),
	}
	if len(t.Namespaces) == 0 && t.NamespaceSelector == nil {
		c.namespaces = []string{s.namespace}
	}
	return c
}

// selectorWithKeys narrows a selector by the pod's own values of some labels.
func selectorWithKeys(base *metav1.LabelSelector, own labels.Set, match, mismatch []string) labels.Selector {
	selector := apiserver.Selector(base)
	narrow := func(keys []string, operator selection.Operator) {
		for _, key := range keys {
			if value, ok := own[key]; ok {
				if requirement, err := labels.NewRequirement(key, operator, []string{value}); err == nil {
					selector = selector.Add(*requirement)
				}
			}
		}
	}
	narrow(match, selection.In)
	narrow(mismatch, selection.NotIn)
	return selector
}

// affinityCounts is what the filter needs to know of the pods that are bound.
type affinityCounts struct {
	wanted, unwanted, repelling []*tally
	// first means that no pod matches the affinity yet but this one does, so that it may start the group.
	first bool
}

func (a *attempt) countAffinities() {
	s, counts := a.shape, &a.affinities
	if s.affinity != nil {
		counts.first = slices.Contains(a.matchersOf(s), s.affinity)
		for _, key := range s.affinityKeys {
			t := a.scratch.tally(key)
			t.addAll(s.affinity.pods, 1)
			counts.wanted, counts.first = append(counts.wanted, t), counts.first && len(t.touched) == 0
		}
	}
	for _, own := range s.terms {
		if own.forbids() {
			t := a.scratch.tally(own.topology)
			t.addAll(own.matcher.pods, 1)
			counts.unwanted = append(counts.unwanted, t)
		}
	}
	for _, m := range a.matchersOf(s) {
		for _, theirs := range m.terms {
			if theirs.forbids() && len(theirs.holders) > 0 {
				t := a.scratch.tally(theirs.topology)
				t.addAll(theirs.holders, 1)
				counts.repelling = append(counts.repelling, t)
			}
		}
	}
}

func (c *affinityCounts) filter(n *node) refusal {
	for _, t := range c.wanted {
		if !t.covers(n) || t.at(n) == 0 && !c.first {
			return noAffinity
		}
	}
	for _, t := range c.unwanted {
		if t.at(n) > 0 {
			return antiAffinity
		}
	}
	for _, t := range c.repelling {
		if t.at(n) > 0 {
			return othersAntiAffinity
		}
	}
	return fits
}

// affinityPulls weighs the pod's preferences, and those that bound pods have about it.
func (a *attempt) affinityPulls() []*tally {
	var pulls []*tally
	pull := func(r rule, pods census) {
		if len(pods) > 0 {
			t := a.scratch.tally(r.topology)
			t.addAll(pods, r.weight)
			pulls = append(pulls, t)
		}
	}
	for _, own := range a.shape.terms {
		if !own.required {
			pull(own.rule, own.matcher.pods)
		}
	}
	for _, m := range a.matchersOf(a.shape) {
		for _, theirs := range m.terms {
			if !theirs.forbids() {
				pull(theirs.rule, theirs.holders)
			}
		}
	}
	return pulls
}
