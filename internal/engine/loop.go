package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/kubeevents"
	"github.com/karp-sh/karp/internal/logio/capture"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const (
	// queueLength bounds the requests that wait, and a step takes about as many inputs.
	queueLength = 4096
	// maxWaiting bounds the inputs that wait, and so their memory. A larger request waits alone.
	maxWaiting = 4 * queueLength
	// stuckAfter is far more than any step takes, the search for a fault's cause included.
	stuckAfter = 3 * time.Minute
	// longestSleep bounds how late a deadline is if the wall clock jumps, which a timer does not see.
	longestSleep = time.Minute
	// captureFlushWait is short, because a stuck engine is a reason to want a capture.
	captureFlushWait = 2 * time.Second
)

// LoopConfig connects a loop to the process. Any field may be nil.
type LoopConfig struct {
	Now func() time.Time
	// Intents and Notices are called on the loop's goroutine, and must not block.
	Intents    func([]*pb.Intent)
	KubeEvents func([]kubeevents.Event)
}

// Loop runs an engine in real time, on one goroutine. Its methods are safe for concurrent use.
type Loop struct {
	engine *Engine
	config LoopConfig
	clock  clock
	queue  chan request
	// alive ends when the loop has stopped.
	alive context.Context
	stop  context.CancelFunc
	// waiting holds the weight of the requests in the queue.
	waiting *semaphore.Weighted
	// busySince is nil while the loop waits for work.
	busySince atomic.Pointer[time.Time]
	synced    atomic.Bool
}

// A request brings inputs, or work to do on the loop's goroutine once they have been applied.
type request struct {
	inputs []intake.Input
	then   func()
}

func (r request) weight() int64 { return int64(min(len(r.inputs), maxWaiting)) }

// NewLoop returns a loop that owns an engine.
func NewLoop(engine *Engine, config LoopConfig) *Loop {
	if config.Now == nil {
		config.Now = time.Now
	}
	alive, stop := context.WithCancel(context.Background())
	return &Loop{
		engine: engine, config: config, clock: clock{now: config.Now, lastMs: engine.nowMs},
		queue: make(chan request, queueLength), alive: alive, stop: stop, waiting: semaphore.NewWeighted(maxWaiting),
	}
}

// Run serves until the context ends or the engine fails, and closes the engine.
func (l *Loop) Run(ctx context.Context) error {
	defer l.stop()
	stopCapture := l.serveCapture()
	err := l.serve(ctx)
	stopCapture() // Before the folder is unlocked, since the next process makes a socket of the same name.
	return errors.Join(err, l.engine.Close())
}

func (l *Loop) serve(ctx context.Context) error {
	wake := time.NewTimer(0)
	defer wake.Stop()
	for ctx.Err() == nil {
		var batch request
		select {
		case <-ctx.Done():
			return nil
		case batch = <-l.queue:
			l.waiting.Release(batch.weight())
		case <-wake.C:
		}
		began := l.config.Now()
		l.busySince.Store(&began)
		wakeMs, err := l.serveBatch(l.gather(batch))
		if err != nil {
			return err
		}
		if wake.Stop(); wakeMs != 0 {
			wake.Reset(min(time.Duration(wakeMs-l.clock.nowMs())*time.Millisecond, longestSleep))
		}
		l.busySince.Store(nil)
	}
	return nil
}

// gather adds to a batch the requests that wait, up to the first that has work to do.
func (l *Loop) gather(batch request) request {
	for batch.then == nil && len(batch.inputs) < queueLength {
		select {
		case next := <-l.queue:
			l.waiting.Release(next.weight())
			batch.inputs, batch.then = append(batch.inputs, next.inputs...), next.then
		default:
			return batch
		}
	}
	return batch
}

func (l *Loop) serveBatch(batch request) (wakeMs int64, err error) {
	result, err := l.engine.Step(l.clock.nowMs(), batch.inputs)
	if err != nil {
		return 0, err
	}
	if len(result.Intents) > 0 && l.config.Intents != nil {
		l.config.Intents(result.Intents)
	}
	if len(result.KubeEvents) > 0 && l.config.KubeEvents != nil {
		l.config.KubeEvents(result.KubeEvents)
	}
	l.synced.Store(l.engine.view().Synced())
	if batch.then == nil {
		return model.Earliest(result.WakeMs, result.KubeEventsWakeMs), nil
	}
	batch.then()
	// The work may have added events, or made the engine fail.
	return l.serveBatch(request{})
}

// Submit queues inputs in order. It blocks while the queue is full.
func (l *Loop) Submit(ctx context.Context, inputs ...intake.Input) error {
	return l.enqueue(ctx, request{inputs: slices.Clone(inputs)})
}

// SubmitDurable returns once the inputs are on disk. With ErrLogDown they were applied all the same.
func (l *Loop) SubmitDurable(ctx context.Context, inputs ...intake.Input) error {
	return l.call(ctx, inputs, l.engine.Flush)
}

// Lead turns a standby into the leader. Every kind must then be listed again.
func (l *Loop) Lead(ctx context.Context) error {
	return l.call(ctx, nil, func() error { return l.engine.Lead(l.clock.nowMs()) })
}

// Inspect calls read on the loop's goroutine, after the inputs submitted so far. Read must be quick
// and keep nothing that the engine changes. If Inspect fails, read may be running or run later.
func (l *Loop) Inspect(ctx context.Context, read func(reducer.State)) error {
	return l.call(ctx, nil, func() error {
		if ctx.Err() == nil {
			read(l.engine.State())
			return nil
		}
		return ctx.Err()
	})
}

func (l *Loop) enqueue(ctx context.Context, r request) error {
	if l.alive.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.alive, func() { cancel(errClosed) })()
	if l.waiting.Acquire(ctx, r.weight()) != nil {
		return context.Cause(ctx)
	}
	select {
	case l.queue <- r:
		return nil
	case <-ctx.Done():
		l.waiting.Release(r.weight())
		return context.Cause(ctx)
	}
}

func (l *Loop) call(ctx context.Context, inputs []intake.Input, work func() error) error {
	done := make(chan error, 1)
	if err := l.enqueue(ctx, request{slices.Clone(inputs), func() { done <- work() }}); err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-l.alive.Done():
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Live returns an error if the engine has stopped, or has been on one step for minutes.
func (l *Loop) Live() error {
	if l.alive.Err() != nil {
		return errClosed
	}
	if since := l.busySince.Load(); since != nil {
		if busy := l.config.Now().Sub(*since); busy > stuckAfter {
			return fmt.Errorf("the engine has been on one step for %s", busy.Round(time.Second))
		}
	}
	return nil
}

// Ready returns an error unless the engine is live and has seen all of the cluster and the cloud.
func (l *Loop) Ready() error {
	if err := l.Live(); err != nil || l.synced.Load() {
		return err
	}
	return errors.New("the cluster and the cloud have not been listed in full")
}

// serveCapture does without a socket rather than keep karp from running.
func (l *Loop) serveCapture() (stop func()) {
	writer := l.engine.log.writer
	if writer == nil {
		return func() {}
	}
	stop, err := capture.Serve(l.engine.config.Dir, func(ctx context.Context, out io.Writer, span capture.Span) error {
		ctx, cancel := context.WithTimeout(ctx, captureFlushWait)
		defer cancel()
		_ = l.SubmitDurable(ctx) // What is on disk is worth having in any case.
		return writer.Capture(out, span.FromMs, span.ToMs)
	})
	if err != nil {
		l.engine.config.Logger.Warn("karp capture will not work", "cause", err)
		return func() {}
	}
	return stop
}
