// Package whatif asks what a change would have done to a recorded cluster. Diff answers exactly, one
// pass at a time. Fork follows the consequences in the simulator, and so gives an estimate.
package whatif

import (
	"cmp"
	"fmt"
	"io"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/change"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Question is a change, and the part of a log to try it on.
type Question struct {
	// Manifests are files or folders, or "-" for Stdin. Their objects replace those of the same name.
	Manifests []string
	Stdin     io.Reader
	// Settings are by the names of karp's flags, variables or feature gates.
	Settings map[string]string
	// Since and Until are times as karp-replay's flags take them. Empty means the log's start and end.
	Since, Until string
}

// open returns the log, which the caller closes, with the question read and checked.
func (q Question) open(source replay.Source) (*walk.Log, *change.Change, walk.Span, error) {
	changed, err := change.Read(q.Manifests, q.Stdin, q.Settings)
	if err != nil {
		return nil, nil, walk.Span{}, err
	}
	log, err := walk.Open(source.Paths...)
	if err != nil {
		return nil, nil, walk.Span{}, err
	}
	span, err := q.span(log)
	if err != nil {
		log.Close()
		return nil, nil, span, err
	}
	return log, changed, span, nil
}

func (q Question) span(log *walk.Log) (span walk.Span, err error) {
	if span.StartMs, err = log.Time(cmp.Or(q.Since, "start")); err != nil {
		return span, err
	}
	if span.EndMs, err = log.Time(cmp.Or(q.Until, "end")); err != nil {
		return span, err
	}
	whole := log.Span()
	if span.StartMs, span.EndMs = max(span.StartMs, whole.StartMs), min(span.EndMs, whole.EndMs); span.StartMs > span.EndMs {
		return span, fmt.Errorf("those times hold nothing of the log, which runs from %s to %s", describe.Time(whole.StartMs), describe.Time(whole.EndMs))
	}
	return span, nil
}
