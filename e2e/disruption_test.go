//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/core/model"
)

// poolOf gives a node class and a pool that consolidates at once, and labels its nodes with a release.
func poolOf(types, release string) string {
	return nodeClass + fmt.Sprintf(`---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    metadata: {labels: {release: %s}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [%s]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
`, release, types)
}

// oneNodeWith checks that the fleet is one node, and that it has a label.
func oneNodeWith(c *harness.Cluster, key, value string) func() error {
	return func() error {
		if nodes := c.Nodes(); len(nodes) != 1 || nodes[0].Labels[key] != value {
			return fmt.Errorf("there are %d nodes, want one with %s=%s", len(nodes), key, value)
		}
		return fleetOf(c, 1)()
	}
}

// eventSays checks that an Event with a reason mentions a text.
func eventSays(c *harness.Cluster, reason, text string) func() error {
	return func() error {
		var messages []string
		for _, event := range c.Events(reason) {
			messages = append(messages, event.Message)
		}
		if !strings.Contains(strings.Join(messages, "\n"), text) {
			return fmt.Errorf("no %s Event mentions %q: %q", reason, text, messages)
		}
		return nil
	}
}

func TestANodeIsConsolidatedThenDriftsThenWaitsForAPodBudget(t *testing.T) {
	const types = "m5.large, m5.2xlarge"
	c := harness.Alongside(t)
	c.Apply(poolOf(types, "one") + "---" + deployment("web", 1, "1") + "---" + deployment("filler", 1, "6"))
	created := countClaims(t, c)
	c.Eventually("both pods exist", func() error {
		if n := len(c.Pods("")); n != 2 {
			return fmt.Errorf("there are %d", n)
		}
		return nil
	})
	// At the default price, the saving would be worth its eviction only after five minutes.
	karp := c.StartKarp("karp", "--eviction-price", "0.0001")
	c.Eventually("both pods run", c.Running("", 2))

	c.Scale("filler", 0)
	c.Eventually("a small node has replaced the large one", oneNodeWith(c, model.LabelInstanceType, "m5.large"))
	c.Eventually("the pod runs on it", c.Running(webPods, 1))

	c.Apply(poolOf(types, "two"))
	c.Eventually("the drifted node is replaced", oneNodeWith(c, "release", "two"))
	c.Eventually("the pod runs again", c.Running(webPods, 1))
	web, err := c.Client.AppsV1().Deployments(harness.Namespace).Get(t.Context(), "web", metav1.GetOptions{})
	c.Must(err)
	c.Eventually("its Deployment is told why", func() error {
		return latestSays(t, c, web, "node ", "has drifted from its pool or node class, so karp evicted pod web-")
	})

	c.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}`)
	held, old := c.Pods(webPods)[0], c.Claims()[0].Name
	c.Must(c.Dynamic.Resource(harness.Claims).Delete(t.Context(), old, metav1.DeleteOptions{}))
	c.Eventually("an Event names the budget", eventSays(c, "FailedDraining", "PodDisruptionBudget default/web"))
	c.Consistently("the budget holds the drain", 8*time.Second, func() error {
		if pods := c.Pods(webPods); len(pods) != 1 || pods[0].UID != held.UID || pods[0].DeletionTimestamp != nil || len(instances(c)) != 1 {
			return fmt.Errorf("there are %d pods and %d instances", len(pods), len(instances(c)))
		}
		return nil
	})
	c.Scale("web", 2)
	c.Eventually("a second replica lets the drain end", fleetOf(c, 2))
	c.Eventually("both replicas run", c.Running(webPods, 2))
	if got := created.Load(); got != 5 {
		t.Errorf("%d claims were made, want 5", got)
	}
	karp.Stop()
	c.Verify(karp.LogDir)
}

// runReport runs a Job to its pod's end, and returns the type that it ran on and how it ended.
func runReport(c *harness.Cluster, name string) string {
	c.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: ` + name + `}, spec: {backoffLimit: 0, template: {spec: {
  restartPolicy: Never, containers: [{name: main, image: example.com/report, resources: {requests: {cpu: "1"}}}]}}}}`)
	var ending string
	c.Eventually(name+" has ended", func() error {
		for _, pod := range c.Pods("job-name=" + name) {
			nodes := c.Nodes()
			i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == pod.Spec.NodeName })
			if i >= 0 && (pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded) {
				ending = fmt.Sprint(nodes[i].Labels[model.LabelInstanceType], " ", pod.Status.Phase)
				return nil
			}
		}
		return fmt.Errorf("no pod of %s has", name)
	})
	return ending
}

// Each try is a new Job from one template: a single Job's back-off would take minutes of real time.
func TestTheGuardEndsALoopOnOneType(t *testing.T) {
	t.Parallel()
	const failure = "t3a.large Failed"
	for guard, third := range map[string]string{"true": "t3.large Succeeded", "false": failure} {
		t.Run("guard="+guard, func(t *testing.T) {
			c := harness.Alongside(t)
			pool := poolOf("t3a.large, t3.large", "one")
			c.Apply(pool)
			karp := c.StartKarp("karp", "--guard="+guard, "--world", c.WriteFile("scenario.yaml", `
duration: 1h
manifests: `+strconv.Quote(pool)+`
world:
  boot: 1s
  startupTaintsLast: 0s
  podStart: 0s
  pods:
    - {name: report, node: {instanceType: t3a.large}, runFor: 1s, exitCode: 132}
    - {name: report, runFor: 1s}
  cloud: {terminationTime: 0s}
`))
			for i, want := range []string{failure, failure, third} {
				c.Eventually("no node is left", fleetOf(c, 0))
				if got := runReport(c, fmt.Sprint("report-", i)); got != want {
					t.Fatalf("try %d: got %s, want %s", i+1, got, want)
				}
			}
			if guard == "true" {
				c.Eventually("an Event says what the guard did", eventSays(c, "ChurnGuard", "bars t3a.large"))
			}
			karp.Stop()
			c.Verify(karp.LogDir)
		})
	}
}
