package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/guard"
)

const learnedSizeLifeMs = 60 * model.Day

func (v *visit) startUp() {
	h, settings := v.h, v.S.Settings
	switch {
	case h.Node == nil || v.registrationHopeless():
		v.timeOut(model.ConditionLaunched, settings.RegistrationTimeoutMs, pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED, callFailure(h)...)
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
		v.updateClaim(&pb.UpdateClaim{Node: node.Name, Conditions: []*pb.ConditionUpdate{met(model.ConditionRegistered)}})
		return
	}
	v.learnSize()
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

// learnSize lowers a type's allocatable to what this node reports, if that is less.
func (v *visit) learnSize() {
	h := v.h
	size := v.S.Size(h.Claim.NodeClass, h.Offering.GetInstanceType())
	if size == nil || v.learned[size] {
		return
	}
	expected := v.S.Allocatable(h.Claim.NodeClass, size)
	reported, lowered := model.ResourcesOf(h.Node.Allocatable), expected
	var reasons []*pb.Reason
	for _, name := range []string{model.ResourceCPU, model.ResourceMemory, model.ResourcePods, model.ResourceStorage} {
		if has := reported.Get(name); has > 0 && has < expected.Get(name) {
			lowered = lowered.With(name, has)
			reasons = append(reasons, &pb.Reason{
				Code: pb.Reason_CODE_SMALLER_THAN_LISTED, Pool: h.Pool, Subject: size.InstanceType, Detail: name, Amount: has, Limit: expected.Get(name),
			})
		}
	}
	if len(reasons) > 0 {
		v.learned[size] = true
		v.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_LearnSize{LearnSize: &pb.LearnSize{
			NodeClass: h.Claim.NodeClass, InstanceType: size.InstanceType, Allocatable: lowered.Proto(), UntilMs: v.NowMs + learnedSizeLifeMs,
		}}})
	}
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
		v.updateClaim(&pb.UpdateClaim{Conditions: []*pb.ConditionUpdate{met(model.ConditionInitialized)}})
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
