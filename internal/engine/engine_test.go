package engine

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/logio/newfile"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// durable reports whether every input so far is on disk.
func durable(e *Engine) bool {
	kept, _ := e.log.writer.Last()
	return kept == e.view().Seq
}

func TestAnIntentIsDurableWhenItIsHandedOutAndIsNotDecidedAgain(t *testing.T) {
	dir := t.TempDir()
	var lines bytes.Buffer
	config := scripted(dir, oneAction)
	config.Logger = slog.New(slog.NewTextHandler(&lines, nil))
	e := open(t, config, startMs)
	if result := run(t, e, startMs, pendingPod("a", 1)); durable(e) || result.WakeMs != startMs+1000 {
		t.Fatalf("an observation should wait for its batch: %+v", result)
	}
	result := run(t, e, startMs+1000)
	if len(result.Intents) != 1 || result.Intents[0].Seq != 6 || !durable(e) || result.WakeMs != 0 {
		t.Fatalf("got %+v", result)
	}
	if !strings.Contains(lines.String(), "seq=6 kind=terminate") {
		t.Errorf("printed %s", lines.String())
	}
	run(t, e, startMs+1001, node("lost"))
	e.Abandon()

	e = open(t, scripted(dir, func(*state.State) []*pb.Decision { panic("recovery must not decide") }), startMs+500)
	if result := run(t, e, startMs, pendingPod("a", 1)); len(result.Intents) > 0 || podNames(e) != "a" {
		t.Errorf("got %+v", result)
	}
	must(t, e.Close())
	events := wantLog(t, dir, "| epoch settings template pod pass decision | epoch settings checkpoint |")
	if first, second := events[0].GetEpoch(), events[6].GetEpoch(); second.Predecessor != first.Id || second.Versions.Reducer != reducer.Version {
		t.Errorf("epochs %v and %v", first, second)
	}
}

func TestWhatWaitsForACommit(t *testing.T) {
	e := open(t, scripted(t.TempDir(), nil), startMs)
	notice := intake.Report{Event: &pb.Event{Kind: &pb.Event_Interruption{Interruption: &pb.Interruption{InstanceId: "i-1"}}}}
	commits := func(nowMs int64, inputs ...intake.Input) bool {
		run(t, e, nowMs, inputs...)
		return durable(e)
	}
	if !commits(startMs, notice) {
		t.Error("an interruption waited")
	}
	if commits(startMs, node("a")) || commits(startMs+999, node("b")) || !commits(startMs+1000) {
		t.Error("observations should wait one second, counted from the first")
	}
	var many []intake.Input
	for i := range commitEvents {
		many = append(many, node(strconv.Itoa(i)))
	}
	if !commits(startMs+1000, many...) {
		t.Error("a full batch waited")
	}
}

func TestAStandbyLeadsInANewEpoch(t *testing.T) {
	config := scripted(t.TempDir(), nil)
	config.Role = pb.Epoch_ROLE_STANDBY
	e := open(t, config, startMs)
	run(t, e, startMs, append(listEverything(), node("a"))...)
	must(t, e.Lead(startMs+1))
	if s := e.view(); s.Epoch.Role != pb.Epoch_ROLE_LEADER || s.Synced() {
		t.Errorf("role %s, synced %v", s.Epoch.Role, s.Synced())
	}
	run(t, e, startMs+2, node("a"))
	must(t, e.Close())
	wantLog(t, config.Dir, "| epoch settings "+strings.Repeat("sync ", 16)+"node | epoch settings checkpoint |")
}

func TestALogThatCannotBeCarriedOnIsSetAside(t *testing.T) {
	for name, spoil := range map[string]func(t *testing.T, e *Engine, segment string){
		"cut": func(t *testing.T, e *Engine, segment string) {
			must(t, e.Flush())
			e.Abandon()
			must(t, os.Truncate(segment, 5000))
		},
		"from the future": func(t *testing.T, e *Engine, _ string) {
			run(t, e, startMs+10*model.Minute, node("b"))
			must(t, e.Flush())
			e.Abandon()
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			e := open(t, scripted(dir, oneAction), startMs)
			run(t, e, startMs, node("a"))
			segment := filepath.Join(dir, "0000000001.seg")
			spoil(t, e, segment)
			e = open(t, scripted(dir, oneAction), startMs+1)
			if _, err := os.Stat(segment + ".aside"); err != nil || e.view().Hosts.Len() > 0 || e.view().NowMs != startMs+1 {
				t.Errorf("%v; %d hosts at %d", err, e.view().Hosts.Len(), e.view().NowMs)
			}
			must(t, e.Close())
			wantLog(t, dir, "| epoch settings checkpoint |")
		})
	}
}

