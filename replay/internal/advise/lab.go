package advise

import (
	"context"
	"errors"
	"maps"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/replay/internal/change"
	"github.com/karp-sh/karp/replay/internal/fork"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Each run holds a whole cluster in memory.
const mostAtOnce = 4

// A trial is one simulation to run.
type trial struct {
	fork    *fork.Fork
	base    *change.Change
	patches []Patch
	seed    uint64
	// The outcome is put here.
	into *outcome
}

type outcome struct {
	Figures
	*survey
}

func (t trial) scenario() (*scenario.Scenario, []string, error) {
	var failure error
	patched := &change.Change{Settings: map[string]string{}, Revise: func(object metav1.Object) metav1.Object {
		object = t.base.Revised(object)
		for _, p := range t.patches {
			var err error
			object, err = p.applyTo(object)
			failure = errors.Join(failure, err)
		}
		return object
	}}
	maps.Copy(patched.Settings, t.base.Settings)
	for _, p := range t.patches {
		if p.HelmKey != "" {
			patched.Settings[p.setting] = p.HelmValue
		}
	}
	s, notes, err := t.fork.Scenario(patched)
	if err = errors.Join(err, failure); err != nil {
		return nil, nil, err
	}
	s.Seed = t.seed
	return s, notes, nil
}

// A stage is a stretch of the progress bar, in thousandths.
type stage struct{ from, to int64 }

// lab runs trials side by side. Each has its own seed and its own place for the outcome, so their order changes nothing.
type lab struct {
	count    Counter
	progress func(done, total int64)
	runs     int
}

func (l *lab) report(s stage) func(done, total int64) {
	return func(done, total int64) {
		if l.progress != nil {
			l.progress(s.from+(s.to-s.from)*done/max(total, 1), 1000)
		}
	}
}

func (l *lab) run(ctx context.Context, s stage, trials []trial) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	// The mutex guards the forks, the progress bar and done.
	var mutex sync.Mutex
	var done int64
	for _, t := range trials {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			mutex.Lock()
			forked, _, err := t.scenario()
			mutex.Unlock()
			if err != nil {
				return err
			}
			var reached int64
			*t.into, err = l.simulate(ctx, forked, t.fork.Span, func(elapsed time.Duration) {
				if now := int64(1000 * elapsed.Seconds() / forked.Duration.Seconds()); now > reached {
					mutex.Lock()
					defer mutex.Unlock()
					done, reached = done+now-reached, now
					l.report(s)(done, 1000*int64(len(trials)))
				}
			})
			return err
		})
	}
	l.runs += len(trials)
	return group.Wait()
}

func (l *lab) simulate(ctx context.Context, s *scenario.Scenario, span walk.Span, progress func(time.Duration)) (o outcome, err error) {
	dir, err := os.MkdirTemp("", "karp-advise-")
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if _, err := sim.Run(ctx, s, sim.Options{LogDir: dir, Progress: progress}); err != nil {
		return o, err
	}
	log, err := walk.Open(dir)
	if err != nil {
		return o, err
	}
	defer log.Close()
	if o.Figures, err = l.count(ctx, log, span); err == nil {
		o.survey, err = takeSurvey(ctx, log, span)
	}
	return o, err
}
