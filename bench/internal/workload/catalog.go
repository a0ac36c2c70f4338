package workload

import (
	"encoding/json"
	"fmt"
	"os/exec"

	corev1 "k8s.io/api/core/v1"
)

// Type is an entry of `karp catalog -o json`.
type Type struct {
	Name                  string
	OnDemandUSD           float64
	SpotUSD               map[string]float64
	Zones                 []string
	Labels                map[string]string
	Allocatable, Capacity Amounts
}

// ReadCatalog asks the karp program for its instance types.
func ReadCatalog(karp string) ([]Type, error) {
	data, err := exec.Command(karp, "catalog", "-o", "json").Output()
	if err != nil {
		return nil, fmt.Errorf("karp catalog: %w", err)
	}
	var catalog []Type
	err = json.Unmarshal(data, &catalog)
	return catalog, err
}

// Amounts has CPU in thousandths.
type Amounts map[corev1.ResourceName]float64

// AddPod adds what a pod's containers request, and the pod itself.
func (a Amounts) AddPod(spec *corev1.PodSpec) {
	a[corev1.ResourcePods]++
	for i := range spec.Containers {
		a.Add(spec.Containers[i].Resources.Requests)
	}
}

// Add adds quantities.
func (a Amounts) Add(list corev1.ResourceList) {
	for name, quantity := range list {
		if name == corev1.ResourceCPU {
			a[name] += float64(quantity.MilliValue())
		} else if !quantity.IsZero() {
			a[name] += float64(quantity.Value())
		}
	}
}

// Overhead takes every DaemonSet to run on every node.
func (w *Workload) Overhead() Amounts {
	overhead := Amounts{}
	for _, set := range w.DaemonSets {
		overhead.AddPod(&set.Spec.Template.Spec)
	}
	return overhead
}
