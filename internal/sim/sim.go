// Package sim runs karp's real engine and actuator against a virtual cluster and a simulated cloud,
// in virtual time and on one goroutine. The same scenario and seed always give the same log.
package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud/simulated"
	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/binder"
	"github.com/karp-sh/karp/internal/sim/clock"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/kubelet"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/sim/workload"
	pb "github.com/karp-sh/karp/proto"
)

// Options are what a run has beyond its scenario.
type Options struct {
	// LogDir is a folder that is empty or does not exist. Without one, a log is kept only if the
	// timeline restarts karp, and only while the simulation runs.
	LogDir string
	// Retention keeps everything if it is zero.
	Retention engine.Retention
	// Build is recorded in the log.
	Build string
	// Override is applied over the scenario's settings, also after a restart.
	Override scenario.Settings
	// Narrate, if set, is told what happens, in sentences.
	Narrate func(at time.Duration, text string)
	// Progress, if set, is told now and then how much virtual time has passed.
	Progress func(elapsed time.Duration)
	// Logger, if set, gets karp's log lines.
	Logger *slog.Logger
	// Standby runs a second replica, which observes and keeps a log of its own, for FailOver.
	Standby bool
	Hooks   Hooks
}

// Simulation is a run that is under way.
type Simulation struct {
	Clock   *clock.Clock
	Cluster *apiserver.Server
	Cloud   cloudworld.Cloud
	// CloudWorld may be changed between steps.
	CloudWorld *cloudworld.World

	// ctx is the run's: the clock's calls take no arguments.
	ctx      context.Context //nolint:containedctx // See above.
	scenario *scenario.Scenario
	options  Options
	random   *rand.Rand
	fleet    *kubelet.Fleet
	record   recorder
	// applied holds each object's labels and annotations as a manifest last gave them.
	applied map[apiserver.ObjectID]metav1.ObjectMeta
	// shiftCordons has an entry for each zone whose nodes EKS cordons, with those that it has cordoned.
	shiftCordons map[string][]string
	// watches holds the leader's and, if there is one, the standby's.
	watches []*watch

	// karp, the leader, and standby are nil while they are down.
	karp, standby *process
	// leading and standingBy are the replicas that have those roles, or will when they start.
	leading, standingBy replica
	settings            *pb.Settings
	logs                []string
	// scratchLog is a temporary folder to remove at the end.
	scratchLog string
	// ambush is a restart that waits for the next launch.
	ambush *scenario.Restart
	// clockError is how far karp's clock is ahead.
	clockError time.Duration
	failure    error
}

// Run simulates a scenario to its end.
func Run(ctx context.Context, s *scenario.Scenario, options Options) (*Result, error) {
	simulation, err := New(ctx, s, options)
	if err != nil {
		return nil, err
	}
	simulation.RunUntil(s.Duration)
	return simulation.Finish()
}

// New sets a simulation up. It stands at its start, and must be finished.
func New(ctx context.Context, given *scenario.Scenario, options Options) (*Simulation, error) {
	if err := given.Check(); err != nil {
		return nil, err
	}
	// Each part has its own stream, so that a change to one does not reshuffle the others.
	stream := func(n uint64) *rand.Rand { return rand.New(rand.NewPCG(given.Seed, n)) }
	s := &Simulation{
		ctx: ctx, scenario: given, options: options, random: stream(0), Clock: clock.New(given.Start.UTC()),
		CloudWorld: given.CloudWorld(given.Start), applied: map[apiserver.ObjectID]metav1.ObjectMeta{}, settings: settings.Default(),
		leading: replica{name: "karp-0"}, shiftCordons: map[string][]string{},
	}
	var err error
	if s.Cloud, err = simulated.New(cloudworld.Config{Now: s.Clock.Now, Seed: given.Seed, World: s.CloudWorld}); err != nil {
		return nil, err
	}
	s.CloudWorld.Launched, s.CloudWorld.Ending, s.CloudWorld.Refused = s.instanceLaunched, s.instanceEnding, s.record.refused
	s.Cluster = apiserver.New(s.Clock, stream(1))
	workload.Start(s.Cluster)
	binder.Start(s.Cluster, stream(2))
	s.fleet = kubelet.Start(s.Cluster, &given.World, stream(3))
	s.record.start(s.Cluster)
	s.startWatches(stream(4), &s.karp)
	s.Cluster.NodeClasses.Watch(s.classChanged)
	s.Cluster.Claims.Watch(s.claimChanged)
	s.Cluster.Nodes.Watch(s.nodeJoined)
	for _, r := range s.CloudWorld.Reservations {
		s.track(r)
	}

	if err := errors.Join(s.changeSettings(given.Settings), s.apply(given.Manifests.List(), false)); err != nil {
		return nil, err
	}
	if err := s.chooseLog(); err != nil {
		return nil, err
	}
	for i := range given.Timeline {
		s.schedule(&given.Timeline[i])
	}
	s.Clock.After(0, s.startKarp)
	if options.Standby {
		s.standingBy = replica{name: "karp-1", log: s.newLog()}
		s.startWatches(stream(5), &s.standby)
		s.Clock.After(0, s.startStandby)
	}
	return s, nil
}

