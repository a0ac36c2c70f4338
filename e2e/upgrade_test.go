//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/replay"
)

// The first release wrote testdata/first-release-log, and was killed in the middle of a scale-up.
func TestKarpGoesOnFromALogOfTheFirstRelease(t *testing.T) {
	const pods = 3 * podsPerNode
	c := harness.Shared(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(pods))
	karp := c.NewKarp("karp", shortLease()...)
	c.Must(os.CopyFS(karp.LogDir, os.DirFS("testdata/first-release-log")))

	karp.Start()
	c.Eventually("all pods run", c.Running(webPods, pods))
	c.Eventually("claims, nodes and instances agree", fleetOf(c, pods/podsPerNode))
	karp.Stop()

	if summary := oneHistory(t, c, karp); len(summary.Gaps) > 0 || summary.Epochs[0].Versions.Reducer != 1 {
		t.Errorf("epochs %+v, with gaps %+v", summary.Epochs, summary.Gaps)
	}
	verified := harness.RunJSON[replay.Verification](c, "karp-replay", "verify", karp.LogDir)
	if verified.Uncompared == 0 || verified.Decisions == verified.Uncompared || verified.Snapshots == 0 || verified.Divergences > 0 {
		t.Errorf("got %+v", verified)
	}
}

// oneHistory requires that no segment is set aside, and that each epoch carries on from the one before.
func oneHistory(t *testing.T, c *harness.Cluster, karp *harness.Karp) replay.Summary {
	t.Helper()
	if hidden, err := filepath.Glob(filepath.Join(karp.LogDir, "*.aside")); err != nil || len(hidden) > 0 {
		t.Errorf("set aside: %v %v", hidden, err)
	}
	summary := harness.RunJSON[replay.Summary](c, "karp-replay", "summary", karp.LogDir)
	for i := 1; i < len(summary.Epochs); i++ {
		if summary.Epochs[i].Predecessor != summary.Epochs[i-1].ID {
			t.Errorf("epoch %d does not follow the one before: %+v", i, summary.Epochs)
		}
	}
	return summary
}
