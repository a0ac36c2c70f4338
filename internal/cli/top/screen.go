package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// key is what a key press asks for.
type key int

const (
	keyQuit key = iota
	keySort
	keyUp
	keyDown
	keyPageUp
	keyPageDown
	keyLeft
	keyRight
)

var keyCodes = map[string]key{
	"q": keyQuit, "\x03": keyQuit, "\x04": keyQuit, "s": keySort,
	"k": keyUp, "\x1b[A": keyUp, "j": keyDown, "\x1b[B": keyDown, "h": keyLeft, "\x1b[D": keyLeft, "l": keyRight, "\x1b[C": keyRight,
	"b": keyPageUp, "\x1b[5~": keyPageUp, " ": keyPageDown, "\x1b[6~": keyPageDown,
}

// keysIn passes over any bytes that are no key of ours.
func keysIn(typed string) (keys []key) {
	for typed != "" {
		length := 1
		for code, k := range keyCodes {
			if strings.HasPrefix(typed, code) {
				keys, length = append(keys, k), len(code)
			}
		}
		typed = typed[length:]
	}
	return keys
}

const (
	// sidewaysStep is in columns.
	sidewaysStep = 20
	outOfDate    = "OUT OF DATE: "
)

// screen is a view, and the part of it that the user has moved to.
type screen struct {
	view *View
	// failure is that of the last refresh, after which the view is an old one.
	failure       error
	order         Order
	row, column   int
	rowsOnThePage int
}

func (s *screen) press(k key) {
	switch k {
	case keySort:
		s.order, s.row = orders[(slices.Index(orders, s.order)+1)%len(orders)], 0
	case keyUp:
		s.row--
	case keyDown:
		s.row++
	case keyPageUp:
		s.row -= s.rowsOnThePage
	case keyPageDown:
		s.row += s.rowsOnThePage
	case keyLeft:
		s.column -= sidewaysStep
	case keyRight:
		s.column += sidewaysStep
	}
}

// layOut returns at most height lines of at most width characters.
func (s *screen) layOut(width, height int) []string {
	s.view.Sort(s.order)
	head, rows := s.view.lines()
	notes := phrase.Each(s.view.Notes, func(note string) string { return "Note: " + note })
	if s.failure != nil {
		notes = []string{outOfDate + describe.Clean(s.failure.Error())}
	}
	head = slices.Insert(head, 1, notes...)
	header := len(head) - 1

	s.rowsOnThePage = max(1, height-len(head)-1)
	s.row = max(0, min(s.row, len(rows)-s.rowsOnThePage))
	shown := rows[s.row:min(len(rows), s.row+s.rowsOnThePage)]
	lines, widest := slices.Concat(head, shown), 0
	for _, line := range lines {
		widest = max(widest, len([]rune(line)))
	}
	s.column = max(0, min(s.column, widest-width))
	// What a line is about stays in sight when the rest moves sideways.
	nameWidth := strings.Index(head[header], "POOL")
	for i, line := range lines {
		fixed, shift := min(nameWidth, width/2), s.column
		if i < header {
			fixed, shift = min(len(outOfDate), width/2), min(shift, max(0, len([]rune(line))-width))
		}
		lines[i] = cut(line, 0, fixed) + cut(line, fixed+shift, width-fixed)
	}
	foot := fmt.Sprintf("Nodes %d-%d of %d, by %s. Arrows scroll, s sorts, q quits.", min(s.row+1, len(rows)), s.row+len(shown), len(rows), s.order)
	return append(lines[:min(len(lines), max(height-1, 0))], cut(foot, 0, width))
}

func cut(line string, from, width int) string {
	characters := []rune(line)
	return string(characters[min(from, len(characters)):min(from+width, len(characters))])
}