func (s *Simulation) changeSettings(values scenario.Settings) error {
	changed, err := settings.With(s.settings, values)
	if err == nil {
		s.settings, err = settings.With(changed, s.options.Override)
	}
	s.CloudWorld.NoReservations = !s.settings.GetReservedCapacity()
	return err
}

func (s *Simulation) chooseLog() (err error) {
	dir := s.options.LogDir
	if dir == "" {
		if !slices.ContainsFunc(s.scenario.Timeline, func(step scenario.Step) bool { return step.Restart != nil && !step.Restart.LoseLog }) {
			return nil
		}
		if dir, err = os.MkdirTemp("", "karp-simulation-"); err != nil {
			return err
		}
		s.scratchLog = dir
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("the log's folder cannot be used: %w", err)
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; a simulation needs a folder of its own for its log", dir)
	}
	s.logs, s.leading.log = []string{dir}, dir
	return nil
}

// newLog names a folder inside that of the first log, or none if no log is kept.
func (s *Simulation) newLog() string {
	if len(s.logs) == 0 {
		return ""
	}
	dir := filepath.Join(s.logs[0], fmt.Sprint("log-", len(s.logs)+1))
	s.logs = append(s.logs, dir)
	return dir
}

// RunUntil runs up to a time since the start. It stops early at a failure, which Finish returns.
func (s *Simulation) RunUntil(elapsed time.Duration) {
	const stepsPerLook = 256
	for steps := 0; s.failure == nil && s.Clock.Step(elapsed); steps++ {
		if check := s.options.Hooks.Check; check != nil {
			s.fail(check(s))
		}
		if steps%stepsPerLook == 0 {
			s.fail(s.ctx.Err())
			if s.options.Progress != nil {
				s.options.Progress(s.Clock.Elapsed())
			}
		}
	}
}

// fail ends the run at its first error.
func (s *Simulation) fail(err error) {
	if err != nil && s.failure == nil {
		s.failure = fmt.Errorf("at %v of the simulation: %w", s.Clock.Elapsed(), err)
	}
}

// Finish closes the log and returns what happened. After a failure it returns that too.
func (s *Simulation) Finish() (*Result, error) {
	for _, p := range s.processes() {
		s.fail(p.engine.Close())
	}
	s.karp, s.standby = nil, nil
	result := s.record.finish()
	if s.scratchLog != "" {
		s.fail(os.RemoveAll(s.scratchLog))
	} else {
		// karp may not have come back since it lost its log.
		result.Logs = slices.DeleteFunc(s.logs, func(dir string) bool {
			_, err := os.Stat(dir)
			return err != nil
		})
	}
	if s.ambush != nil {
		result.Warnings = append(result.Warnings, "a restart was to follow the next launch, and none came")
	}
	return result, s.failure
}

func (s *Simulation) narrate(format string, args ...any) {
	if s.options.Narrate != nil {
		s.options.Narrate(s.Clock.Elapsed(), fmt.Sprintf(format, args...))
	}
}

// instanceLaunched is called from inside the cloud, which cannot be asked anything until it returns.
func (s *Simulation) instanceLaunched(instance *pb.Instance) {
	if instance.LaunchId == "" {
		return // It was adopted.
	}
	s.Clock.After(0, func() {
		if machine, ok := s.Cloud.Machine(instance.ProviderId); ok {
			s.record.running(machine, true)
			s.fleet.Boot(machine)
		}
	})
}

func (s *Simulation) instanceEnding(providerID string, at time.Time) {
	s.Clock.At(at, func() {
		if instance := s.record.stopped(providerID); instance != nil {
			s.fleet.Stop(instance.Node)
		}
	})
}
