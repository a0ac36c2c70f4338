package engine

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/kubeevents"
	pb "github.com/karp-sh/karp/proto"
)

func quarantined(e *Engine) string {
	var names []string
	for _, q := range e.view().Quarantined {
		names = append(names, q.Object.Name)
	}
	return strings.Join(names, " ")
}

func TestAnObjectThatBreaksTheReducerIsQuarantined(t *testing.T) {
	for name, spoil := range map[string]func(*intake.Observation){
		"error": func(o *intake.Observation) { o.Object.GetNode().Name = "" },
		"panic": func(o *intake.Observation) { o.Object.Kind = &pb.Event_Node{} },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			e := open(t, scripted(dir, nil), startMs)
			bad := node("bad")
			spoil(&bad)
			run(t, e, startMs, node("before"), bad, node("after"), node("bad"), node("before"))
			if quarantined(e) != "bad" || e.view().Hosts.Len() != 2 {
				t.Errorf("quarantined %q, with %d hosts", quarantined(e), e.view().Hosts.Len())
			}
			must(t, e.Close())
			wantLog(t, dir, "| epoch settings node | quarantine node checkpoint |")
		})
	}
}

func TestTheSearchFindsWhatBreaksTheScheduler(t *testing.T) {
	for want, breaks := range map[string]func(*state.State) bool{
		"ns/p7":       func(s *state.State) bool { return s.PodClasses.Has(7) && s.Pools.Len() > 0 },
		"ns/p9 ns/p1": func(s *state.State) bool { return s.PodClasses.Has(1) || s.PodClasses.Has(9) },
		"n4":          func(s *state.State) bool { return s.HostOfNode("n4") != nil && s.Demand.Len() > 0 },
		"second":      func(s *state.State) bool { return s.Pools.Has("second") && s.Demand.Len() > 0 },
		"ns/spare":    func(s *state.State) bool { return s.Buffers.Len() > 0 && s.Pools.Len() > 0 },
		"discount":    func(s *state.State) bool { return s.Overlays.Len() > 0 && s.Pools.Len() > 0 },
	} {
		t.Run(want, func(t *testing.T) {
			dir := t.TempDir()
			e := open(t, scripted(dir, func(s *state.State) []*pb.Decision {
				if breaks(s) {
					panic("a bug")
				}
				return oneAction(s)
			}), startMs)
			world := func(prefix string) []intake.Input {
				inputs := []intake.Input{
					pool("first"), pool("second"),
					intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_BUFFER, Name: "ns/spare", Object: &pb.Event{Kind: &pb.Event_Buffer{Buffer: &pb.Buffer{Name: "ns/spare"}}}},
					intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_OVERLAY, Name: "discount", Object: &pb.Event{Kind: &pb.Event_Overlay{Overlay: &pb.Overlay{Name: "discount"}}}},
				}
				for i := range uint64(9) {
					n := strconv.FormatUint(i+1, 10)
					inputs = append(inputs, pendingPod(prefix+n, i+1), node("n"+n))
				}
				return inputs
			}
			run(t, e, startMs, world("p")...)
			run(t, e, startMs+1000)
			run(t, e, startMs+1000, world("q")...)
			if result := run(t, e, startMs+2000); quarantined(e) != want || len(result.Intents) != 1 {
				t.Errorf("quarantined %q, and then %d intents", quarantined(e), len(result.Intents))
			}
			must(t, e.Close())
			if kinds, _ := replay(t, dir); strings.Count(kinds, "| quarantine") != 1 {
				t.Errorf("the log holds %s", kinds)
			}
			if e = open(t, scripted(dir, nil), startMs+3000); quarantined(e) != "" {
				t.Error("a restart should try the object again")
			}
		})
	}
}

func TestAPassThatIsHalfAppliedOpensNoIntent(t *testing.T) {
	e := open(t, scripted("", func(s *state.State) []*pb.Decision {
		if s.PodClasses.Has(1) {
			return append(oneAction(s), &pb.Decision{})
		}
		return nil
	}), startMs)
	run(t, e, startMs, pendingPod("a", 1), pendingPod("b", 2))
	if result := run(t, e, startMs+1000); len(result.Intents) > 0 || e.view().Intents.Len() > 0 || podNames(e) != "b" {
		t.Errorf("got %+v, and pods %q", result, podNames(e))
	}
}

func TestAFaultThatPassesQuarantinesNothing(t *testing.T) {
	calls := 0
	e := open(t, scripted("", func(s *state.State) []*pb.Decision {
		if calls++; calls == 1 {
			panic("a bug in a cache")
		}
		return oneAction(s)
	}), startMs)
	run(t, e, startMs, pendingPod("a", 1))
	if result := run(t, e, run(t, e, startMs+1000).WakeMs); len(result.Intents) != 1 || quarantined(e) != "" {
		t.Errorf("got %+v", result)
	}
}

func TestAFaultWithNoCulpritEndsInAnEmptyState(t *testing.T) {
	dir := t.TempDir()
	e := open(t, scripted(dir, func(*state.State) []*pb.Decision { panic("a bug") }), startMs)
	run(t, e, startMs, pendingPod("a", 1))
	if _, err := e.Step(startMs+1000, nil); err == nil || !strings.Contains(err.Error(), "a bug") {
		t.Fatalf("got %v", err)
	}
	must(t, e.Close())
	e = open(t, scripted(dir, nil), startMs+1000)
	run(t, e, startMs+1000, pendingPod("b", 1))
	if e.view().Pods.Has(1) || podNames(e) != "b" {
		t.Errorf("got pods %q, or an ID used twice", podNames(e))
	}
	must(t, e.Close())
	wantLog(t, dir, "| epoch settings template pod gap | epoch settings template pod checkpoint |")
}

func TestAQuarantineEndsWithItsObject(t *testing.T) {
	e := open(t, scripted("", nil), startMs)
	bad, gone := node("bad"), node("bad")
	bad.Object.GetNode().Name, gone.Removed = "", true
	if run(t, e, startMs, bad); quarantined(e) != "bad" {
		t.Fatalf("quarantined %q", quarantined(e))
	}
	if run(t, e, startMs, gone); quarantined(e) != "" {
		t.Errorf("%q still suspends voluntary disruption", quarantined(e))
	}
}

func TestAFaultInTellingPendingPodsStopsNoAction(t *testing.T) {
	var lines strings.Builder
	config := scripted("", func(s *state.State) []*pb.Decision {
		return append(oneAction(s), &pb.Decision{
			Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: 1, Count: 1}}, Reasons: []*pb.Reason{{Code: pb.Reason_CODE_TAINT}},
		})
	})
	config.Logger = slog.New(slog.NewTextHandler(&lines, nil))
	e := open(t, config, startMs)
	e.kubeEvents = &kubeevents.Board{} // It panics when it notes what a pod was told.
	intents := run(t, e, startMs, append(listEverything(), pendingPod("a", 1))...).Intents
	intents = append(intents, run(t, e, startMs+1000).Intents...)
	if len(intents) == 0 || quarantined(e) != "" || !strings.Contains(lines.String(), "(*Board).Review") {
		t.Errorf("%d intents, with %q quarantined: %s", len(intents), quarantined(e), lines.String())
	}
}
