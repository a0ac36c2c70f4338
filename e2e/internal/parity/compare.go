package parity

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Difference is a fact on which the two disagree in a row.
type Difference struct{ Row, Fact, Karpenter, Karp string }

// Compare lists a row's differences in order.
func Compare(row string, karpenter, karp Facts) []Difference {
	found := differences(karpenter, karp)
	for i := range found {
		found[i].Row = row
	}
	return found
}

func differences(karpenter, karp Facts) (found []Difference) {
	both := Facts{}
	maps.Copy(both, karpenter)
	maps.Copy(both, karp)
	for _, path := range both.Paths() {
		if karpenter.Get(path) != karp.Get(path) {
			found = append(found, Difference{Fact: path, Karpenter: karpenter.Get(path), Karp: karp.Get(path)})
		}
	}
	return found
}

// Describe tells of each fact once, with the first few pairs of values and the rows that have them.
func Describe(found []Difference) (texts []string) {
	rows := map[string]map[string][]string{}
	for _, d := range found {
		if rows[d.Fact] == nil {
			rows[d.Fact] = map[string][]string{}
		}
		values := fmt.Sprintf("Karpenter %.300q, karp %.300q", d.Karpenter, d.Karp)
		rows[d.Fact][values] = append(rows[d.Fact][values], d.Row)
	}
	for _, fact := range slices.Sorted(maps.Keys(rows)) {
		var lines []string
		for _, values := range slices.Sorted(maps.Keys(rows[fact])) {
			lines = append(lines, values+", in "+strings.Join(firstFew(rows[fact][values]), ", "))
		}
		texts = append(texts, fact+"\n"+strings.Join(firstFew(lines), "\n"))
	}
	return texts
}

func firstFew(items []string) []string {
	const most = 4
	if len(items) <= most {
		return items
	}
	return append(items[:most], fmt.Sprintf("and %d more", len(items)-most))
}

// matches takes * in a pattern for any text. Only Absent matches Absent.
func matches(pattern, text string) bool {
	if text == Absent || !strings.Contains(pattern, "*") {
		return pattern == text
	}
	parts := strings.Split(pattern, "*")
	rest, found := strings.CutPrefix(text, parts[0])
	for i := 1; found && i < len(parts)-1; i++ {
		_, rest, found = strings.Cut(rest, parts[i])
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}
