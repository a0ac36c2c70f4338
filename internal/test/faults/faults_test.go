package faults

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
)

const quickSeeds = 30

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", quickSeeds, "how many seeds to run; a single one is narrated")
	keepIn    = flag.String("keep", "", "a new folder in which to keep each seed's scenario and logs")
)

// judged is what a set of seeds must have brought about, for the referee to have been of any use.
var judged = []string{
	"launch", "eviction", "Empty", "Underutilized", "Drifted", "restored pass", "last replica", "detached pod",
	"reserved launch", "free slot", "buffer", "static pool", "scale-down", "zonal shift",
}

func TestRest(t *testing.T) {
	runSeeds(t, false, append([]string{"guard measure", "halted roll"}, judged...))
}

func TestFaults(t *testing.T) {
	wanted := append([]string{"crash", "failed call", "failed launch", "late request", "late reply", "late event", "duplicate event", "write conflict"}, judged...)
	for _, b := range new(storm).blows() {
		wanted = append(wanted, b.kind)
	}
	runSeeds(t, true, wanted)
}

func runSeeds(t *testing.T, stormy bool, wanted []string) {
	t.Helper()
	var lock sync.Mutex
	name, total := t.Name(), map[string]int{}
	t.Cleanup(func() {
		t.Logf("%d seeds: %v", *seedCount, total)
		for _, kind := range wanted {
			if total[kind] == 0 && *seedCount >= quickSeeds {
				t.Errorf("no seed had any %q", kind)
			}
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			run := trial{seed: seed, stormy: stormy, dir: t.TempDir(), seen: map[string]int{}}
			if *keepIn != "" {
				run.dir = filepath.Join(*keepIn, fmt.Sprint(name, "-", seed))
			}
			if *seedCount == 1 {
				run.narrate = func(at time.Duration, text string) { t.Logf("%v %s", at, text) }
			}
			repeat := repeatHint(name, seed)
			defer watchForAHang(repeat)()
			if err := run.run(t.Context()); err != nil {
				t.Errorf("%v\n%s", err, repeat)
			}
			lock.Lock()
			defer lock.Unlock()
			for kind, n := range run.seen {
				total[kind] += n
			}
		})
	}
}

func repeatHint(test string, seed uint64) string {
	return fmt.Sprintf("repeat it with: go test ./internal/test/faults -run %s -seeds 1 -seed %d", test, seed)
}

// watchForAHang names the seed of a run that never ends, which go test's own time-out would not.
func watchForAHang(repeat string) (stop func() bool) {
	return time.AfterFunc(5*time.Minute, func() { panic("the run hangs; " + repeat) }).Stop
}

// A trial is the run of one seed.
type trial struct {
	seed    uint64
	stormy  bool
	dir     string
	narrate func(time.Duration, string)
	// seen is filled with counts of what happened.
	seen map[string]int
	// unguarded runs the same seed with the guard off.
	unguarded bool
	// plain leaves out the seed's features.
	plain bool
	// lateness is how long after the last fault and change a pod that waited then was bound.
	lateness time.Duration
}

func load(dir, text string) (*scenario.Scenario, error) {
	path := filepath.Join(dir, "scenario.yaml")
	if err := errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		return nil, err
	}
	return scenario.Load(path)
}

func (t *trial) run(ctx context.Context) error {
	var extra features
	if !t.plain {
		extra = featuresOf(t.seed)
	}
	given, err := load(t.dir, generate(t.seed, extra))
	if err != nil {
		return err
	}
	if t.unguarded {
		given.Settings["guard"] = "false"
	}
	referee, storm, twin := newReferee(time.Second), newStorm(t.seed), &twin{dice: newDice(t.seed, 102)}
	if storm.over = !t.stormy; t.stormy && storm.lateEvents != 0 {
		referee.staleness += longestLag
	}
	referee.calm = !t.stormy
	s, err := sim.New(ctx, given, sim.Options{
		LogDir: filepath.Join(t.dir, "log"), Narrate: t.narrate, Standby: t.stormy && storm.oneIn(2), Hooks: hooks(referee, storm, twin),
	})
	if err != nil {
		return err
	}
	referee.follow(s)
	if storm.Simulation = s; t.stormy {
		storm.begin()
	}
	protectANode(s, newDice(t.seed, 103))

	verdict := referee.awaitRest()
	if verdict == nil {
		verdict = referee.judgeRest(ctx)
	}
	result, err := s.Finish()
	maps.Copy(t.seen, referee.seen)
	maps.Copy(t.seen, storm.struck)
	t.seen["restored pass"] = twin.compared
	if err = cmp.Or(err, verdict); err != nil {
		return err
	}
	t.seen["lost log"] = max(0, len(result.Logs)-2) // A standby has a log too.
	for _, wait := range result.Waits {
		if wait.Since <= busyTime {
			t.lateness = max(t.lateness, wait.Bound-busyTime)
		}
	}
	return cmp.Or(verify(ctx, result.Logs), t.judgeGuard(ctx, given))
}

