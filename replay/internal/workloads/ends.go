package workloads

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// settleMs is how long after a pod's end its cause may show: pods, nodes and claims come by separate watches, and
// kube-scheduler nominates a pod after it has deleted the victims.
const settleMs = 2 * model.Second

type endings struct {
	// unsettled and preemptors are in order of time.
	unsettled  []*pod
	preemptors []preemptor
}

type preemptor struct {
	name     string
	priority int32
	timeMs   int64
}

func (l *Ledger) ended(p *pod, was status) {
	p.end = &End{At: l.now, Pod: p.Pod, Exit: p.exit, WasReady: was.ready()}
	switch {
	case p.inGap:
		p.end.Cause = Unknown
	case p.stopping || p.gone:
		p.end.Cause = Deleted
	case p.phase == pb.PodPhase_POD_PHASE_SUCCEEDED:
		p.end.Cause = Finished
	case p.exit.GetReason() == "Preempting": // The kubelet's own, for a critical pod.
		p.end.Cause = Preempted
	default:
		p.end.Cause = Failed
	}
	l.unsettled = append(l.unsettled, p)
}

// Preempts notes that kube-scheduler began to make room for a pod whose events the ledger is not given.
func (l *Ledger) Preempts(at tell.Mark, name string, priority int32) {
	l.advance(at.Seq, at.TimeMs)
	l.preemptors = append(l.preemptors, preemptor{name, priority, l.now.TimeMs})
}

func (l *Ledger) settleEnds(nowMs int64) {
	for len(l.unsettled) > 0 && l.unsettled[0].end.At.TimeMs+settleMs < nowMs {
		p := l.unsettled[0]
		l.unsettled[0], l.unsettled = nil, l.unsettled[1:]
		if l.blame(p, p.end); l.reports.End != nil {
			l.reports.End(*p.end)
		}
	}
	for len(l.preemptors) > 0 && l.preemptors[0].timeMs+2*settleMs < nowMs {
		l.preemptors = l.preemptors[1:]
	}
}

// blame looks for a cause behind what the pod itself showed.
func (l *Ledger) blame(p *pod, e *End) {
	n := p.node
	if n == nil {
		return
	}
	var removal Removal
	if n.claim != nil {
		e.Claim, e.Pool, removal = n.claim.name, n.claim.pool, n.claim.removal
	}
	if e.Cause != Deleted && e.Cause != Failed && e.Cause != Unready {
		return
	}
	if e.Cause == Deleted && p.eviction.Set() {
		e.Cause, e.Removal, e.Eviction, e.Forced = Evicted, removal, p.eviction, p.forced
		return
	}
	if removal.Loss, removal.By = l.loss(p, e.Cause == Deleted); removal.Loss != 0 {
		e.Cause, e.Removal = Lost, removal
		return
	}
	i := slices.IndexFunc(l.preemptors, func(other preemptor) bool {
		return other.priority > p.Template.Priority && max(other.timeMs-e.At.TimeMs, e.At.TimeMs-other.timeMs) <= settleMs
	})
	if e.Cause == Deleted && i >= 0 {
		e.Cause, e.Preemptor = Preempted, l.preemptors[i].name
	}
}

// loss says how a pod that karp did not evict lost its node, if it did.
func (l *Ledger) loss(p *pod, deleted bool) (loss Loss, by string) {
	n := p.node
	// While karp leads it is the one that drains, so any other deletion from a node that works is the owner's.
	drained := deleted && l.role != pb.Epoch_ROLE_LEADER && (n.deleting || n.claim != nil && n.claim.deleting)
	switch {
	case n.interrupted && (drained || n.gone || n.down):
		return Interrupted, ""
	case drained && l.role == pb.Epoch_ROLE_SHADOW:
		return Removed, Karpenter
	case drained:
		return Removed, "the leading karp"
	case n.gone:
		return NodeGone, ""
	case n.down:
		return NodeDown, ""
	case deleted && n.cordoned && !p.Daemon():
		return Drained, n.cordonedBy
	case deleted && model.Repels(n.expelling, p.Template.Tolerations, false) != nil:
		return Drained, n.taintedBy
	}
	return 0, ""
}
