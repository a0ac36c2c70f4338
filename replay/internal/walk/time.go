package walk

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/model"
)

// Span is the times of a history's first and last entries.
type Span struct{ StartMs, EndMs int64 }

// Span reads only the ends of the log. Do not call it during a walk.
func (l *Log) Span() Span {
	if l.span != nil {
		return *l.span
	}
	l.span = &Span{}
	first, last := l.stints[0].reader.Reader, l.stints[len(l.stints)-1].reader.Reader
	first.SeekSeq(0)
	readTimes(first, func(ms int64) bool {
		l.span.StartMs = ms
		return ms == 0 // The snapshot of a new log is from before any time.
	})
	last.SeekSeq(math.MaxUint64)
	l.span.EndMs = l.span.StartMs
	readTimes(last, func(ms int64) bool {
		l.span.EndMs = max(l.span.EndMs, ms)
		return true
	})
	return *l.span
}

// readTimes passes over damage, which the walk reports.
func readTimes(reader *eventlog.Reader, more func(ms int64) bool) {
	for {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) || err == nil && !more(entry.TimeMs) {
			return
		}
	}
}

// Time reads a moment as a user writes it: 2026-03-01T03:12:00Z, "2026-03-01 03:12" or 03:12 (both
// UTC), +10m from the log's start, -10m or 10m before its end, "start" or "end".
func (l *Log) Time(text string) (ms int64, err error) {
	return parseTime(text, l.Span)
}

func parseTime(text string, span func() Span) (int64, error) {
	switch text {
	case "start":
		return span().StartMs, nil
	case "end":
		return span().EndMs, nil
	}
	if d, err := time.ParseDuration(text); err == nil {
		if strings.HasPrefix(text, "+") {
			return span().StartMs + d.Milliseconds(), nil
		}
		return span().EndMs - d.Abs().Milliseconds(), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t.UnixMilli(), nil
		}
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		if t, err := time.Parse(layout, text); err == nil {
			return span().timeOfDay(t.Sub(t.Truncate(24 * time.Hour)).Milliseconds()), nil
		}
	}
	return 0, fmt.Errorf("%q is not a time: write 2026-03-01T03:12:00Z, 03:12 (UTC), +10m from the log's start or -10m from its end", text)
}

// timeOfDay picks the last such time within the span or, if there is none, the nearest outside it.
func (s Span) timeOfDay(sinceMidnightMs int64) int64 {
	ms := s.EndMs - s.EndMs%model.Day + sinceMidnightMs
	if ms > s.EndMs {
		ms -= model.Day
	}
	if s.StartMs-ms > ms+model.Day-s.EndMs {
		ms += model.Day
	}
	return ms
}
