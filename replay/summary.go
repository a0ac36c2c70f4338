package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/meter"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Summary is what a log covers and what happened in it.
type Summary struct {
	Start     time.Time `json:"start"`
	End       time.Time `json:"end"`
	Segments  int       `json:"segments"`
	Events    int       `json:"events"`
	Decisions int       `json:"decisions"`
	Proposals int       `json:"proposals"`
	Epochs    []Epoch   `json:"epochs"`
	Gaps      []Gap     `json:"gaps"`

	// Launches and Removals count instances, whoever launched or removed them.
	Launches         int            `json:"launches"`
	LaunchesByType   map[string]int `json:"launchesByType"`
	Removals         int            `json:"removals"`
	RemovalsByReason map[string]int `json:"removalsByReason"`
	// Evictions includes EvictionsByKarpenter: in a shadow's log, the pods that were deleted from a node that was being removed.
	Evictions            int `json:"evictions"`
	EvictionsByKarpenter int `json:"evictionsByKarpenter"`
	// PodsDisplaced counts the pods other than daemons that lost their node to a removal, whoever evicted them, or nobody.
	PodsDisplaced int `json:"podsDisplaced"`
	PeakNodes     int `json:"peakNodes"`
	// Cost is in dollars at the catalog's prices, and leaves out the gaps.
	Cost float64 `json:"cost"`

	// As of the end.
	Nodes        int     `json:"nodes"`
	PendingPods  int     `json:"pendingPods"`
	PricePerHour float64 `json:"pricePerHour"`
}

// Epoch is one process's time in one role.
type Epoch struct {
	ID string `json:"id"`
	// Predecessor is the ID of the epoch whose state it recovered. It is empty if it began with none.
	Predecessor string `json:"predecessor,omitempty"`
	// Seq and Start are those of the log's first snapshot, if the epoch began before it.
	Seq     uint64    `json:"seq"`
	Start   time.Time `json:"start"`
	Role    string    `json:"role"`
	Replica string    `json:"replica"`
	Build   string    `json:"build"`
	Cloud   string    `json:"cloud"`
	// Simulation is true if the cluster was virtual too.
	Simulation bool     `json:"simulation"`
	Versions   Versions `json:"versions"`
}

// Versions are what must be equal for a replay to be exact.
type Versions struct {
	Format  uint32 `json:"format"`
	Reducer uint32 `json:"reducer"`
	Policy  uint32 `json:"policy"`
}

func versionsOf(v *pb.Versions) Versions {
	return Versions{Format: v.GetFormat(), Reducer: v.GetReducer(), Policy: v.GetPolicy()}
}

// GapCause is why a log has a gap.
type GapCause string

const (
	// GapDeclared means that karp could not write, or set a segment aside.
	GapDeclared GapCause = "declared"
	// GapRetention means that the segments were deleted for their age or size.
	GapRetention GapCause = "retention"
	// GapDamage means that a segment is cut, altered or missing.
	GapDamage GapCause = "damage"
)

// Gap is a stretch that the log does not tell.
type Gap struct {
	Cause GapCause `json:"cause"`
	// The last event before the gap, and the one that the snapshot after it was taken at.
	AfterSeq  uint64    `json:"afterSeq"`
	ResumeSeq uint64    `json:"resumeSeq"`
	Start     time.Time `json:"start"`
	End       time.Time `json:"end"`
}

// gapBefore returns the gap, if any, between the walk's state and a snapshot.
func gapBefore(log *walk.Log, r walk.Restore) []Gap {
	cause := map[eventlog.Join]GapCause{eventlog.JoinGap: GapDeclared, eventlog.JoinExpired: GapRetention, eventlog.JoinDamaged: GapDamage}[r.Segment.Join]
	if cause == "" {
		return nil
	}
	s := log.State()
	return []Gap{{cause, s.Seq, r.Snapshot.Seq, tell.Time(cmp.Or(s.NowMs, r.Snapshot.TimeMs)), tell.Time(r.Snapshot.TimeMs)}}
}

