package fork

import (
	"context"
	"errors"
	"time"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// studied is how much of a log's end End reads, to learn how long nodes and pods take to start.
const studied = time.Hour

// End forks a log at its end. The span has no length until the caller gives it one.
func End(ctx context.Context, log *walk.Log, progress func(done, total int64)) (*Fork, error) {
	endMs := log.Span().EndMs
	f := newFork(log, walk.Span{StartMs: endMs, EndMs: endMs})
	// While karp lists the cluster again, it still has all that it knew. After a gap it has not.
	whole, v := false, f.visitor(log, progress)
	v.After = func(event *pb.Event) error {
		f.after(log.State(), event)
		whole = whole || log.State().Synced()
		return nil
	}
	v.AfterRestore = func(r walk.Restore) error {
		f.restored(log.State(), r)
		whole = whole && r.Segment.Join == eventlog.JoinContinuous || log.State().Synced()
		return nil
	}
	if err := log.Walk(ctx, walk.From{TimeMs: endMs - studied.Milliseconds()}, v); err != nil {
		return nil, err
	}
	if !whole {
		return nil, errors.New("the log ends before karp had listed the whole cluster")
	}
	if !log.State().Synced() {
		f.notes = append(f.notes, "karp was listing the cluster again at the log's end, so its latest changes may be missing")
	}
	f.ahead = true
	f.begin(log.State())
	f.covered = coverageIn(f.at)
	f.world.recallBoots(f.at)
	return f, nil
}

// recallBoots goes by the claims' conditions, if no boot was seen.
func (w *world) recallBoots(s *state.State) {
	if len(spans(w.machines.Values(), bootOf)) > 0 {
		return
	}
	for _, h := range s.Hosts.All() {
		launchedMs := model.FindCondition(h.Claim.GetConditions(), model.ConditionLaunched).GetSinceMs()
		readyMs := model.FindCondition(h.Node.GetConditions(), model.ConditionReady).GetSinceMs()
		// A node that has been unready since tells nothing.
		if h.Ready() && launchedMs != 0 && readyMs <= h.InitializedMs() {
			w.machines.Put(h.ProviderID(), &machine{
				instanceType: h.Offering.GetInstanceType(), launchedMs: launchedMs, joinedMs: readyMs, readyMs: readyMs,
				initializedMs: h.InitializedMs(), hasStartupTaints: len(h.Claim.StartupTaints) > 0,
			})
		}
	}
}

// coverage counts the pods that a PodDisruptionBudget selects, and those of them that are not ready.
type coverage struct{ pods, away int32 }

func coverageIn(s *state.State) map[string]coverage {
	covered, blockers := map[string]coverage{}, eviction.New(s, s.NowMs)
	for _, p := range s.Pods.All() {
		if p.Finished() || p.DeadlineMs != 0 && !p.Movable() {
			continue
		}
		for _, budget := range blockers.Budgets(p.Class) {
			c := covered[budget.Name]
			if c.pods++; !p.Serving() {
				c.away++
			}
			covered[budget.Name] = c
		}
	}
	return covered
}

// allowance returns how many pods a budget lets be away when all are healthy. The log has only what it allowed from moment to moment.
func (f *Fork) allowance(budget *pb.PodBudget) int32 {
	atBest, c := max(1, f.podsAway[budget.Name], f.at.PodBudgets.Get(budget.Name).GetAllowed()), f.covered[budget.Name]
	switch {
	case budget.NeverAllows:
		return 0
	case c.pods == 0:
		return atBest
	case budget.Allowed > 0:
		return budget.Allowed + c.away
	case c.away == 0 && budget.ExhaustedMs != 0 && budget.ExhaustedMs+hopelessMs < f.Span.StartMs:
		return 0
	default:
		return min(atBest, max(c.away, 1))
	}
}
