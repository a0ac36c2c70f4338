package lifecycle

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const siblingPollMs = 3 * model.Second

// patientUntilMs returns when a drain stops waiting for its pods' sake. Each eviction starts the time again.
func (v *visit) patientUntilMs() int64 {
	m := v.h.Memory
	return max(cmp.Or(v.h.Claim.GetDeletedMs(), m.CordonedMs), m.EvictedMs) + v.S.Settings.LastReplicaTimeoutMs
}

// spareLastReplica returns why a workload's last ready pod stays for now, or nil. It detaches one that has no siblings.
func (v *visit) spareLastReplica(p *state.Pod) *pb.Reason {
	untilMs := v.patientUntilMs()
	if takenMs := v.takenAtMs(); takenMs != 0 {
		untilMs = min(untilMs, takenMs-p.Class.Template.GracePeriodMs)
	} else if v.h.BeingLost() {
		return nil
	}
	if p.Class.Controller == "" || !p.Serving() || !v.h.Ready() || v.S.Settings.LastReplicaTimeoutMs == 0 || untilMs <= v.NowMs {
		return nil
	}
	reason := &pb.Reason{Code: pb.Reason_CODE_AWAITS_SUCCESSOR, Subject: p.QualifiedName(), Detail: p.Class.Controller, UntilMs: untilMs}
	switch v.siblingsOf(p) {
	case someServe, noneCanStart:
		return nil
	case someToCome:
		if !p.Class.Template.Detached {
			reason.Code = pb.Reason_CODE_LAST_REPLICA
		}
	case noSiblings:
		if !p.Class.Template.Detached && !v.detach(p) {
			return nil
		}
	}
	v.reached(min(untilMs, v.NowMs+siblingPollMs))
	return reason
}

// siblings is the best that can be said of a pod's siblings.
type siblings uint8

const (
	noSiblings siblings = iota
	noneCanStart
	someToCome
	someServe
)

func (v *visit) siblingsOf(p *state.Pod) siblings {
	best := noSiblings
	for _, class := range v.S.ClassesOf(p.Class.Controller) {
		for _, other := range class.Bound {
			h := other.Host()
			switch {
			case other == p:
			case v.asked(other) || other.DeadlineMs != 0 && other.Movable():
				best = someToCome
			case other.Serving() && h != nil && h.Ready():
				return someServe
			case other.DeadlineMs == 0:
				best = someToCome
			}
		}
		if id := class.Template.Id; len(class.Unbound) > 0 && v.S.Refused(id) >= class.Demand(state.Pending) && v.S.Refusals.Has(id) && !passes(v.S.Refusals.Get(id).Reasons) {
			best = max(best, noneCanStart)
		} else if len(class.Unbound) > 0 {
			best = someToCome
		}
	}
	return best
}

// asked reports whether karp has asked a pod to leave, or is about to.
func (c *cycle) asked(p *state.Pod) bool {
	h := p.Host()
	if h == nil || !h.Deleting() {
		return false
	}
	return c.leaving[p] || slices.Contains(h.Memory.Evicted, p.ID) || slices.ContainsFunc(h.Memory.Intents, func(seq uint64) bool {
		return slices.ContainsFunc(c.S.Intents.Get(seq).GetDecision().GetEvict().GetPods(), func(ref *pb.PodRef) bool { return ref.Id == p.ID })
	})
}

// detach has a lone pod's ReplicaSet make its successor now, and reports whether it does. The node is going for good by
// then, so the pod cannot be left behind, whatever becomes of karp. Two pods may not be able to share a volume.
func (v *visit) detach(p *state.Pod) bool {
	t := p.Class.Template
	deployment := model.DeploymentOf(t)
	if !v.S.Settings.StartBeforeEvict || deployment == "" || len(t.VolumeClaims) > 0 || v.S.Refused(t.Id) > 0 ||
		v.h.Claim == nil || slices.Contains(v.h.Memory.Undetachable, p.ID) {
		return false
	}
	v.act(v.h, &pb.Decision{Kind: &pb.Decision_Detach{Detach: &pb.Detach{Claim: v.h.Claim.Name, Pod: p.Ref(), ReplicaSet: t.Owner.Name, Deployment: deployment}}})
	return true
}
