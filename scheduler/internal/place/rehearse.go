package place

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
)

// maxRehearsalSteps bounds pods times nodes. In a move that large, a few stranded pods change little.
const maxRehearsalSteps = 2_000_000

// Stranded returns the pods that would find no room if they were evicted, largest first, and kube-scheduler
// put each where it likes: it knows nothing of the plan, and prefers the emptiest node that is not steered away from.
// The hosts are all that take pods. Each pod is taken to stay in the topology domains that the plan gave it.
func (p *Plan) Stranded(hosts []*state.Host) []Demand {
	stage := make([]*slot, 0, len(hosts)+len(p.bins))
	for _, h := range hosts {
		if !slices.Contains(p.without, h) {
			stage = append(stage, &slot{host: h, rehearsed: true})
		}
	}
	for _, bin := range p.bins {
		stage = append(stage, &slot{variant: bin.variant, offering: bin.offering})
	}
	works := slices.Clone(p.works)
	slices.SortStableFunc(works, func(a, b *work) int { return LargestFirst(a.class, b.class) })
	planned := slices.Concat(p.slots.Values(), p.bins)
	var stranded []Demand
	steps := 0
	for _, w := range works {
		left := 0
		for _, s := range planned {
			for _, t := range s.placements {
				if t.work == w && !w.careful && w.class.Buffer == "" && steps < maxRehearsalSteps {
					left += p.rehearse(stage, t, s)
					steps += t.count * len(stage)
				}
			}
		}
		if left > 0 {
			stranded = append(stranded, Demand{w.class, left})
		}
	}
	p.Effort += int64(steps)
	return append(stranded, p.strandedBuffers(stage)...)
}

// LargestFirst is the order in which a drain evicts pods, so that the small ones do not break up the room.
func LargestFirst(a, b *state.PodClass) int {
	return cmp.Compare(model.Worth(b.Requests), model.Worth(a.Requests))
}

// rehearse binds the pods of one placement, and returns how many are left over.
func (p *Plan) rehearse(stage []*slot, t placement, planned *slot) int {
	w, hard := t.work, t.work.hardest()
	open := slices.DeleteFunc(slices.Clone(stage), func(s *slot) bool {
		return s.host != nil && !s.host.Free.Holds(w.requests) || !p.opensTo(s, w, hard) || !sameDomains(hard, s, planned)
	})
	for left := t.count; left > 0; left-- {
		var best *slot
		var most int64
		for _, s := range open {
			if score := s.appeal(w.requests); (best == nil || score > most) && p.vacancies(s, w, hard) > 0 {
				best, most = s, score
			}
		}
		if best == nil {
			return left
		}
		best.lodge(placement{w, hard, nil, 1})
	}
	return 0
}

// opensTo reports whether a slot's labels and taints suit a work.
func (p *Plan) opensTo(s *slot, w *work, l *level) bool {
	if s.host != nil {
		return welcomes(s.host, w, l)
	}
	suits := func(o *domainOfferings) bool { return o.variant == s.variant && o.allowed.Has(s.offering) }
	return findSource(p.routesOf(w.need, l, w.axisSpecs()), suits) != nil
}

func sameDomains(l *level, a, b *slot) bool {
	return !slices.ContainsFunc(l.rules, func(r topologyRule) bool { return !r.group.byHost() && a.label(r.group.key) != b.label(r.group.key) })
}

func (s *slot) label(key string) string {
	if s.host != nil {
		return s.host.Labels.Value(key)
	}
	value, _ := s.variant.Offerings[s.offering].Label(key)
	return cmp.Or(s.variant.Labels.Value(key), value)
}

// appeal is kube-scheduler's default score for a pod in a slot, in thousandths: for free room, for CPU and
// memory being used evenly, and three times over for having no PreferNoSchedule taint.
func (s *slot) appeal(requests model.Resources) int64 {
	var size, free model.Resources
	score := int64(3000)
	if h := s.host; h == nil {
		size, free = s.variant.Offerings[s.offering].Type.Allocatable, s.variant.Rooms[s.offering]
	} else if size, free = h.Allocatable, h.Free; h.Steered() {
		score = 0
	}
	cpu := 1000 * (free.CPU - s.load.requests.CPU - requests.CPU) / max(1, size.CPU)
	memory := 1000 * (free.Memory - s.load.requests.Memory - requests.Memory) / max(1, size.Memory)
	return score + (cpu+memory)/2 - max(cpu-memory, memory-cpu)/2
}
