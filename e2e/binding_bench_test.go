//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/core/model"
)

// workloadPods leaves out daemon pods.
const workloadPods = "!pod-template-generation"

// BenchmarkBinding has the real kube-scheduler bind a workload, and reports what the nodes cost once
// all pods run. `make bench-binding` runs it on the manifests that bench/cmd/settle leaves.
func BenchmarkBinding(b *testing.B) {
	folder := os.Getenv("KARP_BINDING_MANIFESTS")
	if folder == "" {
		b.Fatal("KARP_BINDING_MANIFESTS is not set: run make bench-binding")
	}
	for _, way := range []struct {
		name, flag string
		replayed   bool
	}{
		{"karpenter", "--open-together-timeout=0s", true},
		{"default", "--reservation-taint=false", false},
		{"reservation-taint", "--reservation-taint", false},
		{"open-at-once", "--open-together-timeout=0s", false},
	} {
		b.Run(way.name, func(b *testing.B) { bind(b, folder, way.flag, way.replayed) })
	}
}

// bind with replayed takes the first round of nodes from Karpenter's plan.
func bind(b *testing.B, folder, flag string, replayed bool) {
	c := harness.Dedicated(b, harness.RepoPath("deploy/crds"))
	applyList(c, filepath.Join(folder, "workload.json"))
	planned := harness.RunJSON[struct{ Nodes []struct{ Pods []string } }](c, "karp", "plan", "-f", filepath.Join(folder, "workload.json"))
	pods := 0
	for _, node := range planned.Nodes {
		pods += len(node.Pods)
	}
	c.Eventually("all pods are unschedulable", slowly(func() error {
		if refused := countPods(c, isRefused); refused != pods {
			return fmt.Errorf("%d of %d are", refused, pods)
		}
		return nil
	}))
	if replayed {
		applyList(c, filepath.Join(folder, "karpenter-nodes.json"))
	}
	// Boot times are as far apart as in the simulator.
	world := c.WriteFile("world.yaml", fmt.Sprintf("{duration: 1h, world: {boot: 25s, bootJitter: 10s}, manifests: [%q]}", c.WriteFile("class.yaml", nodeClass)))
	c.StartKarp("karp", "--leader-election-lease-duration", "60s", "--world", world, flag)

	firstRound := map[string]bool{}
	c.Eventually("a node has joined", func() error {
		for _, claim := range c.Claims() {
			firstRound[claim.Name] = true
		}
		if len(c.Nodes()) == 0 {
			return errors.New("none has")
		}
		return nil
	})
	if replayed {
		c.Eventually("the first round is ready", slowly(fleetOf(c, len(firstRound))))
		c.Eventually("binding has stopped", bindingStopped(c))
		applyList(c, filepath.Join(folder, "unlimited-pools.json"))
	}
	c.Eventually("binding has stopped", bindingStopped(c))
	c.Eventually("all pods run", slowly(c.Running(workloadPods, pods)))
	c.Eventually("all nodes are ready", slowly(func() error { return fleetOf(c, len(c.Claims()))() }))
	reportBinding(b, c, firstRound, pods)
}

func reportBinding(b *testing.B, c *harness.Cluster, firstRound map[string]bool, pods int) {
	type listed struct {
		Name        string
		OnDemandUSD float64
	}
	prices := map[string]float64{}
	for _, t := range harness.RunJSON[[]listed](c, "karp", "catalog") {
		prices[t.Name] = t.OnDemandUSD
	}
	claims, late, price := c.Claims(), map[string]bool{}, 0.0
	for _, claim := range claims {
		price += prices[claim.Labels[model.LabelInstanceType]]
		late[claim.Status.NodeName] = !firstRound[claim.Name]
	}
	twice := countPods(c, func(pod *corev1.Pod) bool { return late[pod.Spec.NodeName] })
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(firstRound)), "first-nodes")
	b.ReportMetric(float64(len(claims)), "nodes")
	b.ReportMetric(price, "USD/h")
	b.ReportMetric(100*float64(twice)/float64(pods), "%twice")
}

func applyList(c *harness.Cluster, path string) {
	data, err := os.ReadFile(path)
	c.Must(err)
	var list struct{ Items []json.RawMessage }
	c.Must(json.Unmarshal(data, &list))
	for _, item := range list.Items {
		c.Apply(string(item))
	}
}

// slowly spaces out a check that lists many objects.
func slowly(check func() error) func() error {
	return func() error {
		time.Sleep(3 * time.Second)
		return check()
	}
}

// bindingStopped passes once no pod has been bound for longer than kube-scheduler's longest back-off.
func bindingStopped(c *harness.Cluster) func() error {
	bound, since := -1, time.Now()
	return slowly(func() error {
		if now := countPods(c, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }); now != bound {
			bound, since = now, time.Now()
		}
		if time.Since(since) < 12*time.Second {
			return fmt.Errorf("%d pods are bound so far", bound)
		}
		return nil
	})
}

func countPods(c *harness.Cluster, test func(*corev1.Pod) bool) int {
	pods, count := c.Pods(workloadPods), 0
	for i := range pods {
		if test(&pods[i]) {
			count++
		}
	}
	return count
}

func isRefused(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}
