package describe

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// Names looks up what events refer to by number. Each function may be nil, and may return its zero
// value; the number is then shown. The zero Names is fit for use.
type Names struct {
	// Pod returns namespace/name.
	Pod      func(id uint64) string
	Template func(id uint64) *pb.PodTemplate
	// Intent returns the decision with a sequence number.
	Intent func(seq uint64) *pb.Decision
}

func (n Names) pod(id uint64) string {
	if n.Pod != nil {
		if name := n.Pod(id); name != "" {
			return name
		}
	}
	return fmt.Sprintf("#%d", id)
}

func (n Names) pods(ids []uint64) string { return List(phrase.Each(ids, n.pod)) }

func (n Names) class(id uint64) string {
	if n.Template != nil {
		if template := n.Template(id); template != nil {
			return Owner(template)
		}
	}
	return fmt.Sprintf("class %016x", id)
}

func (n Names) counts(counts []*pb.PodCount) string {
	return List(phrase.Each(counts, func(c *pb.PodCount) string {
		return Count(c.GetCount(), "pod") + " of " + cmp.Or(phrase.With(model.KindBuffer+" ", c.GetOwner().GetBuffer()), n.class(c.GetTemplate()))
	}))
}

// Owner names what a class of pods belongs to, as "Job ci/build".
func Owner(t *pb.PodTemplate) string {
	if t.GetOwner() == nil {
		return "no owner in " + Clean(t.GetNamespace())
	}
	return Clean(t.GetOwner().GetKind() + " " + t.GetNamespace() + "/" + t.GetOwner().GetName())
}

// Decision words a decision with its reasons.
func Decision(d *pb.Decision, names Names) string {
	if d.GetRefuse().GetCount() > 0 || d.GetShortfall().GetCount() > 0 {
		return Action(d, names) + ": " + Refusal(d.GetReasons())
	}
	lead := ": "
	if d.GetCreateClaim() != nil {
		lead = "; the choice was narrowed because "
	}
	return Action(d, names) + phrase.With(lead, Reasons(d.GetReasons()))
}

// Action words what a decision does, without its reasons.
func Action(d *pb.Decision, names Names) string {
	return Clean(cmp.Or(clusterAction(d, names), planningAction(d, names), "a decision that this build does not know"))
}

func clusterAction(d *pb.Decision, names Names) string {
	switch k := d.GetKind().(type) {
	case *pb.Decision_CreateClaim:
		return createClaim(k.CreateClaim, names)
	case *pb.Decision_Launch:
		return launch(k.Launch)
	case *pb.Decision_UpdateClaim:
		u := k.UpdateClaim
		return "update claim " + u.GetClaim() + phrase.With(": ", clauses(phrase.With("instance ", u.GetProviderId()), phrase.With("node ", u.GetNode()),
			conditionUpdates(u.GetConditions()), phrase.When(u.GetTerminateAtMs() != 0, "to end by "+Time(u.GetTerminateAtMs())),
			phrase.When(u.GetPodEventMs() != 0, "quiet since "+Time(u.GetPodEventMs()))))
	case *pb.Decision_UpdateNode:
		return updateNode(k.UpdateNode)
	case *pb.Decision_DeleteClaim:
		return "delete claim " + k.DeleteClaim.GetClaim() + " because " + Removal(k.DeleteClaim.GetReason()) + inMove(k.DeleteClaim.GetMove())
	case *pb.Decision_Evict:
		e := k.Evict
		if e.ForceGraceMs != nil {
			return fmt.Sprintf("force %s off node %s with %s of grace", podRefs(e.GetPods()), e.GetNode(), Duration(e.GetForceGraceMs()))
		}
		return "evict " + podRefs(e.GetPods()) + " from node " + e.GetNode()
	case *pb.Decision_Terminate:
		return "terminate instance " + k.Terminate.GetProviderId() + cmp.Or(phrase.With(" of claim ", k.Terminate.GetClaim()), ", which no claim owns")
	case *pb.Decision_Finalize:
		f := k.Finalize
		return "finish removing" + phrase.With(" claim ", f.GetClaim()) + phrase.When(f.GetClaim() != "" && f.GetNode() != "", " and") + phrase.With(" node ", f.GetNode())
	case *pb.Decision_UpdatePool:
		u := k.UpdatePool
		return "update the status of NodePool " + u.GetPool() + ": " + clauses(Count(u.GetNodes(), "node")+phrase.When(u.GetNodes() > 0, " with "+Resources(u.GetUsage())), conditionUpdates(u.GetConditions()))
	case *pb.Decision_UpdateOverlay:
		return "update the status of NodeOverlay " + k.UpdateOverlay.GetOverlay() + ": " + conditionUpdates(k.UpdateOverlay.GetConditions())
	case *pb.Decision_UpdateBuffer:
		u := k.UpdateBuffer
		return "update the status of CapacityBuffer " + u.GetBuffer() + ": " + clauses(phrase.When(u.Replicas != nil, Count(u.GetReplicas(), "pod")), conditionUpdates(u.GetConditions()))
	case *pb.Decision_Admit:
		return "admit " + podRefs(k.Admit.GetPods()) + " to the room nominated on " + k.Admit.GetClaim()
	case *pb.Decision_Detach:
		pod := k.Detach.GetPod()
		return "take pod " + pod.GetNamespace() + "/" + pod.GetName() + " from its ReplicaSet, to have its successor started"
	default:
		return ""
	}
}

