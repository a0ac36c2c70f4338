package report

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/diagnose"
	"github.com/karp-sh/karp/replay/internal/recorded"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
	"github.com/karp-sh/karp/replay/internal/workloads"
)

// markup would end any element or script that it stood in unescaped.
const markup = `</script></title><img id=planted src=x onerror="window.planted=1">`

func opened(t *testing.T, path string, edits ...func(*scenario.Scenario)) *walk.Log {
	t.Helper()
	log, err := walk.Open(recorded.Unguarded(t, path, edits...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Close)
	return log
}

func pageOf(t *testing.T, log *walk.Log, title string, podLimit int) *Page {
	t.Helper()
	page, err := build(t.Context(), log, title, podLimit, nil)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

// cordonPage is of a log whose cordoning controller, like the log itself, is named with markup.
func cordonPage(t *testing.T) *Page {
	t.Helper()
	log := opened(t, "../../../examples/incidents/t3a-cordon.yaml", func(s *scenario.Scenario) { s.World.Nodes[0].Cordon.By = markup })
	return pageOf(t, log, markup, endedPodsKept)
}

const midnight = "testdata/midnight.yaml"

// firstOf returns the oldest node of a type.
func firstOf(page *Page, instanceType string) *node {
	return page.Chart.Nodes[slices.IndexFunc(page.Chart.Nodes, func(n *node) bool { return n.Type == instanceType })]
}

func htmlOf(t *testing.T, page *Page) string {
	t.Helper()
	var out bytes.Buffer
	if err := page.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEachNodeHasItsLifeItsFindingAndItsExplanation(t *testing.T) {
	page := cordonPage(t)
	if len(page.Chart.Nodes) < 10 {
		t.Fatalf("got %d nodes", len(page.Chart.Nodes))
	}
	for i, n := range page.Chart.Nodes[:10] {
		inOrder := n.FromMs < n.ReadyMs && n.ReadyMs < n.LeavingMs && n.LeavingMs < n.GoneMs
		if !inOrder || n.Type != "t3a.large" || !slices.Contains(page.Chart.Findings[0].Nodes, i) || page.stories[i] == nil || page.stories[i].Node != n.Node {
			t.Errorf("got %+v, explained by %+v", n, page.stories[i])
		}
	}
}

func TestFindingsComeFirstAndNamesStayText(t *testing.T) {
	page := cordonPage(t)
	page.Chart.Nodes[0].Node = markup
	html := htmlOf(t, page)
	if finding := strings.Index(html, "churn-cordoned"); finding < 0 || finding > strings.Index(html, "<canvas") {
		t.Error("the finding does not come before the chart")
	}
	if strings.Contains(html, "<img") || !strings.Contains(html, "&lt;img") {
		t.Error("a name is not escaped")
	}
}

func TestALongSeriesKeepsItsPeakAndItsEnd(t *testing.T) {
	var s series
	for ms := range int64(100_000) {
		value := ms % 7
		if ms == 54_321 {
			value = 99
		}
		s.set(ms, value, 1000)
	}
	var peak int64
	for _, point := range s {
		peak = max(peak, point[1])
	}
	if len(s) > 202 || peak != 99 || s[len(s)-1] != [2]int64{99_999, 99_999 % 7} {
		t.Errorf("got %d points, peak %d, last %v", len(s), peak, s[len(s)-1])
	}
}

func TestEveryPodOfANodeIsThereWithWhoEndedIt(t *testing.T) {
	page := pageOf(t, opened(t, midnight), "", endedPodsKept)
	pods, large := page.pods, firstOf(page, "m6a.4xlarge")
	var evicted, deleted, daemons, evictedAnywhere int
	for i := range pods.Name {
		w, end := pods.Workloads[pods.Workload[i]], pods.Endings[pods.Ending[i]]
		if end.Evicted {
			evictedAnywhere++
		}
		switch {
		case pods.Node[i] != large.index:
		case w.Daemon && !end.Displaced && !end.Running:
			daemons++
		case w == workload{"Deployment", "default", "web", false} && end.Evicted && strings.Contains(end.Text, "expired"):
			evicted++
		case w.Name == "web" && !end.Displaced && pods.FromMs[i]+pods.LastedMs[i] < 11*model.Minute:
			deleted++
		default:
			t.Errorf("%s of %v was %+v", pods.Name[i], w, end)
		}
	}
	if evicted != 60 || deleted != 2 || daemons != 1 || !strings.HasPrefix(large.Instance, "i-") {
		t.Errorf("got %d evicted, %d deleted and %d daemons on %+v", evicted, deleted, daemons, large)
	}
	if !slices.Contains(page.Totals, total{"Evictions", strconv.Itoa(evictedAnywhere)}) || page.LeftOut != "" {
		t.Errorf("%d pods were evicted, but the page says %v %s", evictedAnywhere, page.Totals, page.LeftOut)
	}
}

func TestThePageSaysWhichPodsItHasNoRoomFor(t *testing.T) {
	log := opened(t, midnight)
	whole, cut := pageOf(t, log, "", endedPodsKept), pageOf(t, log, "", 10)
	lacking := fmt.Sprintf("lack %d pods, which ended by 2026-03-02 00:1", len(whole.pods.Name)-len(cut.pods.Name))
	// Those that still run are 63 replicas and two daemons.
	if len(cut.pods.Name) != 10+65 || !strings.Contains(htmlOf(t, cut), lacking) {
		t.Errorf("got %d pods, and %q", len(cut.pods.Name), cut.LeftOut)
	}
}

func TestAPodThatShowsBeforeItsNodeGoesToItAndNotToAnEarlierNamesake(t *testing.T) {
	r, old, next := newRoster(10), &node{Node: "a"}, &node{Node: "a", index: 1}
	r.nodeSeen(old)
	r.nodeGone(old)
	r.bound(workloads.Pod{UID: "1", Name: "early", Node: "a", Template: &pb.PodTemplate{}})
	r.nodeSeen(next)
	if got := r.columns(&chart{}).Node; !slices.Equal(got, []int{1}) {
		t.Errorf("got nodes %v", got)
	}
}

func TestTheIdleCurveAddsUpToTheIdleCost(t *testing.T) {
	p, damage, err := plot(t.Context(), opened(t, midnight), endedPodsKept, nil)
	if err := errors.Join(damage, err); err != nil {
		t.Fatal(err)
	}
	var area float64
	for i, point := range p.Idle {
		untilMs := p.EndMs
		if i+1 < len(p.Idle) {
			untilMs = p.Idle[i+1][0]
		}
		area += float64(point[1]) / 1e6 * float64(untilMs-point[0]) / float64(model.Hour)
	}
	if _, idle, _ := p.spend.Statement(); idle <= 0 || idle >= p.spend.Cost() || math.Abs(area-idle) > idle/1000 {
		t.Errorf("the curve comes to $%f, and the idle cost is $%f of $%f", area, idle, p.spend.Cost())
	}
}

func TestAFindingMarksItsClaimsAndTheNodesOfItsEvidence(t *testing.T) {
	page := &Page{Chart: &chart{Nodes: []*node{
		{Claim: "a", Node: "ip-1.internal", FromMs: 10}, {Claim: "b", Node: "ip-1.internal", FromMs: 20, index: 1}, {Claim: "c", FromMs: 20, index: 2}, {Node: "d", index: 3},
	}}}
	page.Findings = []diagnose.Finding{
		{Claims: []string{"c", "unknown"}, Facts: []tell.Line{tell.Mark{TimeMs: 25}.Say("Pod default/d failed on ip-1.internal")}},
		{Claims: []string{"c", "a"}},
	}
	page.mark()
	if got := page.Chart.Findings; !slices.Equal(got[0].Nodes, []int{1, 2}) || !slices.Equal(got[1].Nodes, []int{0, 2}) {
		t.Errorf("got %+v", got)
	}
}

func TestAFindingMarksMoreNodesThanDiagnoseLists(t *testing.T) {
	log := opened(t, "testdata/wave.yaml")
	listed, err := diagnose.Find(t.Context(), log, nil)
	if err != nil || len(listed) == 0 || len(listed[0].Claims) != 100 {
		t.Fatalf("got %+v, %v", listed, err)
	}
	if marked := pageOf(t, log, "", endedPodsKept).Chart.Findings[0]; len(marked.Nodes) < 120 || marked.More {
		t.Errorf("got %+v", marked)
	}
}
