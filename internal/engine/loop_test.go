package engine

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/logio/capture"
	"github.com/karp-sh/karp/internal/logio/newfile"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

func start(t *testing.T, config Config, loopConfig LoopConfig) (loop *Loop, stop func()) {
	t.Helper()
	loop = NewLoop(open(t, config, time.Now().UnixMilli()), loopConfig)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- loop.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-ended)
	})
	t.Cleanup(stop)
	return loop, stop
}

func TestTheLoopWakesWhenAPassIsDueAndOtherwiseSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var readings atomic.Int64
		intents := make(chan time.Time, 1)
		loop, stop := start(t, scripted("", oneAction), LoopConfig{
			Now:     func() time.Time { readings.Add(1); return time.Now() },
			Intents: func([]*pb.Intent) { intents <- time.Now() },
		})
		if loop.Ready() == nil {
			t.Error("ready before anything was listed")
		}
		began := time.Now()
		must(t, loop.Submit(t.Context(), append(listEverything(), pendingPod("a", 1))...))
		if waited := (<-intents).Sub(began); waited != time.Second {
			t.Errorf("the pass came after %s", waited)
		}
		synctest.Wait()
		before := readings.Load()
		time.Sleep(time.Hour)
		if readings.Load() != before || loop.Ready() != nil {
			t.Errorf("woke %d times while idle; ready: %v", readings.Load()-before, loop.Ready())
		}
		stop()
		if loop.Live() == nil || loop.Submit(t.Context(), node("a")) == nil {
			t.Error("a loop that has stopped should say so")
		}
	})
}

func TestAStuckEngineFailsTheProbeAndHoldsSendersBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		loop, _ := start(t, scripted("", func(*state.State) []*pb.Decision { <-release; return nil }), LoopConfig{})
		must(t, loop.Submit(t.Context(), pendingPod("a", 1)))
		time.Sleep(stuckAfter)
		must(t, loop.Live())
		for i := range queueLength {
			must(t, loop.Submit(t.Context(), node(strconv.Itoa(i))))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := loop.Submit(ctx, node("one too many")); !errors.Is(err, context.DeadlineExceeded) || loop.Live() == nil {
			t.Errorf("got %v; live: %v", err, loop.Live())
		}
		close(release)
		hosts := 0
		must(t, loop.Inspect(t.Context(), func(s reducer.State) { hosts = state.Open(s).Hosts.Len() }))
		if hosts != queueLength || loop.Live() != nil {
			t.Errorf("%d hosts; live: %v", hosts, loop.Live())
		}
	})
}

func TestAFewLargeRequestsFillTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		loop, _ := start(t, scripted("", func(*state.State) []*pb.Decision { <-release; return nil }), LoopConfig{})
		must(t, loop.Submit(t.Context(), pendingPod("a", 1)))
		time.Sleep(time.Minute)
		must(t, loop.Submit(t.Context(), slices.Repeat([]intake.Input{node("a")}, maxWaiting+1)...))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := loop.Submit(ctx, node("b")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		close(release)
		must(t, loop.Submit(t.Context(), node("b")))
	})
}

func TestACaptureHoldsAllThatWasSubmitted(t *testing.T) {
	config := scripted(t.TempDir(), nil)
	config.Role = pb.Epoch_ROLE_STANDBY
	loop, _ := start(t, config, LoopConfig{})
	must(t, errors.Join(loop.SubmitDurable(t.Context(), node("a")), loop.Lead(t.Context()), loop.Submit(t.Context(), node("b"))))
	path := filepath.Join(t.TempDir(), "capture")
	must(t, newfile.Write(path, func(out io.Writer) error { return capture.Fetch(t.Context(), config.Dir, capture.Span{}, out) }))
	wantLog(t, path, "| epoch settings node | epoch settings node")
}

func TestTheClockKeepsMovingWhenTheWallClockIsSetBack(t *testing.T) {
	wallMs := int64(10_000)
	c := clock{now: func() time.Time { return time.UnixMilli(wallMs) }}
	for _, tick := range []struct{ wallMs, want int64 }{{10_000, 10_000}, {6000, 10_000}, {6001, 10_000}, {6002, 10_001}, {8000, 11_000}, {15_000, 15_000}} {
		if wallMs = tick.wallMs; c.nowMs() != tick.want {
			t.Errorf("at %d: got %d, want %d", wallMs, c.lastMs, tick.want)
		}
	}
}
