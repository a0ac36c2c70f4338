//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/replay"
)

// plugin runs kubectl karp as one user.
type plugin struct {
	*harness.Cluster
	t          *testing.T
	kubeconfig string
}

// says requires an exit status, and some words on either output.
func (p plugin) says(line string, code int, words ...string) harness.Result {
	p.t.Helper()
	result := p.Run("kubectl-karp", append(strings.Fields(line), "--kubeconfig", p.kubeconfig)...)
	lacking := slices.DeleteFunc(words, func(word string) bool { return strings.Contains(result.Stdout+result.Stderr, word) })
	if result.Code != code || len(lacking) > 0 {
		p.t.Fatalf("kubectl karp %s exited with status %d, and did not say %q:\n%s%s", line, result.Code, lacking, result.Stderr, result.Stdout)
	}
	p.t.Logf("$ kubectl karp %s\n%s%s", line, result.Stderr, result.Stdout)
	return result
}

// sees checks who leads, and how many ready nodes the pool has.
func (p plugin) sees(leader string, nodes int) func() error {
	return func() error {
		result := p.Run("kubectl-karp", "top", "--pool", "default", "-o", "json", "--kubeconfig", p.kubeconfig)
		var top struct {
			replay.State
			Replica string
		}
		if err := json.Unmarshal([]byte(result.Stdout), &top); err != nil {
			return fmt.Errorf("top said %s", result.Stderr)
		}
		ready := slices.DeleteFunc(top.Nodes, func(n replay.NodeState) bool { return n.Status != replay.NodeReady || n.PricePerHour == 0 })
		if top.Replica != leader || top.Role != "leader" || len(ready) != nodes {
			return fmt.Errorf("the %s %s sees %d ready nodes", top.Role, top.Replica, len(ready))
		}
		return nil
	}
}

const launchedForPods = "landed on this node"

func TestThePluginAnswersThroughExecAndFollowsAFailover(t *testing.T) {
	c := harness.Shared(t)
	first, second := startPair(c)
	unplugFirst := first.GivePod()
	second.GivePod()
	admin := plugin{c, t, c.Kubeconfig}
	c.Scale("web", podsPerNode)
	c.Eventually("all pods run", c.Running(webPods, podsPerNode))
	c.Eventually("top has the node", admin.sees("karp-0", 1))
	pod := c.Pods(webPods)[0]
	whyNode := "why node/" + pod.Spec.NodeName

	admin.says("top", 0, pod.Spec.NodeName, "CPU 95% of", "as the leader karp-0", "host-of-karp-1")
	admin.says("why pod "+pod.Name+" -n default", 0, "Why did it wait?", "bound to node "+pod.Spec.NodeName)
	admin.says("why pod "+pod.Name, 2, `no pod "karp/`+pod.Name) // The context's namespace is karp's.
	admin.says("why deploy/web -n default", 0, "default/web")
	admin.says(whyNode, 0, launchedForPods)
	admin.says("preview --new-image default -o json", 0, `"nodesReplaced": 1`)

	// The old leader is gone, and then its node too.
	first.Kill()
	c.Eventually("the standby leads", leads(c, second))
	c.Scale("web", 2*podsPerNode)
	c.Eventually("top has the new leader's node", admin.sees("karp-1", 2))
	admin.says(whyNode, 0, "note: karp-0 does not answer", "no karp is running", "has 10 pods")

	// Once it is back as the standby, its part of the history is told again.
	first.Start()
	c.Must(admin.sees("karp-1", 2)())
	if result := admin.says(whyNode, 0, launchedForPods, " of karp-0", " of karp-1"); result.Stderr != "" {
		t.Errorf("with both replicas up, it noted %s", result.Stderr)
	}
	admin.says("summary", 0, "2 (2 m5.2xlarge)")
	admin.says("verify", 0, " 0 divergences")

	askWithFewRights(t, c)

	unplugFirst()
	admin.says("top", 0, "note: karp-0 does not answer", "connection refused", "as the leader karp-1")
}

func askWithFewRights(t *testing.T, c *harness.Cluster) {
	t.Helper()
	c.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: asker}}`)
	user := plugin{c, t, c.AccountKubeconfig(harness.Namespace, "asker")}
	user.says("top", 2, "the right to list pods", "--karp-namespace")
	user.says("top --karp-namespace karp", 2, "the right to list pods in namespace karp")

	c.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: asker, namespace: karp}
rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: asker, namespace: karp}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: asker}
subjects: [{kind: ServiceAccount, name: asker, namespace: default}]`)
	c.Eventually("the user may list karp's pods", holds(func() bool {
		return !strings.Contains(c.Run("kubectl-karp", "top", "--kubeconfig", user.kubeconfig).Stderr, "right to list")
	}))
	user.says("top", 2, "the right to create pods/exec in namespace karp")

	// The replicas are named as those of a release karp.
	role := c.Helm("template", "karp", harness.RepoPath("deploy/chart"), "--namespace", harness.KarpNamespace, "--show-only", "templates/readers.yaml",
		"--set", "image.repository=example.com/karp,cloud=simulated", "--set-json", `readers=[{"kind":"ServiceAccount","name":"asker","namespace":"default"}]`)
	if role.Code != 0 {
		t.Fatalf("helm template: %s", role.Stderr)
	}
	c.Apply(role.Stdout)
	c.Eventually("the chart's role is enough", user.sees("karp-1", 2))
	user.says("summary", 0, "2 (2 m5.2xlarge)")
}
