package disrupt

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// move is some hosts to remove, and where their pods would go.
type move struct {
	why   pb.RemovalReason
	hosts []*state.Host
	// pods includes those of buffers that have room on the hosts.
	pods []place.Demand
	// plan is nil where there are no pods.
	plan  *place.Plan
	nodes []place.NewNode
	// wish is why the move is made although it saves nothing.
	wish            *pb.Reason
	terminatesFirst bool
	// gathers means that only buffers' room moves, and the host is left to go as empty.
	gathers bool
	// yielded names the buffers whose room the plan gives up.
	yielded []*pb.Reason
	// awaitedBy is the pending pods that the plan has a place for too.
	awaitedBy []*state.PodClass
}

// newMove counts the pods that would have to move.
func (r *review) newMove(why pb.RemovalReason, hosts []*state.Host) *move {
	m := &move{why: why, hosts: hosts}
	m.pods = place.DemandsOf(hosts, func(class *state.PodClass) bool { return !eviction.Eventual(why) || !r.Blockers.Stuck(class) })
	m.pods = append(m.pods, r.BufferedOn(hosts)...)
	r.work += 20 * trialWork
	for _, d := range m.pods {
		r.work += int64(d.Count * trialWork)
	}
	return m
}

// fit plans a move's pods onto the destinations alone, or returns nil.
func (r *review) fit(why pb.RemovalReason, hosts, destinations []*state.Host) *move {
	m := r.newMove(why, hosts)
	if len(m.pods) == 0 {
		return m
	}
	defer r.countEffort(r.Effort)
	if m.plan = r.Fit(m.pods, destinations, hosts); len(m.plan.Unplaced()) > 0 {
		return nil
	}
	return m
}

// try plans a move's pods onto the destinations and new nodes. If some have no place, it says why.
func (r *review) try(why pb.RemovalReason, hosts, destinations []*state.Host) (*move, []*pb.Reason) {
	m := r.newMove(why, hosts)
	if len(m.pods) == 0 {
		return m, nil
	}
	defer r.countEffort(r.Effort)
	m.plan = r.Place(m.pods, destinations, hosts)
	if len(m.plan.Unplaced())+len(m.purchases()) > 0 && slices.ContainsFunc(m.pods, spreadsByHost) {
		if fitted := r.fit(why, hosts, destinations); fitted != nil {
			return fitted, nil
		}
	}
	placed, noPlace := m.ifPlaced()
	if placed == nil {
		r.blameBuffer(m, destinations, noPlace)
	}
	return placed, noPlace
}

// ifPlaced returns the move if all the pods of its plan have a place, and otherwise why not.
func (m *move) ifPlaced() (*move, []*pb.Reason) {
	unplaced := m.plan.Unplaced()
	if len(unplaced) == 0 {
		return m, nil
	}
	class := unplaced[0].Class
	reason := &pb.Reason{Code: pb.Reason_CODE_PODS_HAVE_NO_PLACE, Subject: class.Owner()}
	if unplaced[0].ForBuffer() {
		reason = &pb.Reason{Code: pb.Reason_CODE_BUFFER_WOULD_SHRINK, Subject: class.Buffer}
	}
	return nil, append([]*pb.Reason{reason}, model.Decisive(m.plan.WhyUnplaced(class))...)
}

// spreadsByHost is true of pods that have more room where no node is added.
func spreadsByHost(d place.Demand) bool {
	return slices.ContainsFunc(d.Class.Template.Spreads, func(s *pb.Spread) bool { return s.TopologyKey == model.LabelHostname })
}

func (r *review) countEffort(before int64) { r.work += (r.Effort - before) / effortPerWork }

func (r *review) priceOf(hosts []*state.Host) int64 {
	var micros int64
	for _, h := range hosts {
		micros += r.S.Cost(h)
	}
	return micros
}

// start records a move, its replacements and the room that it counts on elsewhere.
func (r *review) start(m *move, reasons []*pb.Reason) {
	if m.gathers {
		r.startGathering(m)
		return
	}
	if r.shadow() && !r.propose(m) {
		return
	}
	// A proposal leaves the cluster and its budgets as they are, so the slice goes on.
	r.moved = !r.shadow()
	owner := state.RoomOwner{Move: r.NextSeq()}
	start := &pb.StartMove{Reason: m.why, RemovedMicros: r.priceOf(m.hosts), Pods: place.Counts(state.Pending, place.RealPods(m.pods)), TerminatesFirst: m.terminatesFirst}
	if m.wish != nil {
		reasons, start.ReturnsTo = append(reasons, m.wish), m.returnsTo()
	}
	r.Add(&pb.Decision{Reasons: append(reasons, m.yielded...), Kind: &pb.Decision_StartMove{StartMove: start}})
	pods := place.PodQueues{}
	for _, h := range m.hosts {
		if r.moved {
			r.ledger.Spend(h)
		}
		start.Claims = append(start.Claims, h.Claim.Name)
		for _, p := range slices.DeleteFunc(slices.Clone(h.Pods()), func(p *state.Pod) bool { return !p.Movable() }) {
			pods[p.Class] = append(pods[p.Class], p)
		}
	}
	if m.plan == nil {
		return
	}
	for _, class := range m.awaitedBy {
		start.AwaitedBy, pods[class] = append(start.AwaitedBy, class.Template.Workload), append(pods[class], class.WaitingPods()...)
	}
	m.plan.Record(owner, m.nodes, pods)
	for _, node := range m.nodes {
		start.Replacements = append(start.Replacements, node.Create.Claim.Name)
		start.AddedMicros += r.S.PlannedCost(node.Create.Claim)
	}
}
