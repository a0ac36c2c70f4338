package metrics

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

var (
	allocatable    = gauge{"karpenter_nodes_allocatable", "What a node has for pods."}
	systemOverhead = gauge{"karpenter_nodes_system_overhead", "A node's capacity less its allocatable."}
	podRequests    = gauge{"karpenter_nodes_total_pod_requests", "The requests of a node's pods, daemons included."}
	daemonRequests = gauge{"karpenter_nodes_total_daemon_requests", "The requests of a node's daemons."}
	podLimits      = gauge{"karpenter_nodes_total_pod_limits", "The limits of a node's pods, daemons included."}
	daemonLimits   = gauge{"karpenter_nodes_total_daemon_limits", "The limits of a node's daemons."}
	nodeAge        = gauge{"karpenter_nodes_current_lifetime_seconds", "A node's age."}
	podState       = gauge{"karpenter_pods_state", "1 for each pod."}
)

// These samples point only to observed objects, which never change.

type nodeSample struct {
	node                 *pb.Node
	managed              bool
	used, daemons        model.Resources
	limits, daemonLimits model.Resources
}

type podSample struct {
	name, node string
	template   *pb.PodTemplate
	phase      pb.PodPhase
}

func (out *sample) copyObjects(s *state.State, timer *podTimer) {
	for _, h := range s.Hosts.All() {
		if h.Node == nil {
			continue
		}
		n := nodeSample{node: h.Node, managed: h.Claim != nil, used: h.Used()}
		for _, p := range h.Pods() {
			limits := model.ResourcesOf(p.Class.Template.Limits)
			if n.limits = n.limits.Plus(limits, 1); p.Class.DaemonOrMirror {
				n.daemons, n.daemonLimits = n.daemons.Plus(p.Class.Requests, 1), n.daemonLimits.Plus(limits, 1)
			}
		}
		out.nodes = append(out.nodes, n)
	}
	out.pods = make([]podSample, 0, s.Pods.Len())
	for _, p := range s.Pods.All() {
		out.pods = append(out.pods, podSample{p.Name, p.Node, p.Class.Template, p.Phase})
		if pod, starting := timer.sample(p); starting {
			out.starting = append(out.starting, pod)
		}
	}
}

// streamObjects writes the series of single objects. It does not need the engine.
func (out *sample) streamObjects(to *stream) {
	out.streamNodes(to, allocatable, func(n nodeSample) model.Resources { return model.ResourcesOf(n.node.Allocatable) })
	out.streamNodes(to, systemOverhead, func(n nodeSample) model.Resources {
		return model.ResourcesOf(n.node.Capacity).Plus(model.ResourcesOf(n.node.Allocatable), -1)
	})
	out.streamNodes(to, podRequests, func(n nodeSample) model.Resources { return n.used })
	out.streamNodes(to, daemonRequests, func(n nodeSample) model.Resources { return n.daemons })
	out.streamNodes(to, podLimits, func(n nodeSample) model.Resources { return n.limits })
	out.streamNodes(to, daemonLimits, func(n nodeSample) model.Resources { return n.daemonLimits })
	to.begin(nodeAge)
	for _, n := range out.nodes {
		to.add(secondsBetween(n.node.CreatedMs, out.nowMs), n.appendLabels(nil)...)
	}
	out.streamPods(to)
	out.streamStartingPods(to)
	out.market.stream(to)
	for _, kind := range out.statuses {
		kind.stream(to, out.nowMs)
	}
}

func (out *sample) streamPods(to *stream) {
	to.begin(podState)
	placement := map[string][]string{"": {"scheduled", "false", "managed", "false"}}
	for _, n := range out.nodes {
		on := model.Labels(n.node.Labels)
		placement[n.node.Name] = []string{
			"scheduled", "true", "managed", strconv.FormatBool(n.managed), "nodepool", on.Value(model.LabelPool), "zone", on.Value(model.LabelZone),
			"arch", on.Value(model.LabelArch), "capacity_type", on.Value(model.LabelCapacityType), "instance_type", on.Value(model.LabelInstanceType),
		}
	}
	owners := map[*pb.PodTemplate]string{}
	var labels []string
	for _, p := range out.pods {
		if _, known := owners[p.template]; !known {
			owners[p.template] = ownerPath(p.template)
		}
		labels = append(labels[:0], "name", p.name, "namespace", p.template.Namespace, "owner", owners[p.template], "node", p.node,
			"phase", phaseName(p.phase), "ready", strconv.FormatBool(p.phase == pb.PodPhase_POD_PHASE_READY))
		labels = append(labels, placement[p.node]...)
		to.add(1, labels...)
	}
}

func (out *sample) streamNodes(to *stream, g gauge, resources func(nodeSample) model.Resources) {
	to.begin(g)
	var labels []string
	for _, n := range out.nodes {
		labels = append(n.appendLabels(labels[:0]), "resource_type", "")
		for _, amount := range resources(n).Amounts() {
			labels[len(labels)-1] = snakeCase(amount.Name)
			to.add(inUnits(amount.Name, amount.Value), labels...)
		}
	}
}

func (n nodeSample) appendLabels(labels []string) []string {
	labels = append(labels, "node_name", n.node.Name, "managed", strconv.FormatBool(n.managed))
	for _, label := range n.node.Labels {
		if _, name, _ := strings.Cut(label.Key, "/"); isWellKnown(label.Key, name) {
			labels = append(labels, snakeCase(name), label.Value)
		}
	}
	return labels
}

func isWellKnown(key, name string) bool {
	switch key {
	case model.LabelPool, model.LabelCapacityType, model.LabelInstanceType, model.LabelZone, model.LabelRegion, model.LabelArch, model.LabelOS:
		return true
	default:
		return strings.HasPrefix(key, "karpenter.k8s.aws/instance-") && name != "instance-type" && !strings.ContainsAny(name, "._")
	}
}

// ownerPath gives the API path of a controller, as Karpenter does. The log keeps no API versions,
// so a kind that is not built in has none.
func ownerPath(template *pb.PodTemplate) string {
	owner, version := template.Owner, "unknown"
	switch owner.GetKind() {
	case "":
		return ""
	case "ReplicaSet", "StatefulSet", "DaemonSet":
		version = "apps/v1"
	case "Job":
		version = "batch/v1"
	case "Node", "ReplicationController":
		version = "v1"
	}
	return fmt.Sprintf("/apis/%s/namespaces/%s/%ss/%s", version, template.Namespace, strings.ToLower(owner.Kind), owner.Name)
}

func phaseName(phase pb.PodPhase) string {
	switch phase {
	case pb.PodPhase_POD_PHASE_RUNNING, pb.PodPhase_POD_PHASE_READY:
		return "Running"
	case pb.PodPhase_POD_PHASE_SUCCEEDED:
		return "Succeeded"
	case pb.PodPhase_POD_PHASE_FAILED:
		return "Failed"
	default:
		return "Pending"
	}
}
