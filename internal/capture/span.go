package capture

import (
	"errors"
	"fmt"
	"time"
)

// ParseSpan reads the ends of a span. Each is empty, a time in RFC 3339, or a duration before now.
func ParseSpan(from, to string, now time.Time) (span Span, err error) {
	if span.FromMs, err = parseTime(from, now); err != nil {
		return Span{}, err
	}
	if span.ToMs, err = parseTime(to, now); err != nil {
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
	if ago, err := time.ParseDuration(text); err == nil {
		return now.Add(-ago.Abs()).UnixMilli(), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, fmt.Errorf("%q is neither a time such as 2026-01-31T03:00:00Z nor a duration such as 2h", text)
	}
	return at.UnixMilli(), nil
}
