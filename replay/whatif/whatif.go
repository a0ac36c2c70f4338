// Package whatif asks what a change does to a recorded cluster. Preview estimates what it will do from the
// log's end on, and Fork what it would have done. Diff answers that exactly, but one pass at a time.
package whatif

import (
	"cmp"
	"fmt"
	"io"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/change"
	"github.com/karp-sh/karp/replay/internal/walk"
)

const shadowNote = "karp only watched this cluster, so every simulation is of karp in Karpenter's place, the one without the change too"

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
		return span, fmt.Errorf("those times hold nothing of the log, which runs from %s to %s; preview looks past its end", describe.Time(whole.StartMs), describe.Time(whole.EndMs))
	}
	return span, nil
}

// cutNotes says so if the span is shorter than the question's.
func (q Question) cutNotes(log *walk.Log) (notes []string) {
	log.OnPastEnd = func(note string) { notes = append(notes, note+": this stops there, and preview looks past it") }
	_, _ = log.Time(cmp.Or(q.Until, "end")) // open has read both times.
	if sinceMs, _ := log.Time(cmp.Or(q.Since, "start")); sinceMs+model.Second <= log.Span().StartMs {
		notes = append(notes, fmt.Sprintf("the log begins at %s, after %s: this begins there", describe.Time(log.Span().StartMs), describe.Time(sinceMs)))
	}
	return notes
}

// driftNotes counts the nodes that a change would drift in a state. Laid over the past it may cost nothing, since
// those nodes would never have been launched.
func driftNotes(s *state.State, c *change.Change) (drifted int, notes []string, err error) {
	drifts, err := c.Drifts(s)
	var nodes int
	var causes []*pb.Reason
	for _, h := range s.Hosts.All() {
		if h.Claim.GetProviderId() == "" || h.Deleting() {
			continue
		}
		if nodes++; drifts[h.Claim.Name].Caused() {
			drifted, causes = drifted+1, model.AddCauses(causes, 3, drifts[h.Claim.Name].After...)
		}
	}
	if drifted > 0 {
		notes = []string{fmt.Sprintf("applied at the end of this time, the change would drift and so replace %d of %s (%s); preview tells what that takes",
			drifted, describe.Count(nodes, "node"), describe.Reasons(causes))}
	}
	return drifted, notes, err
}
