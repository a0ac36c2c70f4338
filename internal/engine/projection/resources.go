package projection

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Ceilings on one amount, so that sums fit in an int64.
const (
	// maxRequest is 32 TiB. It leaves room for 262,143 pods.
	maxRequest int64 = 1 << 45
	// maxCapacity is 512 TiB. It leaves room for 16,383 nodes.
	maxCapacity int64 = 1 << 49
	// maxLimit is for amounts that are compared and never summed.
	maxLimit int64 = 1 << 61
)

// nodeResources converts a node's or a claim's resources.
func nodeResources(list corev1.ResourceList) *pb.Resources {
	if len(list) == 0 {
		return nil
	}
	return addList(model.Resources{}, list, maxCapacity).Proto()
}

// limitAmounts converts limits, in which a zero counts.
func limitAmounts(list corev1.ResourceList) []*pb.Amount {
	var limits []*pb.Amount
	for name, quantity := range list {
		limits = append(limits, &pb.Amount{Name: string(name), Value: amount(name, quantity, maxLimit)})
	}
	return sortedByName(limits)
}

func sortedByName(amounts []*pb.Amount) []*pb.Amount {
	slices.SortFunc(amounts, func(a, b *pb.Amount) int { return strings.Compare(a.Name, b.Name) })
	return amounts
}

// amount gives a quantity in the log's unit, between zero and the ceiling.
func amount(name corev1.ResourceName, quantity resource.Quantity, ceiling int64) int64 {
	if quantity.Sign() <= 0 {
		return 0
	}
	// Exact arithmetic on a quantity such as 1e999999999 would take gigabytes.
	scale, size := resource.Scale(0), quantity.AsApproximateFloat64()
	if name == corev1.ResourceCPU {
		scale, size = resource.Milli, size*1000
	}
	if size >= float64(ceiling) {
		return ceiling
	}
	return quantity.ScaledValue(scale)
}

// KubeQuantity converts an amount from the log's form.
func KubeQuantity(name corev1.ResourceName, value int64) resource.Quantity {
	switch name {
	case corev1.ResourceCPU:
		return *resource.NewMilliQuantity(value, resource.DecimalSI)
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return *resource.NewQuantity(value, resource.BinarySI)
	default:
		return *resource.NewQuantity(value, resource.DecimalSI)
	}
}

func add(total model.Resources, name corev1.ResourceName, quantity resource.Quantity, ceiling int64) model.Resources {
	return total.With(string(name), min(total.Get(string(name))+amount(name, quantity, ceiling), ceiling))
}

func addList(total model.Resources, list corev1.ResourceList, ceiling int64) model.Resources {
	for name, quantity := range list {
		total = add(total, name, quantity, ceiling)
	}
	return total
}

// podRequests counts as kube-scheduler does.
func podRequests(pod *corev1.Pod) model.Resources {
	var total model.Resources
	if len(pod.Spec.InitContainers) == 0 && pod.Spec.Resources == nil && !isResizing(pod) {
		total = addList(plainRequests(pod.Spec.Containers), pod.Spec.Overhead, maxRequest)
	} else {
		options := resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true}
		total = addList(total, resourcehelper.PodRequests(withDefaultRequests(pod), options), maxRequest)
	}
	total.Pods = 1
	return total
}

// podLimits adds up the limits that are set, as kubectl describe node does.
func podLimits(spec *corev1.PodSpec) *pb.Resources {
	var total, starting model.Resources
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		with := addList(total, c.Resources.Limits, maxRequest)
		if starting = starting.Max(with); isSidecar(c) {
			total = with
		}
	}
	for i := range spec.Containers {
		total = addList(total, spec.Containers[i].Resources.Limits, maxRequest)
	}
	total = total.Max(starting)
	if spec.Resources != nil {
		for name, limit := range spec.Resources.Limits {
			total = total.With(string(name), amount(name, limit, maxRequest))
		}
	}
	if total.Equal(model.Resources{}) {
		return nil
	}
	return total.Proto()
}

