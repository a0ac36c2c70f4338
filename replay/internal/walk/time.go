package walk

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/units"
)

// Span is the times of a history's first and last entries.
type Span = units.Span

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

// Time reads what units.Parse does, and also +10m from the log's start, "start" and "end". It tells
// OnPastEnd of a time that the log does not reach.
func (l *Log) Time(text string) (ms int64, err error) {
	ms, err = l.parseTime(text)
	if err == nil && l.OnPastEnd != nil && ms >= l.Span().EndMs+model.Second {
		l.OnPastEnd(fmt.Sprintf("the log ends at %s, which is %s before %s, and holds nothing of the time since",
			describe.Time(l.Span().EndMs), describe.Duration(ms-l.Span().EndMs), describe.Time(ms)))
	}
	return ms, err
}

func (l *Log) parseTime(text string) (ms int64, err error) {
	switch d, err := time.ParseDuration(text); {
	case text == "start":
		return l.Span().StartMs, nil
	case text == "end":
		return l.Span().EndMs, nil
	case err == nil && strings.HasPrefix(text, "+"):
		return l.Span().StartMs + d.Milliseconds(), nil
	}
	if ms, ok := units.ParseTime(text, l.Span); ok {
		return ms, nil
	}
	return 0, fmt.Errorf("%q is not a time: write 2026-03-01T03:12:00Z, 03:12 (UTC), +10m from the log's start or -10m from its end", text)
}
