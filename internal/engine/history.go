package engine

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/step"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const leastTailEvents = 8192

// history can rebuild a state that a fault has left half changed. It is in memory because there
// may be no log, or no disk that works.
type history struct {
	base *pb.Snapshot
	tail []*pb.Event
}

func (h *history) restart(base *pb.Snapshot) { h.base, h.tail = base, nil }

// outgrown keeps the tail smaller than the state, at the cost of a few objects copied per event.
func (h *history) outgrown(now reducer.State) bool {
	return len(h.tail) > max(leastTailEvents, step.Objects(now)/2)
}

// stateAt returns the state after an event, or nothing usable with an error.
func (h *history) stateAt(seq uint64) (rebuilt reducer.State, err error) {
	err = step.Contain(func() (err error) {
		if rebuilt, err = reducer.Restore(h.base); err != nil {
			return err
		}
		for _, event := range upTo(h.tail, seq) {
			if err := reducer.Apply(rebuilt, event); err != nil {
				return err
			}
		}
		return nil
	})
	return rebuilt, err
}

// upTo drops the events after a sequence number.
func upTo(events []*pb.Event, seq uint64) []*pb.Event {
	if i := slices.IndexFunc(events, func(event *pb.Event) bool { return event.Seq > seq }); i >= 0 {
		return events[:i]
	}
	return events
}
