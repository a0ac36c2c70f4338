package pack

import "slices"

const (
	// aimBits is the precision of shapes while steering.
	aimBits = 20
	// steerParts says how much of the way to the goal one draw goes: a third.
	steerParts = 3
	// fullEnough is the fraction of a node that may be left empty without a second look: 1/512.
	fullEnough = 512
	// maxMisses is the number of items with rules to pass over before giving up on the rest.
	maxMisses = 48
	// maxUrgent is more crowds than any node has pods. A node that is too full for maxCrowdMisses in a row is done with them.
	maxUrgent, maxCrowdMisses = 1024, 128
	// maxSwaps and swapLoads bound the exchanges that finish a node, and the loads that they try.
	maxSwaps  = 6
	swapLoads = 10
)

// filler chooses the pods for one node: first those whose caps force the most nodes, then those
// that keep the room left in the shape that is wanted, then exchanges to use what is left over.
type filler struct {
	node
	quote *quote
	// rates has for each cohort the value of a unit of size in each dimension.
	rates [][]int64
	// fronts has the lanes that the node may draw on, those of the deepest cohort first.
	fronts []front
	// byDepth lists all lanes in that order.
	byDepth []int
	urgent  []*crowd
	heads   map[urgency]int
	// goal is the size that the node should come to hold, and perGoal scales a size by it.
	goal, perGoal, gap, spare []int64
	shapes                    [][]int64
}

type urgency struct{ scope, need int }

// front is a node's place in a lane.
type front struct {
	lane     *lane
	position int
	// item is the next one that the node may take, or -1.
	item int
	// shape is a pod's size relative to the goal, and inverse the reciprocal of its squared length.
	shape   []int64
	inverse int64
	value   int64
}

func newFiller(s *stock, q *quote) *filler {
	v := vectors(4, s.dims)
	f := &filler{
		node: newNode(s), quote: q, rates: vectors(len(s.cohorts), s.dims), shapes: vectors(len(s.lanes), s.dims),
		goal: v[0], perGoal: v[1], gap: v[2], spare: v[3], byDepth: make([]int, len(s.lanes)), heads: map[urgency]int{},
	}
	for l := range f.byDepth {
		f.byDepth[l] = l
	}
	slices.SortStableFunc(f.byDepth, func(a, b int) int {
		return s.cohorts[s.lanes[b].cohort].depth - s.cohorts[s.lanes[a].cohort].depth
	})
	return f
}

// reprice follows a change of the quote. Every dimension gets a little value, so that room which
// costs nothing is still used, and so does being hard to place.
func (f *filler) reprice() {
	for c := range f.cohorts {
		cohort := &f.cohorts[c]
		if cohort.pods == 0 {
			continue
		}
		for d := range f.dims {
			rate := mulDiv(f.quote.cost, one>>7, max(f.quote.totals[0][d], whole>>10)) + 1
			for _, sc := range cohort.scopes {
				rate += f.quote.rates[sc][d]
			}
			f.rates[c][d] = rate + rate/128*int64(cohort.depth-1)
		}
	}
}

func (f *filler) value(i int) int64 { return dot(f.size[i], f.rates[f.places[i].cohort]) + 1 }

// fill returns the pods for a node of option k.
func (f *filler) fill(k int) []Load {
	f.open(k)
	return f.complete()
}

// complete returns the pods for the open node. Those that it has already stay.
func (f *filler) complete() []Load {
	f.putCrowds()
	forced := len(f.loads)
	f.aim()
	f.findFronts()
	for from := 0; from < len(f.fronts); {
		to, depth := from, f.cohorts[f.fronts[from].lane.cohort].depth
		for to < len(f.fronts) && f.cohorts[f.fronts[to].lane.cohort].depth == depth {
			to++
		}
		if from == 0 {
			f.putLargest(f.fronts[:to])
		}
		f.steer(f.fronts[from:to])
		from = to
	}
	for range maxSwaps {
		if f.full() || !f.swap(forced) {
			break
		}
		f.steer(f.fronts)
	}
	return f.contents()
}

