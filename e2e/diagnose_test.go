//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/e2e/internal/harness"
)

type finding struct {
	Kind, Summary string
	Evidence      []uint64
}

func diagnose(c *harness.Cluster, log string) []finding {
	return harness.RunJSON[struct{ Findings []finding }](c, "karp-replay", "diagnose", log).Findings
}

// captureOf takes the copy through standard output, as kubectl exec would.
func captureOf(t *testing.T, c *harness.Cluster, k *harness.Karp, args ...string) string {
	t.Helper()
	result := c.Run("karp", append([]string{"capture", "--log", k.LogDir, "--out", "-"}, args...)...)
	if result.Code != 0 {
		t.Fatalf("capture: %s", result.Stderr)
	}
	path := filepath.Join(t.TempDir(), "capture.karp")
	c.Must(os.WriteFile(path, []byte(result.Stdout), 0o600))
	return path
}

func TestALogCapturedUnderLoadIsDiagnosed(t *testing.T) {
	const pods, room = 80, 6 * podsPerNode
	c := harness.Shared(t)
	c.Apply(nodeClass + "---" + strings.Replace(oneTypePool, "\nspec:\n", "\nspec:\n  limits: {cpu: 48}\n", 1) + "---" + webDeployment(0))
	karp := c.StartKarp("karp", shortLease()...)
	// A restart begins a segment, which a time range can then leave out.
	karp.Stop()
	karp.Start()
	c.Eventually("karp leads again", leads(c, karp))
	time.Sleep(time.Second)
	since := time.Now()

	c.Scale("web", pods)
	c.Eventually("the first instance is launched", someInstance(c))
	underLoad := captureOf(t, c, karp)
	if c.Running(webPods, room)() == nil {
		t.Fatal("the scale-up was over before the capture")
	}
	c.Verify(underLoad)

	c.Eventually("the pool is full", fleetOf(c, room/podsPerNode))
	var ranged string
	c.Eventually("the limit is diagnosed", func() error {
		ranged = captureOf(t, c, karp, "--since", since.UTC().Format(time.RFC3339))
		want := fmt.Sprintf("cpu 48, and %d pods", pods-room)
		if found := diagnose(c, ranged); len(found) != 1 || found[0].Kind != "limit-reached" || !strings.Contains(found[0].Summary, want) {
			return fmt.Errorf("found %+v", found)
		}
		return nil
	})
	c.Verify(ranged)
	segments := func(log string) int {
		return harness.RunJSON[struct{ Segments int }](c, "karp-replay", "summary", log).Segments
	}
	if part, whole := segments(ranged), segments(captureOf(t, c, karp)); part >= whole {
		t.Errorf("the time range has %d of %d segments", part, whole)
	}
	if story := c.Run("karp-replay", "explain", ranged, "node", c.Nodes()[0].Name); !strings.Contains(story.Stdout, "karp made the claim for 10 pods") {
		t.Errorf("explain: %+v", story)
	}
}

func TestAShadowFindsAnotherAutoscalersRunaway(t *testing.T) {
	c := harness.Alongside(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(0))
	shadow := c.StartKarp("shadow", "--shadow", "--kubeconfig", readOnlyKubeconfig(t, c))
	c.Scale("web", 1)
	c.Eventually("the shadow sees the pod pending", func() error {
		if state := harness.RunJSON[struct{ Pending []struct{} }](c, "karp-replay", "state", captureOf(t, c, shadow)); len(state.Pending) != 1 {
			return fmt.Errorf("%+v", state)
		}
		return nil
	})
	c.Eventually("the shadow has had its say on the pod", func() error {
		if summary := harness.RunJSON[struct{ Decisions int }](c, "karp-replay", "summary", captureOf(t, c, shadow)); summary.Decisions == 0 {
			return errors.New("no decision yet")
		}
		return nil
	})

	for i := range 10 {
		launchAsAnotherAutoscaler(t, c, i)
	}
	c.Eventually("the runaway is diagnosed", func() error {
		found := diagnose(c, captureOf(t, c, shadow))
		if len(found) != 1 || found[0].Kind != "runaway-launch" || len(found[0].Evidence) == 0 ||
			!strings.Contains(found[0].Summary, "Another autoscaler launched 10 m5.2xlarge nodes") || !strings.Contains(found[0].Summary, "1 pending pod") {
			return fmt.Errorf("found %+v", found)
		}
		return nil
	})
	shadow.Stop()
	c.Verify(shadow.LogDir)
}

// launchAsAnotherAutoscaler makes a claim and its node, which stays in its start-up.
func launchAsAnotherAutoscaler(t *testing.T, c *harness.Cluster, i int) {
	t.Helper()
	name, providerID := fmt.Sprintf("other-%d", i), fmt.Sprintf("aws:///us-east-1a/i-%017d", i)
	c.Apply(fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: %s
  labels: {karpenter.sh/nodepool: default, node.kubernetes.io/instance-type: m5.2xlarge, topology.kubernetes.io/zone: us-east-1a, karpenter.sh/capacity-type: on-demand}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
  startupTaints: [{key: example.com/network, effect: NoSchedule}]
  requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.2xlarge]}]
`, name))
	status := fmt.Appendf(nil, `{"status": {"providerID": %q, "nodeName": %q}}`, providerID, name)
	_, err := c.Dynamic.Resource(harness.Claims).Patch(t.Context(), name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	c.Must(err)
	_, err = c.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: providerID, Taints: []corev1.Taint{{Key: "example.com/network", Effect: corev1.TaintEffectNoSchedule}}},
	}, metav1.CreateOptions{})
	c.Must(err)
}
