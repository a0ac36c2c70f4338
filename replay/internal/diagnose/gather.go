package diagnose

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
)

// episodesKept bounds the episodes that wait for their causes to show.
const episodesKept = 2048

// casebook turns incidents into findings: a consequence joins its cause, and like incidents become one.
type casebook struct {
	// grouped holds the incidents that gather their cases as these come.
	grouped model.Table[groupKey, *incident]
	// episodes are over, and each still stands by itself. The oldest are merged into alike.
	episodes []*incident
	alike    model.Table[groupKey, *incident]
}

type groupKey struct {
	kind          Kind
	pool, subject string
}

// group returns the incident for a key, and begins it if it is new.
func (d *doctor) group(kind Kind, pool, subject string) *incident {
	key := groupKey{kind, pool, subject}
	if !d.grouped.Has(key) {
		d.grouped.Put(key, &incident{kind: kind, pool: pool, subject: subject})
	}
	found := d.grouped.Get(key)
	found.by = d.inCharge()
	return found
}

// report takes an episode that is over.
func (c *casebook) report(episode *incident) {
	if c.episodes = append(c.episodes, episode); len(c.episodes) < episodesKept {
		return
	}
	oldest := slices.Clone(c.episodes[:episodesKept/2])
	c.episodes = slices.Delete(c.episodes, 0, len(oldest))
	c.mergeAlike(fold(oldest, slices.Concat(oldest, c.episodes, c.grouped.Values(), c.alike.Values())))
}

// findings is worst first.
func (c *casebook) findings() []Finding {
	all := slices.Concat(c.alike.Values(), c.grouped.Values(), c.episodes)
	c.alike = model.Table[groupKey, *incident]{}
	c.mergeAlike(fold(all, all))
	incidents := c.alike.Values()
	slices.SortStableFunc(incidents, func(a, b *incident) int {
		return cmp.Or(cmp.Compare(b.harm(), a.harm()), cmp.Compare(a.startMs, b.startMs))
	})
	findings := make([]Finding, len(incidents))
	for n, found := range incidents {
		findings[n] = found.finding()
	}
	return findings
}

func (c *casebook) mergeAlike(incidents []*incident) {
	for _, next := range incidents {
		key := groupKey{next.kind, next.pool, next.subject}
		switch first := c.alike.Get(key); {
		case next.slight:
		case first == nil:
			c.alike.Put(key, next)
		default:
			first.merge(next)
		}
	}
}

// explanation says which kinds can cause a kind, the likeliest first, and how to tell that one did.
type explanation struct {
	kind   Kind
	causes []Kind
	linked func(effect, cause *incident) bool
}

// explanations has each kind before its causes, so that a chain ends up whole at its root.
var explanations = []explanation{
	{NoReadyPod, []Kind{RollBrokePods, CrashAfterMove}, sameWorkloads},
	{NoReadyPod, []Kind{PoolLost}, func(effect, cause *incident) bool { return effect.subject != byCrashes && samePool(effect, cause) }},
	{NoReadyPod, []Kind{ChurnInterrupted, ChurnDeleted, ChurnCordoned, ChurnDrift, ChurnConsolidated, RepeatedEvictions}, func(effect, cause *incident) bool {
		return effect.subject != byCrashes && sameClaims(effect, cause)
	}},
	// A pod that a drain could not move goes down with its node.
	{NoReadyPod, []Kind{StuckDrain}, func(effect, cause *incident) bool {
		return effect.startMs >= cause.startMs+stuckMs && sameClaims(effect, cause)
	}},
	{NoReadyPod, []Kind{NeverJoined, LimitReached, CapacityErrors, ChurnUnused, LongPending}, sameWorkloads},
	{NoReadyPod, []Kind{NoReadyPod}, func(effect, cause *incident) bool {
		return effect.slight && effect.subject != byCrashes && sameClaims(effect, cause)
	}},
	{RepeatedEvictions, []Kind{ChurnConsolidated, ChurnDrift, ChurnInterrupted, ChurnDeleted, ChurnCordoned, RollBrokePods}, samePool},
	{RepeatedEvictions, []Kind{ChurnConsolidated, UnpaidConsolidation, MovesCalledOff}, sameRemedy},
	{PoolLost, []Kind{ChurnInterrupted, ChurnDeleted, ChurnCordoned}, sameClaims},
	{UnpaidConsolidation, []Kind{ChurnConsolidated}, sameRemedy},
	{UnpaidConsolidation, []Kind{MovesCalledOff}, sameClaims},
	{MovesCalledOff, []Kind{NeverJoined}, sameClaims},
	{MovesCalledOff, []Kind{ChurnConsolidated}, sameRemedy},
	{IdleNodes, []Kind{StuckDrain}, func(effect, cause *incident) bool { return effect.subject == behindADrain && samePool(effect, cause) }},
	{LongPending, []Kind{NeverJoined, ChurnPodsFailed, ChurnCordoned, ChurnUnused, ChurnInterrupted, ChurnDeleted, ChurnDrift, ChurnShortJobs, CapacityErrors, StuckDrain}, sameWorkloads},
	{StaticPoolShort, []Kind{CapacityErrors, CloudErrors, NeverJoined, UnusableField}, samePool},
	{LimitReached, []Kind{StuckDrain}, sameWorkloads},
	// Nodes stand unused where a sold-out zone holds a spread back. A taint would be a cause of its own.
	{ChurnUnused, []Kind{CapacityErrors}, func(effect, cause *incident) bool {
		return effect.details.First() == "" && sameWorkloads(effect, cause)
	}},
}

