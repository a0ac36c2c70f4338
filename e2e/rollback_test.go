//go:build e2e && rollback

package e2e

import (
	"errors"
	"os"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/harness"
)

// `make rollback` builds the first release, and names its program here.
const firstReleaseVariable = "KARP_FIRST_RELEASE"

func TestAnUpgradeAndARollBackInMidScaleUp(t *testing.T) {
	const wave = 200
	first := os.Getenv(firstReleaseVariable)
	if first == "" {
		t.Fatalf("%s is not set: run `make rollback`", firstReleaseVariable)
	}
	c := harness.Shared(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(0))
	created := countClaims(t, c)
	karp := c.NewKarp("karp", interruptible()...)

	programs := []string{first, "", first, ""}
	for i, program := range programs {
		karp.Program = program
		karp.Start()
		c.Eventually("the last scale-up is finished", c.Running(webPods, i*wave))
		c.Eventually("claims, nodes and instances agree", fleetOf(c, i*wave/podsPerNode))
		if i < len(programs)-1 {
			before := len(instances(c))
			c.Scale("web", (i+1)*wave)
			c.Eventually("an instance is launched", func() error {
				if len(instances(c)) == before {
					return errors.New("nothing is launched")
				}
				return nil
			})
		}
		karp.Stop()
		if i < len(programs)-1 && fleetOf(c, (i+1)*wave/podsPerNode)() == nil {
			t.Fatal("the scale-up was over before the change of release")
		}
	}

	summary := oneHistory(t, c, karp)
	want := (len(programs) - 1) * wave / podsPerNode
	if got := int(created.Load()); got != want || summary.Removals > 0 || len(summary.Gaps) > 0 {
		t.Errorf("%d claims were made, want %d; %d removals, and gaps %v", got, want, summary.Removals, summary.Gaps)
	}
	c.Verify(karp.LogDir)
	t.Log("\n" + c.Run("karp-replay", "summary", karp.LogDir).Stdout)
}
