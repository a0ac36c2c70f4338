// Package place finds places for pods: on hosts that exist or are on their way, and on new nodes.
//
// A plan runs in rounds. A round first walks the pods, a class at a time. Each pod takes a host if
// one has room; if not, it takes a value for each topology key that concerns it, and becomes part
// of an item for the packer. The packer then buys nodes for the items. Whatever did not work out is
// undone and tried again in the next round, with those nodes as hosts.
package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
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
}

// NewView returns a view for a pass.
func NewView(ps *pass.Pass) *View {
	return &View{
		Pass: ps, daemons: supply.Daemons(ps.S),
		needs: map[*state.PodClass]*need{}, groups: map[string]*group{}, routes: map[string][]*route{},
		rooms: map[*state.Host]model.Resources{}, outages: map[*supply.Pool][]sieve{}, variants: map[string]*supply.Variant{},
	}
}

// Unnominated returns the room that a host has left once its DaemonSets' pods have all arrived.
func (v *View) Unnominated(h *state.Host) model.Resources {
	room := h.Free
	var present []*pb.PodTemplate
	for _, p := range h.Pods() {
		if p.Class.DaemonOrMirror {
			present = append(present, p.Class.Template)
		}
	}
	for _, daemon := range v.daemons {
		_, name := state.SplitName(daemon.Set.Name)
		there := slices.ContainsFunc(present, func(t *pb.PodTemplate) bool {
			return t.Owner.Name == name && t.Namespace == daemon.Set.Template.Namespace
		})
		if !there && Suits(h, daemon.Set.Template) {
			room = room.Plus(daemon.Requests, -1)
		}
	}
	return room
}

// room is Unreserved less what is reserved.
func (v *View) room(h *state.Host) model.Resources {
	room, known := v.rooms[h]
	if !known {
		room = v.Unnominated(h)
		for _, r := range h.Memory.Reserved {
			if class := v.S.PodClasses.Get(r.Template); class != nil {
				room = room.Plus(class.Requests, -int(r.Count))
			}
		}
		v.rooms[h] = room
	}
	return room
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
}

// Suits reports whether a host's labels and taints let in a template's pods.
func Suits(h *state.Host, t *pb.PodTemplate) bool {
	return model.Repels(h.Taints, t.Tolerations, false) == nil && Selected(h, t)
}

// Selected reports whether a host meets a template's node selector and required node affinity.
func Selected(h *state.Host, t *pb.PodTemplate) bool {
	return nodeOf(h).selectedBy(t)
}

// node is what selectors see of a host.
type node struct {
	labels model.Labels
	name   string
}

func nodeOf(h *state.Host) node { return node{h.Labels, h.Node.GetName()} }

func (n node) selectedBy(t *pb.PodTemplate) bool {
	for _, label := range t.NodeSelector {
		if value, present := n.labels.Get(label.Key); !present || value != label.Value {
			return false
		}
	}
	return n.meetsOne(t.NodeTerms)
}

// meetsOne reports whether the node meets one of the terms, if there are any.
func (n node) meetsOne(terms []*pb.Selector) bool {
	return len(terms) == 0 || slices.ContainsFunc(terms, func(term *pb.Selector) bool { return n.meets(term.Requirements) })
}

func (n node) meets(requirements []*pb.Requirement) bool {
	for _, r := range requirements {
		value, present := n.labels.Get(r.Key)
		if r.Key == model.FieldNodeName || (r.Key == model.LabelHostname && !present) {
			value, present = n.name, true
		}
		if !model.Admits(r, value, present) {
			return false
		}
	}
	return true
}
