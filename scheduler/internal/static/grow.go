package static

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// mostUnlaunched bounds the claims of a pool that wait for an instance, however many replicas it asks for.
const mostUnlaunched = 500

func (p *Pool) grow() {
	// A claim that is quarantined may be one of the missing.
	if p.market.Unready != nil || !p.S.SeesAllMachines() {
		return
	}
	if backOff := p.backOff(); backOff != nil {
		p.Again(backOff.UntilMs)
		return
	}
	wanted := min(p.missing(), mostUnlaunched-count(p.staying, func(h *state.Host) bool { return !h.Launched() }))
	if state.StaticProbing(p.memory) {
		wanted = 1
	}
	plan, zones := p.NewReplicas(p.market), p.countZones(nil)
	for i := range wanted {
		// A node that is leaving may have pods whose volumes are in its zone.
		var vacated string
		if i < int64(len(p.leaving)) {
			vacated = p.leaving[len(p.leaving)-1-int(i)].Offering.GetZone()
		}
		choices, reasons := plan.Choices()
		if choices.Empty() {
			p.retry(reasons)
			break
		}
		plan.Add(p.pick(choices, zones, vacated), p.reason())
	}
	nodes := plan.Nodes()
	plan.Record(state.Pending, nodes[min(int64(len(nodes)), p.memory.GetProposedClaims()):], nil)
}

func (p *Pool) retry(reasons []*pb.Reason) {
	p.Again(p.NowMs + retryMs)
	for _, reason := range reasons {
		p.Again(reason.UntilMs)
	}
}

// backOff returns why the pool makes no claim for now, or nil.
func (p *Pool) backOff() *pb.Reason {
	reason := p.failures()
	switch {
	case reason == nil || reason.UntilMs > p.NowMs:
		return reason
	case state.StaticProbing(p.memory) && slices.ContainsFunc(p.staying, func(h *state.Host) bool { return !h.Initialized() && !p.stalled(h) }):
		reason.UntilMs = 0
		return reason
	default:
		return nil
	}
}

// stalled is true of a node that is kept for its pods although it will not initialize.
func (p *Pool) stalled(h *state.Host) bool { return h.Ready() && h.NonDaemonPods() > 0 }

func (p *Pool) failures() *pb.Reason {
	if p.memory.GetFailedRounds() == 0 {
		return nil
	}
	return &pb.Reason{Code: pb.Reason_CODE_STATIC_BACK_OFF, Pool: p.spec.Name, Amount: int64(p.memory.FailedRounds), UntilMs: state.StaticRetryMs(p.memory)}
}

// Unready returns whether fewer nodes are ready than the pool asks for, and what stands in the way beside time.
func (p *Pool) Unready() (short bool, reasons []*pb.Reason) {
	if count(p.replicas, (*state.Host).Initialized) >= p.spec.GetReplicas() {
		return false, nil
	}
	if p.market.Unready != nil {
		return true, p.market.Unready
	}
	if failures := p.failures(); failures != nil {
		reasons = append(reasons, failures)
	}
	if choices, against := p.NewReplicas(p.market).Choices(); p.missing() > 0 && choices.Empty() {
		reasons = append(reasons, against...)
	}
	return true, reasons
}
