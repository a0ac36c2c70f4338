// Package floor prices a workload as if pods and nodes could be cut to any size and there were no
// placement rules. No plan costs less, and the best plan may cost more.
package floor

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/karp-sh/karp/bench/internal/workload"
)

// Type is an entry of `karp catalog -o json`. CPU is in thousandths.
type Type struct {
	OnDemandUSD float64
	Labels      map[string]string
	Allocatable map[corev1.ResourceName]float64
}

type amounts map[corev1.ResourceName]float64

func (a amounts) add(spec *corev1.PodSpec) {
	a[corev1.ResourcePods]++
	for _, container := range spec.Containers {
		for name, quantity := range container.Resources.Requests {
			if name == corev1.ResourceCPU {
				a[name] += float64(quantity.MilliValue())
			} else if !quantity.IsZero() {
				a[name] += float64(quantity.Value())
			}
		}
	}
}

// Of returns the floor in USD an hour for the pods that a plan places, on the on-demand types that
// any of the workload's pools allows. It takes every DaemonSet to run on every node.
func Of(w *workload.Workload, plan *workload.Plan, catalog []Type) (float64, error) {
	left := map[string]bool{}
	for _, u := range plan.Unschedulable {
		left[u.Pod] = true
	}
	demand, overhead := amounts{}, amounts{}
	for _, pod := range w.Pods {
		if !left[pod.Namespace+"/"+pod.Name] {
			demand.add(&pod.Template.Spec)
		}
	}
	for _, set := range w.DaemonSets {
		overhead.add(&set.Spec.Template.Spec)
	}
	types, err := allowed(w, catalog)
	if err != nil || len(demand) == 0 {
		return 0, err
	}
	// One row for each resource, as a fraction of the demand; a column for each type, then for
	// each row's surplus.
	rows := mat.NewDense(len(demand), len(types)+len(demand), nil)
	prices, ones := make([]float64, len(types)+len(demand)), slices.Repeat([]float64{1}, len(demand))
	r := 0
	for name, amount := range demand {
		for t, typ := range types {
			prices[t] = typ.OnDemandUSD
			rows.Set(r, t, max(0, typ.Allocatable[name]-overhead[name])/max(amount, 1))
		}
		rows.Set(r, len(types)+r, -1)
		r++
	}
	price, _, err := lp.Simplex(prices, rows, ones, 1e-10, nil)
	if err != nil {
		return 0, fmt.Errorf("finding the floor: %w", err)
	}
	return price, nil
}

func allowed(w *workload.Workload, catalog []Type) ([]Type, error) {
	var selectors []labels.Selector
	for _, data := range w.Pools {
		selector, err := typeSelector(data)
		if err != nil {
			return nil, err
		}
		selectors = append(selectors, selector)
	}
	return slices.DeleteFunc(slices.Clone(catalog), func(t Type) bool {
		matches := func(s labels.Selector) bool { return s.Matches(labels.Set(t.Labels)) }
		return t.OnDemandUSD == 0 || !slices.ContainsFunc(selectors, matches)
	}), nil
}

// typeSelector returns those of a pool's requirements that are about the instance type.
func typeSelector(data []byte) (labels.Selector, error) {
	var pool struct {
		Spec struct {
			Template struct {
				Spec struct {
					Requirements []corev1.NodeSelectorRequirement
				}
			}
		}
	}
	if err := json.Unmarshal(data, &pool); err != nil {
		return nil, err
	}
	selector := labels.NewSelector()
	for _, r := range pool.Spec.Template.Spec.Requirements {
		if r.Key != corev1.LabelArchStable && !strings.Contains(r.Key, "/instance-") {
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
