package advise

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/karp-sh/karp/internal/api"
)

func runsOf(like Figures, costs ...float64) (runs []outcome) {
	for _, like.Cost = range costs {
		runs = append(runs, outcome{like, &survey{}})
	}
	return runs
}

func TestOnlyAClearGainThatHarmsNoPodIsAdvice(t *testing.T) {
	const hour = 3600
	for name, c := range map[string]struct {
		kind          Kind
		before, after []outcome
		want          string
	}{
		"clear":        {Spot, runsOf(Figures{}, 100, 101, 99), runsOf(Figures{}, 95, 94), ""},
		"small":        {Spot, runsOf(Figures{}, 100, 100, 100), runsOf(Figures{}, 98, 98), "within the noise of 3.0%"},
		"scattered":    {Spot, runsOf(Figures{}, 96, 100, 104), runsOf(Figures{}, 90, 94), "within the noise of 12.0%"},
		"dearer":       {Spot, runsOf(Figures{}, 100), runsOf(Figures{}, 110), "worse"},
		"launches":     {Spot, runsOf(Figures{}, 100), runsOf(Figures{Launches: 2000}, 90), "worse"},
		"starves pods": {Spot, runsOf(Figures{}, 100), runsOf(Figures{WaitSeconds: 11 * hour}, 90), "pods wait too much longer"},
		"breaks pods":  {Spot, runsOf(Figures{}, 100), runsOf(Figures{FailedPods: 3}, 50), "more pods fail"},
		"ends a wait":  {Limit, runsOf(Figures{WaitSeconds: 50 * hour}, 100), runsOf(Figures{}, 110), ""},
	} {
		if got := yardstickFor(c.kind, 0.01).judge(c.before, c.after, leastGain).objection; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALoosenedBudgetStillHoldsDrift(t *testing.T) {
	drifted := []api.DisruptionReason{api.ReasonDrifted}
	got := loosened([]api.Budget{{Nodes: "0", Schedule: "0 9 * * *", Duration: "8h"}, {Nodes: "1", Reasons: []api.DisruptionReason{api.ReasonEmpty}}})
	want := []api.Budget{
		{Nodes: "0", Schedule: "0 9 * * *", Duration: "8h", Reasons: drifted},
		{Nodes: "20%", Reasons: []api.DisruptionReason{api.ReasonEmpty, api.ReasonUnderutilized}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNamesStayTextInAShell(t *testing.T) {
	const namespace, name = "-n $(echo x)", "it's `echo y`; *"
	p := podBudgetPatch(namespace + "/" + name)
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `kubectl() { printf '%s\n' "$@"; }; `+p.Command).Output()
	want := []string{"patch", "pdb/" + name, "--namespace=" + namespace, "--type", "merge", "--patch", string(p.MergePatch), ""}
	if diff := cmp.Diff(want, strings.Split(string(out), "\n")); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
