package advise

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/change"
	"github.com/karp-sh/karp/replay/internal/fork"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// These bound the work: with every kind of idea, a day's log takes as much as 16 whole runs.
const (
	// Ideas are screened on this part of a span, or on leastPartMs, unless that is over half of it.
	screenedPart, leastPartMs = 4, 6 * model.Hour
	mostFinalists             = 4
	// The baseline is run under one seed more, that of the screening. Finalists are not: it is where they were lucky.
	confirmingSeeds = 2
)

// The stretches of the progress bar.
var reading, surveying, rereading, screening, confirming = stage{0, 20}, stage{20, 140}, stage{140, 160}, stage{160, 480}, stage{480, 1000}

// Counter counts a span of a log, recorded or simulated.
type Counter func(context.Context, *walk.Log, walk.Span) (Figures, error)

// Request is what to advise on.
type Request struct {
	Log  *walk.Log
	Span walk.Span
	// EvictionPrice is the dollars that an eviction counts for in the ranking. Empty means karp's default.
	EvictionPrice string
	Skip          []Kind
	Count         Counter
	// Progress may be nil. It is called by one goroutine at a time.
	Progress func(done, total int64)
}

type search struct {
	Request
	*Advice
	lab   lab
	whole *fork.Fork
	today *state.State
	base  *change.Change
	price float64
	// unchanged and baseline hold the runs so far. unchanged is nil if it would be the same.
	unchanged, baseline []outcome
}

// finalist is an idea with what it gained when it was screened.
type finalist struct {
	idea
	gainPercent float64
}

// Search gives the same advice for the same request, on any number of cores.
func Search(ctx context.Context, r Request) (*Advice, error) {
	micros, err := units.ParseDollars(cmp.Or(r.EvictionPrice, units.Decimal(settings.Default().EvictionMicros)))
	if err != nil {
		return nil, fmt.Errorf("the price of an eviction: %w", err)
	}
	if err := checkSkipped(r.Skip); err != nil {
		return nil, err
	}
	s := &search{Request: r, lab: lab{count: r.Count, progress: r.Progress}, price: units.Dollars(micros)}
	s.Advice = &Advice{EvictionPrice: s.price, Suggestions: []Suggestion{}, Rejected: []Rejection{}}
	if err := s.read(ctx); err != nil {
		return nil, err
	}
	if err := s.runUnchanged(ctx); err != nil {
		return nil, err
	}
	scout := scout{today: s.today, settings: settingsOf(s.today), survey: s.baseline[0].survey, price: s.price, skip: r.Skip, wholeDay: s.wholeDay()}
	scout.search()
	s.NotTried = append([]string{}, scout.notTried...)
	finalists, err := s.screen(ctx, scout.ideas)
	if err == nil {
		err = s.confirm(ctx, s.choose(finalists))
	}
	if err != nil {
		return nil, err
	}
	if s.unchanged == nil {
		s.unchanged = s.baseline
	}
	s.Unchanged, s.Baseline, s.Simulations = meanOf(s.unchanged), meanOf(s.baseline), s.lab.runs
	s.Doubtful = !s.Shadow && math.Abs(s.Unchanged.Cost-s.Recorded.Cost) > mostError*s.Recorded.Cost
	return s.Advice, nil
}

func (s *search) read(ctx context.Context) (err error) {
	if s.whole, err = fork.Read(ctx, s.Log, s.Span, s.lab.report(reading)); err != nil {
		return err
	}
	span := s.whole.Span
	s.Start, s.End = tell.Time(span.StartMs), tell.Time(span.EndMs)
	if s.Recorded, err = s.Count(ctx, s.Log, span); err != nil {
		return err
	}
	if s.whole.Shadow() { // Unless it took over within the span.
		if err := s.Log.StateAt(ctx, span.EndMs); err != nil {
			return err
		}
		s.Shadow = s.Log.State().Epoch.GetRole() == pb.Epoch_ROLE_SHADOW
	}
	if err := s.Log.StateAt(ctx, s.Log.Span().EndMs); err != nil {
		return err
	}
	s.today = s.Log.State()
	s.base = asToday(s.today)
	return nil
}

