// Package supply compiles what each pool can buy into sets of offerings. It is all derived from
// the state, so a cold cache and a warm one give the same answers.
package supply

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Cache keeps compiled pools for as long as their inputs stay the same. The zero value is ready.
type Cache struct {
	pools   map[string]*Pool
	daemons []Daemon
}

// inputs are compared by identity: the state never changes them in place.
type inputs struct {
	spec     *pb.Pool
	class    *pb.NodeClass
	catalog  *pb.Catalog
	sizes    *pb.ClassSizes
	settings *pb.Settings
}

// Pools returns every pool, heaviest first and then by name descending, as Karpenter orders them.
func (c *Cache) Pools(s *state.State) []*Pool {
	daemons := Daemons(s)
	if !slices.EqualFunc(daemons, c.daemons, func(a, b Daemon) bool { return a.Set == b.Set && a.Requests.Equal(b.Requests) }) {
		c.pools, c.daemons = nil, daemons
	}
	fresh := make(map[string]*Pool, s.Pools.Len())
	var pools []*Pool
	for name, spec := range s.Pools.All() {
		in := inputs{spec, s.NodeClasses.Get(spec.NodeClass), s.Catalog, s.NodeClassSizes.Get(spec.NodeClass), s.Settings}
		pool := c.pools[name]
		if pool == nil || pool.inputs != in || !slices.Equal(pool.learned, s.Memory.LearnedSizes) {
			pool = compile(s, in, daemons)
		}
		fresh[name] = pool
		pools = append(pools, pool)
	}
	c.pools = fresh
	slices.SortFunc(pools, func(a, b *Pool) int {
		return cmp.Or(cmp.Compare(b.Spec.Weight, a.Spec.Weight), cmp.Compare(b.Spec.Name, a.Spec.Name))
	})
	return pools
}

// Daemon is a DaemonSet and what one of its pods will request.
type Daemon struct {
	Set      *pb.DaemonSet
	Requests model.Resources
}

// Daemons returns the DaemonSets. Admission can raise a template's requests, so a live pod's count too.
func Daemons(s *state.State) []Daemon {
	var daemons []Daemon
	for name, set := range s.DaemonSets.All() {
		if set.Template == nil {
			continue
		}
		requests := model.ResourcesOf(set.Template.Requests)
		defaults := defaultRequests(s, set.Template.Namespace)
		requests.CPU += defaults.CPU * int64(set.ContainersWithoutCpu)
		requests.Memory += defaults.Memory * int64(set.ContainersWithoutMemory)
		if live := s.NewestDaemon(name); live != nil {
			requests = requests.Max(live.Requests)
		}
		daemons = append(daemons, Daemon{set, requests})
	}
	return daemons
}

func defaultRequests(s *state.State, namespace string) model.Resources {
	var defaults model.Resources
	for name, limits := range s.LimitRanges.All() {
		if in, _ := state.SplitName(name); in == namespace {
			defaults = defaults.Max(model.ResourcesOf(limits.DefaultRequests))
		}
	}
	return defaults
}

// Unready returns why a pool cannot be used, or nil.
func Unready(s *state.State, pool *pb.Pool) []*pb.Reason {
	reasons := FlawReasons(pool.Name, pool.Flaws, true)
	if pool.DeletedMs != 0 {
		reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_POOL_GONE, Pool: pool.Name, Subject: pool.Name})
	}
	return append(reasons, NodeClassUnready(s, pool)...)
}

// NodeClassUnready returns why a pool's node class cannot be used, or nil.
func NodeClassUnready(s *state.State, pool *pb.Pool) []*pb.Reason {
	class := s.NodeClasses.Get(pool.NodeClass)
	because := func(detail string) []*pb.Reason {
		return []*pb.Reason{{Code: pb.Reason_CODE_POOL_NOT_READY, Pool: pool.Name, Subject: pool.NodeClass, Detail: detail}}
	}
	if flaws := FlawReasons(pool.Name, class.GetFlaws(), true); len(flaws) > 0 {
		return flaws
	}
	switch {
	case class == nil:
		return because("NodeClassNotFound")
	case class.DeletedMs != 0:
		return because("NodeClassTerminating")
	case model.IsTrue(class.Conditions, model.ConditionReady) && s.NodeClassSizes.Has(class.Name):
		return nil
	}
	for _, c := range class.Conditions {
		if c.Status == pb.Truth_TRUTH_FALSE && c.Type != model.ConditionReady {
			return because(cmp.Or(c.Reason, c.Type))
		}
	}
	return because("NodeClassNotResolved")
}

// FlawReasons turns into reasons the flaws that stop an object being used, or else the others.
func FlawReasons(pool string, flaws []*pb.Flaw, fatal bool) []*pb.Reason {
	var reasons []*pb.Reason
	for _, flaw := range flaws {
		code, stops := pb.Reason_CODE_SUSPECT_FIELD, false
		switch flaw.Kind {
		case pb.Flaw_KIND_DROPPED_KEY:
			code = pb.Reason_CODE_DROPPED_KEY
		case pb.Flaw_KIND_UNSUPPORTED:
			code, stops = pb.Reason_CODE_UNSUPPORTED_FIELD, true
		case pb.Flaw_KIND_INVALID:
			code, stops = pb.Reason_CODE_INVALID_FIELD, true
		default:
		}
		if stops == fatal {
			reasons = append(reasons, &pb.Reason{Code: code, Pool: pool, Subject: flaw.Field, Detail: flaw.Message})
		}
	}
	return reasons
}
