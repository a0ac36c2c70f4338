package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// kube-scheduler fills the first node that opens with whatever is first in its queue, and strands
// room that the plan counted on. Two remedies share one taint. By default a scale-up's nodes open
// together, so that pods spread over all of them. With the reservation taint on, each node's planned
// pods are given a toleration and bind first.
const (
	// waveMs is how close in time two claims of a pool are made if they are of one scale-up.
	waveMs = 30 * model.Second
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

// starting returns, by pool and in order, when the claims were made that hold room and are not initialized.
func (c *cycle) starting(pool string) []int64 {
	if c.startingMs == nil {
		c.startingMs = map[string][]int64{}
		for _, h := range c.S.Nominating.All() {
			if h.Claim != nil && !h.Initialized() {
				c.startingMs[h.Pool] = append(c.startingMs[h.Pool], h.Claim.CreatedMs)
			}
		}
		for name := range c.S.Pools.All() {
			slices.Sort(c.startingMs[name])
		}
	}
	if !c.S.Pools.Has(pool) {
		return nil
	}
	return c.startingMs[pool]
}

// awaitsWave reports whether another node of a host's scale-up is still starting.
func (c *cycle) awaitsWave(h *state.Host) bool {
	if h.Claim == nil {
		return false
	}
	times := c.starting(h.Pool)
	from, _ := slices.BinarySearch(times, h.Claim.CreatedMs-waveMs)
	to, _ := slices.BinarySearch(times, h.Claim.CreatedMs+waveMs+1)
	if !h.Initialized() && len(h.Memory.Reserved) > 0 {
		to--
	}
	return to > from
}

// shouldClose reports whether a node that is registering gets the taint.
func (v *visit) shouldClose() bool {
	settings := v.S.Settings
	awaited := slices.ContainsFunc(v.h.Memory.Reserved, func(r *pb.PodCount) bool {
		class := v.S.PodClasses.Get(r.Template)
		return class != nil && class.Unschedulable > 0
	})
	return awaited && (settings.ReservationTaint || (settings.OpenTogetherMs > 0 && v.awaitsWave(v.h)))
}

// openable returns the closed hosts whose wave has come up.
func (c *cycle) openable() []*state.Host {
	var hosts []*state.Host
	for _, h := range c.S.Nominating.All() {
		if !c.S.Settings.ReservationTaint && closed(h) && h.Initialized() && !h.Busy() && !c.awaitsWave(h) {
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
	if !h.Initialized() {
		// A device plugin seldom tolerates the taint.
		reasons := v.uninitialized()
		return len(reasons) == 0 || reasons[0].Code != pb.Reason_CODE_RESOURCE_MISSING
	}
	if !settings.ReservationTaint {
		return v.awaitsWave(h) && !v.reached(h.InitializedMs()+settings.OpenTogetherMs)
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
