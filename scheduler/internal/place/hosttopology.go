package place

import (
	"slices"

	"github.com/karp-sh/karp/scheduler/internal/pack"
)

// hostTopology is spread, pod affinity and pod anti-affinity by hostname.
type hostTopology struct{ indifferent }

func (hostTopology) allows(p *Plan, s *slot, w *work, l *level) int {
	n := unlimited
	for _, r := range l.rules {
		if r.group.byHost() {
			n = min(n, r.allowsOnHost(p.counters[r.group], s, w.fewest[r.group]))
		}
	}
	return n
}

func (r topologyRule) allowsOnHost(c *counter, s *slot, fewest int) int {
	count := s.count(c)
	spare := r.hostCap() - count
	if r.of == spreadRule {
		spare += fewest
	}
	switch {
	case r.of == affinityRule && (count > 0 || c.mayStart(r)):
		return unlimited
	case r.of == affinityRule, spare < 0:
		return 0
	case r.self:
		return spare
	default:
		return unlimited
	}
}

func (hostTopology) pack(t *translation, it *item, out *pack.Item) {
	for _, c := range it.board.work.joins {
		if c.byHost() {
			out.Joins = append(out.Joins, t.group(groupKey{counter: c}))
		}
	}
	for _, r := range it.board.level.rules {
		if r.group.byHost() {
			out.Caps = append(out.Caps, pack.Cap{Group: t.group(groupKey{counter: t.counters[r.group]}), Max: r.hostCap()})
		}
	}
}

// barsNewNodes returns the rule that keeps a pod off even an empty node, or nil.
func (hostTopology) barsNewNodes(p *Plan, l *level) *topologyRule {
	for i, r := range l.rules {
		if r.group.byHost() && r.allowsOnHost(p.counters[r.group], &slot{}, 0) == 0 {
			return &l.rules[i]
		}
	}
	return nil
}

// measureFromHosts has spread measured as kube-scheduler will once the plan's hosts are gone: from the emptiest
// of the others. Until then it counts those too, and a pod may have to wait. So this is not for pods whose
// budget would then hold up the drain for ever.
func (hostTopology) measureFromHosts(p *Plan, w *work) {
	for _, r := range w.tried[0].rules {
		if r.of != spreadRule || !r.group.byHost() || r.group.countsBuffers || (len(p.Blockers.Budgets(w.class)) > 0 && r.group.total-p.counters[r.group].total > 1) {
			continue
		}
		fewest, nodes := unlimited, 0
		for _, h := range p.S.Hosts.All() {
			if p.Effort++; !slices.Contains(p.without, h) && (r.ignoresAffinity || Selected(h, w.class.Template)) {
				if fewest, nodes = min(fewest, r.group.perHost[h]), nodes+1; fewest == 0 {
					break
				}
			}
		}
		if fewest > 0 && nodes >= max(1, r.minDomains) {
			if w.fewest == nil {
				w.fewest = map[*group]int{}
			}
			w.fewest[r.group] = fewest
		}
	}
}

// hostCap is the most pods of the rule's group on a host that has the pod, where some node has none, as a new one does.
func (r topologyRule) hostCap() int {
	switch {
	case r.of == spreadRule:
		return r.maxSkew
	case r.self:
		return 1
	default:
		return 0
	}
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
