package projection

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

func addAffinity(t *pb.PodTemplate, pod *corev1.Pod) {
	affinity := pod.Spec.Affinity
	if affinity == nil {
		return
	}
	if node := affinity.NodeAffinity; node != nil {
		t.NodeTerms = nodeTerms(node.RequiredDuringSchedulingIgnoredDuringExecution)
		if t.Owner.GetKind() == model.KindDaemonSet && pod.Name != "" {
			t.NodeTerms = withoutNodeName(t.NodeTerms)
		}
		for _, preferred := range node.PreferredDuringSchedulingIgnoredDuringExecution {
			if term := nodeTerm(&preferred.Preference); preferred.Weight > 0 && !isEmptyTerm(term) {
				t.NodePreferences = append(t.NodePreferences, &pb.NodePreference{Weight: preferred.Weight, Term: term})
			}
		}
	}
	if a := affinity.PodAffinity; a != nil {
		t.Affinities = podAffinities(pod, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		t.AntiAffinities = podAffinities(pod, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func podAffinities(pod *corev1.Pod, required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) []*pb.PodAffinity {
	terms := each(required, func(term *corev1.PodAffinityTerm) *pb.PodAffinity { return podAffinity(pod, term, 0) })
	for i := range preferred {
		// In the log, a weight of zero would make the term a required one.
		if term := &preferred[i]; term.Weight > 0 {
			terms = append(terms, podAffinity(pod, &term.PodAffinityTerm, term.Weight))
		}
	}
	return terms
}

func podAffinity(pod *corev1.Pod, term *corev1.PodAffinityTerm, weight int32) *pb.PodAffinity {
	own := append(
		ownLabels(pod.Labels, term.MatchLabelKeys, pb.Operator_OPERATOR_IN),
		ownLabels(pod.Labels, term.MismatchLabelKeys, pb.Operator_OPERATOR_NOT_IN)...)
	affinity := &pb.PodAffinity{
		TopologyKey:       model.StableKey(term.TopologyKey),
		Selector:          labelSelector(term.LabelSelector, own...),
		Namespaces:        sortedSet(term.Namespaces),
		NamespaceSelector: labelSelector(term.NamespaceSelector),
		Weight:            weight,
	}
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		affinity.Namespaces = []string{namespaceOf(pod)}
	}
	return affinity
}

func spreads(pod *corev1.Pod) []*pb.Spread {
	return each(pod.Spec.TopologySpreadConstraints, func(c *corev1.TopologySpreadConstraint) *pb.Spread {
		return &pb.Spread{
			TopologyKey:        model.StableKey(c.TopologyKey),
			Selector:           labelSelector(c.LabelSelector, ownLabels(pod.Labels, c.MatchLabelKeys, pb.Operator_OPERATOR_IN)...),
			MaxSkew:            max(c.MaxSkew, 1),
			MinDomains:         max(ptr.Deref(c.MinDomains, 0), 0),
			Soft:               c.WhenUnsatisfiable == corev1.ScheduleAnyway,
			IgnoreNodeAffinity: ptr.Deref(c.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore,
			HonorTaints:        ptr.Deref(c.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor,
		}
	})
}
