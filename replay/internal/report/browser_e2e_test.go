//go:build e2e

package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/replay/internal/diagnose"
	"github.com/karp-sh/karp/replay/internal/explain"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const red, blue = "#d33a2f", "#3472d8"

func TestTheReportAnswersThePointerAndTheKeyboard(t *testing.T) {
	page := cordonPage(t)
	nodes := page.Chart.Nodes
	nodes[9].Node = markup
	b := open(t, page)
	b.untilExplains(nodes[0].Node)

	b.do(chromedp.MouseClickXY(b.pointOf(8)))
	b.untilExplains(nodes[8].Node)
	if story := value[string](b, `document.getElementById("story").textContent`); !strings.Contains(story, markup) {
		t.Errorf("the explanation does not say who cordoned the node: %s", story)
	}
	b.do(chromedp.KeyEvent(kb.ArrowRight))
	b.untilExplains(markup)
	b.until(`!document.getElementById("planted") && !window.planted && performance.getEntriesByType("resource").length === 0`)

	const shownRange = `document.getElementById("range").textContent`
	whole := fmt.Sprintf("%q", value[string](b, shownRange))
	x, y := b.pointOf(8)
	for _, zoomIn := range []chromedp.Action[chromedp.Void]{chromedp.KeyEvent("+"), chromedp.Click(chromedp.CSS("#zoom-in")), chromedp.DragAndDropXY(x-40, y, x+40, y, 4)} {
		b.do(zoomIn)
		b.until(shownRange + " !== " + whole)
		b.do(chromedp.Focus(chromedp.CSS("#scroller")), chromedp.KeyEvent("0"))
		b.until(shownRange + " === " + whole)
	}

	b.do(chromedp.DragAndDropXY(x-40, y, x+40, y, 4))
	for scheme, colour := range map[string]string{"light": red, "dark": "#ff7a6e"} {
		params := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, params); err != nil {
			t.Fatal(err)
		}
		b.untilPainted(8, colour)
	}
}

func TestEveryOneOfFiveThousandNodesCanBeReached(t *testing.T) {
	const count, startMs, hourMs = 5000, 1_772_334_000_000, 3_600_000
	page := &Page{Title: "large", pods: &podColumns{}, Chart: &chart{StartMs: startMs, EndMs: startMs + 24*hourMs, Pending: series{{startMs, 1}}, Price: series{{startMs, 1}}, Idle: series{{startMs, 0}}}}
	for i := range int64(count) {
		name, from := fmt.Sprintf("node-%04d", i), startMs+i*1000
		page.Chart.Nodes = append(page.Chart.Nodes, &node{Node: name, Type: fmt.Sprint("type-", i%20), FromMs: from, ReadyMs: from + 60_000})
		page.stories = append(page.stories, &explain.Explanation{Summary: "The story of " + name})
	}
	b := open(t, page)
	// The page's size must not follow the number of nodes.
	b.until(`document.querySelectorAll("*").length < 200 && document.getElementById("lanes").height < 1000`)

	// At first they all fit, with hardly any scrolling.
	b.until(`layout.height <= 20 * LEAST_LANE`)
	b.untilPainted(0, blue)
	b.click("#spread")

	b.do(chromedp.Focus(chromedp.CSS("#scroller")), chromedp.KeyEvent(kb.ArrowDown+strings.Repeat(kb.ArrowDown, 19)+kb.End))
	b.untilExplains("node-4999")
	b.untilPainted(count-201, blue)
	b.do(chromedp.MouseClickXY(b.pointOf(count - 201)))
	b.untilExplains("node-4799")

	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "node-2345"))
	b.until(`document.getElementById("story").textContent.includes("The story of node-2345") && document.getElementById("count").textContent === "1 of 5,000 nodes"`)
}

func midnightPage(t *testing.T) (page *Page, large, small *node) {
	t.Helper()
	page = pageOf(t, opened(t, midnight), "midnight", endedPodsKept)
	return page, firstOf(page, "m6a.4xlarge"), firstOf(page, "m6a.large")
}

func TestASearchShowsNodesAndEvictions(t *testing.T) {
	page, large, small := midnightPage(t)
	b := open(t, page)
	for _, query := range []string{"web", "default/web", "Deployment/web", "deployment default/web", "web general"} {
		b.search(query)
		b.untilSays("#count", "2 of 4 nodes")
		b.untilSays("#story", "Deployment default/web122 pods on 2 nodes", "60 pods evicted or displaced", "evicted by karp to replace an expired node", large.Node)
	}
	b.search("web-2")
	b.untilCounts("#story .pod.evicted", 3)
	b.until(`evictionBars().bars.reduce((sum, bar) => sum + bar.byKarp, 0) === 3`)
	b.click("#story .pod a")
	b.untilExplains(small.Node)
	b.untilCounts("#pods[open] .noted", 3)

	pod := page.pods.Name[slices.IndexFunc(page.pods.Name, func(name string) bool { return strings.HasPrefix(name, "web-2-") })]
	for query, want := range map[string]*node{large.Instance: large, "aws:///us-east-1a/" + large.Instance: large, pod: small} {
		b.search("nothing")
		b.untilSays("#story", "No node matches")
		b.search(query)
		b.untilSays("#count", "1 of 4 nodes")
		b.untilExplains(want.Node)
		b.untilSays("#story .tally", "evicted by karp")
	}
}

