package projection

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// KubePodTemplate gives a template that schedules as a recorded one does. One container stands for all.
func KubePodTemplate(t *pb.PodTemplate) corev1.PodTemplateSpec {
	container := corev1.Container{Name: "main", Image: "not-recorded", Resources: corev1.ResourceRequirements{Requests: KubeResources(t.Requests)}}
	delete(container.Resources.Requests, corev1.ResourcePods)
	for _, extended := range t.Requests.GetExtended() {
		// An API server takes these only with an equal limit.
		if container.Resources.Limits == nil {
			container.Resources.Limits = corev1.ResourceList{}
		}
		container.Resources.Limits[corev1.ResourceName(extended.Name)] = KubeQuantity(corev1.ResourceName(extended.Name), extended.Value)
	}
	for _, port := range t.HostPorts {
		container.Ports = append(container.Ports, corev1.ContainerPort{HostIP: port.Ip, HostPort: port.Port, ContainerPort: port.Port, Protocol: corev1.Protocol(port.Protocol)})
	}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labelMap(t.Labels)}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{container}, NodeSelector: labelMap(t.NodeSelector), Affinity: kubeAffinity(t),
		Tolerations: kubeEach(t.Tolerations, kubeToleration), TopologySpreadConstraints: kubeEach(t.Spreads, kubeSpread),
		TerminationGracePeriodSeconds: new(t.GracePeriodMs / model.Second),
	}}
	if t.Priority != 0 {
		template.Spec.Priority = new(t.Priority)
	}
	if t.Critical {
		template.Spec.PriorityClassName = "system-cluster-critical"
		if t.Priority > 2_000_000_000 {
			template.Spec.PriorityClassName = "system-node-critical"
		}
	}
	for i, claim := range t.VolumeClaims {
		template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: "volume-" + strconv.Itoa(i), VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}})
	}
	if t.DoNotDisruptForMs > 0 {
		annotate(&template, api.AnnotationDoNotDisrupt, string(durationText(t.DoNotDisruptForMs)))
	} else if t.DoNotDisrupt {
		annotate(&template, api.AnnotationDoNotDisrupt, "true")
	}
	if t.DeletionCost != 0 {
		annotate(&template, corev1.PodDeletionCost, strconv.Itoa(int(t.DeletionCost)))
	}
	return template
}

func kubeEach[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func labelMap(labels []*pb.Label) map[string]string {
	var meta metav1.ObjectMeta
	SetLabels(&meta, labels)
	return meta.Labels
}

func kubeToleration(t *pb.Toleration) corev1.Toleration {
	toleration := corev1.Toleration{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(model.EffectName(t.Effect))}
	if t.AnyValue {
		toleration.Operator = corev1.TolerationOpExists
	}
	return toleration
}

func kubeSpread(s *pb.Spread) corev1.TopologySpreadConstraint {
	spread := corev1.TopologySpreadConstraint{TopologyKey: s.TopologyKey, LabelSelector: kubeSelector(s.Selector), MaxSkew: s.MaxSkew, WhenUnsatisfiable: corev1.DoNotSchedule}
	if s.Soft {
		spread.WhenUnsatisfiable = corev1.ScheduleAnyway
	}
	if s.MinDomains > 0 {
		spread.MinDomains = new(s.MinDomains)
	}
	if s.IgnoreNodeAffinity {
		spread.NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
	}
	if s.HonorTaints {
		spread.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	return spread
}

func kubeSelector(s *pb.Selector) *metav1.LabelSelector {
	if s == nil {
		return nil
	}
	return &metav1.LabelSelector{MatchExpressions: kubeEach(s.Requirements, func(r *pb.Requirement) metav1.LabelSelectorRequirement {
		return metav1.LabelSelectorRequirement{Key: r.Key, Operator: metav1.LabelSelectorOperator(model.OperatorName(r.Operator)), Values: r.Values}
	})}
}

func kubeNodeTerm(s *pb.Selector) (term corev1.NodeSelectorTerm) {
	for _, r := range s.GetRequirements() {
		requirement := corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(model.OperatorName(r.Operator)), Values: r.Values}
		switch {
		case r.Key != model.FieldNodeName:
			term.MatchExpressions = append(term.MatchExpressions, requirement)
		case len(r.Values) == 0:
			return corev1.NodeSelectorTerm{} // Both match no node.
		default:
			term.MatchFields = append(term.MatchFields, requirement)
		}
	}
	return term
}

func kubeNodeSelector(terms []*pb.Selector) *corev1.NodeSelector {
	if len(terms) == 0 {
		return nil
	}
	return &corev1.NodeSelector{NodeSelectorTerms: kubeEach(terms, kubeNodeTerm)}
}

func kubeAffinity(t *pb.PodTemplate) *corev1.Affinity {
	var affinity corev1.Affinity
	if len(t.NodeTerms)+len(t.NodePreferences) > 0 {
		affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: kubeNodeSelector(t.NodeTerms),
			PreferredDuringSchedulingIgnoredDuringExecution: kubeEach(t.NodePreferences, func(p *pb.NodePreference) corev1.PreferredSchedulingTerm {
				return corev1.PreferredSchedulingTerm{Weight: p.Weight, Preference: kubeNodeTerm(p.Term)}
			}),
		}
	}
	affinity.PodAffinity, affinity.PodAntiAffinity = kubePodAffinity(t.Affinities), (*corev1.PodAntiAffinity)(kubePodAffinity(t.AntiAffinities))
	if affinity == (corev1.Affinity{}) {
		return nil
	}
	return &affinity
}

func kubePodAffinity(terms []*pb.PodAffinity) (affinity *corev1.PodAffinity) {
	for _, t := range terms {
		affinity = cmp.Or(affinity, &corev1.PodAffinity{})
		term := corev1.PodAffinityTerm{
			TopologyKey: t.TopologyKey, LabelSelector: kubeSelector(t.Selector), Namespaces: t.Namespaces, NamespaceSelector: kubeSelector(t.NamespaceSelector),
		}
		if t.Weight == 0 {
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = append(affinity.RequiredDuringSchedulingIgnoredDuringExecution, term)
		} else {
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
				corev1.WeightedPodAffinityTerm{Weight: t.Weight, PodAffinityTerm: term})
		}
	}
	return affinity
}
