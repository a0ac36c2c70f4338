// Package reducer builds karp's state from events. It is pure: the same events give the same state
// on any machine, whether they are applied from the start or from a snapshot.
package reducer

import (
	"errors"
	"fmt"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// Version rises whenever the same events would give another state.
const Version = 2

// State is the cluster, the cloud and karp's own memory after some event. It is not safe for
// concurrent use.
type State = state.Handle

// New returns the state before the first event.
func New() State { return state.Seal(state.New()) }

// Apply adds the next event. The state keeps parts of it, so the caller must not change it afterwards.
// An event that is out of order, or that refers to a pod or template never logged, is an error and
// changes nothing.
func Apply(handle State, event *pb.Event) error {
	s := state.Open(handle)
	if event.Seq != s.Seq+1 {
		return fmt.Errorf("event %d cannot follow event %d", event.Seq, s.Seq)
	}
	if event.TimeMs < s.NowMs {
		return fmt.Errorf("event %d is %d ms older than the one before it", event.Seq, s.NowMs-event.TimeMs)
	}
	before := s.NowMs
	s.Seq, s.NowMs = event.Seq, event.TimeMs
	if err := (reduction{s}).apply(event); err != nil {
		s.Seq, s.NowMs = event.Seq-1, before
		return fmt.Errorf("event %d: %w", event.Seq, err)
	}
	return nil
}

// reduction gives the state its transitions.
type reduction struct{ *state.State }

func (r reduction) apply(event *pb.Event) error {
	switch kind := event.Kind.(type) {
	case *pb.Event_Pod:
		return r.observePod(kind.Pod)
	case *pb.Event_PodRemoved:
		return r.removePod(kind.PodRemoved)
	case *pb.Event_Template:
		r.PutPodClass(kind.Template)
	case *pb.Event_Pass:
		return r.beginPass(kind.Pass)
	case *pb.Event_Decision:
		return r.decide(kind.Decision)
	case *pb.Event_Outcome:
		r.closeIntent(kind.Outcome)
	case *pb.Event_Epoch:
		r.beginEpoch(kind.Epoch)
	case *pb.Event_Settings:
		r.Settings = kind.Settings
		if !r.Settings.GetZonalShift() {
			r.Memory.ZoneShifts = nil // Nothing would report their end.
		}
		r.reconsiderAll()
	case *pb.Event_Sync:
		return r.sync(kind.Sync)
	case *pb.Event_LogHealth:
		r.Memory.LogDown = !kind.LogHealth.Recovered
		r.reconsiderAll()
	case *pb.Event_Quarantine:
		r.quarantine(kind.Quarantine)
	case *pb.Event_Proposal:
		r.noteProposal(kind.Proposal)
	case *pb.Event_Checkpoint, *pb.Event_SchedulerMessage, *pb.Event_KarpenterEvent:
	case nil:
		return errors.New("its kind is not known to this build")
	default:
		return r.observe(event)
	}
	return nil
}
