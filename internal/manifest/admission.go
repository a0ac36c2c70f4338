package manifest

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

// Admission does to a new pod or volume claim what an API server would, given the objects that it
// has observed. Its zero value is ready.
type Admission struct {
	limitRanges     []*corev1.LimitRange
	priorityClasses []*schedulingv1.PriorityClass
	runtimeClasses  []*nodev1.RuntimeClass
	storageClasses  []*storagev1.StorageClass
}

// Observe takes note of an object that bears on admission, in place of any of the same name.
func (a *Admission) Observe(object metav1.Object) {
	switch o := object.(type) {
	case *corev1.LimitRange:
		a.limitRanges = upsert(a.limitRanges, o)
	case *schedulingv1.PriorityClass:
		a.priorityClasses = upsert(a.priorityClasses, o)
	case *nodev1.RuntimeClass:
		a.runtimeClasses = upsert(a.runtimeClasses, o)
	case *storagev1.StorageClass:
		a.storageClasses = upsert(a.storageClasses, o)
	}
}

func namesake[T metav1.Object](object T) func(T) bool {
	return func(other T) bool {
		return other.GetName() == object.GetName() && other.GetNamespace() == object.GetNamespace()
	}
}

func upsert[T metav1.Object](list []T, object T) []T {
	if i := slices.IndexFunc(list, namesake(object)); i >= 0 {
		list[i] = object
		return list
	}
	return append(list, object)
}

// Pod fills in a pod's requests, ports, priority and overhead.
func (a *Admission) Pod(pod *corev1.Pod) {
	spec := &pod.Spec
	requested := map[corev1.ResourceName]bool{}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			a.container(pod, &containers[i])
			for name := range containers[i].Resources.Requests {
				requested[name] = true
			}
		}
	}
	if spec.Resources != nil {
		// A pod's own limit becomes its request only where no container requests the resource.
		limits := maps.Clone(spec.Resources.Limits)
		maps.DeleteFunc(limits, func(name corev1.ResourceName, _ resource.Quantity) bool { return requested[name] })
		fill(&spec.Resources.Requests, limits)
	}
	if spec.Priority == nil {
		spec.Priority = new(a.priority(spec.PriorityClassName))
	}
	for _, class := range a.runtimeClasses {
		if spec.RuntimeClassName != nil && class.Name == *spec.RuntimeClassName {
			applyRuntime(spec, class)
		}
	}
}

func (a *Admission) container(pod *corev1.Pod, container *corev1.Container) {
	resources := &container.Resources
	fill(&resources.Requests, resources.Limits)
	for _, limits := range a.limitRanges {
		if limits.Namespace != pod.Namespace {
			continue
		}
		for _, limit := range limits.Spec.Limits {
			if limit.Type == corev1.LimitTypeContainer {
				fill(&resources.Limits, limit.Default)
				fill(&resources.Requests, limit.DefaultRequest)
			}
		}
	}
	for i := range container.Ports {
		port := &container.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if pod.Spec.HostNetwork {
			port.HostPort = cmp.Or(port.HostPort, port.ContainerPort)
		}
	}
}

func (a *Admission) priority(name string) int32 {
	const clusterCritical, nodeCritical = 2_000_000_000, 2_000_001_000
	switch name {
	case "system-cluster-critical":
		return clusterCritical
	case "system-node-critical":
		return nodeCritical
	}
	for _, class := range a.priorityClasses {
		if class.Name == name || name == "" && class.GlobalDefault {
			return class.Value
		}
	}
	return 0
}

func applyRuntime(spec *corev1.PodSpec, class *nodev1.RuntimeClass) {
	if class.Overhead != nil {
		fill(&spec.Overhead, class.Overhead.PodFixed)
	}
	if class.Scheduling == nil {
		return
	}
	if spec.NodeSelector == nil {
		spec.NodeSelector = map[string]string{}
	}
	maps.Copy(spec.NodeSelector, class.Scheduling.NodeSelector)
	for _, toleration := range class.Scheduling.Tolerations {
		if !slices.Contains(spec.Tolerations, toleration) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
}

// VolumeClaim gives a claim that names no StorageClass the newest default one.
func (a *Admission) VolumeClaim(claim *corev1.PersistentVolumeClaim) {
	if claim.Spec.StorageClassName != nil || claim.Annotations[corev1.BetaStorageClassAnnotation] != "" {
		return
	}
	var newest *storagev1.StorageClass
	for _, class := range a.storageClasses {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" &&
			(newest == nil || newest.CreationTimestamp.Before(&class.CreationTimestamp)) {
			newest = class
		}
	}
	if newest != nil {
		claim.Spec.StorageClassName = new(newest.Name)
	}
}

// TemplateHash names a revision of a template, for the label pod-template-hash. It looks like
// Kubernetes' own hash, and is not equal to it.
func TemplateHash(template *corev1.PodTemplateSpec) string {
	// The generated encoder sorts maps, and has no way to fail.
	data, _ := template.Marshal()
	hash := fnv.New32a()
	hash.Write(data)
	return rand.SafeEncodeString(strconv.FormatUint(uint64(hash.Sum32()), 10))
}

// StatefulPod makes one pod of a StatefulSet, and its volume claims. Neither has been admitted.
func StatefulPod(set *appsv1.StatefulSet, ordinal int) (*corev1.Pod, []*corev1.PersistentVolumeClaim) {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = set.Namespace, fmt.Sprintf("%s-%d", set.Name, ordinal)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetRevisionLabel, set.Name+"-"+TemplateHash(&set.Spec.Template))
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetPodNameLabel, pod.Name)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, strconv.Itoa(ordinal))

	var claims []*corev1.PersistentVolumeClaim
	for i := range set.Spec.VolumeClaimTemplates {
		claim := set.Spec.VolumeClaimTemplates[i].DeepCopy()
		volume := corev1.Volume{Name: claim.Name}
		claim.Namespace, claim.Name = set.Namespace, claim.Name+"-"+pod.Name
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume.Name })
		pod.Spec.Volumes, claims = append(pod.Spec.Volumes, volume), append(claims, claim)
	}
	return pod, claims
}

// Forget takes an object out of force.
func (a *Admission) Forget(object metav1.Object) {
	switch o := object.(type) {
	case *corev1.LimitRange:
		a.limitRanges = slices.DeleteFunc(a.limitRanges, namesake(o))
	case *storagev1.StorageClass:
		a.storageClasses = slices.DeleteFunc(a.storageClasses, namesake(o))
	}
}
