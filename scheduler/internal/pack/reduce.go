package pack

import (
	"math"
	"math/bits"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
)

// task is a Problem cut down to what matters: items that can be placed, bin types that no other beats,
// and dimensions that can run out. Its bins index its own options and items.
type task struct {
	options []option
	sets    []model.Bitset
	items   []item
	groups  int
	dims    int
}

// option is a bin type worth buying.
type option struct {
	// source is the index in Problem.BinTypes.
	source int
	price  int64
	// room is no more than the items could use.
	room []int64
}

type item struct {
	// source is the index in Problem.Items.
	source int
	demand []int64
	count  int
	set    int
	rules  []rule
	// lone is the cheapest option for one pod.
	lone int
}

func reduce(p *Problem) *task {
	items := make([]item, 0, len(p.Items))
	for i := range p.Items {
		it := &p.Items[i]
		if rules := rulesOf(it); perNode(rules, it.Count) > 0 {
			items = append(items, item{source: i, demand: it.Demand, count: it.Count, set: it.Set, rules: rules})
		}
	}
	t := &task{items: items, groups: p.Groups}
	if len(items) == 0 {
		return t
	}
	var used []model.Bitset
	renumbered := make([]int, len(p.Sets))
	for i := range items {
		set := items[i].set
		if renumbered[set] == 0 {
			used = append(used, p.Sets[set])
			renumbered[set] = len(used)
		}
		items[i].set = renumbered[set] - 1
	}
	least, most := t.demandRange()
	if t.options = frontier(p, used, least, most); p.Scarce != nil {
		t.options = withScarce(p, t.options, most)
	}
	for _, set := range used {
		members := model.NewBitset(len(t.options))
		for k := range t.options {
			if set.Has(t.options[k].source) {
				members.Add(k)
			}
		}
		t.sets = append(t.sets, members)
	}
	for i := range items {
		items[i].lone = t.firstToHold(t.sets[items[i].set], items[i].demand)
	}
	t.items = slices.DeleteFunc(items, func(it item) bool { return it.lone < 0 })
	t.trimDimensions(most)
	return t
}

// demandRange returns the least and the most that the pods of one node can ask for.
func (t *task) demandRange() (least, most []int64) {
	least = slices.Clone(t.items[0].demand)
	most = make([]int64, len(least))
	for i := range t.items {
		it := &t.items[i]
		n := perNode(it.rules, it.count)
		for d, amount := range it.demand {
			least[d] = min(least[d], amount)
			most[d] = addTimes(most[d], amount, n)
		}
	}
	return least, most
}

// frontier returns the bin types for which no earlier one has as much usable room and is in all the
// same sets, scarce ones aside. For a few pods it ends after the cheapest bin types.
func frontier(p *Problem, sets []model.Bitset, least, most []int64) []option {
	open := sets[0].Clone()
	for _, set := range sets[1:] {
		open.Unite(set)
	}
	if p.Scarce != nil {
		open.Subtract(p.Scarce)
	}
	var options []option
	var memberships []uint64
	member, room := model.NewBitset(len(sets)), make([]int64, len(most))
	for w := range open {
		for open[w] != 0 {
			k := w<<6 + bits.TrailingZeros64(open[w])
			open.Remove(k)
			price, full := p.BinTypes[k].PriceMicros, p.BinTypes[k].Room
			if !covers(full, least) {
				continue
			}
			clear(member)
			for s, set := range sets {
				member[s>>6] |= set[w] >> (k & 63) & 1 << (s & 63)
			}
			for d := range room {
				room[d] = min(full[d], most[d])
			}
			if dominated(options, memberships, member, room) {
				continue
			}
			options = append(options, option{source: k, price: price, room: slices.Clone(room)})
			memberships = append(memberships, member...)
			if covers(room, most) {
				keepOtherSets(open, sets, member)
			}
		}
	}
	return options
}

func dominated(options []option, memberships []uint64, member model.Bitset, room []int64) bool {
	for k := len(options) - 1; k >= 0; k-- {
		if within(member, memberships[k*len(member):]) && covers(options[k].room, room) {
			return true
		}
	}
	return false
}

// keepOtherSets leaves in open only the bin types that are in some set outside member.
func keepOtherSets(open model.Bitset, sets []model.Bitset, member model.Bitset) {
	for w := range open {
		var others uint64
		for s, set := range sets {
			if !member.Has(s) {
				others |= set[w]
			}
		}
		open[w] &= others
	}
}

// within reports whether a is a subset of b.
func within(a, b model.Bitset) bool {
	for w, word := range a {
		if word&^b[w] != 0 {
			return false
		}
	}
	return true
}

// trimDimensions drops the dimensions in which every option has the most that could be asked for,
// and rounds the others' room down to what whole pods can add up to.
func (t *task) trimDimensions(most []int64) {
	var kept []int
	for d := range most {
		if most[d] == math.MaxInt64 || slices.ContainsFunc(t.options, func(o option) bool { return o.room[d] < most[d] }) {
			kept = append(kept, d)
		}
	}
	t.dims = len(kept)
	grain, demands := make([]int64, t.dims), vectors(len(t.items), t.dims)
	for i := range t.items {
		for d, from := range kept {
			demands[i][d] = t.items[i].demand[from]
			grain[d] = gcd(demands[i][d], grain[d])
		}
		t.items[i].demand = demands[i]
	}
	for k := range t.options {
		room := t.options[k].room
		for d, from := range kept {
			room[d] = room[from] - room[from]%max(grain[d], 1)
		}
		t.options[k].room = room[:t.dims]
	}
}

// firstToHold returns the cheapest allowed option with room for demand, or -1.
func (t *task) firstToHold(allowed model.Bitset, demand []int64) int {
	for k := range allowed.All() {
		if covers(t.options[k].room, demand) {
			return k
		}
	}
	return -1
}

// restore returns bins in the terms of the Problem.
func (t *task) restore(bins []Bin) []Bin {
	out := make([]Bin, len(bins))
	for b, bin := range bins {
		out[b].BinType = t.options[bin.BinType].source
		if b > 0 && slices.Equal(bin.Loads, bins[b-1].Loads) {
			out[b].Loads = out[b-1].Loads
			continue
		}
		out[b].Loads = make([]Load, len(bin.Loads))
		for l, load := range bin.Loads {
			out[b].Loads[l] = Load{Item: t.items[load.Item].source, Count: load.Count}
		}
		slices.SortFunc(out[b].Loads, func(a, b Load) int { return a.Item - b.Item })
	}
	return out
}

func (t *task) price(bins []Bin) int64 {
	var sum int64
	for _, bin := range bins {
		sum = addTimes(sum, t.options[bin.BinType].price, 1)
	}
	return sum
}

func (t *task) pods() int {
	pods := 0
	for i := range t.items {
		pods += t.items[i].count
	}
	return pods
}
