package parity

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// page has backticks for its apostrophes.
func page(entries ...string) string {
	return strings.ReplaceAll("# Title\n| a | table |"+standingHeading+"\n| Fact | Rows | Karpenter | karp | Why |\n|---|---|---|---|---|\n"+
		strings.Join(entries, "\n")+"\n\n## More\n| another | table |\n", "'", "`")
}

func sampleList(t *testing.T) Standing {
	t.Helper()
	list, err := ReadStanding(page(
		"| 'claim.mark', 'node.*.mark' | all | absent | '*' | karp marks what it makes |",
		"| 'template.Version' | 'spot*' | '$Latest' | '1' | The name is a hash of it |"))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

var listed = []Difference{
	{"plain", "claim.mark", Absent, "x"}, {"plain", "node.labels.mark", Absent, ""}, {"spot-arm", "template.Version", "$Latest", "1"},
}

func TestAnEntryCoversOnlyItsFactsRowsAndValues(t *testing.T) {
	list := sampleList(t)
	others := []Difference{
		{"plain", "claim.marks", Absent, "x"}, {"plain", "node.mark", Absent, "x"}, {"plain", "claim.mark", "x", "y"},
		{"plain", "template.Version", "$Latest", "1"}, {"spot", "template.Version", "$Latest", "2"}, {"spot", "template.Version", "$Latest", Absent},
	}
	if got := list.Unlisted(slices.Concat(listed, others)); !slices.Equal(got, others) {
		t.Errorf("unlisted: %v", got)
	}
	if matches("*", Absent) {
		t.Error("a fact that is missing passes for any value")
	}
}

func TestWhatNoLongerDiffersMustLeaveTheList(t *testing.T) {
	list := sampleList(t)
	for _, c := range []struct {
		found []Difference
		want  []string
	}{
		{listed, nil},
		{listed[:2], []string{"line 8: the entry for template.Version matches no difference"}},
		{listed[1:], []string{`line 7: "claim.mark" matches no difference`}},
	} {
		if got := list.Stale(c.found); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAListThatCannotBeReadIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		page("| 'a' | all | 'b' | 'c' | |"):         "line 7: an entry has",
		page("| 'a' | all | 'b' | why |"):           "line 7: an entry has",
		page("| 'a' | some | 'b' | 'c' | why |"):    `line 7: " some " holds no pattern`,
		"## Differences\n| `a` | all | b | c | d |": "no table",
	} {
		if _, err := ReadStanding(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEachDifferenceIsToldOnce(t *testing.T) {
	var found []Difference
	for _, row := range strings.Fields("a b c d e f g") {
		found = append(found, Compare(row, Facts{"same": "1", "text": "x\ny"}, Facts{"same": "1"})...)
	}
	if got, want := Describe(found), "text\n"+`Karpenter "x\ny", karp "absent", in a, b, c, d, and 3 more`; len(got) != 1 || got[0] != want {
		t.Errorf("got %q", got)
	}
}

// Only `make parity` can tell whether the entries are true.
func TestTheManualsListNamesRowsThatExist(t *testing.T) {
	text, err := os.ReadFile("../../../docs/parity.md")
	if err != nil {
		t.Fatal(err)
	}
	list, err := ReadStanding(string(text))
	if err != nil {
		t.Fatal(err)
	}
	table := realTable(t)
	for _, e := range list {
		for _, pattern := range e.cells[1] {
			if !slices.ContainsFunc(table, func(row Row) bool { return matches(pattern, row.Name) }) {
				t.Errorf("line %d: no row is named %s", e.line, pattern)
			}
		}
	}
}
