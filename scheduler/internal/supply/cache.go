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
// Inputs are compared by identity: the state never changes them in place.
type Cache struct {
	catalog  *pb.Catalog
	settings *pb.Settings
	learned  []*pb.LearnSize
	overlays []*pb.Overlay
	daemons  []Daemon

	pools   map[string]*Pool
	markets map[marketKey]*Market
	keys    map[*pb.ClassSizes]cloudKeys
}

// marketKey is all that a market depends on, beside what the whole cache does.
type marketKey struct {
	sizes          *pb.ClassSizes
	requirements   string
	nodeCostMicros int64
	// overlaid is what overlays can see of the pool.
	overlaid string
	// pool is set if it has sizes of its own.
	pool string
}

// Pools returns every pool, heaviest first and then by name descending, as Karpenter orders them.
func (c *Cache) Pools(s *state.State) []*Pool {
	daemons := Daemons(s)
	if c.pools == nil || c.catalog != s.Catalog || c.settings != s.Settings || !slices.Equal(c.learned, s.Memory.LearnedSizes) ||
		!slices.Equal(c.overlays, s.AppliedOverlays()) ||
		!slices.EqualFunc(daemons, c.daemons, func(a, b Daemon) bool { return a.Set == b.Set && a.Requests.Equal(b.Requests) }) {
		*c = Cache{catalog: s.Catalog, settings: s.Settings, learned: s.Memory.LearnedSizes, overlays: s.AppliedOverlays(), daemons: daemons}
		c.markets = map[marketKey]*Market{}
	}
	fresh, inUse := make(map[string]*Pool, s.Pools.Len()), map[marketKey]*Market{}
	c.keys = nil
	var pools []*Pool
	for name, spec := range s.Pools.All() {
		pool := c.pools[name]
		if pool == nil || pool.Spec != spec || pool.NodeClass != s.NodeClasses.Get(spec.NodeClass) || pool.sizes != s.NodeClassSizes.Get(spec.NodeClass) {
			pool = c.compile(s, spec)
		}
		fresh[name], inUse[pool.market] = pool, pool.Market
		pools = append(pools, pool)
	}
	c.pools, c.markets = fresh, inUse
	slices.SortFunc(pools, func(a, b *Pool) int {
		return cmp.Or(cmp.Compare(b.Spec.Weight, a.Spec.Weight), cmp.Compare(b.Spec.Name, a.Spec.Name))
	})
	return pools
}

func (c *Cache) compile(s *state.State, spec *pb.Pool) *Pool {
	p := &Pool{
		Spec: spec, NodeClass: s.NodeClasses.Get(spec.NodeClass), ClassHashes: s.ClassHashes(spec.NodeClass), Unready: Unready(s, spec),
		sizes: s.NodeClassSizes.Get(spec.NodeClass), daemons: c.daemons, variants: map[string]*Variant{},
	}
	if p.Unready != nil {
		p.Market = newMarket(nil)
		return p
	}
	if c.keys == nil {
		c.keys = map[*pb.ClassSizes]cloudKeys{}
	}
	if c.keys[p.sizes] == nil {
		c.keys[p.sizes] = keysOf(listOfferings(s, spec))
	}
	requirements := p.sortRequirements(c.keys[p.sizes])
	p.market = marketKey{sizes: p.sizes, requirements: string(model.AppendRequirements(nil, requirements...)), nodeCostMicros: spec.NodeCostMicros}
	p.market.overlaid = string(state.AppendOverlayKey(nil, spec, c.overlays...))
	if slices.ContainsFunc(c.learned, func(l *pb.LearnSize) bool { return l.Pool != "" && l.Pool == spec.Name }) {
		p.market.pool = spec.Name
	}
	if c.markets[p.market] == nil {
		c.markets[p.market] = compileMarket(s, spec, requirements)
	}
	p.Market = c.markets[p.market]
	return p
}

// Daemon is a DaemonSet and what one of its pods will request.
type Daemon struct {
	Set      *pb.DaemonSet
	Requests model.Resources
}

// Daemons returns the DaemonSets. Admission can raise a template's requests, so a live pod's count too.
func Daemons(s *state.State) []Daemon {
	var daemons []Daemon
	defaultsIn := defaultRequests(s)
	for name, set := range s.DaemonSets.All() {
		if set.Template == nil {
			continue
		}
		requests := model.ResourcesOf(set.Template.Requests)
		defaults := defaultsIn[set.Template.Namespace]
		requests.CPU += defaults.CPU * int64(set.ContainersWithoutCpu)
		requests.Memory += defaults.Memory * int64(set.ContainersWithoutMemory)
		if live := s.DaemonClasses(name); len(live) > 0 {
			requests = requests.Max(live[len(live)-1].Requests)
		}
		daemons = append(daemons, Daemon{set, requests})
	}
	return daemons
}

// defaultRequests covers the namespaces that have a DaemonSet.
func defaultRequests(s *state.State) map[string]model.Resources {
	defaults := map[string]model.Resources{}
	for _, set := range s.DaemonSets.All() {
		defaults[set.Template.GetNamespace()] = model.Resources{}
	}
	for name, limits := range s.LimitRanges.All() {
		namespace, _ := state.SplitName(name)
		if known, wanted := defaults[namespace]; wanted {
			defaults[namespace] = known.Max(model.ResourcesOf(limits.DefaultRequests))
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
	if model.Static(pool) && !s.Settings.GetStaticCapacity() {
		reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_STATIC_GATE_OFF, Pool: pool.Name})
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
		if c.Status == pb.Truth_TRUTH_FALSE && !slices.Contains([]string{model.ConditionReady, model.ConditionConfigurationSound, model.ConditionReservationsReady}, c.Type) {
			return because(cmp.Or(c.Reason, c.Type))
		}
	}
	return because("NodeClassNotResolved")
}

// FlawReasons turns into reasons the flaws that stop an object being used, or else the others.
func FlawReasons(pool string, flaws []*pb.Flaw, fatal bool) []*pb.Reason {
	var reasons []*pb.Reason
	for _, flaw := range flaws {
		code := pb.Reason_CODE_SUSPECT_FIELD
		switch flaw.Kind {
		case pb.Flaw_KIND_DROPPED_KEY:
			code = pb.Reason_CODE_DROPPED_KEY
		case pb.Flaw_KIND_UNSUPPORTED:
			code = pb.Reason_CODE_UNSUPPORTED_FIELD
		case pb.Flaw_KIND_INVALID:
			code = pb.Reason_CODE_INVALID_FIELD
		default:
		}
		if model.StopsUse(flaw) == fatal {
			reasons = append(reasons, &pb.Reason{Code: code, Pool: pool, Subject: flaw.Field, Detail: flaw.Message})
		}
	}
	return reasons
}
