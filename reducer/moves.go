package reducer

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

func (r reduction) startMove(plan *pb.StartMove) {
	id := r.Seq
	r.Moves.Put(id, &pb.Move{Id: id, Plan: plan, StartedMs: r.NowMs})
	for _, h := range r.hostsOf(plan.Claims) {
		r.editHost(h, func() { h.Memory.Move, h.Memory.CordonedMs, h.Memory.Kept = id, 0, nil })
	}
}

func (r reduction) commitMove(commit *pb.CommitMove) {
	if move := r.Moves.Get(commit.Move); move != nil {
		move.CommittedMs = r.NowMs
		for _, h := range r.hostsOf(move.Plan.Claims) {
			r.visit(h, 0)
		}
	}
}

func (r reduction) endMove(end *pb.EndMove) {
	move := r.Moves.Get(end.Move)
	if move == nil {
		return
	}
	r.dropMove(end.Move)
	for _, h := range r.hostsOf(move.Plan.Claims) {
		m := h.Memory
		r.editHost(h, func() { m.Move, m.CordonedMs, m.ConsolidateFromMs = 0, 0, end.RetryMs })
		m.FailedMoves++
	}
	// The room held for its pods elsewhere can now lapse.
	for _, h := range r.Nominating.All() {
		r.visit(h, 0)
	}
}

func (r reduction) settleMove(settle *pb.SettleMove) {
	move := r.Moves.Get(settle.Move)
	if move == nil {
		return
	}
	r.dropMove(settle.Move)
	for _, h := range r.hostsOf(slices.Concat(move.Plan.Replacements, move.ExtraClaims)) {
		h.Memory.FrozenUntilMs = max(h.Memory.FrozenUntilMs, settle.RetryMs)
	}
	r.resweep()
}

func (r reduction) dropMove(id uint64) {
	r.Moves.Delete(id)
	r.HandOver(state.RoomOwner{Move: id})
}

// chargeMoves books a new claim's price, pod for pod, to the moves that displaced its pods.
func (r reduction) chargeMoves(claim *pb.Claim) {
	var total int64
	for _, c := range claim.Reserved {
		total += int64(c.Count)
	}
	left := slices.Clone(claim.Reserved)
	for _, move := range r.Moves.All() {
		if move.CommittedMs == 0 || total <= 0 {
			continue
		}
		var moved int64
		left = slices.DeleteFunc(left, func(c *pb.PodCount) bool {
			i := slices.IndexFunc(move.Plan.Pods, func(m *pb.PodCount) bool { return m.Template == c.Template })
			if i >= 0 {
				moved += int64(min(c.Count, move.Plan.Pods[i].Count))
			}
			return i >= 0
		})
		if moved > 0 {
			move.ExtraMicros += claim.GetPlanned().GetPriceMicros() * moved / total
			move.ExtraClaims = append(move.ExtraClaims, claim.Name)
		}
	}
}
