package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// loopRounds is how many nodes in turn, each made after the last went bad, make a loop. Nodes
	// that go bad side by side are one round, so that no burst is taken for a loop.
	loopRounds = 3
	// returnMs is how soon work must come back for its node's removal to have been a waste.
	returnMs = 15 * model.Minute
	// retryMs is how long a failing workload's back-off may hold up the next round.
	retryMs = model.Hour
	// shortWorkMs is the most work that is not worth a node of its own.
	shortWorkMs = 5 * model.Minute
	// bindMs is how long kube-scheduler is given to use a new node.
	bindMs = 5 * model.Second
)

type streakKey struct {
	kind     Kind
	pool     string
	workload uint64
	by       string
}

// streak is nodes that went bad in one way. It is reported if it grows into a loop.
type streak struct {
	*incident
	rounds int
	// badMs is when the latest round went bad.
	badMs int64
	// succeededOn names the types on which failing pods did succeed.
	succeededOn tell.Names
	// workMs and lifeMs add up over the nodes.
	workMs, lifeMs int64
	guard          tell.Line
}

type guardKey struct {
	kind     Kind
	pool     string
	workload uint64
}

func (d *doctor) guardActs(m *pb.Measure) {
	kind := map[pb.Measure_Cause]Kind{
		pb.Measure_CAUSE_PODS_FAILED: ChurnPodsFailed, pb.Measure_CAUSE_NODE_CORDONED: ChurnCordoned,
		pb.Measure_CAUSE_NODE_UNUSED: ChurnUnused, pb.Measure_CAUSE_WORK_RETURNS: ChurnShortJobs,
	}[m.Cause]
	d.measures[guardKey{kind, m.Pool, m.Workload}] = d.now.Say("T%s", describe.Measure(m)[1:])
}

// checkUse notes a node that stands empty while the pods that it was launched for still wait.
func (d *doctor) checkUse(l *life) {
	if l.bound > 0 || l.readyMs == 0 || l.leaving.Set() || l.passedOver.Text != "" || d.now.TimeMs < l.readyMs+bindMs {
		return
	}
	for _, w := range l.demand {
		class := d.queue.classes.Get(w.template)
		if class != nil && class.since.TimeMs <= l.born.TimeMs {
			l.ran = w
			l.passedOver = l.joined.Say("Node %s joined%s, and the pods of %s stayed pending%s", l.node,
				phrase.With(" with the taint ", l.cordon.taint), w.owner, phrase.With("; kube-scheduler says: ", class.message))
			return
		}
	}
}

// verdict is how a node went bad: when, the event that shows it, and a word on it for the summary.
type verdict struct {
	kind   Kind
	badMs  int64
	fact   tell.Line
	detail string
}

func (l *life) verdict() verdict {
	c, left := l.cordon, l.leaving.TimeMs
	switch {
	case !l.whole || !l.joined.Set():
	case c.Set() && (c.taint == "" || l.bound > 0):
		by := cmp.Or(c.by, "an unknown controller")
		return verdict{ChurnCordoned, c.TimeMs, c.Say("Node %s was %s by %s, %s after it joined", l.node,
			phrase.Either(c.taint == "", "cordoned", "tainted "+c.taint), by, describe.Duration(c.TimeMs-l.joined.TimeMs)), by}
	case l.bound == 0 && l.passedOver.Text != "":
		return verdict{ChurnUnused, l.readyMs, l.passedOver, c.taint}
	case !l.deleted.Set() || left > l.joined.TimeMs+youthMs:
	case l.removal == pb.RemovalReason_REMOVAL_REASON_INTERRUPTED || l.removal == pb.RemovalReason_REMOVAL_REASON_IMPAIRED:
		return verdict{kind: ChurnInterrupted, badMs: left}
	case l.drift.marked.Text != "" && l.removal == pb.RemovalReason_REMOVAL_REASON_DRIFTED:
		return verdict{ChurnDrift, l.drift.marked.Time.UnixMilli(), l.drift.marked, l.drift.how}
	case l.consolidation && l.removal == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED:
		return verdict{kind: ChurnConsolidated, badMs: left}
	case l.leftPods > 0 && !l.foreign && (l.removal == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED || l.removal == pb.RemovalReason_REMOVAL_REASON_NODE_DELETED):
		return verdict{kind: ChurnDeleted, badMs: left}
	case l.leftPods > 0:
	case l.failed > 0 && l.succeeded == 0:
		return verdict{ChurnPodsFailed, left, l.outcome, tell.Exit(l.exit)}
	case l.succeeded > 0 && l.lastEndMs-l.firstBoundMs <= shortWorkMs:
		return verdict{kind: ChurnShortJobs, badMs: left, fact: l.outcome}
	}
	return verdict{}
}

