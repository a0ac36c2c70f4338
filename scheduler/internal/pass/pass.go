// Package pass collects what one pass decides.
package pass

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// Pass is a pass under way. Its decisions take effect only once it is over.
type Pass struct {
	S         *state.State
	NowMs     int64
	Event     *pb.Pass
	Decisions []*pb.Decision
	Blockers  *eviction.Blockers

	cache *supply.Cache
	pools []*supply.Pool
}

// New starts a pass.
func New(s *state.State, nowMs int64, stage pb.Pass_Stage, cache *supply.Cache) *Pass {
	return &Pass{S: s, NowMs: nowMs, Event: &pb.Pass{Stage: stage}, Blockers: eviction.New(s, nowMs), cache: cache}
}

// Add makes a decision.
func (ps *Pass) Add(d *pb.Decision) {
	ps.Decisions = append(ps.Decisions, d)
	ps.Event.Decisions++
}

// Again has the stage run again no later than a time. Zero changes nothing.
func (ps *Pass) Again(atMs int64) { ps.Event.AgainMs = model.Earliest(ps.Event.AgainMs, atMs) }

// NextSeq returns the sequence number that the next decision will have.
func (ps *Pass) NextSeq() uint64 { return ps.S.Seq + 2 + uint64(len(ps.Decisions)) }

// Pools returns the compiled pools in the order in which they are tried.
func (ps *Pass) Pools() []*supply.Pool {
	if ps.pools == nil {
		ps.pools = ps.cache.Pools(ps.S)
	}
	return ps.pools
}

// Pool returns one compiled pool, or nil.
func (ps *Pass) Pool(name string) *supply.Pool {
	for _, pool := range ps.Pools() {
		if pool.Spec.Name == name {
			return pool
		}
	}
	return nil
}

// Standalone returns what a claim without a pool can buy, and the labels that its node gets.
func (ps *Pass) Standalone(claim *pb.Claim) (*supply.Pool, model.Labels) {
	ps.Pools() // This brings the cache up to date.
	return ps.cache.Standalone(ps.S, claim)
}

// Suspended returns why nothing may be removed that does not have to be, or nil.
func (ps *Pass) Suspended() *pb.Reason {
	if ps.S.Memory.LogDown {
		return &pb.Reason{Code: pb.Reason_CODE_LOG_DOWN}
	}
	if len(ps.S.Quarantined) > 0 {
		first := ps.S.Quarantined[0]
		return &pb.Reason{Code: pb.Reason_CODE_QUARANTINED, Subject: first.GetObject().GetName(), Detail: first.Failure}
	}
	return nil
}

// ClaimName returns the name of the claim that the decision with a sequence number makes.
func (ps *Pass) ClaimName(pool string, seq uint64) string {
	// No vowels, so no words. 27^8 is large enough that a clash with a past claim is negligible.
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	const suffixLength, maxPrefix = 8, 54
	n := mix(mix(ps.S.Epoch.GetId()) ^ seq)
	name := append([]byte(strings.TrimSuffix(pool[:min(len(pool), maxPrefix)], ".")), '-')
	for range suffixLength {
		name, n = append(name, alphabet[n%uint64(len(alphabet))]), n/uint64(len(alphabet))
	}
	if ps.S.HostOfClaim(string(name)) != nil {
		return ps.ClaimName(pool, mix(seq))
	}
	return string(name)
}

// mix is the SplitMix64 finalizer.
func mix(n uint64) uint64 {
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}

// Changed reports whether the causes differ from those on record. If so, it gives each reason the
// time at which its cause began.
func (ps *Pass) Changed(recorded, reasons []*pb.Reason) bool {
	if slices.EqualFunc(recorded, reasons, model.SameCause) {
		return false
	}
	for _, reason := range reasons {
		reason.SinceMs = ps.NowMs
		if i := slices.IndexFunc(recorded, func(r *pb.Reason) bool { return model.SameCause(r, reason) }); i >= 0 {
			reason.SinceMs = recorded[i].SinceMs
		}
	}
	return true
}

// LeastSaving returns what a move that evicts pods from nodes of some price must save.
func (ps *Pass) LeastSaving(removedMicros int64) int64 {
	return max(1, removedMicros*int64(ps.S.Settings.MinSavingPercent)/100)
}

// StallMs returns when a registered host that is still not initialized can no longer be counted on, or 0 for never.
func (ps *Pass) StallMs(h *state.Host) int64 {
	if ps.S.Settings.InitializationTimeoutMs == 0 || !h.Registered() {
		return 0
	}
	return model.FindCondition(h.Claim.Conditions, model.ConditionRegistered).SinceMs + ps.S.Settings.InitializationTimeoutMs
}
