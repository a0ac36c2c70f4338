package poolcheck

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// Reviewer adds the flaws of meaning to each observation of a pool, whether a watch or the actuator
// made it, so that they are in the log and replay needs no check of its own. Its zero value is ready.
type Reviewer struct {
	pools map[string]*review
}

// review is a pool as it was observed, and what it was last judged against.
type review struct {
	observation intake.Observation
	pool        *pb.Pool
	catalog     *pb.Catalog
	sizes       *pb.ClassSizes
	flaws       []*pb.Flaw
}

// Review returns the input to take in place of the one given.
func (r *Reviewer) Review(input intake.Input, now *state.State) intake.Input {
	switch seen := input.(type) {
	case intake.ListBegin:
		if seen.Kind == pb.ObjectKind_OBJECT_KIND_POOL {
			// To repeat an old observation during a listing would keep a deleted pool alive.
			clear(r.pools)
		}
	case intake.Observation:
		if pool := seen.Object.GetPool(); pool != nil && !seen.Removed {
			return r.observe(seen, pool, now)
		}
	}
	return input
}

func (r *Reviewer) observe(seen intake.Observation, pool *pb.Pool, now *state.State) intake.Observation {
	last, next := r.pools[seen.Name], &review{observation: seen, pool: pool}
	if last != nil && proto.Equal(last.pool, pool) && last.current(now) {
		next.catalog, next.sizes, next.flaws = last.catalog, last.sizes, last.flaws
	} else {
		next.judge(now)
	}
	if r.pools == nil {
		r.pools = map[string]*review{}
	}
	if last == nil || seen.Version == 0 || seen.Version >= last.observation.Version {
		r.pools[seen.Name] = next
	}
	return next.withFlaws()
}

// Stale returns the pools that must be reviewed again, since the catalog or their class's sizes changed.
func (r *Reviewer) Stale(now *state.State) []intake.Input {
	var again []intake.Input
	for name, pool := range now.Pools.All() {
		if last := r.pools[name]; last != nil && last.pool.Uid == pool.Uid && !last.current(now) {
			again = append(again, last.observation)
		}
	}
	for name := range r.pools {
		if !now.Pools.Has(name) {
			delete(r.pools, name)
		}
	}
	return again
}

func (r *review) current(now *state.State) bool {
	return r.catalog == now.Catalog && r.sizes == now.NodeClassSizes.Get(r.pool.NodeClass)
}

func (r *review) judge(now *state.State) {
	r.catalog, r.sizes = now.Catalog, now.NodeClassSizes.Get(r.pool.NodeClass)
	for _, problem := range Check(r.pool, r.catalog, r.sizes) {
		flaw := problem.Flaw()
		if !slices.ContainsFunc(r.pool.Flaws, func(known *pb.Flaw) bool { return proto.Equal(known, flaw) }) {
			r.flaws = append(r.flaws, flaw)
		}
	}
}

func (r *review) withFlaws() intake.Observation {
	pool := proto.CloneOf(r.pool)
	pool.Flaws = append(pool.Flaws, r.flaws...)
	observation := r.observation
	observation.Object = &pb.Event{Kind: &pb.Event_Pool{Pool: pool}}
	return observation
}
