package capture

import (
	"errors"
	"fmt"
	"time"

	"github.com/karp-sh/karp/internal/text/units"
)

// ParseSpan reads the ends of a span. Each is empty, or as units.Parse takes it in a log that ends now.
func ParseSpan(since, until string, now time.Time) (span Span, err error) {
	if span.FromMs, err = parseTime(since, now); err != nil {
		return Span{}, err
	}
	if span.ToMs, err = parseTime(until, now); err != nil {
		return Span{}, err
	}
	if span.ToMs != 0 && span.ToMs < span.FromMs {
		return Span{}, errors.New("the span of time ends before it begins")
	}
	return span, nil
}

func parseTime(text string, now time.Time) (int64, error) {
	if text == "" {
		return 0, nil
	}
	ms, ok := units.ParseTime(text, func() units.Span { return units.Span{EndMs: now.UnixMilli()} })
	if !ok {
		return 0, fmt.Errorf("%q is not a time: write 2026-03-01T03:12:00Z, 03:12 (UTC), or how long ago, such as 2h", text)
	}
	return ms, nil
}
