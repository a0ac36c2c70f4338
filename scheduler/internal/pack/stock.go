package pack

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
)

const (
	// maxOwnLanes is the number of items up to which each has a lane of its own.
	maxOwnLanes = 24
	// leastCost keeps free and nearly free options within the range of the linear program.
	leastCost = whole >> 16
)

// stock is the pods of a task that are still to be placed, indexed for the search. Sizes and costs
// are scaled so that the largest room in each dimension, and the highest price, are about whole.
type stock struct {
	*task
	cost     []int64
	roomSize [][]int64
	size     [][]int64

	left     []int
	podsLeft int
	places   []place
	cohorts  []cohort
	scopes   []scope
	lanes    []lane
}

// place says where an item is in the indexes.
type place struct {
	cohort, lane, position int
	crowds                 []*crowd
}

// cohort is the items that can use the same options.
type cohort struct {
	options model.Bitset
	// scopes lists those that contain the cohort. The more there are, the earlier its pods go.
	scopes []int
	depth  int
	pods   int
	total  []int64
}

// scope is a set of options, with the pods that can go nowhere else. Scope 0 has all of both.
type scope struct {
	options model.Bitset
	pods    int
	total   []int64
	// crowds is sorted by falling initial need.
	crowds []*crowd
	needs  needs
}

// needs counts a scope's crowds by the nodes that each takes. None takes more than most.
type needs struct {
	counts []int32
	most   int
}

func (n *needs) move(from, to int) {
	if to >= len(n.counts) {
		n.counts = append(n.counts, make([]int32, to+1-len(n.counts))...)
	}
	n.counts[from]--
	n.counts[to]++
	n.most = max(n.most, to)
}

// crowd is the pods in one scope that are capped by a group that they join.
type crowd struct {
	items         []int
	pods, perNode int
	initialNeed   int
	among         *needs
	// No item before head has pods left.
	head int
}

// need is the number of nodes that the crowd takes.
func (c *crowd) need() int { return (c.pods + c.perNode - 1) / c.perNode }

// lane is a queue of items of one cohort and about one shape, hardest first. A fill looks only at
// the front of each lane, so its work does not grow with the number of items.
type lane struct {
	cohort int
	items  []int
	// No item before head has pods left, nor any from plain on rules.
	head, plain int
}

func newStock(t *task) *stock {
	s := &stock{task: t, left: make([]int, len(t.items)), places: make([]place, len(t.items))}
	s.scale()
	s.findCohorts()
	s.findScopes()
	s.findCrowds()
	s.findLanes()
	for i := range t.items {
		s.add(i, t.items[i].count)
	}
	for _, sc := range s.scopes {
		for _, c := range sc.crowds {
			c.initialNeed = c.need()
		}
		slices.SortStableFunc(sc.crowds, func(a, b *crowd) int { return b.initialNeed - a.initialNeed })
	}
	return s
}

func (s *stock) scale() {
	s.roomSize, s.size = vectors(len(s.options), s.dims), vectors(len(s.items), s.dims)
	for d := range s.dims {
		largest := int64(1)
		for k := range s.options {
			largest = max(largest, s.options[k].room[d])
		}
		for k := range s.options {
			s.roomSize[k][d] = mulDiv(s.options[k].room[d], whole, largest)
		}
		for i := range s.items {
			s.size[i][d] = mulDiv(s.items[i].demand[d], whole, largest)
		}
	}
	s.cost = make([]int64, len(s.options))
	for k := range s.options {
		s.cost[k] = max(leastCost, mulDiv(s.options[k].price, whole, s.highestPrice()))
	}
}

func (s *stock) highestPrice() int64 { return max(1, s.options[len(s.options)-1].price) }

func (s *stock) toPrice(cost int64) int64 { return mulDiv(cost, s.highestPrice(), whole) }

// findCohorts tells items apart by their set, and by the resources that only some options have.
func (s *stock) findCohorts() {
	var scarce []int
	for d := range s.dims {
		if slices.ContainsFunc(s.options, func(o option) bool { return o.room[d] == 0 }) {
			scarce = append(scarce, d)
		}
	}
	known := map[string]int{}
	var key []byte
	wants := make([]int64, s.dims)
	for i := range s.items {
		it := &s.items[i]
		key = binary.AppendUvarint(key[:0], uint64(it.set))
		for _, d := range scarce {
			// Rounding down to a power of two keeps the cohorts few.
			length := bits.Len64(uint64(it.demand[d]))
			key, wants[d] = append(key, byte(length)), int64(uint64(1)<<length>>1)
		}
		c, ok := known[string(key)]
		if !ok {
			options := s.sets[it.set].Clone()
			for k := range options.All() {
				if !covers(s.options[k].room, wants) {
					options.Remove(k)
				}
			}
			c = slices.IndexFunc(s.cohorts, func(c cohort) bool { return slices.Equal(c.options, options) })
			if c < 0 {
				c, s.cohorts = len(s.cohorts), append(s.cohorts, cohort{options: options, total: make([]int64, s.dims)})
			}
			known[string(key)] = c
		}
		s.places[i].cohort = c
	}
}

