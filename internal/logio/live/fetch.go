package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/logio/capture"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// Copy is captures that cover a span of time, in whole segments. It lasts until the next is fetched.
type Copy struct {
	Paths   []string
	StartMs int64
	// More is true if the log may reach further back.
	More bool
}

// Whose says which replicas' logs a question needs.
type Whose int

const (
	// Leaders are those that led within the span, whose logs read as one history.
	Leaders Whose = iota
	// One is the log of the present leader, or of a replica that answers in its place.
	One
	// All are the standbys' too.
	All
)

// Newest is the leader's newest segment, straight after Open or Refresh.
func (l *Log) Newest() Copy { return copyOf([]*part{l.sources[0].held}, l.nowMs) }

// Fetch copies what it does not hold of a span. A replica that fails is left out, with a note.
func (l *Log) Fetch(ctx context.Context, span capture.Span, whose Whose) (Copy, error) {
	var parts []*part
	left := span
	for _, s := range l.sources {
		p := l.partOf(ctx, s, left)
		if p == nil {
			continue
		}
		if parts = append(parts, p); whose == One {
			break
		}
		if whose == Leaders && s.decides() && p.reached(s.epoch) {
			// From then on, the others only stood by.
			if p.epochMs <= span.FromMs {
				break
			}
			// Another shadow's log is read in place of this one, not before it, so it is needed to the end.
			if s.epoch.Role == pb.Epoch_ROLE_LEADER {
				left.ToMs = min(cmp.Or(span.ToMs, never), p.epochMs)
			}
		}
	}
	if err := cmp.Or(ctx.Err(), noAnswer(l.sources)); err != nil {
		return Copy{}, err
	}
	if len(parts) == 0 {
		return Copy{}, fmt.Errorf("karp's log holds nothing up to %s", describe.Time(span.ToMs))
	}
	if whose == Leaders {
		parts = leading(parts)
	}
	return copyOf(parts, span.FromMs), nil
}

// partOf is nil if the replica is down, or has nothing of the span.
func (l *Log) partOf(ctx context.Context, s *source, span capture.Span) *part {
	if s.down != nil {
		return nil
	}
	if s.held != nil && s.held.covers(span) {
		return s.held
	}
	switch err := l.download(ctx, s, spanFlags(span), span, l.Progress); {
	case err == nil:
		return s.held
	case ctx.Err() == nil && !errors.Is(err, errNothingThen):
		s.down = err
		l.noteDown(s)
	}
	return nil
}

// leading keeps the parts that have a leader. Shadows and standbys all saw the same, so of them it keeps the longest.
func leading(parts []*part) []*part {
	if led := slices.DeleteFunc(slices.Clone(parts), func(p *part) bool { return !p.led }); len(led) > 0 {
		return led
	}
	return []*part{slices.MinFunc(parts, func(a, b *part) int { return cmp.Compare(a.startMs, b.startMs) })}
}

func copyOf(parts []*part, fromMs int64) Copy {
	c := Copy{StartMs: never}
	for _, p := range parts {
		c.Paths, c.StartMs = append(c.Paths, p.path), min(c.StartMs, p.startMs)
		c.More = c.More || !p.first && p.startMs <= fromMs
	}
	return c
}
