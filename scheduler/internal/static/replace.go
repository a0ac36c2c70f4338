package static

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// spareMs is how long after its creation a claim can be taken for a replacement that has lost its move.
const spareMs = 10 * model.Minute

// setSparesAside finds, among the claims that a pool has too many, those that were made for its drifted nodes: by
// Karpenter, by an earlier leader, or for a move that was called off. They are paid for, so they wait to be used.
func (p *Pool) setSparesAside() {
	var drifted, sinceMs int64
	for _, h := range p.replicas {
		if h.Drifted() && len(p.S.Moves.Get(h.Memory.Move).GetPlan().GetReplacements()) == 0 {
			drifted, sinceMs = drifted+1, model.Earliest(sinceMs, model.FindCondition(h.Claim.Conditions, model.ConditionDrifted).SinceMs)
		}
	}
	most := min(-p.missing(), drifted)
	for _, h := range slices.Backward(p.replicas) {
		createdMs := h.Claim.GetCreatedMs()
		if int64(len(p.spares)) < most && !h.Drifted() && createdMs >= sinceMs && createdMs+spareMs > p.NowMs && h.Memory.SeenMs > p.memory.GetScaledDownMs() {
			p.spares = append(p.spares, h)
		}
	}
	p.replicas = slices.DeleteFunc(p.replicas, func(h *state.Host) bool { return slices.Contains(p.spares, h) })
}

// sparesTaken counts the moves that rely on a spare.
func (p *Pool) sparesTaken() int {
	return int(count(p.replicas, func(h *state.Host) bool {
		move := p.S.Moves.Get(h.Memory.Move)
		return move != nil && len(move.Plan.Replacements) == 0
	}))
}

// HasSpareFor reports whether a node is ready to take a drifted host's place.
func (p *Pool) HasSpareFor(h *state.Host) bool {
	return h.Drifted() && p.missing() == 0 && int(count(p.spares, (*state.Host).TakesPods)) > p.sparesTaken()
}

// Replace plans the node that takes a host's place, or says why there is none for now.
func (p *Pool) Replace(h *state.Host) (*place.Replicas, []*pb.Reason) {
	if halted := p.halted(); halted != nil {
		return nil, halted
	}
	plan := p.NewReplicas(p.market, h)
	choices, reasons := plan.Choices()
	if p.missing() < 0 || len(p.spares) > p.sparesTaken() || p.missing() > 0 && !choices.Empty() {
		return nil, []*pb.Reason{p.reason()}
	} else if choices.Empty() {
		return nil, reasons
	}
	zone := h.Offering.GetZone()
	if own := p.market.Meeting(model.In(model.LabelZone, zone)); choices.Meets(own) && slices.ContainsFunc(h.Pods(), hasVolume) {
		choices.Intersect(own)
	}
	plan.Add(p.pick(choices, p.countZones(h), zone), p.reason())
	return plan, nil
}

// IntoSlot plans the node in a reservation that takes a paid host's place. With none, it may say what stands in the way.
func (p *Pool) IntoSlot(h *state.Host) (*place.Replicas, []*pb.Reason) {
	if halted := p.halted(); halted != nil || p.missing() != 0 {
		return nil, halted
	}
	plan := p.NewReplicas(p.market, h)
	choices, reasons := plan.Choices()
	if choices.Empty() {
		return nil, reasons
	}
	if choices.Intersect(plan.SlotsFor(h)); choices.Empty() {
		return nil, reasons
	}
	plan.Add(p.pick(choices, p.countZones(h), h.Offering.GetZone()), p.reason())
	return plan, nil
}

// halted returns why the pool launches nothing for now, or nil.
func (p *Pool) halted() []*pb.Reason {
	if backOff := p.backOff(); backOff != nil && p.market.Unready == nil {
		return []*pb.Reason{backOff}
	}
	return p.market.Unready
}

func hasVolume(pod *state.Pod) bool { return pod.Movable() && len(pod.Class.Template.VolumeClaims) > 0 }

// FitsInStead reports whether a node could be launched once a host is gone.
func (p *Pool) FitsInStead(h *state.Host) bool {
	plan := p.NewReplicas(p.market, h)
	plan.Refund(h)
	choices, _ := plan.Choices()
	return !choices.Empty()
}
