package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/drift"
	"github.com/karp-sh/karp/scheduler/internal/guard"
)

// outdatedShare of a time-out is all that a claim gets whose template has been changed since, perhaps to mend it.
const outdatedShare = 3

func (v *visit) startUp() {
	h, settings := v.h, v.S.Settings
	switch {
	case h.Node == nil || v.registrationHopeless():
		v.timeOut(model.ConditionLaunched, settings.RegistrationTimeoutMs, pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED, callFailure(h)...)
	case !h.Registered() && v.lacksPartition():
		v.awaitPartition()
	case !h.Registered():
		v.register()
	case v.stepClosed():
	default:
		v.initialize()
	}
}

// registrationHopeless is true of an idle node that karp has failed to take in for all the time that it had.
func (v *visit) registrationHopeless() bool {
	h := v.h
	failing := !h.Registered() && h.Memory.Failures > 0
	overdue := v.NowMs >= sinceMs(h.Claim, model.ConditionLaunched)+v.S.Settings.RegistrationTimeoutMs
	return failing && overdue && h.NonDaemonPods() == 0 && v.seesAllOf(h)
}

// seesAllOf is false if a host's node, or a pod on it, may be missing from the state only because it is quarantined.
func (c *cycle) seesAllOf(h *state.Host) bool {
	return c.S.SeesAllMachines() && (h.Node == nil || len(c.S.Quarantined) == 0)
}

// timeOut removes a claim that has not got past a condition in time.
func (v *visit) timeOut(since string, limitMs int64, why pb.RemovalReason, reasons ...*pb.Reason) {
	if v.h.Memory.SeenMs < v.S.PoolMemory(v.h.Pool).GetTemplateChangedMs() {
		if drifted := drift.Reasons(v.S, v.h, v.NowMs); len(drifted) > 0 {
			limitMs, reasons = limitMs/outdatedShare, append(reasons, drifted[0])
		}
	}
	if limitMs == 0 || !v.seesAllOf(v.h) || !v.reached(sinceMs(v.h.Claim, since)+limitMs) {
		return
	}
	guard.NeverJoined(v.Pass, v.h)
	v.deleteClaim(v.h, why, append(reasons, &pb.Reason{Code: pb.Reason_CODE_TIMED_OUT, Limit: limitMs})...)
}

func (v *visit) register() {
	claim, node := v.h.Claim, v.h.Node
	labels := model.Labels(node.Labels)
	if labels.Value(model.LabelRegistered) == "true" && node.Finalizer && !model.HasTaint(node.Taints, model.UnregisteredTaint()) {
		v.updateClaim(&pb.UpdateClaim{Node: node.Name, Conditions: []*pb.ConditionUpdate{met(model.ConditionRegistered), met(model.ConditionConsistent)}})
		return
	}
	v.learnSmaller()
	update := &pb.UpdateNode{
		Purpose:      pb.UpdateNode_PURPOSE_REGISTER,
		Labels:       model.Labels(claim.Labels).With(model.LabelRegistered, "true"),
		RemoveTaints: []*pb.Taint{model.UnregisteredTaint()},
	}
	if labels.Value(model.LabelNoTaintSync) != "true" && labels.Value(model.LabelRegistered) != "true" {
		update.AddTaints = slices.Concat(claim.Taints, claim.StartupTaints)
	}
	if v.shouldClose() {
		update.AddTaints = append(update.AddTaints, reservationTaint(claim))
	}
	v.updateNode(update)
}

func (v *visit) initialize() {
	h := v.h
	reasons := uninitialized(h)
	v.wait(h, reasons...)
	switch {
	case len(reasons) > 0:
		// A node that already runs pods is of some use, whatever it lacks.
		if h.NonDaemonPods() == 0 || !h.Ready() {
			v.timeOut(model.ConditionRegistered, v.S.Settings.InitializationTimeoutMs, pb.RemovalReason_REMOVAL_REASON_NEVER_INITIALIZED, uninitialized(h)...)
		} else if at := v.StallMs(h); at != 0 && v.reached(at) && len(h.Memory.Reserved) > 0 {
			guard.NeverJoined(v.Pass, h)
			v.release(cloneCounts(h.Memory.Reserved), pb.Reason_CODE_ROOM_GONE)
		}
	case model.Labels(h.Node.Labels).Value(model.LabelInitialized) != "true":
		v.updateNode(&pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_INITIALIZE, Labels: model.Labels{{Key: model.LabelInitialized, Value: "true"}}})
	default:
		// consolidateAfter counts from now at the earliest, so the pods that are binding need no request of their own.
		v.updateClaim(&pb.UpdateClaim{PodEventMs: v.NowMs, Conditions: append([]*pb.ConditionUpdate{met(model.ConditionInitialized)}, consistency(h)...)})
	}
}

func uninitialized(h *state.Host) []*pb.Reason {
	claim, node := h.Claim, h.Node
	if !h.Ready() {
		return []*pb.Reason{conditionReason(model.ConditionReady, model.FindCondition(node.Conditions, model.ConditionReady).GetStatus())}
	}
	var reasons []*pb.Reason
	for _, taint := range node.Taints {
		if model.IsBootTaint(taint) || model.HasTaint(claim.StartupTaints, taint) {
			reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_TAINT_REMAINS, Subject: model.TaintText(taint)})
		}
	}
	allocatable := model.ResourcesOf(node.Allocatable)
	for _, wanted := range claim.Requests.GetExtended() {
		if wanted.Value > 0 && allocatable.Get(wanted.Name) == 0 {
			reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_RESOURCE_MISSING, Subject: wanted.Name})
		}
	}
	return reasons
}

func conditionReason(condition string, status pb.Truth) *pb.Reason {
	names := [...]string{pb.Truth_TRUTH_UNKNOWN: "Unknown", pb.Truth_TRUTH_TRUE: "True", pb.Truth_TRUTH_FALSE: "False"}
	return &pb.Reason{Code: pb.Reason_CODE_NODE_CONDITION, Subject: condition, Detail: names[min(max(status, 0), pb.Truth_TRUTH_FALSE)]}
}
