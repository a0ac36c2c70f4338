// Package provision gives every waiting pod a place, or a reason why it has none.
package provision

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/guard"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/turn"
)

// Decide plans the pods that no reservation covers.
func Decide(t *turn.Turn) {
	demands := uncovered(t)
	if len(demands) == 0 {
		recordRefusals(t, nil)
		return
	}
	if releaseSurplus(t) || releaseOvertaken(t, demands) {
		t.Again(t.NowMs)
		return
	}
	plan := place.NewView(t).Place(demands, hostsWithRoom(t, demands), nil)
	nodes := plan.NewNodes(place.Latitude{Types: place.MaxTypes})
	plan.Record(nodes, podsOf(demands))
	guard.NoteReturns(t, nodes)
	recordRefusals(t, plan)
}

// uncovered leaves out pods whose move may be called off, and those that a drain will not evict.
func uncovered(t *turn.Turn) []place.Demand {
	classes := t.S.Demand.Values()
	slices.SortFunc(classes, state.ByOrder)
	var demands []place.Demand
	for _, class := range classes {
		waiting, tentative := class.Waiting(), class.Tentative
		if class.Displaced > 0 && t.Shields.Stuck(class) {
			waiting, tentative = class.Unschedulable, 0
		}
		if n := waiting - max(tentative, t.S.Reservation(class.Template.Id).Count); n > 0 {
			demands = append(demands, place.Demand{Class: class, Count: n})
		}
	}
	return demands
}

// releaseSurplus frees the room held for more pods than can still come. It is left until other
// pods need room, so that a pod that is being recreated inherits its predecessor's.
func releaseSurplus(t *turn.Turn) bool {
	hosts := t.S.Reserving.Values()
	slices.SortFunc(hosts, state.HostsByOrder)
	released := map[uint64]int{}
	for _, h := range slices.Backward(hosts) {
		var counts []*pb.PodCount
		for _, r := range h.Memory.Reserved {
			surplus := t.S.Reservation(r.Template).Count - released[r.Template]
			if class := t.S.Classes.Get(r.Template); class != nil {
				surplus -= len(class.Unbound) + class.Displaced
			}
			if n := min(surplus, int(r.Count)); n > 0 {
				released[r.Template] += n
				counts = append(counts, &pb.PodCount{Template: r.Template, Count: int32(n)})
			}
		}
		if len(counts) > 0 {
			release(t, h, counts, pb.Reason_CODE_RESERVATION_SURPLUS)
		}
	}
	return len(released) > 0
}

// releaseOvertaken frees the room that a class with topology rules has not used on running nodes,
// once some of its pods need a new plan. They have bound elsewhere than planned, so the old plan's
// counts by domain no longer hold.
func releaseOvertaken(t *turn.Turn, demands []place.Demand) bool {
	var overtaken model.Table[*state.Host, []*pb.PodCount]
	for _, d := range demands {
		template := d.Class.Template
		if len(template.Spreads)+len(template.Affinities) == 0 || d.Class.Displaced > 0 || t.S.Refusals.Has(template.Id) {
			continue
		}
		for _, h := range t.S.Reservation(template.Id).Hosts {
			if h.Initialized() && h.Memory.PodEventMs >= h.Memory.ReservedMs && h.Memory.ReservedMs < t.NowMs {
				overtaken.Put(h, append(overtaken.Get(h), &pb.PodCount{Template: template.Id, Count: int32(h.Reserved(template.Id))}))
			}
		}
	}
	for h, counts := range overtaken.All() {
		release(t, h, counts, pb.Reason_CODE_ROOM_GONE)
	}
	return overtaken.Len() > 0
}

func release(t *turn.Turn, h *state.Host, counts []*pb.PodCount, why pb.Reason_Code) {
	t.Add(&pb.Decision{
		Reasons: []*pb.Reason{{Code: why}},
		Kind:    &pb.Decision_Release{Release: &pb.Release{Host: h.Ref(), Counts: counts}},
	})
}

// hostsWithRoom returns the hosts that could take the smallest pod, those that are running first.
func hostsWithRoom(t *turn.Turn, demands []place.Demand) []*state.Host {
	least := demands[0].Class.Requests.Standard()
	for _, d := range demands {
		least = least.Min(d.Class.Requests)
	}
	var running, starting []*state.Host
	for _, h := range t.S.Hosts.All() {
		switch {
		case !h.Open || !h.Free.Holds(least):
		case !h.Initialized():
			if at := t.StallMs(h); at == 0 || t.NowMs < at {
				starting = append(starting, h)
			}
		case h.Ready():
			running = append(running, h)
		}
	}
	return append(running, starting...)
}

// podsOf takes reservations to cover a class's oldest waiting pods.
func podsOf(demands []place.Demand) place.PodQueues {
	queues := make(place.PodQueues, len(demands))
	for _, d := range demands {
		pods := d.Class.WaitingPods()
		if d.Count <= d.Class.Unschedulable {
			pods = pods[:d.Class.Unschedulable]
		}
		queues[d.Class] = pods[len(pods)-d.Count:]
	}
	return queues
}

// recordRefusals logs a class's reasons when they change, and the end of each refusal.
func recordRefusals(t *turn.Turn, plan *place.Plan) {
	refused := map[uint64]bool{}
	var unplaced []place.Demand
	if plan != nil {
		unplaced = plan.Unplaced()
	}
	for _, d := range unplaced {
		id, reasons := d.Class.Template.Id, plan.WhyUnplaced(d.Class)
		refused[id] = true
		for _, reason := range reasons {
			t.Again(reason.UntilMs)
			if reason.Code == pb.Reason_CODE_SEARCH_BOUND {
				t.Again(t.NowMs + max(model.Second, t.S.Settings.BatchMaxMs))
			}
		}
		if t.Changed(t.S.Refusals.Get(id).GetReasons(), reasons) {
			t.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: id, Count: int32(d.Count)}}})
		}
	}
	for id := range t.S.Refusals.All() {
		if !refused[id] {
			t.Add(&pb.Decision{Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: id}}})
		}
	}
}
