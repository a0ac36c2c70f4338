package workload

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Pool is the part of a NodePool that the workloads use.
type Pool struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Limits   corev1.ResourceList
		Template struct {
			Metadata metav1.ObjectMeta
			Spec     struct {
				NodeClassRef json.RawMessage
				Requirements []corev1.NodeSelectorRequirement
				Taints       []corev1.Taint
			}
		}
	}
}

// ParsePools returns the pools by name.
func (w *Workload) ParsePools() (map[string]*Pool, error) {
	pools := map[string]*Pool{}
	for _, data := range w.Pools {
		pool := &Pool{}
		if err := json.Unmarshal(data, pool); err != nil {
			return nil, err
		}
		pools[pool.Metadata.Name] = pool
	}
	return pools, nil
}

// Selector returns those of the pool's requirements whose keys pass a test.
func (p *Pool) Selector(wanted func(key string) bool) (labels.Selector, error) {
	selector := labels.NewSelector()
	for _, r := range p.Spec.Template.Spec.Requirements {
		if !wanted(r.Key) {
			continue
		}
		operator := selection.Operator(strings.ToLower(string(r.Operator)))
		if r.Operator == corev1.NodeSelectorOpDoesNotExist {
			operator = selection.DoesNotExist
		}
		requirement, err := labels.NewRequirement(r.Key, operator, r.Values)
		if err != nil {
			return nil, err
		}
		selector = selector.Add(*requirement)
	}
	return selector, nil
}
