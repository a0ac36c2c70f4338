package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// A pool's consolidation has a fault if this share of its moves, or this many in a row, saved nothing.
	unpaidPercent, unpaidInARow = 25, 3
	// foreignMoveMs is how long after another autoscaler drains a node a new one can be its doing.
	foreignMoveMs = 5 * model.Minute
	// togetherMs is how far apart the taints and the new claims of one such move can be.
	togetherMs = 30 * model.Second
)

const calmerRemedy = "Raise karp's --eviction-price, or the pool's annotation karp.sh/eviction-price, so that a saving must last longer before it is taken. " +
	"Or raise --min-saving-percent or the pool's consolidateAfter, or set its consolidationPolicy to WhenEmpty"

type moves struct {
	pools   model.Table[string, *poolMoves]
	foreign model.Table[string, *foreignMove]
	// poolOf remembers the pool of each of karp's moves, whose claims are gone when it settles.
	poolOf map[uint64]startedMove
}

type startedMove struct {
	pool    string
	startMs int64
	fact    tell.Line
}

// poolMoves tallies a pool's consolidations that evicted pods or left replacements behind. The incident holds those that saved nothing.
type poolMoves struct {
	*incident
	total, run, longestRun         int
	expectedMicros, obtainedMicros int64
	// calledOff counts those that evicted nothing. What they left behind soon goes as empty, and so is summed apart.
	calledOff      int
	leftOverMicros int64
}

// foreignMove is another autoscaler's consolidation, as far as it can be seen.
type foreignMove struct {
	started       tell.Line
	startMs       int64
	lastMs        int64
	removedMicros int64
	workloads     []uint64
	pods          int
	added         []*life
}

// moveStarts leaves out a consolidation that has reasons: it meets a pool's wish, and is not meant to save.
func (d *doctor) moveStarts(plan *pb.StartMove, reasons []*pb.Reason) {
	if plan.Reason != pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED || len(reasons) > 0 || len(plan.Claims) == 0 {
		return
	}
	for id := range d.moves.poolOf {
		if !d.s.Moves.Has(id) {
			delete(d.moves.poolOf, id)
		}
	}
	if h := d.s.HostOfClaim(plan.Claims[0]); h != nil {
		d.moves.poolOf[d.now.Seq] = startedMove{h.Pool, d.now.TimeMs, d.now.Say("karp began to consolidate %s, to save %s",
			describe.List(plan.Claims), describe.Price(plan.RemovedMicros-plan.AddedMicros))}
	}
}

