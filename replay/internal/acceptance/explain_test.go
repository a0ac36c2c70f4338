package acceptance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/cli/plan"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/internal/explain"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// drifting gives three nodes a new label, and a budget of one node.
func drifting(t *testing.T) run {
	t.Helper()
	before := pool(`disruption: {consolidateAfter: 1h, budgets: [{nodes: "1"}]},`, "m5.large")
	after := strings.ReplaceAll(strings.Replace(before, "template: {", "template: {metadata: {labels: {tier: gold}}, ", 1), "\n", "\n    ")
	return simulate(t, parse(t, "duration: 3h\nworld: {pods: [{name: web, stopsIn: 25s}]}\ntimeline:\n  - at: 90m\n    apply:"+after, before, deployment("web", 3, "1500m")), true)
}

func TestDriftNamesTheFieldAndWhatUsedUpTheBudget(t *testing.T) {
	r := drifting(t)
	first := r.Terminations[0]
	last := r.explain("node", r.Terminations[2].Node, "")
	says(t, last, "Which field drifted?", "labels from (none) to (tier=gold)", "It drifted: the NodePool's", "labels", "disruption budget", "Explain decision ")
	says(t, r.explain("decision", r.decisions("keep", "disruption budget")[0], ""), "What used up the budget?", "0 as Drifted", first.Node+" is being removed as drifted")
	says(t, r.explain("pool", "main", "+90m40s"), "labels from (none)", "What used up the budget?", first.Node, "Why are its nodes not consolidated?", "2 nodes")
	says(t, r.explain("pod", "default/"+r.Evictions[0].Pod.Name, ""), "karp made claim", "It was bound to node "+first.Node, "karp asked to evict it", "drifted", "It was gone")
	says(t, r.explain("decision", r.decisions("launch", "")[0], ""), "launch 1 instance", "What came of it?", "launched aws:///")
	says(t, r.explain("decision", r.decisions("create-claim", "")[0], ""), "create claim", "Which pods caused", "1 pod landed", "Why this type", "Which settings")
}

func TestOneNodeIsExplainedAsItIsAmongAll(t *testing.T) {
	r := drifting(t)
	log := must(walk.Open(r.source.Paths...))(t)
	defer log.Close()
	all := must(explain.Nodes(t.Context(), log, nil))(t)
	if len(all) != len(r.Launches) || must(replay.Summarize(t.Context(), r.source))(t).Segments < 2 {
		t.Fatalf("%d explanations for %d launches, or only one segment", len(all), len(r.Launches))
	}
	for _, launch := range r.Launches {
		i := slices.IndexFunc(all, func(e *replay.Explanation) bool { return e.Claim == launch.Claim })
		for _, name := range []string{launch.Node, launch.Claim, launch.ProviderID} {
			if got, want := r.explain("node", name, ""), textOf(all[i]); got != want {
				t.Errorf("by the name %s:\n%s\n\namong all:\n%s", name, got, want)
			}
		}
	}
}

