package economy

import (
	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// overlapMs is about how long a replacement runs beside the nodes that it replaces.
	overlapMs = 3 * model.Minute
	// A dip is let pass, however deep it is, for the pool's consolidateAfter within these bounds.
	shortestDipMs, longestDipMs = 30 * model.Second, model.Minute
	// longestWaitMs keeps the arithmetic in range.
	longestWaitMs = 365 * model.Day
)

// These are in thousandths. They were chosen by the days of `make bench-living`, over several seeds.
const (
	calmPatience, leastPatience = 1000, 200
	// A living pool expects demand to come back, which ends a saving. What a tighter fit saves is the first to go.
	deletePatience, replacePatience = 2000, 10_000
	// halvingSpare is the room over demand, left by a move, at which patience is halved.
	halvingSpare = 55
	// againSaving is the share of its nodes' price that a move must save to evict pods that have just been moved.
	againSaving = 250
)

// Move is what the measure needs to know of a consolidation.
type Move struct {
	Hosts []*state.Host
	// These describe the replacements.
	Launches    int
	AddedMicros int64
	AddedRoom   model.Resources
	// SavingMicros is by the hour, and above zero.
	SavingMicros int64
}

// Unpaid returns why a move is not due yet, or nil. It is due once the waste that it would end has cost
// as much as the move will, times the pool's patience.
func (f *Fleet) Unpaid(m Move) *pb.Reason {
	if f.EvictionMicros == 0 {
		return nil
	}
	// A launch counts for as much as an eviction.
	cost := f.EvictionMicros*int64(m.Launches) + m.AddedMicros*overlapMs/model.Hour
	for _, h := range m.Hosts {
		cost += f.evictionCost(h)
		if f.unchangedSince(h.Memory.ReceivedMs) && 1000*m.SavingMicros < againSaving*(m.SavingMicros+m.AddedMicros) {
			return &pb.Reason{Code: pb.Reason_CODE_JUST_CONSOLIDATED}
		}
	}
	left := f.roomWithout(m.Hosts...).Plus(m.AddedRoom, 1)
	dipMs := min(max(f.pool.GetConsolidateAfterMs(), shortestDipMs), longestDipMs)
	calm := f.wasteOf(m.Hosts, left, f.provenFill())
	dueMs := calm.sinceMs + max(dipMs, calm.waitMs(m, cost, calmPatience)-calm.partialMs())
	if f.living() {
		patience := int64(deletePatience)
		if m.Launches > 0 {
			patience = replacePatience
		}
		living := f.wasteOf(m.Hosts, left, f.livingFill())
		paidMs := max(f.sufficedSinceMs(living.usable)+dipMs, living.sinceMs+living.waitMs(m, cost, patience))
		dueMs = min(paidMs, max(dueMs, f.livingUntilMs()))
	}
	if dueMs <= f.nowMs {
		return nil
	}
	return &pb.Reason{Code: pb.Reason_CODE_NOT_PAID_YET, Amount: m.SavingMicros, Limit: cost, UntilMs: dueMs}
}

// waitMs returns how long the waste must last to pay for a move.
func (w waste) waitMs(m Move, costMicros, patience int64) int64 {
	// The time that wandering demand needs to use up some spare room goes with its square.
	spare := max(0, 1_000_000/max(1, model.Fill(w.Demand, w.usable))-1000)
	const half = halvingSpare * halvingSpare
	patience = max(leastPatience, patience*half/(half+spare*spare))
	return payBackMs(costMicros*patience/1000, m.SavingMicros)
}

func payBackMs(costMicros, hourlyMicros int64) int64 {
	hours, rest := costMicros/hourlyMicros, costMicros%hourlyMicros
	return min(hours, longestWaitMs/model.Hour)*model.Hour + rest*model.Hour/hourlyMicros
}

// evictionCost prices the eviction of all a host's pods, each by its weight.
func (f *Fleet) evictionCost(h *state.Host) int64 {
	var weight int64
	for _, p := range h.Pods() {
		if p.Movable() {
			weight += max(0, eviction.Cost(p.Class))
		}
	}
	return weight * 1000 / eviction.CostUnit * f.EvictionMicros / 1000
}

// Unchanged returns why a node that a consolidation bought is not consolidated again, or nil.
func (f *Fleet) Unchanged(h *state.Host) *pb.Reason {
	if f.unchangedSince(h.Memory.ConsolidatedMs) {
		return &pb.Reason{Code: pb.Reason_CODE_JUST_CONSOLIDATED}
	}
	return nil
}

func (f *Fleet) unchangedSince(ms int64) bool { return ms != 0 && f.s.Memory.EasedMs <= ms }
