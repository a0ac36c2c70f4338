package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/model"
	"github.com/karp-sh/karp/internal/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/guard"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

const (
	lapseMs = model.Minute
	// undeclaredTaintMs is how long a new node gets to shed a taint that its pool does not declare.
	undeclaredTaintMs = 5 * model.Minute
	// The reservation taint is lifted this long after the node is initialized, or after it registered.
	admitAfterInitMs, admitAfterRegisterMs = 20 * model.Second, 3 * model.Minute
)

// checkReservations releases the room that is gone, and the room that pods have not come for.
func (v *visit) checkReservations() {
	h := v.h
	if len(h.Memory.Reserved) == 0 {
		return
	}
	// Room that no pod waits for is the first to give way.
	reserved := slices.Clone(h.Memory.Reserved)
	slices.SortStableFunc(reserved, func(a, b *pb.PodCount) int { return v.idleRank(a) - v.idleRank(b) })
	room := v.Unreserved(h)
	var gone, lapsed []*pb.PodCount
	var passedOver []*state.Class
	for _, r := range reserved {
		class, kept := v.S.Classes.Get(r.Template), r.Count
		if class != nil {
			kept = int32(min(int(r.Count), v.stillFit(class, room)))
			room = room.Plus(class.Requests, -int(kept))
		}
		if kept < r.Count {
			gone = append(gone, &pb.PodCount{Template: r.Template, Count: r.Count - kept})
		}
		if kept > 0 && v.lapsed(class) {
			lapsed = append(lapsed, &pb.PodCount{Template: r.Template, Count: kept})
			if class != nil && class.Unschedulable >= v.S.Reservation(r.Template).Count {
				passedOver = append(passedOver, class)
			}
		}
	}
	v.release(gone, pb.Reason_CODE_ROOM_GONE)
	v.release(lapsed, pb.Reason_CODE_RESERVATION_LAPSED)
	guard.Unused(v.Turn, h, passedOver)
}

func (v *visit) idleRank(r *pb.PodCount) int {
	if class := v.S.Classes.Get(r.Template); class != nil && class.Waiting() > 0 {
		return 0
	}
	return 1
}

// stillFit returns how many of a class's pods the host can be counted on for.
func (v *visit) stillFit(class *state.Class, room model.Resources) int {
	h, tolerations := v.h, class.Template.Tolerations
	taints := h.Taints
	if foreign := guard.ForeignTaint(h, tolerations); foreign != nil && h.Spec() != nil && v.NowMs < h.Node.CreatedMs+undeclaredTaintMs+lapseMs {
		v.warn(&pb.Reason{Code: pb.Reason_CODE_UNDECLARED_TAINT, Pool: h.Pool, Subject: model.TaintText(foreign)})
		taints = slices.DeleteFunc(slices.Clone(taints), func(taint *pb.Taint) bool { return guard.IsForeign(h, taint) })
	}
	if model.Repels(taints, tolerations, false) != nil || !place.Selected(h, class.Template) {
		return 0
	}
	return room.Times(class.Requests)
}

// lapsed reports whether the class's pods have had their chance to bind. The class may be nil.
func (v *visit) lapsed(class *state.Class) bool {
	h := v.h
	if !h.Initialized() || !v.reached(max(h.InitializedMs(), h.Memory.ReservedMs)+lapseMs) {
		return false
	}
	if class == nil || class.Waiting() == 0 {
		return true
	}
	t := class.Template
	if h.Spec() != nil && guard.ForeignTaint(h, t.Tolerations) != nil {
		return v.reached(h.Node.CreatedMs + undeclaredTaintMs)
	}
	// Displaced pods cannot bind before they are evicted, nor spread ones before the other domains have nodes.
	othersAwaited := len(t.Spreads)+len(t.Affinities) > 0 && slices.ContainsFunc(v.S.Reservation(t.Id).Hosts, func(other *state.Host) bool {
		return !other.Initialized() || (other.Spec() != nil && v.NowMs < other.InitializedMs()+lapseMs)
	})
	return (class.Displaced == 0 && !othersAwaited) || v.reached(v.NowMs+lapseMs)
}

func (v *visit) release(counts []*pb.PodCount, code pb.Reason_Code) {
	if len(counts) > 0 {
		v.Add(&pb.Decision{Reasons: []*pb.Reason{{Code: code}}, Kind: &pb.Decision_Release{Release: &pb.Release{Host: v.h.Ref(), Counts: counts}}})
	}
}

func reservationTaint(claim *pb.Claim) *pb.Taint {
	return &pb.Taint{Key: model.TaintReserved, Value: claim.Name, Effect: pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE}
}

// stepReservationTaint lets a node's planned pods in, and lifts the taint once they are there or
// time is up. It reports whether it acted.
func (v *visit) stepReservationTaint() bool {
	h := v.h
	taint := reservationTaint(h.Claim)
	if !model.HasTaint(h.Node.Taints, taint) {
		return false
	}
	deadline := sinceMs(h.Claim, model.ConditionRegistered) + admitAfterRegisterMs
	if h.Initialized() {
		deadline = min(deadline, h.InitializedMs()+admitAfterInitMs)
	}
	if v.S.Settings.ReservationTaint && !v.reached(deadline) {
		if pods := v.toAdmit(); len(pods) > 0 {
			v.act(h, &pb.Decision{Kind: &pb.Decision_Admit{Admit: &pb.Admit{Claim: h.Claim.Name, Taint: taint, Pods: pods}}})
			return true
		}
		if slices.ContainsFunc(h.Memory.Admitted, func(id uint64) bool { p := v.S.Pods.Get(id); return p != nil && p.Node == "" }) {
			return false
		}
	}
	v.updateNode(&pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_OPEN, RemoveTaints: []*pb.Taint{taint}})
	return true
}

// toAdmit picks, once, a waiting pod for each reserved place. No pod is admitted to two nodes.
func (v *visit) toAdmit() []*pb.PodRef {
	if len(v.h.Memory.Admitted) > 0 {
		return nil
	}
	if v.admitted == nil {
		v.admitted = v.admittedPods()
	}
	var pods []*pb.PodRef
	for _, r := range v.h.Memory.Reserved {
		class := v.S.Classes.Get(r.Template)
		if class == nil {
			continue
		}
		places := r.Count
		for _, p := range class.WaitingPods()[:class.Unschedulable] {
			if places > 0 && !v.admitted[p.ID] {
				places--
				v.admitted[p.ID] = true
				pods = append(pods, p.Ref())
			}
		}
	}
	return pods
}

func (c *cycle) admittedPods() map[uint64]bool {
	admitted := map[uint64]bool{}
	for _, h := range c.S.Reserving.All() {
		for _, id := range h.Memory.Admitted {
			admitted[id] = true
		}
	}
	for _, intent := range c.S.Intents.All() {
		for _, pod := range intent.Decision.GetAdmit().GetPods() {
			admitted[pod.Id] = true
		}
	}
	return admitted
}
