package workloads

import (
	"cmp"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// Pod is a pod as a report names it.
type Pod struct {
	// ID counts within one log. UID holds across gaps and replicas.
	ID        uint64
	UID, Name string
	Workload  Workload
	Template  *pb.PodTemplate
	// Node is empty until it is bound.
	Node string
	// Bound is when it was first seen on its node, which is the log's start if it was there already.
	Bound tell.Mark
}

// QualifiedName returns `namespace/name`.
func (p Pod) QualifiedName() string { return p.Workload.Namespace + "/" + p.Name }

// Daemon reports whether the pod belongs to its node, as a DaemonSet's or a static one does.
func (p Pod) Daemon() bool { return model.IsDaemonOrMirror(p.Template) }

// Span is a stretch of a history.
type Span struct {
	From, To tell.Mark
	// Open is set if it had not ended when the ledger was closed.
	Open bool
}

// Ms returns its length.
func (s Span) Ms() int64 { return s.To.TimeMs - s.From.TimeMs }

// Wait runs from when kube-scheduler found no node for a pod until it was bound or, with no Pod.Node, went away.
type Wait struct {
	Span
	Pod Pod
	// Refusal is why karp last had no node for pods like it during the wait, one reason for each pool.
	Refusal []*pb.Reason
	// Claim is the last claim that karp made for it or counted on, if any.
	Claim string
	// NewNode is set if the node that it got was still starting when the wait began.
	NewNode bool
}

// Cause says who or what ended a pod.
type Cause uint8

// The log has no record of who deleted a pod, so Lost, Preempted and Deleted are inferred from what else happened.
const (
	// Unknown is an end during a gap in the log.
	Unknown Cause = iota
	// Evicted is karp's own eviction, or its deletion by force.
	Evicted
	// Lost is an end with the pod's node, by no act of this karp. Removal.Loss says how.
	Lost
	Preempted
	Finished
	Failed
	// Deleted is any other deletion: a scale-down, a rollout, a person.
	Deleted
	// Unready occurs only in Outage.Last: the pod was still there, and stopped being ready.
	Unready
)

// String gives one word.
func (c Cause) String() string {
	return [...]string{"unknown", "evicted", "lost", "preempted", "finished", "failed", "deleted", "unready"}[c]
}

// Loss says how a node was lost to its pods.
type Loss uint8

// The zero Loss goes with every cause but Lost.
const (
	// Removed is a drain by another autoscaler, or by the karp that was leader then.
	Removed Loss = iota + 1
	Interrupted
	// NodeGone is a Node that was deleted under its pods.
	NodeGone
	NodeDown
	// Drained is a deletion from a node that was cordoned, or has a NoExecute taint that the pod does not tolerate.
	Drained
)

// Removal is why a node went, as far as the log shows.
type Removal struct {
	Loss Loss
	// Reason is karp's or, in a shadow log, the one that the claim shows. It is unspecified if neither is known.
	Reason pb.RemovalReason
	// Decision is karp's decision to delete the claim, and Move the number of the disruption that it was part of.
	Decision tell.Mark
	Move     uint64
	// By is who removed or cordoned the node, if that is known and is not this karp.
	By string
}

// End is the end of a pod: when it was told to stop, or finished by itself.
type End struct {
	At    tell.Mark
	Pod   Pod
	Cause Cause
	// Claim and Pool are those of its node, if that has a claim.
	Claim, Pool string
	// Removal is set for Evicted and Lost.
	Removal Removal
	// Eviction is karp's decision to evict it. Forced is set if that overrode what protects the pod.
	Eviction tell.Mark
	Forced   bool
	// Preemptor is the pod that it made way for, as `namespace/name`.
	Preemptor string
	// Exit is its last unclean exit, if any.
	Exit     *pb.ContainerExit
	WasReady bool
}

// Displaced reports whether a pod other than a daemon lost its node to a removal, whoever evicted it.
func (e End) Displaced() bool { return (e.Cause == Evicted || e.Cause == Lost) && !e.Pod.Daemon() }

// Words says what befell the pod, to follow "was" or "were". It names neither the pod nor its node, so that like ends
// have like words. It is not yet safe for a terminal.
func (e End) Words() string {
	switch e.Cause {
	case Evicted:
		return phrase.Either(e.Forced, "deleted by force by karp", "evicted by karp") + cmp.Or(e.Removal.because(), ", after something else deleted the node or its claim")
	case Lost:
		return e.Removal.words()
	case Preempted:
		return "preempted by a pod of higher priority"
	case Finished:
		return "finished"
	case Failed:
		return "ended by a failure, with " + tell.Exit(e.Exit)
	case Deleted:
		return "deleted by the owner or by hand"
	case Unready:
		return "no longer ready" + phrase.When(e.Exit != nil, ", after "+tell.Exit(e.Exit))
	default:
		return "gone after a gap in the log"
	}
}

func (r Removal) words() string {
	switch r.Loss {
	case Removed:
		return "evicted by " + r.By + r.because()
	case Interrupted:
		return "lost with a node that the cloud took back"
	case NodeDown:
		return "lost with a node that stopped being Ready"
	case Drained:
		return "deleted from a node that was cordoned or tainted" + phrase.With(" by ", r.By)
	default:
		return "lost with a node that went away" + r.because()
	}
}

func (r Removal) because() string {
	switch r.Reason {
	case pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED:
		return ""
	case pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED:
		return " to consolidate an underutilized node"
	case pb.RemovalReason_REMOVAL_REASON_DRIFTED:
		return " to replace a drifted node"
	case pb.RemovalReason_REMOVAL_REASON_EXPIRED:
		return " to replace an expired node"
	case pb.RemovalReason_REMOVAL_REASON_INTERRUPTED:
		return " from a node that the cloud was taking back"
	default:
		return " (the node had to go: " + describe.Removal(r.Reason) + ")"
	}
}

// Outage is a span of a second or more in which a workload that had had a ready pod, and still wanted one, had none.
// Scaling to zero and finishing are not outages, and daemons have none.
type Outage struct {
	Span
	Workload Workload
	// Last is what befell its last ready pod.
	Last End
	// Recovered is set if it ended with a ready pod. Otherwise it is Open, or the workload no longer wanted one.
	Recovered bool
}
