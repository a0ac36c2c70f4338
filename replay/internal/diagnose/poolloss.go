package diagnose

import (
	"fmt"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

const (
	// atOnceMs is how long after the first pod the others can go, to have gone at once.
	atOnceMs = 5 * model.Minute
	// manyPods is how many must go with a pool's only lost node.
	manyPods = 10
)

// blow is the pods that a pool lost at once, to removals that nobody chose and that no budget paces.
type blow struct {
	*incident
	// had is how many pods the pool ran. They were counted at countedMs, when the first were gone.
	had       int
	countedMs int64
	// away counts the pods whose successors are not ready yet. A PodDisruptionBudget keeps it low.
	away, mostAway int
	first          workloads.End
	// lost has the claims.
	lost map[string]bool
	// reservation is the one that the first node was in, if any.
	reservation string
}

func chosen(r workloads.Removal) bool {
	switch r.Reason {
	case pb.RemovalReason_REMOVAL_REASON_EMPTY, pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED,
		pb.RemovalReason_REMOVAL_REASON_DRIFTED, pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM:
		return true
	default:
		return r.Move != 0
	}
}

// podLost returns the blow that the pod's end is part of, or nil.
func (d *doctor) podLost(e workloads.End) *blow {
	if chosen(e.Removal) {
		return nil
	}
	b := d.blows.Get(e.Pool)
	if b != nil && e.At.TimeMs > b.startMs+atOnceMs {
		d.closeBlow(b)
		b = nil
	}
	if b == nil {
		b = &blow{
			incident: &incident{kind: PoolLost, pool: e.Pool, by: d.inCharge()},
			had:      d.podsOfPool(e.Pool, e.At.TimeMs), countedMs: d.now.TimeMs, first: e, lost: map[string]bool{},
		}
		if l := d.lives.Get(e.Claim); l != nil {
			b.reservation = l.offering.GetReservation()
		}
		d.blows.Put(e.Pool, b)
	}
	if b.pods++; e.At.TimeMs < b.countedMs {
		b.had++
	}
	b.away++
	b.mostAway = max(b.mostAway, b.away)
	b.span(e.At.TimeMs, e.At.TimeMs)
	b.details.Add(e.Words())
	if !b.lost[e.Claim] {
		b.lost[e.Claim] = true
		b.concerns(e.Claim)
		b.cite(e.At.Say("Pod %s, the first to go from node %s, was %s", e.Pod.QualifiedName(), e.Pod.Node, e.Words()))
	}
	return b
}

// checkReturn notes a lost pod's successor that has become ready.
func (d *doctor) checkReturn(p *state.Pod) {
	if v := d.replicas.succession[p.UID]; v != nil && v.blow != nil && p.Serving() {
		v.blow.away--
		v.blow = nil
	}
}

// podsOfPool counts those that were there before a time, and have not been told to stop.
func (d *doctor) podsOfPool(pool string, beforeMs int64) (pods int) {
	for _, h := range d.s.Hosts.All() {
		if h.Pool != pool {
			continue
		}
		for _, p := range h.Pods() {
			if !p.Class.DaemonOrMirror && p.DeadlineMs == 0 && p.CreatedMs < beforeMs-skewMs {
				pods++
			}
		}
	}
	return pods
}

func (d *doctor) closeBlows(all bool) {
	for _, b := range d.blows.All() {
		if all || d.now.TimeMs > b.startMs+atOnceMs+lateMs {
			d.closeBlow(b)
		}
	}
}

func (d *doctor) closeBlow(b *blow) {
	d.blows.Delete(b.pool)
	pods, had, nodes := b.pods, max(b.had, b.pods), len(b.lost)
	if half, third := 2*b.mostAway >= had && (nodes >= 2 || pods >= manyPods), 3*b.mostAway >= had && nodes >= 3; !half && !third {
		return
	}
	lost := fmt.Sprintf("%s at once, with %d of its %s", describe.Count(nodes, "node"), pods, describe.Count(had, "pod"))
	b.subject = b.first.Removal.Reason.String()
	b.word = func(i *incident) wording {
		down := len(i.victims.down())
		return wording{
			summary:     fmt.Sprintf("NodePool %s lost %s%s", i.pool, lost, phrase.When(down > 0, ", and "+i.victims.count(down)+" had no ready pod")),
			cause:       fmt.Sprintf("The pods were %s. No disruption budget paces such removals", i.details),
			otherLoss:   describe.Count(i.pods, "pod") + " lost their nodes",
			remedy:      b.remedy(i.by, i.pool),
			consequence: "the pool lost " + lost,
		}
	}
	d.report(b.incident)
}

func (b *blow) remedy(by autoscaler, pool string) string {
	r := b.first.Removal
	switch interrupted := r.Reason == pb.RemovalReason_REMOVAL_REASON_INTERRUPTED || r.Loss == workloads.Interrupted; {
	case interrupted && b.reservation != "":
		return "The nodes were in capacity reservation " + b.reservation + ". Keep some pods of each workload that must stay up out of it, with a topology spread over " + model.LabelCapacityType
	case interrupted:
		return "Allow on-demand beside spot in NodePool " + pool + ", and give each workload that must stay up a topology spread over " + model.LabelCapacityType +
			phrase.When(by == thisKarp, ". The pool's annotation karp.sh/min-on-demand-percent keeps a share of it on-demand")
	case r.Reason == pb.RemovalReason_REMOVAL_REASON_RESERVATION_ENDING:
		return "Move the work before its capacity block ends, or have the next block begin before this one does"
	case r.Reason == pb.RemovalReason_REMOVAL_REASON_EXPIRED:
		return phrase.Either(by == another, "Give", "Annotate NodePool "+pool+" with karp.sh/graceful-expiry=true, so that nodes expire within its budgets and after their replacements are ready. Or give") +
			" the workloads PodDisruptionBudgets, which pace the drains of nodes that expire together"
	case r.Loss == workloads.NodeDown || r.Loss == workloads.NodeGone:
		return "Look for what the nodes had in common, such as a zone, and give each workload that must stay up a topology spread over it"
	}
	return "Give the workloads PodDisruptionBudgets, which pace drains. The API server's audit log shows who deleted or drained the nodes" +
		phrase.When(by == another, ". If they were spot, the cloud may have taken them back: spread the workloads over "+model.LabelCapacityType)
}
