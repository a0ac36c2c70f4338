//go:build e2e

package report

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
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
	// The session's storage outlasts a reload.
	const watch = `for (const type of ["error", "unhandledrejection"]) addEventListener(type, (e) => { sessionStorage.failure = e.message ?? e.reason.stack })`
	if _, err := chromedp.Call(ctx, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: watch}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if failure := value[string](b, `sessionStorage.failure ?? ""`); failure != "" {
			t.Errorf("the page's script failed: %s", failure)
		}
	})
	b.load(chromedp.Navigate("file://" + file))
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
			b.Fatalf("never true: %s\nThe page, at %s", condition, value[string](b, `location.hash + "\n" + document.body.innerText.slice(0, 4000)`))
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
		return [box.left + xOf((node.ready + (node.leaving ?? node.until)) / 2), box.top + scroller.clientTop + topOf(node) - scroller.scrollTop + layout.row / 3];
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

// show loads the page afresh at an address.
func (b tab) show(address string) {
	b.Helper()
	value[bool](b, fmt.Sprintf(`history.replaceState(null, "", %q), true`, address))
	b.load(chromedp.Reload())
}

func (b tab) load(how chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.do(how)
	b.until(`document.getElementById("count").textContent.includes("node")`)
}

func (b tab) click(selector string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b tab) press(selector, keys string) {
	b.Helper()
	b.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys))
}

// search pastes a query in place of the last.
func (b tab) search(query string) {
	b.Helper()
	value[bool](b, `byId("filter").focus(), byId("filter").select(), true`)
	if _, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: query}); err != nil {
		b.Fatal(err)
	}
}

func (b tab) hover(x, y float64) {
	b.Helper()
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

func (b tab) text(selector string) string {
	b.Helper()
	return value[string](b, fmt.Sprintf(`document.querySelector(%q).textContent`, selector))
}

// untilSays waits for an element to be in sight with some texts.
func (b tab) untilSays(selector string, texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text))
	}
}

func (b tab) untilCounts(selector string, want int) {
	b.Helper()
	b.until(fmt.Sprintf(`document.querySelectorAll(%q).length === %d`, selector, want))
}

func (b tab) untilRange(want string) {
	b.Helper()
	b.until(fmt.Sprintf(`byId("range").textContent === %q`, want))
}

// pointOfCurves gives the place of a time among the curves, on the screen.
func (b tab) pointOfCurves(ms int64) (x, y float64) {
	b.Helper()
	point := value[[]float64](b, fmt.Sprintf(`((box) => [box.left + xOf(%d), box.top + 100])(byId("curves").getBoundingClientRect())`, ms))
	return point[0], point[1]
}