func (l *life) departure() tell.Line {
	switch {
	case !l.deleted.Set():
		return tell.Line{}
	case l.removal == pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED:
		return l.deleted.Say("Claim %s was deleted%s", l.claim, phrase.When(!l.foreign, ", and not by karp"))
	}
	return l.deleted.Say("Claim %s was deleted because %s", l.claim, describe.Removal(l.removal))
}

func (d *doctor) judgeChurn(l *life) {
	v := l.verdict()
	if v.kind == "" {
		return
	}
	served := l.ran
	if served.owner == "" && len(l.demand) > 0 {
		served = l.demand[0]
	}
	key := streakKey{kind: v.kind, pool: l.pool, workload: served.id}
	// What another controller or the pool itself does to nodes does not depend on their pods.
	if v.kind == ChurnCordoned || v.kind == ChurnDrift || v.kind == ChurnConsolidated {
		key.workload, key.by = 0, phrase.When(v.kind == ChurnCordoned, v.detail)
	}
	s := d.streaks.Get(key)
	if s != nil && l.born.TimeMs > s.endMs+s.patienceMs() {
		d.closeStreak(key, s)
		s = nil
	}
	if s == nil {
		s = &streak{incident: &incident{kind: v.kind, pool: l.pool}}
		d.streaks.Put(key, s)
	}
	if l.born.TimeMs >= s.badMs {
		s.rounds, s.badMs = s.rounds+1, v.badMs
	}
	endMs := cmp.Or(l.goneMs, d.now.TimeMs)
	s.span(l.born.TimeMs, cmp.Or(l.goneMs, v.badMs))
	s.blame(l)
	s.cite(l.birth(), v.fact, l.departure())
	if v.kind == ChurnConsolidated {
		// Such a node did its work, so only the evictions are lost.
		s.pods += l.leftPods
		return
	}
	s.affects(served)
	s.details.Add(v.detail)
	s.costMicros += l.costMicros(endMs)
	s.waitMs += l.waitedMs
	s.workMs += l.lastEndMs - l.firstBoundMs
	s.lifeMs += endMs - l.launchedMs
}

func (s *streak) patienceMs() int64 {
	if s.kind == ChurnShortJobs {
		return returnMs
	}
	return retryMs
}

// workSucceeds ends a streak of failures that is no loop yet, if the same type can do the work.
func (d *doctor) workSucceeds(l *life, p *state.Pod) {
	key := streakKey{kind: ChurnPodsFailed, pool: l.pool, workload: p.Class.Template.Workload}
	switch s := d.streaks.Get(key); {
	case s == nil:
	case s.types.Only() != "" && s.types.Only() != l.offering.GetInstanceType():
		s.succeededOn.Add(l.offering.GetInstanceType())
	default:
		d.closeStreak(key, s)
	}
}

func (d *doctor) closeStreaks(all bool) {
	for key, s := range d.streaks.All() {
		// The next round is judged only once its node is gone.
		if all || d.now.TimeMs > s.endMs+s.patienceMs()+youthMs {
			s.ongoing = d.now.TimeMs <= s.endMs+returnMs
			d.closeStreak(key, s)
		}
	}
}

func (d *doctor) closeStreak(key streakKey, s *streak) {
	d.streaks.Delete(key)
	for _, id := range s.workloads {
		if measure := d.measures[guardKey{s.kind, s.pool, id}]; measure.Time.UnixMilli() >= s.startMs {
			s.guard = measure
		}
	}
	if s.rounds >= loopRounds || s.guard.Text != "" && s.nodes > 1 {
		s.cite(s.guard)
		s.word = func(*incident) wording { return s.wording() }
		d.incidents = append(d.incidents, s.incident)
	}
}

