package live

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/logio/capture"
	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/text/units"
)

// present is the user's clock, unless that cannot be right beside the time of the replica's last event.
func present(lastEventMs, clockMs int64) int64 {
	if clockMs < lastEventMs || clockMs > lastEventMs+journal.QuietMs {
		return lastEventMs
	}
	return clockMs
}

// NowMs is the moment of the last Refresh.
func (l *Log) NowMs() int64 { return l.nowMs }

// Now is the same as a Range takes it.
func (l *Log) Now() string { return exactly(l.nowMs) }

// Range is two times as karp-replay takes them. Either may be empty.
type Range struct{ Since, Until string }

// Resolve returns the span to fetch for a range, which is reach long if the range has no start. It also
// rewrites the range so that it means the same in a copy of that span, which ends elsewhere than the log.
func (l *Log) Resolve(r Range, reach time.Duration) (Range, capture.Span, error) {
	var span capture.Span
	var sinceErr, untilErr error
	r.Since, span.FromMs, sinceErr = l.resolve(r.Since)
	r.Until, span.ToMs, untilErr = l.resolve(r.Until)
	switch {
	case sinceErr != nil || untilErr != nil:
		return r, span, cmp.Or(sinceErr, untilErr)
	case r.Until != "" && span.ToMs == 0:
		span.FromMs = 0
	case r.Since == "":
		span.FromMs = max(0, min(cmp.Or(span.ToMs, never), l.nowMs)-reach.Milliseconds())
	case span.ToMs != 0 && span.ToMs < span.FromMs:
		return r, span, errors.New("the span of time ends before it begins")
	}
	return r, span, nil
}

// resolve gives zero for a time that counts from the log's start, which only a copy from there can tell.
func (l *Log) resolve(text string) (absolute string, ms int64, err error) {
	if _, err := time.ParseDuration(text); text == "" || text == "start" || err == nil && strings.HasPrefix(text, "+") {
		return text, 0, nil
	}
	ms, ok := l.nowMs, true
	if text != "end" {
		ms, ok = units.ParseTime(text, func() units.Span { return units.Span{EndMs: l.nowMs} })
	}
	if !ok {
		return "", 0, fmt.Errorf("%q is not a time: write 2026-03-01T03:12:00Z, 03:12 (UTC), how long ago, such as 10m, or start", text)
	}
	return exactly(ms), max(ms, 1), nil
}