func TestEveryPodOfANodeIsReachableWithWhoEndedIt(t *testing.T) {
	page, large, _ := midnightPage(t)
	page.pods.Name[slices.Index(page.pods.Node, large.index)] = markup
	page.pods.Workloads[0].Name = markup
	b := open(t, page)
	b.do(chromedp.MouseClickXY(b.pointOf(large.index)))
	b.untilSays("#pods summary", "62 pods and 1 daemon")
	b.press("#pods summary", kb.Enter)
	b.press("#pods .more-items", kb.Enter)
	b.untilCounts("#pods .pod", 63)
	b.untilCounts("#pods .pod.evicted", 60)
	b.untilSays("#pods .ending", "evicted by karp to replace an expired node", "deleted by")
	for i, name := range page.pods.Name {
		if page.pods.Node[i] == large.index {
			b.untilSays("#pods .pod b", name)
		}
	}
	b.until(`byId("pods").contains(document.activeElement) && !byId("planted") && !window.planted`)
}

func TestTheAddressCarriesTheView(t *testing.T) {
	page, large, small := midnightPage(t)
	// A node's name can be used again.
	later := page.Chart.Nodes[slices.IndexFunc(page.Chart.Nodes, func(n *node) bool { return n.Type == large.Type && n != large })]
	later.Node = large.Node
	b := open(t, page)
	whole := b.text("#range")

	// Three letters are one step of the history.
	b.press("#filter", "web")
	b.untilSays("#count", "2 of 4")
	b.do(chromedp.MouseClickXY(b.pointOf(later.index)))
	b.untilSays("#lead p", later.Instance)
	b.click("#zoom-in")
	zoomed := b.text("#range")
	b.until(`/^#from=2026-03-0.T.+&to=.+&q=web&node=.+~2$/.test(location.hash)`)

	b.load(chromedp.Reload())
	b.untilSays("#lead p", later.Instance)
	b.untilRange(zoomed)
	b.until(`byId("filter").value === "web"`)
	for _, step := range []string{`view.selected && byId("range").textContent === %q`, `!view.selected && byId("filter").value === "web" && %q`, `byId("filter").value === "" && found.nodes.length === 4 && %q`} {
		value[bool](b, `history.back(), true`)
		b.until(fmt.Sprintf(step, whole))
	}
	value[bool](b, `history.forward(), true`)
	b.untilSays("#story", "Deployment default/web")

	b.show("#node=" + small.Instance)
	b.untilExplains(small.Node)
	for _, bad := range []string{
		"from=yesterday&to=1", "to=1999-01-01T00:00:00Z", "from=2099-01-01T00:00:00Z", "from=2026-13-45T99:00:00Z", "at=9e99",
		"node=gone", "node=__proto__", "node=" + small.Node + "~-1", "finding=7", "finding=length", "node=%E0%A4%A",
	} {
		b.show("#" + bad)
		b.untilSays("#notice", "does not fit this report")
		b.untilRange(whole)
		b.untilSays("#story", "Pick a node")
	}
	value[bool](b, fmt.Sprintf(`location.hash = "q=" + encodeURIComponent(%q), true`, markup))
	b.untilExplains(markup)
	b.until(`byId("notice").hidden && !byId("planted") && !window.planted`)
}

