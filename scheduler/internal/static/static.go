// Package static keeps each pool that has replicas at that many nodes, spread evenly over its zones.
package static

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

const (
	// retryMs spaces the looks at a pool that cannot grow. Not all that frees a limit or a slot wakes the stage.
	retryMs = model.Minute
	busyMs  = model.Second
)

// Pool is a static pool and its claims, as a pass finds them.
type Pool struct {
	*place.View
	market *supply.Pool
	spec   *pb.Pool
	memory *pb.PoolMemory
	// replicas are the hosts that count. A drifted one does until it is deleted, and its replacement from then.
	replicas []*state.Host
	// staying has the replacements in place of the hosts that they are for.
	staying []*state.Host
	leaving []*state.Host
	spares  []*state.Host
}

// Survey takes the count of a static pool.
func Survey(v *place.View, name string) *Pool {
	p := &Pool{View: v, market: v.Pool(name), spec: v.S.Pools.Get(name), memory: v.S.PoolMemory(name)}
	replacing := map[*state.Host]bool{}
	for _, move := range v.S.Moves.All() {
		if old := v.S.HostOfClaim(move.Plan.Claims[0]); old != nil && old.Pool == name && !old.Deleting() {
			for _, claim := range move.Plan.Replacements {
				replacing[v.S.HostOfClaim(claim)] = true
			}
		}
	}
	for _, h := range v.S.Hosts.All() {
		if h.Pool != name {
			continue
		}
		if !h.Deleting() && !replacing[h] {
			p.replicas = append(p.replicas, h)
		}
		if h.MarkedForDeletion() {
			p.leaving = append(p.leaving, h)
		} else {
			p.staying = append(p.staying, h)
		}
	}
	p.setSparesAside()
	return p
}

// missing is negative if the pool has too many.
func (p *Pool) missing() int64 { return max(0, p.spec.GetReplicas()) - int64(len(p.replicas)) }

func (p *Pool) reason() *pb.Reason { return state.StaticReason(p.spec, int64(len(p.replicas))) }

func (p *Pool) shadow() bool { return p.S.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW }

// Scale takes the first static pool that it can towards its replicas, and reports whether it decided anything.
// Limits and reservations are shared, so the next pool needs the state that this one leaves.
func Scale(ps *pass.Pass) bool {
	if !ps.S.Settings.StaticCapacity || !slices.ContainsFunc(ps.S.Pools.Values(), model.Static) {
		return false
	}
	view := place.NewView(ps)
	for name, spec := range ps.S.Pools.All() {
		if !model.Static(spec) || spec.DeletedMs != 0 {
			continue
		}
		p := Survey(view, name)
		for _, spare := range p.spares {
			ps.Again(spare.Claim.CreatedMs + spareMs)
		}
		if p.missing() > 0 {
			p.grow()
		} else if p.missing() < 0 {
			p.shrink()
		}
		if len(ps.Decisions) > 0 {
			return true
		}
	}
	return false
}

func count(hosts []*state.Host, test func(*state.Host) bool) (n int64) {
	for _, h := range hosts {
		if test(h) {
			n++
		}
	}
	return n
}

// before orders what is true ahead of what is not.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