// judgeGuard holds that once the cause is gone, no pod waits more than ten minutes longer with the guard than without.
func (t *trial) judgeGuard(ctx context.Context, given *scenario.Scenario) error {
	most := 10 * time.Minute
	// The two runs meet different faults, so one alone may fall back on the type that boots slowly.
	for _, rule := range given.World.Nodes {
		most += rule.Boot
	}
	if t.seen["guard measure"] == 0 || t.lateness <= most {
		return nil
	}
	t.seen["run without the guard"]++
	without := trial{seed: t.seed, stormy: t.stormy, plain: t.plain, unguarded: true, dir: filepath.Join(t.dir, "unguarded"), seen: map[string]int{}}
	if err := without.run(ctx); err != nil {
		return fmt.Errorf("without the guard: %w", err)
	}
	if t.lateness > without.lateness+most {
		return fmt.Errorf("guard: a pod waits %v after the last fault, and %v without the guard", t.lateness, without.lateness)
	}
	return nil
}

func hooks(referee *referee, storm *storm, twin *twin) sim.Hooks {
	return sim.Hooks{
		Delay: storm.delay, Watch: storm.watch, Disk: storm.disk,
		Call: func(call apiserver.Call) sim.Fault {
			referee.judgeCall(call)
			return storm.call(call)
		},
		Event: func(event *pb.Event) {
			referee.event(event)
			twin.event(event)
		},
		Check: func(s *sim.Simulation) error {
			err := errors.Join(referee.afterStep(), twin.afterStep(s.State()))
			storm.afterStep()
			return err
		},
	}
}

// protectANode has an operator annotate a node in some runs, which a scenario cannot say.
func protectANode(s *sim.Simulation, d dice) {
	if !d.oneIn(3) {
		return
	}
	s.Clock.After(d.upTo(busyTime), func() {
		s.Cluster.Nodes.Edit(apiserver.KeyOf(pick(d, s.Cluster.Nodes.List()...)), func(node *corev1.Node) {
			annotations := map[string]string{doNotDisrupt: "true"}
			maps.Copy(annotations, node.Annotations)
			node.Annotations = annotations
		})
	})
}

func verify(ctx context.Context, logs []string) error {
	passes := 0
	for _, log := range logs {
		// A process whose disk was full for all its life leaves no segment.
		if segments, _ := filepath.Glob(filepath.Join(log, "*.seg")); len(segments) == 0 {
			continue
		}
		verification, err := replay.Verify(ctx, replay.Source{Paths: []string{log}})
		if err != nil {
			return fmt.Errorf("verify: %w", err)
		}
		if verification.Divergences > 0 {
			return fmt.Errorf("verify: %s diverges: %+v", filepath.Base(log), verification.First[0])
		}
		passes += verification.Passes
	}
	if passes == 0 {
		return errors.New("verify: the logs hold no pass")
	}
	return nil
}

// These seeds reach rare states, such as a launch that is repeated after some of its claims have left. A change of the
// generator or the policy can lead one elsewhere, so a fault that matters belongs in TestFindings too.
func TestSeedsThatOnceFailed(t *testing.T) {
	// The first found their faults before seeds had features.
	plain := []uint64{1185, 2999, 3086, 3325, 2202, 775, 7894, 8193, 2946, 3040, 7258, 7271, 8924, 7437}
	for _, seed := range append(slices.Clone(plain), 1938, 9168, 9249, 2526, 2976, 3552, 5193, 7668, 7716) {
		run := trial{seed: seed, stormy: true, plain: slices.Contains(plain, seed), dir: t.TempDir(), seen: map[string]int{}}
		if err := run.run(t.Context()); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}
