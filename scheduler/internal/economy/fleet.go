// Package economy is the one measure behind karp's choices: the bill, plus a price on each eviction, on
// each launch, and on the time for which old and new nodes both run. docs/disruption.md explains it.
package economy

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Fleet is one pool's nodes and demand, as a pass finds them.
type Fleet struct {
	// EvictionMicros is zero for a pool that makes every saving at once, and buys and steers nothing ahead.
	EvictionMicros int64
	// Hosts are those that stay. Room is their sum.
	Hosts []*state.Host
	Room  model.Resources
	// Demand is what the pool's pods request, those that it holds room for included.
	Demand model.Resources

	pool   *pb.Pool
	held   Holding
	memory *pb.PoolMemory
	s      *state.State
	nowMs  int64
	// draining is set while a node is leaving. The pods made in place of its own are no new demand.
	draining bool
}

// Fleets finds a pool's fleet by name.
type Fleets map[string]*Fleet

// Survey returns the fleet of each pool.
func Survey(s *state.State, nowMs int64) Fleets {
	fleets := Fleets{}
	for name, pool := range s.Pools.All() {
		fleets[name] = &Fleet{EvictionMicros: EvictionMicros(s.Settings, pool), pool: pool, memory: s.PoolMemory(name), s: s, nowMs: nowMs}
	}
	for _, h := range s.Hosts.All() {
		f := fleets[h.Pool]
		if f == nil {
			continue
		}
		f.Demand = f.Demand.Plus(demandOn(s, h), 1)
		if h.MarkedForDeletion() {
			f.draining = true
		} else {
			f.held = f.held.Plus(h.Capacity(), h.Offering.GetCapacityType(), 1)
		}
		if f.stays(h) {
			f.Hosts, f.Room = append(f.Hosts, h), f.Room.Plus(h.Room(), 1)
		}
	}
	return fleets
}

// demandOn returns what a host's pods request, with the pending ones and the buffers' that it holds room for.
func demandOn(s *state.State, h *state.Host) model.Resources {
	demand := h.Work()
	if s.Buffers.Len() > 0 {
		demand = demand.Plus(s.Buffered(h), 1)
	}
	for _, held := range h.Memory.Reserved {
		if class := s.PodClasses.Get(held.Template); class != nil && class.Unschedulable > 0 && state.OwnerOf(held) == state.Pending {
			demand = demand.Plus(class.Requests, int(held.Count))
		}
	}
	return demand
}

// stays takes a node of a shifted zone to be cordoned, whether or not the cloud has done that.
func (f *Fleet) stays(h *state.Host) bool {
	return h.Open && (h.Ready() || !h.Initialized()) && !h.Node.GetCordoned() && f.s.Shift(h.Offering.GetZone(), f.nowMs) == nil
}

// EvictionMicros returns the price of an eviction in a pool. The setting leaves the other policies as they are defined.
func EvictionMicros(settings *pb.Settings, pool *pb.Pool) int64 {
	switch {
	case !model.Consolidates(pool):
		return 0
	case pool.EvictionMicros != nil:
		return pool.GetEvictionMicros()
	case pool.ConsolidationPolicy == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY_OR_UNDERUTILIZED:
		return settings.EvictionMicros
	default:
		return 0
	}
}

// A pool is living while its demand has risen so often within so long.
const livingRises, livingMs = 3, 30 * model.Minute

func (f *Fleet) living() bool { return f.EvictionMicros > 0 && f.livingUntilMs() > f.nowMs }

// livingUntilMs returns when the pool stops counting as living if its demand rises no more.
func (f *Fleet) livingUntilMs() int64 {
	rises := f.memory.GetRisesMs()
	if len(rises) < livingRises {
		return 0
	}
	return rises[len(rises)-livingRises] + livingMs
}

// Lose takes a host's room out of the pool's, for the rest of a pass.
func (f *Fleet) Lose(h *state.Host) { f.Room, f.held = f.roomWithout(h), f.Without(h) }

func (f *Fleet) roomWithout(hosts ...*state.Host) model.Resources {
	room := f.Room
	for _, h := range hosts {
		if f.stays(h) {
			room = room.Plus(h.Room(), -1)
		}
	}
	return room
}

// scaled returns so many thousandths of some CPU and memory. What is counted in whole pieces stays as it is.
func scaled(r model.Resources, thousandths int64) model.Resources {
	r.CPU, r.Memory = r.CPU*thousandths/1000, r.Memory/1000*thousandths
	return r
}
