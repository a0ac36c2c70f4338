package lifecycle

import (
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/drift"
)

// maintain keeps a running claim's marks true.
func (v *visit) maintain() {
	h := v.h
	if model.HasTaint(h.Node.GetTaints(), model.DisruptedTaint()) {
		v.updateNode(&pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_UNCORDON, RemoveTaints: []*pb.Taint{model.DisruptedTaint()}})
		return
	}
	if v.stepClosed() {
		return
	}
	update := &pb.UpdateClaim{Conditions: consistency(h)}
	v.stampPodEvent(update)
	// A claim that another autoscaler made is taken as it is, so that adopting it replaces nothing.
	// Where Karpenter's hash shows a drift, that stays, for Karpenter to find again if it comes back.
	ofPool, ofClass := drift.Inherited(h.Claim)
	if len(h.Claim.PoolHashes) == 0 && !ofPool {
		update.PoolHashes = v.S.Pools.Get(h.Pool).GetHashes()
	}
	if !ofClass {
		update.ClassHashes = drift.AdoptedClassHashes(v.S, h.Claim)
	}
	if model.FindCondition(h.Claim.Conditions, model.ConditionDisruptionReason) != nil {
		update.Conditions = append(update.Conditions, &pb.ConditionUpdate{Type: model.ConditionDisruptionReason, Remove: true})
	}
	v.reached(drift.TypeGoneMs(v.S, h))
	drifted := drift.Reasons(v.S, h, v.NowMs)
	if len(drifted) == 0 {
		v.learnLarger()
	}
	switch marked := model.FindCondition(h.Claim.Conditions, model.ConditionDrifted); {
	case len(drifted) == 0 && marked != nil:
		update.Conditions = append(update.Conditions, &pb.ConditionUpdate{Type: model.ConditionDrifted, Remove: true})
	case len(drifted) > 0 && (marked.GetStatus() != pb.Truth_TRUTH_TRUE || marked.Reason != drift.ConditionReason(drifted[0])):
		update.Conditions = append(update.Conditions, &pb.ConditionUpdate{
			Type: model.ConditionDrifted, Status: pb.Truth_TRUTH_TRUE, Reason: drift.ConditionReason(drifted[0]), Reasons: drifted,
		})
	}
	if !h.Claim.Finalizer || update.PodEventMs != 0 || len(update.PoolHashes)+len(update.ClassHashes)+len(update.Conditions) > 0 {
		v.updateClaim(update, drifted...)
	}
}
