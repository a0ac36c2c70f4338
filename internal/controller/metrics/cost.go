package metrics

import (
	"github.com/karp-sh/karp/internal/core/share"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/units"
)

var (
	cost          = gauge{"karp_cost_dollars_per_hour", "The price of the instances of claims."}
	namespaceCost = gauge{"karp_namespace_cost_dollars_per_hour", "The part of that price that a namespace's pods request."}
	idleCost      = gauge{"karp_idle_cost_dollars_per_hour", "The part of that price that no pod requests, or only the daemons of an empty node."}
)

// addCost returns the sum for each pool.
func (f *families) addCost(s *state.State) (byPool map[string]int64) {
	type source struct{ pool, capacityType string }
	byMarket, byNamespace, idle, byPool := map[source]int64{}, map[string]int64{}, map[string]int64{}, map[string]int64{}
	for _, h := range s.Hosts.All() {
		if h.Spec() == nil || !h.Launched() || h.Memory.InstanceGone || h.Offering == nil {
			continue
		}
		price := s.Price(h)
		byMarket[source{h.Pool, capacityType(h)}] += price
		byPool[h.Pool] += price
		if h.NonDaemonPods() > 0 {
			price = share.Split(h, price, func(p *state.Pod, micros int64) { byNamespace[p.Class.Template.Namespace] += micros })
		}
		idle[h.Pool] += price
	}
	for m, micros := range byMarket {
		f.add(cost, units.Dollars(micros), "nodepool", m.pool, "capacity_type", m.capacityType)
	}
	for namespace, micros := range byNamespace {
		f.add(namespaceCost, units.Dollars(micros), "namespace", namespace)
	}
	for pool, micros := range idle {
		f.add(idleCost, units.Dollars(micros), "nodepool", pool)
	}
	return byPool
}
