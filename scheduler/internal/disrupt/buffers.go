package disrupt

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// A move plans the buffers' pods of its nodes with the real ones, and leaves buffers their room elsewhere.
// This file is the rest of what buffers mean to removals.

// refillDueMs returns when provisioning is about to give buffers room that they lack, or 0. Until then,
// room that seems spare may not be.
func refillDueMs(s *state.State, nowMs int64) int64 {
	dueMs := s.DueMs(pb.Pass_STAGE_PROVISION)
	if s.Buffers.Len() == 0 || dueMs == 0 || dueMs > nowMs+s.Settings.BatchMaxMs {
		return 0
	}
	for _, b := range s.AllBuffers() {
		offersRoom := func(h *state.Host) bool {
			return h.TakesPods() && h.Free.Plus(s.Buffered(h), -1).Holds(b.Class.Requests) && place.Suits(h, b.Class.Template)
		}
		if slices.ContainsFunc(b.Hosts, s.Overrun) || b.Lacking() > 0 && slices.ContainsFunc(s.Hosts.Values(), offersRoom) {
			return dueMs
		}
	}
	return 0
}

// unreadBuffer returns a reason while any node may be holding the room of a buffer whose size is not known, or nil.
func (r *review) unreadBuffer() *pb.Reason {
	for _, m := range r.S.Memory.Buffers {
		if m.UnreadUntilMs > r.NowMs {
			return &pb.Reason{Code: pb.Reason_CODE_BUFFER_UNREAD, Subject: m.Buffer, UntilMs: m.UnreadUntilMs}
		}
	}
	return nil
}

// bufferOnly reports whether a host would be empty but for the room that it holds for buffers.
func bufferOnly(h *state.Host) bool { return h.HoldsBuffer() && podless(h) }

// aboutBuffers gives a reason for each buffer that has room on a host.
func aboutBuffers(h *state.Host, code pb.Reason_Code) (reasons []*pb.Reason) {
	for _, held := range h.Memory.Buffered {
		reasons = append(reasons, &pb.Reason{Code: code, Subject: held.Owner.GetBuffer(), Amount: int64(held.Count)})
	}
	return reasons
}

// unsparing returns a view in which real pods may take buffers' room.
func (r *review) unsparing() *place.View {
	if r.plain == nil {
		r.plain = place.NewView(r.Pass)
	}
	return r.plain
}

// ignoringBuffers plans only a move's real pods, as if there were no buffers. It returns nil if they have no place even so.
func (r *review) ignoringBuffers(why pb.RemovalReason, hosts, destinations []*state.Host) *move {
	m, v := r.newMove(why, hosts), r.unsparing()
	if m.pods = place.RealPods(m.pods); len(m.pods) == 0 {
		return m
	}
	before := v.Effort
	m.plan = v.Place(m.pods, destinations, hosts)
	if r.work += (v.Effort - before) / effortPerWork; len(m.plan.Unplaced()) > 0 {
		return nil
	}
	return m
}

// blameBuffer rewords why a move's real pods have no place, if they would have one in a buffer's room.
func (r *review) blameBuffer(m *move, destinations []*state.Host, noPlace []*pb.Reason) {
	if r.S.Buffers.Len() == 0 || noPlace[0].Code != pb.Reason_CODE_PODS_HAVE_NO_PLACE {
		return
	}
	if bare := r.ignoringBuffers(m.why, m.hosts, destinations); bare != nil && bare.plan != nil {
		if hosts := slices.DeleteFunc(bare.plan.HostsUsed(), func(h *state.Host) bool { return !h.HoldsBuffer() }); len(hosts) > 0 {
			noPlace[0] = aboutBuffers(hosts[0], pb.Reason_CODE_BUFFER_WOULD_SHRINK)[0]
		}
	}
}

