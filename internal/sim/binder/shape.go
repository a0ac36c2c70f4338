package binder

import (
	"cmp"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/karp-sh/karp/internal/sim/apiserver"
)

// A shape is what the binder works out once for a family of pods.
type shape struct {
	namespace        string
	labels           labels.Set
	priority         int32
	requests, scored amounts
	ports            []hostPort
	// pinned means that each pod names its one node, as a DaemonSet's do.
	pinned       bool
	rules        placementRules
	placementKey string

	spreads, softSpreads []*spread
	// defaultSpreads means that softSpreads are kube-scheduler's own.
	defaultSpreads bool
	// affinity selects the pods that match all required affinity terms, and affinityKeys holds their topologies.
	affinity     *matcher
	affinityKeys []*topology
	// terms holds all the pod's affinity and anti-affinity terms.
	terms []*term

	// matchers holds those of the Binder's first matchersSeen that select these pods.
	matchers     []*matcher
	matchersSeen int
	pods         census
	waiting      *cohort
}

type hostPort struct {
	ip       string
	protocol corev1.Protocol
	port     int32
}

const anyAddress = "0.0.0.0"

func (p hostPort) clashes(other hostPort) bool {
	return p.port == other.port && p.protocol == other.protocol && (p.ip == other.ip || p.ip == anyAddress || other.ip == anyAddress)
}

func (b *Binder) shapeOf(pod *apiserver.Pod) *shape {
	return apiserver.Memo(pod.Family, func() *shape {
		defaults := corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(100, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(200<<20, resource.BinarySI),
		}
		s := &shape{
			namespace: pod.Namespace, labels: pod.Labels, pods: census{}, ports: hostPortsOf(&pod.Spec), pinned: pod.PinnedNode() != "",
			requests: amountsOf(resourcehelper.PodRequests(&pod.Pod, resourcehelper.PodResourcesOptions{})),
			scored:   amountsOf(resourcehelper.PodRequests(&pod.Pod, resourcehelper.PodResourcesOptions{NonMissingContainerRequests: defaults})),
			rules:    placementRules{Selector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations},
		}
		s.requests.pods = 1
		if pod.Spec.Priority != nil {
			s.priority = *pod.Spec.Priority
		}
		if affinity := pod.Spec.Affinity; affinity != nil {
			if !s.pinned {
				s.rules.Affinity = affinity.NodeAffinity
			}
			b.readAffinities(s, affinity)
		}
		key, _ := json.Marshal(s.rules) // These types always marshal.
		s.placementKey = string(key)
		b.readSpreads(s, pod)
		return s
	})
}

func hostPortsOf(spec *corev1.PodSpec) []hostPort {
	var ports []hostPort
	collect := func(container *corev1.Container) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				ports = append(ports, hostPort{cmp.Or(port.HostIP, anyAddress), cmp.Or(port.Protocol, corev1.ProtocolTCP), port.HostPort})
			}
		}
	}
	for i := range spec.InitContainers {
		if policy := spec.InitContainers[i].RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			collect(&spec.InitContainers[i])
		}
	}
	for i := range spec.Containers {
		collect(&spec.Containers[i])
	}
	return ports
}

// placementRules is the part of a pod that is tested against a node's labels and taints.
type placementRules struct {
	Selector    map[string]string
	Affinity    *corev1.NodeAffinity
	Tolerations []corev1.Toleration
}

// A placement remembers, node by node, the verdict of one set of rules. Many shapes share one.
type placement struct {
	tolerations []corev1.Toleration
	required    nodeaffinity.RequiredNodeAffinity
	preferred   *nodeaffinity.PreferredSchedulingTerms
	verdicts    []verdict
}

type verdict struct {
	relabelled                   uint64
	preference, dislikes         int32
	cordoned, repelled, selected bool
}

// maxPlacements bounds the cache, since a toleration may be unique to one node.
const maxPlacements = 512

func (b *Binder) placementOf(s *shape) *placement {
	p := b.placements[s.placementKey]
	if p == nil {
		if len(b.placements) >= maxPlacements {
			clear(b.placements)
		}
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: s.rules.Selector, Affinity: &corev1.Affinity{NodeAffinity: s.rules.Affinity}}}
		p = &placement{tolerations: s.rules.Tolerations, required: nodeaffinity.GetRequiredNodeAffinity(pod)}
		if s.rules.Affinity != nil {
			// Terms that do not parse give no preference.
			p.preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(s.rules.Affinity.PreferredDuringSchedulingIgnoredDuringExecution)
		}
		b.placements[s.placementKey] = p
	}
	p.verdicts = grown(p.verdicts, b.slots)
	return p
}

func grown[T any](list []T, length int) []T {
	if len(list) >= length {
		return list
	}
	return append(list, make([]T, length-len(list))...)
}

func (p *placement) on(n *node) *verdict {
	v := &p.verdicts[n.slot]
	if v.relabelled != n.relabelled {
		*v = p.judge(n)
	}
	return v
}

func (p *placement) judge(n *node) verdict {
	taints := n.object.Spec.Taints
	cordon := []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	v := verdict{
		relabelled: n.relabelled,
		cordoned:   n.object.Spec.Unschedulable && apiserver.CountRepelling(cordon, p.tolerations, corev1.TaintEffectNoSchedule) > 0,
		repelled:   apiserver.CountRepelling(taints, p.tolerations, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute) > 0,
		dislikes:   int32(apiserver.CountRepelling(taints, p.tolerations, corev1.TaintEffectPreferNoSchedule)),
	}
	// As in kube-scheduler, a term that does not parse matches no node.
	v.selected, _ = p.required.Match(n.object)
	if p.preferred != nil {
		v.preference = int32(p.preferred.Score(n.object))
	}
	return v
}
