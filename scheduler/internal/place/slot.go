package place

import (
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
	// rehearsed is set where pods go as kube-scheduler would send them, which knows nothing of buffers.
	rehearsed bool

	variant  *supply.Variant
	offering int
	// charged is the capacity that the bin counts for against limits.
	charged model.Resources
	// stock is set if the bin is larger than its pods need.
	stock *pb.Reason
	// wishes narrow the bin's choices for the sake of its pool.
	wishes []sieve
	// newer is set if the bin's type was preferred to a cheaper one of an older generation.
	newer *pb.Reason
	// tied means that the bin's claim names its partition.
	tied bool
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
	return s.wished(set)
}

// wished narrows a set to the bin's wishes, and returns it.
func (s *slot) wished(set model.Bitset) model.Bitset {
	for _, wish := range s.wishes {
		set.Intersect(wish.keeps)
	}
	return set
}

// settled reports whether a host will have the value of a label that it has now. A claim that is not launched yet may not.
func settled(h *state.Host, key string) bool { return h.Launched() || Pins(h.Spec(), key) }

// Pins reports whether a claim leaves a label only one value.
func Pins(claim *pb.Claim, key string) bool {
	_, own := model.Labels(claim.Labels).Get(key)
	return own || slices.ContainsFunc(claim.Requirements, func(r *pb.Requirement) bool {
		return r.Key == key && r.Operator == pb.Operator_OPERATOR_IN && len(r.Values) == 1
	})
}
