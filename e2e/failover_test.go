//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
)

func leaseHolder(c *harness.Cluster) (string, error) {
	lease, err := c.Client.CoordinationV1().Leases(harness.KarpNamespace).Get(context.Background(), "karpenter-leader-election", metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil {
		return "", err
	}
	replica, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return replica, nil
}

func leads(c *harness.Cluster, karp *harness.Karp) func() error {
	return func() error {
		holder, err := leaseHolder(c)
		if err == nil && holder != karp.Name {
			return fmt.Errorf("the lease is held by %q", holder)
		}
		return err
	}
}

func startPair(c *harness.Cluster) (leader, standby *harness.Karp) {
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(0))
	leader = c.StartKarp("karp-0", interruptible()...)
	c.Eventually("the first replica leads", leads(c, leader))
	return leader, c.StartKarp("karp-1")
}

func TestStandbyTakesOverFromAKilledLeader(t *testing.T) {
	const pods, nodes = 100, 100 / podsPerNode
	c := harness.Shared(t)
	created := countClaims(t, c)
	leader, standby := startPair(c)

	c.Scale("web", pods)
	c.Eventually("the first instance is launched", someInstance(c))
	leader.Kill()
	c.Eventually("the standby leads", leads(c, standby))
	c.Eventually("all pods run", c.Running(webPods, pods))
	c.Eventually("claims, nodes and instances agree", fleetOf(c, nodes))
	if got := created.Load(); got != nodes {
		t.Errorf("%d claims were made, want %d", got, nodes)
	}

	standby.Stop()
	if holder, err := leaseHolder(c); holder != "" || err != nil {
		t.Errorf("after a clean stop the lease is held by %q (%v)", holder, err)
	}
	c.Verify(leader.LogDir, standby.LogDir)
}

func TestFrozenLeaderWakesToDoNothing(t *testing.T) {
	const pods, nodes = 100, 100 / podsPerNode
	c := harness.Shared(t)
	created := countClaims(t, c)
	leader, standby := startPair(c)

	// It freezes with writes queued and a launch yet to be sent.
	c.Scale("web", pods)
	c.Eventually("the first claim is made", anyClaim(c, func(api.NodeClaim) bool { return true }))
	leader.Freeze()
	c.Eventually("the standby leads", leads(c, standby))
	c.Eventually("all pods run", c.Running(webPods, pods))
	c.Eventually("claims, nodes and instances agree", fleetOf(c, nodes))

	leader.Thaw()
	if code := leader.Wait(); code == 0 || !strings.Contains(leader.Output(), "the leader lease was lost") {
		t.Errorf("the old leader exited with status %d, and must say that it lost the lease", code)
	}
	c.Must(leads(c, standby)())
	c.Must(fleetOf(c, nodes)())
	if got := created.Load(); got != nodes {
		t.Errorf("%d claims were made, want %d", got, nodes)
	}
	standby.Stop()
	c.Verify(leader.LogDir, standby.LogDir)
}

func TestTheStandbyCarriesOnAfterAnAPIServerOutageLongerThanTheLease(t *testing.T) {
	// Its own control plane, so that no other test waits for the controllers to find the new server.
	c := harness.Dedicated(t, harness.RepoPath("deploy/crds"))
	// The pool's limit leaves pods pending, so that the standby has work as soon as it is lifted.
	c.Apply(nodeClass + "---" + strings.Replace(oneTypePool, "  template:", "  limits: {cpu: 8}\n  template:", 1) + "---" + webDeployment(2*podsPerNode))
	leader := c.StartKarp("karp-0")
	c.Eventually("the first replica leads", leads(c, leader))
	standby := c.StartKarp("karp-1")
	c.Eventually("the first node is ready", fleetOf(c, 1))

	c.RestartAPIServer(func() {
		if code := leader.Wait(); code != 2 || !strings.Contains(leader.Output(), "the leader lease was lost") {
			t.Errorf("the leader exited with status %d, and must say that it lost the lease", code)
		}
		// A server that is starting refuses every role, which would count against the chart's.
		standby.Freeze()
	})
	standby.Thaw()
	c.Eventually("the standby leads", leads(c, standby))
	patch(c, harness.Pools, "default", "spec", json.RawMessage(`{"limits":null}`))
	// The controller manager may take half a minute more to notice the node, and Ready waits for that.
	c.Eventually("it has registered a second node", holds(func() bool {
		registered := slices.DeleteFunc(c.Claims(), func(claim api.NodeClaim) bool { return claim.Status.NodeName == "" })
		return len(registered) == 2 && len(instances(c)) == 2
	}))
	standby.Stop()
	c.Verify(leader.LogDir, standby.LogDir)
}

func TestCarriesOnAfterAnAPIServerRestart(t *testing.T) {
	c := harness.Shared(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(podsPerNode))
	// The lease must outlast the restart, or karp exits as a leader should.
	karp := c.StartKarp("karp", "--leader-election-lease-duration", "5m")
	c.Eventually("the first node is ready", fleetOf(c, 1))

	c.RestartAPIServer(func() {
		c.Eventually("karp knows that it has lost sight of the cluster", func() error {
			if karp.Probe("/readyz")() == nil {
				return errors.New("it is still ready")
			}
			return karp.Probe("/healthz")()
		})
		karp.Freeze()
	})
	// This change is in no watch that karp could resume.
	c.Scale("web", 3*podsPerNode)
	c.Eventually("the new pods exist", func() error {
		if n := len(c.Pods(webPods)); n != 3*podsPerNode {
			return fmt.Errorf("there are %d", n)
		}
		return nil
	})
	karp.Thaw()

	c.Eventually("all pods run", c.Running(webPods, 3*podsPerNode))
	c.Eventually("claims, nodes and instances agree", fleetOf(c, 3))
	c.Eventually("karp is ready", karp.Probe("/readyz"))
	karp.Stop()
	c.Verify(karp.LogDir)
}
