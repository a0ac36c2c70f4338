package report

import (
	"bytes"
	"strings"
	"testing"

	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/replay/internal/recorded"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// markup would end any element or script that it stood in unescaped.
const markup = `</script></title><img id=planted src=x onerror="window.planted=1">`

// cordonPage is of a log whose cordoning controller, like the log itself, is named with markup.
func cordonPage(t *testing.T) *Page {
	t.Helper()
	log, err := walk.Open(recorded.Unguarded(t, "../../../examples/incidents/t3a-cordon.yaml", func(s *scenario.Scenario) { s.World.Nodes[0].Cordon.By = markup }))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	page, err := Build(t.Context(), log, markup, nil)
	if err != nil {
		t.Fatal(err)
	}
	return page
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
		if !inOrder || n.Type != "t3a.large" || n.Finding != 1 || page.stories[i] == nil || page.stories[i].Node != n.Node {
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
