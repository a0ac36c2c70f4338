package whatif

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/recorded"
)

const incidents = "../../examples/incidents/"

func logOf(t *testing.T, path string, edits ...func(*scenario.Scenario)) replay.Source {
	t.Helper()
	return replay.Source{Paths: []string{recorded.Unguarded(t, path, edits...)}}
}

// poolWithout asks about the incidents' pool with some text taken out.
func poolWithout(t *testing.T, text string) Question {
	t.Helper()
	pool, err := os.ReadFile(incidents + "manifests/batch-pool.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return Question{Manifests: []string{"-"}, Stdin: strings.NewReader(strings.Replace(string(pool), text, "", 1))}
}

func guarded() Question { return Question{Settings: map[string]string{"guard": "true"}} }

func estimate(t *testing.T, source replay.Source, question Question, saveAs string) *Estimate {
	t.Helper()
	e, err := Fork(t.Context(), source, question, saveAs)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func requireNear(t *testing.T, e *Estimate, share float64) {
	t.Helper()
	near := func(got, want float64) bool { return want > 0 && math.Abs(got-want) <= share*want }
	if !near(float64(e.Unchanged.Launches), float64(e.Recorded.Launches)) || !near(e.Unchanged.Cost, e.Recorded.Cost) {
		t.Errorf("with no change the fork gives %+v, and the log has %+v", e.Unchanged, e.Recorded)
	}
}

func TestAForkRepeatsALoopAndTheGuardEndsIt(t *testing.T) {
	for _, name := range []string{"t3a-churn", "t3a-cordon", "short-jobs"} {
		t.Run(name, func(t *testing.T) {
			// The fork has another seed than the log, so its boots take other times.
			e := estimate(t, logOf(t, incidents+name+".yaml", func(s *scenario.Scenario) { s.Seed = 7 }), guarded(), "")
			requireNear(t, e, 0.1)
			if e.Recorded.Launches < 10 || e.Changed.Launches > 4 || e.Changed.PendingPods != 0 {
				t.Errorf("the log has %+v, and the guard gives %+v", e.Recorded, e.Changed)
			}
		})
	}
}

func TestAForkBeginsWithTheGuardsActions(t *testing.T) {
	s, err := scenario.Load(incidents + "t3a-churn.yaml")
	if err != nil {
		t.Fatal(err)
	}
	// The Job never ends on a good node. The bar is in force by the second hour, when that node is taken away.
	s.World.Pods = s.World.Pods[:1]
	s.Timeline = append(s.Timeline, scenario.Step{At: 70 * time.Minute, DeleteClaims: &scenario.Nodes{}})
	dir := filepath.Join(t.TempDir(), "log")
	if _, err := sim.Run(t.Context(), s, sim.Options{LogDir: dir, Override: scenario.Settings{"guard": "true"}}); err != nil {
		t.Fatal(err)
	}
	e := estimate(t, replay.Source{Paths: []string{dir}}, Question{Since: "+1h"}, "")
	if e.Recorded.Launches == 0 || !maps.Equal(e.Unchanged.LaunchesByType, e.Recorded.LaunchesByType) {
		t.Errorf("the fork launches %v, and the log has %v", e.Unchanged.LaunchesByType, e.Recorded.LaunchesByType)
	}
}

func TestAForkRepeatsTheRollForANewAuthority(t *testing.T) {
	source := logOf(t, "../../internal/test/cases/testdata/lifecycle/drift-under-budget.yaml", func(s *scenario.Scenario) {
		s.Timeline[1].NewImage, s.Timeline[1].RotateCA = false, true
	})
	// From before the rotation, and from the middle of its roll.
	for _, since := range []string{"+3m", "+8m"} {
		question := guarded()
		question.Since = since
		requireNear(t, estimate(t, source, question, ""), 0.35)
	}
}

func TestAForkRollsTheNodesThatItBeganWithForANewImage(t *testing.T) {
	source := logOf(t, shop, func(s *scenario.Scenario) {
		s.Duration, s.Timeline = time.Hour, []scenario.Step{{At: 10 * time.Minute, NewImage: true}}
		s.Manifests = objectsIn(t, shopWith(t, "@v20250101", "@latest"))
	})
	requireNear(t, estimate(t, source, Question{Since: "+5m"}, ""), 0.25)
}

func TestTheLoopEndsWithoutTheBadType(t *testing.T) {
	source := logOf(t, incidents+"t3a-churn.yaml")
	for _, since := range []string{"", "+15m"} {
		question := poolWithout(t, ` "t3a.large",`)
		question.Since = since
		e := estimate(t, source, question, "")
		requireNear(t, e, 0.1)
		if e.Changed.Launches != 1 || e.Changed.LaunchesByType["t3a.large"] != 0 || e.Changed.PendingPods+e.Changed.FailedPods != 0 || e.Recorded.FailedPods < 9 {
			t.Errorf("since %q: got %+v, and the log has %+v", since, e.Changed, e.Recorded)
		}
	}
}

func TestTheRecordedFiguresAreTheSummarys(t *testing.T) {
	source := logOf(t, "../../examples/quickstart.yaml")
	summary, err := replay.Summarize(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	if got := estimate(t, source, Question{}, "").Recorded; got.Launches != summary.Launches || got.Evictions != summary.Evictions || got.Cost != summary.Cost {
		t.Errorf("got %+v, and the summary has %+v", got, summary)
	}
}

func TestASavedForkRunsAsTheForkDid(t *testing.T) {
	source := logOf(t, "../testdata/private.yaml")
	for _, since := range []string{"", "+7m", "+8m20s"} {
		file := filepath.Join(t.TempDir(), "fork.yaml")
		e := estimate(t, source, Question{Since: since}, file)
		requireNear(t, e, 0.3)
		if e.Unchanged.PendingPods != e.Recorded.PendingPods {
			t.Errorf("since %q: %d pods are pending in the fork, and %d in the log", since, e.Unchanged.PendingPods, e.Recorded.PendingPods)
		}
		saved, err := scenario.Load(file)
		if err != nil {
			t.Fatal(err)
		}
		result, err := sim.Run(t.Context(), saved, sim.Options{})
		if err != nil || len(result.Launches) != e.Unchanged.Launches || len(result.Evictions) != e.Unchanged.Evictions {
			t.Errorf("since %q: %d launches and %d evictions, %v; the fork had %+v", since, len(result.Launches), len(result.Evictions), err, e.Unchanged)
		}
		if _, err := Fork(t.Context(), source, Question{}, file); err == nil {
			t.Error("the scenario was overwritten")
		}
	}
}

func TestAForkOfAClusterAtRestStaysAtRest(t *testing.T) {
	e := estimate(t, logOf(t, incidents+"spot-to-spot.yaml"), Question{Since: "+20m", Until: "+110m"}, "")
	if got, want := e.Unchanged, e.Recorded; got.Launches+got.Evictions != 0 || got.Nodes != 1 || math.Abs(got.Cost-want.Cost) > want.Cost/100 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestDiffShowsJustWhatAChangeDecidesOtherwise(t *testing.T) {
	source := logOf(t, incidents+"t3a-churn.yaml")
	diff := func(question Question) *Differences {
		d, err := Diff(t.Context(), source, question, 1)
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	for _, same := range []Question{{}, poolWithout(t, ""), {Settings: map[string]string{"guard": "false"}}} {
		if d := diff(same); d.Passes == 0 || d.Differing+d.Reworded+len(d.Totals) != 0 {
			t.Errorf("no change gives %+v", d)
		}
	}
	d := diff(poolWithout(t, ` "t3a.large",`))
	i := slices.IndexFunc(d.Totals, func(total Total) bool { return total.InstanceType == "t3a.large" })
	if i < 0 || d.Totals[i].Recorded < 10 || d.Totals[i].Replayed != 0 {
		t.Errorf("got %+v", d.Totals)
	}
	if first := d.First[0]; len(d.First) != 1 || !strings.Contains(first.Recorded[0], "as t3a.large") || strings.Contains(first.Replayed[0], "t3a.large") {
		t.Errorf("got %+v", d.First)
	}
	late := guarded()
	late.Since = "+1h"
	if all, part := diff(guarded()), diff(late); part.Differing == 0 || part.Differing >= all.Differing || all.Totals[0].Decision != "strike" {
		t.Errorf("the guard gives %+v, and from the second hour %+v", all, part)
	}
}

func TestABadQuestionNamesItsCause(t *testing.T) {
	source := logOf(t, incidents+"runaway-launch.yaml")
	for want, question := range map[string]Question{
		"guard":           {Settings: map[string]string{"guarb": "true"}},
		"absent.yaml":     {Manifests: []string{"absent.yaml"}},
		"no Kubernetes":   {Manifests: []string{"-"}, Stdin: strings.NewReader("")},
		"is not a time":   {Since: "noon"},
		"nothing of the ": {Since: "+9h"},
	} {
		_, diffErr := Diff(t.Context(), source, question, 1)
		file := filepath.Join(t.TempDir(), "fork.yaml")
		_, forkErr := Fork(t.Context(), source, question, file)
		for _, err := range []error{diffErr, forkErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if _, err := os.Stat(file); err == nil {
			t.Errorf("%q left a file", want)
		}
	}
}

func TestAForkCountsTheDefaultsThatALimitRangeGivesDaemons(t *testing.T) {
	e := estimate(t, logOf(t, "testdata/limit-range.yaml"), Question{}, "")
	if e.Recorded.LaunchesByType["m6a.2xlarge"] != 1 || !maps.Equal(e.Unchanged.LaunchesByType, e.Recorded.LaunchesByType) {
		t.Errorf("the fork launches %v, and the log has %v", e.Unchanged.LaunchesByType, e.Recorded.LaunchesByType)
	}
}