// runUnchanged runs the fork as whatif does and, if that is not how the cluster is set today, that way too.
func (s *search) runUnchanged(ctx context.Context) error {
	s.unchanged, s.baseline = make([]outcome, 1), make([]outcome, 1)
	trials := []trial{{fork: s.whole, base: s.base, seed: 1, into: &s.baseline[0]}, {fork: s.whole, base: &change.Change{}, seed: 1, into: &s.unchanged[0]}}
	today, notes, err := trials[0].scenario()
	if err != nil {
		return err
	}
	then, _, err := trials[1].scenario()
	if err != nil {
		return err
	}
	alike := setAlike(today, then)
	if alike {
		trials, s.unchanged = trials[:1], nil
	}
	s.Assumptions = append([]string{}, slices.Concat(s.caveats(alike), notes)...)
	return s.lab.run(ctx, surveying, trials)
}

// wholeDay reports whether the span is long enough to have a day's peak and its trough.
func (s *search) wholeDay() bool { return s.End.Sub(s.Start) >= 20*time.Hour }

func (s *search) caveats(alike bool) (notes []string) {
	if !s.wholeDay() {
		notes = append(notes, "these "+describe.Duration(s.End.Sub(s.Start).Milliseconds())+" are typical; a change that pays slowly, or only at other hours, needs a day's log to show")
	}
	switch {
	case firstRelease(s.today):
		notes = append(notes, "karp is upgraded first: every change but the upgrade is tried on this release, with its default price of an eviction")
	case !alike:
		notes = append(notes, "the pools and settings are those that the log ends with, throughout; only the unchanged run follows the recorded edits")
	}
	for _, build := range s.Log.OtherBuilds() {
		notes = append(notes, build+"; the unchanged simulation follows this build's policy too")
	}
	return notes
}

// screen runs each idea once, on the part of the log where most was lost. A limit binds at other times, so it skips this.
func (s *search) screen(ctx context.Context, ideas []idea) (finalists []finalist, err error) {
	if i := slices.IndexFunc(ideas, func(i idea) bool { return i.kind == Limit }); i >= 0 {
		finalists = []finalist{{ideas[i], 100}}
		ideas = slices.Delete(ideas, i, i+1)
	}
	part, before, after := s.whole, s.baseline[0], make([]outcome, len(ideas))
	var trials []trial
	span, where := s.whole.Span, ""
	if partMs := max((span.EndMs-span.StartMs)/screenedPart, leastPartMs); len(ideas) > 1 && 2*partMs <= span.EndMs-span.StartMs {
		if part, err = fork.Read(ctx, s.Log, before.worstPart(span, partMs, s.price), s.lab.report(rereading)); err != nil {
			return nil, err
		}
		trials = []trial{{fork: part, base: s.base, seed: 1, into: &before}}
		where = fmt.Sprintf(", in the %s from %s", describe.Duration(part.Span.EndMs-part.Span.StartMs), describe.Time(part.Span.StartMs))
	}
	for n, i := range ideas {
		trials = append(trials, trial{fork: part, base: s.base, patches: i.patches, seed: 1, into: &after[n]})
	}
	if err := s.lab.run(ctx, screening, trials); err != nil {
		return nil, err
	}
	for n, i := range ideas {
		y := yardstickFor(i.kind, s.price)
		v := y.judge([]outcome{before}, after[n:n+1], leastScreenedGain)
		switch narrow, gain := narrowed(i, before, after[n], s.price); {
		case gain > leastScreenedGain*y.of(before):
			finalists = append(finalists, finalist{narrow, rounded(percent(gain, y.of(before)), 1)})
		case v.objection == "":
			finalists = append(finalists, finalist{i, v.gainPercent})
		default:
			s.reject(i, v.gainPercent, v.objection+where)
		}
	}
	return finalists, nil
}

