//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
)

// exports checks that a metric has a series with a value.
func exports(karp *harness.Karp, name, value string) func() error {
	return func() error {
		var series []string
		for line := range strings.Lines(karp.Metrics()) {
			if strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ") {
				series = append(series, line)
			}
		}
		if !slices.ContainsFunc(series, func(line string) bool { return strings.HasSuffix(line, " "+value+"\n") }) {
			return fmt.Errorf("%s is not %s: %q", name, value, series)
		}
		return nil
	}
}

func TestAnOperatorCanSeeWhatKarpDoes(t *testing.T) {
	c := harness.Alongside(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(podsPerNode+1))
	karp := c.StartKarp("karp")
	c.Eventually("two nodes are ready", fleetOf(c, 2))

	c.Must(karp.Probe("/healthz")())
	c.Must(karp.Probe("/readyz")())
	c.Must(exports(karp, "karpenter_build_info", "1")())
	c.Must(exports(karp, "karpenter_cluster_state_synced", "1")())
	c.Must(exports(karp, "karpenter_cluster_state_node_count", "2")())
	c.Must(exports(karp, "karpenter_nodeclaims_created_total", "2")())
	c.Eventually("the pool's status is current", func() error {
		status := harness.List[api.NodePool](c, harness.Pools)[0].Status
		if !meta.IsStatusConditionTrue(status.Conditions, model.ConditionReady) || status.Resources.Cpu().Value() != 16 {
			return fmt.Errorf("it is %+v", status)
		}
		return nil
	})
	c.Eventually("an Event names a pod's node", func() error {
		if len(c.Events("Nominated")) == 0 {
			return errors.New("there is none")
		}
		return nil
	})

	// A second process must not touch a log that is in use.
	second := c.Run("karp", "run", "--log", karp.LogDir, "--cloud", "simulated", "--kubeconfig", c.Kubeconfig,
		"--bind-address", "127.0.0.1", "--metrics-port", "0", "--health-probe-port", "0")
	if second.Code != 2 || strings.Count(second.Stderr, "\n") != 1 || !strings.Contains(second.Stderr, karp.LogDir) {
		t.Errorf("a second writer: %+v", second)
	}

	classes := c.Dynamic.Resource(harness.Classes)
	c.Must(classes.Delete(t.Context(), "default", metav1.DeleteOptions{}))
	count := func(want int) func() error {
		return func() error {
			if got := len(harness.List[api.EC2NodeClass](c, harness.Classes)); got != want {
				return fmt.Errorf("there are %d classes", got)
			}
			return nil
		}
	}
	c.Consistently("a class stays while claims use it", time.Second, count(1))
	c.Must(c.Dynamic.Resource(harness.Pools).Delete(t.Context(), "default", metav1.DeleteOptions{}))
	c.Eventually("the pool's nodes are gone", fleetOf(c, 0))
	c.Eventually("the class is released", count(0))

	karp.Stop()
	for line := range strings.Lines(karp.Output()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not a JSON line: %s", line)
		}
	}
	c.Verify(karp.LogDir)
}

func TestTheSimulatedCloudPlaysAScenariosWorld(t *testing.T) {
	c := harness.Alongside(t)
	manifests := nodeClass + "---" + oneTypePool + `---
apiVersion: batch/v1
kind: Job
metadata: {name: report}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example.com/report}]
`
	c.Apply(manifests)
	created := countClaims(t, c)
	karp := c.StartKarp("karp", "--world", c.WriteFile("scenario.yaml", `
duration: 1h
manifests: `+strconv.Quote(manifests)+`
world:
  boot: 1s
  startupTaintsLast: 0s
  podStart: 0s
  pods: [{name: report, node: {instanceType: m5.2xlarge}, runFor: 1s, exitCode: 3}]
  cloud: {lostReplies: 1, terminationTime: 0s}
`))
	c.Eventually("the pod has failed as the world says", func() error {
		for _, pod := range c.Pods("job-name=report") {
			if statuses := pod.Status.ContainerStatuses; pod.Status.Phase == corev1.PodFailed && statuses[0].State.Terminated.ExitCode == 3 {
				return nil
			}
		}
		return errors.New("no pod has exited with 3")
	})
	c.Eventually("the empty node is gone", fleetOf(c, 0))
	if got := created.Load(); got != 1 {
		t.Errorf("a lost reply led to %d claims", got)
	}
	karp.Stop()
	c.Verify(karp.LogDir)
}
