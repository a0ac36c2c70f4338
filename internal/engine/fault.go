package engine

import (
	"errors"
	"fmt"

	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// mostPassingFaults keeps a fault that no trial repeats from being tried for ever.
const mostPassingFaults = 10

// surviveInput undoes an input that made the reducer fail. An object is quarantined, since the next
// listing would bring it back; it stays in the state as it last was, if it was there.
func (e *Engine) surviveInput(before uint64, input intake.Input, fault error) error {
	if err := e.rollBack(before, fault); err != nil {
		return err
	}
	switch input := input.(type) {
	case intake.Observation:
		if input.Kind == pb.ObjectKind_OBJECT_KIND_CATALOG {
			return nil // The next one may be sound.
		}
		if !input.Removed {
			return e.quarantine(fault, e.blame(input))
		}
	case intake.Report:
		if !e.view().Intents.Has(input.Event.GetOutcome().GetIntent()) {
			return nil
		}
	}
	// A removal or an outcome cannot be done without.
	return e.startOver(before, fault)
}

// blame names an observed object or, for the second pod of a class, the whole class.
func (e *Engine) blame(o intake.Observation) suspect {
	q := &pb.Quarantine{Object: &pb.ObjectRef{Kind: o.Kind, Name: o.Name}, Uid: o.UID}
	if class := o.Template.GetId(); e.faultyClasses[class] {
		q.Template = class
	} else {
		e.faultyClasses[class] = true
	}
	return suspect{quarantines: []*pb.Quarantine{q}}
}

// survivePass undoes a pass that failed, and takes out of the state what made it fail.
func (e *Engine) survivePass(before uint64, fault error) error {
	if err := e.rollBack(before, fault); err != nil {
		return err
	}
	search := search{from: e.history.base, nowMs: e.nowMs, newPolicy: e.config.newPolicy}
	if !search.failsWithout(nil) {
		// The fault lay in the scheduler's cache, which is gone, or outside the scheduler.
		if e.passingFaults++; e.passingFaults > mostPassingFaults {
			return e.startOver(before, fault)
		}
		return nil
	}
	culprits := search.culprits(e.view())
	if culprits == nil {
		return e.startOver(before, fault)
	}
	return e.quarantine(fault, culprits...)
}

// reviewKubeEvents survives a fault with nothing undone: a review only reads the state, and no decision depends on it.
func (e *Engine) reviewKubeEvents() (againMs int64) {
	if fault := step.Contain(func() error {
		againMs = e.kubeEvents.Review(e.State(), e.nowMs)
		return nil
	}); fault != nil {
		e.reportBug(e.view().Seq, fault)
	}
	return againMs
}

func (e *Engine) reportBug(seq uint64, cause error) {
	var stack []byte
	if fault := (*step.Fault)(nil); errors.As(cause, &fault) {
		stack = fault.Stack
	}
	e.config.Monitor.Fault()
	e.config.Logger.Error("a bug in karp: please report it, with a capture of the log", "seq", seq, "cause", cause.Error(), "stack", string(stack))
}

// rollBack rebuilds the state as it was after an event, and forgets the later ones, none of which
// has been committed.
func (e *Engine) rollBack(seq uint64, cause error) error {
	e.reportBug(seq, cause)
	e.fresh, e.log.pending = upTo(e.fresh, seq), upTo(e.log.pending, seq)
	e.kubeEvents.Retract(seq)
	rebuilt, err := e.history.stateAt(seq)
	if err != nil {
		return e.startOver(seq, fmt.Errorf("%w; rebuilding the state: %w", cause, err))
	}
	e.resume(rebuilt)
	e.history.restart(reducer.Snapshot(rebuilt))
	e.intake.Rewind(e.history.base)
	return nil
}

// quarantine begins a segment, whose snapshot is then all that it takes to repeat the fault.
func (e *Engine) quarantine(fault error, culprits ...suspect) error {
	e.log.startSegment(e.history.base, e.nowMs)
	var events []*pb.Event
	for _, culprit := range culprits {
		for _, q := range culprit.quarantines {
			q.Failure = fault.Error()
			events = e.intake.Take(events, e.nowMs, intake.Report{Event: &pb.Event{Kind: &pb.Event_Quarantine{Quarantine: q}}})
		}
		for _, object := range culprit.objects {
			events = e.intake.Exclude(events, object)
		}
	}
	if err := step.Contain(func() error { return e.step.Apply(e.nowMs, events...) }); err != nil {
		e.log.pending = nil
		return e.startOver(e.history.base.Seq, err)
	}
	return e.commit()
}

// startOver is the last resort. It ends the log with an empty state, so that the next process does
// not recover the one that fails but lists the cluster afresh, and returns the error to exit with.
func (e *Engine) startOver(lastSound uint64, fault error) error {
	e.log.startSegment(blankAfter(lastSound+1, e.nowMs), e.nowMs)
	return fmt.Errorf("karp failed after event %d and cannot go on; a restart begins from an empty state: %w", lastSound, fault)
}
