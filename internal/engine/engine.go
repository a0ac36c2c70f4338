// Package engine joins the intake, the step and the log. Engine is synchronous and has no clock, so
// the simulator drives it as it is; Loop drives it in real time.
package engine

import (
	"errors"
	"log/slog"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/kubeevents"
	"github.com/karp-sh/karp/internal/engine/poolcheck"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// passesPerStep bounds how long a step keeps the caller from bringing inputs.
const passesPerStep = 16

// Config describes the process that an engine runs in.
type Config struct {
	// Dir is the log's folder. Without one, no log is kept.
	Dir                   string
	Role                  pb.Epoch_Role
	Replica, Build, Cloud string
	Simulation            bool
	// Settings are the defaults if nil.
	Settings *pb.Settings
	// Absent holds the optional kinds that the cluster does not serve.
	Absent []pb.ObjectKind
	// NewEpochID gives random IDs if nil.
	NewEpochID func() uint64
	Retention  Retention
	// NoSync is for simulations: nothing is synced to disk, and no wake-up is asked for just to commit.
	NoSync bool
	// Disk is for simulations too. If set, it is asked before each write to the log, and its error is the write's.
	Disk func() error
	// Logger and Monitor may be nil.
	Logger  *slog.Logger
	Monitor Monitor

	// newPolicy gives the scheduler if nil.
	newPolicy func() policy
}

// Retention bounds the log. A zero field sets no bound.
type Retention struct {
	Bytes int64
	Age   time.Duration
}

// Monitor follows an engine, on the engine's goroutine.
type Monitor interface {
	// Event is called with each new event and the state before it.
	Event(before reducer.State, event *pb.Event)
	// TimePass is called before a pass is tried. The function that it returns is called if there was one.
	TimePass() func(*pb.Pass)
	// Committed gives the log's size, and how long the oldest event of a commit had waited.
	Committed(logBytes int64, waited time.Duration)
	// Fault is called when the reducer or the scheduler fails.
	Fault()
}

type noMonitor struct{}

func (noMonitor) Event(reducer.State, *pb.Event) {}
func (noMonitor) TimePass() func(*pb.Pass)       { return func(*pb.Pass) {} }
func (noMonitor) Committed(int64, time.Duration) {}
func (noMonitor) Fault()                         {}

// Result is what a step gave.
type Result struct {
	// Events are all those since the last step. They must not be changed.
	Events []*pb.Event
	// Intents were opened by this step. They are durable, unless the disk has failed.
	Intents    []*pb.Intent
	KubeEvents []kubeevents.Event
	// WakeMs is when to step again even without input, which may be at once. Zero means never.
	WakeMs int64
	// KubeEventsWakeMs is the same for Kubernetes Events that were put off. No decision depends on that step.
	KubeEventsWakeMs int64
}

// Engine owns the state and the log. It is not safe for concurrent use.
type Engine struct {
	config     Config
	log        *recorder
	history    history
	intake     *intake.Intake
	policy     policy
	step       *step.Step
	kubeEvents *kubeevents.Board
	// reviewer adds flaws of meaning to pools.
	reviewer poolcheck.Reviewer
	// nowMs never goes back.
	nowMs int64
	// restUntilMs keeps a scheduler that is due and gives no pass from making the caller spin.
	restUntilMs int64
	// fresh holds the events that no Result has held yet.
	fresh   []*pb.Event
	scratch []*pb.Event
	// faultyClasses holds the classes of the pods that the reducer failed on.
	faultyClasses map[uint64]bool
	// passingFaults counts the passes that failed, and worked on a second try.
	passingFaults int
	// failure is set once the engine cannot go on.
	failure error
}

// State returns the present state. A later step may change it, or replace it.
func (e *Engine) State() reducer.State { return e.step.State() }

// Kinds returns what must be listed and watched in this epoch.
func (e *Engine) Kinds() []pb.ObjectKind { return e.view().Epoch.Kinds }

func (e *Engine) view() *state.State { return state.Open(e.step.State()) }

// Step takes inputs, runs the passes that are then due, and commits what must not wait. The engine
// can only be closed after an error. A disk that fails is not an error.
func (e *Engine) Step(nowMs int64, inputs []intake.Input) (Result, error) {
	if e.failure != nil {
		return Result{}, e.failure
	}
	e.nowMs = max(e.nowMs, nowMs)
	if e.failure = e.advance(inputs); e.failure != nil {
		return Result{}, e.failure
	}
	reviewMs := e.reviewKubeEvents()
	result := Result{Events: e.fresh, KubeEvents: e.kubeEvents.Take(), WakeMs: e.wakeMs(), KubeEventsWakeMs: reviewMs}
	e.fresh = nil
	for _, event := range result.Events {
		if event.GetDecision() != nil {
			if intent := e.view().Intents.Get(event.Seq); intent != nil {
				result.Intents = append(result.Intents, intent)
			}
		}
		e.narrate(event)
	}
	return result, nil
}

func (e *Engine) advance(inputs []intake.Input) error {
	if err := e.retryLog(); err != nil {
		return err
	}
	if err := e.takeAll(inputs); err != nil {
		return err
	}
	if err := e.takeAll(e.reviewer.Stale(e.view())); err != nil {
		return err
	}
	if err := e.decide(); err != nil {
		return err
	}
	if e.step.CheckpointDue() {
		if err := e.step.Checkpoint(); err != nil {
			return err
		}
	}
	if e.history.outgrown(e.State()) {
		e.history.restart(reducer.Snapshot(e.State()))
	}
	if e.log.commitDue(e.nowMs) {
		return e.commit()
	}
	return nil
}

func (e *Engine) takeAll(inputs []intake.Input) error {
	for _, input := range inputs {
		if err := e.take(input); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) take(input intake.Input) error {
	before := e.view().Seq
	fault := step.Contain(func() error {
		e.scratch = e.intake.Take(e.scratch[:0], e.nowMs, e.reviewer.Review(input, e.view()))
		return e.step.Apply(e.nowMs, e.scratch...)
	})
	if fault != nil {
		return e.surviveInput(before, input, fault)
	}
	if seen, is := input.(intake.Observation); is && seen.VoidProtection && !seen.Removed {
		e.kubeEvents.VoidProtection(e.State(), e.nowMs, seen)
	}
	return nil
}

func (e *Engine) decide() error {
	for range passesPerStep {
		if due := e.policy.NextDue(e.State()); due == 0 || due > e.nowMs {
			return nil
		}
		var pass *pb.Pass
		before, timed := e.view().Seq, e.config.Monitor.TimePass()
		fault := step.Contain(func() (err error) {
			pass, err = e.step.Pass(e.nowMs)
			return err
		})
		if fault != nil {
			return e.survivePass(before, fault)
		}
		if pass == nil {
			e.restUntilMs = e.nowMs + model.Second
			return nil
		}
		timed(pass)
		// A sweep goes on slice after slice. New pods must get in between.
		if pass.Stage == pb.Pass_STAGE_DISRUPTION {
			return nil
		}
	}
	return nil
}

func (e *Engine) wakeMs() int64 {
	due := e.policy.NextDue(e.State())
	if due != 0 {
		due = max(due, e.restUntilMs)
	}
	return model.Earliest(due, e.log.wakeMs())
}

// emit hands on an event that is about to be applied.
func (e *Engine) emit(event *pb.Event) {
	e.history.tail = append(e.history.tail, event)
	e.fresh = append(e.fresh, event)
	e.log.add(event)
	e.kubeEvents.Observe(e.State(), event)
	e.config.Monitor.Event(e.State(), event)
}

// Flush commits every event so far. It returns ErrLogDown if the disk has failed.
func (e *Engine) Flush() error {
	if e.failure == nil {
		e.failure = e.commit()
	}
	if e.failure != nil {
		return e.failure
	}
	return e.log.failure
}

// Close ends the log with a checkpoint and a snapshot that any release starts on, and releases the folder.
func (e *Engine) Close() error {
	var err error
	if e.failure == nil && e.log.writer != nil {
		e.failure = e.step.Checkpoint()
		if err = e.Flush(); err == nil && !e.config.Simulation {
			e.log.startSegment(journal.Parting(reducer.Snapshot(e.State())), e.nowMs)
			err = e.log.failure
		}
	}
	e.failure = errClosed
	return errors.Join(err, e.log.close())
}

// Abandon stops as a crash would: what is not committed is lost.
func (e *Engine) Abandon() {
	e.failure = errClosed
	_ = e.log.close()
}

var errClosed = errors.New("the engine has stopped")
