package disrupt

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// A node in a reservation is paid for whether it runs or not. It is filled first, and emptied only into others of its kind.

// destinationsFor returns the hosts that consolidation may move a host's pods to.
func (r *review) destinationsFor(h *state.Host) []*state.Host {
	hosts := r.asHeavyAs(h)
	if !h.InReservation() {
		return hosts
	}
	r.work += int64(len(hosts) / 8)
	return slices.DeleteFunc(slices.Clone(hosts), func(other *state.Host) bool { return !other.InReservation() })
}

// roomOfUse returns why a reserved node stays although its pods could move, or nil: it has room for a pod
// of one of the pool's nodes that cost money, and those are to go first.
func (r *review) roomOfUse(h *state.Host) *pb.Reason {
	if !h.InReservation() {
		return nil
	}
	fits := func(p *state.Pod) bool {
		return p.Movable() && h.Free.Holds(p.Class.Requests) && place.Suits(h, p.Class.Template)
	}
	for _, other := range r.Fleet(h.Pool).Hosts {
		if r.work += int64(len(other.Pods())); !other.InReservation() && slices.ContainsFunc(other.Pods(), fits) {
			return paidFor(h)
		}
	}
	return nil
}

func paidFor(h *state.Host) *pb.Reason {
	return &pb.Reason{Code: pb.Reason_CODE_RESERVATION_PAID_FOR, Subject: h.Slots().In[0]}
}
