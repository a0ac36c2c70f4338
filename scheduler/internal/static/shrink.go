package static

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/drift"
)

// tier is the first thing that decides which nodes go. The lowest do.
type tier int

const (
	unlaunched tier = iota
	idle
	busy
	protected
	shifted
)

type candidate struct {
	*state.Host
	tier tier
	cost int64
}

// shrink deletes claims whatever the budgets say. Their drains are ordinary ones.
func (p *Pool) shrink() {
	if p.Suspended() != nil || p.callOffMoves() {
		return
	}
	// A claim that is only asked for may never come to be, so none that exists goes in its place.
	if slices.ContainsFunc(p.replicas, func(h *state.Host) bool { return h.Claim == nil }) {
		p.Again(p.NowMs + busyMs)
		return
	}
	zones := p.countZones(nil)
	order := func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(a.tier, b.tier),
			before(!a.TakesPods(), !b.TakesPods()),
			before(!a.InReservation(), !b.InReservation()),
			cmp.Compare(zones[b.Offering.GetZone()], zones[a.Offering.GetZone()]),
			cmp.Compare(a.cost, b.cost),
			before(a.Drifted(), b.Drifted()),
			state.HostsByOrder(b.Host, a.Host),
		)
	}
	var byZone model.Table[string, []candidate]
	for _, h := range p.replicas {
		zone := h.Offering.GetZone()
		byZone.Put(zone, append(byZone.Get(zone), candidate{h, p.tierOf(h), p.costOf(h)}))
	}
	for _, queue := range byZone.All() {
		slices.SortFunc(queue, order)
	}
	for range -p.missing() {
		queue := slices.MinFunc(byZone.Values(), func(a, b []candidate) int { return order(a[0], b[0]) })
		zone := queue[0].Offering.GetZone()
		if byZone.Put(zone, queue[1:]); len(queue) == 1 {
			byZone.Delete(zone)
		}
		zones[zone]--
		p.remove(queue[0].Host)
	}
}

// callOffMoves ends the replacements that have not begun to drain, so that the choice is among all of the pool's nodes.
func (p *Pool) callOffMoves() (waits bool) {
	for _, h := range p.replicas {
		move := p.S.Moves.Get(h.Memory.Move)
		if waits = waits || move != nil; move != nil && move.CommittedMs == 0 {
			p.Add(&pb.Decision{Reasons: []*pb.Reason{p.reason()}, Kind: &pb.Decision_EndMove{EndMove: &pb.EndMove{Move: move.Id}}})
		}
	}
	return waits
}

func (p *Pool) tierOf(h *state.Host) tier {
	switch {
	case !h.Launched():
		return unlaunched
	case p.S.ShiftReason(h.Offering, p.NowMs) != nil:
		return shifted
	case slices.ContainsFunc(h.Pods(), func(pod *state.Pod) bool { return p.Blockers.DoNotDisrupt(pod) != nil }):
		return protected
	case h.NonDaemonPods() > 0:
		return busy
	default:
		return idle
	}
}

// costOf weighs the eviction of a host's pods, in thousandths, by the share of its lifetime that is left.
func (p *Pool) costOf(h *state.Host) (cost int64) {
	for _, pod := range h.Pods() {
		if pod.Movable() {
			cost += eviction.Cost(pod.Class)
		}
	}
	left := int64(1000)
	if expiryMs := drift.ExpiryMs(h.Claim); expiryMs != 0 {
		left = min(left, 1000*max(0, expiryMs-p.NowMs)/h.Claim.ExpireAfterMs)
	}
	return cost * left
}

func (p *Pool) remove(h *state.Host) {
	const why = pb.RemovalReason_REMOVAL_REASON_SCALED_DOWN
	d := &pb.Decision{Reasons: []*pb.Reason{p.reason()}}
	switch {
	case p.shadow() && h.Memory.ProposedRemoval == why && model.RemovalProposed(h.Memory.Kept):
		return
	case p.shadow():
		d.Kind = &pb.Decision_StartMove{StartMove: &pb.StartMove{Reason: why, Claims: []string{h.Claim.Name}, RemovedMicros: p.S.Cost(h)}}
	case h.Busy():
		p.Again(p.NowMs + busyMs)
		return
	default:
		d.Kind = &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: h.Spec().Name, Uid: h.Spec().Uid, Reason: why}}
	}
	p.Add(d)
}
