package place

import (
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// PodQueues names the pods behind a plan's counts. Each class has at least as many as were planned.
type PodQueues map[*state.PodClass][]*state.Pod

func (q PodQueues) take(demands []Demand) []uint64 {
	var ids []uint64
	for _, d := range demands {
		pods := q[d.Class]
		for _, p := range pods[:d.Count] {
			ids = append(ids, p.ID)
		}
		q[d.Class] = pods[d.Count:]
	}
	return ids
}

// Record makes the plan's decisions: room nominated on hosts, and a named claim for each new node.
func (p *Plan) Record(owner state.RoomOwner, nodes []NewNode, pods PodQueues) {
	for h, s := range p.slots.All() {
		if demands := s.demands(); len(demands) > 0 {
			p.Add(&pb.Decision{Kind: &pb.Decision_Reserve{Reserve: &pb.Reserve{Host: h.Ref(), Counts: Counts(owner, demands), Pods: pods.take(demands)}}})
		}
	}
	for _, node := range nodes {
		node.Create.Claim.Name = p.ClaimName(node.Create.Claim.Pool, p.NextSeq())
		node.Create.Move, node.Create.Claim.Reserved = owner.Move, Counts(owner, node.Pods)
		node.Create.Pods = pods.take(node.Pods)
		p.Add(&pb.Decision{Reasons: node.Reasons, Kind: &pb.Decision_CreateClaim{CreateClaim: node.Create}})
	}
}
