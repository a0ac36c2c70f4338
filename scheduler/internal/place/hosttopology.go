package place

import (
	"slices"

	"github.com/karp-sh/karp/scheduler/internal/pack"
)

// hostTopology is spread, pod affinity and pod anti-affinity by hostname.
type hostTopology struct{ indifferent }

func (hostTopology) allows(p *Plan, s *slot, _ *work, l *level) int {
	n := unlimited
	for _, r := range l.rules {
		if r.group.byHost() {
			n = min(n, r.allowsOnHost(p.counters[r.group], s))
		}
	}
	return n
}

func (r topologyRule) allowsOnHost(c *counter, s *slot) int {
	count := s.count(c)
	switch spare := r.hostCap() - count; {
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
		if r.group.byHost() && r.allowsOnHost(p.counters[r.group], &slot{}) == 0 {
			return &l.rules[i]
		}
	}
	return nil
}

// hostCap is the most pods of the rule's group on a host that has the pod. A new node is always
// possible and starts empty, so the least count that spread is measured from is 0.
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
