package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

const (
	// stuckMs is how long past its grace period a pod is waited for: its kubelet may be gone.
	stuckMs                                = model.Minute
	firstEvictRetryMs, longestEvictRetryMs = model.Second, model.Minute
	maxWaitReasons                         = 10
)

// tier orders a drain: ordinary pods, ordinary daemons, critical pods, critical daemons.
func tier(p *state.Pod) int {
	n := 0
	if p.Class.Template.Critical {
		n = 2
	}
	if p.Class.DaemonOrMirror {
		n++
	}
	return n
}

// drain asks the next pods to leave, and reports whether the node is done with.
func (v *visit) drain() bool {
	h, deadline := v.h, v.deadlineMs()
	pods := slices.DeleteFunc(slices.Clone(h.Pods()), func(p *state.Pod) bool {
		return !eviction.Drained(p) || (p.DeadlineMs != 0 && v.reached(p.DeadlineMs+stuckMs))
	})
	if len(pods) == 0 {
		return true
	}
	if deadline != 0 {
		if v.forceOut(pods, deadline) {
			return false
		}
		if v.reached(deadline) {
			return true
		}
	}
	first := tier(slices.MinFunc(pods, func(a, b *state.Pod) int { return tier(a) - tier(b) }))
	pods = slices.DeleteFunc(pods, func(p *state.Pod) bool { return tier(p) != first })
	if h.Memory.Removal == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED {
		if others := slices.DeleteFunc(slices.Clone(pods), awaitsItsNodesEnd); len(others) > 0 {
			pods = others
		}
	}
	v.evict(pods, deadline)
	return false
}

// awaitsItsNodesEnd is true of a pod whose successor may not bind until the node is gone, since kube-scheduler
// counts that as a host with none of its like. A consolidation evicts it after the others have left.
func awaitsItsNodesEnd(p *state.Pod) bool {
	return slices.ContainsFunc(p.Class.Template.Spreads, func(s *pb.Spread) bool { return s.TopologyKey == model.LabelHostname && !s.Soft })
}

// forceOut deletes the pods that must start now to have their whole grace before the deadline.
func (v *visit) forceOut(pods []*state.Pod, deadlineMs int64) bool {
	evict := &pb.Evict{Claim: v.h.Claim.Name, Node: v.h.Node.Name}
	grace := max(model.Second, deadlineMs-v.NowMs)
	for _, p := range pods {
		asked := slices.Contains(v.h.Memory.Evicted, p.ID) || p.DeadlineMs != 0
		if !asked && v.reached(deadlineMs-p.Class.Template.GracePeriodMs) {
			evict.Pods = append(evict.Pods, p.Ref())
		}
	}
	if len(evict.Pods) == 0 || (v.h.Memory.EvictionRefusals > 0 && !v.reached(v.h.Memory.EvictedMs+model.Second)) {
		return false
	}
	evict.ForceGraceMs = &grace
	v.act(v.h, &pb.Decision{Reasons: []*pb.Reason{v.graceReason(deadlineMs)}, Kind: &pb.Decision_Evict{Evict: evict}})
	return true
}

func (v *visit) graceReason(deadlineMs int64) *pb.Reason {
	if v.h.FailedCheck() != nil && deadlineMs <= v.NowMs {
		return v.failedCheckReason()
	}
	own := v.h.Claim.GetGracePeriodMs()
	reason := &pb.Reason{Code: pb.Reason_CODE_GRACE_PERIOD, UntilMs: deadlineMs, Limit: own}
	if ofPool := v.S.Pools.Get(v.h.Pool).GetGracePeriodMs(); ofPool != own {
		reason.Amount = ofPool
	}
	return reason
}

// evict asks only for what the budgets are seen to allow; the Eviction API has the last word.
func (v *visit) evict(pods []*state.Pod, deadlineMs int64) {
	h, m := v.h, v.h.Memory
	due := m.EvictionRefusals == 0 || v.reached(m.EvictedMs+model.Doubling(firstEvictRetryMs, m.EvictionRefusals-1, longestEvictRetryMs))
	evict := &pb.Evict{Claim: h.Claim.GetName(), Node: h.Node.Name}
	var reasons []*pb.Reason
	pods = slices.DeleteFunc(pods, func(p *state.Pod) bool { return p.DeadlineMs != 0 || slices.Contains(m.Evicted, p.ID) })
	slices.SortStableFunc(pods, func(a, b *state.Pod) int { return place.LargestFirst(a.Class, b.Class) })
	pods, homeless := v.withoutHomeless(pods)
	reasons = model.AddCauses(reasons, maxWaitReasons, homeless...)
	for _, p := range pods {
		reason, worthAsking := v.obstacle(p)
		if reasons = model.AddCauses(reasons, maxWaitReasons, reason); worthAsking && due {
			evict.Pods, v.leaving[p] = append(evict.Pods, p.Ref()), true
		}
	}
	// Whoever has set a period on the pool since will wonder why it does not end this drain.
	if len(reasons) > 0 && (deadlineMs != 0 || (h.Claim != nil && v.S.Pools.Get(h.Pool).GetGracePeriodMs() != 0)) {
		reasons = append(reasons, v.graceReason(deadlineMs))
	}
	v.wait(h, reasons...)
	if len(evict.Pods) > 0 {
		v.act(h, &pb.Decision{Kind: &pb.Decision_Evict{Evict: evict}})
	}
}

func (v *visit) obstacle(p *state.Pod) (reason *pb.Reason, worthAsking bool) {
	if reason = v.Blockers.DoNotDisrupt(p); reason != nil {
		v.reached(reason.UntilMs)
		return reason, false
	}
	if reason = v.Blockers.Budgeted(p); reason != nil {
		// The server lets an unready pod go while the rest of its budget is healthy.
		return reason, reason.Code == pb.Reason_CODE_POD_BUDGET && p.Phase != pb.PodPhase_POD_PHASE_READY
	}
	if reason = v.spareLastReplica(p); reason != nil {
		return reason, false
	}
	if budgets := v.Blockers.Budgets(p.Class); len(budgets) == 1 && p.Phase == pb.PodPhase_POD_PHASE_READY {
		if v.evictions[budgets[0]]++; v.evictions[budgets[0]] > budgets[0].Allowed {
			return &pb.Reason{Code: pb.Reason_CODE_POD_BUDGET, Subject: budgets[0].Name, Detail: p.QualifiedName()}, false
		}
	}
	return nil, true
}