func planningAction(d *pb.Decision, names Names) string {
	switch k := d.GetKind().(type) {
	case *pb.Decision_Reserve:
		return "nominate room on " + host(k.Reserve.GetHost()) + " for " + names.counts(k.Reserve.GetCounts())
	case *pb.Decision_Release:
		return "release the room on " + host(k.Release.GetHost()) + " for " + names.counts(k.Release.GetCounts())
	case *pb.Decision_Shortfall:
		if k.Shortfall.GetCount() == 0 {
			return "CapacityBuffer " + k.Shortfall.GetBuffer() + " is no longer short of room"
		}
		return "no room for " + Count(k.Shortfall.GetCount(), "pod") + " of CapacityBuffer " + k.Shortfall.GetBuffer()
	case *pb.Decision_Refuse:
		if k.Refuse.GetCount() == 0 {
			return "pods of " + names.class(k.Refuse.GetTemplate()) + " are no longer refused"
		}
		return "no node for " + Count(k.Refuse.GetCount(), "pod") + " of " + names.class(k.Refuse.GetTemplate())
	case *pb.Decision_StartMove:
		m := k.StartMove
		return fmt.Sprintf("start removing %s (%s, %s)", List(m.GetClaims()), Word(m.GetReason()), Price(m.GetRemovedMicros())) +
			phrase.When(len(m.GetReplacements()) > 0, fmt.Sprintf(" in favour of %s (%s)", List(m.GetReplacements()), Price(m.GetAddedMicros()))) +
			phrase.With(", moving ", names.counts(m.GetPods()))
	case *pb.Decision_CommitMove:
		return fmt.Sprintf("go ahead with disruption %d", k.CommitMove.GetMove())
	case *pb.Decision_EndMove:
		return fmt.Sprintf("call off disruption %d and keep its nodes", k.EndMove.GetMove()) + until(k.EndMove.GetRetryMs())
	case *pb.Decision_SettleMove:
		return settleMove(k.SettleMove)
	case *pb.Decision_Keep:
		return cmp.Or(phrase.When(len(d.GetReasons()) == 0, "nothing keeps "), "keep ") + k.Keep.GetClaim()
	case *pb.Decision_Wait:
		return k.Wait.GetClaim() + " is " + phrase.When(len(d.GetReasons()) == 0, "no longer ") + "held up"
	case *pb.Decision_TakeMeasure:
		return Measure(k.TakeMeasure)
	case *pb.Decision_LiftMeasure:
		return "the churn guard no longer " + measureEffect(k.LiftMeasure)
	case *pb.Decision_JudgeRoll:
		return judgeRoll(k.JudgeRoll)
	case *pb.Decision_LearnSize:
		l := k.LearnSize
		return fmt.Sprintf("plan %s of node class %s with room for %s%s", l.GetInstanceType(), l.GetNodeClass()+phrase.With(" in NodePool ", l.GetPool()), Resources(l.GetAllocatable()), until(l.GetUntilMs()))
	case *pb.Decision_Warn:
		return "warning" + phrase.With(" for NodePool ", k.Warn.GetPool()) + phrase.With(" about ", k.Warn.GetClaim())
	case *pb.Decision_Strike:
		s := k.Strike
		return fmt.Sprintf("the churn guard counts %s (%s) against %s, since %s", s.GetClaim(), s.GetInstanceType(), workload(s.GetOwner(), s.GetWorkload()), Cause(s.GetCause()))
	default:
		return ""
	}
}

func createClaim(c *pb.CreateClaim, names Names) string {
	claim := c.GetClaim()
	purpose := names.counts(claim.GetReserved())
	if len(c.GetPods()) == 1 {
		purpose = "pod " + names.pods(c.GetPods())
	} else if len(c.GetPods()) > 1 {
		purpose = Count(len(c.GetPods()), "pod") + " (" + names.pods(c.GetPods()) + ")"
	}
	return "create claim " + claim.GetName() + " in NodePool " + claim.GetPool() + phrase.With(" as ", Offering(claim.GetPlanned())) +
		phrase.With(" for ", purpose) + inMove(c.GetMove()) + phrase.With("; next cheapest is ", Offering(c.GetRunnerUp()))
}