func TestWhatIsNotInTheLogIsAnError(t *testing.T) {
	r := simulate(t, parse(t, "duration: 5m", pool("", "m5.large"), deployment("web", 1, "1")), true)
	for _, c := range [][4]string{
		{"pod", "nobody", "", `no pod "nobody"`}, {"node", r.Launches[0].Node, "+10s", "no node"}, {"pool", "other", "", "no pool"},
		{"decision", "1", "", "not a decision"}, {"decision", "99999", "", "no decision"}, {"decision", "x", "", "sequence number"},
		{"service", "web", "", "use pod, deployment"}, {"pool", "main", "2020-01-01", "outside the log"}, {"pool", "main", "soon", "not a time"},
	} {
		if _, err := replay.Explain(t.Context(), r.source, c[0], c[1], c[2]); err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestStateAtAMomentPlansAsKarpDidThen(t *testing.T) {
	r := simulate(t, variant{1, strings.NewReplacer()}.load(t, "quickstart"), true)
	const at = "09:10:00.5" // The pods are pending, and their batch is still open.
	before, after := must(replay.StateAt(t.Context(), r.source, at))(t), must(replay.StateAt(t.Context(), r.source, "09:10:05"))(t)
	if len(before.Pending) != 1 || len(before.Nodes) == 0 || before.Nodes[0].Status != "ready" || before.Nodes[0].Requested.Cpu().MilliValue() < 500 ||
		before.PricePerHour <= 0 || before.NodePools[0].Limits.Cpu().String() != "200" || before.Settings["guard"] != "true" {
		t.Fatalf("%+v", before)
	}
	says(t, after.Pending[0].Reason, "room is nominated")

	var manifests bytes.Buffer
	must(0, replay.WriteManifests(t.Context(), &manifests, r.source, at))(t)
	planned := must(must(plan.Load([]string{"-"}, &manifests, nil))(t).Plan(catalog.Builtin(), settings.Default()))(t)
	var got, want []string
	pods := 0
	for _, node := range planned.Nodes {
		got, pods = append(got, node.InstanceType), pods+len(node.Pods)
	}
	for _, node := range after.Nodes[len(before.Nodes):] {
		want = append(want, node.InstanceType)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) || len(got) == 0 || pods != len(before.Pending[0].Pods) {
		t.Errorf("planned %v for %d pods, and karp launched %v for %d", got, pods, want, len(before.Pending[0].Pods))
	}
}

func TestSeveralLogsAreOneHistory(t *testing.T) {
	s := variant{1, strings.NewReplacer()}.load(t, "incidents/spot-to-spot", "    restart:\n", "    restart:\n      loseLog: true\n")
	r := simulate(t, s, true)
	if r.source.Paths = r.Logs; len(r.Logs) != 2 {
		t.Fatalf("logs: %v", r.Logs)
	}
	e := must(replay.Explain(t.Context(), r.source, "node", r.Launches[0].Node, ""))(t)
	says(t, textOf(e), "ran 2 pods", "karp made the claim", "which is off", "spot-to-spot consolidation on", "15 cheaper", "the drain was held", "with 1 pod on it", "It was gone")
	if team := r.explain("namespace", "default", ""); strings.Contains(team, "after a gap") || !strings.Contains(team, fmt.Sprint(len(r.Waits), " pods waited for a node")) {
		t.Errorf("the second log lists the same pods again, and %d waited:\n%s", len(r.Waits), team)
	}
	findings := must(replay.Diagnose(t.Context(), r.source))(t)
	if len(findings) != 1 || findings[0].Facts[0].Log != r.Logs[1] || e.Sections[0].Lines[0].Log != r.Logs[0] {
		t.Errorf("%+v\n%+v", findings, e.Sections[0])
	}
}

func TestWhatIsWholeOfADamagedLogIsStillTold(t *testing.T) {
	r := simulate(t, variant{1, strings.NewReplacer()}.load(t, "incidents/spot-to-spot"), true)
	first := must(filepath.Glob(filepath.Join(r.source.Paths[0], "*.seg")))(t)[0]
	must(0, os.Truncate(first, 100))(t)
	findings, err := replay.Diagnose(t.Context(), r.source)
	if len(findings) != 1 || err == nil || !strings.Contains(err.Error(), filepath.Base(first)) {
		t.Errorf("%+v, %v", findings, err)
	}
	e, err := replay.Explain(t.Context(), r.source, "node", r.Launches[0].Node, "")
	if e == nil || err == nil {
		t.Fatalf("%+v, %v", e, err)
	}
	says(t, textOf(e), "does not say", "15 cheaper", "the drain was held")
}

func TestSummaryLinksEpochsAndSpellsReasonsAsKeys(t *testing.T) {
	r := simulate(t, parse(t, "duration: 20m\nworld: {nodes: [{neverJoins: true}]}\ntimeline: [{at: 5m, restart: {}}]", pool(eager, "m5.large"), deployment("web", 1, "1")), true)
	s := must(replay.Summarize(t.Context(), r.source))(t)
	if e := s.Epochs; len(e) != 2 || e[0].Predecessor != "" || e[1].Predecessor != e[0].ID || !e[1].Simulation {
		t.Errorf("epochs: %+v", e)
	}
	if s.RemovalsByReason["never-registered"] != 1 || s.Removals != len(r.Terminations) {
		t.Errorf("removals: %v, of %d terminations", s.RemovalsByReason, len(r.Terminations))
	}
}
