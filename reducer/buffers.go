package reducer

import (
	"math"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// unreadMs is how long nodes are kept for a buffer of which it is not known how much room it needs.
	unreadMs = 5 * model.Minute
	// A node that turns out to be of no use within newNodeMs is a loss. Losses count for lossLifeMs.
	newNodeMs, lossLifeMs            = 30 * model.Minute, 2 * model.Hour
	firstBackOffMs, longestBackOffMs = 5 * model.Minute, 6 * model.Hour
)

// reviewBuffers follows a change to an object of some kind.
func (r reduction) reviewBuffers(changed pb.ObjectKind) {
	if changed != pb.ObjectKind_OBJECT_KIND_BUFFER && changed != pb.ObjectKind_OBJECT_KIND_BUFFER_SOURCE {
		return
	}
	before, hosts := r.AllBuffers(), r.BufferHosts()
	r.ReviewBuffers()
	r.Schedule(pb.Pass_STAGE_POOLS, poolSettleMs)
	for _, b := range r.AllBuffers() {
		if !b.Unread() {
			b.Memory.UnreadUntilMs = 0
		} else if b.Memory.UnreadUntilMs == 0 {
			b.Memory.UnreadUntilMs = r.NowMs + unreadMs
		}
		if b.Lacking() <= 0 {
			b.Memory.Shortfall, b.Memory.Proposed = nil, 0
		}
	}
	// Most events are the echo of a status that karp wrote.
	if slices.EqualFunc(before, r.AllBuffers(), sameDemand) {
		return
	}
	for _, old := range before {
		if b := r.Buffer(old.Spec.Name); b != nil && b.Source.GetTemplate().GetId() != old.Source.GetTemplate().GetId() {
			r.forgetLosses(b.Memory)
		}
	}
	for _, h := range hosts {
		r.bufferLeft(h)
	}
	r.Schedule(pb.Pass_STAGE_PROVISION, r.batchLeftMs())
	r.ease()
	r.resweepSoon()
}

// awaitBufferSources counts the wait for them from when decisions can be made.
func (r reduction) awaitBufferSources() {
	for _, m := range r.Memory.Buffers {
		if m.UnreadUntilMs != 0 {
			m.UnreadUntilMs = r.NowMs + unreadMs
		}
	}
}

func sameDemand(a, b *state.Buffer) bool {
	return a.Spec.Uid == b.Spec.Uid && a.Wanted == b.Wanted && a.Unread() == b.Unread() && a.Source.GetTemplate().GetId() == b.Source.GetTemplate().GetId()
}

// batchLeftMs is a delay for buffers' sake that neither cuts short nor draws out the batch of real pods.
func (r reduction) batchLeftMs() int64 {
	if r.Memory.BatchOpenedMs != 0 {
		return r.Settings.GetBatchMaxMs()
	}
	return r.Settings.GetBatchIdleMs()
}

// bufferLeft has consolidateAfter count from when a buffer stopped needing a node, as from the end of its last pod.
func (r reduction) bufferLeft(h *state.Host) {
	if !h.HoldsBuffer() && h.NonDaemonPods() == 0 && h.Initialized() {
		r.notePodEvent(h)
	}
}

// bufferPodsChanged follows a real pod that has come to a host, or left it.
func (r reduction) bufferPodsChanged(p *state.Pod, h *state.Host) {
	switch {
	case r.Buffers.Len() == 0:
	case r.Overrun(h) && r.Demand.Len() == 0:
		// Pods that bind in a burst get one refill.
		r.extendBatch()
	case r.Overrun(h):
		r.Schedule(pb.Pass_STAGE_PROVISION, r.batchLeftMs())
	case slices.ContainsFunc(r.AllBuffers(), func(b *state.Buffer) bool {
		return b.Wanted > 0 && (b.Lacking() > 0 || mindsOthers(b.Class.Template) || mindsOthers(p.Class.Template))
	}):
		r.Schedule(pb.Pass_STAGE_PROVISION, r.Settings.GetBatchMaxMs())
	}
}

// mindsOthers reports whether other pods can rule out a node that has room for a template's.
func mindsOthers(t *pb.PodTemplate) bool {
	return len(t.Spreads)+len(t.Affinities)+len(t.AntiAffinities)+len(t.HostPorts) > 0
}

// bufferHostChanged follows a change to a host, which may have cost a buffer its room or have some to offer.
func (r reduction) bufferHostChanged(h *state.Host) {
	if h.HoldsBuffer() || r.buffersLackRoom() {
		r.replanBuffers()
	}
}

func (r reduction) buffersLackRoom() bool {
	return r.Buffers.Len() > 0 && slices.ContainsFunc(r.AllBuffers(), func(b *state.Buffer) bool { return b.Lacking() > 0 })
}

func (r reduction) replanBuffers() {
	if r.Buffers.Len() > 0 {
		r.Schedule(pb.Pass_STAGE_PROVISION, r.batchLeftMs())
		r.Schedule(pb.Pass_STAGE_POOLS, poolSettleMs)
	}
}

// decideForBuffer applies a decision about buffers' room, and reports whether it was one.
func (r reduction) decideForBuffer(d *pb.Decision) bool {
	switch {
	case d.GetShortfall() != nil:
		if b := r.Buffer(d.GetShortfall().Buffer); b != nil {
			b.Memory.Shortfall = d.Reasons
		}
	case state.ForBuffers(d.GetReserve().GetCounts()):
		r.changeBufferRoom(d.GetReserve().Host, d.GetReserve().Counts, 1)
		r.landInSpareRoom(d.GetReserve().Counts)
	case state.ForBuffers(d.GetRelease().GetCounts()):
		r.releaseBufferRoom(d.GetRelease(), d.Reasons)
	default:
		r.followForBuffers(d)
		return false
	}
	r.Schedule(pb.Pass_STAGE_POOLS, poolSettleMs)
	r.resweep()
	return true
}

