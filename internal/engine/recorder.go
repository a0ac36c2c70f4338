package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const (
	// Observations wait for their batch until it is this old or this large.
	commitDelayMs = model.Second
	commitEvents  = 5000

	firstRetryMs  = 5 * model.Second
	latestRetryMs = model.Minute

	// pinnedMs is how much of the log, before and after an incident, is kept longer than the rest.
	pinnedMs = model.Hour
)

// ErrLogDown means that an input was applied but could not be written.
var ErrLogDown = errors.New("the log cannot be written")

// recorder batches events into the log, and knows whether the disk works.
type recorder struct {
	// writer is nil if no log is kept.
	writer *journal.Writer
	noWake bool
	disk   func() error

	pending []*pb.Event
	// urgent is set if a pending event must not wait, and incident if the log around it is worth keeping.
	urgent, incident bool

	// failure wraps ErrLogDown, and is set until the log is written again.
	failure  error
	failures int32
	retryMs  int64
}

func (r *recorder) add(event *pb.Event) {
	if r.writer == nil {
		return
	}
	switch kind := event.Kind.(type) {
	case *pb.Event_Decision:
		r.urgent, r.incident = true, r.incident || kind.Decision.GetTakeMeasure() != nil
	case *pb.Event_Proposal:
		r.incident = r.incident || kind.Proposal.GetTakeMeasure() != nil
	case *pb.Event_Quarantine:
		r.urgent, r.incident = true, true
	case *pb.Event_Interruption:
		r.urgent = true
	}
	if r.failure == nil {
		r.pending = append(r.pending, event)
	}
}

func (r *recorder) commitDue(nowMs int64) bool {
	return len(r.pending) > 0 && (r.urgent || len(r.pending) >= commitEvents || nowMs >= r.pending[0].TimeMs+commitDelayMs)
}

func (r *recorder) wakeMs() int64 {
	switch {
	case r.failure != nil:
		return r.retryMs
	case len(r.pending) > 0 && !r.noWake:
		return r.pending[0].TimeMs + commitDelayMs
	default:
		return 0
	}
}

func (r *recorder) write(nowMs int64) {
	if len(r.pending) > 0 {
		r.try(nowMs, func() error { return r.writer.Append(r.pending) })
	}
	r.pending, r.urgent = nil, false
}

// startSegment commits what is pending and begins a segment, unless the disk has failed.
func (r *recorder) startSegment(snapshot *pb.Snapshot, nowMs int64) {
	if r.write(nowMs); r.writer != nil && r.failure == nil {
		if snapshot.Seq == 0 {
			snapshot.TimeMs = nowMs // Or a new log's first segment would look decades old.
		}
		snapshot.Versions = ownVersions()
		r.try(nowMs, func() error { return r.writer.StartSegment(snapshot) })
	}
}

func (r *recorder) try(nowMs int64, write func() error) {
	err := r.disk()
	if err == nil {
		err = write()
	}
	if err != nil {
		r.failure = fmt.Errorf("%w: %w", ErrLogDown, err)
		r.retryMs = nowMs + model.Doubling(firstRetryMs, r.failures, latestRetryMs)
		r.failures++
	}
}

func (r *recorder) close() error {
	if r.writer == nil {
		return nil
	}
	return r.writer.Close()
}

// commit writes what is pending, and begins a new segment if one is due. If the disk fails it tells
// the state, which suspends voluntary disruption.
func (e *Engine) commit() error {
	r := e.log
	if len(r.pending) > 0 {
		waited := time.Duration(e.nowMs-r.pending[0].TimeMs) * time.Millisecond
		if r.write(e.nowMs); r.failure == nil {
			r.failures = 0
			e.keepHouse()
			e.config.Monitor.Committed(r.writer.Size(), waited)
		}
	}
	if r.failure == nil || e.view().Memory.LogDown {
		return nil
	}
	return e.applyHealth(&pb.LogHealth{Error: strings.ToValidUTF8(r.failure.Error(), "\uFFFD")})
}

func (e *Engine) keepHouse() {
	r := e.log
	if r.incident {
		r.incident = false
		if err := r.writer.Pin(e.nowMs-pinnedMs, e.nowMs+pinnedMs); err != nil {
			e.config.Logger.Warn("the log around an incident could not be pinned", "cause", err)
		}
	}
	if r.writer.SegmentDue() {
		e.history.restart(reducer.Snapshot(e.State()))
		r.startSegment(e.history.base, e.nowMs)
	}
}

// retryLog tries a failed disk again, with a new segment that declares the gap.
func (e *Engine) retryLog() error {
	r := e.log
	if r.failure == nil || e.nowMs < r.retryMs {
		return nil
	}
	lastKept, _ := r.writer.Last()
	health := &pb.LogHealth{Recovered: true, Error: strings.ToValidUTF8(r.failure.Error(), "\uFFFD"), FirstLost: lastKept + 1, LastLost: e.view().Seq}
	r.failure = nil
	if r.startSegment(reducer.Snapshot(e.State()), e.nowMs); r.failure != nil {
		return nil
	}
	if err := e.applyHealth(health); err != nil {
		return err
	}
	return e.commit()
}

func (e *Engine) applyHealth(health *pb.LogHealth) error {
	return e.step.Apply(e.nowMs, &pb.Event{Kind: &pb.Event_LogHealth{LogHealth: health}})
}