// Summarize reads a whole log. If part of it is damaged, it returns both an error and a summary of
// the rest; after any other error the summary is nil.
func Summarize(ctx context.Context, source Source) (*Summary, error) {
	log, err := source.open()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s := &summarizer{Summary: Summary{Epochs: []Epoch{}, Gaps: []Gap{}}, log: log, meter: meter.New()}
	s.clock.Elapse = func(ms int64) { s.meter.Elapse(log.State(), ms) }
	var damage error
	err = log.Walk(ctx, walk.From{}, walk.Visitor{
		Before: s.before, BeforeRestore: s.beforeRestore, Progress: source.Progress,
		After:        func(event *pb.Event) error { s.meter.After(log.State(), event); return nil },
		AfterRestore: func(walk.Restore) error { s.meter.Restored(log.State()); return nil },
		Damage:       func(err error) error { damage = errors.Join(damage, err); return nil },
	})
	if err != nil || s.Segments == 0 {
		return nil, errors.Join(damage, err)
	}
	s.finish()
	return &s.Summary, damage
}

type summarizer struct {
	Summary
	log   *walk.Log
	meter *meter.Meter
	clock meter.Clock
}

func (s *summarizer) beforeRestore(r walk.Restore) error {
	if gap := gapBefore(s.log, r); gap != nil {
		s.Gaps = append(s.Gaps, gap...)
		s.clock.Skip(r.Snapshot.TimeMs)
	}
	s.Segments++
	s.clock.Advance(r.Snapshot.TimeMs)
	if r.Segment.Join != eventlog.JoinContinuous && (r.Segment.Join != eventlog.JoinFirst || s.Segments == 1) {
		s.noteEpoch(r.Snapshot.Epoch, r.Snapshot.Seq)
	}
	return nil
}

func epochID(id uint64) string { return fmt.Sprintf("%016x", id) }

func (s *summarizer) noteEpoch(epoch *pb.Epoch, seq uint64) {
	id := epochID(epoch.GetId())
	if epoch == nil || len(s.Epochs) > 0 && s.Epochs[len(s.Epochs)-1].ID == id {
		return
	}
	s.Epochs = append(s.Epochs, Epoch{
		ID: id, Predecessor: phrase.When(epoch.Predecessor != 0, epochID(epoch.Predecessor)), Seq: seq, Start: tell.Time(s.clock.NowMs), Role: describe.Word(epoch.Role),
		Replica: epoch.Replica, Build: epoch.Build, Cloud: epoch.Cloud, Simulation: epoch.Simulation, Versions: versionsOf(epoch.Versions),
	})
}

func (s *summarizer) before(event *pb.Event) error {
	s.Events++
	s.clock.Advance(event.TimeMs)
	s.meter.Before(s.log.State(), event)
	switch k := event.Kind.(type) {
	case *pb.Event_Epoch:
		s.noteEpoch(k.Epoch, event.Seq)
	case *pb.Event_Decision:
		s.Decisions++
	case *pb.Event_Proposal:
		s.Proposals++
	}
	return nil
}

func (s *summarizer) finish() {
	m := s.meter
	m.Close()
	s.EvictionsByKarpenter, s.PodsDisplaced = m.ByKarpenter, m.Displaced
	s.Start, s.End = tell.Time(s.clock.StartMs), tell.Time(s.clock.NowMs)
	s.Launches, s.LaunchesByType, s.Removals, s.RemovalsByReason = meter.Total(m.Launches), m.Launches, meter.Total(m.Removals), m.Removals
	s.Evictions, s.PeakNodes, s.Nodes, s.PendingPods = m.Evictions, m.PeakNodes, m.Nodes(), meter.Pending(s.log.State())
	s.Cost, s.PricePerHour = m.Cost(), units.Dollars(m.PriceMicros)
}
