//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/karp-sh/karp/e2e/internal/harness"
)

const probeLabel = "example.com/probe"

// BenchmarkLatency times, from outside, how long a pod is unschedulable before its NodeClaim exists.
// The pods come one at a time, so the batch window is batch-idle-duration: one second.
func BenchmarkLatency(b *testing.B) {
	const nodes, podsEach, probes = 100, 50, 100
	c := harness.Dedicated(b, harness.RepoPath("deploy/crds"))
	c.Apply(nodeClass + "---" + oneTypePool + "        - {key: " + probeLabel + ", operator: Exists}\n---" + deployment("anchor", nodes, "7"))
	c.StartKarp("karp", "--leader-election-lease-duration", "60s")
	c.Eventually("the nodes are ready", c.Running("app=anchor", nodes))
	var filling errgroup.Group
	filling.SetLimit(8)
	for _, node := range c.Nodes() {
		for i := range podsEach - 1 {
			filling.Go(func() error {
				pod := podOf(fmt.Sprint(node.Name, "-", i), "10m")
				pod.Spec.NodeName = node.Name
				_, err := c.Client.CoreV1().Pods(harness.Namespace).Create(b.Context(), pod, metav1.CreateOptions{})
				return err
			})
		}
	}
	c.Must(filling.Wait())
	c.Eventually("all pods run", func() error {
		time.Sleep(3 * time.Second) // Listing them all is heavy.
		return c.Running("", nodes*podsEach)()
	})

	var waits []time.Duration
	for b.Loop() {
		for range probes {
			waits = append(waits, probe(b, c, fmt.Sprint("probe-", len(waits))))
		}
	}
	slices.Sort(waits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(waits[len(waits)/2].Seconds(), "median-s")
	b.ReportMetric(waits[(len(waits)*99+99)/100-1].Seconds(), "p99-s")
	b.ReportMetric(waits[len(waits)-1].Seconds(), "max-s")
	if load, err := os.ReadFile("/proc/loadavg"); err == nil {
		b.Logf("load averages: %s", strings.Fields(string(load))[:3])
	}
}

func podOf(name, cpu string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Image: "example.com/app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
	}}}}
}

// probe makes a pod that only a node of its own can take.
func probe(b *testing.B, c *harness.Cluster, name string) time.Duration {
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	pods := c.Client.CoreV1().Pods(harness.Namespace)
	changes, err := pods.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	c.Must(err)
	claims, err := c.Dynamic.Resource(harness.Claims).Watch(ctx, metav1.ListOptions{LabelSelector: probeLabel + "=" + name, ResourceVersion: "0"})
	c.Must(err)
	pod := podOf(name, "7")
	pod.Spec.NodeSelector = map[string]string{probeLabel: name}
	_, err = pods.Create(ctx, pod, metav1.CreateOptions{})
	c.Must(err)

	first := func(events watch.Interface, wanted func(watch.Event) bool) time.Time {
		for event := range events.ResultChan() {
			if wanted(event) {
				return time.Now()
			}
		}
		b.Fatalf("%s got no claim", name)
		return time.Time{}
	}
	unschedulable := first(changes, func(event watch.Event) bool {
		pod, ok := event.Object.(*corev1.Pod)
		return ok && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
	})
	return first(claims, func(event watch.Event) bool { return event.Type == watch.Added }).Sub(unschedulable)
}
