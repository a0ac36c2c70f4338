package whatif

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/change"
	"github.com/karp-sh/karp/replay/internal/fork"
	"github.com/karp-sh/karp/replay/internal/walk"
)

const (
	usualHorizon = 24 * time.Hour
	// weeklyHorizon has every window of a weekly schedule in it.
	weeklyHorizon  = 8 * 24 * time.Hour
	longestHorizon = 90 * 24 * time.Hour
	// The two runs go side by side, and are looked at this often.
	stride = 5 * time.Minute
	// savingsMs is how long karp may consolidate once all that has to happen has. Demand does not stand still for
	// longer, and what karp would do if it did turns on chance more than on the edit.
	savingsMs = model.Hour
)

// Edit is a change that has not been applied yet.
type Edit struct {
	// Manifests are files or folders, or "-" for Stdin. Their objects replace those of the same name.
	Manifests []string
	// Base has the manifests as they are applied now. It is optional, and shows what a log does not record.
	Base  []string
	Stdin io.Reader
	// Settings are by the names of karp's flags, variables or feature gates.
	Settings map[string]string
	// NewImages names the EC2NodeClasses that will give another image.
	NewImages []string
	// Horizon is the most time to simulate. Zero means a day, or eight if a disruption budget has a schedule.
	Horizon time.Duration
	Limits  Limits
}

func (e Edit) read() (*change.Change, error) {
	if e.Horizon != 0 && (e.Horizon < time.Minute || e.Horizon > longestHorizon) {
		return nil, fmt.Errorf("the horizon must be from 1m to %dh", int(longestHorizon.Hours()))
	}
	if slices.Contains(e.Manifests, "-") && slices.Contains(e.Base, "-") {
		return nil, errors.New("standard input can give the edit or its base, but not both")
	}
	c, err := change.Read(e.Manifests, e.Stdin, e.Settings)
	if err != nil {
		return nil, err
	}
	if c.NewImages = slices.Clone(e.NewImages); c.Empty() {
		return nil, errors.New("there is no edit to preview: give manifests, a setting or a new image")
	}
	return c, c.ReadBase(e.Base, e.Stdin)
}

// Preview forks a log at its end, and runs the simulator forward without the edit and with it until both are at rest.
// It reads only the last hour of the log.
func Preview(ctx context.Context, source replay.Source, edit Edit) (*Forecast, error) {
	given, err := edit.read()
	if err != nil {
		return nil, err
	}
	log, err := walk.Open(source.Paths...)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	f, err := fork.End(ctx, log, nil)
	if err != nil {
		return nil, err
	}
	compared, err := f.Compare(given)
	if err != nil {
		return nil, err
	}
	horizon := cmp.Or(edit.Horizon, horizonFor(f.State(), compared.Whole))
	f.Span.EndMs = f.Span.StartMs + horizon.Milliseconds()
	changes := []*change.Change{compared.Same}
	if len(compared.Differences) > 0 {
		changes = append(changes, compared.Whole)
	}
	runs, err := runAhead(ctx, f, changes, horizon, source.Progress)
	if err != nil {
		return nil, err
	}
	without, with := runs[0], runs[len(runs)-1]
	forecast := newForecast(f, compared, without, with)
	forecast.HorizonSeconds = int64(horizon.Seconds())
	forecast.Warnings = append([]string{}, slices.Concat(laterHarm(without.end, with.end), given.Warnings, compared.Unseen)...)
	forecast.Assumptions = slices.Concat(assumptionsAhead(f, log), with.notes)
	forecast.Breaches = edit.Limits.breaches(forecast)
	return forecast, nil
}

func horizonFor(s *state.State, c *change.Change) time.Duration {
	for _, pool := range s.Pools.All() {
		if slices.ContainsFunc(slices.Concat(pool.Budgets, c.Pool(pool).Budgets), func(b *pb.Budget) bool { return b.Schedule != "" }) {
			return weeklyHorizon
		}
	}
	return usualHorizon
}

// runAhead gives all its runs the same length, so that what one has done by the end the others have had time for.
func runAhead(ctx context.Context, f *fork.Fork, changes []*change.Change, horizon time.Duration, progress func(done, total int64)) (runs []*run, err error) {
	defer func() {
		for _, r := range runs {
			err = cmp.Or(err, r.finish())
		}
	}()
	for _, c := range changes {
		r, err := startRun(ctx, f, c)
		if err != nil {
			return runs, err
		}
		runs = append(runs, r)
	}
	var savingsEndMs int64
	goesOn := func(r *run) bool { return r.goesOn(savingsEndMs) }
	for elapsed := time.Duration(0); elapsed < horizon && slices.ContainsFunc(runs, goesOn); {
		elapsed = min(elapsed+stride, horizon)
		for _, r := range runs {
			if r.sim.RunUntil(elapsed); r.sim.Clock.Elapsed() < elapsed {
				return runs, nil // It has failed, and finish says why.
			}
			savingsEndMs = max(savingsEndMs, r.dutyEndMs()+savingsMs)
		}
		if f.Span.StartMs+elapsed.Milliseconds() >= savingsEndMs {
			for _, r := range runs {
				r.endSavings()
			}
		}
		if progress != nil {
			// Nobody knows when they will come to rest, but most do within an hour or two.
			progress(int64(elapsed.Seconds()), int64(min(elapsed+time.Hour, horizon).Seconds()))
		}
	}
	return runs, nil
}

func assumptionsAhead(f *fork.Fork, log *walk.Log) []string {
	assumptions := []string{
		fmt.Sprintf("demand stays as it was at %s: nothing scales, no Job ends, and no node expires unless it was about to", describe.Time(f.Span.StartMs)),
		"a consolidation counts if it is due within an hour of the last replacement",
		"new nodes can be had at the recorded prices, and pods do as well on them as on the old ones",
	}
	if f.Shadow() {
		assumptions = append(assumptions, shadowNote)
	}
	for _, build := range log.OtherBuilds() {
		assumptions = append(assumptions, build+"; both simulations follow this build's policy, under the recorded settings")
	}
	return assumptions
}
