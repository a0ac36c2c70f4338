//go:build e2e

package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/replay"
	"github.com/karp-sh/karp/replay/whatif"
)

func nodeNames(c *harness.Cluster) (names []string) {
	for _, node := range c.Nodes() {
		names = append(names, node.Name)
	}
	slices.Sort(names)
	return names
}

func TestAPreviewedEditDoesWhatWasForeseen(t *testing.T) {
	// Without consolidation the cluster is at rest as soon as its roll is over, and not hours later.
	pool := func(types string) string { return poolOf(types, "one") + "  disruption: {consolidateAfter: Never}\n" }
	pinned := deployment("pinned", 1, "1500m") + "      nodeSelector: {node.kubernetes.io/instance-type: c5.large}\n"
	web := deployment("web", 9, "1100m") + "      nodeSelector: {karpenter.k8s.aws/instance-category: m}\n"
	budget := `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 2, selector: {matchLabels: {app: web}}}}`
	manifests := func(types string) string { return strings.Join([]string{pool(types), pinned, web, budget}, "\n---\n") }
	before, after := manifests("c5.large, m5.xlarge"), manifests("c5.large, m6i.2xlarge")

	c := harness.Alongside(t)
	c.Apply(before)
	c.Eventually("the pods exist", func() error {
		if n := len(c.Pods("")); n != 10 {
			return fmt.Errorf("there are %d", n)
		}
		return nil
	})
	karp := c.StartKarp("karp", "--roll-soak", "1s")
	c.Eventually("the pods run", c.Running("", 10))
	c.Eventually("they have four nodes", fleetOf(c, 4))
	old, capture := nodeNames(c), captureOf(t, c, karp)

	preview := func(text string) whatif.Forecast {
		return harness.RunJSON[whatif.Forecast](c, "karp-replay", "preview", capture, "-f", c.WriteFile("edit.yaml", text))
	}
	if same := preview(before); len(same.Changes) != 0 || same.With.Removals != 0 {
		t.Errorf("the manifests that were applied give %+v", same)
	}
	foreseen := preview(after)

	c.Apply(after)
	c.Eventually("the roll is over", func() error {
		for _, claim := range c.Claims() {
			if claim.Labels["node.kubernetes.io/instance-type"] == "m5.xlarge" {
				return fmt.Errorf("claim %s is left", claim.Name)
			}
		}
		return c.Running("", 10)()
	})
	left := nodeNames(c)
	karp.Stop()
	actual := harness.RunJSON[replay.Summary](c, "karp-replay", "summary", karp.LogDir)

	var named []string
	for _, node := range foreseen.Replaced {
		named = append(named, node.Name)
	}
	slices.Sort(named)
	replaced := slices.DeleteFunc(old, func(name string) bool { return slices.Contains(left, name) })
	if len(replaced) != 3 || foreseen.NodesReplaced != 3 || !slices.Equal(named, replaced) {
		t.Errorf("%v were replaced, and the preview has %v", replaced, named)
	}
	const hoursPerMonth = 730
	for what, figures := range map[string][2]float64{
		"evictions":    {float64(foreseen.Evictions), float64(actual.Evictions)},
		"monthly cost": {foreseen.MonthlyCostAfter, hoursPerMonth * actual.PricePerHour},
	} {
		t.Logf("%s: %.2f foreseen, %.2f real", what, figures[0], figures[1])
		if figures[1] == 0 || math.Abs(figures[0]-figures[1]) > 0.15*figures[1] {
			t.Errorf("the preview of %s is off by more than 15%%", what)
		}
	}
}
