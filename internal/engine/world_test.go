package engine

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

const startMs = 1_800_000_000_000

// script is a scheduler with one stage, due when the reducer says that provisioning is.
type script func(*state.State) []*pb.Decision

func (script) NextDue(s reducer.State) int64 { return state.Open(s).DueMs(pb.Pass_STAGE_PROVISION) }

func (decide script) Decide(s reducer.State, nowMs int64) (*pb.Pass, []*pb.Decision) {
	if due := decide.NextDue(s); due == 0 || due > nowMs {
		return nil, nil
	}
	decisions := decide(state.Open(s))
	return &pb.Pass{Stage: pb.Pass_STAGE_PROVISION, Decisions: int32(len(decisions))}, decisions
}

func oneAction(*state.State) []*pb.Decision {
	return []*pb.Decision{{Kind: &pb.Decision_Terminate{Terminate: &pb.Terminate{ProviderId: "i-1"}}}}
}

func scripted(dir string, decide script) Config {
	return Config{Dir: dir, Role: pb.Epoch_ROLE_LEADER, newPolicy: func() policy { return decide }}
}

func open(t testing.TB, config Config, nowMs int64) *Engine {
	t.Helper()
	e, err := Open(config, nowMs)
	must(t, err)
	t.Cleanup(e.Abandon)
	return e
}

func run(t testing.TB, e *Engine, nowMs int64, inputs ...intake.Input) Result {
	t.Helper()
	result, err := e.Step(nowMs, inputs)
	must(t, err)
	return result
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pendingPod(name string, class uint64) intake.Observation {
	return intake.Observation{
		Kind: pb.ObjectKind_OBJECT_KIND_POD, Name: "ns/" + name, UID: name,
		Template: &pb.PodTemplate{Id: class, Namespace: "ns", Requests: &pb.Resources{CpuMillis: 1000, Pods: 1}},
		Object:   &pb.Event{Kind: &pb.Event_Pod{Pod: &pb.Pod{Uid: name, Name: name, Phase: pb.PodPhase_POD_PHASE_UNSCHEDULABLE}}},
	}
}

func node(name string) intake.Observation {
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_NODE, Name: name, UID: name, Object: &pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: name, Uid: name}}}}
}

func pool(name string) intake.Observation {
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_POOL, Name: name, UID: name, Object: &pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: name, Uid: name}}}}
}

func listEverything() []intake.Input {
	var inputs []intake.Input
	for _, kind := range kinds.All.Needed(settings.Default(), nil) {
		inputs = append(inputs, intake.ListEnd{Kind: kind})
	}
	return inputs
}

// replay applies a whole log, checks its snapshots and checkpoints against the state, and returns
// the kinds of its entries. A segment's start is "|", or "gap" after a declared one.
func replay(t *testing.T, path string) (kinds string, events []*pb.Event) {
	t.Helper()
	reader, err := journal.OpenReader(path)
	must(t, err)
	defer reader.Close()
	var words []string
	var now reducer.State
	for {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(words, " "), events
		}
		must(t, err)
		if entry.Snapshot != nil {
			restored, err := reducer.Restore(entry.Snapshot)
			must(t, err)
			if entry.Segment.Join == eventlog.JoinContinuous && !bytes.Equal(reducer.Hash(now), reducer.Hash(restored)) {
				t.Errorf("the snapshot at %d is not the state that the events give", entry.Snapshot.Seq)
			}
			now, words = restored, append(words, map[bool]string{false: "|", true: "gap"}[entry.Segment.Join == eventlog.JoinGap])
			continue
		}
		if checkpoint := entry.Event.GetCheckpoint(); checkpoint != nil && !bytes.Equal(checkpoint.StateHash, reducer.Hash(now)) {
			t.Errorf("checkpoint %d does not match", entry.Event.Seq)
		}
		must(t, reducer.Apply(now, entry.Event))
		words, events = append(words, describe.EventKind(entry.Event)), append(events, entry.Event)
	}
}

func wantLog(t *testing.T, path, want string) []*pb.Event {
	t.Helper()
	got, events := replay(t, path)
	if got != want {
		t.Errorf("the log holds\n%s\nwant\n%s", got, want)
	}
	return events
}

func podNames(e *Engine) string {
	var names []string
	for _, p := range e.view().Pods.All() {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}
