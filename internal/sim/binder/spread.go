package binder

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/karp-sh/karp/internal/sim/apiserver"
)

type spread struct {
	matcher                     *matcher
	topology                    *topology
	maxSkew                     int64
	minDomains                  int
	ignoreAffinity, honorTaints bool
	// domains is how many domains have an eligible node, as of the Binder's count of relabels.
	domains  int
	relabels uint64
}

func (b *Binder) readSpreads(s *shape, pod *apiserver.Pod) {
	constraints := pod.Spec.TopologySpreadConstraints
	if len(constraints) == 0 {
		constraints, s.defaultSpreads = b.defaultConstraints(pod), true
	}
	for _, c := range constraints {
		selector := selectorWithKeys(c.LabelSelector, s.labels, c.MatchLabelKeys, nil)
		if selector.Empty() {
			selector = labels.Nothing() // kube-scheduler counts no pod for an empty selector.
		}
		rule := &spread{
			matcher:  b.matcher(clause{namespaces: []string{s.namespace}, namespaceSelector: labels.Nothing(), selector: selector}),
			topology: b.topologyOf(c.TopologyKey), maxSkew: int64(c.MaxSkew),
			ignoreAffinity: c.NodeAffinityPolicy != nil && *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyIgnore,
			honorTaints:    c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
		}
		if c.MinDomains != nil {
			rule.minDomains = int(*c.MinDomains)
		}
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			s.softSpreads = append(s.softSpreads, rule)
		} else {
			s.spreads = append(s.spreads, rule)
		}
	}
}

// defaultConstraints gives kube-scheduler's built-in spread of a ReplicaSet's or StatefulSet's pods.
func (b *Binder) defaultConstraints(pod *apiserver.Pod) []corev1.TopologySpreadConstraint {
	var selector *metav1.LabelSelector
	owner := apiserver.ControllerOf(pod)
	if set := b.server.ReplicaSets.Get(owner.Key); set != nil && owner.Kind == "ReplicaSet" {
		selector = set.Spec.Selector
	}
	if set := b.server.StatefulSets.Get(owner.Key); set != nil && owner.Kind == "StatefulSet" {
		selector = set.Spec.Selector
	}
	if selector == nil {
		return nil
	}
	return []corev1.TopologySpreadConstraint{
		{TopologyKey: corev1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector},
		{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector},
	}
}

func hasKeys(n *node, spreads []*spread) bool {
	for _, s := range spreads {
		if s.topology.domains[n.slot] == noDomain {
			return false
		}
	}
	return true
}

// eligible reports whether a node counts for a rule. It must be registered, but may be tainted.
func (a *attempt) eligible(n *node, rule *spread, keys []*spread) bool {
	if n.object == nil || !hasKeys(n, keys) {
		return false
	}
	v := a.placement.on(n)
	return (rule.ignoreAffinity || v.selected) && (!rule.honorTaints || !v.repelled)
}

func (a *attempt) countSpread(rule *spread, keys []*spread) *tally {
	t := a.scratch.tally(rule.topology)
	for n, count := range rule.matcher.pods {
		if a.eligible(n, rule, keys) {
			t.add(n, int64(count.staying))
		}
	}
	return t
}

// spreadLimit lets a pod into the domains that have no more than most matching pods.
type spreadLimit struct {
	counts *tally
	most   int64
}

func (a *attempt) countSpreads() {
	for _, rule := range a.shape.spreads {
		counts := a.countSpread(rule, a.shape.spreads)
		var fewest int64
		if domains := a.eligibleDomains(rule); domains > 0 && domains >= rule.minDomains && len(counts.touched) == domains {
			fewest = math.MaxInt64
			for _, domain := range counts.touched {
				fewest = min(fewest, counts.values[domain])
			}
		}
		limit := spreadLimit{counts, fewest + rule.maxSkew}
		if slices.Contains(a.matchersOf(a.shape), rule.matcher) {
			limit.most--
		}
		a.limits = append(a.limits, limit)
	}
}

func (a *attempt) eligibleDomains(rule *spread) int {
	if rule.relabels != a.relabels {
		domains := a.scratch.tally(rule.topology)
		for _, n := range a.nodes {
			if a.eligible(n, rule, a.shape.spreads) {
				domains.add(n, 0)
			}
		}
		rule.domains, rule.relabels = len(domains.touched), a.relabels
	}
	return rule.domains
}

// spreadScores sets each node's score for the soft spread rules, from 0 to 100.
func (a *attempt) spreadScores(nodes []*node, scores []int64) {
	keys := a.shape.softSpreads
	if a.shape.defaultSpreads {
		keys = nil
	}
	// Costs are in millionths, so that no sum depends on how a processor rounds.
	const unit = 1_000_000
	clear(scores)
	for _, rule := range a.shape.softSpreads {
		counts, domains := a.countSpread(rule, keys), a.scratch.tally(rule.topology)
		for _, n := range nodes {
			if hasKeys(n, keys) {
				domains.add(n, 0)
			}
		}
		weight := int64(math.Log(float64(len(domains.touched)+2)) * unit)
		for i, n := range nodes {
			if counts.covers(n) {
				scores[i] += counts.at(n)*weight + (rule.maxSkew-1)*unit
			}
		}
	}
	lowest, highest := int64(math.MaxInt64), int64(0)
	for i, n := range nodes {
		if hasKeys(n, keys) {
			scores[i] = (scores[i] + unit/2) / unit
			lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
		}
	}
	for i, n := range nodes {
		switch {
		case !hasKeys(n, keys):
			scores[i] = 0
		case highest == 0 || scores[i] == lowest:
			scores[i] = maxScore
		default:
			scores[i] = maxScore * (highest + lowest - scores[i]) / highest
		}
	}
}
