package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// PodQueues names the pods behind a plan's counts. Each class has at least as many as were planned.
type PodQueues map[*state.PodClass][]*state.Pod

func (q PodQueues) take(demands []Demand) []uint64 {
	var ids []uint64
	for _, d := range demands {
		if d.ForBuffer() {
			continue
		}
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
	// Nothing is held for a move that is only proposed, and the proposal names its pods.
	onPaper := owner != state.Pending && p.S.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW
	for h, s := range p.slots.All() {
		if onPaper || len(s.placements) == 0 {
			pods.take(s.demands())
			continue
		}
		all := s.demands()
		for _, demands := range [...][]Demand{RealPods(all), slices.DeleteFunc(all, func(d Demand) bool { return !d.ForBuffer() })} {
			if ids := pods.take(demands); len(demands) > 0 && !repeats(owner, ids, p.S.Memory.ProposedRoom) {
				p.Add(&pb.Decision{Kind: &pb.Decision_Reserve{Reserve: &pb.Reserve{Host: h.Ref(), Counts: OwnedCounts(owner, demands), Pods: ids}}})
			}
		}
	}
	for _, node := range nodes {
		if node.Create.Pods = pods.take(node.Pods); repeats(owner, node.Create.Pods, p.S.Memory.ProposedClaim) {
			continue
		}
		node.Create.Claim.Name = p.ClaimName(node.Create.Claim.Pool, p.NextSeq())
		node.Create.Move, node.Create.Claim.Reserved = owner.Move, OwnedCounts(owner, node.Pods)
		for _, d := range node.Pods {
			if d.ForBuffer() {
				node.Reasons = append(node.Reasons, &pb.Reason{Code: pb.Reason_CODE_BUFFER, Subject: d.Class.Buffer, Amount: int64(d.Count)})
			}
		}
		p.Add(&pb.Decision{Reasons: node.Reasons, Kind: &pb.Decision_CreateClaim{CreateClaim: node.Create}})
	}
}

// OwnedCounts gives room in the log's form. That of a buffer's pods is the buffer's, whoever has planned it.
func OwnedCounts(owner state.RoomOwner, demands []Demand) []*pb.PodCount {
	counts := Counts(owner, demands)
	for i, d := range demands {
		if d.ForBuffer() {
			counts[i] = state.RoomOwner{Buffer: d.Class.Buffer}.Count(d.Class.Template.Id, d.Count)
		}
	}
	return counts
}

// repeats reports whether a shadow has proposed the like for each of some pending pods.
func repeats(owner state.RoomOwner, pods, proposed []uint64) bool {
	return owner == state.Pending && len(pods) > 0 && !slices.ContainsFunc(pods, func(id uint64) bool {
		_, found := slices.BinarySearch(proposed, id)
		return !found
	})
}

// PodsOf picks as many of a host's pods as some demands count.
func PodsOf(demands []Demand, h *state.Host) (pods []*state.Pod) {
	left := map[*state.PodClass]int{}
	for _, d := range demands {
		left[d.Class] = d.Count
	}
	for _, p := range h.Pods() {
		if p.Movable() && left[p.Class] > 0 {
			pods = append(pods, p)
			left[p.Class]--
		}
	}
	return pods
}

// DemandsOf counts the pods of some hosts that would need another place, if they pass a test.
func DemandsOf(hosts []*state.Host, test func(*state.PodClass) bool) []Demand {
	var counts model.Table[*state.PodClass, int]
	for _, h := range hosts {
		for _, p := range h.Pods() {
			if p.Movable() && test(p.Class) {
				counts.Put(p.Class, counts.Get(p.Class)+1)
			}
		}
	}
	var demands []Demand
	for class, n := range counts.All() {
		demands = append(demands, Demand{class, n})
	}
	return demands
}
