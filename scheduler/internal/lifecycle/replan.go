package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// commitOrReplan lets a move go ahead if all its pods have room. Otherwise it looks for new places for those that
// have lost theirs or are new, and calls the move off only if that fails or no longer pays.
func (c *cycle) commitOrReplan(move *pb.Move, hosts []*state.Host) {
	if shrinks := c.bufferWouldShrink(move, hosts); shrinks != nil {
		c.callOff(move, hosts, firstChangedRetryMs, longestChangedRetryMs, shrinks)
		return
	}
	lacking, pods := c.lacking(move, hosts)
	if len(lacking) == 0 {
		c.Add(&pb.Decision{Kind: &pb.Decision_CommitMove{CommitMove: &pb.CommitMove{Move: move.Id}}})
		return
	}
	// A plan must see what the pass has decided about room.
	if c.Again(c.NowMs + 1); c.replanned {
		return
	}
	c.replanned = true
	plan := place.NewSparingView(c.Pass).Place(lacking, c.destinations(false), hosts)
	if nodes, ok := c.furtherNodes(move, hosts, plan); ok {
		plan.Record(state.RoomOwner{Move: move.Id}, nodes, pods)
	} else {
		c.callOff(move, hosts, firstChangedRetryMs, longestChangedRetryMs, &pb.Reason{Code: pb.Reason_CODE_PODS_CHANGED, Subject: lacking[0].Class.Owner()})
	}
}

// bufferWouldShrink returns a reason if a buffer has come up short since a move began, and could use one of its nodes.
// A node that must be replaced goes all the same, and the buffer then has the replacement's room.
func (c *cycle) bufferWouldShrink(move *pb.Move, hosts []*state.Host) *pb.Reason {
	if move.Plan.Reason != pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED {
		return nil
	}
	for _, b := range c.S.AllBuffers() {
		if why := b.Memory.Shortfall; b.Lacking() > 0 && len(why) > 0 && why[0].SinceMs > move.StartedMs && why[0].Code != pb.Reason_CODE_BUFFER_YIELDS &&
			slices.ContainsFunc(hosts, func(h *state.Host) bool { return h.Free.Holds(b.Class.Requests) && place.Selected(h, b.Class.Template) }) {
			return &pb.Reason{Code: pb.Reason_CODE_BUFFER_WOULD_SHRINK, Subject: b.Spec.Name}
		}
	}
	return nil
}

// destinations returns the running hosts that take pods.
func (c *cycle) destinations(driftedToo bool) []*state.Host {
	return slices.DeleteFunc(c.S.Hosts.Values(), func(h *state.Host) bool {
		return !h.TakesPods() || h.Drifted() && !driftedToo
	})
}

// furtherNodes returns the nodes that a second plan adds to a move, or false if the move is not to go on with it.
func (c *cycle) furtherNodes(move *pb.Move, hosts []*state.Host, plan *place.Plan) ([]place.NewNode, bool) {
	why, purchases := move.Plan.Reason, plan.Purchases()
	if why == pb.RemovalReason_REMOVAL_REASON_EMPTY || len(plan.Unplaced()) > 0 {
		return nil, false
	}
	if why != pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED {
		return plan.NewNodes(place.Latitude{Types: place.MaxTypes}), true
	}
	if len(purchases) == 0 {
		return nil, !plan.Compromised()
	}
	saving := move.Plan.RemovedMicros - move.Plan.AddedMicros - c.LeastSaving(move.Plan.RemovedMicros)
	for _, offering := range purchases {
		saving -= offering.PriceMicros
	}
	// A move that bought nothing loses nothing by being called off. Spot for spot has rules of its own, which a new move applies.
	if saving < 0 || len(move.Plan.Replacements) == 0 || plan.Compromised() || plan.Limited() || plan.SwapsSpot(hosts) {
		return nil, false
	}
	nodes := plan.NewNodes(place.Latitude{Types: place.MaxTypes, Capped: true, ExtraMicros: saving / int64(len(purchases))})
	return nodes, c.S.Settings.BestEffortMinValues || !slices.ContainsFunc(nodes, func(n place.NewNode) bool { return n.Create.Claim.MinValuesRelaxed })
}

// lacking returns the pods on a move's nodes that have no room held for them.
func (c *cycle) lacking(move *pb.Move, hosts []*state.Host) (demands []place.Demand, pods place.PodQueues) {
	pods = place.PodQueues{}
	why, owner := move.Plan.Reason, state.RoomOwner{Move: move.Id}
	for _, h := range hosts {
		for _, p := range h.Pods() {
			class := p.Class
			if p.NeedsRoomFor() != owner || (eviction.Eventual(why) && c.Blockers.Stuck(class)) {
				continue
			}
			// A node that must be replaced cannot wait for a moment when the cluster stands still.
			planned := slices.ContainsFunc(move.Plan.Pods, func(planned *pb.PodCount) bool { return planned.Template == class.Template.Id })
			if n := c.S.Lacking(class, owner); n > 0 && len(pods[class]) == 0 && (!planned || why == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED) {
				demands = append(demands, place.Demand{Class: class, Count: n})
			}
			pods[class] = append(pods[class], p)
		}
	}
	return demands, pods
}