func reachesCeiling(requests model.Resources) bool {
	return max(requests.CPU, requests.Memory, requests.Storage) == maxRequest ||
		slices.ContainsFunc(requests.Extended, func(a model.Amount) bool { return a.Value == maxRequest })
}

// plainRequests is the common case, a sum over containers, without the helper's many maps.
func plainRequests(containers []corev1.Container) model.Resources {
	var total model.Resources
	for i := range containers {
		resources := &containers[i].Resources
		total = addList(total, resources.Requests, maxRequest)
		for name, limit := range resources.Limits {
			if _, requested := resources.Requests[name]; !requested {
				total = add(total, name, limit, maxRequest)
			}
		}
	}
	return total
}

// isResizing reports whether the kubelet may be giving a container something else than its spec asks for.
func isResizing(pod *corev1.Pod) bool {
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		at := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == status.Name })
		if at < 0 {
			continue
		}
		differs := func(given corev1.ResourceList) bool {
			return given != nil && !maps.EqualFunc(given, pod.Spec.Containers[at].Resources.Requests, func(a, b resource.Quantity) bool {
				return a.AsApproximateFloat64() == b.AsApproximateFloat64()
			})
		}
		if differs(status.AllocatedResources) || (status.Resources != nil && differs(status.Resources.Requests)) {
			return true
		}
	}
	return false
}

// withDefaultRequests copies what the helper reads, with each amount within bounds and with the
// requests that an API server would derive from limits.
func withDefaultRequests(pod *corev1.Pod) *corev1.Pod {
	container := func(c *corev1.Container) corev1.Container {
		requests := bounded(c.Resources.Requests, c.Resources.Limits)
		return corev1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: corev1.ResourceRequirements{Requests: requests}}
	}
	status := func(s *corev1.ContainerStatus) corev1.ContainerStatus {
		return corev1.ContainerStatus{Name: s.Name, AllocatedResources: bounded(s.AllocatedResources), Resources: boundedRequests(s.Resources)}
	}
	copied := &corev1.Pod{
		Spec: corev1.PodSpec{
			Containers:     each(pod.Spec.Containers, container),
			InitContainers: each(pod.Spec.InitContainers, container),
			Overhead:       bounded(pod.Spec.Overhead),
		},
		Status: corev1.PodStatus{
			Conditions:            pod.Status.Conditions,
			ContainerStatuses:     each(pod.Status.ContainerStatuses, status),
			InitContainerStatuses: each(pod.Status.InitContainerStatuses, status),
		},
	}
	if level := pod.Spec.Resources; level != nil {
		containers := resourcehelper.AggregateContainerRequests(copied, resourcehelper.PodResourcesOptions{})
		limits := bounded(level.Limits)
		maps.DeleteFunc(limits, func(name corev1.ResourceName, _ resource.Quantity) bool {
			_, requested := containers[name]
			return requested
		})
		copied.Spec.Resources = &corev1.ResourceRequirements{Requests: bounded(level.Requests, limits)}
		copied.Status.Resources = boundedRequests(pod.Status.Resources)
	}
	return copied
}

func boundedRequests(resources *corev1.ResourceRequirements) *corev1.ResourceRequirements {
	if resources == nil {
		return nil
	}
	return &corev1.ResourceRequirements{Requests: bounded(resources.Requests)}
}

// bounded merges lists, of which the first to name a resource wins. No resources give nil.
func bounded(lists ...corev1.ResourceList) corev1.ResourceList {
	var merged corev1.ResourceList
	for _, list := range slices.Backward(lists) {
		for name, quantity := range list {
			if merged == nil {
				merged = corev1.ResourceList{}
			}
			merged[name] = KubeQuantity(name, amount(name, quantity, maxRequest))
		}
	}
	return merged
}
