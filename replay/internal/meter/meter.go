// Package meter counts what a log's cluster launched, removed, evicted, paid and waited, so that
// every command gives the same figures.
package meter

import (
	"math"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// Meter follows a walk. Its figures count from the walk's start.
type Meter struct {
	fleet
	Evictions int
	// WaitMs adds up the time for which pods were unschedulable.
	WaitMs int64
}

// New returns a meter at zero.
func New() *Meter { return &Meter{fleet: newFleet()} }

// Elapse lets time pass on a state.
func (m *Meter) Elapse(s *state.State, ms int64) {
	m.elapse(ms)
	m.WaitMs += ms * int64(Pending(s))
}

// Before takes an event and the state that it meets.
func (m *Meter) Before(s *state.State, event *pb.Event) {
	m.before(s, event)
	if outcome := event.GetOutcome(); outcome != nil {
		evict := s.Intents.Get(outcome.Intent).GetDecision().GetEvict()
		if refused := len(outcome.Refusals); evict != nil && (outcome.Error == "" || refused > 0) {
			m.Evictions += len(evict.Pods) - refused
		}
	}
}

// After takes an event and the state that it leaves.
func (m *Meter) After(s *state.State, event *pb.Event) { m.after(s, event) }

// Restored takes the state of a snapshot.
func (m *Meter) Restored(s *state.State) { m.restored(s) }

// Nodes counts the machines that are paid for now.
func (m *Meter) Nodes() int { return len(m.running) }

// Cost returns the dollars spent so far.
func (m *Meter) Cost() float64 { return units.Dollars(int64(math.Round(m.CostMicros))) }

// Pending counts the pods that kube-scheduler has found no node for.
func Pending(s *state.State) (pods int) {
	for _, class := range s.Demand.All() {
		pods += class.Unschedulable
	}
	return pods
}

// Total adds up launches or removals.
func Total(counts map[string]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}
