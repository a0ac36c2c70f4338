package provision

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// taintGraceMs is how long a new node gets to shed a taint that its pool does not declare.
const taintGraceMs = 5 * model.Minute

// keepBuffers gives buffers the room that they lack. Each step needs the state that the one before it leaves,
// and the first is that real pods have been served.
func keepBuffers(ps *pass.Pass) {
	if slices.ContainsFunc(ps.Decisions, settlesPods) || releaseLost(ps) || releaseUnwanted(ps) {
		ps.Again(ps.NowMs)
		return
	}
	var lacking []place.Demand
	for _, b := range ps.S.AllBuffers() {
		if b.Lacking() > 0 {
			lacking = append(lacking, place.Demand{Class: b.Class, Count: b.Lacking()})
		}
	}
	if len(lacking) > 0 && releaseSurplus(ps) {
		ps.Again(ps.NowMs)
		return
	}
	recordShortfalls(ps, refill(ps, lacking))
}

func settlesPods(d *pb.Decision) bool { return d.GetStrike() == nil }

// releaseLost frees the room that real pods have taken, or that no longer suits.
func releaseLost(ps *pass.Pass) (released bool) {
	audit := place.NewAudit(place.NewView(ps))
	for _, h := range slices.Backward(ps.S.BufferHosts()) {
		lost := audit.Lost(h, func(class *state.PodClass) bool { return stillSuits(ps, audit, h, class) })
		if len(lost) > 0 {
			release(ps, h, place.OwnedCounts(state.Pending, lost), pb.Reason_CODE_ROOM_GONE)
			released = true
		}
	}
	return released
}

// stillSuits reports whether a class's pods could bind to a host, or soon can.
func stillSuits(ps *pass.Pass, audit place.Audit, h *state.Host, class *state.PodClass) bool {
	until := func(atMs int64) bool {
		if atMs > ps.NowMs {
			ps.Again(atMs)
		}
		return atMs > ps.NowMs
	}
	if stallMs := ps.StallMs(h); !h.Open || ps.S.ShiftReason(h.Offering, ps.NowMs) != nil || h.Initialized() && !h.Ready() || !h.Initialized() && stallMs != 0 && !until(stallMs) {
		return false
	}
	if h.Spec() != nil && !h.Node.GetCordoned() && state.ForeignTaint(h.Node, h.Spec(), class.Template.Tolerations) != nil {
		// A move waits for the taint to go, or is called off, only while the room is there.
		return until(h.Node.CreatedMs+taintGraceMs) || awaitedByMove(ps.S, h)
	}
	return audit.Welcomes(h, class)
}

func awaitedByMove(s *state.State, h *state.Host) bool {
	return slices.ContainsFunc(s.Moves.Values(), func(move *pb.Move) bool {
		return move.CommittedMs == 0 && slices.Contains(move.Plan.Replacements, h.Spec().Name)
	})
}

// releaseUnwanted frees the room of buffers that have shrunk, first where that lets a node go, and the dearest one.
func releaseUnwanted(ps *pass.Pass) (released bool) {
	for _, b := range ps.S.AllBuffers() {
		spare := -b.Lacking()
		if spare <= 0 {
			continue
		}
		var byStanding [starting + 1][]*state.Host
		for _, h := range b.Hosts {
			rank := standingOf(ps.S, h)
			byStanding[rank] = append(byStanding[rank], h)
		}
		take := func(h *state.Host) {
			if n := min(spare, b.On(h)); n > 0 {
				release(ps, h, []*pb.PodCount{b.Owner().Count(b.Class.Template.Id, n)}, pb.Reason_CODE_RESERVATION_SURPLUS)
				spare, released = spare-n, true
			}
		}
		for _, hosts := range slices.Backward(byStanding[:]) {
			slices.SortStableFunc(hosts, func(x, y *state.Host) int {
				return cmp.Or(cmp.Compare(ps.S.Cost(y), ps.S.Cost(x)), cmp.Compare(b.On(x), b.On(y)))
			})
			var tooFull []*state.Host
			for _, h := range hosts {
				if b.On(h) <= spare {
					take(h)
				} else {
					tooFull = append(tooFull, h)
				}
			}
			if len(tooFull) > 0 {
				take(tooFull[0])
			}
		}
	}
	return released
}