// followForBuffers notes what a decision that is about something else means to buffers.
func (r reduction) followForBuffers(d *pb.Decision) {
	switch {
	case r.Buffers.Len() == 0:
	case d.GetRelease() != nil && r.buffersLackRoom(), d.GetEndMove() != nil:
		r.replanBuffers()
	case d.GetRefuse() != nil:
		// A buffer may have to yield.
		r.resweep()
	case d.GetStartMove() != nil:
		// If the pods get no node after all, the buffer would buy one only to yield it again.
		for _, reason := range d.Reasons {
			if b := r.Buffer(reason.Subject); b != nil && reason.Code == pb.Reason_CODE_BUFFER_YIELDS {
				for _, h := range r.hostsOf(d.GetStartMove().Claims) {
					r.noteLoss(b.Memory, h)
				}
			}
		}
	}
}

func (r reduction) changeBufferRoom(ref *pb.HostRef, counts []*pb.PodCount, sign int) *state.Host {
	h := r.HostOf(ref)
	for _, c := range counts {
		if b := r.BufferOf(c); b != nil && h != nil {
			r.Nominate(h, c.Template, b.Owner(), sign*int(c.Count))
			b.Memory.Proposed = min(b.Memory.Proposed, int32(max(0, b.Lacking())))
		}
	}
	return h
}

func (r reduction) releaseBufferRoom(release *pb.Release, reasons []*pb.Reason) {
	h := r.changeBufferRoom(release.Host, release.Counts, -1)
	if h == nil || len(reasons) == 0 {
		return
	}
	unused := !h.HoldsBuffer() && h.NonDaemonPods() == 0 && len(h.Memory.Reserved) == 0
	// Neither says anything of the next node.
	chosen := r.ShiftReason(h.Offering, r.NowMs) != nil || h.Node.GetCordoned() && model.IsOperatorTool(h.Node.CordonedBy)
	switch code := reasons[0].Code; {
	case code == pb.Reason_CODE_RESERVATION_SURPLUS:
		r.bufferLeft(h)
	case code == pb.Reason_CODE_ROOM_GONE && h.Memory.ReceivedMs != 0 && r.NowMs <= h.Memory.ReceivedMs+r.Settings.GetBatchMaxMs()+podSettleMs:
		r.displaceBuffers(h, release.Counts)
	case code == pb.Reason_CODE_ROOM_GONE && unused && !chosen:
		for _, c := range release.Counts {
			if b := r.BufferOf(c); b != nil {
				r.noteLoss(b.Memory, h)
			}
		}
	}
}

// displaceBuffers follows evicted pods that have bound to buffers' room, whatever their move had planned. That move pays
// for the refill. The host counts as bought by it, or its pods could be moved on to the refill, and so on for ever.
func (r reduction) displaceBuffers(h *state.Host, counts []*pb.PodCount) {
	for _, move := range slices.Backward(r.Moves.Values()) {
		if move.CommittedMs != 0 && len(move.Plan.Pods) > 0 {
			for _, c := range counts {
				earlier := land(move, c.Template, math.MaxInt32)
				move.Unlanded = append(move.Unlanded, state.Pending.Count(c.Template, int(earlier+c.Count)))
			}
			break
		}
	}
	h.Memory.ConsolidatedMs = r.NowMs
}

// landInSpareRoom spares moves the refills that cost nothing.
func (r reduction) landInSpareRoom(counts []*pb.PodCount) {
	for _, c := range counts {
		left := c.Count
		for _, move := range r.Moves.All() {
			left -= land(move, c.Template, left)
		}
	}
}

// noteLoss has a buffer stop buying nodes that it cannot use. Nodes that were bought side by side are lost as one.
func (r reduction) noteLoss(m *pb.BufferMemory, h *state.Host) {
	if h.Spec() == nil || r.NowMs >= h.Memory.SeenMs+newNodeMs || h.Memory.SeenMs < m.RetryMs {
		return
	}
	if r.NowMs > m.RetryMs+lossLifeMs {
		m.Losses = 0
	}
	if m.Losses, m.RetryMs = m.Losses+1, r.NowMs; m.Losses > 1 {
		m.RetryMs += model.Doubling(firstBackOffMs, m.Losses-2, longestBackOffMs)
	}
}

// forgetLosses follows an edit, which may have mended the cause. Nor do the nodes from before it count.
func (r reduction) forgetLosses(m *pb.BufferMemory) { m.Losses, m.RetryMs = 0, r.NowMs }

// noteBufferProposal counts the pods that a shadow has proposed nodes for.
func (r reduction) noteBufferProposal(create *pb.CreateClaim) {
	for _, c := range create.GetClaim().GetReserved() {
		if b := r.BufferOf(c); b != nil && create.Move == 0 {
			b.Memory.Proposed = min(b.Memory.Proposed+c.Count, int32(max(0, b.Lacking())))
		}
	}
}

// bufferStatusWritten remembers the reasons behind the messages, which are not read back.
func (r reduction) bufferStatusWritten(update *pb.UpdateBuffer) {
	if b := r.Buffer(update.GetBuffer()); b != nil {
		b.Memory.Told = nil
		for _, condition := range update.Conditions {
			b.Memory.Told = append(b.Memory.Told, condition.Reasons...)
		}
	}
}
