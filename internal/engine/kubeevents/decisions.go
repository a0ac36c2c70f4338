package kubeevents

import (
	"fmt"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// blocked is seldom repeated, since a budget closes and opens again with every eviction.
var blocked = normal("DisruptionBlocked").every(15 * model.Minute)

func (a author) decision(d *pb.Decision) {
	switch kind := d.Kind.(type) {
	case *pb.Decision_CreateClaim:
		a.nominate(&pb.HostRef{Claim: kind.CreateClaim.Claim.GetName()}, kind.CreateClaim.Pods)
	case *pb.Decision_Reserve:
		a.nominate(kind.Reserve.Host, kind.Reserve.Pods)
	case *pb.Decision_Evict:
		a.evicting(kind.Evict)
	case *pb.Decision_Refuse:
		a.refuse(d.Reasons)
	case *pb.Decision_DeleteClaim:
		a.post(removalTopic(d), "", a.describeEvent, a.hosts(kind.DeleteClaim.Claim)...)
	case *pb.Decision_UpdateClaim:
		for _, condition := range kind.UpdateClaim.Conditions {
			if condition.Type == model.ConditionConsistent {
				a.warn(condition.Reasons, a.hosts(kind.UpdateClaim.Claim))
			}
		}
		if atMs := kind.UpdateClaim.TerminateAtMs; atMs != 0 {
			word := func() string { return "all pods will be deleted by " + describe.Time(atMs) }
			a.post(warning("TerminationGracePeriodExpiring"), "", word, a.hosts(kind.UpdateClaim.Claim)...)
		}
	case *pb.Decision_UpdateNode:
		a.registering(kind.UpdateNode)
	case *pb.Decision_StartMove:
		a.startMove(kind.StartMove)
	case *pb.Decision_EndMove:
		a.endMove(a.Moves.Get(kind.EndMove.Move).GetPlan())
	case *pb.Decision_Keep:
		a.keep(kind.Keep.Claim, d.Reasons)
		a.timedProtections(kind.Keep.Claim, d.Reasons)
	case *pb.Decision_Wait:
		a.byTopic(d.Reasons, waitTopic, a.hosts(kind.Wait.Claim))
		a.timedProtections(kind.Wait.Claim, d.Reasons)
	case *pb.Decision_Warn:
		a.warn(d.Reasons, append(a.pool(kind.Warn.Pool), a.hosts(kind.Warn.Claim)...))
	case *pb.Decision_UpdatePool:
		a.poolConditions(kind.UpdatePool)
	case *pb.Decision_TakeMeasure:
		a.post(warning("ChurnGuard"), describe.Measure(kind.TakeMeasure), a.describeEvent, a.pool(kind.TakeMeasure.Pool)...)
	case *pb.Decision_LiftMeasure:
		a.post(normal("ChurnGuardLifted"), describe.Measure(kind.LiftMeasure), a.describeEvent, a.pool(kind.LiftMeasure.Pool)...)
	case *pb.Decision_LearnSize:
		if size := kind.LearnSize; model.NotablySmaller(d.Reasons) {
			a.post(warning("SmallerThanListed"), size.InstanceType, a.describeEvent, a.nodeClass(size.NodeClass)...)
		}
	case *pb.Decision_JudgeRoll:
		a.judgeRoll(kind.JudgeRoll)
	case *pb.Decision_Detach:
		a.post(normal("Detached"), "", a.describeEvent, podObject(kind.Detach.Pod))
	}
}

func (a author) poolConditions(update *pb.UpdatePool) {
	for _, c := range update.Conditions {
		switch {
		case c.Status != pb.Truth_TRUTH_FALSE || c.Type == model.ConditionChurnGuardActive:
		case c.Type == model.ConditionReplicasReady:
			short := func(pb.Reason_Code) topic { return warning("ReplicasNotLaunched").every(15 * model.Minute) }
			a.byTopic(c.Reasons, short, a.pool(update.Pool))
		default:
			a.warn(c.Reasons, a.pool(update.Pool))
		}
	}
}

func (a author) startMove(move *pb.StartMove) {
	for _, claim := range move.Claims {
		a.timedProtections(claim, nil)
		if h := a.HostOfClaim(claim); h != nil && move.Reason == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED {
			a.post(normal("ConsolidationCandidate"), "", a.describeEvent, claimAndNode(h)...)
			if a.Pools.Get(h.Pool).GetConsolidationPolicy() == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED && move.ReturnsTo == "" {
				word := func() string {
					return "under consolidationPolicy Balanced, saving " + describe.Price(move.RemovedMicros-move.AddedMicros) + " is worth the disruption"
				}
				a.post(normal("ConsolidationApproved"), "", word, claimAndNode(h)...)
			}
		}
	}
}

func (a author) endMove(move *pb.StartMove) {
	hosts := a.hosts(move.GetClaims()...)
	a.post(normal("DisruptionCalledOff"), "", a.describeEvent, hosts...)
	if move.GetReason() == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED {
		a.post(normal("ConsolidationRejected"), "", a.describeEvent, hosts...)
	}
}

// registering tells of a node that was open to any pod before it had its pool's labels and taints.
func (a author) registering(update *pb.UpdateNode) {
	h := a.HostOfClaim(update.Claim)
	if update.Purpose != pb.UpdateNode_PURPOSE_REGISTER || h == nil || h.Claim == nil || h.Node == nil {
		return
	}
	if _, registered := model.Labels(h.Node.Labels).Get(model.LabelRegistered); !registered && !model.HasTaint(h.Node.Taints, model.UnregisteredTaint()) {
		word := func() string {
			return "node " + describe.Clean(h.Node.Name) + " joined without the taint " + model.TaintText(model.UnregisteredTaint()) +
				", so pods could bind before it had its labels and taints. Have the kubelet register with it"
		}
		a.post(warning("UnregisteredTaintMissing").every(model.Hour), "", word, claimAndNode(h)[0])
	}
}

// heldClasses tells each deleted node class which claims keep it.
func (a author) heldClasses() {
	for name, class := range a.NodeClasses.All() {
		if class.DeletedMs == 0 {
			continue
		}
		var claims []string
		for _, h := range a.Hosts.All() {
			if h.Claim.GetNodeClass() == name {
				claims = append(claims, h.Claim.Name)
			}
		}
		if len(claims) > 0 {
			word := func() string { return "the class stays until its claims are gone: " + describe.List(claims) }
			a.post(normal("WaitingOnNodeClaimTermination").every(10*model.Minute), "", word, a.nodeClass(name)...)
		}
	}
}

func (a author) judgeRoll(verdict *pb.JudgeRoll) {
	switch verdict.Verdict {
	case pb.JudgeRoll_VERDICT_HALTED:
		word := func() string {
			return a.describeEvent() + ". Mend or revert the change, or give the annotation " + api.AnnotationResumeRoll + " a new value to go on"
		}
		a.post(warning("RollHalted"), "", word, a.pool(verdict.Pool)...)
	case pb.JudgeRoll_VERDICT_RESUMED, pb.JudgeRoll_VERDICT_OVERRULED:
		a.post(normal("RollResumed"), "", a.describeEvent, a.pool(verdict.Pool)...)
	default:
	}
}

// refuse leaves the pods to a review, which it brings forward.
func (a author) refuse(reasons []*pb.Reason) {
	a.board.reviewedMs = min(a.board.reviewedMs, a.event.TimeMs-reviewMs)
	for _, reason := range model.Decisive(reasons) {
		if reason.Code == pb.Reason_CODE_POOL_REQUIREMENT {
			word := func() string { return "no instance type is left: " + describe.Reason(reason) }
			a.post(warning("NoCompatibleInstanceTypes").every(model.Minute), "", word, a.pool(reason.Pool)...)
		}
	}
}

// codes tells one list of reasons from another, whatever their amounts and times.
func codes(reasons []*pb.Reason) string {
	var text []byte
	for _, reason := range reasons {
		text = fmt.Appendf(text, "%d ", gist(reason.Code))
	}
	return string(text)
}

// gist takes the verdicts on a saving for one. They alternate as demand moves, and each Event is an API request.
func gist(code pb.Reason_Code) pb.Reason_Code {
	switch code {
	case pb.Reason_CODE_SAVING_TOO_SMALL, pb.Reason_CODE_NOT_PAID_YET, pb.Reason_CODE_PODS_WOULD_STRAND:
		return pb.Reason_CODE_NOTHING_CHEAPER
	default:
		return code
	}
}
