package projection

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// specRequirements converts a pool's or a claim's requirements.
func specRequirements(requirements []api.Requirement) []*pb.Requirement {
	return each(requirements, func(r *api.Requirement) *pb.Requirement {
		projected := nodeRequirement(&corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
		if r.MinValues != nil {
			projected.MinValues = clampInt32(int64(*r.MinValues))
		}
		return projected
	})
}

// operator gives UNSPECIFIED, which nothing meets, for an unknown name.
func operator(name string) pb.Operator {
	for op := pb.Operator_OPERATOR_IN; op <= pb.Operator_OPERATOR_LTE; op++ {
		if model.OperatorName(op) == name {
			return op
		}
	}
	return pb.Operator_OPERATOR_UNSPECIFIED
}

func nodeRequirement(r *corev1.NodeSelectorRequirement) *pb.Requirement {
	return &pb.Requirement{Key: model.StableKey(r.Key), Operator: operator(string(r.Operator)), Values: slices.Clone(r.Values)}
}

func nodeTerm(term *corev1.NodeSelectorTerm) *pb.Selector {
	return &pb.Selector{Requirements: append(each(term.MatchExpressions, nodeRequirement), each(term.MatchFields, nodeRequirement)...)}
}

// nodeTerms converts required node affinity. In Kubernetes an empty term matches no node, whereas an
// empty selector in the log matches all.
func nodeTerms(selector *corev1.NodeSelector) []*pb.Selector {
	if selector == nil {
		return nil
	}
	terms := slices.DeleteFunc(each(selector.NodeSelectorTerms, nodeTerm), isEmptyTerm)
	if len(terms) == 0 {
		return []*pb.Selector{{Requirements: []*pb.Requirement{model.In(model.FieldNodeName)}}}
	}
	return terms
}

func isEmptyTerm(term *pb.Selector) bool { return len(term.Requirements) == 0 }

// withoutNodeName undoes the pinning of a daemon pod to its node, so that all pods of a DaemonSet are one class.
func withoutNodeName(terms []*pb.Selector) []*pb.Selector {
	for _, term := range terms {
		term.Requirements = slices.DeleteFunc(term.Requirements, func(r *pb.Requirement) bool {
			return r.Key == model.FieldNodeName && r.Operator == pb.Operator_OPERATOR_IN && len(r.Values) == 1
		})
		if isEmptyTerm(term) {
			return nil
		}
	}
	return terms
}

// nodeSelector replaces deprecated keys, but not one that contradicts its replacement: that pod fits nowhere.
func nodeSelector(selector map[string]string) []*pb.Label {
	labels := Labels(selector)
	if !slices.ContainsFunc(labels, func(l *pb.Label) bool { return model.StableKey(l.Key) != l.Key }) {
		return labels
	}
	stable := maps.Clone(selector)
	for _, label := range labels {
		key := model.StableKey(label.Key)
		if value, taken := stable[key]; !taken || value == label.Value {
			delete(stable, label.Key)
			stable[key] = label.Value
		}
	}
	return Labels(stable)
}

// labelSelector converts a selector of pods or namespaces, with extra requirements folded in. Newer
// API servers fold matchLabelKeys in themselves, so repeats are dropped.
func labelSelector(selector *metav1.LabelSelector, extra ...*pb.Requirement) *pb.Selector {
	if selector == nil {
		return nil
	}
	all := extra
	for key, value := range selector.MatchLabels {
		all = append(all, model.In(key, value))
	}
	for _, e := range selector.MatchExpressions {
		all = append(all, &pb.Requirement{Key: e.Key, Operator: operator(string(e.Operator)), Values: sortedSet(e.Values)})
	}
	compare := func(a, b *pb.Requirement) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.Operator, b.Operator), slices.Compare(a.Values, b.Values))
	}
	slices.SortFunc(all, compare)
	return &pb.Selector{Requirements: slices.CompactFunc(all, func(a, b *pb.Requirement) bool { return compare(a, b) == 0 })}
}

// ownLabels tests for the values that a pod itself has under some keys.
func ownLabels(labels map[string]string, keys []string, op pb.Operator) []*pb.Requirement {
	var requirements []*pb.Requirement
	for _, key := range keys {
		if value, present := labels[key]; present {
			requirements = append(requirements, &pb.Requirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
	return requirements
}

func effect(name corev1.TaintEffect) pb.TaintEffect {
	switch name {
	case corev1.TaintEffectNoSchedule:
		return pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE
	case corev1.TaintEffectPreferNoSchedule:
		return pb.TaintEffect_TAINT_EFFECT_PREFER_NO_SCHEDULE
	case corev1.TaintEffectNoExecute:
		return pb.TaintEffect_TAINT_EFFECT_NO_EXECUTE
	default:
		return pb.TaintEffect_TAINT_EFFECT_UNSPECIFIED
	}
}

func taint(t *corev1.Taint) *pb.Taint {
	return &pb.Taint{Key: t.Key, Value: t.Value, Effect: effect(t.Effect)}
}

func specTaints(taints []api.Taint) []*pb.Taint {
	return each(taints, func(t *api.Taint) *pb.Taint { return taint((*corev1.Taint)(t)) })
}

// tolerations leaves out those with an operator or effect that the log cannot express. Counting on
// less than a pod tolerates never launches a node that it cannot use.
func tolerations(all []corev1.Toleration) []*pb.Toleration {
	var projected []*pb.Toleration
	for _, t := range all {
		anyValue := t.Operator == corev1.TolerationOpExists
		knownOperator := anyValue || t.Operator == "" || t.Operator == corev1.TolerationOpEqual
		knownEffect := t.Effect == "" || effect(t.Effect) != pb.TaintEffect_TAINT_EFFECT_UNSPECIFIED
		// A pod that karp admits to a reserved node must stay in its class.
		if knownOperator && knownEffect && t.Key != model.TaintReserved {
			projected = append(projected, &pb.Toleration{Key: t.Key, AnyValue: anyValue, Value: t.Value, Effect: effect(t.Effect)})
		}
	}
	return projected
}
