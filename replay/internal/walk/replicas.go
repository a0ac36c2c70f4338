package walk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
)

// A stint is the part of the history that one log tells: from when its replica became leader until
// another did. The first also covers all that came before, and a lone log is one stint.
type stint struct {
	path            string
	reader          *journal.Reader
	fromSeq         uint64
	fromMs, untilMs int64
}

func (s stint) over(entry journal.Entry) bool {
	return max(entry.Event.GetTimeMs(), entry.Snapshot.GetTimeMs()) >= s.untilMs
}

func findStints(paths []string, readers []*journal.Reader) ([]stint, error) {
	if len(readers) == 1 {
		return []stint{{path: paths[0], reader: readers[0], untilMs: math.MaxInt64}}, nil
	}
	var stints []stint
	for i, reader := range readers {
		led, err := leaderships(stint{path: paths[i], reader: reader, untilMs: math.MaxInt64})
		if err != nil {
			return nil, fmt.Errorf("log %s: %w", paths[i], err)
		}
		stints = append(stints, led...)
	}
	if len(stints) == 0 {
		return nil, errors.New("none of these logs has a leader to follow: name one log")
	}
	slices.SortStableFunc(stints, func(a, b stint) int { return cmp.Compare(a.fromMs, b.fromMs) })
	stints = slices.CompactFunc(stints, func(a, b stint) bool { return a.reader == b.reader })
	stints[0].fromSeq, stints[0].fromMs = 0, 0
	for i := 1; i < len(stints); i++ {
		stints[i-1].untilMs = stints[i].fromMs
	}
	return stints, nil
}

// leaderships returns a copy of whole for each epoch in which its replica led. It decodes nothing else.
func leaderships(whole stint) (led []stint, err error) {
	whole.reader.SkipSnapshots = true
	defer func() { whole.reader.SkipSnapshots = false }()
	var last *pb.Epoch
	for {
		raw, err := whole.reader.Reader.Next()
		if _, damaged := errors.AsType[*eventlog.DamageError](err); damaged {
			continue // The walk reports it.
		}
		if errors.Is(err, io.EOF) {
			return led, nil
		}
		if err != nil {
			return nil, err
		}
		s := whole
		if s.fromSeq, s.fromMs = raw.Seq, raw.TimeMs; raw.Segment != nil {
			if s.fromSeq++; last != nil {
				continue
			}
		}
		epoch, err := journal.EpochOf(raw)
		if err != nil {
			return nil, fmt.Errorf("sequence %d: %w", raw.Seq, err)
		}
		if epoch.GetRole() == pb.Epoch_ROLE_LEADER {
			led = append(led, s)
		}
		last = cmp.Or(epoch, last)
	}
}
