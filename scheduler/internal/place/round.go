package place

import (
	"cmp"
	"math"
	"slices"
)

// mode is how a round places pods. A plan goes on to the next when a round places none.
type mode uint8

const (
	inBulk mode = iota
	// oneByOne finds the single nodes that the packer's view of the rules misses.
	oneByOne
	// lastResort measures spread as kube-scheduler will, over the domains that have nodes, and so
	// gives up on those that the pod's other rules or a limit keep it out of.
	lastResort
)

// round is what a plan holds between walking the pods and packing them.
type round struct {
	mode  mode
	items []*item
	// trail lists, in order, the placements whose validity rests on those before them.
	trail     []step
	sawSource bool
}

// item is the pods of one cell that need new nodes.
type item struct {
	board *board
	cell  *cell
	count int
	// packed counts those that got one; bins lists where.
	packed int
	bins   []*slot
}

// step is one pod put in a cell: in a vacancy or, if that has no slot, in the cell's item.
type step struct {
	board  *board
	cell   *cell
	slot   *slot
	source *domainOfferings
}

func (it *item) placement(n int) placement {
	return placement{it.board.work, it.board.level, it.cell.source, n}
}

func (p *Plan) playRound(works []*work, mode mode) {
	p.round = round{mode: mode}
	for _, pool := range p.Pools() {
		for _, l := range p.limits[pool] {
			l.admitted = 0
		}
	}
	for _, w := range works {
		switch {
		case w.blocked != nil:
		case mode >= oneByOne || w.careful:
			for w.left > 0 && p.placeCarefully(w) {
			}
		default:
			p.walk(w)
		}
	}
	p.packItems()
	p.undoUnpacked()
}

// walk gives each of a work's pods a vacancy or a place in an item, with as many of its preferences as it can.
func (p *Plan) walk(w *work) {
	var boards []*board
	for w.left > 0 {
		var b *board
		var c *cell
		for i := 0; c == nil && i < len(w.tried); i++ {
			if i == len(boards) {
				boards = append(boards, p.newBoard(w, w.tried[i]))
			}
			b = boards[i]
			c = p.choose(b)
		}
		if c == nil || !p.take(b, c, len(boards) > 1) {
			return
		}
	}
}

// choose returns the best cell that the rules allow the next pod, or nil.
func (p *Plan) choose(b *board) *cell {
	var best *cell
	for _, c := range b.cells {
		if c.rank() != math.MaxInt && (best == nil || p.better(b, c, best)) && b.objection(c) == nil {
			best = c
		}
	}
	return best
}

func (p *Plan) better(b *board, c, than *cell) bool {
	if order := cmp.Or(cmp.Compare(c.rank(), than.rank()), cmp.Compare(b.crowding(c), b.crowding(than))); order != 0 {
		return order < 0
	}
	// Among equals, a domain in which the plan buys nodes anyway lets pods share them.
	return c.item == nil && than.item == nil && p.isPinned(c) && !p.isPinned(than)
}

func (p *Plan) isPinned(c *cell) bool { return len(c.position) > 0 && p.pinned[c.position[0]] }

// take puts as many pods in a cell as can go without another look at the rules. With several
// boards, another may have used a vacancy since this one counted it.
func (p *Plan) take(b *board, c *cell, recount bool) bool {
	w, n := b.work, b.work.left
	if len(w.axes) > 0 {
		n = 1
	}
	next := step{board: b, cell: c}
	if len(c.vacancies) > 0 {
		v := &c.vacancies[0]
		if recount {
			v.count = p.vacancies(v.slot, w, b.level)
		}
		if n = min(n, v.count); n > 0 {
			v.slot.lodge(placement{w, b.level, v.source, n})
		}
		next.slot, next.source = v.slot, v.source
		if v.count -= n; v.count == 0 {
			c.vacancies = c.vacancies[1:]
		}
	} else {
		if n = p.admit(c.source, w.requests, n); n == 0 {
			p.limited = true
			return false
		}
		p.itemOf(b, c).count += n
	}
	b.count(c, n)
	if len(w.axes) > 0 && n > 0 {
		p.trail = append(p.trail, next)
	}
	return true
}

func (p *Plan) itemOf(b *board, c *cell) *item {
	if c.item == nil {
		c.item = &item{board: b, cell: c}
		p.items = append(p.items, c.item)
		if len(c.position) > 0 {
			p.pinned[c.position[0]] = true
		}
	}
	return c.item
}

// undoUnpacked takes back the pods that got no node, and then those whose place rested on them.
func (p *Plan) undoUnpacked() {
	if !slices.ContainsFunc(p.items, func(it *item) bool { return it.packed < it.count }) {
		return
	}
	for _, it := range p.items {
		if len(it.board.work.axes) == 0 {
			it.board.count(it.cell, it.packed-it.count)
		}
	}
	for _, s := range p.trail {
		s.board.count(s.cell, -1)
	}
	for _, s := range p.trail {
		b, it := s.board, s.cell.item
		allowed := b.objection(s.cell) == nil
		switch {
		case s.slot != nil && !allowed:
			s.slot.lodge(placement{b.work, b.level, s.source, -1})
		case s.slot != nil:
			b.count(s.cell, 1)
		case allowed && it.packed > 0:
			it.packed--
			b.count(s.cell, 1)
		}
	}
	for _, it := range p.items {
		if len(it.board.work.axes) > 0 {
			it.unpack(it.packed)
		}
	}
	p.dropBins(func(bin *slot) bool { return len(bin.placements) == 0 })
}

// unpack takes n of an item's pods out of its last bins.
func (it *item) unpack(n int) {
	for _, bin := range slices.Backward(it.bins) {
		if i := slices.IndexFunc(bin.placements, it.placement(0).sameAs); i >= 0 && n > 0 {
			leaving := min(n, bin.placements[i].count)
			bin.lodge(it.placement(-leaving))
			n -= leaving
		}
	}
}

func (p *Plan) dropBins(unwanted func(*slot) bool) {
	p.bins = slices.DeleteFunc(p.bins, func(bin *slot) bool {
		if unwanted(bin) {
			p.spend(bin.variant.Pool, bin.charged, -1)
			return true
		}
		return false
	})
}
