package eviction

import "github.com/karp-sh/karp/internal/core/state"

// HostCost weighs the removal of a host: the pods that would move, and one ordinary pod for the host itself.
func HostCost(h *state.Host) uint64 {
	cost := uint64(CostUnit)
	for _, p := range h.Pods() {
		if p.Movable() {
			cost += uint64(max(0, Cost(p.Class)))
		}
	}
	return cost
}
