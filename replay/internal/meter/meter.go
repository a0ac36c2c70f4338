// Package meter counts what a log's cluster launched, removed, evicted, paid and waited, so that
// every command gives the same figures.
package meter

import (
	"math"

	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

// Meter follows a walk. Its figures count from the walk's start.
type Meter struct {
	fleet
	// Evictions counts karp's own as they are answered, and another autoscaler's two seconds after the pod's end.
	Evictions int
	// ByKarpenter is the part of them that a shadow saw.
	ByKarpenter int
	// Displaced counts, as late, the pods other than daemons that lost their node to a removal, evicted or not.
	Displaced int
	// WaitMs adds up the time for which pods were unschedulable.
	WaitMs int64

	// seq and epoch are those of the last state, and tell whether a snapshot follows from it.
	seq, epoch uint64
}

// New returns a meter at zero.
func New() *Meter {
	m := &Meter{}
	m.fleet = newFleet(workloads.New(workloads.Reports{End: m.ended}))
	return m
}

func (m *Meter) ended(end workloads.End) {
	if end.Displaced() {
		m.Displaced++
	}
	if end.Cause == workloads.Lost && end.Removal.Loss == workloads.Removed && eviction.Drains(end.Pod.Template) {
		m.Evictions++
		if end.Removal.By == workloads.Karpenter {
			m.ByKarpenter++
		}
	}
}

// Close counts the pods that ended in the walk's last seconds.
func (m *Meter) Close() { m.ledger.Close() }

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
func (m *Meter) After(s *state.State, event *pb.Event) {
	m.after(s, event)
	m.ledger.Observe(event)
	m.seq, m.epoch = s.Seq, s.Epoch.GetId()
}

// Restored takes the state of a snapshot.
func (m *Meter) Restored(s *state.State) {
	if m.seq != s.Seq || m.epoch != s.Epoch.GetId() {
		m.ledger.Found(reducer.Snapshot(state.Seal(s)), "")
	}
	m.seq, m.epoch = s.Seq, s.Epoch.GetId()
	m.restored(s)
}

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
