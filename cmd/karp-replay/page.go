package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// page is an answer for a terminal or a pull request. Only the rows of its sections may hold users' text.
type page struct {
	title    string
	lead     []string
	sections []section
	mostRows int
}

// section is a table or, without headers, a list.
type section struct {
	title   string
	headers []string
	rows    [][]string
	leftOut int
}

func (p *page) table(title string, headers []string, rows [][]string) {
	if shown := min(len(rows), p.mostRows); len(rows) > 0 {
		p.sections = append(p.sections, section{title, headers, rows[:shown], len(rows) - shown})
	}
}

func (p *page) list(title string, items []string) {
	if len(items) > 0 {
		// A list is never cut, since it holds the caveats.
		p.sections = append(p.sections, section{title: title, rows: rowsOf(items, func(item string) []string { return []string{item} })})
	}
}

func (p *page) writeText(out io.Writer) (err error) {
	var text strings.Builder
	fmt.Fprintf(&text, "%s.\n\n%s\n", p.title, strings.Join(p.lead, "\n"))
	for _, s := range p.sections {
		fmt.Fprintf(&text, "\n%s:\n", s.title)
		table, indent := cli.NewTable(&text), phrase.Either(s.headers == nil, "  - ", "  ")
		row := func(cells []string) { table.Row(append([]string{indent + cells[0]}, cells[1:]...)...) }
		if s.headers != nil {
			row(phrase.Each(s.headers, strings.ToUpper))
		}
		for _, cells := range s.rows {
			row(cells)
		}
		err = cmp.Or(err, table.Flush())
		text.WriteString(phrase.When(s.leftOut > 0, fmt.Sprintf("  and %d more\n", s.leftOut)))
	}
	_, writeErr := io.WriteString(out, text.String())
	return cmp.Or(err, writeErr)
}

func (p *page) writeMarkdown(out io.Writer) error {
	var text strings.Builder
	// GitHub reads what stands between two dollar signs as mathematics.
	fmt.Fprintf(&text, "### %s\n\n- %s\n", p.title, strings.ReplaceAll(strings.Join(p.lead, "\n- "), "$", `\$`))
	for _, s := range p.sections {
		fmt.Fprintf(&text, "\n#### %s\n\n", s.title)
		if s.headers != nil {
			fmt.Fprintf(&text, "| %s |\n|%s\n", strings.Join(s.headers, " | "), strings.Repeat("---|", len(s.headers)))
		}
		for _, cells := range s.rows {
			if s.headers == nil {
				fmt.Fprintf(&text, "- %s\n", codeSpan(cells[0]))
				continue
			}
			fmt.Fprintf(&text, "| %s |\n", strings.Join(phrase.Each(cells, tableCell), " | "))
		}
		text.WriteString(phrase.When(s.leftOut > 0, fmt.Sprintf("\nAnd %d more.\n", s.leftOut)))
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// codeSpan keeps text as it is. Escapes would not keep a forge from making mentions and links of it.
func codeSpan(text string) string {
	const longest = 400
	text = describe.Clean(text)
	text = phrase.Clip(text, longest) + phrase.When(len(text) > longest, "…")
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	pad := phrase.When(len(fence) > 1, " ")
	return phrase.When(text != "", fence+pad+text+pad+fence)
}

// tableCell lets no backslash stand before a bar, since parsers differ on whether that bar ends the cell.
func tableCell(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(codeSpan(text), `\|`, `\ |`), "|", `\|`)
}
