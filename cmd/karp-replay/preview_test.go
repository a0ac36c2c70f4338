package main

import (
	"encoding/json"
	"strings"
	"testing"
)

const beforeTheEdit, theEdit = "../../replay/whatif/testdata/preview-before-first-release", "../../replay/whatif/testdata/preview-edit.yaml"

func TestAPreviewOverALimitExitsWithOne(t *testing.T) {
	for limits, want := range map[string]string{
		"--max-nodes-replaced 3 --max-nodes-blocked 0 --max-evictions 6 --max-pods-pending 0 --max-cost-increase 1% --max-cost-increase 4": "",
		"--max-nodes-replaced 2 --max-evictions 5":       "3 nodes would have to go, and the limit is 2; 6 pods would be evicted, and the limit is 5",
		"--max-cost-increase 3 --max-cost-increase 0.1%": "rise by $3.50, and the limit is $3.00; the monthly cost would rise from $753.36 to $756.86, and the limit is 0.1%",
	} {
		status, out, errs := run(t, append([]string{"preview", beforeTheEdit, "-f", theEdit, "-o", "json"}, strings.Fields(limits)...)...)
		var got struct {
			NodesReplaced int
			Replaced      []struct{ Name string }
		}
		if err := json.Unmarshal([]byte(out), &got); err != nil || got.NodesReplaced != 3 || len(got.Replaced) != 3 || strings.Contains(out, "null") {
			t.Errorf("%v: %s", err, out)
		}
		if status != min(len(want), 1) || !strings.Contains(errs, want) {
			t.Errorf("%s gave status %d and %q", limits, status, errs)
		}
	}
	for _, limit := range []string{"--max-evictions=-1", "--max-nodes-replaced=few", "--max-cost-increase=NaN", "--max-cost-increase=%"} {
		if status, _, errs := run(t, "preview", beforeTheEdit, "-f", theEdit, limit); status != 2 || !strings.Contains(errs, "give ") {
			t.Errorf("%s gave status %d and %q", limit, status, errs)
		}
	}
}

func TestATimePastTheLogsEndIsNeverCutInSilence(t *testing.T) {
	for _, command := range []string{"events --until +3h", "events --since +3h", "state --at +2h", "explain pool general --at +2h", "diff --until +3h", "whatif --since -1m --until +3h"} {
		name, flags, _ := strings.Cut(command, " ")
		_, out, errs := run(t, append([]string{name, beforeTheEdit}, strings.Fields(flags)...)...)
		if strings.Count(out+errs, "the log ends at 2026-01-05T10:58:00Z") != 1 {
			t.Errorf("%s says %q", command, errs)
		}
	}
}

func TestNamesStayTextInMarkdown(t *testing.T) {
	p := &page{title: "Title", lead: []string{"From $1 to $2."}, mostRows: 4}
	p.table("Table", []string{"Name"}, [][]string{{"a|b"}, {`c\|d`}, {"`` <b>@all\n# x"}, {""}, {"left out"}})
	p.list("List", []string{"[link](https://example.com)"})
	var out strings.Builder
	if err := p.writeMarkdown(&out); err != nil {
		t.Fatal(err)
	}
	want := strings.ReplaceAll(`### Title

- From \$1 to \$2.

#### Table

| Name |
|---|
| 'a\|b' |
| 'c\ \|d' |
| ''' '' <b>@all\n# x ''' |
|  |

And 1 more.

#### List

- '[link](https://example.com)'
`, "'", "`")
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}

func TestWhatIfOnAShadowLogNamesBothAutoscalers(t *testing.T) {
	_, out, _ := run(t, "whatif", "../../replay/testdata/beside-karpenter.karp", "--since", "-10s")
	if !strings.Contains(out, "KARPENTER, RECORDED") || !strings.Contains(out, "KARP, SIMULATED") || strings.Contains(out, "NO CHANGE") {
		t.Errorf("got\n%s", out)
	}
}
