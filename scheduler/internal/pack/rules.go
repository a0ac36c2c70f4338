package pack

import (
	"math"
	"slices"
)

const uncapped = math.MaxInt32

// rule is all that an item has to do with one group: each pod adds step, and tolerates up to most.
type rule struct {
	group, step, most int
}

func rulesOf(it *Item) []rule {
	var rules []rule
	find := func(group int) *rule {
		i := slices.IndexFunc(rules, func(r rule) bool { return r.group == group })
		if i < 0 {
			i, rules = len(rules), append(rules, rule{group: group, most: uncapped})
		}
		return &rules[i]
	}
	for _, group := range it.Joins {
		find(group).step++
	}
	for _, c := range it.Caps {
		r := find(c.Group)
		r.most = min(r.most, c.Max)
	}
	return rules
}

// perNode returns how many of n pods with these rules may share a node that has no others.
func perNode(rules []rule, n int) int {
	for _, r := range rules {
		if r.most < r.step {
			return 0
		}
		if r.step > 0 {
			n = min(n, r.most/r.step)
		}
	}
	return n
}

// counters holds the groups' state on one node.
type counters []struct{ count, most int }

func newCounters(groups int) counters {
	c := make(counters, groups)
	for g := range c {
		c[g].most = uncapped
	}
	return c
}

// admits returns how many of n more pods with these rules the node can take.
func (c counters) admits(rules []rule, n int) int {
	for _, r := range rules {
		spare := min(r.most, c[r.group].most) - c[r.group].count
		if spare < r.step {
			return 0
		}
		if r.step*n > spare {
			n = spare / r.step
		}
	}
	return n
}

func (c counters) add(rules []rule, n int) {
	for _, r := range rules {
		c[r.group].count += r.step * n
		c[r.group].most = min(c[r.group].most, r.most)
	}
}

// clear resets the groups that the rules name.
func (c counters) clear(rules []rule) {
	for _, r := range rules {
		c[r.group].count, c[r.group].most = 0, uncapped
	}
}
