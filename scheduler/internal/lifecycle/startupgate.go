package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// kube-scheduler fills the first node that opens with whatever is first in its queue, and strands
// room that the plan counted on. Two remedies share one taint. By default a node waits for the
// siblings whose pods could crowd out its own, so that pods spread over all of them. With the
// reservation taint on, each node's planned pods are given a toleration and bind first.
const (
	// admitMs is how long admitted pods get to bind.
	admitMs = 20 * model.Second
	// longestClosedMs counts from registration. The taint may be what keeps a node from starting.
	longestClosedMs = 2 * model.Minute
)

func reservationTaint(claim *pb.Claim) *pb.Taint {
	return &pb.Taint{Key: model.TaintReserved, Value: claim.Name, Effect: pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE}
}

func closed(h *state.Host) bool {
	return h.Claim != nil && slices.ContainsFunc(h.Node.GetTaints(), func(t *pb.Taint) bool { return t.Key == model.TaintReserved })
}

// booted reports whether a host could take pods. It is so two writes before the claim is initialized, which no pod need wait for.
func booted(h *state.Host) bool {
	return h.Initialized() || (h.Registered() && h.Ready() && len(uninitialized(h)) == 0)
}

// shouldClose reports whether a node that is registering gets the taint.
func (v *visit) shouldClose() bool {
	settings := v.S.Settings
	if settings.ReservationTaint {
		return v.awaitsOtherThan(v.h, nil) && !v.shutsOutAgent()
	}
	return settings.OpenTogetherMs > 0 && v.hasRivals(v.h) && !v.shutsOutAgent()
}

// shutsOutAgent reports whether the taint would keep off a DaemonSet that the node may need in order to start:
// one that tolerates a taint which the node has only until then.
func (v *visit) shutsOutAgent() bool {
	h := v.h
	awaited := slices.DeleteFunc(slices.Clone(h.Node.Taints), func(taint *pb.Taint) bool {
		// Kubernetes has every daemon tolerate the NoExecute taints of a node that is not Ready.
		return taint.Key == model.TaintReserved || model.HasTaint(h.Claim.Taints, taint) ||
			model.IsBootTaint(taint) && taint.Effect == pb.TaintEffect_TAINT_EFFECT_NO_EXECUTE
	})
	if !h.Registered() {
		awaited = append(awaited, h.Claim.StartupTaints...)
	}
	for _, set := range v.S.DaemonSets.All() {
		t := set.Template
		if t != nil && !model.Tolerates(t.Tolerations, reservationTaint(h.Claim)) &&
			slices.ContainsFunc(awaited, func(taint *pb.Taint) bool { return model.Tolerates(t.Tolerations, taint) }) &&
			model.Repels(h.Claim.Taints, t.Tolerations, false) == nil && place.Selected(h, t) {
			return true
		}
	}
	return false
}

// openable returns the closed hosts that have no sibling left to wait for.
func (c *cycle) openable() []*state.Host {
	var hosts []*state.Host
	for _, h := range c.S.Nominating.All() {
		if !c.S.Settings.ReservationTaint && closed(h) && booted(h) && !h.Busy() && !c.hasRivals(h) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// stepClosed lets a closed node's planned pods in, or opens it. It reports whether it acted.
func (v *visit) stepClosed() bool {
	h := v.h
	if !closed(h) {
		return false
	}
	taint := reservationTaint(h.Claim)
	if v.staysClosed() {
		pods := v.toAdmit()
		if len(pods) > 0 {
			v.act(h, &pb.Decision{Kind: &pb.Decision_Admit{Admit: &pb.Admit{Claim: h.Claim.Name, Taint: taint, Pods: pods}}})
		}
		return len(pods) > 0
	}
	v.updateNode(&pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_OPEN, RemoveTaints: []*pb.Taint{taint}})
	return true
}

func (v *visit) staysClosed() bool {
	h, settings := v.h, v.S.Settings
	if len(h.Memory.Reserved) == 0 || v.reached(sinceMs(h.Claim, model.ConditionRegistered)+longestClosedMs) {
		return false
	}
	if !booted(h) && v.shutsOutAgent() {
		return false
	}
	if !settings.ReservationTaint && booted(h) {
		return v.hasRivals(h) && (!h.Initialized() || !v.reached(h.InitializedMs()+settings.OpenTogetherMs))
	}
	if !h.Initialized() {
		// A device plugin seldom tolerates the taint.
		reasons := uninitialized(h)
		return len(reasons) == 0 || reasons[0].Code != pb.Reason_CODE_RESOURCE_MISSING
	}
	return !v.reached(h.InitializedMs()+admitMs) && (len(h.Memory.Admitted) == 0 || slices.ContainsFunc(h.Memory.Admitted, func(id uint64) bool {
		p := v.S.Pods.Get(id)
		return p != nil && p.Node == ""
	}))
}

// toAdmit picks, once, a waiting pod for each reserved place. No pod is admitted to two nodes.
func (v *visit) toAdmit() []*pb.PodRef {
	if !v.S.Settings.ReservationTaint || len(v.h.Memory.Admitted) > 0 {
		return nil
	}
	if v.admitted == nil {
		v.admitted = v.admittedPods()
	}
	var pods []*pb.PodRef
	for _, r := range v.h.Memory.Reserved {
		class := v.S.PodClasses.Get(r.Template)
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
	for _, h := range c.S.Nominating.All() {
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