// putCrowds serves the crowds that need the most nodes. Those that set the number of nodes to buy
// may take the whole node, and the runners-up half.
func (f *filler) putCrowds() {
	for sc := len(f.scopes) - 1; sc >= 0; sc-- {
		f.serveScope(sc, true)
	}
	for sc := range f.scopes {
		f.serveScope(sc, false)
	}
}

func (f *filler) serveScope(sc int, critical bool) {
	need := int(f.quote.totals[sc][f.dims] / whole)
	if need < 2 || !f.scopes[sc].options.Has(f.option) {
		return
	}
	if !critical {
		need = max(2, need-need/3)
	}
	f.urgent = f.urgent[:0]
	// Crowds only shrink, so the first ones that were not urgent at this need never will be.
	key := urgency{sc, need}
	head := f.heads[key]
	for _, c := range f.scopes[sc].crowds[head:] {
		if c.initialNeed < need || len(f.urgent) == maxUrgent {
			break
		}
		if c.pods > (need-1)*c.perNode {
			f.urgent = append(f.urgent, c)
		} else if len(f.urgent) == 0 {
			head++
		}
	}
	f.heads[key] = head
	if !critical {
		slices.SortStableFunc(f.urgent, func(a, b *crowd) int { return b.pods*a.perNode - a.pods*b.perNode })
	}
	misses := 0
	for _, c := range f.urgent {
		if misses > maxCrowdMisses || !critical && f.halfFull() {
			return
		}
		loads := len(f.loads)
		if f.serveCrowd(c); len(f.loads) > loads {
			misses = 0
		} else if !covers(f.free, f.items[c.items[0]].demand) {
			misses++
		}
	}
}

func (f *filler) serveCrowd(c *crowd) {
	f.skipSpent(c.items, &c.head)
	wanted, misses := c.perNode, 0
	for _, i := range c.items[c.head:] {
		if f.left[i] == 0 {
			continue
		}
		if f.sets[f.items[i].set].Has(f.option) {
			f.putUpTo(i, wanted-f.taken[i])
		}
		if f.taken[i] == 0 {
			misses++
		}
		if wanted -= f.taken[i]; wanted <= 0 || misses > maxMisses {
			return
		}
	}
}

func (f *filler) halfFull() bool {
	for d, room := range f.options[f.option].room {
		if f.free[d] < room/2 {
			return true
		}
	}
	return false
}

// rate returns what the market pays for a unit of the node's room in one dimension.
func (f *filler) rate(d int) int64 {
	var rate int64
	for sc := range f.scopes {
		if f.scopes[sc].options.Has(f.option) {
			rate += f.quote.rates[sc][d]
		}
	}
	return rate
}

// aim sets the goal: all of the room that has a price, and of the rest the node's fair share of the
// stock, so that the last nodes are not left with only tiny pods or only large ones.
func (f *filler) aim() {
	room, totals := f.roomSize[f.option], f.quote.totals[0]
	var offered, wanted int64
	for d := range f.goal {
		f.spare[d] = f.rate(d)
		offered, wanted = offered+mul(room[d], f.spare[d]), wanted+mul(totals[d], f.spare[d])
	}
	for d := range f.goal {
		f.goal[d] = room[d]
		if wanted > 0 && mul(room[d], f.spare[d]) <= offered>>5 {
			f.goal[d] = min(room[d], mulDiv(totals[d], max(offered, 0), wanted))
		}
		f.perGoal[d] = (one << aimBits) / max((f.goal[d]+room[d])/2, 1)
	}
}

func (f *filler) findFronts() {
	f.fronts = f.fronts[:0]
	for _, l := range f.byDepth {
		lane := &f.lanes[l]
		f.skipSpent(lane.items, &lane.head)
		if lane.head == len(lane.items) || !f.cohorts[lane.cohort].options.Has(f.option) {
			continue
		}
		fr := front{lane: lane, position: lane.head, item: -1, shape: f.shapes[l]}
		if f.advance(&fr); fr.item < 0 || !covers(f.options[f.option].room, f.items[fr.item].demand) {
			continue
		}
		length := int64(1)
		for d, size := range f.size[fr.item] {
			fr.shape[d] = mul(size, f.perGoal[d])
			length += fr.shape[d] * fr.shape[d]
		}
		fr.inverse = 1 << 62 / length
		f.fronts = append(f.fronts, fr)
	}
}