// scopesFor keeps the linear program in proportion to the batch. Four scopes cover three zones.
func scopesFor(pods int) int { return min(1+pods/8, 4+pods/150, 9) }

// findScopes gives a scope to the cohorts that cost the most.
func (s *stock) findScopes() {
	weight, order := make([]int64, len(s.cohorts)), make([]int, len(s.cohorts))
	for i := range s.items {
		c := s.places[i].cohort
		weight[c], order[c] = addTimes(weight[c], s.cost[s.items[i].lone], s.items[i].count), c
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weight[b], weight[a]) })
	s.scopes = []scope{{options: model.FullBitset(len(s.options)), total: make([]int64, s.dims)}}
	limit := scopesFor(s.pods())
	for _, c := range order {
		switch cohort := &s.cohorts[c]; {
		case within(s.scopes[0].options, cohort.options):
		case len(s.scopes) < limit:
			s.scopes = append(s.scopes, scope{options: cohort.options, total: make([]int64, s.dims)})
		default:
			cohort.depth = 1
		}
	}
	for c := range s.cohorts {
		cohort := &s.cohorts[c]
		for sc := range s.scopes {
			if within(cohort.options, s.scopes[sc].options) {
				cohort.scopes = append(cohort.scopes, sc)
				cohort.depth++
			}
		}
	}
}

func (s *stock) findCrowds() {
	type key struct{ scope, group int }
	known := map[key]*crowd{}
	for i := range s.items {
		for _, r := range s.items[i].rules {
			if r.step == 0 || r.most == uncapped {
				continue
			}
			for _, sc := range s.cohorts[s.places[i].cohort].scopes {
				c := known[key{sc, r.group}]
				if c == nil {
					c = &crowd{among: &s.scopes[sc].needs}
					known[key{sc, r.group}] = c
					s.scopes[sc].crowds = append(s.scopes[sc].crowds, c)
				}
				c.items, c.perNode = append(c.items, i), max(c.perNode, r.most/r.step)
				s.places[i].crowds = append(s.places[i].crowds, c)
			}
		}
	}
}

func (s *stock) findLanes() {
	known := map[string]int{}
	var key []byte
	for i := range s.items {
		l, cohort := len(s.lanes), s.places[i].cohort
		if len(s.items) > maxOwnLanes {
			key = binary.AppendUvarint(key[:0], uint64(cohort))
			for _, amount := range s.items[i].demand {
				key = append(key, byte(bits.Len64(uint64(amount))))
			}
			if shared, ok := known[string(key)]; ok {
				l = shared
			} else {
				known[string(key)] = l
			}
		}
		if l == len(s.lanes) {
			s.lanes = append(s.lanes, lane{cohort: cohort})
		}
		s.lanes[l].items = append(s.lanes[l].items, i)
	}
	for l := range s.lanes {
		slices.SortFunc(s.lanes[l].items, s.harderFirst)
		for position, i := range s.lanes[l].items {
			s.places[i].lane, s.places[i].position = l, position
			if len(s.items[i].rules) > 0 {
				s.lanes[l].plain = position + 1
			}
		}
	}
}

func (s *stock) harderFirst(a, b int) int {
	if byRules := min(len(s.items[b].rules), 1) - min(len(s.items[a].rules), 1); byRules != 0 {
		return byRules
	}
	return cmp.Or(slices.Compare(s.size[b], s.size[a]), s.items[b].count-s.items[a].count, a-b)
}

// add puts n pods of an item into stock, or takes them out if n is negative.
func (s *stock) add(i, n int) {
	s.left[i] += n
	s.podsLeft += n
	at, size := &s.places[i], s.size[i]
	cohort := &s.cohorts[at.cohort]
	cohort.pods += n
	for d, amount := range size {
		cohort.total[d] += amount * int64(n)
	}
	for _, c := range at.crowds {
		before := c.need()
		c.pods += n
		c.among.move(before, c.need())
	}
}

// addAll puts loads into stock a number of times, which may be negative.
func (s *stock) addAll(loads []Load, times int) {
	for _, load := range loads {
		s.add(load.Item, load.Count*times)
	}
}

// skipSpent moves head on to the first of items that has pods left.
func (s *stock) skipSpent(items []int, head *int) {
	for *head < len(items) && s.left[items[*head]] == 0 {
		*head++
	}
}

// sumScopes brings the scopes' totals up to date.
func (s *stock) sumScopes() {
	for sc := range s.scopes {
		s.scopes[sc].pods = 0
		clear(s.scopes[sc].total)
	}
	for c := range s.cohorts {
		cohort := &s.cohorts[c]
		if cohort.pods == 0 {
			continue
		}
		for _, sc := range cohort.scopes {
			s.scopes[sc].pods += cohort.pods
			for d, amount := range cohort.total {
				s.scopes[sc].total[d] += amount
			}
		}
	}
}

// need is the least number of nodes that the scope's pods take, whatever their size.
func (sc *scope) need() int {
	n := &sc.needs
	for n.most > 0 && n.counts[n.most] == 0 {
		n.most--
	}
	return max(n.most, min(sc.pods, 1))
}
