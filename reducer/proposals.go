package reducer

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// A shadow's proposals change nothing in the cluster, so the scheduler would come to them again and again.
// This file remembers them, so that it can tell which are news.

func (r reduction) noteProposal(d *pb.Decision) {
	m := r.Memory
	r.noteBufferProposal(d.GetCreateClaim())
	if create := d.GetCreateClaim(); create != nil && create.Move == 0 {
		m.ProposedClaim = withAll(m.ProposedClaim, create.Pods)
	}
	r.noteStaticProposal(d.GetCreateClaim())
	if reserve := d.GetReserve(); reserve != nil {
		m.ProposedRoom = withAll(m.ProposedRoom, reserve.Pods)
	}
	for _, h := range r.hostsOf(d.GetStartMove().GetClaims()) {
		h.Memory.ProposedRemoval, h.Memory.ProposedMs = d.GetStartMove().Reason, r.NowMs
		h.Memory.Kept = []*pb.Reason{{Code: pb.Reason_CODE_REMOVAL_PROPOSED, SinceMs: r.NowMs}}
	}
}

func withAll(sorted, more []uint64) []uint64 {
	for _, id := range more {
		if i, found := slices.BinarySearch(sorted, id); !found {
			sorted = slices.Insert(sorted, i, id)
		}
	}
	return sorted
}

// forgetServedPods keeps the lists of pods as short as the queue of those that wait.
func (r reduction) forgetServedPods() {
	for _, ids := range [...]*[]uint64{&r.Memory.ProposedRoom, &r.Memory.ProposedClaim} {
		*ids = slices.DeleteFunc(*ids, func(id uint64) bool {
			p := r.Pods.Get(id)
			return p == nil || !p.Waiting()
		})
	}
}

// noteRemovable takes a pass before its sweep is recorded.
func (r reduction) noteRemovable(pass *pb.Pass) {
	if r.Epoch.GetRole() != pb.Epoch_ROLE_SHADOW {
		return
	}
	if pass.Sweep != nil && r.Memory.Sweep.GetPhase() == pb.Sweep_PHASE_UNSPECIFIED {
		for _, h := range r.Hosts.All() {
			h.Memory.Removable = false
		}
	}
	for _, order := range pass.Removable {
		if h := r.Hosts.Get(order); h != nil {
			h.Memory.Removable = true
		}
	}
}

// forgetProposals has each epoch make its own, and a shadow that comes to lead start clean.
func (r reduction) forgetProposals() {
	r.Memory.ProposedRoom, r.Memory.ProposedClaim = nil, nil
	for _, m := range r.Memory.Pools {
		m.ProposedClaims = 0
	}
	for _, h := range r.Hosts.All() {
		m := h.Memory
		m.ProposedRemoval, m.ProposedMs, m.Removable = pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED, 0, false
		if model.RemovalProposed(m.Kept) {
			m.Kept = nil
		}
	}
}
