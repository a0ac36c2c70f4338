package replay

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

func summarize(t *testing.T, paths ...string) *Summary {
	t.Helper()
	summary, err := Summarize(t.Context(), Source{Paths: paths})
	must(t, err)
	return summary
}

func TestSummary(t *testing.T) {
	want := &Summary{
		Start: tell.Time(startMs), End: tell.Time(startMs + 2*model.Hour), Segments: 3, Events: 41, Decisions: 2, Gaps: []Gap{},
		Epochs:   []Epoch{{Seq: 1, Start: tell.Time(startMs), Role: "leader", Replica: "karp-0"}},
		Launches: 1, LaunchesByType: map[string]int{"m5.large": 1}, Removals: 1, RemovalsByReason: map[string]int{"expired": 1},
		Evictions: 1, PodsDisplaced: 1, PeakNodes: 2, Cost: 1 + 2 + 0.5 + 1, Nodes: 1, PendingPods: 1, PricePerHour: 2,
	}
	if diff := cmp.Diff(want, summarize(t, twoHours(t)), cmpopts.IgnoreFields(Epoch{}, "ID", "Versions")); diff != "" {
		t.Error(diff)
	}
}

func TestSummaryOfOneSegmentKnowsItsEpochAndLaunchesNothing(t *testing.T) {
	s := summarize(t, filepath.Join(twoHours(t), "0000000002.seg"))
	if len(s.Epochs) != 1 || s.Launches != 0 || s.Removals != 1 || s.Cost != 2 {
		t.Errorf("got %+v", s)
	}
}

func TestSummaryTellsADeclaredGapFromAMissingSegment(t *testing.T) {
	s := newScript(t, "karp-0", pb.Epoch_ROLE_LEADER)
	s.sync()
	s.machine("one", "general")
	s.at(60).pod(1, "")
	s.diskDown = true
	s.at(120).machine("two", "general")
	s.segment()
	s.at(180).pod(2, "")
	got := summarize(t, s.close())
	want := []Gap{{Cause: "declared", AfterSeq: 24, ResumeSeq: 27, Start: tell.Time(startMs + model.Hour), End: tell.Time(startMs + 2*model.Hour)}}
	if !cmp.Equal(got.Gaps, want) || got.Launches != 2 || got.Cost != 3 {
		t.Errorf("got %+v", got)
	}

	dir := twoHours(t)
	must(t, os.Remove(filepath.Join(dir, "0000000002.seg")))
	got, err := Summarize(t.Context(), Source{Paths: []string{dir}})
	if err == nil || !strings.Contains(err.Error(), "0000000002.seg") || len(got.Gaps) != 1 || got.Gaps[0].Cause != "damage" || got.PendingPods != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestReplicasReadAsOneHistory(t *testing.T) {
	leader, standby := newScript(t, "karp-0", pb.Epoch_ROLE_LEADER), newScript(t, "karp-1", pb.Epoch_ROLE_STANDBY)
	for _, s := range []*script{leader, standby} {
		s.sync()
		s.at(10).machine("one", "general")
		s.at(20).pod(1, "node-one")
	}
	standby.at(25).machine("unseen", "general") // The leader has died by now.
	standby.at(30).epoch("karp-1", pb.Epoch_ROLE_LEADER)
	standby.sync()
	leader.at(35).epoch("karp-0", pb.Epoch_ROLE_STANDBY)
	leader.sync()
	for _, s := range []*script{leader, standby} {
		s.at(40).machine("two", "general")
		s.at(70).pod(2, "node-two")
	}
	paths := []string{standby.close(), leader.close()}

	got := summarize(t, paths...)
	if len(got.Epochs) != 2 || got.Epochs[0].Replica != "karp-0" || got.Epochs[1].Replica != "karp-1" || got.Launches != 3 || got.Cost != 2.25 {
		t.Errorf("got %+v", got)
	}
	for since, want := range map[string]int{"start": 2, "03:15": 2, "03:28": 1, "03:50": 1} {
		if pods := texts(t, Filter{Since: since, Kinds: []string{"pod"}}, paths...); len(pods) != want {
			t.Errorf("since %s: got %q, want %d", since, pods, want)
		}
	}
}
