package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	firstFacts, lastFacts = 6, 2
	// namesKept bounds an incident's lists of names, but for that of its claims.
	namesKept = 100
	// ClaimsKept bounds the claims that one finding remembers.
	ClaimsKept = 10_000
)

// These weigh what is not money, for the ranking alone.
const waitWeightPerHour, downWeightPerHour, evictionWeight = 1_000_000, 20_000_000, 10_000

// incident is a finding in the making. Its size does not grow with the number of its cases.
type incident struct {
	kind Kind
	pool string
	// subject tells apart the incidents of one kind and pool that are not alike.
	subject string
	// by is who was in charge at its latest case.
	by autoscaler

	startMs, endMs int64
	spells         spells
	ongoing        bool
	// repeats counts the like incidents that were merged into it, and repeatsMs adds up their lengths.
	repeats   int
	repeatsMs int64
	// slight is true if it is worth telling only as part of another.
	slight bool

	cases, pods, nodes int
	evictions          int
	costMicros, waitMs int64
	longestMs          int64
	types, owners      tell.Names
	details, obstacles tell.Names
	// workloads is those whose waiting the incident accounts for.
	workloads []uint64
	claims    []string
	hasClaim  map[string]bool
	facts     []tell.Line
	victims   victims

	// includes and consequences come from the incidents that it caused.
	includes     []Kind
	consequences []string
	// feltMs is when the last workload that it took down was up again.
	feltMs int64

	// word is called once all cases are in.
	word func(*incident) wording
}

// wording's parts get their full stops later. otherLoss is what the incident's own figures do not say, and
// consequence is what to say of it as part of its cause.
type wording struct{ summary, cause, otherLoss, remedy, consequence string }

func (i *incident) span(fromMs, toMs int64) {
	i.startMs, i.endMs = model.Earliest(i.startMs, fromMs), max(i.endMs, toMs)
	i.spells.add(spell{fromMs, toMs})
}

// lastedMs leaves out the time between like incidents.
func (i *incident) lastedMs() int64 { return cmp.Or(i.repeatsMs, i.endMs-i.startMs) }

func (i *incident) cite(facts ...tell.Line) {
	for _, fact := range facts {
		if fact.Text != "" && !slices.Contains(i.facts, fact) {
			i.facts = append(i.facts, fact)
		}
	}
	slices.SortStableFunc(i.facts, tell.ByTime)
	if len(i.facts) > firstFacts+lastFacts {
		i.facts = slices.Delete(i.facts, firstFacts, len(i.facts)-lastFacts)
	}
}

// blame counts a claim as one of the incident's.
func (i *incident) blame(l *life) {
	if !i.hasClaim[l.claim] {
		i.nodes++
	}
	i.types.Add(l.offering.GetInstanceType())
	i.concerns(l.claim)
}

// concerns names claims, without counting them.
func (i *incident) concerns(claims ...string) {
	if i.hasClaim == nil {
		i.hasClaim = map[string]bool{}
	}
	for _, claim := range claims {
		if claim != "" && len(i.claims) < ClaimsKept && !i.hasClaim[claim] {
			i.claims, i.hasClaim[claim] = append(i.claims, claim), true
		}
	}
}

// affects notes the workloads that the incident kept from running.
func (i *incident) affects(workloads ...workload) {
	for _, w := range workloads {
		i.owners.Add(w.owner)
		i.workloads = addNew(i.workloads, w.id)
	}
}

// addNew adds to a set of at most namesKept, and passes over zero values.
func addNew[T comparable](set []T, more ...T) []T {
	var zero T
	for _, item := range more {
		if item != zero && len(set) < namesKept && !slices.Contains(set, item) {
			set = append(set, item)
		}
	}
	return set
}

// harm ranks incidents. It is not money, and is never shown.
func (i *incident) harm() int64 {
	return i.costMicros + tell.Cost(waitWeightPerHour, i.waitMs) + tell.Cost(downWeightPerHour, i.victims.downMs()) + int64(i.evictions)*evictionWeight
}

func (i *incident) finding() Finding {
	w := i.word(i)
	losses := slices.DeleteFunc(append([]string{
		phrase.When(i.costMicros > 0, describe.Dollars(i.costMicros)+" in instances"),
		phrase.When(i.waitMs >= model.Second, "pods waited "+describe.Duration(i.waitMs)+" in all"),
		phrase.When(i.evictions > 0, describe.Count(i.evictions, "eviction")),
		w.otherLoss,
		i.victims.downtime(),
	}, i.consequences...), func(loss string) bool { return loss == "" })
	loss := cmp.Or(strings.Join(losses, "; "), "none that the log shows")
	f := Finding{
		Kind: i.kind, Summary: tell.Sentence("%s%s", w.summary, phrase.When(i.repeats > 0, fmt.Sprintf(". It happened %d times", i.repeats+1))),
		Cause: tell.Sentence("%s", w.cause), Loss: tell.Sentence("%s", capital(loss)), Remedy: tell.Sentence("%s", w.remedy),
		Start: tell.Time(i.startMs), End: tell.Time(max(i.endMs, i.feltMs)), Ongoing: i.ongoing, NodePool: i.pool,
		Cost: units.Dollars(i.costMicros), WaitSeconds: i.waitMs / model.Second, Facts: i.facts, Claims: i.claims,
		Includes: i.includes, Workloads: i.victims.losses(),
	}
	for _, fact := range i.facts {
		f.Evidence = append(f.Evidence, fact.Seq)
	}
	f.Evidence = slices.Compact(f.Evidence)
	return f
}

// capital takes text that begins with a word of karp's own.
func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// spell is a stretch of time, and spells is when an incident was going on: in order, and apart.
type (
	spell  struct{ fromMs, toMs int64 }
	spells []spell
)

const (
	// nearMs is how far apart things can be and still belong together.
	nearMs     = 5 * model.Minute
	spellsKept = 256
)

func (a spell) near(b spell) bool { return a.fromMs <= b.toMs+nearMs && b.fromMs <= a.toMs+nearMs }

func (s *spells) add(next spell) {
	list := slices.DeleteFunc(*s, func(old spell) bool {
		if !old.near(next) {
			return false
		}
		next = spell{min(old.fromMs, next.fromMs), max(old.toMs, next.toMs)}
		return true
	})
	at, _ := slices.BinarySearchFunc(list, next, func(a, b spell) int { return cmp.Compare(a.fromMs, b.fromMs) })
	if list = slices.Insert(list, at, next); len(list) > spellsKept {
		list[1].fromMs = list[0].fromMs
		list = slices.Delete(list, 0, 1)
	}
	*s = list
}

// within reports whether at least half of the spells are near one of the others.
func (s spells) within(others spells) bool {
	met := 0
	for _, one := range s {
		if slices.ContainsFunc(others, one.near) {
			met++
		}
	}
	return met > 0 && 2*met >= len(s)
}
