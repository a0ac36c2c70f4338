//go:build e2e && parity

package parity

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/e2e/internal/parity"
	"github.com/karp-sh/karp/e2e/internal/site"
)

var (
	karpenterFlag = flag.String("parity.karpenter", "", "the program that bench/cmd/karpenter builds")
	providerFlag  = flag.String("parity.provider", "", "the folder of the module of Karpenter's AWS provider")
	outFlag       = flag.String("parity.out", "", "the folder for the records and the logs")
	rowsFlag      = flag.String("parity.rows", "", "a regular expression for the rows to launch and compare")
	launchFlag    = flag.String("parity.launch", "karpenter karp", "the sides that launch; the others' records are read as they are")
)

const (
	karpSide, karpenterSide = "karp", "karpenter"
	manual                  = "docs/parity.md"
)

func realKarpenter(t *testing.T) site.Karpenter {
	if slices.Contains([]string{*karpenterFlag, *providerFlag, *outFlag}, "") {
		t.Fatal("a -parity flag is missing: run make parity")
	}
	return site.Karpenter{Program: *karpenterFlag, ProviderModule: *providerFlag}
}

// emptied returns a folder of the output, without what an earlier run left in it.
func emptied(t *testing.T, name string) string {
	dir := filepath.Join(*outFlag, name)
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	return must(dir, os.MkdirAll(dir, 0o750))(t)
}

func TestLaunches(t *testing.T) {
	karpenter, table := realKarpenter(t), readTable(t)
	rows := must(table.Pick(*rowsFlag))(t)
	standing, err := parity.ReadStanding(string(must(os.ReadFile(harness.RepoPath(manual)))(t)))
	if err != nil {
		t.Fatalf("%s: %v", manual, err)
	}
	for side := range strings.FieldsSeq(*launchFlag) {
		if side != karpSide && side != karpenterSide {
			t.Fatalf("the sides are %s and %s, not %q", karpSide, karpenterSide, side)
		}
		t.Run(side, func(t *testing.T) { launchSide(t, side, karpenter, table, rows) })
	}

	var found []parity.Difference
	compared := 0
	for _, row := range rows {
		theirs := must(parity.LoadFacts(filepath.Join(*outFlag, karpenterSide), row.Name))(t)
		ours := must(parity.LoadFacts(filepath.Join(*outFlag, karpSide), row.Name))(t)
		checkExpectations(t, &row, karpenterSide, theirs)
		checkExpectations(t, &row, karpSide, ours)
		found, compared = append(found, parity.Compare(row.Name, theirs, ours)...), compared+len(theirs)
	}
	t.Logf("%d rows, %d facts of Karpenter's, %d differences", len(rows), compared, len(found))
	for _, text := range parity.Describe(standing.Unlisted(found)) {
		t.Errorf("%s does not list %s", manual, text)
	}
	if len(rows) < len(table) {
		t.Log("only a run of all rows shows whether each entry of the list is still needed")
		return
	}
	for _, complaint := range standing.Stale(found) {
		t.Errorf("%s, %s", manual, complaint)
	}
}

// launchSide gives both Karpenter's CRDs, as after a takeover, and the same types whichever rows are picked.
func launchSide(t *testing.T, side string, karpenter site.Karpenter, table, rows parity.Table) {
	logs, records := emptied(t, filepath.Join("logs", side)), filepath.Join(*outFlag, side)
	s := site.New(t, filepath.Join(logs, "audit"), karpenter.CRDs(), table.Types())
	s.Must(os.MkdirAll(records, 0o750))
	for _, row := range rows {
		s.Must(os.RemoveAll(filepath.Join(records, row.Name+".json")))
	}
	start := karpOn(s, filepath.Join(logs, karpSide))
	if side == karpenterSide {
		start = func(flags ...string) func() {
			s.StartKarpenter(karpenter, filepath.Join(logs, "karpenter.out"), flags...)
			return s.KillKarpenter
		}
	}
	launchAll(t, s, start, rows, records)
}
