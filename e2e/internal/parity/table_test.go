package parity

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func realTable(t *testing.T) Table {
	t.Helper()
	table, err := ReadTable(os.DirFS("../../parity/rows"))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func tableOf(files ...string) (Table, error) {
	folder := fstest.MapFS{}
	for i, text := range files {
		folder[string(rune('a'+i))+".yaml"] = &fstest.MapFile{Data: []byte(text)}
	}
	return ReadTable(folder)
}

func TestARowIsLaidOverTheDefaults(t *testing.T) {
	table, err := tableOf(`rows:
- {name: a, class: {role: null, context: c}, types: [x, z], requirements: {karpenter.sh/capacity-type: null, k: {operator: Exists}}, expect: {f: v}}
- {name: b, claim: {expireAfter: 1h}, objects: [{kind: $ROW}], expect: {f: v}}`)
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct{ has, lacks []string }{
		{
			[]string{`"context":"c"`, `{"key":"k","operator":"Exists"}`, `"operator":"In","values":["x","z"]`, `"karpenter.sh/nodepool":"a"`},
			[]string{"role", "capacity-type", "$ROW"},
		},
		{[]string{"kind: NodeClaim", `"expireAfter":"1h"`, `["m5.large"]`, `{"kind":"b"}`, "$ROLE"}, []string{"NodePool", "kind: Pod"}},
	} {
		first, demand, err := table[i].Manifests()
		holds := func(text string) bool { return strings.Contains(first+demand, text) }
		if err != nil || len(slices.DeleteFunc(c.has, holds)) > 0 || slices.ContainsFunc(c.lacks, holds) {
			t.Errorf("row %s gives %s%s (%v)", table[i].Name, first, demand, err)
		}
	}
}

func TestRowsArePickedAndGrouped(t *testing.T) {
	table, err := tableOf(`rows: [{name: a1, expect: {f: v}}, {name: b, types: [z], expect: {f: v}}]`, `{setup: {flags: -x}, rows: [{name: a2, expect: {f: v}}]}`)
	if err != nil {
		t.Fatal(err)
	}
	if groups := table.BySetup(); len(groups) != 2 || groups[0][0].Setup.Flags != "-x" || len(groups[1]) != 2 {
		t.Errorf("the groups are %v", groups)
	}
	if picked, err := table.Pick("^a"); err != nil || len(picked) != 2 || !slices.Equal(table.Types(), []string{defaultType, "z"}) {
		t.Errorf("picked %v (%v), and the types are %v", picked, err, table.Types())
	}
	if _, err := table.Pick("c"); err == nil {
		t.Error("picking no row is no error")
	}
}

func TestARowMustBeWellFormed(t *testing.T) {
	for _, text := range []string{
		`rows: [{name: a}]`, `rows: [{expect: {f: v}}]`, `rows: [{name: a, klass: {}, expect: {f: v}}]`, `rows: [&a {name: a, expect: {f: v}}, *a]`,
	} {
		if _, err := tableOf(text); err == nil || !strings.Contains(err.Error(), "a.yaml") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestExpectationsIncludeOneInstance(t *testing.T) {
	row := Row{Name: "a", Expect: map[string]string{"pool": "$ROW-*", "gone": Absent}}
	if unmet := row.Unmet(Facts{"instances": "1", "pool": "a-1"}); unmet != nil {
		t.Error(unmet)
	}
	if unmet := row.Unmet(Facts{"instances": "2", "pool": "b-1", "gone": ""}); len(unmet) != 3 {
		t.Error(unmet)
	}
}
