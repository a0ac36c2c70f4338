// Package recorded gives tests real logs, from the simulator.
package recorded

import (
	"path/filepath"
	"testing"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

// Unguarded simulates a scenario file with the churn guard off, after any edits, and returns its log.
func Unguarded(t *testing.T, path string, edits ...func(*scenario.Scenario)) string {
	t.Helper()
	s, err := scenario.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range edits {
		edit(s)
	}
	dir := filepath.Join(t.TempDir(), "log")
	if _, err := sim.Run(t.Context(), s, sim.Options{LogDir: dir, Override: scenario.Settings{"guard": "false"}}); err != nil {
		t.Fatal(err)
	}
	return dir
}
