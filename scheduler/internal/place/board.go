package place

import (
	"math"
	"slices"
)

// closeLookEffort is what reading a host's labels or its pods costs, beside a glance at its free room.
const closeLookEffort = 16

// board is where a work's pods can go at one level in one round, sorted into cells.
type board struct {
	work  *work
	level *level
	cells []*cell
	// checks are the level's rules other than those by host.
	checks []check
}

// cell is the hosts, bins and new nodes that stand in the same position.
type cell struct {
	position
	// domains indexes each axis's domains, or is -1 where a node lacks the key.
	domains []int
	// vacancies are used from the front.
	vacancies []vacancy
	// vacant is the room that was found on hosts.
	vacant int
	// source is the first way to a new node here, and offering its cheapest that holds one pod.
	source   *domainOfferings
	offering int
	item     *item
}

type vacancy struct {
	slot   *slot
	source *domainOfferings
	count  int
}

func (w *work) axisSpecs() []axis {
	axes := make([]axis, len(w.axes))
	for i, c := range w.axes {
		axes[i] = axis{c.key, c.filter}
	}
	return axes
}

func (p *Plan) newBoard(w *work, l *level) *board {
	b := &board{work: w, level: l}
	if enough := p.addHosts(b); !enough && !p.buysNothing {
		routes := p.routesOf(w.need, l, w.axisSpecs())
		p.addBins(b, routes)
		p.addSources(b, routes)
	}
	p.addChecks(b)
	return b
}

func (b *board) cellAt(s position) *cell {
	for _, c := range b.cells {
		if slices.Equal(c.position, s) {
			return c
		}
	}
	c := &cell{position: slices.Clone(s), domains: make([]int, len(s))}
	for i, at := range s {
		if c.domains[i] = -1; at.present {
			c.domains[i] = domainIndex(&b.work.axes[i].domains, at.value)
		}
	}
	b.cells = append(b.cells, c)
	return c
}

// addHosts reports whether the hosts alone are sure to take all the pods.
func (p *Plan) addHosts(b *board) bool {
	w, at := b.work, make(position, len(b.work.axes))
	cpu, memory := w.requests.CPU, w.requests.Memory
	for i, h := range p.hosts {
		free := &h.Free
		if p.unbuffered != nil {
			free = &p.unbuffered[i]
		}
		// Most hosts fail on CPU or memory, which is worth testing without a call.
		if max(0, free.CPU) < cpu || max(0, free.Memory) < memory || !free.Holds(w.requests) {
			continue
		}
		if p.Effort += closeLookEffort; p.InShiftedZone(h) {
			continue
		}
		for axis, c := range w.axes {
			at[axis].value, at[axis].present = h.Labels.Get(c.key)
			at[axis].counted = at[axis].present && c.filter.passes(nodeOf(h), h.Taints)
		}
		c := b.cellAt(at)
		if c.vacant >= w.left || !welcomes(h, w, b.level) || slices.Contains(p.without, h) {
			continue
		}
		p.Effort += closeLookEffort
		s := p.slotOf(h)
		if n := p.vacancies(s, w, b.level); n > 0 {
			c.vacancies, c.vacant = append(c.vacancies, vacancy{slot: s, count: n}), c.vacant+n
		}
		if c.vacant >= w.left && len(w.axes) == 0 {
			p.Effort += int64(i)
			return true
		}
	}
	p.Effort += int64(len(p.hosts))
	return false
}

// addBins offers the room that is left on the nodes that earlier rounds bought.
func (p *Plan) addBins(b *board, routes []*route) {
	for _, bin := range p.bins {
		// Another pod could cost a claim the diversity that its pool demands; only grow checks that.
		if p.needsDiversity(bin) || !bin.variant.Rooms[bin.offering].Plus(bin.load.requests, -1).Holds(b.work.requests) {
			continue
		}
		o := findSource(routes, func(o *domainOfferings) bool { return o.variant == bin.variant && o.offerings.Has(bin.offering) })
		if o == nil {
			continue
		}
		if n := p.vacancies(bin, b.work, b.level); n > 0 {
			c := b.cellAt(o.position)
			c.vacancies = append(c.vacancies, vacancy{bin, o, n})
		}
	}
}

func findSource(routes []*route, suits func(*domainOfferings) bool) *domainOfferings {
	for _, r := range routes {
		if i := slices.IndexFunc(r.domains, suits); i >= 0 {
			return r.domains[i]
		}
	}
	return nil
}

func (p *Plan) addSources(b *board, routes []*route) {
	w := b.work
	if p.tolerance(&slot{}, w, b.level) == 0 {
		return
	}
	for _, r := range routes {
		for _, o := range r.domains {
			if !o.largest.Holds(w.requests) {
				continue
			}
			c := b.cellAt(o.position)
			if c.source != nil {
				continue
			}
			offerings := p.affordable(o.pool, o.offerings)
			offering := w.cheapest(o.variant, offerings)
			if offering < 0 {
				p.limited = p.limited || w.cheapest(o.variant, o.offerings) >= 0
			} else if p.diverseEnough(o.variant, w.load, offerings) {
				c.source, c.offering, p.sawSource = o, offering, true
			}
		}
	}
}

// count enters n pods of the board's work in a cell, or takes them out if n is negative.
func (b *board) count(c *cell, n int) {
	w := b.work
	w.left -= n
	for _, counter := range w.joins {
		if counter.byHost() {
			counter.total += n
		} else if axis := slices.Index(w.axes, counter); c.position[axis].counted {
			counter.domains[c.domains[axis]].count += n
			counter.total += n
		}
	}
}

// crowding sums the counts in a cell's domains.
func (b *board) crowding(c *cell) int {
	n := 0
	for axis, domain := range c.domains {
		if domain >= 0 {
			n += b.work.axes[axis].domains[domain].count
		}
	}
	return n
}

// rank orders cells by how much the pod would rather go there: room that exists, then routes in order.
func (c *cell) rank() int {
	switch {
	case len(c.vacancies) > 0:
		return 0
	case c.source != nil:
		return c.source.rank
	default:
		return math.MaxInt
	}
}
