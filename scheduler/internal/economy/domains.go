package economy

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// spreadHosts is how many nodes are left to a workload that is spread by hostname, if it has as many pods.
const spreadHosts = 3

// spreading follows what steering leaves to pods that are meant to be apart. kube-scheduler weighs the
// taint above such a wish, and would pile them onto the nodes that are left.
type spreading struct {
	*Fleet
	// open counts the hosts that are not steered away from.
	open int
	// spare is, by topology key and value, their room less what the pods that are spread by that key request.
	spare map[string]map[string]model.Resources
	// keys lists those of spare, in a fixed order.
	keys []string
	gone map[*state.Host]bool
}

func (f *Fleet) spreading() *spreading {
	return &spreading{Fleet: f, open: len(f.Hosts), spare: map[string]map[string]model.Resources{}, gone: map[*state.Host]bool{}}
}

// keysOf returns the topology keys by which a pod is spread or kept apart.
func keysOf(t *pb.PodTemplate) (keys []string) {
	for _, spread := range t.Spreads {
		keys = append(keys, spread.TopologyKey)
	}
	for _, term := range t.AntiAffinities {
		keys = append(keys, term.TopologyKey)
	}
	return keys
}

// needs reports whether some pod on a host could not stay as far apart from its like without the host.
func (s *spreading) needs(h *state.Host) bool {
	for _, p := range h.Pods() {
		for _, key := range keysOf(p.Class.Template) {
			if p.Movable() && s.lacks(h, p.Class, key) {
				return true
			}
		}
	}
	return false
}

func (s *spreading) lacks(h *state.Host, class *state.PodClass, key string) bool {
	if key != model.LabelHostname {
		spare := s.spareBy(key)[h.Labels.Value(key)].Plus(h.Room(), -1)
		return spare.CPU < 0 || spare.Memory < 0 || spare.Pods < 0
	}
	hosts := len(class.Bound)
	if !slices.ContainsFunc(class.Template.AntiAffinities, func(term *pb.PodAffinity) bool { return term.TopologyKey == key }) {
		hosts = min(hosts, spreadHosts)
	}
	return s.open <= hosts
}

func (s *spreading) spareBy(key string) map[string]model.Resources {
	if s.spare[key] == nil {
		s.spare[key], s.keys = map[string]model.Resources{}, append(s.keys, key)
		for _, h := range s.Hosts {
			spare := s.spare[key][h.Labels.Value(key)]
			if !s.gone[h] {
				spare = spare.Plus(h.Room(), 1)
			}
			for _, p := range h.Pods() {
				if p.Movable() && slices.Contains(keysOf(p.Class.Template), key) {
					spare = spare.Plus(p.Class.Requests, -1)
				}
			}
			s.spare[key][h.Labels.Value(key)] = spare
		}
	}
	return s.spare[key]
}

func (s *spreading) lose(h *state.Host) {
	s.open, s.gone[h] = s.open-1, true
	for _, key := range s.keys {
		s.spare[key][h.Labels.Value(key)] = s.spare[key][h.Labels.Value(key)].Plus(h.Room(), -1)
	}
}