// advance moves a front past the items that the node can take no more of.
func (f *filler) advance(fr *front) {
	for items, from := fr.lane.items, fr.position; fr.position < len(items); fr.position++ {
		if fr.position-from > maxMisses && fr.position < fr.lane.plain {
			fr.position = fr.lane.plain - 1
			continue
		}
		if i := items[fr.position]; f.available(i) > 0 {
			if i != fr.item {
				fr.item, fr.value = i, f.value(i)
			}
			return
		}
	}
	fr.item = -1
}

func (f *filler) fits(fr *front) bool { return fr.item >= 0 && covers(f.free, f.items[fr.item].demand) }

// putLargest starts with the pod that will be hardest to fit in later.
func (f *filler) putLargest(fronts []front) {
	var best *front
	for i := range fronts {
		if fr := &fronts[i]; f.fits(fr) && (best == nil || fr.value > best.value) {
			best = fr
		}
	}
	if best != nil {
		f.draw(best, 1)
	}
}

// draw takes up to count pods from a lane.
func (f *filler) draw(fr *front, count int) {
	for count > 0 && f.fits(fr) {
		count -= f.putUpTo(fr.item, count)
		f.advance(fr)
	}
}

// steer draws on the lane that points most nearly at the goal, a part of the way at a time, until
// nothing fits.
func (f *filler) steer(fronts []front) {
	perCost := one / f.cost[f.option]
	for {
		for d := range f.gap {
			f.gap[d] = mul(f.goal[d]-f.used[d], f.perGoal[d])
		}
		var best *front
		var bestScore, bestReach int64
		for i := range fronts {
			fr := &fronts[i]
			if !f.fits(fr) {
				continue
			}
			var along int64
			for d, size := range fr.shape {
				along += size * f.gap[d]
			}
			// reach is the number of pods, times whole, that comes closest to the goal.
			reach := mul(along, fr.inverse)
			score := mul(reach, max(along, -along))
			// Larger pods go first, which saves small ones for filling gaps.
			score += mul(score, min(fr.value*perCost, one)) / 2
			if best == nil || score > bestScore {
				best, bestScore, bestReach = fr, score, reach
			}
		}
		if best == nil {
			return
		}
		f.draw(best, int(max(1, bestReach/whole/steerParts)))
	}
}

// full reports whether the room left is too little to be worth an exchange.
func (f *filler) full() bool {
	var left int64
	for d, room := range f.roomSize[f.option] {
		left += mul(room-f.used[d], f.rate(d))
	}
	return left < f.cost[f.option]/fullEnough && left != 0
}

// swap makes the best exchange of one or two pods on the node for some from one lane, and reports
// whether there was any that gains value. The first forced loads stay.
func (f *filler) swap(forced int) bool {
	var best struct {
		gain         int64
		out, off, on int
		front        *front
	}
	stride := 1 + (len(f.loads)-forced-1)/swapLoads
	for l := len(f.loads) - 1; l >= forced; l -= stride {
		out := f.loads[l].Item
		copy(f.spare, f.free)
		value := f.value(out)
		for off := 1; off <= min(2, f.taken[out]); off++ {
			for d, amount := range f.items[out].demand {
				f.spare[d] += amount
			}
			for i := range f.fronts {
				fr := &f.fronts[i]
				if fr.item < 0 || fr.item == out || !covers(f.spare, f.items[fr.item].demand) {
					continue
				}
				on := fitting(f.spare, f.items[fr.item].demand, f.available(fr.item))
				if gain := fr.value*int64(on) - value*int64(off); gain > best.gain {
					best.gain, best.out, best.off, best.on, best.front = gain, out, off, on, fr
				}
			}
		}
	}
	if best.front == nil {
		return false
	}
	f.put(best.out, -best.off)
	f.draw(best.front, best.on)
	for i := range f.fronts {
		if fr := &f.fronts[i]; fr.lane == &f.lanes[f.places[best.out].lane] {
			fr.position = min(fr.position, f.places[best.out].position)
			f.advance(fr)
		}
	}
	return true
}
