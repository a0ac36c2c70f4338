//go:build e2e

package feeder

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// PodsPerNode pods take 7.71 CPUs, so that a node of 8 has no room for another.
const PodsPerNode = 30

const (
	// The first slots of each node hold daemons.
	daemons    = 3
	replicas   = 45
	namespaces = 100
)

//go:embed pod.yaml
var podText string

type stage int

const (
	created stage = iota
	bound
	ready
	leaving
)

// workloads hold a pod for each DaemonSet, and then for each Deployment.
type workloads struct {
	nodes      []string
	prototypes []*corev1.Pod
}

func newWorkloads(nodes []string) (workloads, error) {
	text, err := yaml.YAMLToJSON([]byte(podText))
	if err != nil {
		return workloads{}, err
	}
	w := workloads{nodes: nodes}
	for i := range daemons + max(1, len(nodes)*(PodsPerNode-daemons)/replicas) {
		pod := new(corev1.Pod)
		names := strings.NewReplacer("APP", fmt.Sprint("service-", i), "TEAM", fmt.Sprint("team-", i%namespaces))
		if err := json.Unmarshal([]byte(names.Replace(string(text))), pod); err != nil {
			return workloads{}, err
		}
		pod.OwnerReferences[0].UID = uid(pod.GenerateName)
		pod.CreationTimestamp = metav1.NewTime(time.Now().Add(-time.Hour))
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse(fmt.Sprint(256+64*(i%8), "Mi"))
		if i%3 != 0 || i < daemons {
			pod.Spec.TopologySpreadConstraints = nil
		}
		if i < daemons {
			pod.OwnerReferences[0].Kind = "DaemonSet"
			pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("30m")
		}
		if pod.ManagedFields, err = managedFields(pod); err != nil {
			return workloads{}, err
		}
		w.prototypes = append(w.prototypes, pod)
	}
	return w, nil
}

// managedFields gives entries of about the real size. karp reads none of a pod's.
func managedFields(pod *corev1.Pod) ([]metav1.ManagedFieldsEntry, error) {
	var entries []metav1.ManagedFieldsEntry
	for manager, fields := range map[string]int{"kube-controller-manager": 110, "kubelet": 40} {
		owned := map[string]struct{}{}
		for i := range fields {
			owned[fmt.Sprint("f:someLongFieldName", i)] = struct{}{}
		}
		text, err := json.Marshal(owned)
		if err != nil {
			return nil, err
		}
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", Time: &pod.CreationTimestamp,
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(text)),
		})
	}
	return entries, nil
}

func uid(name string) types.UID {
	sum := sha256.Sum256([]byte(name))
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}

// pod shares all that it can with its prototype.
func (w workloads) pod(at int, in slot, now stage) *corev1.Pod {
	node, place := at/PodsPerNode, at%PodsPerNode
	prototype := place
	if place >= daemons {
		prototype = daemons + (node*(PodsPerNode-daemons)+place-daemons)%(len(w.prototypes)-daemons)
	}
	pod := *w.prototypes[prototype]
	pod.UID = uid(fmt.Sprint(at, "/", in.generation))
	pod.Name, pod.ResourceVersion = pod.GenerateName+string(pod.UID[:8]), strconv.Itoa(max(in.version, 1))
	if in.generation > 0 && now != leaving {
		pod.CreationTimestamp = metav1.NewTime(pod.CreationTimestamp.Add(time.Hour))
	}
	if now != created {
		pod.Spec.NodeName = w.nodes[node]
	}
	switch now {
	case created, bound:
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: corev1.PodQOSBurstable}
	case leaving:
		pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(30 * time.Second)))
	}
	return &pod
}
