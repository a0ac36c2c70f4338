// Package share splits a node's price among its pods, by what they request. The rest is idle.
package share

import (
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
)

// Shares are in millionths of a node.
const (
	whole = 1_000_000
	// acceleratorsShare is about what they add to the price of AWS's common types.
	acceleratorsShare = whole * 3 / 4
)

// Split tells charge what each of a host's pods takes of its price, and returns what is left idle.
// The parts add up to the price exactly.
func Split(h *state.Host, priceMicros int64, charge func(p *state.Pod, micros int64)) (idleMicros int64) {
	if h == nil {
		return priceMicros
	}
	// Pods can request more than there is: those of a node that shrank, or that were bound by name.
	var taken int64
	for _, p := range h.Pods() {
		taken += of(p.Class.Requests, h.Allocatable)
	}
	idleMicros = priceMicros
	for _, p := range h.Pods() {
		micros := priceMicros * of(p.Class.Requests, h.Allocatable) / max(whole, taken)
		idleMicros -= micros
		charge(p, micros)
	}
	return idleMicros
}

func of(requests, room model.Resources) int64 {
	ordinary := part(model.Worth(requests), model.Worth(room))
	accelerated, accelerators := false, int64(0)
	for _, has := range room.Extended {
		if isAccelerator(has.Name) {
			// A device can be offered under two names, as Neuron's are whole and by the core.
			accelerated, accelerators = true, max(accelerators, part(requests.Get(has.Name), has.Value))
		}
	}
	if !accelerated {
		return ordinary
	}
	return (accelerators*acceleratorsShare + ordinary*(whole-acceleratorsShare)) / whole
}

func part(some, all int64) int64 {
	if all <= 0 {
		return 0
	}
	return whole * min(some, all) / all
}

func isAccelerator(resource string) bool {
	vendor, name, _ := strings.Cut(resource, "/")
	return vendor == "nvidia.com" || name == "gpu" || name == "gaudi" || strings.HasPrefix(name, "neuron")
}

// fullThousandths is how much of a node's scarcest resource is taken when what is left would hold few more pods.
const fullThousandths = 800

// Full reports whether a host's idle room is only the corner that its pods leave. A node with
// accelerators goes by those alone, since they are what is paid for.
func Full(h *state.Host) bool {
	used, room := h.Used(), h.Allocatable
	accelerated := false
	for _, has := range room.Extended {
		if isAccelerator(has.Name) {
			if accelerated = true; 1000*used.Get(has.Name) >= fullThousandths*has.Value {
				return true
			}
		}
	}
	return !accelerated && (model.Fill(used, room) >= fullThousandths || used.Pods >= room.Pods)
}
