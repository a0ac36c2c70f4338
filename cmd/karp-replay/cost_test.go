package main

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/replay"
)

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	costs := &replay.Costs{
		Rows:       []replay.CostRow{{Name: "=1+1", Cost: 1}, {Name: " @sum", Cost: 2}, {Name: `a,"b"`, Cost: 0.000001}, {Name: "team-a", Cost: 3}},
		IdleCauses: []replay.IdleRow{{Cause: "leftover", Subject: "-2", Cost: 4}},
	}
	var out strings.Builder
	if err := writeCostCSV(&out, costs); err != nil {
		t.Fatal(err)
	}
	got, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	want := [][]string{
		{"name", "cost", "cause", "subject", "reserved"},
		{"'=1+1", "1", "", "", ""}, {"' @sum", "2", "", "", ""}, {`a,"b"`, "0.000001", "", "", ""}, {"team-a", "3", "", "", ""}, {"(idle)", "4", "leftover", "'-2", ""},
	}
	if err != nil || !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestALongTableStillAddsUp(t *testing.T) {
	var out strings.Builder
	costs := &replay.Costs{By: "namespace", Total: 100, Idle: 10, Rows: []replay.CostRow{{Name: "a", Cost: 50}, {Name: "b", Cost: 30}, {Name: "c", Cost: 10}}}
	if err := writeCosts(&out, costs, 1); err != nil || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), "a $50.00 50.0% (2 more) $40.00 40.0% (idle) $10.00 10.0%") {
		t.Errorf("got %s%v", out.String(), err)
	}
}

func TestCostNamesWhatItCannotDo(t *testing.T) {
	for want, args := range map[string][]string{
		"namespace, workload, pool, type or label:KEY": {"--by", "team"},
		"not a label's key":                            {"--by", "label:"},
		"nothing of that time":                         {"--since", "+900h"},
		"use table, json or csv":                       {"-o", "xlsx"},
		"--top":                                        {"--top", "-1"},
	} {
		if status, _, errs := run(t, append([]string{"cost", firstRelease + "merge"}, args...)...); status != 2 || !strings.Contains(errs, want) {
			t.Errorf("%v gave status %d and %q, want %q", args, status, errs, want)
		}
	}
}
