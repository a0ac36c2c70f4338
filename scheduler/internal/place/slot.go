package place

import (
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// slot is a host, or a new node (a bin), with the pods that the plan puts there.
type slot struct {
	host       *state.Host
	load       load
	placements []placement

	variant  *supply.Variant
	offering int
	// charged is the capacity that the bin counts for against limits.
	charged model.Resources
}

// placement is some pods of one work in a slot. source is nil on a host.
type placement struct {
	work   *work
	level  *level
	source *domainOfferings
	count  int
}

func (p *Plan) slotOf(h *state.Host) *slot {
	s := p.slots.Get(h)
	if s == nil {
		s = &slot{host: h}
		p.slots.Put(h, s)
	}
	return s
}

// lodge adds a placement's pods or, if its count is negative, takes them out.
func (s *slot) lodge(t placement) {
	s.load = s.load.plus(t.work.load, t.count)
	i := slices.IndexFunc(s.placements, func(other placement) bool { return other.sameAs(t) })
	if i < 0 {
		s.placements = append(s.placements, t)
	} else if s.placements[i].count += t.count; s.placements[i].count == 0 {
		s.placements = slices.Delete(s.placements, i, i+1)
	}
}

func (t placement) sameAs(other placement) bool {
	return t.work == other.work && t.level == other.level && t.source == other.source
}

func (s *slot) demands() []Demand {
	demands := make([]Demand, 0, len(s.placements))
	for _, t := range s.placements {
		if i := slices.IndexFunc(demands, func(d Demand) bool { return d.Class == t.work.class }); i < 0 {
			demands = append(demands, Demand{t.work.class, t.count})
		} else {
			demands[i].Count += t.count
		}
	}
	return demands
}

// count returns how many of a by-host counter's pods are in the slot.
func (s *slot) count(c *counter) int {
	n := c.perHost[s.host]
	for _, t := range s.placements {
		if slices.Contains(t.work.joins, c) {
			n += t.count
		}
	}
	return n
}

// sources returns the distinct sources of a bin's placements.
func (s *slot) sources() []*domainOfferings {
	var sources []*domainOfferings
	for _, t := range s.placements {
		if !slices.Contains(sources, t.source) {
			sources = append(sources, t.source)
		}
	}
	return sources
}

// choices returns a new set of the offerings that suit all of a bin's placements, room aside.
func (s *slot) choices() model.Bitset {
	set := s.variant.All()
	for _, o := range s.sources() {
		set.Intersect(o.offerings)
	}
	return set
}

// vacancies returns how many more of a work's pods a slot can take as it is.
func (p *Plan) vacancies(s *slot, w *work, l *level) int {
	var room model.Resources
	if s.host != nil {
		room = p.room(s.host)
	} else {
		room = s.variant.Rooms[s.offering]
	}
	n := room.Plus(s.load.requests, -1).Times(w.requests)
	for _, volumes := range w.volumes.Extended {
		if n == 0 {
			break
		}
		left := -s.load.volumes.Get(volumes.Name)
		if s.host != nil {
			left += p.attachRoom(s.host, volumes.Name)
		} else {
			left += attachLimit(s.variant.Offerings[s.offering].Type.VolumeLimits, volumes.Name)
		}
		n = min(n, int(max(0, left)/volumes.Value))
	}
	if n == 0 {
		return 0
	}
	return min(n, p.tolerance(s, w, l))
}

// tolerance returns how many more of a work's pods the rules by host and the ports allow in a slot.
func (p *Plan) tolerance(s *slot, w *work, l *level) int {
	n := math.MaxInt32
	for _, r := range l.rules {
		if !r.group.byHost() {
			continue
		}
		c := p.counters[r.group]
		count := s.count(c)
		if r.of == affinityRule {
			if count == 0 && !c.mayStart(r) {
				return 0
			}
			continue
		}
		if spare := r.hostCap() - count; r.self {
			n = min(n, max(0, spare))
		} else if spare < 0 {
			return 0
		}
	}
	if ports := w.class.Template.HostPorts; len(ports) > 0 {
		if p.portsTaken(s, ports) {
			return 0
		}
		return min(n, 1)
	}
	return n
}

// mayStart reports whether a pod with affinity to its own kind would be the first of them.
func (c *counter) mayStart(r rule) bool { return r.self && c.total == 0 }

// hostCap is the most pods of the rule's group on a host that has the pod. A new node is always
// possible and starts empty, so the least count that spread is measured from is 0.
func (r rule) hostCap() int {
	switch {
	case r.of == spreadRule:
		return r.maxSkew
	case r.self:
		return 1
	default:
		return 0
	}
}

func (p *Plan) portsTaken(s *slot, ports []*pb.HostPort) bool {
	taken := slices.ContainsFunc(s.placements, func(t placement) bool { return anyPortsClash(ports, t.work.class.Template.HostPorts) })
	if s.host == nil {
		return taken
	}
	p.occupants(s.host, func(class *state.PodClass) { taken = taken || anyPortsClash(ports, class.Template.HostPorts) })
	return taken || slices.ContainsFunc(p.daemons, func(d supply.Daemon) bool {
		return anyPortsClash(ports, d.Set.Template.HostPorts) && Suits(s.host, d.Set.Template)
	})
}

// welcomes reports whether a host's labels and taints suit a work at a level.
func welcomes(h *state.Host, w *work, l *level) bool {
	t, n := w.class.Template, nodeOf(h)
	return model.Repels(h.Taints, t.Tolerations, l.strict) == nil && n.selectedBy(t) && n.meets(l.preferred) &&
		!slices.ContainsFunc(w.volumeTerms, func(volume volumeTerms) bool { return !n.meetsOne(volume.terms) }) &&
		(h.Launched() || settledFor(h.Spec(), w))
}

// settledFor reports whether a claim that is not launched yet will stand where its plan says, in
// all that matters to a work.
func settledFor(claim *pb.Claim, w *work) bool {
	return !slices.ContainsFunc(w.axes, func(c *counter) bool { return !Pins(claim, c.key) }) && (len(w.volumeTerms) == 0 || Pins(claim, model.LabelZone))
}

// Pins reports whether a claim leaves a label only one value.
func Pins(claim *pb.Claim, key string) bool {
	_, own := model.Labels(claim.Labels).Get(key)
	return own || slices.ContainsFunc(claim.Requirements, func(r *pb.Requirement) bool {
		return r.Key == key && r.Operator == pb.Operator_OPERATOR_IN && len(r.Values) == 1
	})
}
