package place

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// maxRounds bounds the rounds for one priority. A round that places nothing ends them sooner.
const maxRounds = 64

// Demand is a number of pods of one class.
type Demand struct {
	Class *state.PodClass
	Count int
}

// Plan is an overlay on the state: where some pods would go, and the nodes that it would take.
type Plan struct {
	*View
	hosts []*state.Host
	// unbuffered is what each host has free beside buffers' room, in a view that spares it.
	unbuffered []model.Resources
	// without holds hosts whose pods are among the demands.
	without []*state.Host
	// refunded holds hosts whose slots in reservations are taken to be free.
	refunded []*state.Host

	works         []*work
	byClass       map[*state.PodClass]*work
	counters      map[*group]*counter
	slots         model.Table[*state.Host, *slot]
	bins          []*slot
	limits        map[*supply.Pool][]*limit
	clusterLimits []*limit
	within        map[*supply.Pool]model.Bitset
	// pinned holds the domains that the plan is buying nodes in anyway.
	pinned map[coordinate]bool
	// limited means that a limit, or a full reservation, has held back some pod.
	limited     bool
	buysNothing bool
	// hedged means that the spot nodes have been spread out already.
	hedged bool
	round
}

// work is a demand and how far the plan has got with it.
type work struct {
	*need
	left int
	// tried are the levels that this plan may use.
	tried []*level
	// fewest is, for spread by hostname, the count that it is measured from.
	fewest map[*group]int
	// axes are the work's counters other than those by host; joins are all that count its pods.
	axes, joins []*counter
	// careful pods are placed one at a time, each on a node that may grow to take it.
	careful bool
}

// counter is a group's census with the plan's changes.
type counter struct {
	*group
	domains []domain
	total   int
	// seenBins is how many of the plan's bins have been entered as nodes in domains.
	seenBins int
	// coLocates means that some pod must share a host with these.
	coLocates bool
}

// Place plans the demands onto the hosts, in the order given, and onto new nodes.
func (v *View) Place(demands []Demand, hosts, without []*state.Host) *Plan {
	best := v.placeFrom(0, demands, hosts, without)
	// Preferences must not use up a limit that other pods need. A removal can wait instead.
	for level := 1; len(without) == 0 && best.limited && len(best.bins) > 0 && waiting(best.works) > 0; level++ {
		if !slices.ContainsFunc(best.works, func(w *work) bool { return level < len(w.levels) }) {
			break
		}
		if p := v.placeFrom(level, demands, hosts, without); waiting(p.works) < waiting(best.works) {
			best = p
		}
	}
	best.keepOnDemandShares()
	return best
}

// FitsInStead reports whether the demands would all have a place once the hosts to go no longer counted against limits,
// or held slots.
func (v *View) FitsInStead(demands []Demand, hosts, without []*state.Host) bool {
	return waiting(v.placeInStead(demands, hosts, without).works) == 0
}

func (v *View) placeInStead(demands []Demand, hosts, without []*state.Host) *Plan {
	p := v.newPlan(0, demands, hosts, without)
	p.refunded = without
	for _, h := range without {
		if pool := v.Pool(h.Pool); pool != nil {
			p.spend(pool, h.Capacity(), -1)
		}
	}
	p.run(p.works)
	return p
}

// Limited reports whether a limit, or a full reservation, has held back some pod.
func (p *Plan) Limited() bool { return p.limited }

// PurchasePools returns the pool of each new node.
func (p *Plan) PurchasePools() []*pb.Pool {
	pools := make([]*pb.Pool, len(p.bins))
	for i, b := range p.bins {
		pools[i] = b.variant.Spec
	}
	return pools
}

// Fit plans the demands, with all their preferences, onto the hosts alone.
func (v *View) Fit(demands []Demand, hosts, without []*state.Host) *Plan {
	p := v.newPlan(0, demands, hosts, without)
	p.buysNothing = true
	for _, w := range p.works {
		w.tried = w.tried[:1]
		hostTopology{}.measureFromHosts(p, w)
	}
	p.run(p.works)
	return p
}

// placeFrom makes a plan in which each class has dropped at least so many preferences.
func (v *View) placeFrom(level int, demands []Demand, hosts, without []*state.Host) *Plan {
	p := v.newPlan(level, demands, hosts, without)
	p.run(p.works)
	if n := len(p.works); !p.rationed() || p.works[0].priority() == p.works[n-1].priority() {
		return p
	}
	// Packing all priorities together is cheapest, but where a limit binds the higher must go first.
	p = v.newPlan(level, demands, hosts, without)
	for rest := p.works; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].priority() == rest[0].priority() {
			n++
		}
		p.run(p.works[:len(p.works)-len(rest)+n])
		rest = rest[n:]
	}
	return p
}

func (w *work) priority() int32 { return w.class.Template.Priority }

