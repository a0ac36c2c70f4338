package units

import (
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
)

// Span is the first and last times of a log, in Unix milliseconds.
type Span struct{ StartMs, EndMs int64 }

// ParseTime takes 2026-03-01T03:12:00Z, "2026-03-01 03:12" or 03:12 (both UTC), and -10m or 10m before the
// span's end. It asks for the span only if it needs it.
func ParseTime(text string, span func() Span) (ms int64, ok bool) {
	if d, err := time.ParseDuration(text); err == nil && !strings.HasPrefix(text, "+") {
		return span().EndMs - d.Abs().Milliseconds(), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t.UnixMilli(), true
		}
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		if t, err := time.Parse(layout, text); err == nil {
			return span().timeOfDay(t.Sub(t.Truncate(24 * time.Hour)).Milliseconds()), true
		}
	}
	return 0, false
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
