package projection

import (
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/canon"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Template projects what a pod has in common with the others of its class.
func Template(pod *corev1.Pod) *pb.PodTemplate {
	requests := podRequests(pod)
	t := &pb.PodTemplate{
		Namespace:     namespaceOf(pod),
		Labels:        Labels(pod.Labels),
		Owner:         owner(pod),
		Requests:      requests.Proto(),
		Limits:        podLimits(&pod.Spec),
		NodeSelector:  nodeSelector(pod.Spec.NodeSelector),
		Tolerations:   tolerations(pod.Spec.Tolerations),
		Spreads:       spreads(pod),
		HostPorts:     hostPorts(&pod.Spec),
		VolumeClaims:  volumeClaims(pod),
		GracePeriodMs: gracePeriodMs(&pod.Spec),
		DeletionCost:  deletionCost(pod.Annotations[corev1.PodDeletionCost]),
	}
	t.Priority, t.Critical = priority(&pod.Spec)
	t.DoNotDisrupt, t.DoNotDisruptForMs = protection(pod.Annotations[api.AnnotationDoNotDisrupt])
	addAffinity(t, pod)
	reattach(t, pod.Annotations[api.AnnotationDetachedFrom])
	if len(pod.Spec.ResourceClaims) > 0 {
		t.Unsupported = append(t.Unsupported, "spec.resourceClaims")
	}
	if reachesCeiling(requests) {
		t.Unsupported = append(t.Unsupported, "spec.containers.resources")
	}
	t.Workload = workloadHash(t, pod.Spec.Containers)
	t.Id = canon.Sum64(t)
	return t
}

func owner(pod *corev1.Pod) *pb.Owner {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return &pb.Owner{Kind: model.KindNode, Name: pod.Spec.NodeName}
	}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		return &pb.Owner{Kind: controller.Kind, Name: controller.Name}
	}
	return nil
}

// priority knows the values of the two built-in classes, for pods that no API server has admitted.
func priority(spec *corev1.PodSpec) (value int32, critical bool) {
	switch spec.PriorityClassName {
	case "system-node-critical":
		value, critical = 2_000_001_000, true
	case "system-cluster-critical":
		value, critical = 2_000_000_000, true
	}
	return ptr.Deref(spec.Priority, value), critical
}

func gracePeriodMs(spec *corev1.PodSpec) int64 {
	seconds := ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return int64(clampInt32(seconds)) * model.Second
}

func clampInt32(value int64) int32 { return int32(min(max(value, 0), math.MaxInt32)) }

// protection reads do-not-disrupt, which is "true" or a duration. Anything else protects nothing.
func protection(annotation string) (protected bool, forMs int64) {
	if annotation == "" || annotation == "true" {
		return annotation == "true", 0
	}
	duration, err := time.ParseDuration(annotation)
	if err != nil || duration <= 0 {
		return false, 0
	}
	return true, max(duration.Milliseconds(), 1)
}

func deletionCost(annotation string) int32 {
	if annotation == "" {
		return 0
	}
	cost, err := strconv.ParseInt(annotation, 10, 32)
	if err != nil {
		return 0
	}
	return int32(cost)
}

func hostPorts(spec *corev1.PodSpec) []*pb.HostPort {
	var ports []*pb.HostPort
	collect := func(container *corev1.Container) {
		for _, p := range container.Ports {
			port := &pb.HostPort{Ip: p.HostIP, Port: p.HostPort, Protocol: string(p.Protocol)}
			if spec.HostNetwork && port.Port == 0 {
				port.Port = p.ContainerPort
			}
			if port.Ip == "0.0.0.0" || port.Ip == "::" {
				port.Ip = ""
			}
			if port.Protocol == "" {
				port.Protocol = string(corev1.ProtocolTCP)
			}
			if port.Port > 0 {
				ports = append(ports, port)
			}
		}
	}
	for i := range spec.InitContainers {
		if isSidecar(&spec.InitContainers[i]) {
			collect(&spec.InitContainers[i])
		}
	}
	for i := range spec.Containers {
		collect(&spec.Containers[i])
	}
	return ports
}

func isSidecar(initContainer *corev1.Container) bool {
	return ptr.Deref(initContainer.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

func volumeClaims(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil && pod.Name != "":
			names = append(names, pod.Name+"-"+volume.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// workloadHash is shared by the successive Jobs or revisions of one template.
func workloadHash(t *pb.PodTemplate, containers []corev1.Container) uint64 {
	lasting := &pb.PodTemplate{
		Namespace:    t.Namespace,
		Requests:     t.Requests,
		NodeSelector: t.NodeSelector,
		Labels:       slices.DeleteFunc(slices.Clone(t.Labels), isVolatile),
		Tolerations:  t.Tolerations,
	}
	if len(lasting.Labels) == 0 {
		// Only their images tell such workloads apart. No real label has an empty key.
		lasting.Labels = each(containers, func(c *corev1.Container) *pb.Label { return &pb.Label{Value: c.Image} })
	}
	return canon.Sum64(lasting)
}

// isVolatile reports whether a label names one run, revision or replica of a workload.
func isVolatile(label *pb.Label) bool {
	switch label.Key {
	case "job-name", "controller-uid", "batch.kubernetes.io/job-name", "batch.kubernetes.io/controller-uid",
		"batch.kubernetes.io/job-completion-index", "pod-template-hash", "pod-template-generation", "controller-revision-hash",
		"apps.kubernetes.io/pod-index", "statefulset.kubernetes.io/pod-name", "app.kubernetes.io/version", "helm.sh/chart",
		"rollouts-pod-template-hash", "workflows.argoproj.io/workflow", "workflows.argoproj.io/completed",
		"tekton.dev/taskRun", "tekton.dev/taskRunUID", "tekton.dev/pipelineRun", "tekton.dev/pipelineRunUID",
		"spark-app-selector", "spark-exec-id", "airflow-worker", "run_id", "try_number", "map_index":
		return true
	default:
		return false
	}
}