// sameRemedy is the only link that holds across time: what one change mends in one pool is one fault.
func sameRemedy(effect, cause *incident) bool {
	return effect.pool == cause.pool && effect.word(effect).remedy == cause.word(cause).remedy
}

func samePool(effect, cause *incident) bool {
	return effect.pool == cause.pool && effect.spells.within(cause.spells)
}

func sameClaims(effect, cause *incident) bool {
	return effect.spells.within(cause.spells) && slices.ContainsFunc(effect.claims, func(claim string) bool { return cause.hasClaim[claim] })
}

// sameWorkloads is true if the cause accounts for every workload of the effect.
func sameWorkloads(effect, cause *incident) bool {
	return len(effect.workloads) > 0 && effect.spells.within(cause.spells) &&
		!slices.ContainsFunc(effect.workloads, func(id uint64) bool { return !slices.Contains(cause.workloads, id) })
}

// fold adds each of the effects to its cause, and returns those that have none.
func fold(effects, possibleCauses []*incident) []*incident {
	byKind, folded := map[Kind][]*incident{}, map[*incident]bool{}
	for _, cause := range possibleCauses {
		if !cause.slight {
			byKind[cause.kind] = append(byKind[cause.kind], cause)
		}
	}
	for _, e := range explanations {
		for _, kind := range e.causes {
			for _, effect := range effects {
				if effect.kind != e.kind || folded[effect] {
					continue
				}
				at := slices.IndexFunc(byKind[kind], func(cause *incident) bool { return !folded[cause] && e.linked(effect, cause) })
				if at >= 0 {
					byKind[kind][at].include(effect)
					folded[effect] = true
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(effects), func(effect *incident) bool { return folded[effect] })
}

// include takes in a consequence. The two may have counted the same waits and evictions, and never the same money.
func (i *incident) include(effect *incident) {
	if effect.kind != i.kind {
		i.includes = addNew(i.includes, effect.kind)
	}
	i.consequences = addNew(i.consequences, effect.word(effect).consequence)
	i.waitMs, i.evictions = max(i.waitMs, effect.waitMs), max(i.evictions, effect.evictions)
	// Its own evidence comes first.
	i.cite(effect.facts[max(0, len(effect.facts)-max(0, firstFacts+lastFacts-len(i.facts))):]...)
	i.takeLosses(effect)
}

// merge takes in a like incident. The later one has the last word.
func (i *incident) merge(other *incident) {
	if other.endMs >= i.endMs {
		i.word, i.by = other.word, other.by
	}
	if !other.spells.within(i.spells) {
		i.repeats, i.repeatsMs = i.repeats+other.repeats+1, i.lastedMs()+other.lastedMs()
	}
	for _, s := range other.spells {
		i.span(s.fromMs, s.toMs)
	}
	i.cases, i.pods, i.nodes, i.evictions = i.cases+other.cases, i.pods+other.pods, i.nodes+other.nodes, i.evictions+other.evictions
	i.waitMs, i.longestMs = i.waitMs+other.waitMs, max(i.longestMs, other.longestMs)
	i.types.Merge(other.types)
	i.owners.Merge(other.owners)
	i.details.Merge(other.details)
	i.workloads = addNew(i.workloads, other.workloads...)
	i.cite(other.facts...)
	i.takeLosses(other)
}

// consequencesKept keeps a finding that merges many from telling the consequences of each.
const consequencesKept = 3

func (i *incident) takeLosses(other *incident) {
	i.costMicros += other.costMicros
	i.ongoing, i.feltMs = i.ongoing || other.ongoing, max(i.feltMs, other.feltMs)
	i.concerns(other.claims...)
	i.victims.merge(other.victims)
	i.includes = addNew(i.includes, other.includes...)
	i.consequences = addNew(i.consequences, other.consequences...)
	i.consequences = i.consequences[:min(len(i.consequences), consequencesKept)]
}