// borrowRoom plans an outdated host's pods into buffers' room, so that at a limit they need not be down while it
// is replaced. It returns nil unless the buffers can have all that room back once the host is gone.
func (r *review) borrowRoom(why pb.RemovalReason, h *state.Host) *move {
	if r.S.Buffers.Len() == 0 || podless(h) {
		return nil
	}
	hosts, destinations := []*state.Host{h}, r.running(true)
	m := r.ignoringBuffers(why, hosts, destinations)
	if m == nil || !r.FitsInStead(r.newMove(why, hosts).pods, destinations, hosts) {
		return nil
	}
	return m
}

// gather plans the room of a host that is kept only for buffers onto nodes that stay anyway. That evicts nothing,
// and leaves the host empty. If it cannot be done, gather records why the host stays and returns nil.
func (r *review) gather(h *state.Host) *move {
	const why = pb.RemovalReason_REMOVAL_REASON_EMPTY
	obstacles := r.obstacles(h, why)
	if r.recheck(obstacles); len(obstacles) == 0 {
		destinations := slices.DeleteFunc(slices.Clone(r.destinationsFor(h)), func(other *state.Host) bool { return other.Steered() || r.removable[other] })
		if m := r.fit(why, []*state.Host{h}, destinations); m != nil {
			m.gathers = true
			return m
		}
	}
	if outdated, _ := r.outdated(h); outdated == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
		r.keep(h, aboutBuffers(h, pb.Reason_CODE_BUFFER))
	}
	return nil
}

func (r *review) startGathering(m *move) {
	h := m.hosts[0]
	r.Add(&pb.Decision{
		Reasons: aboutBuffers(h, pb.Reason_CODE_BUFFER_FITS_ELSEWHERE),
		Kind:    &pb.Decision_Release{Release: &pb.Release{Host: h.Ref(), Counts: place.OwnedCounts(state.Pending, m.pods)}},
	})
	m.plan.Record(state.Pending, nil, nil)
	r.moved = true
}

// yieldShared is consolidate with buffers left out. It gives no reasons if the real pods have no place even so.
func (r *review) yieldShared(why pb.RemovalReason, hosts []*state.Host) (*move, []*pb.Reason) {
	m := r.ignoringBuffers(why, hosts, r.destinationsFor(hosts[0]))
	if m == nil {
		return nil, nil
	}
	for _, d := range r.BufferedOn(hosts) {
		m.yielded = append(m.yielded, &pb.Reason{Code: pb.Reason_CODE_BUFFER_YIELDS, Subject: d.Class.Buffer, Amount: int64(d.Count)})
	}
	if reasons := r.judge(m); reasons != nil {
		return nil, reasons
	}
	return m, nil
}

// yieldToPods removes the nodes that are kept only for buffers, and use up a limit at which real pods wait.
// Neither a buffer nor a move buys against that limit until those pods have their nodes.
func (r *review) yieldToPods() {
	const why = pb.RemovalReason_REMOVAL_REASON_EMPTY
	if r.S.Buffers.Len() == 0 {
		return
	}
	if r.squeeze = r.unsparing().Squeeze(); r.squeeze == nil {
		return
	}
	yielders := r.squeeze.Yielders(func(h *state.Host) bool {
		return candidate(h) && len(r.Blockers.Of(h, why)) == 0 && r.floorUnder(h) == nil && !r.InShiftedZone(h)
	})
	r.LeaveLimits(r.squeeze.Pools)
	r.unsparing().LeaveLimits(r.squeeze.Pools)
	for _, h := range yielders {
		reasons := aboutBuffers(h, pb.Reason_CODE_BUFFER_YIELDS)
		held := model.AddCauses(nil, 1, r.Suspended(), r.ledger.Refusal(h, why))
		if until := h.Memory.ConsolidateFromMs; until > r.NowMs {
			held = append(held, &pb.Reason{Code: pb.Reason_CODE_EARLIER_MOVE_FAILED, UntilMs: until})
		}
		if len(held) > 0 {
			r.Again(r.soonest(held))
			r.keep(h, append(reasons, held...))
		} else if !r.removable[h] {
			r.start(&move{why: why, hosts: []*state.Host{h}}, reasons)
			r.Fleet(h.Pool).Lose(h)
		}
	}
}
