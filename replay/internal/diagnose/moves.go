package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// A pool's consolidation has a fault if this share of its moves, or this many in a row, saved nothing.
const unpaidPercent, unpaidInARow = 25, 3

type moves struct {
	pools   model.Table[string, *poolMoves]
	foreign []*foreignMove
	// started remembers karp's moves, whose claims are gone when they settle.
	started map[uint64]*startedMove
}

type startedMove struct {
	pool, instanceType string
	startMs            int64
	fact               tell.Line
	// toSave is false for one that replaces nodes or meets a pool's wish.
	toSave  bool
	removed []string
	bought  []*life
}

func (m *startedMove) replacements() []*life {
	if m == nil {
		return nil
	}
	return m.bought
}

// poolMoves tallies a pool's consolidations that evicted pods or left replacements behind. The incident holds those that saved nothing.
type poolMoves struct {
	*incident
	total, run, longestRun int
	// calledOff counts those that evicted nothing.
	calledOff int
	// These are each of the worst move. Prices of different times do not add up.
	dearerMicros, leftOverMicros int64
}

// surcharge is how much more a move's new nodes cost than those that it removed. It runs until the first of them goes.
type surcharge struct {
	tally  *poolMoves
	lives  []*life
	stages []stage
	share  float64
}

func (d *doctor) moveStarts(plan *pb.StartMove, reasons []*pb.Reason) {
	nodes := d.livesOf(plan.Claims)
	if len(nodes) == 0 || plan.Reason == pb.RemovalReason_REMOVAL_REASON_EMPTY {
		return
	}
	maps.DeleteFunc(d.moves.started, func(id uint64, _ *startedMove) bool { return !d.s.Moves.Has(id) })
	d.attemptsOf(nodes[0].pool).total++
	d.moves.started[d.now.Seq] = &startedMove{
		pool: nodes[0].pool, instanceType: nodes[0].offering.GetInstanceType(), startMs: d.now.TimeMs, removed: plan.Claims,
		toSave: plan.Reason == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED && len(reasons) == 0,
		fact:   d.now.Say("karp began to consolidate %s, to save %s", describe.List(plan.Claims), describe.Price(plan.RemovedMicros-plan.AddedMicros)),
	}
}

func (d *doctor) moveSettles(settle *pb.SettleMove) {
	started, move := d.moves.started[settle.GetMove()], d.s.Moves.Get(settle.GetMove())
	if started == nil || !started.toSave {
		return
	}
	if move == nil {
		d.moveLeavesReplacements(started, settle)
		return
	}
	pods := 0
	for _, count := range move.Plan.Pods {
		pods += int(count.Count)
	}
	// karp books further claims as it makes them, though the cloud may have no instance for them.
	extra, obtainedMicros := slices.DeleteFunc(d.livesOf(move.ExtraClaims), func(l *life) bool { return l.launchedMs == 0 }), settle.ObtainedMicros
	if booked := len(move.ExtraClaims); booked > 0 {
		obtainedMicros += move.ExtraMicros * int64(booked-len(extra)) / int64(booked)
	}
	if m := d.tallyMove(started.pool, obtainedMicros, pods, slices.Concat(started.bought, extra)); m != nil {
		m.concerns(started.removed...)
		m.span(move.StartedMs, d.now.TimeMs)
		m.cite(started.fact, d.now.Say("Disruption %d saved %s of the %s expected%s", settle.Move, describe.Price(obtainedMicros),
			describe.Price(settle.ExpectedMicros), phrase.With("; its pods needed the further claims ", describe.List(move.ExtraClaims))))
	}
}

// moveLeavesReplacements takes the settlement that follows a move's being called off.
func (d *doctor) moveLeavesReplacements(started *startedMove, settle *pb.SettleMove) {
	m := d.tallyMove(started.pool, 0, 0, started.bought)
	m.calledOff++
	m.leftOverMicros = max(m.leftOverMicros, -settle.ObtainedMicros)
	m.concerns(started.removed...)
	m.span(started.startMs, d.now.TimeMs)
	m.cite(started.fact, d.now.Say("Disruption %d was called off, and left replacements of %s behind", settle.Move, describe.Price(-settle.ObtainedMicros)))
}

// tallyMove returns the pool's tally if the move saved nothing.
func (d *doctor) tallyMove(pool string, obtainedMicros int64, pods int, bought []*life) *poolMoves {
	m := d.moves.pools.Get(pool)
	if m == nil {
		m = &poolMoves{incident: &incident{kind: UnpaidConsolidation, pool: pool}}
		d.moves.pools.Put(pool, m)
	}
	if m.total++; obtainedMicros > 0 {
		m.run = 0
		return nil
	}
	m.by, m.cases, m.run, m.evictions = d.inCharge(), m.cases+1, m.run+1, m.evictions+pods
	m.longestRun = max(m.longestRun, m.run)
	s, priceMicros := &surcharge{tally: m}, int64(0)
	for _, l := range bought {
		if m.concerns(l.claim); l.goneMs == 0 {
			s.lives, s.stages, l.surcharges = append(s.lives, l), append(s.stages, l.stageAt(d.now.TimeMs)), append(l.surcharges, s)
			priceMicros += l.priceMicros
		}
	}
	dearerMicros := min(-obtainedMicros, priceMicros)
	m.dearerMicros, s.share = max(m.dearerMicros, dearerMicros), float64(dearerMicros)/float64(max(priceMicros, 1))
	return m
}

func (d *doctor) judgeSurcharges(l *life) {
	for _, s := range l.surcharges {
		for n, bought := range s.lives {
			s.tally.costMicros += bought.charge(int64(s.share*float64(bought.costSince(s.stages[n], d.now.TimeMs))), d.now.TimeMs)
		}
		s.lives = nil
	}
}

func (d *doctor) finishMoves() {
	for pool, m := range d.moves.pools.All() {
		if m.cases*100 < m.total*unpaidPercent && m.longestRun < unpaidInARow {
			continue
		}
		if a := d.attemptsOf(pool); m.calledOff > 0 && !a.tooMany() {
			// There is no finding of its own for what the replacements cost.
			m.costMicros += a.costMicros
		}
		m.word = func(*incident) wording { return m.wording() }
		d.report(m.incident)
	}
}

func (m *poolMoves) wording() wording {
	var causes, losses []string
	if m.cases > m.calledOff {
		causes = append(causes, "The nodes that the pods ended up on cost as much as those removed, or more: the cheaper type was not to be had, "+
			"the pods did not land where the plan had room for them, or demand came straight back")
	}
	if m.dearerMicros > 0 {
		losses = append(losses, phrase.Either(m.cases > 1, "the worst", "it")+" left the nodes "+describe.Price(m.dearerMicros)+" dearer")
	}
	if m.calledOff > 0 {
		causes = append(causes, fmt.Sprintf("karp called off %d of them with replacements already running", m.calledOff))
		losses = append(losses, "replacements of "+phrase.When(m.calledOff > 1, "up to ")+describe.Price(m.leftOverMicros)+" were left behind")
	}
	share := fmt.Sprintf("%d of %s", m.cases, describe.Count(m.total, "consolidation"))
	return wording{
		summary: fmt.Sprintf("%s in NodePool %s %s and saved nothing", share, m.pool,
			phrase.Either(m.calledOff == 0, "evicted pods", phrase.When(m.cases > m.calledOff, "evicted pods or ")+"launched nodes")),
		cause:       strings.Join(causes, ". "),
		otherLoss:   strings.Join(losses, "; "),
		remedy:      m.by.calmer(m.pool),
		consequence: share + " saved nothing",
	}
}
