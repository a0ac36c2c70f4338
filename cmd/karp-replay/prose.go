package main

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/replay"
)

// prose lays out sentences. It never breaks one, so that its output can be searched.
type prose struct{ strings.Builder }

func (p *prose) gap() {
	if p.Len() > 0 {
		p.WriteString("\n")
	}
}

func (p *prose) paragraph(lead, text string) { p.WriteString(lead + describe.Clean(text) + "\n") }

// lines gives each line's time and sequence number in a column, if any of them has one.
func (p *prose) lines(indent string, lines []replay.Line) {
	marks, width := make([]string, len(lines)), 0
	for i, line := range lines {
		marks[i] = markOf(line)
		width = max(width, utf8.RuneCountInString(marks[i]))
	}
	for i, line := range lines {
		if width == 0 {
			p.paragraph(indent, line.Text)
		} else {
			p.paragraph(fmt.Sprintf("%s%-*s  ", indent, width, marks[i]), line.Text)
		}
	}
}

func markOf(line replay.Line) string {
	if line.Time.IsZero() {
		return ""
	}
	mark := line.Time.Format(time.RFC3339)
	if line.Seq != 0 {
		mark += fmt.Sprintf(" #%d", line.Seq)
	}
	if line.Log != "" {
		mark += " of " + describe.Clean(line.Log)
	}
	return mark
}