func launch(l *pb.Launch) string {
	verb := "launch "
	switch {
	case l.GetMode() == pb.Launch_MODE_SEARCH:
		verb = "look for the result of the request for "
	case l.GetMode() == pb.Launch_MODE_REPEAT:
		verb = "repeat the request for "
	}
	text := verb + Count(len(l.GetClaims()), "instance") + " for " + List(l.GetClaims())
	if options := l.GetOptions(); len(options) > 0 {
		text += " from " + Count(len(options), "offering") + ", the cheapest " + Offering(options[0])
	}
	return text + phrase.When(l.GetStamp().GetAttempt() > 1, fmt.Sprintf(" (attempt %d)", l.GetStamp().GetAttempt()))
}

func settleMove(m *pb.SettleMove) string {
	expected := Price(m.GetExpectedMicros())
	text := "saved " + Price(m.GetObtainedMicros()) + " of the " + expected + " expected"
	if m.GetObtainedMicros() < 0 {
		text = "added " + Price(-m.GetObtainedMicros()) + phrase.When(m.GetExpectedMicros() > 0, ", where a saving of "+expected+" was expected")
	}
	return fmt.Sprintf("disruption %d %s", m.GetMove(), text) + phrase.With(", so the nodes that came of it stay", until(m.GetRetryMs()))
}

func updateNode(u *pb.UpdateNode) string {
	node := "node " + u.GetNode() + phrase.With(" of claim ", phrase.When(u.GetClaim() != u.GetNode(), u.GetClaim()))
	switch u.GetPurpose() {
	case pb.UpdateNode_PURPOSE_REGISTER:
		return "register " + node
	case pb.UpdateNode_PURPOSE_INITIALIZE:
		return "mark " + node + " initialized"
	case pb.UpdateNode_PURPOSE_CORDON:
		return "taint " + node + " for removal"
	case pb.UpdateNode_PURPOSE_UNCORDON:
		return "lift the removal taint from " + node
	case pb.UpdateNode_PURPOSE_OPEN:
		return "open " + node + " to all pods"
	case pb.UpdateNode_PURPOSE_STEER_AWAY:
		return "steer new pods away from " + node
	case pb.UpdateNode_PURPOSE_STOP_STEERING:
		return "stop steering new pods away from " + node
	case pb.UpdateNode_PURPOSE_RELABEL:
		return "relabel " + node + " as on-demand"
	default:
		return "update " + node
	}
}

func conditionUpdates(updates []*pb.ConditionUpdate) string {
	return strings.Join(phrase.Each(updates, func(u *pb.ConditionUpdate) string {
		if u.GetRemove() {
			return u.GetType() + " removed"
		}
		return condition(u.GetType(), u.GetStatus(), cmp.Or(Reasons(u.GetReasons()), u.GetReason()))
	}), ", ")
}

func condition(name string, status pb.Truth, why string) string {
	if why == name {
		why = ""
	}
	return name + phrase.When(status != pb.Truth_TRUTH_TRUE, "="+Word(status)) + phrase.When(why != "", " ("+why+")")
}

func podRefs(pods []*pb.PodRef) string {
	return Count(len(pods), "pod") + " (" + List(phrase.Each(pods, func(p *pb.PodRef) string { return p.GetNamespace() + "/" + p.GetName() })) + ")"
}

func host(h *pb.HostRef) string { return cmp.Or(h.GetClaim(), h.GetNode()) }

func inMove(move uint64) string {
	return phrase.When(move != 0, fmt.Sprintf(", as part of disruption %d", move))
}

func workload(owner string, id uint64) string {
	return cmp.Or(owner, fmt.Sprintf("workload %016x", id))
}

