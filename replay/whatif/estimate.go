package whatif

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/logio/newfile"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/change"
	"github.com/karp-sh/karp/replay/internal/fork"
	"github.com/karp-sh/karp/replay/internal/meter"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Estimate compares what happened with simulations of the same time.
type Estimate struct {
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	Recorded Figures   `json:"recorded"`
	// Unchanged is the simulation without the change. The nearer it is to Recorded, the more Changed can be trusted.
	Unchanged Figures `json:"unchanged"`
	// Changed is nil if the question changes nothing.
	Changed *Figures `json:"changed,omitempty"`
	// Shadow means that Recorded is another autoscaler's work, so that Unchanged is karp in its place.
	Shadow bool `json:"shadow"`
	// NodesDrifted counts the recorded nodes that the change would drift if it were applied at End.
	NodesDrifted int `json:"nodesDrifted"`
	// Notes says what the figures leave out.
	Notes []string `json:"notes"`
	// Assumptions says what the simulation takes for granted.
	Assumptions []string `json:"assumptions"`
}

// Figures are counted as karp-replay summary counts them.
type Figures struct {
	Launches       int            `json:"launches"`
	LaunchesByType map[string]int `json:"launchesByType"`
	Evictions      int            `json:"evictions"`
	// FailedPods leaves out those that were told to stop.
	FailedPods int `json:"failedPods"`
	// WaitSeconds adds up the time for which pods were unschedulable.
	WaitSeconds int64 `json:"waitSeconds"`
	// Cost is in dollars.
	Cost float64 `json:"cost"`

	// As of the end.
	Nodes       int `json:"nodes"`
	PendingPods int `json:"pendingPods"`
}

// Fork starts the simulator from the recorded state at question.Since, and drives it with the recorded
// demand and the observed ways of the cloud. Unless saveAs is empty, it also writes the changed fork
// to that new file, as a scenario for karp simulate.
func Fork(ctx context.Context, source replay.Source, question Question, saveAs string) (estimate *Estimate, err error) {
	if saveAs == "" {
		estimate, _, err = runFork(ctx, source, question)
		return estimate, err
	}
	err = newfile.Write(saveAs, func(out io.Writer) error {
		var forked *scenario.Scenario
		if estimate, forked, err = runFork(ctx, source, question); err != nil {
			return err
		}
		return forked.Write(out)
	})
	return estimate, err
}

func runFork(ctx context.Context, source replay.Source, question Question) (*Estimate, *scenario.Scenario, error) {
	log, changed, span, err := question.open(source)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	variants := []*change.Change{{}}
	if !changed.Empty() {
		variants = append(variants, changed)
	}
	stage := func(n int) func(done, total int64) {
		return func(done, total int64) {
			if source.Progress != nil {
				source.Progress(int64(n)*total+done, int64(1+len(variants))*total)
			}
		}
	}
	f, err := fork.Read(ctx, log, span, stage(0))
	if err != nil {
		return nil, nil, err
	}
	estimate := &Estimate{Start: tell.Time(f.Span.StartMs), End: tell.Time(f.Span.EndMs), Shadow: f.Shadow()}
	if estimate.Recorded, err = measure(ctx, log, f.Span); err != nil {
		return nil, nil, err
	}
	if estimate.NodesDrifted, estimate.Notes, err = driftNotes(log.State(), changed); err != nil {
		return nil, nil, err
	}
	if estimate.Notes = append(append([]string{}, estimate.Notes...), question.cutNotes(log)...); estimate.Shadow {
		estimate.Notes = append(estimate.Notes, shadowNote)
	}
	var forked *scenario.Scenario
	for i, variant := range variants {
		var notes []string
		if forked, notes, err = f.Scenario(variant); err != nil {
			return nil, nil, err
		}
		estimate.Assumptions = append([]string{}, slices.Concat(variant.Warnings, notes)...)
		figures, err := simulate(ctx, forked, f.Span, stage(1+i))
		if err != nil {
			return nil, nil, err
		}
		if i == 0 {
			estimate.Unchanged = figures
		} else {
			estimate.Changed = &figures
		}
	}
	for _, build := range log.OtherBuilds() {
		estimate.Assumptions = append(estimate.Assumptions, build+"; the unchanged simulation follows this build's policy too")
	}
	return estimate, forked, nil
}

// simulate measures the simulation by its own log, so that both sides are counted by the same code.
func simulate(ctx context.Context, s *scenario.Scenario, span walk.Span, progress func(done, total int64)) (figures Figures, err error) {
	dir, err := os.MkdirTemp("", "karp-whatif-")
	if err != nil {
		return figures, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	tell := func(elapsed time.Duration) { progress(elapsed.Milliseconds(), s.Duration.Milliseconds()) }
	if _, err := sim.Run(ctx, s, sim.Options{LogDir: dir, Progress: tell}); err != nil {
		return figures, err
	}
	log, err := walk.Open(dir)
	if err != nil {
		return figures, err
	}
	defer log.Close()
	return measure(ctx, log, span)
}

func measure(ctx context.Context, log *walk.Log, span walk.Span) (Figures, error) {
	m, failed := meter.New(), 0
	clock := meter.Clock{UntilMs: span.EndMs, StartMs: span.StartMs, NowMs: span.StartMs}
	clock.Elapse = func(ms int64) {
		if clock.NowMs == span.StartMs { // What came before the span does not count.
			clear(m.Launches)
			m.Evictions, failed = 0, 0
		}
		m.Elapse(log.State(), ms)
	}
	err := log.Walk(ctx, walk.From{TimeMs: span.StartMs}, walk.Visitor{
		Before: func(event *pb.Event) error {
			if clock.Advance(event.TimeMs) {
				return walk.ErrStop
			}
			m.Before(log.State(), event)
			if pod := event.GetPod(); pod.GetPhase() == pb.PodPhase_POD_PHASE_FAILED && pod.DeadlineMs == 0 {
				if before := log.State().Pods.Get(pod.Id); before != nil && !before.Finished() {
					failed++
				}
			}
			return nil
		},
		After:        func(event *pb.Event) error { m.After(log.State(), event); return nil },
		AfterRestore: func(walk.Restore) error { m.Restored(log.State()); return nil },
	})
	clock.Advance(span.EndMs)
	m.Close()
	return Figures{
		Launches: meter.Total(m.Launches), LaunchesByType: m.Launches, Evictions: m.Evictions, FailedPods: failed, WaitSeconds: m.WaitMs / model.Second,
		Cost: m.Cost(), Nodes: m.Nodes(), PendingPods: meter.Pending(log.State()),
	}, err
}
