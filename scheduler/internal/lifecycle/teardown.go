package lifecycle

import (
	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// minDrainMs lets a pod that was being bound as the taint went on show up.
	minDrainMs = 5 * model.Second
	// terminatePollMs spaces the calls that ask whether an instance has ended.
	terminatePollMs = 10 * model.Second
)

// tearDown taints, drains, waits for volumes, ends the instance and lets the objects go.
func (v *visit) tearDown() {
	h := v.h
	switch {
	case h.Claim != nil && v.inDoubt(h):
		v.reached(v.NowMs + terminatePollMs)
	case !h.Launched() || h.Memory.InstanceGone:
		if h.Claim.GetFinalizer() || h.Node.GetFinalizer() || (h.Node != nil && h.Node.DeletedMs == 0) {
			v.finalize()
		}
	case h.Node == nil || h.Memory.TerminatedMs != 0 || v.instanceGone():
		v.terminate()
	case !taintedDisrupted(h) || model.Labels(h.Node.Labels).Value(model.LabelNoBalancers) == "":
		v.markDraining()
		v.taintDisrupted(true)
	case h.Claim.GetTerminateAtMs() == 0 && h.FailedCheck() != nil:
		// The check failed after the drain had begun.
		v.updateClaim(&pb.UpdateClaim{TerminateAtMs: v.deadlineMs()}, v.failedCheckReason())
	case v.pausedByShift():
	case v.drain() && v.reached(h.Memory.CordonedMs+minDrainMs) && v.volumesDetached():
		v.terminate()
	}
}

// deadlineMs returns when the node goes whatever is still on it, or 0 for never.
func (v *visit) deadlineMs() int64 {
	switch h := v.h; {
	case h.Claim == nil:
		return 0
	case h.Claim.TerminateAtMs != 0:
		return h.Claim.TerminateAtMs
	case h.FailedCheck() != nil:
		return v.NowMs
	case h.Memory.Removal == pb.RemovalReason_REMOVAL_REASON_UNHEALTHY:
		return h.Claim.DeletedMs
	case h.Claim.GracePeriodMs == nil:
		return 0
	default:
		return h.Claim.DeletedMs + h.Claim.GetGracePeriodMs()
	}
}

func (v *visit) markDraining() {
	h := v.h
	if h.Claim == nil || model.FindCondition(h.Claim.Conditions, model.ConditionDrained) != nil {
		return
	}
	update := &pb.UpdateClaim{TerminateAtMs: v.deadlineMs(), Conditions: []*pb.ConditionUpdate{{Type: model.ConditionDrained, Reason: "Draining"}}}
	if why := budget.ReasonName(h.Memory.Removal); why != "" && h.Memory.Move != 0 {
		update.Conditions = append(update.Conditions, &pb.ConditionUpdate{Type: model.ConditionDisruptionReason, Status: pb.Truth_TRUTH_TRUE, Reason: why})
	}
	v.updateClaim(update)
}

// volumesDetached waits for all volumes but those of the pods that stay to the end.
func (v *visit) volumesDetached() bool {
	h := v.h
	if deadline := v.deadlineMs(); deadline != 0 && v.reached(deadline) {
		return true
	}
	reasons := eviction.AttachedVolumes(v.S, h)
	v.wait(h, reasons...)
	return len(reasons) == 0
}

func (v *visit) terminate() {
	h := v.h
	if shift := v.S.ShiftReason(h.Offering, v.NowMs); shift != nil {
		v.wait(h, shift)
		v.reached(shift.UntilMs)
		return
	}
	if h.Memory.TerminatedMs != 0 && !v.reached(h.Memory.TerminatedMs+terminatePollMs) {
		return
	}
	v.wait(h, callFailure(h)...)
	if h.Claim != nil && !model.IsTrue(h.Claim.Conditions, model.ConditionInstanceTerminating) {
		conditions := []*pb.ConditionUpdate{met(model.ConditionInstanceTerminating)}
		if h.Node != nil {
			conditions = append(conditions, met(model.ConditionDrained), met(model.ConditionVolumesDetached))
		}
		v.updateClaim(&pb.UpdateClaim{Conditions: conditions})
	}
	v.act(h, &pb.Decision{Kind: &pb.Decision_Terminate{Terminate: &pb.Terminate{Claim: h.Claim.GetName(), ProviderId: h.ProviderID()}}})
}

func (v *visit) finalize() {
	h := v.h
	v.act(h, &pb.Decision{Kind: &pb.Decision_Finalize{Finalize: &pb.Finalize{
		Claim: h.Claim.GetName(), ClaimUid: h.Claim.GetUid(), Node: h.Node.GetName(), NodeUid: h.Node.GetUid(),
	}}})
}

// taintDisrupted taints a node and has its pods read again. A node that is going for good also leaves its load balancers.
func (v *visit) taintDisrupted(forGood bool) {
	update := &pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_CORDON, AddTaints: []*pb.Taint{model.DisruptedTaint()}}
	if forGood {
		update.Labels = model.Labels{{Key: model.LabelNoBalancers, Value: "karpenter"}}
	}
	v.updateNode(update)
}

func taintedDisrupted(h *state.Host) bool {
	return h.Memory.CordonedMs != 0 && model.HasTaint(h.Node.GetTaints(), model.DisruptedTaint())
}