func TestAFindingMarksItsNodesAndItsEvidenceIsLinks(t *testing.T) {
	page := cordonPage(t)
	nodes, first := page.Chart.Nodes, page.Findings[0]
	// A lesser finding about two nodes that the first has too.
	fact := tell.Mark{TimeMs: nodes[7].ReadyMs, Seq: 1}.Say("Claim %s and node %s", nodes[7].Claim, nodes[8].Node)
	page.Findings = []diagnose.Finding{first, {Summary: markup, Start: first.Start, End: first.End, Facts: []tell.Line{fact}}}
	page.Chart.Findings = nil
	page.mark()
	b := open(t, page)

	b.click(".finding + .finding > summary")
	b.press(".finding + .finding .button", kb.Enter)
	b.untilSays("#story", "Finding 2", markup, "2 nodes marked", nodes[7].Node, nodes[8].Node)
	b.load(chromedp.Reload())
	b.untilSays("#unmark", "Finding 2")
	value[bool](b, fmt.Sprintf(`go({from: %d, to: %d}), true`, nodes[7].FromMs, nodes[9].GoneMs))
	b.untilPainted(8, red)
	b.untilPainted(9, blue)
	b.click("#unmark")
	b.untilPainted(9, red)

	b.click(".evidence summary")
	b.untilCounts(".finding:first-of-type .evidence .when a", len(first.Facts))
	last := first.Facts[len(first.Facts)-1]
	b.click(".evidence li:last-child .when a")
	b.until(fmt.Sprintf(`view.moment === %d && inRange(view.moment) && view.to - view.from <= 10 * MINUTE && location.hash.includes("&finding=1&at=")`, last.Time.UnixMilli()))
	b.until(fmt.Sprintf(`namesOf(view.selected).some((name) => %q.includes(name))`, last.Text))
	b.untilSays("#story .noted", timeText(last.Time.UnixMilli()))

	value[bool](b, `document.querySelectorAll("details").forEach((each) => { each.open = true }), true`)
	b.click(".finding + .finding .evidence li span:last-child a:last-child")
	b.untilExplains(nodes[8].Node)
}

func TestTheCurvesHaveAScaleAndAReadout(t *testing.T) {
	page, large, _ := midnightPage(t)
	b := open(t, page)
	written := value[[]string](b, `(() => {
		const context = byId("curves").getContext("2d"), texts = [];
		context.fillText = (text) => texts.push(text);
		paintCurves();
		delete context.fillText;
		return texts;
	})()`)
	// 65 pods wait at first, and two nodes of each type cost $1.56 an hour while one pair replaces the other.
	for _, want := range []string{"Evictions", "Idle", "40", "80", "$0.8/h", "$1.6/h", "2026-03-02"} {
		if !slices.Contains(written, want) {
			t.Errorf("the curves do not say %q: %q", want, written)
		}
	}
	calmMs := page.Chart.StartMs + 15*model.Minute + 30*model.Second
	idle := page.Chart.Idle[slices.IndexFunc(page.Chart.Idle, func(point [2]int64) bool { return point[0] > calmMs })-1][1]
	b.hover(b.pointOfCurves(calmMs))
	b.untilSays("#tip", "2026-03-01 23:55:", "0 pending pods", "0 evictions", fmt.Sprintf("$0.778/h, of which $%.3g/h idle", float64(idle)/1e6))

	b.show("#from=2026-03-02T00:09:00Z&to=2026-03-02T00:20:00Z")
	b.until(`evictionBars().bars.reduce((sum, bar) => sum + bar.byKarp, 0) === 63`)
	b.press("#curves", kb.ArrowRight+kb.ArrowRight)
	b.untilSays("#tip", "2026-03-02 00:14:35 UTC")

	b.show("#from=2026-03-01T23:50:00Z&to=2026-03-02T00:10:00Z")
	b.untilRange("2026-03-01 23:50:00 to 2026-03-02 00:10:00")
	b.hover(b.pointOf(large.index))
	b.untilSays("#tip", "2026-03-01 23:55:", large.Node, timeText(large.FromMs)+" to "+timeText(large.GoneMs))
}

func TestThePanelClearsAndTheFirstArrowKeepsTheZoom(t *testing.T) {
	page := cordonPage(t)
	nodes := page.Chart.Nodes
	b := open(t, page)
	b.do(chromedp.MouseClickXY(b.pointOf(8)))
	b.untilExplains(nodes[8].Node)
	b.search("t3a.large")
	b.untilExplains(nodes[8].Node)
	b.search("m5.metal")
	b.untilSays("#story", "No node matches")
	b.until(fmt.Sprintf(`!byId("story").textContent.includes(%q) && !location.hash.includes("node=")`, nodes[8].Node))

	zoomed := fmt.Sprintf("#from=%sZ&to=%sZ", strings.Replace(timeText(nodes[8].ReadyMs), " ", "T", 1), strings.Replace(timeText(nodes[8].LeavingMs), " ", "T", 1))
	// With no node picked, and with one that is out of sight.
	for _, picked := range []string{"", "&node=" + nodes[0].Node} {
		for _, key := range []string{kb.ArrowLeft, kb.ArrowRight, kb.ArrowUp, kb.ArrowDown} {
			b.show(zoomed + picked)
			before := b.text("#range")
			b.press("#scroller", key)
			b.untilExplains(nodes[8].Node)
			b.untilRange(before)
		}
	}
	b.press("#scroller", kb.Escape)
	b.untilSays("#story", "Pick a node")
}

func TestANarrowWindowNeedsNoSidewaysScrolling(t *testing.T) {
	b := open(t, cordonPage(t))
	b.do(chromedp.EmulateViewport(380, 800))
	b.until(`innerWidth === 380 && document.documentElement.scrollWidth <= innerWidth && plot.width > 180 && plot.width < 300`)
}
