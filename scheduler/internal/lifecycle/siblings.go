package lifecycle

import (
	"cmp"
	"iter"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

const (
	// siblingMs is how close in time two claims of a pool are made if their nodes are due together.
	// To wait for a later plan's nodes would delay every pod by the time between the plans.
	siblingMs = 3 * model.Second
	// maxRivalsTried bounds the search for a reason to keep one node closed. Past it, the node opens.
	maxRivalsTried = 1000
)

// startingIn returns a pool's claims that hold room and cannot take pods yet, oldest first.
func (c *cycle) startingIn(pool string) []*state.Host {
	hosts, known := c.starting[pool]
	if !known {
		for _, h := range c.S.Nominating.All() {
			if h.Pool == pool && h.Claim != nil && !booted(h) {
				hosts = append(hosts, h)
			}
		}
		slices.SortFunc(hosts, func(a, b *state.Host) int {
			return cmp.Or(cmp.Compare(a.Claim.CreatedMs, b.Claim.CreatedMs), state.HostsByOrder(a, b))
		})
		c.starting[pool] = hosts
	}
	return hosts
}

// siblings yields those of a claim's siblings that are still starting.
func (c *cycle) siblings(h *state.Host) iter.Seq[*state.Host] {
	return func(yield func(*state.Host) bool) {
		hosts := c.startingIn(h.Pool)
		from, _ := slices.BinarySearchFunc(hosts, h.Claim.CreatedMs-siblingMs, func(other *state.Host, ms int64) int {
			return cmp.Compare(other.Claim.CreatedMs, ms)
		})
		for _, other := range hosts[from:] {
			if other.Claim.CreatedMs > h.Claim.CreatedMs+siblingMs || (other != h && !yield(other)) {
				return
			}
		}
	}
}

// awaitsWave reports whether a sibling of a host is still starting.
func (c *cycle) awaitsWave(h *state.Host) bool {
	if h.Claim != nil {
		for range c.siblings(h) {
			return true
		}
	}
	return false
}

// awaited yields the classes that have room held on a host, and pods that would bind at once.
func (c *cycle) awaited(h *state.Host) iter.Seq[*state.PodClass] {
	return func(yield func(*state.PodClass) bool) {
		for _, r := range h.Memory.Reserved {
			if class := c.S.PodClasses.Get(r.Template); class != nil && class.Unschedulable > 0 && !yield(class) {
				return
			}
		}
	}
}

// awaitsOtherThan reports whether a host awaits any pods but those of a class, which may be nil.
func (c *cycle) awaitsOtherThan(h *state.Host, class *state.PodClass) bool {
	for own := range c.awaited(h) {
		if own != class {
			return true
		}
	}
	return false
}

// hasRivals reports whether the pods of a sibling that is still starting could take the places of
// a host's own. Pods of one class can swap places at no loss, and are rivals only if they would rather be apart.
func (c *cycle) hasRivals(h *state.Host) bool {
	tried := 0
	for sibling := range c.siblings(h) {
		for class := range c.awaited(sibling) {
			if tried++; tried > maxRivalsTried {
				return false
			}
			if h.Free.Holds(class.Requests) && (c.awaitsOtherThan(h, class) || mayPileUp(class.Template)) && place.Suits(h, class.Template) {
				return true
			}
		}
	}
	return c.wouldLure(h)
}

// mayPileUp reports whether pods that are meant to be apart would all bind to the one node that is open.
// That holds of a hard spread too, which does not count nodes that have yet to join.
func mayPileUp(t *pb.PodTemplate) bool {
	return len(t.Spreads) > 0 || slices.ContainsFunc(t.AntiAffinities, func(term *pb.PodAffinity) bool { return term.Weight != 0 })
}

// wouldLure reports whether a host with accelerators could draw away the pods of a cheaper sibling, which
// therefore fills first. kube-scheduler prefers the larger node, where a small job then holds a dear place until it ends.
func (c *cycle) wouldLure(h *state.Host) bool {
	if len(h.Claim.Requests.GetExtended()) == 0 {
		return false
	}
	tried := 0
	for _, other := range c.S.Nominating.All() {
		if tried++; tried > maxRivalsTried {
			return false
		}
		if other.Pool != h.Pool || other.Claim == nil || c.S.Price(other) >= c.S.Price(h) ||
			max(other.Claim.CreatedMs-h.Claim.CreatedMs, h.Claim.CreatedMs-other.Claim.CreatedMs) > siblingMs {
			continue
		}
		for class := range c.awaited(other) {
			if len(class.Requests.Extended) > 0 && h.Free.Holds(class.Requests) && c.awaitsOtherThan(h, class) && place.Suits(h, class.Template) {
				return true
			}
		}
	}
	return false
}
