package parity

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const standingHeading = "\n## Differences that stand\n"

// Standing is the manual's list of the differences that are meant.
type Standing []entry

// entry is a line of the list. Each of its four cells holds patterns, of which one must match.
type entry struct {
	line  int
	cells [4][]string
}

// pattern is text in backticks, or one of two bare words.
var pattern = regexp.MustCompile("`([^`]*)`|\\b(all|" + Absent + ")\\b")

// ReadStanding reads the tables in a page's section "Differences that stand".
func ReadStanding(page string) (Standing, error) {
	before, section, _ := strings.Cut(page, standingHeading)
	section, _, _ = strings.Cut(section, "\n## ")
	var list Standing
	for i, line := range strings.Split(section, "\n") {
		if !strings.HasPrefix(line, "|") || strings.HasPrefix(line, "|-") || strings.HasPrefix(line, "| Fact |") {
			continue
		}
		e := entry{line: strings.Count(before+standingHeading, "\n") + i + 1}
		cells := strings.Split(strings.Trim(line, "|"), "|")
		if len(cells) != len(e.cells)+1 || strings.TrimSpace(cells[len(e.cells)]) == "" {
			return nil, fmt.Errorf("line %d: an entry has facts, rows, Karpenter's values, karp's values and a reason", e.line)
		}
		for c := range e.cells {
			if e.cells[c] = patternsIn(cells[c]); len(e.cells[c]) == 0 {
				return nil, fmt.Errorf("line %d: %q holds no pattern", e.line, cells[c])
			}
		}
		list = append(list, e)
	}
	if len(list) == 0 {
		return nil, errors.New("no table is under the heading " + strings.TrimSpace(standingHeading))
	}
	return list, nil
}

func patternsIn(cell string) (patterns []string) {
	for _, match := range pattern.FindAllStringSubmatch(cell, -1) {
		patterns = append(patterns, match[1]+strings.Replace(match[2], "all", "*", 1))
	}
	return patterns
}

func (d Difference) cells() [4]string { return [4]string{d.Fact, d.Row, d.Karpenter, d.Karp} }

func (e *entry) covers(d Difference) bool {
	for c, text := range d.cells() {
		if !slices.ContainsFunc(e.cells[c], func(pattern string) bool { return matches(pattern, text) }) {
			return false
		}
	}
	return true
}

// Unlisted returns the differences that no entry covers.
func (s Standing) Unlisted(found []Difference) []Difference {
	return slices.DeleteFunc(slices.Clone(found), func(d Difference) bool {
		return slices.ContainsFunc(s, func(e entry) bool { return e.covers(d) })
	})
}

// Stale names each pattern that none of the differences of a whole run needs.
func (s Standing) Stale(found []Difference) (complaints []string) {
	for _, e := range s {
		covered := slices.DeleteFunc(slices.Clone(found), func(d Difference) bool { return !e.covers(d) })
		if len(covered) == 0 {
			complaints = append(complaints, fmt.Sprintf("line %d: the entry for %s matches no difference", e.line, e.cells[0][0]))
			continue
		}
		for c, patterns := range e.cells {
			for _, pattern := range patterns {
				if !slices.ContainsFunc(covered, func(d Difference) bool { return matches(pattern, d.cells()[c]) }) {
					complaints = append(complaints, fmt.Sprintf("line %d: %q matches no difference", e.line, pattern))
				}
			}
		}
	}
	return complaints
}
