package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
)

// This file checks the room that buffers hold against the real pods that have come and gone since it was planned.
// It asks no more than a plan does, or new room would be given up at once.

// Audit is one such check, of each host at most once. It uses up its view.
type Audit struct{ v *View }

// NewAudit takes a view that does not spare buffers.
func NewAudit(v *View) Audit { return Audit{v} }

// Welcomes reports whether a host's labels and taints let in a buffer's pods.
func (a Audit) Welcomes(h *state.Host, class *state.PodClass) bool {
	w := &work{need: a.v.needOf(class)}
	return w.blocked == nil && welcomes(h, w, w.hardest())
}

// Lost returns the buffers' pods that a host no longer has room for. Those that fail a test have none at all.
func (a Audit) Lost(h *state.Host, suits func(*state.PodClass) bool) (lost []Demand) {
	room := a.v.room(h)
	for _, d := range a.v.BufferedOn([]*state.Host{h}) {
		kept, rules := 0, a.v.needOf(d.Class).hardest().rules
		switch ports := d.Class.Template.HostPorts; {
		case !suits(d.Class):
		case len(ports) == 0:
			kept = min(d.Count, room.Times(d.Class.Requests))
		case !a.v.portsTaken(&slot{host: h}, ports):
			kept = min(1, room.Times(d.Class.Requests))
		}
		for _, r := range rules {
			kept = min(kept, r.keeps(h, d.Count))
		}
		if room = room.Plus(d.Class.Requests, -kept); kept < d.Count {
			lost = append(lost, Demand{d.Class, d.Count - kept})
			uncount(rules, h, d.Count-kept)
		}
	}
	return lost
}

// keeps returns how many of the pods that have room on a host a rule of theirs still allows there.
func (r topologyRule) keeps(h *state.Host, held int) int {
	g := r.group
	others, least := g.perHost[h], 0
	if !g.byHost() {
		value, counted := g.domainOf(h)
		if !counted {
			return held
		}
		others = findDomain(&g.domains, value).count
		least = others
		for _, d := range g.domains {
			if d.exists {
				least = min(least, d.count)
			}
		}
	}
	if r.self {
		others -= held
	}
	switch {
	case r.of == spreadRule && r.self:
		return max(0, r.maxSkew+least-others)
	case r.of == antiAffinityRule && others > 0, r.of == affinityRule && others == 0 && !r.self:
		return 0
	case r.of == antiAffinityRule && r.self:
		return 1
	default:
		return held
	}
}

// uncount takes pods out of their own rules' censuses, so that the next host does not give up room for the same cause.
func uncount(rules []topologyRule, h *state.Host, n int) {
	var seen []*group
	for _, r := range rules {
		if g := r.group; r.self && !slices.Contains(seen, g) {
			seen, g.perHost[h] = append(seen, g), g.perHost[h]-n
			if value, counted := g.domainOf(h); counted && g.key != model.LabelHostname {
				findDomain(&g.domains, value).count -= n
			}
		}
	}
}