func (d *doctor) moveSettles(settle *pb.SettleMove) {
	started, known := d.moves.poolOf[settle.GetMove()]
	move := d.s.Moves.Get(settle.GetMove())
	if !known {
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
	if m := d.tallyMove(started.pool, settle.ObtainedMicros, pods); m != nil {
		m.expectedMicros += settle.ExpectedMicros
		m.span(move.StartedMs, d.now.TimeMs)
		m.cite(started.fact, d.now.Say("Disruption %d saved %s of the %s expected%s", settle.Move, describe.Price(settle.ObtainedMicros),
			describe.Price(settle.ExpectedMicros), phrase.With("; its pods needed the further claims ", describe.List(move.ExtraClaims))))
	}
}

// moveLeavesReplacements takes the settlement that follows a move's being called off.
func (d *doctor) moveLeavesReplacements(started startedMove, settle *pb.SettleMove) {
	m := d.tallyMove(started.pool, 0, 0)
	m.calledOff++
	m.leftOverMicros -= settle.ObtainedMicros
	m.expectedMicros += settle.ExpectedMicros
	m.span(started.startMs, d.now.TimeMs)
	m.cite(started.fact, d.now.Say("Disruption %d was called off, and left replacements of %s behind", settle.Move, describe.Price(-settle.ObtainedMicros)))
}

// tallyMove returns the pool's tally if the move saved nothing.
func (d *doctor) tallyMove(pool string, obtainedMicros int64, pods int) *poolMoves {
	m := d.moves.pools.Get(pool)
	if m == nil {
		m = &poolMoves{incident: &incident{kind: UnpaidConsolidation, pool: pool}}
		d.moves.pools.Put(pool, m)
	}
	if m.total++; obtainedMicros > 0 {
		m.run = 0
		return nil
	}
	m.cases, m.run, m.pods = m.cases+1, m.run+1, m.pods+pods
	m.longestRun = max(m.longestRun, m.run)
	m.obtainedMicros += obtainedMicros
	return m
}

// foreignMove takes nodes that are drained at about the same time for one move.
func (d *doctor) foreignMove(l *life, h *state.Host) {
	m := d.moves.foreign.Get(l.pool)
	if m != nil && d.now.TimeMs > m.lastMs+togetherMs {
		d.closeForeignMove(l.pool, m)
		m = nil
	}
	if m == nil {
		m = &foreignMove{started: d.now.Say("Another autoscaler consolidates %s (%s)", l.name(), describe.Price(l.priceMicros)), startMs: l.leaving.TimeMs}
		d.moves.foreign.Put(l.pool, m)
	}
	m.lastMs = d.now.TimeMs
	m.removedMicros += l.priceMicros
	for _, p := range h.Pods() {
		if !p.Class.DaemonOrMirror {
			m.pods++
			m.workloads = append(m.workloads, p.Class.Template.Workload)
		}
	}
}

// chargeForeignMove books a node that is newer than a move to it, when one of the moved pods lands there.
func (d *doctor) chargeForeignMove(l *life, p *state.Pod) {
	for _, m := range d.moves.foreign.All() {
		if l.born.TimeMs >= m.startMs-togetherMs && slices.Contains(m.workloads, p.Class.Template.Workload) && !slices.Contains(m.added, l) {
			m.added = append(m.added, l)
		}
	}
}

func (d *doctor) closeForeignMoves(all bool) {
	for pool, m := range d.moves.foreign.All() {
		if all || d.now.TimeMs > m.lastMs+foreignMoveMs {
			d.closeForeignMove(pool, m)
		}
	}
}

func (d *doctor) closeForeignMove(pool string, m *foreignMove) {
	d.moves.foreign.Delete(pool)
	if m.pods == 0 || m.removedMicros == 0 {
		return
	}
	obtainedMicros := m.removedMicros
	for _, l := range m.added {
		obtainedMicros -= l.priceMicros
	}
	if tally := d.tallyMove(pool, obtainedMicros, m.pods); tally != nil {
		tally.span(m.startMs, d.now.TimeMs)
		tally.cite(m.started)
		for _, l := range m.added {
			tally.cite(l.born.Say("Claim %s (%s) was made, and took the moved pods", l.claim, describe.Price(l.priceMicros)))
		}
	}
}

func (d *doctor) finishMoves() {
	for _, m := range d.moves.pools.All() {
		if m.cases*100 < m.total*unpaidPercent && m.longestRun < unpaidInARow {
			continue
		}
		m.word = func(*incident) wording { return m.wording() }
		d.incidents = append(d.incidents, m.incident)
	}
}

func (m *poolMoves) wording() wording {
	var causes, losses []string
	if m.cases > m.calledOff {
		causes = append(causes, "The nodes that the pods ended up on cost as much as those removed, or more: the cheaper type was not to be had, "+
			"the pods did not land where the plan had room for them, or demand came straight back")
		losses = append(losses, describe.Count(m.pods, "eviction")+phrase.When(m.obtainedMicros < 0, ", and the nodes now cost "+describe.Price(-m.obtainedMicros)+" more"))
	}
	if m.calledOff > 0 {
		causes = append(causes, fmt.Sprintf("karp called off %d of them with replacements already running", m.calledOff))
		losses = append(losses, "replacements of "+describe.Price(m.leftOverMicros)+" were left behind")
	}
	return wording{
		summary: fmt.Sprintf("%d of %s in NodePool %s %s and saved nothing", m.cases, describe.Count(m.total, "consolidation"), m.pool,
			phrase.Either(m.calledOff == 0, "evicted pods", phrase.When(m.cases > m.calledOff, "evicted pods or ")+"launched nodes")),
		cause:     strings.Join(causes, ". ") + phrase.When(m.expectedMicros > 0, ". The plans expected to save "+describe.Price(m.expectedMicros)),
		otherLoss: strings.Join(losses, "; "),
		remedy:    calmerRemedy,
	}
}
