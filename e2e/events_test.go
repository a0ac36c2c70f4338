//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karp-sh/karp/e2e/internal/harness"
)

// latestSays checks the last of karp's Events that kubectl describe would show for an object.
func latestSays(t *testing.T, c *harness.Cluster, object runtime.Object, lead, rest string) error {
	list, err := c.Client.CoreV1().Events(harness.Namespace).SearchWithContext(t.Context(), scheme.Scheme, object)
	if err != nil {
		return err
	}
	events := slices.DeleteFunc(list.Items, func(e corev1.Event) bool { return e.Source.Component != "karpenter" })
	if len(events) == 0 {
		return fmt.Errorf("%s has no Event from karp", object.(metav1.Object).GetName())
	}
	latest := slices.MaxFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	if !strings.HasPrefix(latest.Message, lead) || !strings.Contains(latest.Message, rest) {
		return fmt.Errorf("the latest Event of %s says %q", latest.InvolvedObject.Name, latest.Message)
	}
	return nil
}

func TestEachPendingPodsLatestEventNamesTheLimit(t *testing.T) {
	c := harness.Shared(t)
	c.ApplyFile("testdata/limit-nominated.yaml")
	karp := c.StartKarp("karp")
	const lead = "NodePool capped: the pool's limit on cpu"
	eachPendingPodNamesTheLimit := func(replicas int) func() error {
		return func() error {
			pods := c.Pods("app=worker")
			pending := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
			if bound := len(pods) - len(pending); len(pods) != replicas || bound != 10 {
				return fmt.Errorf("%d of %d pods have a node", bound, len(pods))
			}
			for _, pod := range pending {
				if err := latestSays(t, c, &pod, lead, "can launch no node"); err != nil {
					return err
				}
			}
			return nil
		}
	}
	c.Eventually("each pending pod's latest Event names the limit", eachPendingPodNamesTheLimit(20))
	c.Scale("worker", 45)
	c.Eventually("so does that of each later pod", eachPendingPodNamesTheLimit(45))
	karp.Stop()
	says := c.Run("karp-replay", "explain", karp.LogDir, "deployment", "worker").Stdout
	if t.Log(says); !strings.Contains(says, "35 pods are pending because the pool's limit on cpu") {
		t.Error("explain does not lead with the limit")
	}
}
