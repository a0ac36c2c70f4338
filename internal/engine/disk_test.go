//go:build unix

package engine

import (
	"errors"
	"syscall"
	"testing"
)

// withFullDisk makes every write to a file fail while work runs.
func withFullDisk(t *testing.T, work func()) {
	t.Helper()
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1, Max: usual.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
	work()
}

func TestDecisionsGoOnWithoutADiskAndTheGapIsDeclared(t *testing.T) {
	dir := t.TempDir()
	e := open(t, scripted(dir, oneAction), startMs)
	var decided, retried Result
	var flushed error
	withFullDisk(t, func() {
		run(t, e, startMs, pendingPod("a", 1))
		decided = run(t, e, startMs+1000)
		run(t, e, startMs+2000)
		retried, flushed = run(t, e, startMs+1000+firstRetryMs), e.Flush()
	})
	if len(decided.Intents) != 1 || durable(e) || !e.view().Memory.LogDown || !errors.Is(flushed, ErrLogDown) {
		t.Fatalf("got %+v, %v", decided, flushed)
	}
	if want := startMs + 1000 + 3*firstRetryMs; retried.WakeMs != want {
		t.Errorf("the next try is at %d, want %d", retried.WakeMs, want)
	}
	if run(t, e, retried.WakeMs); !durable(e) || e.view().Memory.LogDown {
		t.Error("the log did not recover")
	}
	must(t, e.Close())
	events := wantLog(t, dir, "| epoch settings gap log-health checkpoint |")
	if health := events[2].GetLogHealth(); !health.Recovered || health.FirstLost != 3 || health.LastLost != events[2].Seq-1 {
		t.Errorf("got %v", health)
	}
}

func TestAFullDiskDoesNotKeepKarpFromStarting(t *testing.T) {
	dir := t.TempDir()
	var e *Engine
	withFullDisk(t, func() { e = open(t, scripted(dir, nil), startMs) })
	wasDown := e.view().Memory.LogDown
	if run(t, e, startMs+firstRetryMs); !wasDown || !durable(e) {
		t.Error("the log should be down, and then recover")
	}
}
