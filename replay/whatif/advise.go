package whatif

import (
	"context"

	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/advise"
	"github.com/karp-sh/karp/replay/internal/walk"
)

type (
	// Advice is an estimate of which changes would have helped, best first.
	Advice = advise.Advice
	// Suggestion is one of them, with its effect, its risk and its patches.
	Suggestion = advise.Suggestion
	// AdviceFigures are what a span of time came to.
	AdviceFigures = advise.Figures
)

// AdviceOptions say what to advise on. The zero value asks about the whole log.
type AdviceOptions struct {
	// Since and Until are as in a Question.
	Since, Until string
	// EvictionPrice is the dollars that an eviction counts for in the ranking. Empty means karp's default.
	EvictionPrice string
	// Skip has kinds of change not to try, such as "spot".
	Skip []string
}

// Advise forks a log as Fork does, tries the changes that it gives reason for, and ranks those that help.
func Advise(ctx context.Context, source replay.Source, options AdviceOptions) (*Advice, error) {
	question := Question{Since: options.Since, Until: options.Until}
	log, _, span, err := question.open(source)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	request := advise.Request{Log: log, Span: span, EvictionPrice: options.EvictionPrice, Count: adviceFigures, Progress: source.Progress}
	for _, kind := range options.Skip {
		request.Skip = append(request.Skip, advise.Kind(kind))
	}
	advice, err := advise.Search(ctx, request)
	if err == nil {
		advice.Assumptions = append(advice.Assumptions, question.cutNotes(log)...)
	}
	return advice, err
}

func adviceFigures(ctx context.Context, log *walk.Log, span walk.Span) (AdviceFigures, error) {
	f, err := measure(ctx, log, span)
	return AdviceFigures{Cost: f.Cost, Evictions: f.Evictions, Launches: f.Launches, WaitSeconds: f.WaitSeconds, FailedPods: f.FailedPods}, err
}
