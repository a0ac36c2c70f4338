// Package place finds places for pods: on hosts that exist or are on their way, and on new nodes.
//
// A plan runs in rounds. A round first walks the pods, a class at a time. Each pod takes a host if
// one has room; if not, it takes a value for each topology key that concerns it, and becomes part
// of an item for the packer. The packer then buys nodes for the items. Whatever did not work out is
// undone and tried again in the next round, with those nodes as hosts.
package place

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/economy"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// View holds what all the plans of one pass have in common. Plans never change the state.
type View struct {
	*pass.Pass
	// Effort counts the glances at hosts that plans have taken. It does not depend on any cache.
	Effort int64

	daemons  []supply.Daemon
	needs    map[*state.PodClass]*need
	groups   map[string]*group
	routes   map[string][]*route
	rooms    map[*state.Host]model.Resources
	outages  map[*supply.Pool][]sieve
	variants map[string]*supply.Variant
	fleets   economy.Fleets
	overlaid map[*supply.Type]overlaid
	lacked   map[poolResource]bool
	// mostSpotPods, unless zero, bounds the pods that the packer puts on one spot node.
	mostSpotPods int64
	// sparesBuffers and leftLimits are explained in buffers.go.
	sparesBuffers bool
	leftLimits    []*pb.Pool
}

// Fleet returns a pool's nodes and demand as the pass found them, or nil if there is no such pool.
func (v *View) Fleet(pool string) *economy.Fleet {
	if v.fleets == nil {
		v.fleets = economy.Survey(v.S, v.NowMs)
	}
	return v.fleets[pool]
}

// NewView returns a view for a pass.
func NewView(ps *pass.Pass) *View {
	return &View{
		Pass: ps, daemons: supply.Daemons(ps.S),
		needs: map[*state.PodClass]*need{}, groups: map[string]*group{}, routes: map[string][]*route{},
		rooms: map[*state.Host]model.Resources{}, outages: map[*supply.Pool][]sieve{}, variants: map[string]*supply.Variant{},
	}
}

// occupants calls visit for each class that has pods or reserved room on a host, perhaps several times.
func (v *View) occupants(h *state.Host, visit func(*state.PodClass)) {
	for _, p := range h.Pods() {
		visit(p.Class)
	}
	for _, r := range h.Memory.Reserved {
		if class := v.S.PodClasses.Get(r.Template); class != nil {
			visit(class)
		}
	}
	for _, d := range v.spared(h) {
		visit(d.Class)
	}
}
