package binder

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// presence counts pods on one node. Spread rules leave out those that are being deleted.
type presence struct{ all, staying int }

// A census counts some set of pods node by node.
type census map[*node]presence

func (c census) add(n *node, change presence) {
	sum := presence{c[n].all + change.all, c[n].staying + change.staying}
	if sum.all == 0 {
		delete(c, n)
	} else {
		c[n] = sum
	}
}

// noDomain is the domain of a node that lacks the label, or is not registered.
const noDomain = 0

// A topology numbers the values of one node label.
type topology struct {
	key     string
	numbers map[string]int32
	domains []int32
}

func (b *Binder) topologyOf(key string) *topology {
	t := b.topologies[key]
	if t == nil {
		t = &topology{key: key, numbers: map[string]int32{}}
		for _, n := range b.hosts {
			t.place(n)
		}
		b.topologies[key] = t
	}
	return t
}

func (t *topology) place(n *node) {
	t.domains = grown(t.domains, n.slot+1)
	t.domains[n.slot] = noDomain
	if n.object == nil {
		return
	}
	if value, ok := n.object.Labels[t.key]; ok {
		if t.numbers[value] == noDomain {
			t.numbers[value] = int32(len(t.numbers) + 1)
		}
		t.domains[n.slot] = t.numbers[value]
	}
}

// A tally holds a number for each domain of a topology, for the length of one attempt.
type tally struct {
	topology *topology
	values   []int64
	seen     []bool
	// touched lists the domains that were added to.
	touched []int32
}

func (t *tally) add(n *node, value int64) {
	domain := t.topology.domains[n.slot]
	if domain == noDomain {
		return
	}
	if !t.seen[domain] {
		t.seen[domain] = true
		t.touched = append(t.touched, domain)
	}
	t.values[domain] += value
}

func (t *tally) addAll(pods census, weight int64) {
	for n, count := range pods {
		t.add(n, int64(count.all)*weight)
	}
}

func (t *tally) at(n *node) int64    { return t.values[t.topology.domains[n.slot]] }
func (t *tally) covers(n *node) bool { return t.topology.domains[n.slot] != noDomain }

// scratch is memory that one attempt after another uses.
type scratch struct {
	tallies     []*tally
	inUse       int
	feasible    []*node
	totals, raw []int64
}

func (s *scratch) tally(over *topology) *tally {
	if s.inUse == len(s.tallies) {
		s.tallies = append(s.tallies, &tally{})
	}
	t := s.tallies[s.inUse]
	s.inUse++
	for _, domain := range t.touched {
		t.values[domain], t.seen[domain] = 0, false
	}
	size := len(over.numbers) + 1
	*t = tally{topology: over, values: grown(t.values, size), seen: grown(t.seen, size), touched: t.touched[:0]}
	return t
}

// A clause selects pods by namespace and labels.
type clause struct {
	namespaces        []string
	namespaceSelector labels.Selector
	selector          labels.Selector
}

// A matcher keeps count of the pods that meet all its clauses.
type matcher struct {
	clauses []clause
	pods    census
	// terms holds the affinity terms that select pods with this matcher.
	terms []*term
}

func (b *Binder) matcher(clauses ...clause) *matcher {
	key := ""
	for _, c := range clauses {
		// The selectors that match everything and nothing both print as "".
		key += fmt.Sprintf("%q %q %t %q %t;", c.namespaces, c.namespaceSelector, c.namespaceSelector.Empty(), c.selector, c.selector.Empty())
	}
	if m := b.matcherOf[key]; m != nil {
		return m
	}
	m := &matcher{clauses: clauses, pods: census{}}
	for s := range b.present {
		if b.matches(m, s) {
			for n, count := range s.pods {
				m.pods.add(n, count)
			}
		}
	}
	b.matcherOf[key], b.matchers = m, append(b.matchers, m)
	return m
}

func (b *Binder) matches(m *matcher, s *shape) bool {
	for _, c := range m.clauses {
		if !c.selector.Matches(s.labels) {
			return false
		}
		if !slices.Contains(c.namespaces, s.namespace) && !c.namespaceSelector.Matches(b.namespaceLabels(s.namespace)) {
			return false
		}
	}
	return true
}

func (b *Binder) namespaceLabels(name string) labels.Set {
	if namespace := b.server.Namespaces.Named(name); namespace != nil {
		return namespace.Labels
	}
	return nil
}

func (b *Binder) matchersOf(s *shape) []*matcher {
	for _, m := range b.matchers[s.matchersSeen:] {
		if b.matches(m, s) {
			s.matchers = append(s.matchers, m)
		}
	}
	s.matchersSeen = len(b.matchers)
	return s.matchers
}
