// Package provision gives every waiting pod a place, or a reason why it has none.
package provision

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/guard"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/static"
)

// Decide plans the pods that have no room nominated, and after them those of buffers.
func Decide(ps *pass.Pass) {
	// Static pools go first, so that pods count on their nodes.
	if static.Scale(ps) {
		ps.Again(ps.NowMs)
		return
	}
	if placePods(ps); ps.S.Buffers.Len() > 0 {
		keepBuffers(ps)
	}
}

func placePods(ps *pass.Pass) {
	demands := uncovered(ps)
	if len(demands) == 0 {
		recordRefusals(ps, nil)
		return
	}
	if releaseSurplus(ps) || releaseOvertaken(ps, demands) {
		ps.Again(ps.NowMs)
		return
	}
	plan := place.NewView(ps).Place(demands, hostsWithRoom(ps, demands), nil).Hedged(demands)
	buyAhead(ps, plan)
	nodes := plan.NewNodes(place.Latitude{Types: place.MaxTypes})
	plan.Record(state.Pending, nodes, podsOf(demands))
	guard.NoteReturns(ps, nodes)
	recordRefusals(ps, plan)
}

// buyAhead sizes the plan's new nodes for their pools, and not only for the pods of the moment.
func buyAhead(ps *pass.Pass, plan *place.Plan) {
	if len(plan.Purchases()) == 0 {
		return
	}
	for _, pool := range ps.Pools() {
		plan.Enlarge(pool, plan.Fleet(pool.Spec.Name).Stock(plan.NewestPodMs(pool)))
	}
}

// uncovered leaves out the pods that a drain will not evict. Those of a move are its own to place.
func uncovered(ps *pass.Pass) []place.Demand {
	classes := ps.S.Demand.Values()
	slices.SortFunc(classes, state.ByOrder)
	var demands []place.Demand
	for _, class := range classes {
		waiting := class.Demand(state.Pending)
		if class.Displaced > 0 && ps.Blockers.Stuck(class) {
			waiting = class.Unschedulable
		}
		if n := waiting - ps.S.PendingRoom(class); n > 0 {
			demands = append(demands, place.Demand{Class: class, Count: n})
		}
	}
	return demands
}

// releaseSurplus frees the room held for more pods than can still come. It is left until other
// pods need room, so that a pod that is being recreated inherits its predecessor's.
func releaseSurplus(ps *pass.Pass) bool {
	hosts := ps.S.Nominating.Values()
	slices.SortFunc(hosts, state.HostsByOrder)
	type holding struct {
		template uint64
		owner    state.RoomOwner
	}
	released, releasedBy := map[uint64]int{}, map[holding]int{}
	for _, h := range slices.Backward(hosts) {
		var counts []*pb.PodCount
		for _, r := range h.Memory.Reserved {
			owner, n := state.OwnerOf(r), int(r.Count)
			if class := ps.S.PodClasses.Get(r.Template); class != nil {
				coming := len(class.Unbound) - class.Unschedulable + class.Demand(state.Pending)
				n = min(n, ps.S.PendingRoom(class)-coming-released[r.Template])
				if owner != state.Pending {
					n = min(n, -ps.S.Lacking(class, owner)-releasedBy[holding{r.Template, owner}])
				}
			}
			if n > 0 {
				released[r.Template] += n
				releasedBy[holding{r.Template, owner}] += n
				counts = append(counts, owner.Count(r.Template, n))
			}
		}
		if len(counts) > 0 {
			release(ps, h, counts, pb.Reason_CODE_RESERVATION_SURPLUS)
		}
	}
	return len(released) > 0
}

// releaseOvertaken frees the room that a class with topology rules has not used on running nodes,
// once some of its pods need a new plan. They have bound elsewhere than planned, so the old plan's
// counts by domain no longer hold.
func releaseOvertaken(ps *pass.Pass, demands []place.Demand) bool {
	var overtaken model.Table[*state.Host, []*pb.PodCount]
	for _, d := range demands {
		template := d.Class.Template
		if len(template.Spreads)+len(template.Affinities) == 0 || d.Class.Displaced > 0 || ps.S.Refusals.Has(template.Id) {
			continue
		}
		for _, h := range ps.S.Nomination(template.Id).Hosts {
			if !h.Initialized() || h.Memory.PodEventMs < h.Memory.ReservedMs || h.Memory.ReservedMs >= ps.NowMs {
				continue
			}
			for _, r := range h.Memory.Reserved {
				if r.Template == template.Id {
					overtaken.Put(h, append(overtaken.Get(h), proto.CloneOf(r)))
				}
			}
		}
	}
	for h, counts := range overtaken.All() {
		release(ps, h, counts, pb.Reason_CODE_ROOM_GONE)
	}
	return overtaken.Len() > 0
}

func release(ps *pass.Pass, h *state.Host, counts []*pb.PodCount, why pb.Reason_Code) {
	ps.Add(&pb.Decision{
		Reasons: []*pb.Reason{{Code: why}},
		Kind:    &pb.Decision_Release{Release: &pb.Release{Host: h.Ref(), Counts: counts}},
	})
}

// hostsWithRoom returns the hosts that could take the smallest pod, those that are running first.
func hostsWithRoom(ps *pass.Pass, demands []place.Demand) []*state.Host {
	least := demands[0].Class.Requests.Standard()
	for _, d := range demands {
		least = least.Min(d.Class.Requests)
	}
	var running, steered, starting []*state.Host
	for _, h := range ps.S.Hosts.All() {
		switch {
		case !h.Open || !h.Free.Holds(least):
		case !h.Initialized():
			if at := ps.StallMs(h); at == 0 || ps.NowMs < at {
				starting = append(starting, h)
			}
		case h.Ready() && h.Steered():
			steered = append(steered, h)
		case h.Ready():
			running = append(running, h)
		}
	}
	return slices.Concat(running, steered, starting)
}

// podsOf takes nominated room to cover a class's oldest waiting pods.
func podsOf(demands []place.Demand) place.PodQueues {
	queues := make(place.PodQueues, len(demands))
	for _, d := range demands {
		pods := slices.DeleteFunc(d.Class.WaitingPods(), func(p *state.Pod) bool { return p.NeedsRoomFor() != state.Pending })
		if d.Count <= d.Class.Unschedulable {
			pods = pods[:d.Class.Unschedulable]
		}
		queues[d.Class] = pods[len(pods)-d.Count:]
	}
	return queues
}

// retryAfter has the stage run again when a reason for having no place ends by itself.
func retryAfter(ps *pass.Pass, reasons []*pb.Reason) {
	for _, reason := range reasons {
		ps.Again(reason.UntilMs)
		if reason.Code == pb.Reason_CODE_SEARCH_BOUND {
			ps.Again(ps.NowMs + max(model.Second, ps.S.Settings.BatchMaxMs))
		}
	}
}

// recordRefusals logs a class's reasons when they change, and the end of each refusal.
func recordRefusals(ps *pass.Pass, plan *place.Plan) {
	refused := map[uint64]bool{}
	var unplaced []place.Demand
	if plan != nil {
		unplaced = plan.Unplaced()
	}
	for _, d := range unplaced {
		id, reasons := d.Class.Template.Id, plan.WhyUnplaced(d.Class)
		refused[id] = true
		retryAfter(ps, reasons)
		if ps.Changed(ps.S.Refusals.Get(id).GetReasons(), reasons) {
			ps.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: id, Count: int32(d.Count)}}})
		}
	}
	for id := range ps.S.Refusals.All() {
		if !refused[id] {
			ps.Add(&pb.Decision{Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: id}}})
		}
	}
}