// standing ranks a host for buffers' room: lowest where it is there now, and keeps no node from going.
type standing int

const (
	staying standing = iota
	lingering
	unused
	drifted
	starting
)

func standingOf(s *state.State, h *state.Host) standing {
	pool := s.Pools.Get(h.Pool)
	stays := h.NonDaemonPods() > 0 || pool == nil || model.Static(pool)
	switch {
	case !h.Initialized():
		return starting
	case h.Drifted():
		return drifted
	case stays && !h.Steered():
		return staying
	case stays || h.HoldsBuffer():
		return lingering
	default:
		return unused
	}
}

// refill plans the pods that have no room, and returns why some buffers get too little.
func refill(ps *pass.Pass, lacking []place.Demand) map[*state.PodClass]shortfall {
	if len(lacking) == 0 {
		return nil
	}
	view, hosts := place.NewSparingView(ps), hostsWithRoom(ps, lacking)
	slices.SortStableFunc(hosts, func(a, b *state.Host) int {
		switch x, y := standingOf(ps.S, a), standingOf(ps.S, b); {
		case x != y:
			return cmp.Compare(x, y)
		case x == unused:
			// The room will keep the node for as long as the buffer lasts.
			return cmp.Compare(ps.S.Cost(a), ps.S.Cost(b))
		default:
			// Where most is free, real pods are the longest in taking the room.
			return cmp.Compare(model.Worth(b.Free), model.Worth(a.Free))
		}
	})
	squeeze := place.NewView(ps).Squeeze()
	if squeeze != nil {
		view.LeaveLimits(squeeze.Awaited)
	}
	plan := view.Place(lacking, hosts, nil)
	if len(plan.Purchases()) > 0 {
		for _, pool := range ps.Pools() {
			plan.Enlarge(pool, plan.Fleet(pool.Spec.Name).Stock(newestPodMs(ps.S)))
		}
	}
	plan.Record(state.Pending, unproposed(ps.S, plan.NewNodes(place.Latitude{Types: place.MaxTypes})), nil)
	short := map[*state.PodClass]shortfall{}
	for _, d := range plan.Unplaced() {
		reasons := plan.WhyUnplaced(d.Class)
		if squeeze != nil && model.Rationed(reasons) {
			reasons = []*pb.Reason{{Code: pb.Reason_CODE_BUFFER_YIELDS, Subject: d.Class.Buffer}}
		}
		short[d.Class] = shortfall{d.Count, reasons}
	}
	return short
}

// newestPodMs returns when the newest pod on a host with buffers' room was created, which tells a ramp.
func newestPodMs(s *state.State) (newestMs int64) {
	for _, h := range s.BufferHosts() {
		for _, p := range h.Pods() {
			if p.Movable() {
				newestMs = max(newestMs, p.CreatedMs)
			}
		}
	}
	return newestMs
}

// unproposed leaves out the nodes for as many pods as a shadow has proposed nodes for already.
func unproposed(s *state.State, nodes []place.NewNode) []place.NewNode {
	pods := map[*state.PodClass]int{}
	return slices.DeleteFunc(nodes, func(node place.NewNode) bool {
		known := s.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW
		for _, d := range node.Pods {
			pods[d.Class] += d.Count
			known = known && pods[d.Class] <= int(s.Buffer(d.Class.Buffer).Memory.Proposed)
		}
		return known
	})
}

// shortfall is the pods of a buffer that get no room.
type shortfall struct {
	pods    int
	reasons []*pb.Reason
}

// recordShortfalls logs why a buffer is short when that changes, and when it no longer is.
func recordShortfalls(ps *pass.Pass, short map[*state.PodClass]shortfall) {
	for _, b := range ps.S.AllBuffers() {
		its := short[b.Class]
		retryAfter(ps, its.reasons)
		if before := b.Memory.Shortfall; ps.Changed(before, its.reasons) {
			// The first reason says since when the buffer has been short, for whatever cause.
			if len(before) > 0 && len(its.reasons) > 0 {
				its.reasons[0].SinceMs = before[0].SinceMs
			}
			ps.Add(&pb.Decision{Reasons: its.reasons, Kind: &pb.Decision_Shortfall{Shortfall: &pb.Shortfall{Buffer: b.Spec.Name, Count: int32(its.pods)}}})
		}
	}
}
