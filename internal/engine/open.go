package engine

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/kubeevents"
	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/settings"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

// longestLeadMs is how far a log may be ahead of the clock and still be carried on. Time never goes
// back, so beyond that every new claim would look as if it had timed out.
const longestLeadMs = 2 * model.Minute

// policy is the scheduler, as the engine uses it.
type policy interface {
	step.Decider
	NextDue(reducer.State) int64
}

type schedulerPolicy struct{ *scheduler.Scheduler }

func (schedulerPolicy) NextDue(s reducer.State) int64 { return scheduler.NextDue(s) }

// Open recovers the state from the log by applying its events, and begins an epoch in a new segment.
// Nothing is decided until every kind has been listed.
func Open(config Config, nowMs int64) (*Engine, error) {
	config.fillDefaults()
	e := &Engine{config: config, log: &recorder{noWake: config.NoSync, disk: config.Disk}, kubeEvents: kubeevents.NewBoard(), nowMs: nowMs}
	recovered, err := e.openLog()
	if err != nil {
		return nil, err
	}
	e.resume(recovered)
	e.nowMs = max(nowMs, e.view().NowMs)
	if err := e.beginEpoch(config.Role, config.Settings); err != nil {
		e.Abandon()
		return nil, err
	}
	return e, nil
}

func (c *Config) fillDefaults() {
	c.Settings = cmp.Or(c.Settings, settings.Default())
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Monitor == nil {
		c.Monitor = noMonitor{}
	}
	if c.Disk == nil {
		c.Disk = func() error { return nil }
	}
	if c.NewEpochID == nil {
		c.NewEpochID = rand.Uint64
	}
	if c.newPolicy == nil {
		c.newPolicy = func() policy { return schedulerPolicy{scheduler.New()} }
	}
}

// resume goes on from a state, with a scheduler that has nothing cached.
func (e *Engine) resume(from reducer.State) {
	e.policy = e.config.newPolicy()
	e.step = step.New(from, e.policy, e.emit)
}

func (e *Engine) openLog() (reducer.State, error) {
	recovered := reducer.New()
	if e.config.Dir == "" {
		return recovered, nil
	}
	options := eventlog.Options{MaxBytes: e.config.Retention.Bytes, MaxAge: e.config.Retention.Age, NoSync: e.config.NoSync}
	writer, err := journal.OpenWriter(e.config.Dir, options, func(entry journal.Entry) error {
		return step.Contain(func() error { return e.recoverEntry(&recovered, entry) })
	})
	if err != nil {
		return recovered, err
	}
	e.log.writer = writer
	whole, setAside := writer.Recovered()
	if setAside != nil {
		e.config.Logger.Error("part of the log cannot be used", "cause", setAside)
	}
	if whole {
		return recovered, nil
	}
	return reducer.Restore(blankAfter(writer.Blank().Seq, e.nowMs))
}

// blankAfter returns an empty state. No pod's ID is as high as a sequence number, so none is used twice.
func blankAfter(seq uint64, nowMs int64) *pb.Snapshot {
	return &pb.Snapshot{Seq: seq, TimeMs: nowMs, LastPod: seq}
}

func (e *Engine) recoverEntry(into *reducer.State, entry journal.Entry) (err error) {
	if version := cmp.Or(entry.Snapshot.GetVersions(), entry.Event.GetEpoch().GetVersions()).GetReducer(); version > reducer.Version {
		return fmt.Errorf("its reducer version is %d, and this build has %d: to carry it on, %w", version, reducer.Version, eventlog.ErrNewer)
	}
	if leadMs := max(entry.Snapshot.GetTimeMs(), entry.Event.GetTimeMs()) - e.nowMs; leadMs > longestLeadMs {
		return fmt.Errorf("it is %s ahead of the clock", time.Duration(leadMs)*time.Millisecond)
	}
	if entry.Snapshot != nil {
		*into, err = reducer.Restore(entry.Snapshot)
		return err
	}
	return reducer.Apply(*into, entry.Event)
}

// Lead turns a standby into the leader. That begins an epoch, so every kind must be listed again.
func (e *Engine) Lead(nowMs int64) error {
	if e.failure == nil {
		e.nowMs = max(e.nowMs, nowMs)
		e.failure = e.beginEpoch(pb.Epoch_ROLE_LEADER, e.view().Settings)
	}
	return e.failure
}

func (e *Engine) beginEpoch(role pb.Epoch_Role, inForce *pb.Settings) error {
	epoch := &pb.Epoch{
		Id: e.config.NewEpochID(), Predecessor: e.view().Epoch.GetId(), Role: role,
		Replica: e.config.Replica, Build: e.config.Build, Cloud: e.config.Cloud, Simulation: e.config.Simulation,
		Versions: ownVersions(), Kinds: kinds.All.Needed(inForce, e.config.Absent),
	}
	e.log.startSegment(reducer.Snapshot(e.State()), e.nowMs)
	err := e.step.Apply(e.nowMs, &pb.Event{Kind: &pb.Event_Epoch{Epoch: epoch}}, &pb.Event{Kind: &pb.Event_Settings{Settings: inForce}})
	if err != nil {
		return err
	}
	if e.intake == nil {
		e.intake = intake.New(nil)
	}
	e.faultyClasses = map[uint64]bool{}
	e.history.restart(reducer.Snapshot(e.State()))
	e.intake.Rewind(e.history.base)
	return e.commit()
}

func ownVersions() *pb.Versions {
	return &pb.Versions{Format: eventlog.Format, Reducer: reducer.Version, Policy: scheduler.Version}
}
