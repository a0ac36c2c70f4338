package disrupt

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// A shadow's moves are never made, so each sweep finds them again. This file tells which are worth a proposal,
// and keeps what is on record about the nodes true meanwhile.

// reproposeAfterMs is the least time between two proposals to remove a node that karp keeps changing its mind about.
const reproposeAfterMs = model.Hour

func (r *review) shadow() bool { return r.S.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW }

// recallRemovable takes up the latest sweep's findings, unless another is starting.
func (r *review) recallRemovable(starting bool) {
	r.removable = map[*state.Host]bool{}
	for _, h := range r.S.Hosts.All() {
		if h.Memory.Removable && !starting {
			r.removable[h] = true
		}
	}
}

// unproposed leaves out the hosts that are in one of the sweep's moves already.
func (r *review) unproposed(hosts []*state.Host) []*state.Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *state.Host) bool { return r.removable[h] })
}

// proposeSingles need not choose among moves, since none rules out another.
func (r *review) proposeSingles() bool {
	return r.eachHost(func(h *state.Host) {
		if m := r.shrink(h); m != nil {
			r.start(m, nil)
		}
	})
}

// propose notes that a move's hosts would go, and reports whether that is news for any of them.
func (r *review) propose(m *move) bool {
	news := slices.ContainsFunc(m.hosts, func(h *state.Host) bool {
		last := h.Memory
		return last.ProposedMs == 0 || consolidation(last.ProposedRemoval) != consolidation(m.why) ||
			!model.RemovalProposed(last.Kept) && last.ProposedMs+reproposeAfterMs <= r.NowMs
	})
	for _, h := range m.hosts {
		r.removable[h], r.Event.Removable = true, append(r.Event.Removable, h.Memory.Order)
		if !news {
			// What kept the host in the meantime no longer holds.
			delete(r.explained, h)
			r.keep(h, []*pb.Reason{{Code: pb.Reason_CODE_REMOVAL_PROPOSED}})
		}
	}
	return news
}

func consolidation(why pb.RemovalReason) bool {
	return why == underutilized || why == pb.RemovalReason_REMOVAL_REASON_EMPTY
}

// wouldConsolidate reports whether such a proposal stands. Only consolidation can then say that the host stays after all.
func wouldConsolidate(h *state.Host) bool {
	return model.RemovalProposed(h.Memory.Kept) && consolidation(h.Memory.ProposedRemoval)
}

// endQuietSpells takes back that a node is within its consolidateAfter, which the next sweep may be too late for.
// Empty nodes are looked at by every pass.
func (r *review) endQuietSpells() {
	tooRecent := func(reason *pb.Reason) bool { return reason.GetCode() == pb.Reason_CODE_TOO_RECENT }
	for _, h := range r.S.Hosts.All() {
		pool := r.S.Pools.Get(h.Pool)
		if pool == nil || !candidate(h) || r.removable[h] || podless(h) {
			continue
		}
		if reason := r.tooSoon(h, pool, 0); tooRecent(reason) {
			r.Again(max(reason.UntilMs, r.NowMs+shortestRestMs))
		} else if slices.ContainsFunc(h.Memory.Kept, tooRecent) {
			r.keep(h, slices.DeleteFunc(proto.CloneOf(h.Memory).Kept, tooRecent))
		}
	}
}