func TestFoldersThatAreRefused(t *testing.T) {
	foreign, held := t.TempDir(), t.TempDir()
	notes := filepath.Join(foreign, "notes.txt")
	must(t, os.WriteFile(notes, nil, 0o600))
	must(t, os.Mkdir(filepath.Join(held, "lost+found"), 0o700))
	e := open(t, scripted(held, nil), startMs)
	for dir, want := range map[string]string{foreign: `holds "notes.txt"`, notes: "not a directory", held: eventlog.ErrLocked.Error()} {
		if _, err := Open(scripted(dir, nil), startMs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if entries, _ := os.ReadDir(foreign); len(entries) != 1 {
		t.Errorf("the foreign folder now holds %v", entries)
	}
	must(t, errors.Join(e.Close(), os.WriteFile(filepath.Join(held, "saved.karp"), nil, 0o600)))
	open(t, scripted(held, nil), startMs)
}

func TestRetentionKeepsTheSegmentsAroundAMeasure(t *testing.T) {
	config := scripted(t.TempDir(), func(s *state.State) []*pb.Decision {
		if s.NowMs >= startMs+2*model.Day {
			return nil
		}
		return []*pb.Decision{{Kind: &pb.Decision_TakeMeasure{TakeMeasure: &pb.Measure{Pool: "p", Kind: pb.Measure_KIND_BACK_OFF}}}}
	})
	config.Retention, config.NoSync = Retention{Age: 48 * time.Hour}, true
	e := open(t, config, startMs)
	for day := range int64(10) {
		run(t, e, startMs+day*model.Day, node(strconv.FormatInt(day, 10)))
		must(t, e.Flush())
		if day == 1 {
			run(t, e, startMs+model.Day+2*model.Hour, pendingPod("a", 1))
			run(t, e, startMs+model.Day+2*model.Hour+1000)
		}
	}
	must(t, e.Close())
	kinds, _ := replay(t, config.Dir)
	if !strings.HasPrefix(kinds, "| template pod pass decision") || strings.Count(kinds, "node") > 5 {
		t.Errorf("the log holds %s", kinds)
	}
}

type endlessSweep struct{}

func (endlessSweep) NextDue(reducer.State) int64 { return 1 }

func (endlessSweep) Decide(reducer.State, int64) (*pb.Pass, []*pb.Decision) {
	return &pb.Pass{Stage: pb.Pass_STAGE_DISRUPTION}, nil
}

func TestASweepReturnsAfterEachSlice(t *testing.T) {
	e := open(t, Config{newPolicy: func() policy { return endlessSweep{} }}, startMs)
	run(t, e, startMs)
	if result := run(t, e, startMs); len(result.Events) != 1 || result.WakeMs == 0 || result.WakeMs > startMs {
		t.Errorf("got %+v", result)
	}
}

func TestALongRunHasCheckpointsAndAShortHistory(t *testing.T) {
	config := scripted(t.TempDir(), func(*state.State) []*pb.Decision { return nil })
	config.NoSync = true
	e := open(t, config, startMs)
	for i := range 10_000 {
		pod := pendingPod(strconv.Itoa(i), 1)
		gone := pod
		gone.Removed, gone.Object = true, nil
		run(t, e, startMs+int64(i), pod, gone)
	}
	if len(e.history.tail) > leastTailEvents {
		t.Errorf("%d events are kept in memory", len(e.history.tail))
	}
	must(t, e.Close())
	if kinds, _ := replay(t, config.Dir); strings.Count(kinds, "checkpoint") != 2 {
		t.Errorf("%d checkpoints", strings.Count(kinds, "checkpoint"))
	}
}

func TestARollBackKeepsTheNewerSegmentWhereACaptureFindsIt(t *testing.T) {
	dir := t.TempDir()
	e := open(t, scripted(dir, nil), startMs)
	newer := &pb.Epoch{Versions: &pb.Versions{Reducer: reducer.Version + 1}}
	must(t, e.step.Apply(startMs, &pb.Event{Kind: &pb.Event_Epoch{Epoch: newer}}))
	run(t, e, startMs, node("a"))
	must(t, e.Flush())
	e.Abandon()

	e = open(t, scripted(dir, nil), startMs+1)
	if e.view().Hosts.Len() > 0 {
		t.Error("the state of a newer reducer was taken up")
	}
	path := filepath.Join(t.TempDir(), "capture")
	must(t, newfile.Write(path, func(out io.Writer) error { return e.log.writer.Capture(out, 0, 0) }))
	wantLog(t, path, "| epoch settings epoch node gap epoch settings")
	if sealed, err := eventlog.Sealed(dir, 0); err != nil || len(sealed) != 1 {
		t.Errorf("the archive finds %v: %v", sealed, err)
	}
}

// The first release sets the newest segment aside if the epoch of its snapshot, or of an event, has a reducer after 1.
func TestALogEndsWithASegmentThatTheFirstReleaseStartsOn(t *testing.T) {
	dir := t.TempDir()
	e := open(t, scripted(dir, nil), startMs)
	run(t, e, startMs, node("a"))
	must(t, e.Close())
	var entries []eventlog.Entry
	w, err := eventlog.OpenWriter(dir, eventlog.Options{}, func(entry eventlog.Entry) error {
		entry.Data = slices.Clone(entry.Data)
		entries = append(entries, entry)
		return nil
	})
	must(t, err)
	var parting pb.Snapshot
	must(t, errors.Join(w.Close(), proto.Unmarshal(entries[0].Data, &parting)))
	if len(entries) != 1 || parting.Epoch.Versions != nil || !proto.Equal(parting.Versions, ownVersions()) || len(parting.Hosts) != 1 {
		t.Errorf("the newest segment has %d entries, and begins with %v", len(entries), &parting)
	}
}
