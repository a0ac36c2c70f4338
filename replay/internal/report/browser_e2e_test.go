//go:build e2e

package report

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/karp-sh/karp/replay/internal/explain"
)

// tab is a page in a real browser.
type tab struct {
	*testing.T
	ctx context.Context
}

func open(t *testing.T, page *Page) tab {
	t.Helper()
	browser, err := exec.LookPath(cmp.Or(os.Getenv("KARP_E2E_BROWSER"), "chromium"))
	if err != nil {
		t.Fatalf("%v: install Chromium (apt-get install chromium), or name a Chrome in KARP_E2E_BROWSER", err)
	}
	file := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(file, []byte(htmlOf(t, page)), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WindowSize(1440, 1200), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(2*time.Minute))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := tab{t, ctx}
	b.do(chromedp.Navigate("file://" + file))
	b.until(`document.getElementById("count").textContent.includes("node")`)
	value[bool](b, `addEventListener("error", (e) => { window.failure = e.message }), true`)
	t.Cleanup(func() {
		if failure := value[string](b, `window.failure ?? ""`); failure != "" {
			t.Errorf("the page's script failed: %s", failure)
		}
	})
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func value[T any](b tab, expression string) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return result
}

func (b tab) until(condition string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); !value[bool](b, "Boolean("+condition+")"); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s", condition)
		}
	}
}

func (b tab) untilExplains(name string) {
	b.Helper()
	b.until(fmt.Sprintf(`document.querySelector("#story h3")?.textContent === %q`, name))
}

// pointOf gives the middle of a node's time in service, on the screen.
func (b tab) pointOf(index int) (x, y float64) {
	b.Helper()
	point := value[[]float64](b, fmt.Sprintf(`(() => {
		const node = nodes[%d], box = scroller.getBoundingClientRect();
		return [box.left + xOf((node.ready + (node.leaving ?? node.until)) / 2), box.top + scroller.clientTop + topOf(node) - scroller.scrollTop + view.row / 3];
	})()`, index))
	return point[0], point[1]
}

func (b tab) untilPainted(index int, colour string) {
	b.Helper()
	x, y := b.pointOf(index)
	b.until(fmt.Sprintf(`(() => {
		const canvas = document.getElementById("lanes"), box = canvas.getBoundingClientRect();
		const [r, g, b] = canvas.getContext("2d").getImageData(%f - box.left, %f - box.top, 1, 1).data;
		return "#" + ((r << 16) | (g << 8) | b).toString(16).padStart(6, "0") === %q;
	})()`, x, y, colour))
}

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
	b.do(chromedp.Click(chromedp.CSS("[data-finding]")))
	b.untilExplains(nodes[0].Node)

	b.do(chromedp.DragAndDropXY(x-40, y, x+40, y, 4))
	for scheme, colour := range map[string]string{"light": "#d33a2f", "dark": "#ff7a6e"} {
		params := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, params); err != nil {
			t.Fatal(err)
		}
		b.untilPainted(8, colour)
	}
}

func TestEveryOneOfFiveThousandNodesCanBeReached(t *testing.T) {
	const count, startMs, hourMs = 5000, 1_772_334_000_000, 3_600_000
	page := &Page{Title: "large", Chart: &chart{StartMs: startMs, EndMs: startMs + 24*hourMs, Pending: series{{startMs, 1}}, Price: series{{startMs, 1}}}}
	for i := range int64(count) {
		name, from := fmt.Sprintf("node-%04d", i), startMs+i*1000
		page.Chart.Nodes = append(page.Chart.Nodes, &node{Node: name, Type: fmt.Sprint("type-", i%20), FromMs: from, ReadyMs: from + 60_000})
		page.stories = append(page.stories, &explain.Explanation{Summary: "The story of " + name})
	}
	b := open(t, page)
	// The page's size must not follow the number of nodes.
	b.until(`document.querySelectorAll("*").length < 200 && document.getElementById("lanes").height < 1000`)

	b.do(chromedp.Focus(chromedp.CSS("#scroller")), chromedp.KeyEvent(kb.ArrowDown+strings.Repeat(kb.ArrowDown, 19)+kb.End))
	b.untilExplains("node-4999")
	b.untilPainted(count-201, "#3472d8")
	b.do(chromedp.MouseClickXY(b.pointOf(count - 201)))
	b.untilExplains("node-4799")

	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "node-2345"))
	b.until(`document.getElementById("story").textContent.includes("The story of node-2345") && document.getElementById("count").textContent === "1 of 5,000 nodes"`)
}
