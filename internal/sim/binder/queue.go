package binder

import (
	"container/heap"
	"slices"

	"github.com/karp-sh/karp/internal/sim/apiserver"
)

// A ticket is a pod's place in the queue.
type ticket struct {
	key    apiserver.Key
	number uint64
	void   bool
}

// A cohort is the waiting pods that any node would treat alike. When one finds no node, the others
// need not be tried.
type cohort struct {
	shape *shape
	// pin is the only node that a daemon pod may take.
	pin     string
	tickets []*ticket
	// marked is how many tickets at the front belong to pods that are marked unschedulable.
	marked int
	// failed is Binder.changes as of the last failure, and message says why.
	failed  uint64
	message string
	// noRoom means that every node failed on its own account, whatever runs elsewhere.
	noRoom bool
}

func (b *Binder) enqueue(pod *apiserver.Pod) {
	s := b.shapeOf(pod)
	c := s.waiting
	if c == nil {
		c = &cohort{shape: s}
		b.cohorts = append(b.cohorts, c)
		if s.pinned {
			c.pin = pod.PinnedNode()
		} else {
			s.waiting = c
		}
	}
	b.tickets++
	t := &ticket{key: apiserver.KeyOf(pod), number: b.tickets}
	c.tickets = append(c.tickets, t)
	b.queued[t.key] = t
	b.round.Within(roundDelay)
}

func (b *Binder) dequeue(pod *apiserver.Pod) {
	key := apiserver.KeyOf(pod)
	b.queued[key].void = true
	delete(b.queued, key)
}

// trim drops the void tickets at the front and reports whether any ticket is left.
func (c *cohort) trim() bool {
	for len(c.tickets) > 0 && c.tickets[0].void {
		c.tickets, c.marked = c.tickets[1:], max(c.marked-1, 0)
	}
	return len(c.tickets) > 0
}

// runRound tries the waiting pods by priority, and then in order of arrival. That is also the order
// of kube-scheduler's retries, which skip their back-off while nothing else is waiting.
func (b *Binder) runRound() {
	b.cohorts = slices.DeleteFunc(b.cohorts, func(c *cohort) bool {
		if c.trim() {
			return false
		}
		c.shape.waiting = nil
		return true
	})
	turns := turnHeap(slices.Clone(b.cohorts))
	heap.Init(&turns)
	for len(turns) > 0 {
		c := turns[0]
		if b.tryFirst(c) && c.trim() {
			heap.Fix(&turns, 0)
		} else {
			heap.Pop(&turns)
		}
	}
}

// tryFirst binds a cohort's first pod, or marks all its pods unschedulable.
func (b *Binder) tryFirst(c *cohort) (bound bool) {
	if b.worthTrying(c) {
		pod := b.server.Pods.Get(c.tickets[0].key)
		try := b.newAttempt(pod, c)
		if n := try.choose(); n != nil {
			c.noRoom = false
			b.bind(pod, n)
			return true
		}
		c.message, c.noRoom = try.message(), try.noRoom()
	}
	c.failed = b.changes
	for _, t := range c.tickets[c.marked:] {
		if !t.void {
			b.markUnschedulable(t.key, c.message)
		}
	}
	c.marked = len(c.tickets)
	return false
}

func (b *Binder) worthTrying(c *cohort) bool {
	if c.failed == b.changes {
		return false
	}
	if !c.noRoom {
		return true
	}
	placement := b.placementOf(c.shape)
	return slices.ContainsFunc(b.candidates(c), func(n *node) bool {
		return n.changed > c.failed && filterAlone(c.shape, placement, n) == fits
	})
}

func (b *Binder) candidates(c *cohort) []*node {
	if !c.shape.pinned {
		return b.nodes
	}
	if n := b.hosts[c.pin]; n != nil && n.object != nil {
		return []*node{n}
	}
	return nil
}

type turnHeap []*cohort

func (h turnHeap) Len() int      { return len(h) }
func (h turnHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *turnHeap) Push(x any)   { *h = append(*h, x.(*cohort)) }

func (h turnHeap) Less(i, j int) bool {
	if a, b := h[i].shape.priority, h[j].shape.priority; a != b {
		return a > b
	}
	return h[i].tickets[0].number < h[j].tickets[0].number
}

func (h *turnHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
