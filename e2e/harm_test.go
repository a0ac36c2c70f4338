//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
)

func worldOf(c *harness.Cluster, pool, podStart, podRules string) string {
	return c.WriteFile("scenario.yaml", `
duration: 1h
manifests: `+strconv.Quote(pool)+`
world: {boot: 1s, startupTaintsLast: 0s, podStart: `+podStart+`, pods: [`+podRules+`], cloud: {terminationTime: 0s}}
`)
}

func nodesOfRelease(c *harness.Cluster, release string, want int) func() error {
	return func() error {
		n := 0
		for _, node := range c.Nodes() {
			if node.Labels["release"] == release {
				n++
			}
		}
		if n != want {
			return fmt.Errorf("%d nodes are of release %s, want %d", n, release, want)
		}
		return nil
	}
}

func TestARollHaltsWhenMovedPodsCrashAndGoesOnWhenTold(t *testing.T) {
	c := harness.Alongside(t)
	pool := poolOf("m5.large", "one")
	c.Apply(pool + "---" + deployment("web", 2, "1"))
	karp := c.StartKarp("karp", "--world", worldOf(c, pool, "0s", "{name: web, node: {labels: {release: two}}, runFor: 1s, exitCode: 1}"))
	c.Eventually("the pods run", c.Running(webPods, 2))

	c.Apply(poolOf("m5.large", "two"))
	c.Eventually("one node is replaced", nodesOfRelease(c, "one", 1))
	c.Eventually("an Event says why the roll halts", eventSays(c, "RollHalted", "moved pods of Deployment default/web fail"))
	c.Eventually("the pool says so", func() error {
		if conditions := harness.List[api.NodePool](c, harness.Pools)[0].Status.Conditions; !meta.IsStatusConditionTrue(conditions, model.ConditionRollHalted) {
			return fmt.Errorf("its conditions are %v", conditions)
		}
		return nil
	})
	c.Consistently("the other node stays", 5*time.Second, nodesOfRelease(c, "one", 1))

	resume := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "now"}}}`, api.AnnotationResumeRoll)
	_, err := c.Dynamic.Resource(harness.Pools).Patch(t.Context(), "default", types.MergePatchType, resume, metav1.PatchOptions{})
	c.Must(err)
	c.Eventually("the roll goes on", nodesOfRelease(c, "two", 2))
	karp.Stop()
	c.Verify(karp.LogDir)
}

func serving(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

func TestALoneReplicaIsMovedWithNoMomentUnready(t *testing.T) {
	c := harness.Alongside(t)
	pool := poolOf("m5.large", "one")
	c.Apply(pool + "---" + deployment("web", 1, "1") +
		"---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}")
	karp := c.StartKarp("karp", "--start-before-evict", "--world", worldOf(c, pool, "4s", ""))
	c.Eventually("the pod runs", c.Running(webPods, 1))
	old := c.Pods(webPods)[0]
	changes, err := c.Client.CoreV1().Pods(old.Namespace).Watch(t.Context(), metav1.ListOptions{LabelSelector: webPods, ResourceVersion: old.ResourceVersion})
	c.Must(err)
	defer changes.Stop()

	c.Apply(poolOf("m5.large", "two"))
	c.Eventually("the node is replaced", oneNodeWith(c, "release", "two"))
	ready := map[string]bool{old.Name: true}
	for change := range changes.ResultChan() {
		pod, is := change.Object.(*corev1.Pod)
		if !is {
			t.Fatalf("the watch failed: %v", change.Object)
		}
		if ready[pod.Name] = true; !serving(pod) {
			delete(ready, pod.Name)
		}
		if len(ready) == 0 {
			t.Fatalf("no pod is ready after a change of %s", pod.Name)
		}
		if !ready[old.Name] {
			break
		}
	}
	web, err := c.Client.AppsV1().Deployments(old.Namespace).Get(t.Context(), "web", metav1.GetOptions{})
	c.Must(err)
	if pods := c.Pods(webPods); ready[old.Name] || len(pods) != 1 || web.Generation != 1 {
		t.Errorf("ready: %v; %d pods are left, and the Deployment is of generation %d", ready, len(pods), web.Generation)
	}
	karp.Stop()
	c.Verify(karp.LogDir)
}