func (s *search) reject(i idea, gainPercent float64, reason string) {
	s.Rejected = append(s.Rejected, Rejection{Kind: i.kind, Title: i.fullTitle(), GainPercent: gainPercent, Reason: reason})
}

// choose takes the best way to each end, and gives any places left to their rivals: a part of the log can mislead.
func (s *search) choose(finalists []finalist) (chosen []idea) {
	slices.SortStableFunc(finalists, func(a, b finalist) int { return cmp.Compare(b.gainPercent, a.gainPercent) })
	var best, rivals []finalist
	for _, f := range finalists {
		if slices.ContainsFunc(best, func(other finalist) bool { return f.rivals(other.idea) }) {
			rivals = append(rivals, f)
		} else {
			best = append(best, f)
		}
	}
	for _, f := range slices.Concat(best, rivals) {
		if len(chosen) < mostFinalists {
			chosen = append(chosen, f.idea)
		} else {
			s.reject(f.idea, f.gainPercent, fmt.Sprintf("only screened, since %d others went first; ask again after a change", mostFinalists))
		}
	}
	return chosen
}

// confirm runs the finalists and the baseline on the whole span, under new seeds.
func (s *search) confirm(ctx context.Context, finalists []idea) error {
	var trials []trial
	again := func(base *change.Change, patches []Patch, runs []outcome, seeds int) []outcome {
		runs = slices.Concat(runs, make([]outcome, seeds))
		for n := range seeds {
			trials = append(trials, trial{fork: s.whole, base: base, patches: patches, seed: uint64(2 + n), into: &runs[len(runs)-seeds+n]})
		}
		return runs
	}
	if len(finalists) > 0 || firstRelease(s.today) {
		s.baseline = again(s.base, nil, s.baseline, confirmingSeeds)
	}
	after := make([][]outcome, len(finalists))
	for n, i := range finalists {
		after[n] = again(s.base, i.patches, nil, confirmingSeeds)
	}
	if err := s.lab.run(ctx, confirming, trials); err != nil {
		return err
	}
	judged := make([]judgedIdea, len(finalists))
	for n, i := range finalists {
		judged[n] = judgedIdea{i, yardstickFor(i.kind, s.price).judge(s.baseline, after[n], leastGain)}
	}
	slices.SortStableFunc(judged, func(a, b judgedIdea) int { return cmp.Compare(b.gain, a.gain) })
	if firstRelease(s.today) && s.unchanged != nil {
		// The others build on it, so it goes first.
		judged = slices.Insert(judged, 0, judgedIdea{upgrade(), yardstickFor(Upgrade, s.price).judge(s.unchanged, s.baseline, leastGain)})
	}
	s.advise(judged)
	return nil
}

type judgedIdea struct {
	idea
	verdict
}

// advise takes the best first, and suggests only one way to each end.
func (s *search) advise(judged []judgedIdea) {
	var advised []idea
	for _, j := range judged {
		if j.objection == "" && slices.ContainsFunc(advised, j.rivals) {
			j.objection = "a suggestion does the same better"
		}
		if j.objection != "" {
			s.reject(j.idea, j.gainPercent, j.objection)
			continue
		}
		if n := slices.IndexFunc(advised, j.undoes); n >= 0 {
			j.risk += fmt.Sprintf(" Its patch undoes that of suggestion %d: to have both, apply one and ask again.", n+1)
		}
		advised = append(advised, j.idea)
		s.Suggestions = append(s.Suggestions, Suggestion{
			Kind: j.kind, Title: j.fullTitle(), Why: j.why(s.baseline[0].of(j.pools()...)), Risk: j.risk + j.tradeOff(),
			Before: j.before, After: j.after, Gain: j.gain, GainPercent: j.gainPercent, Patches: j.patches,
		})
	}
}
