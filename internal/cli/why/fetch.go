package why

import (
	"context"
	"slices"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/logio/capture"
	"github.com/karp-sh/karp/internal/logio/live"
)

// marginMs allows for the API server's clock, which dates objects, and for the decision that led to a claim.
const marginMs = 2 * model.Minute

// searchesMs are how far back a pod or a node is looked for, in turn. Most are in the newest segment.
var searchesMs = []int64{0, model.Hour, 4 * model.Hour}

// manyPods is the size of a cluster in which a workload's day takes seconds to read.
const manyPods = 10_000

// Reach is the furthest that a story goes back in a cluster of some size, unless the user asks for more.
func (s Subject) Reach(pods int) time.Duration {
	if manyLives := s.Kind == Namespace || s.Kind != Pod && slices.Contains(namespaced, s.Kind); manyLives && pods > manyPods {
		return 6 * time.Hour
	}
	return 24 * time.Hour
}

// Fetch copies as much of a span as a story needs: for a pod or a node, the time since it was made. The
// copy's More is false if it has the story from its beginning.
func Fetch(ctx context.Context, log *live.Log, s Subject, span capture.Span) (live.Copy, error) {
	if s.Kind == Decision {
		return log.Fetch(ctx, span, live.One) // Each log has its own sequence numbers.
	}
	if span.ToMs == 0 || s.Kind != Pod && s.Kind != Node && s.Kind != Claim {
		return log.Fetch(ctx, span, live.Leaders)
	}
	since := func(ms int64) (live.Copy, error) {
		return log.Fetch(ctx, capture.Span{FromMs: max(ms, span.FromMs), ToMs: span.ToMs}, live.Leaders)
	}
	for _, backMs := range searchesMs {
		recent, err := since(span.ToMs - backMs)
		if err != nil || !recent.More {
			return recent, err
		}
		bornMs, err := birth(ctx, recent.Paths, s, span.ToMs)
		if err != nil {
			return recent, err
		}
		if bornMs != 0 {
			story, err := since(min(bornMs, span.ToMs) - marginMs)
			story.More = story.More && story.StartMs > bornMs
			return story, err
		}
	}
	return since(span.FromMs)
}
