// Package workload makes and reads the benchmark's workloads: JSON lists of NodePools, an
// EC2NodeClass, DaemonSets, Deployments and Pods, on an empty cluster.
package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workload is one file. Pools and Classes are left as JSON, for each reader to decode what it needs.
type Workload struct {
	Pools, Classes []json.RawMessage
	DaemonSets     []*appsv1.DaemonSet
	Pods           []Pod
}

// Pod is a pending pod. The pods of a Deployment share their template.
type Pod struct {
	Namespace, Name string
	Template        *corev1.PodTemplateSpec
}

// Plan is the JSON that `karp plan --timing` prints.
type Plan struct {
	Nodes         []Node     `json:"nodes"`
	Unschedulable []Unplaced `json:"unschedulable"`
	PricePerHour  float64    `json:"pricePerHour"`
	Solve         Timing     `json:"solve"`
}

// Timing is what the solve alone took.
type Timing struct {
	WallSeconds float64 `json:"wallSeconds"`
	CPUSeconds  float64 `json:"cpuSeconds"`
}

// NotReached is the reason of a pod that Karpenter had not tried when it was stopped.
const NotReached = "not reached before the time-out"

// Node is a node to launch, and its pods as namespace/name.
type Node struct {
	NodePool     string   `json:"nodePool"`
	InstanceType string   `json:"instanceType"`
	Zone         string   `json:"zone"`
	CapacityType string   `json:"capacityType"`
	PricePerHour float64  `json:"pricePerHour"`
	Pods         []string `json:"pods"`
}

// Unplaced is a pod that got no node.
type Unplaced struct {
	Pod    string `json:"pod"`
	Reason string `json:"reason"`
}

// Name returns the name of the workload in a file.
func Name(path string) string { return strings.TrimSuffix(filepath.Base(path), ".json") }

// LoadPlan reads a plan.
func LoadPlan(path string) (*Plan, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	plan := &Plan{}
	if err := json.Unmarshal(data, plan); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return plan, nil
}

// Load reads a workload. It refuses other kinds of object, which would make a comparison unequal.
func Load(path string) (*Workload, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("%s: not a JSON List: %w", path, err)
	}
	w := &Workload{}
	for i, item := range list.Items {
		if err := w.add(item); err != nil {
			return nil, fmt.Errorf("%s: item %d: %w", path, i, err)
		}
	}
	if len(w.Pools) == 0 {
		return nil, fmt.Errorf("%s: the List has no NodePool", path)
	}
	return w, nil
}

func (w *Workload) add(item json.RawMessage) error {
	var head metav1.PartialObjectMetadata
	if err := json.Unmarshal(item, &head); err != nil {
		return err
	}
	namespace := cmp.Or(head.Namespace, metav1.NamespaceDefault)
	switch head.Kind {
	case "NodePool":
		w.Pools = append(w.Pools, item)
	case "EC2NodeClass":
		w.Classes = append(w.Classes, item)
	case "DaemonSet":
		set := &appsv1.DaemonSet{}
		w.DaemonSets = append(w.DaemonSets, set)
		return json.Unmarshal(item, set)
	case "Pod":
		template := &corev1.PodTemplateSpec{}
		w.Pods = append(w.Pods, Pod{namespace, head.Name, template})
		return json.Unmarshal(item, template)
	case "Deployment":
		var deployment appsv1.Deployment
		if err := json.Unmarshal(item, &deployment); err != nil {
			return err
		}
		for i := range *cmp.Or(deployment.Spec.Replicas, new(int32(1))) {
			w.Pods = append(w.Pods, Pod{namespace, fmt.Sprintf("%s-%d", head.Name, i), &deployment.Spec.Template})
		}
	default:
		return fmt.Errorf("kind %q is not supported", head.Kind)
	}
	return nil
}
