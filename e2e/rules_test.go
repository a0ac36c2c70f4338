//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/e2e/internal/harness"
)

func TestKubeSchedulerBindsPodsWithEachKindOfRule(t *testing.T) {
	c := harness.Alongside(t)
	c.Apply(nodeClass)
	c.ApplyFile("testdata/rules.yaml")
	c.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: gated, labels: {app: gated}}, spec: {schedulingGates: [{name: wait}],
  nodeSelector: {node.kubernetes.io/instance-type: m5.24xlarge}, tolerations: [{operator: Exists}], containers: [{name: main, image: example.com/app}]}}`)
	karp := c.StartKarp("karp")

	deployments := harness.List[appsv1.Deployment](c, appsv1.SchemeGroupVersion.WithResource("deployments"))
	c.Eventually(fmt.Sprint("all pods of ", len(deployments), " Deployments run"), func() error {
		var waiting []error
		for _, d := range deployments {
			if err := c.Running("app="+d.Name, int(*d.Spec.Replicas))(); err != nil {
				waiting = append(waiting, fmt.Errorf("%s: %w", d.Name, err))
			}
		}
		return errors.Join(waiting...)
	})
	for _, node := range c.Nodes() {
		if node.Labels["node.kubernetes.io/instance-type"] == "m5.24xlarge" {
			t.Error("a gated pod got a node")
		}
	}
	_, err := c.Client.CoreV1().Pods(harness.Namespace).Patch(t.Context(), "gated", types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`), metav1.PatchOptions{})
	c.Must(err)
	c.Eventually("the pod runs once its gate is gone", c.Running("app=gated", 1))
	c.Eventually("each node has its daemon", func() error { return c.Running("app=agent", len(c.Nodes()))() })
	t.Logf("%d nodes", len(c.Nodes()))
	karp.Stop()
	c.Verify(karp.LogDir)
}
