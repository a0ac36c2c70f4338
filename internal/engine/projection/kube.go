package projection

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// KubeTaint converts a taint from the log's form.
func KubeTaint(t *pb.Taint) corev1.Taint {
	return corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(model.EffectName(t.Effect))}
}

// KubeResources converts resources from the log's form, leaving out zeros.
func KubeResources(resources *pb.Resources) corev1.ResourceList {
	if resources == nil {
		return nil
	}
	list := corev1.ResourceList{}
	set := func(name corev1.ResourceName, value int64) {
		if value != 0 {
			list[name] = KubeQuantity(name, value)
		}
	}
	set(corev1.ResourceCPU, resources.CpuMillis)
	set(corev1.ResourceMemory, resources.MemoryBytes)
	set(corev1.ResourcePods, resources.Pods)
	set(corev1.ResourceEphemeralStorage, resources.StorageBytes)
	for _, extended := range resources.Extended {
		set(corev1.ResourceName(extended.Name), extended.Value)
	}
	return list
}

// kubeAmounts keeps zeros, and gives nil for no amounts.
func kubeAmounts(amounts []*pb.Amount) corev1.ResourceList {
	if len(amounts) == 0 {
		return nil
	}
	list := corev1.ResourceList{}
	for _, a := range amounts {
		list[corev1.ResourceName(a.Name)] = KubeQuantity(corev1.ResourceName(a.Name), a.Value)
	}
	return list
}

// KubeStatus converts a condition's status from the log's form.
func KubeStatus(truth pb.Truth) metav1.ConditionStatus {
	switch truth {
	case pb.Truth_TRUTH_TRUE:
		return metav1.ConditionTrue
	case pb.Truth_TRUTH_FALSE:
		return metav1.ConditionFalse
	default:
		return metav1.ConditionUnknown
	}
}

// SetLabels adds labels to an object, or changes their values.
func SetLabels(object metav1.Object, labels []*pb.Label) {
	for _, label := range labels {
		if object.GetLabels() == nil {
			object.SetLabels(make(map[string]string, len(labels)))
		}
		object.GetLabels()[label.Key] = label.Value
	}
}

func kubeSpecTaints(taints []*pb.Taint) []api.Taint {
	var converted []api.Taint
	for _, t := range taints {
		converted = append(converted, api.Taint(KubeTaint(t)))
	}
	return converted
}

// kubeRequirements never gives nil: the CRD demands the list.
func kubeRequirements(requirements []*pb.Requirement) []api.Requirement {
	converted := make([]api.Requirement, len(requirements))
	for i, r := range requirements {
		converted[i] = api.Requirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(model.OperatorName(r.Operator)), Values: slices.Clone(r.Values)}
		if r.MinValues > 0 {
			converted[i].MinValues = new(int(r.MinValues))
		}
	}
	return converted
}
