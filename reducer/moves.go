package reducer

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// roomMadeMs is how long pods are not moved again for one workload. kube-scheduler may undo what a move has made room for.
const roomMadeMs = 6 * model.Hour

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
		var pods model.Table[uint64, int]
		for _, h := range r.hostsOf(move.Plan.Claims) {
			r.visit(h, 0)
			for _, p := range h.Pods() {
				if id := p.Class.Template.Id; p.Movable() {
					pods.Put(id, pods.Get(id)+1)
				}
			}
		}
		for template, n := range pods.All() {
			move.Unlanded = append(move.Unlanded, state.Pending.Count(template, n))
		}
		for _, h := range r.hostsOf(move.Plan.Replacements) {
			move.BoughtMicros += r.Cost(h)
		}
		for _, workload := range move.Plan.AwaitedBy {
			r.Memory.RoomsMade = append(r.Memory.RoomsMade, &pb.RoomMade{Workload: workload, UntilMs: r.NowMs + roomMadeMs})
		}
		r.beginRollStep(move)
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
	if r.Moves.Has(settle.Move) {
		r.dropMove(settle.Move)
		r.resweep()
	}
}

func (r reduction) dropMove(id uint64) {
	r.Moves.Delete(id)
	r.HandOver(state.RoomOwner{Move: id})
}

// addReplacement gives a move a claim, which may be one that its first plan did not have.
func (r reduction) addReplacement(id uint64, h *state.Host) {
	move, claim := r.Moves.Get(id), h.Spec()
	if move == nil {
		return
	}
	r.noteBoughtFor(h, move)
	if !slices.Contains(move.Plan.Replacements, claim.Name) {
		move.Plan = proto.CloneOf(move.Plan)
		move.Plan.Replacements = append(move.Plan.Replacements, claim.Name)
		move.Plan.AddedMicros += r.PlannedCost(claim)
	}
}

func (r reduction) noteBoughtFor(h *state.Host, move *pb.Move) {
	if move.Plan.Reason == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED {
		h.Memory.ConsolidatedMs = r.NowMs
	}
	h.Memory.MadeRoom = h.Memory.MadeRoom || move.Plan.Reason == pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM
}

// chargeMoves books a new claim's price, pod for pod, to the moves whose own pods it is for.
func (r reduction) chargeMoves(h *state.Host) {
	claim := h.Spec()
	var total int64
	left := make([]int32, len(claim.Reserved))
	for i, c := range claim.Reserved {
		total, left[i] = total+int64(c.Count), c.Count
	}
	for _, move := range r.Moves.All() {
		var moved int64
		for i, c := range claim.Reserved {
			n := land(move, c.Template, left[i])
			moved, left[i] = moved+int64(n), left[i]-n
		}
		if moved > 0 {
			move.ExtraMicros += r.PlannedCost(claim) * moved / total
			move.ExtraClaims = append(move.ExtraClaims, claim.Name)
			r.noteBoughtFor(h, move)
		}
	}
}

// noteLanding takes a pod that has bound for one that a move evicted, if any of its class is still to come.
func (r reduction) noteLanding(p *state.Pod, h *state.Host) {
	for _, move := range r.Moves.All() {
		if land(move, p.Class.Template.Id, 1) > 0 {
			h.Memory.ReceivedMs = r.NowMs
			return
		}
	}
}

// land takes up to n pods of a class off those that a move has yet to see placed, and returns how many.
func land(move *pb.Move, template uint64, n int32) int32 {
	i := slices.IndexFunc(move.Unlanded, func(c *pb.PodCount) bool { return c.Template == template })
	if i < 0 {
		return 0
	}
	n = min(n, move.Unlanded[i].Count)
	if move.Unlanded[i].Count -= n; move.Unlanded[i].Count == 0 {
		move.Unlanded = slices.Delete(move.Unlanded, i, i+1)
	}
	return n
}

func (r reduction) movesPods() bool {
	return slices.ContainsFunc(r.Moves.Values(), func(move *pb.Move) bool { return move.CommittedMs != 0 && len(move.Plan.Pods) > 0 })
}