func (s *streak) wording() wording {
	nodes := fmt.Sprintf("%d %s nodes in %s", s.nodes, s.types, describe.Duration(s.endMs-s.startMs))
	owners, pool := cmp.Or(s.owners.String(), "its pods"), "NodePool "+s.pool
	avoid := phrase.When(s.types.Only() != "", ", or take "+s.types.Only()+" out of "+pool)
	var w wording
	switch s.kind {
	case ChurnPodsFailed:
		w.summary = fmt.Sprintf("Pods of %s failed on %s, with %s", owners, nodes, s.details)
		w.cause = "Each failure leaves its node empty, so the node is removed, and the next pod gets a new one that is no better" +
			phrase.With(". The same work succeeded on ", s.succeededOn.String())
		w.remedy = fmt.Sprintf("Find out why the pods end with %s%s", s.details, avoid)
	case ChurnCordoned:
		w.summary = fmt.Sprintf("The controller %s cordoned or tainted %s, soon after each joined to run %s", s.details, nodes, owners)
		w.cause = "Pods cannot stay on or come to a closed node, so they get a new one, which is closed in turn"
		w.remedy = fmt.Sprintf("Find out from its logs why %s closes these nodes%s", s.details, avoid)
	case ChurnShortJobs:
		n := int64(s.nodes)
		w.summary = fmt.Sprintf("Short runs of %s each got a new node: %s", owners, nodes)
		w.cause = fmt.Sprintf("Nothing fails. On average a node lasts %s for %s of work, and is removed as empty before the next run comes",
			describe.Duration(s.lifeMs/n), describe.Duration(s.workMs/n))
		w.remedy = "Set consolidateAfter on " + pool + " to more than the time between runs"
	case ChurnUnused:
		w.summary = fmt.Sprintf("Pods of %s did not use the %s that were launched for them", owners, nodes)
		w.cause = "kube-scheduler does not accept these nodes for the pods" + phrase.With(": they carry a taint that the pool does not declare, ", s.details.String())
		w.remedy = phrase.Either(s.details.String() != "", "Declare the taint in the taints or startupTaints of "+pool,
			"Compare a node's real labels and allocatable with what the pods need"+avoid)
	case ChurnDrift:
		w.summary = fmt.Sprintf("%s were replaced as drifted soon after they joined", nodes)
		w.cause = "New nodes do not match " + pool + " or its node class, or one of these keeps changing" + howDrifted(s.details)
		w.remedy = "Stop whatever changes the nodes, the pool or the class. Where only the nodes change, " +
			"karp's churn guard, when it is on, keeps such a node in place of replacing it again"
	case ChurnConsolidated:
		w.summary = fmt.Sprintf("%s were each bought by one consolidation, and soon removed by the next", nodes)
		w.cause = "Demand in " + pool + " keeps moving, so a saving is taken and does not last"
		w.otherLoss, w.remedy = describe.Count(s.pods, "eviction"), calmerRemedy
	case ChurnInterrupted:
		w.summary = fmt.Sprintf("The cloud took back %s, soon after each joined to run %s", nodes, owners)
		w.cause = "Each replacement comes from capacity that is just as scarce"
		w.remedy = "Allow more instance types and zones in " + pool + ", or run this work on demand"
	default:
		w.summary = fmt.Sprintf("Something other than karp deleted %s, while they ran %s", nodes, owners)
		w.cause = "The pods get a new node each time. Kubernetes does not record on an object who deleted it"
		w.remedy = "Look for the deletions in the API server's audit log"
	}
	if s.guard.Text != "" {
		w.cause += ". " + s.guard.Text
	} else if slices.Contains([]Kind{ChurnPodsFailed, ChurnCordoned, ChurnShortJobs, ChurnUnused}, s.kind) {
		w.remedy += ". karp's churn guard, when it is on, ends such a loop by itself"
	}
	return w
}
