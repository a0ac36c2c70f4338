package advise

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// An idea is a change that is worth a try.
type idea struct {
	kind Kind
	// title is followed by the names of any pools.
	title, risk string
	// why is given the sum over the pools.
	why     func(tally) string
	patches []Patch
}

func (i idea) pools() (names []string) {
	for _, p := range i.patches {
		if p.forPool() {
			names = append(names, p.Name)
		}
	}
	return names
}

func (i idea) fullTitle() string {
	pools := i.pools()
	return describe.Clean(i.title) + phrase.When(len(pools) > 0, " in "+nodePools(pools))
}

func nodePools(names []string) string {
	return phrase.Either(len(names) == 1, "NodePool ", "NodePools ") + describe.List(names)
}

// rivals reports whether two ideas are ways to the same end in the same pool.
func (i idea) rivals(other idea) bool {
	end := func(kind Kind) Kind {
		if kind == EvictionPrice {
			return Policy
		}
		return kind
	}
	return end(i.kind) == end(other.kind) && i.sharesPool(other)
}

// undoes reports whether two ideas each replace the requirements of one pool.
func (i idea) undoes(other idea) bool {
	listed := func(kind Kind) bool { return kind == Spot || kind == Requirements }
	return listed(i.kind) && listed(other.kind) && i.sharesPool(other)
}

func (i idea) sharesPool(other idea) bool {
	theirs := other.pools()
	return slices.ContainsFunc(i.pools(), func(pool string) bool { return slices.Contains(theirs, pool) })
}

// scout finds ideas.
type scout struct {
	// today is the state at the log's end, which the patches are for.
	today    *state.State
	settings *pb.Settings
	*survey
	// price is the dollars that an eviction counts for.
	price    float64
	skip     []Kind
	wholeDay bool

	ideas    []idea
	notTried []string
}

func (s *scout) search() {
	for _, step := range []struct {
		kind Kind
		find func()
	}{
		{Policy, s.policies}, {EvictionPrice, s.prices}, {Requirements, s.widerTypes}, {Spot, s.spot},
		{PodBudget, s.podBudgetsInTheWay}, {Budget, s.budgets}, {Limit, s.limits},
	} {
		if slices.Contains(s.skip, step.kind) {
			s.leave("changes of the kind %s, as asked", step.kind)
		} else {
			step.find()
		}
	}
	s.leavePrepaid()
}

func (s *scout) leave(format string, args ...any) {
	s.notTried = append(s.notTried, describe.Clean(fmt.Sprintf(format, args...)))
}

// matters reports whether some dollars are enough of the whole to show above the noise.
func (s *scout) matters(dollars float64) bool {
	return dollars > 0 && dollars >= leastGain*s.total().measure(s.price)
}

// usablePools lists the pools that had nodes, can still get them, and have a spec that the log holds in full.
func (s *scout) usablePools() []*pb.Pool {
	return slices.DeleteFunc(s.today.Pools.Values(), func(pool *pb.Pool) bool {
		// A static pool is as large as someone wants it, and ignores most of what could be advised.
		return pool.DeletedMs != 0 || pool.Replicas != nil || s.of(pool.Name).bill == 0 || slices.ContainsFunc(pool.Flaws, model.StopsUse)
	})
}

// forPools adds an idea for all the pools that it suits, if enough is at stake in each and in all. edit fills in
// a pool's patch, and returns the most dollars that it could gain there: zero where it does not apply.
func (s *scout) forPools(i idea, edit func(pool *pb.Pool, t tally, fields *poolFields) (stake float64)) {
	var stakes float64
	for _, pool := range s.usablePools() {
		var fields poolFields
		t := s.of(pool.Name)
		if stake := edit(pool, t, &fields); stake >= leastGain*t.measure(s.price) {
			i.patches, stakes = append(i.patches, fields.patch(pool.Name)), stakes+stake
		}
	}
	if s.matters(stakes) {
		s.ideas = append(s.ideas, i)
	}
}

func only(applies bool, stake float64) float64 {
	if applies {
		return stake
	}
	return 0
}

func dollars(amount float64) string { return describe.Dollars(units.Micros(amount)) }

func percent(part, whole float64) float64 { return 100 * part / cmp.Or(whole, 1) }