// Removal words why a node goes, to follow "because".
func Removal(reason pb.RemovalReason) string {
	switch reason {
	case pb.RemovalReason_REMOVAL_REASON_EMPTY:
		return "it is empty"
	case pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED:
		return "its pods can run more cheaply elsewhere"
	case pb.RemovalReason_REMOVAL_REASON_DRIFTED:
		return "it has drifted from its pool or node class"
	case pb.RemovalReason_REMOVAL_REASON_EXPIRED:
		return "it has expired"
	case pb.RemovalReason_REMOVAL_REASON_INTERRUPTED:
		return "the cloud is taking its instance away"
	case pb.RemovalReason_REMOVAL_REASON_IMPAIRED:
		return "its instance fails a status check"
	case pb.RemovalReason_REMOVAL_REASON_UNHEALTHY:
		return "its node is unhealthy"
	case pb.RemovalReason_REMOVAL_REASON_LAUNCH_FAILED:
		return "no instance could be launched"
	case pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED:
		return "its node never joined the cluster"
	case pb.RemovalReason_REMOVAL_REASON_NEVER_INITIALIZED:
		return "its node never became ready for pods"
	case pb.RemovalReason_REMOVAL_REASON_INSTANCE_GONE:
		return "its instance is gone"
	case pb.RemovalReason_REMOVAL_REASON_NODE_DELETED:
		return "someone else deleted its node"
	case pb.RemovalReason_REMOVAL_REASON_ROLLED_BACK:
		return "the disruption that needed it was called off"
	case pb.RemovalReason_REMOVAL_REASON_ORPHANED:
		return "its instance belongs to no claim"
	case pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM:
		return "a pending pod can run only if its pods move"
	case pb.RemovalReason_REMOVAL_REASON_SCALED_DOWN:
		return "its static pool has more nodes than replicas"
	case pb.RemovalReason_REMOVAL_REASON_RESERVATION_ENDING:
		return "its capacity block is about to end"
	default:
		return "of a reason that this build does not know"
	}
}

// Measure words what the churn guard does, for how long and why.
func Measure(m *pb.Measure) string {
	return Clean("the churn guard " + measureEffect(m) + until(m.GetUntilMs()) + ", because " + Cause(m.GetCause()) +
		phrase.When(m.GetRound() > 1, fmt.Sprintf(" (round %d)", m.GetRound())))
}

func measureEffect(m *pb.Measure) string {
	subject := workload(m.GetOwner(), m.GetWorkload()) + " in NodePool " + m.GetPool()
	switch m.GetKind() {
	case pb.Measure_KIND_BAR_TYPE:
		return "bars " + m.GetInstanceType() + " for " + subject
	case pb.Measure_KIND_BACK_OFF:
		return "pauses launches for " + subject
	case pb.Measure_KIND_HOLD_EMPTY:
		return "keeps empty nodes for " + subject
	default:
		return "takes an action that this build does not know for " + subject
	}
}

// Cause words what the churn guard saw, to follow "because".
func Cause(cause pb.Measure_Cause) string {
	switch cause {
	case pb.Measure_CAUSE_PODS_FAILED:
		return "its pods failed on new nodes"
	case pb.Measure_CAUSE_NODE_CORDONED:
		return "its new nodes were cordoned or tainted"
	case pb.Measure_CAUSE_NODE_UNUSED:
		return "its pods did not use the nodes launched for them"
	case pb.Measure_CAUSE_NODE_NEVER_JOINED:
		return "its new nodes never joined the cluster"
	case pb.Measure_CAUSE_WORK_RETURNS:
		return "its work comes back soon after a node is removed"
	default:
		return "of a cause that this build does not know"
	}
}

// Outcome words how an action ended.
func Outcome(o *pb.Outcome, names Names) string {
	text := fmt.Sprintf("decision %d", o.GetIntent())
	if names.Intent != nil {
		if d := names.Intent(o.GetIntent()); d != nil {
			text += " (" + DecisionKind(d) + ")"
		}
	}
	switch {
	case o.GetUnknown():
		text += " may or may not have taken effect"
	case o.GetError() != "":
		text += " failed"
	case len(o.GetRefusals()) > 0 || len(o.GetShortages()) > 0:
		text += " was answered"
	default:
		text += " is done"
	}
	launched := phrase.Each(o.GetInstances(), func(i *pb.Instance) string { return i.GetProviderId() + " (" + Offering(i.GetOffering()) + ")" })
	refused := phrase.Each(o.GetRefusals(), func(r *pb.EvictionRefusal) string {
		return names.pod(r.GetPod()) + " (" + evictionStatus(r.GetStatus()) + ")"
	})
	return Clean(text + phrase.With(": ", clauses(o.GetError(), phrase.With("launched ", List(launched)), phrase.With("no capacity for ", List(phrase.Each(o.GetShortages(), Shortage))),
		phrase.With("not evicted: ", List(refused)), phrase.When(o.GetGone(), "the instance is gone"))))
}

func evictionStatus(status int32) string {
	switch status {
	case 429:
		return "a PodDisruptionBudget forbids it"
	case 500:
		return "several PodDisruptionBudgets select it"
	default:
		return fmt.Sprintf("status %d", status)
	}
}

// Shortage words what the cloud has run out of, with its error code.
func Shortage(s *pb.Shortage) string {
	return Clean(cmp.Or(s.GetInstanceType(), "any type") + phrase.With(" ", model.CapacityTypeLabel(s.GetCapacityType())) +
		phrase.With(" in ", s.GetZone()) + phrase.When(s.GetCode() != "", " ("+s.GetCode()+")"))
}
