// Package step is the pure step that run, simulate, plan and replay share: it numbers events,
// applies them, and runs the passes that are due.
package step

import (
	"fmt"
	"runtime/debug"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// A hash costs about as much as applying one event for each object, and the catalog counts for
// some thousands. These keep checkpoints to a small share of the work.
const (
	checkpointEventsPerObject = 8
	leastCheckpointEvents     = 20_000
)

// Decider is the scheduler, or what replay puts in its place.
type Decider interface {
	// Decide returns one due pass and its decisions, or nil.
	Decide(on reducer.State, nowMs int64) (*pb.Pass, []*pb.Decision)
}

// Fault is an error or a panic in the reducer or the scheduler. The state cannot be used after it.
type Fault struct {
	Cause string
	// Stack is set for a panic.
	Stack []byte

	err error
}

func (f *Fault) Error() string { return f.Cause }

func (f *Fault) Unwrap() error { return f.err }

// Contain runs work and returns its error or panic as a *Fault.
func Contain(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Fault{Cause: fmt.Sprint("panic: ", cause), Stack: debug.Stack()}
		}
	}()
	if err := work(); err != nil {
		return &Fault{Cause: err.Error(), err: err}
	}
	return nil
}

// Step advances one state.
type Step struct {
	state         reducer.State
	decider       Decider
	emit          func(*pb.Event)
	checkpointSeq uint64
}

// New returns a step that goes on from a state. Unless it is nil, emit gets each event, numbered,
// just before it is applied.
func New(from reducer.State, decider Decider, emit func(*pb.Event)) *Step {
	return &Step{state: from, decider: decider, emit: emit, checkpointSeq: state.Open(from).Seq}
}

// State returns the state, which later calls change.
func (s *Step) State() reducer.State { return s.state }

// Apply numbers events and applies them. A time earlier than the state's counts as the state's.
func (s *Step) Apply(nowMs int64, events ...*pb.Event) error {
	now := state.Open(s.state)
	for _, event := range events {
		event.Seq, event.TimeMs = now.Seq+1, max(nowMs, now.NowMs)
		if s.emit != nil {
			s.emit(event)
		}
		if err := reducer.Apply(s.state, event); err != nil {
			return err
		}
	}
	return nil
}

// Pass runs one pass that is due and applies it with its decisions. It returns nil if none is due.
func (s *Step) Pass(nowMs int64) (*pb.Pass, error) {
	events := Decide(s.state, s.decider, nowMs)
	if events == nil {
		return nil, nil
	}
	return events[0].GetPass(), s.Apply(nowMs, events...)
}

// CheckpointDue reports whether enough has happened, for a state of this size, since the last checkpoint.
func (s *Step) CheckpointDue() bool {
	since := state.Open(s.state).Seq - s.checkpointSeq
	return since >= max(leastCheckpointEvents, checkpointEventsPerObject*uint64(Objects(s.state)))
}

// Checkpoint logs the state's hash.
func (s *Step) Checkpoint() error {
	s.checkpointSeq = state.Open(s.state).Seq + 1
	return s.Apply(0, &pb.Event{Kind: &pb.Event_Checkpoint{Checkpoint: &pb.Checkpoint{StateHash: reducer.Hash(s.state)}}})
}

// Objects counts the kinds of objects that grow with a cluster.
func Objects(in reducer.State) int {
	s := state.Open(in)
	return s.Pods.Len() + s.PodClasses.Len() + s.Hosts.Len() + s.Instances.Len() + s.VolumeClaims.Len() + s.Volumes.Len()
}

// Decide returns the events that a due pass would add to a state: the Pass, and then its decisions
// or proposals. It applies none of them, and returns nil if no pass is due.
func Decide(on reducer.State, decider Decider, nowMs int64) []*pb.Event {
	now := state.Open(on)
	nowMs = max(nowMs, now.NowMs)
	pass, decisions := decider.Decide(on, nowMs)
	if pass == nil {
		return nil
	}
	events := make([]*pb.Event, 0, 1+len(decisions))
	events = append(events, &pb.Event{Seq: now.Seq + 1, TimeMs: nowMs, Kind: &pb.Event_Pass{Pass: pass}})
	for i, decision := range decisions {
		event := &pb.Event{Seq: now.Seq + 2 + uint64(i), TimeMs: nowMs, Kind: &pb.Event_Decision{Decision: decision}}
		if now.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW && !isNote(decision) {
			event.Kind = &pb.Event_Proposal{Proposal: decision}
		}
		events = append(events, event)
	}
	return events
}

// isNote is true of decisions that only record reasons, or correct karp's own books. A shadow keeps them, so as not to repeat them.
func isNote(d *pb.Decision) bool {
	return d.GetRefuse() != nil || d.GetKeep() != nil || d.GetWarn() != nil || d.GetRelease() != nil ||
		d.GetShortfall() != nil || state.ForBuffers(d.GetReserve().GetCounts())
}
