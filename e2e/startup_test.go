//go:build e2e

package e2e

import (
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/core/model"
)

func TestAClosedNodeOpensForTheDaemonThatLiftsItsStartupTaint(t *testing.T) {
	c := harness.Alongside(t)
	pool := nodeClass + "---" + oneTypePool
	c.Apply(pool + "---" + webDeployment(1))
	karp := c.StartKarp("karp", "--reservation-taint", "--world", c.WriteFile("scenario.yaml", `
duration: 1h
manifests: `+strconv.Quote(pool)+`
world: {boot: 1s, startupTaintsLast: 0s, startupAgent: network, podStart: 0s}
`))
	tainted := func(key string) func() error {
		return holds(func() bool {
			nodes := c.Nodes()
			return len(nodes) == 1 && slices.ContainsFunc(nodes[0].Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
		})
	}
	c.Eventually("the node is closed", tainted(model.TaintReserved))
	c.Consistently("its start-up taint stays without the agent", 3*time.Second, tainted("example.com/network"))

	c.Apply(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      tolerations: [{key: example.com/network, operator: Exists}]
      containers: [{name: main, image: example.com/network}]
`)
	c.Eventually("the pod runs", c.Running(webPods, 1))
	c.Eventually("the claim is ready", fleetOf(c, 1))
	since := func(condition string) time.Time {
		return meta.FindStatusCondition(c.Claims()[0].Status.Conditions, condition).LastTransitionTime.Time
	}
	if closed := since(model.ConditionInitialized).Sub(since(model.ConditionRegistered)); closed >= 2*time.Minute {
		t.Errorf("only the time-out opened the node, after %v", closed)
	}
	karp.Stop()
	c.Verify(karp.LogDir)
}
