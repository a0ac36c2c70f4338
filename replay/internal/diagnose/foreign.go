package diagnose

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// foreignMoveMs is how long after another autoscaler drains a node a new one can be its doing.
	foreignMoveMs = 5 * model.Minute
	// togetherMs is how far apart the taints and the new claims of one such move can be.
	togetherMs = 30 * model.Second
)

// foreignMove is another autoscaler's consolidation, as far as it can be seen.
type foreignMove struct {
	started tell.Line
	removed []*life
	// landed counts, for each node that is newer than the move, the successors of its pods that went there.
	landed model.Table[*life, int]
	pods   int
}

// foreignMove takes nodes that were tainted and deleted at about the same time for one move.
func (d *doctor) foreignMove(l *life) {
	at := slices.IndexFunc(d.moves.foreign, func(m *foreignMove) bool {
		first := m.removed[0]
		return first.pool == l.pool && d.now.TimeMs <= first.deleted.TimeMs+togetherMs && max(l.leaving.TimeMs-first.leaving.TimeMs, first.leaving.TimeMs-l.leaving.TimeMs) <= togetherMs
	})
	if at < 0 {
		at = len(d.moves.foreign)
		d.moves.foreign = append(d.moves.foreign, &foreignMove{started: d.now.Say("Another autoscaler consolidates %s (%s)", l.name(), describe.Price(l.priceMicros))})
	}
	m := d.moves.foreign[at]
	m.removed, m.pods = append(m.removed, l), m.pods+l.leftPods
}

// chargeForeignMove takes the node on which an evicted pod's successor has landed.
func (d *doctor) chargeForeignMove(l *life, v *vacancy) {
	for _, m := range d.moves.foreign {
		first := m.removed[0]
		if l.born.TimeMs >= first.leaving.TimeMs-skewMs && slices.ContainsFunc(m.removed, func(removed *life) bool { return removed.claim == v.Claim }) {
			m.landed.Put(l, m.landed.Get(l)+1)
			if m.replacedBy(l) {
				l.consolidation, l.replaced = true, first.offering.GetInstanceType()
			}
		}
	}
}

// replacedBy is true of a node that was made while the move's nodes were tainted, and that their deletion waited for.
func (m *foreignMove) replacedBy(l *life) bool {
	first := m.removed[0]
	return l.born.TimeMs <= first.leaving.TimeMs+togetherMs && l.joined.Set() && l.joined.TimeMs <= first.deleted.TimeMs
}

func (d *doctor) closeForeignMoves(all bool) {
	d.moves.foreign = slices.DeleteFunc(d.moves.foreign, func(m *foreignMove) bool {
		over := all || d.now.TimeMs > m.removed[0].deleted.TimeMs+foreignMoveMs
		if over {
			d.closeForeignMove(m)
		}
		return over
	})
}

// closeForeignMove charges a move for its replacements. Any other new node may be for a rollout or a scale-up as much as
// for the move, which bears only the share of its pods.
func (d *doctor) closeForeignMove(m *foreignMove) {
	var removedMicros, addedMicros int64
	var bought []*life
	for _, l := range m.removed {
		removedMicros += l.priceMicros
	}
	if m.pods == 0 || removedMicros == 0 {
		return
	}
	for l, moved := range m.landed.All() {
		if bought = append(bought, l); m.replacedBy(l) {
			addedMicros += l.priceMicros
		} else {
			addedMicros += l.priceMicros * int64(moved) / int64(max(l.bound, moved))
		}
	}
	tally := d.tallyMove(m.removed[0].pool, removedMicros-addedMicros, m.pods, bought)
	if tally == nil {
		return
	}
	tally.span(m.removed[0].leaving.TimeMs, d.now.TimeMs)
	tally.cite(m.started)
	for _, l := range m.removed {
		tally.concerns(l.claim)
	}
	for l, moved := range m.landed.All() {
		tally.cite(l.born.Say("Claim %s (%s) was made, and took %d of the moved pods", l.claim, describe.Price(l.priceMicros), moved))
	}
}
