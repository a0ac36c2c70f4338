package diagnose

import (
	"cmp"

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
	// workMs and lifeMs add up over the nodes, and are averages once it has ended.
	workMs, lifeMs int64
	guard          tell.Line
	// swaps has each change of type that a consolidation made, up to namesKept.
	swaps []swap
}

type swap struct{ from, to string }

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
		s = &streak{incident: &incident{kind: v.kind, pool: l.pool, subject: key.by}}
		d.streaks.Put(key, s)
	}
	if l.born.TimeMs >= s.badMs {
		s.rounds, s.badMs = s.rounds+1, v.badMs
	}
	endMs := cmp.Or(l.goneMs, d.now.TimeMs)
	s.span(l.born.TimeMs, cmp.Or(l.goneMs, v.badMs))
	s.blame(l)
	s.cite(l.birth(), v.fact, l.departure())
	s.by = d.inCharge()
	s.costMicros += l.charge(l.wasteMicros(v.kind, endMs), endMs)
	if v.kind == ChurnConsolidated {
		s.evictions += l.leftPods
		if to := l.offering.GetInstanceType(); to != l.replaced {
			s.swaps = addNew(s.swaps, swap{l.replaced, to})
		}
		return
	}
	s.affects(served)
	s.details.Add(v.detail)
	s.waitMs += l.waitedMs
	s.workMs += l.lastEndMs - l.firstBoundMs
	s.lifeMs += endMs - l.launchedMs
}

// wasteMicros leaves out the time in which a node of a loop did its work.
func (l *life) wasteMicros(kind Kind, nowMs int64) int64 {
	switch kind {
	case ChurnPodsFailed, ChurnCordoned, ChurnUnused:
		return l.costMicros(nowMs)
	case ChurnShortJobs:
		return l.costUntil(l.atFirstPod, nowMs) + l.costSince(l.atLastEnd, nowMs)
	default:
		return l.costUntil(l.atFirstPod, nowMs) + l.costSince(l.atDeletion, nowMs)
	}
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
		s.workMs, s.lifeMs = s.workMs/int64(s.nodes), s.lifeMs/int64(s.nodes)
		s.word = s.wording
		d.report(s.incident)
	}
}
