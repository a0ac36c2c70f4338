//go:build e2e

package e2e

import (
	"errors"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
)

// interruptible slows karp's writes, so that a signal lands in the middle of its work, and shortens
// the wait for its successor.
func interruptible() []string {
	return append(shortLease(), "--kube-client-qps", "25", "--kube-client-burst", "5")
}

func shortLease() []string { return []string{"--leader-election-lease-duration", "9s"} }

// someInstance passes as soon as the cloud has launched, which is before the claims say so.
func someInstance(c *harness.Cluster) func() error {
	return func() error {
		if len(instances(c)) == 0 {
			return errors.New("nothing is launched")
		}
		return nil
	}
}

func TestScaleUpAndDownAcrossKills(t *testing.T) {
	const pods, nodes = 200, 200 / podsPerNode
	c := harness.Shared(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(0))
	created := countClaims(t, c)
	karp := c.StartKarp("karp", interruptible()...)

	c.Scale("web", pods)
	c.Eventually("the first instance is launched", someInstance(c))
	karp.Kill()
	if fleetOf(c, nodes)() == nil {
		t.Fatal("the scale-up was over before the kill")
	}
	karp.Args = shortLease()
	karp.Start()
	c.Eventually("all pods run", c.Running(webPods, pods))
	c.Eventually("claims, nodes and instances agree", fleetOf(c, nodes))

	c.Scale("web", 0)
	c.Eventually("a claim is being deleted", anyClaim(c, func(claim api.NodeClaim) bool { return claim.DeletionTimestamp != nil }))
	karp.Kill()
	karp.Start()
	c.Eventually("nothing is left", fleetOf(c, 0))

	if got := created.Load(); got != nodes {
		t.Errorf("%d claims were made, want %d", got, nodes)
	}
	karp.Stop()
	c.Verify(karp.LogDir)
}
