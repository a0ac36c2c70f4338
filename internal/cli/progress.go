package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/karp-sh/karp/internal/text/describe"
)

const (
	barWidth = 30
	// Work that ends sooner than this never shows a bar.
	firstDraw = 300 * time.Millisecond
	redraw    = 100 * time.Millisecond
	clearLine = "\r\x1b[K"
)

// Progress is a bar for long work. It draws only on a terminal, and belongs to one goroutine.
type Progress struct {
	terminal io.Writer
	label    string
	nextDraw time.Time
	drawn    bool
}

// NewProgress starts a bar on w, which is normally the command's standard error.
func NewProgress(w io.Writer, label string) *Progress {
	progress := &Progress{label: describe.Clean(label), nextDraw: time.Now().Add(firstDraw)}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		progress.terminal = w
	}
	return progress
}

// Set says how much is done. With a total of zero it shows the count alone. It is cheap to call often.
func (p *Progress) Set(done, total int64) {
	if p.terminal == nil {
		return
	}
	now := time.Now()
	if now.Before(p.nextDraw) {
		return
	}
	p.nextDraw, p.drawn = now.Add(redraw), true
	p.draw(p.label + " " + bar(done, total))
}

// Done erases the bar. Call it before any other output; a second call does nothing.
func (p *Progress) Done() {
	if p.drawn {
		p.drawn = false
		p.draw("")
	}
}

func (p *Progress) draw(line string) {
	// A bar that cannot be drawn is no reason to stop the work.
	_, _ = io.WriteString(p.terminal, clearLine+line)
}

func bar(done, total int64) string {
	if total <= 0 {
		return fmt.Sprint(done)
	}
	share := min(max(float64(done)/float64(total), 0), 1)
	return fmt.Sprintf("[%-*s] %3d%%", barWidth, strings.Repeat("=", int(share*barWidth)), int(share*100))
}