func (v *View) newPlan(level int, demands []Demand, hosts, without []*state.Host) *Plan {
	p := &Plan{
		View: v, hosts: hosts, unbuffered: v.besideBuffers(hosts), without: without,
		counters: map[*group]*counter{}, limits: map[*supply.Pool][]*limit{}, within: map[*supply.Pool]model.Bitset{}, pinned: map[coordinate]bool{},
		clusterLimits: newLimits(pb.Reason_CODE_CLUSTER_LIMIT, v.S.Settings.ClusterLimits, v.S.ClusterUsage),
	}
	p.closeLeftLimits()
	p.byClass = make(map[*state.PodClass]*work, len(demands))
	for _, d := range demands {
		w := &work{need: v.needOf(d.Class), left: d.Count}
		w.tried = w.levels[min(level, len(w.levels)-1):]
		p.works, p.byClass[d.Class] = append(p.works, w), w
	}
	slices.SortFunc(p.works, func(a, b *work) int {
		return cmp.Or(cmp.Compare(b.priority(), a.priority()), cmp.Compare(len(a.class.Template.Affinities), len(b.class.Template.Affinities)),
			cmp.Compare(b.requests.CPU, a.requests.CPU), cmp.Compare(b.requests.Memory, a.requests.Memory), state.ByOrder(a.class, b.class))
	})
	for _, w := range p.works {
		for _, r := range w.tried[0].rules {
			c := p.counterOf(r.group)
			w.addAxis(c)
			if r.of == affinityRule && c.byHost() {
				w.careful, c.coLocates = true, true
			}
		}
	}
	for _, w := range p.works {
		w.careful = w.careful || slices.ContainsFunc(w.joins, func(c *counter) bool { return c.coLocates })
	}
	return p
}

func (w *work) addAxis(c *counter) {
	if !c.byHost() && !slices.Contains(w.axes, c) {
		w.axes = append(w.axes, c)
	}
}

func (p *Plan) counterOf(g *group) *counter {
	c := p.counters[g]
	if c != nil {
		return c
	}
	c = &counter{group: g, domains: slices.Clone(g.domains), total: g.total}
	p.counters[g] = c
	for _, h := range p.without {
		n := g.perHost[h]
		if g.byHost() {
			c.total -= n
		} else if value, counted := g.domainOf(h); counted && n > 0 {
			findDomain(&c.domains, value).count -= n
			c.total -= n
		}
	}
	for _, member := range g.members {
		if w := p.byClass[member]; w != nil {
			w.joins = append(w.joins, c)
			w.addAxis(c)
		}
	}
	return c
}

func (p *Plan) run(works []*work) {
	mode := inBulk
	for range maxRounds {
		before := waiting(works)
		if before == 0 {
			return
		}
		p.playRound(works, mode)
		if waiting(works) < before {
			continue
		}
		if mode == lastResort || !p.sawSource {
			return
		}
		mode++
	}
}

func waiting(works []*work) int {
	n := 0
	for _, w := range works {
		n += w.left
	}
	return n
}

// Unplaced returns the pods that got no place.
func (p *Plan) Unplaced() []Demand {
	var unplaced []Demand
	for _, w := range p.works {
		if w.left > 0 {
			unplaced = append(unplaced, Demand{w.class, w.left})
		}
	}
	return unplaced
}

// Purchases returns the offerings of the new nodes.
func (p *Plan) Purchases() []*supply.Offering {
	offerings := make([]*supply.Offering, len(p.bins))
	for i, b := range p.bins {
		offerings[i] = &b.variant.Offerings[b.offering]
	}
	return offerings
}

// SwapsSpot reports whether the plan buys spot capacity in place of hosts that are all spot.
func (p *Plan) SwapsSpot(hosts []*state.Host) bool {
	return !slices.ContainsFunc(hosts, func(h *state.Host) bool { return h.Offering.GetCapacityType() != spot }) &&
		slices.ContainsFunc(p.Purchases(), func(o *supply.Offering) bool { return o.CapacityType == spot })
}

// PurchasedRoom sums what the new nodes have for pods.
func (p *Plan) PurchasedRoom() (room model.Resources) {
	for _, b := range p.bins {
		room = room.Plus(b.variant.Rooms[b.offering], 1)
	}
	return room
}

// Compromised reports whether a limit made some pod give up a preference.
func (p *Plan) Compromised() bool {
	return p.heldUpByLeavers() && slices.ContainsFunc(slices.Concat(p.bins, p.slots.Values()), func(s *slot) bool {
		return slices.ContainsFunc(s.placements, func(t placement) bool { return len(t.level.dropped) > 0 })
	})
}

// Counts gives demands in the log's form.
func Counts(owner state.RoomOwner, demands []Demand) []*pb.PodCount {
	counts := make([]*pb.PodCount, len(demands))
	for i, d := range demands {
		counts[i] = owner.Count(d.Class.Template.Id, d.Count)
	}
	return counts
}
