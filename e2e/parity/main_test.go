//go:build e2e

// Package parity launches the rows of a table with karp, in `make e2e`. Under the build tag parity, which
// `make parity` sets, it also runs the real Karpenter: to compare launches, and to hand a cluster over.
package parity

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/e2e/internal/parity"
	"github.com/karp-sh/karp/e2e/internal/site"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func readTable(t *testing.T) parity.Table {
	return must(parity.ReadTable(os.DirFS("rows")))(t)
}

// karpOn starts karp, and has its log verified when it is stopped.
func karpOn(s *site.Site, logDir string) starter {
	return func(flags ...string) func() {
		karp := s.PrepareKarp(logDir, flags...)
		karp.Start()
		return func() {
			karp.Stop()
			s.Verify(logDir)
		}
	}
}

func checkExpectations(t *testing.T, row *parity.Row, side string, facts parity.Facts) {
	t.Helper()
	for _, complaint := range row.Unmet(facts) {
		t.Errorf("row %s, under %s: %s", row.Name, side, complaint)
	}
}

// `make parity` holds Karpenter to the same expectations.
func TestEachRowLaunchesAsExpected(t *testing.T) {
	table, dir := readTable(t), t.TempDir()
	s := site.New(t, filepath.Join(dir, "audit"), harness.RepoPath("deploy/crds"), table.Types())
	launchAll(t, s, karpOn(s, filepath.Join(s.Dir, "log")), table, dir)
	for _, row := range table {
		checkExpectations(t, &row, "karp", must(parity.LoadFacts(dir, row.Name))(t))
	}
}
