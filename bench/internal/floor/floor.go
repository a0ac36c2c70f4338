// Package floor prices a workload as if pods and nodes could be cut to any size and there were no
// placement rules. No plan costs less, and the best plan may cost more.
package floor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/karp-sh/karp/bench/internal/workload"
)

// Of returns the floor in USD an hour for the pods that a plan places, on the on-demand types that
// any of the workload's pools allows. It takes every DaemonSet to run on every node.
func Of(w *workload.Workload, plan *workload.Plan, catalog []workload.Type) (float64, error) {
	left := map[string]bool{}
	for _, u := range plan.Unschedulable {
		left[u.Pod] = true
	}
	demand := workload.Amounts{}
	for _, pod := range w.Pods {
		if !left[pod.Namespace+"/"+pod.Name] {
			demand.AddPod(&pod.Template.Spec)
		}
	}
	market, err := NewMarket(w, catalog, OnDemand)
	if err != nil {
		return 0, err
	}
	return market.Floor(demand)
}

// A Tariff gives a type's price in USD an hour, or zero if it is not sold that way.
type Tariff func(workload.Type) float64

// OnDemand is the list price.
func OnDemand(t workload.Type) float64 { return t.OnDemandUSD }

// Spot is the price in the cheapest zone.
func Spot(t workload.Type) float64 {
	if len(t.SpotUSD) == 0 {
		return 0
	}
	return slices.Min(slices.Collect(maps.Values(t.SpotUSD)))
}

// Market is what a workload's pools may buy.
type Market struct {
	types    []workload.Type
	tariff   Tariff
	overhead workload.Amounts
}

// NewMarket looks only at the workload's pools and DaemonSets.
func NewMarket(w *workload.Workload, catalog []workload.Type, tariff Tariff) (*Market, error) {
	types, err := allowed(w, catalog, tariff)
	return &Market{types, tariff, w.Overhead()}, err
}

// Floor returns the floor of a demand, in USD an hour.
func (m *Market) Floor(demand workload.Amounts) (float64, error) {
	if len(demand) == 0 {
		return 0, nil
	}
	types, overhead := m.types, m.overhead
	// One row for each resource, as a fraction of the demand; a column for each type, then for
	// each row's surplus.
	rows := mat.NewDense(len(demand), len(types)+len(demand), nil)
	prices, ones := make([]float64, len(types)+len(demand)), slices.Repeat([]float64{1}, len(demand))
	for r, name := range slices.Sorted(maps.Keys(demand)) {
		for t, typ := range types {
			prices[t] = m.tariff(typ)
			rows.Set(r, t, max(0, typ.Allocatable[name]-overhead[name])/max(demand[name], 1))
		}
		rows.Set(r, len(types)+r, -1)
	}
	price, _, err := lp.Simplex(prices, rows, ones, 1e-10, nil)
	if err != nil {
		return 0, fmt.Errorf("finding the floor: %w", err)
	}
	return price, nil
}

func allowed(w *workload.Workload, catalog []workload.Type, tariff Tariff) ([]workload.Type, error) {
	pools, err := w.ParsePools()
	if err != nil {
		return nil, err
	}
	var selectors []labels.Selector
	for _, pool := range pools {
		selector, err := pool.Selector(aboutType)
		if err != nil {
			return nil, err
		}
		selectors = append(selectors, selector)
	}
	return slices.DeleteFunc(slices.Clone(catalog), func(t workload.Type) bool {
		matches := func(s labels.Selector) bool { return s.Matches(labels.Set(t.Labels)) }
		return tariff(t) == 0 || !slices.ContainsFunc(selectors, matches)
	}), nil
}

func aboutType(key string) bool {
	return key == corev1.LabelArchStable || strings.Contains(key, "/instance-")
}
