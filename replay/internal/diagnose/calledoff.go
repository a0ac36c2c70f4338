package diagnose

import (
	"cmp"
	"fmt"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// It takes this many disruptions that are called off: of one node, or else at least this share of a pool's.
const leastCalledOff, calledOffPercent = 3, 25

// attempts tallies a pool's disruptions. The incident holds those that were called off.
type attempts struct {
	*incident
	total, mostOfOneNode, replacements int
	// reasons counts by code, and commonest is the latest of the code that was given most.
	reasons   map[pb.Reason_Code]int
	commonest *pb.Reason
}

func (d *doctor) attemptsOf(pool string) *attempts {
	if !d.attempts.Has(pool) {
		d.attempts.Put(pool, &attempts{incident: &incident{kind: MovesCalledOff, pool: pool}, reasons: map[pb.Reason_Code]int{}})
	}
	return d.attempts.Get(pool)
}

// moveEnds takes karp's decision while the move is still there.
func (d *doctor) moveEnds(end *pb.EndMove, reasons []*pb.Reason) {
	move := d.s.Moves.Get(end.Move)
	nodes := d.livesOf(move.GetPlan().GetClaims())
	if len(nodes) == 0 || len(move.Plan.Pods) == 0 {
		return
	}
	a := d.callOff(nodes, d.moves.started[end.Move].replacements(), move.StartedMs,
		d.now.Say("karp called off disruption %d, of %s%s", end.Move, describe.List(move.Plan.Claims), phrase.With(": ", describe.Reasons(reasons))))
	if len(reasons) > 0 {
		if a.reasons[reasons[0].Code]++; a.reasons[reasons[0].Code] >= a.reasons[a.commonest.GetCode()] {
			a.commonest = reasons[0]
		}
	}
}

// foreignMoveEnds takes a node whose disruption taint another autoscaler has lifted.
func (d *doctor) foreignMoveEnds(l *life) {
	var replacements []*life
	for _, other := range d.lives.All() {
		if since := other.born.TimeMs - l.leaving.TimeMs; other.pool == l.pool && other.bound == 0 && since >= -skewMs && since <= togetherMs && other.abandoned == nil {
			replacements = append(replacements, other)
		}
	}
	// Nodes that were tainted together are let go together.
	if a := d.attemptsOf(l.pool); a.cases > 0 && d.now.TimeMs <= a.endMs+skewMs {
		a.blame(l)
		return
	}
	d.attemptsOf(l.pool).total++
	d.callOff([]*life{l}, replacements, l.leaving.TimeMs,
		d.now.Say("Another autoscaler took its disruption taint off %s again, after %s", l.name(), describe.Duration(d.now.TimeMs-l.leaving.TimeMs)))
}

func (d *doctor) callOff(nodes, replacements []*life, startMs int64, fact tell.Line) *attempts {
	a := d.attemptsOf(nodes[0].pool)
	a.by = d.inCharge()
	a.cases++
	a.span(startMs, d.now.TimeMs)
	a.cite(fact)
	for _, l := range nodes {
		l.calledOff++
		a.mostOfOneNode = max(a.mostOfOneNode, l.calledOff)
		a.blame(l)
	}
	for _, l := range replacements {
		l.abandoned = a.incident
		a.replacements++
		a.concerns(l.claim)
	}
	return a
}

// judgeAbandoned books what a replacement cost before it ran a pod, if its disruption was called off.
func (d *doctor) judgeAbandoned(l *life) {
	if l.abandoned != nil {
		l.abandoned.costMicros += l.charge(l.costUntil(l.atFirstPod, d.now.TimeMs), d.now.TimeMs)
	}
	if l.calledOff >= leastCalledOff && l.goneMs == 0 && !l.deleted.Set() {
		d.attemptsOf(l.pool).ongoing = true
	}
}

func (a *attempts) tooMany() bool {
	return a.mostOfOneNode >= leastCalledOff || a.cases >= leastCalledOff && a.cases*100 >= a.total*calledOffPercent
}

func (d *doctor) finishAttempts() {
	for _, a := range d.attempts.All() {
		if !a.tooMany() {
			continue
		}
		a.word = func(i *incident) wording {
			told := fmt.Sprintf("%d of %s in NodePool %s were called off", a.cases, describe.Count(max(a.total, a.cases), "disruption"), i.pool)
			return wording{
				summary:     told + phrase.When(a.mostOfOneNode > 1, fmt.Sprintf(", %d of them for one node", a.mostOfOneNode)),
				cause:       a.cause(),
				otherLoss:   phrase.When(a.replacements > 0, describe.Count(a.replacements, "replacement")+" launched for nothing"),
				remedy:      a.remedy(),
				consequence: told,
			}
		}
		d.report(a.incident)
	}
}

func (a *attempts) cause() string {
	if a.commonest == nil {
		return "The nodes were tainted for removal and then kept, and the log does not show why"
	}
	return fmt.Sprintf("The reason for %d of them is that %s", a.reasons[a.commonest.Code], describe.Reason(a.commonest)) +
		phrase.When(a.commonest.Code == pb.Reason_CODE_TIMED_OUT, ": the replacements were not ready by then")
}

func (a *attempts) remedy() string {
	switch a.commonest.GetCode() {
	case pb.Reason_CODE_UNSPECIFIED:
		return "Read the autoscaler's own log for these nodes. The usual causes are replacements that take too long to start, and pods that keep arriving"
	case pb.Reason_CODE_TIMED_OUT:
		return a.by.choose(remedies{
			now:       "have the nodes start sooner, with a smaller image or less user data",
			sinceThen: "waits for a replacement for as long as --registration-timeout and --initialization-timeout allow",
			setting:   "Raise karp's --registration-timeout and --initialization-timeout",
		})
	case pb.Reason_CODE_REPLACEMENT_FAILED:
		return "Explain claim " + a.commonest.Subject + " to see why it failed, and put that right"
	case pb.Reason_CODE_POOL_BUDGET:
		return "Make the windows of the disruption budgets of NodePool " + a.pool + " longer than a node takes to start"
	default:
		return cmp.Or(tell.Remedy(a.commonest), a.by.calmer(a.pool))
	}
}
