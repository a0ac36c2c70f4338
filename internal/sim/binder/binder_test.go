package binder_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/binder"
	"github.com/karp-sh/karp/internal/sim/clock"
)

type cluster struct {
	*apiserver.Server
	t *testing.T
}

func newCluster(t *testing.T) cluster {
	server := apiserver.New(clock.New(time.Unix(1_800_000_000, 0)), rand.New(rand.NewPCG(1, 1)))
	binder.Start(server, rand.New(rand.NewPCG(1, 2)))
	return cluster{server, t}
}

func (c cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func parse[T any](c cluster, format string, args ...any) *T {
	c.t.Helper()
	object := new(T)
	c.check(yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), object))
	return object
}

// node adds a node whose zone is the first letter of its name.
func (c cluster) node(name string, cpus int, spec string) {
	c.check(c.Nodes.Create(parse[corev1.Node](c,
		`{metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, zone: %[2]s}}, spec: {%[3]s}, status: {allocatable: {cpu: %[4]d, memory: %[4]d0Gi, pods: 110}}}`,
		name, name[:1], spec, cpus)))
}

// pods adds pods named APP-0 and so on, and lets the binder work.
func (c cluster) pods(app string, count, cpus int, spec string) {
	like := c.Admit(parse[corev1.Pod](c,
		`{metadata: {namespace: default, labels: {app: %s}}, spec: {containers: [{name: main, resources: {requests: {cpu: %d}}}], %s}}`, app, cpus, spec))
	for i := range count {
		pod := *like
		pod.Name = fmt.Sprint(app, "-", i)
		c.check(c.Pods.Create(&pod))
	}
	c.Clock.Advance(time.Second)
}

// expect compares how many of an app's pods each node has, with "-" for no node.
func (c cluster) expect(app, want string) {
	c.t.Helper()
	c.Clock.Advance(time.Second)
	counts := map[string]int{}
	for _, pod := range c.Pods.List() {
		if pod.Labels["app"] != app {
			continue
		}
		if pod.Spec.NodeName != "" {
			counts[pod.Spec.NodeName]++
		} else {
			counts["-"]++
		}
	}
	if got := strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(counts), "map["), "]"); got != want {
		c.t.Errorf("the pods of %s are on %q, want %q", app, got, want)
	}
}

func term(app, key string) string {
	return fmt.Sprintf("{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}", key, app)
}

func required(kind, app, key string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [%s]}}", kind, term(app, key))
}

func spread(app, when, more string) string {
	return fmt.Sprintf("topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: %s, labelSelector: {matchLabels: {app: %s}}, %s}]", when, app, more)
}

const tainted = "taints: [{key: busy, effect: NoSchedule}]"

// Each case has a small node a1, and a large one b1 that the scores favour.
func TestFiltersAndScores(t *testing.T) {
	for name, test := range map[string]struct {
		b1, resident, pod string
		count             int
		want              string
	}{
		"least allocated":       {count: 3, want: "b1:3"},
		"resources":             {count: 40, want: "-:4 a1:4 b1:32"},
		"selector":              {pod: "nodeSelector: {zone: a}", count: 5, want: "-:1 a1:4"},
		"taint":                 {b1: tainted, count: 1, want: "a1:1"},
		"toleration":            {b1: tainted, pod: "tolerations: [{key: busy, operator: Exists}]", count: 1, want: "b1:1"},
		"soft taint":            {b1: "taints: [{key: busy, effect: PreferNoSchedule}]", count: 5, want: "a1:4 b1:1"},
		"cordon":                {b1: "unschedulable: true", count: 1, want: "a1:1"},
		"gate":                  {pod: "schedulingGates: [{name: wait}]", count: 1, want: "-:1"},
		"host port":             {pod: "initContainers: [{name: side, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]", count: 3, want: "-:1 a1:1 b1:1"},
		"node preference":       {pod: "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: zone, operator: In, values: [a]}]}}]}}", count: 2, want: "a1:2"},
		"affinity":              {resident: "nodeName: a1", pod: required("podAffinity", "old", "zone"), count: 4, want: "-:1 a1:3"},
		"affinity to nothing":   {pod: required("podAffinity", "old", "zone"), count: 1, want: "-:1"},
		"affinity to itself":    {pod: required("podAffinity", "new", "zone"), count: 33, want: "-:1 b1:32"},
		"anti-affinity":         {pod: required("podAntiAffinity", "new", "zone"), count: 3, want: "-:1 a1:1 b1:1"},
		"another's anti":        {resident: "nodeName: b1, " + required("podAntiAffinity", "new", "zone"), count: 2, want: "a1:2"},
		"soft anti-affinity":    {resident: "nodeName: b1", pod: "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: " + term("old", "zone") + "}]}}", count: 2, want: "a1:2"},
		"spread":                {pod: spread("new", "DoNotSchedule", ""), count: 12, want: "-:3 a1:4 b1:5"},
		"spread over a taint":   {b1: tainted, pod: spread("new", "DoNotSchedule", ""), count: 3, want: "-:2 a1:1"},
		"spread, taints heeded": {b1: tainted, pod: spread("new", "DoNotSchedule", "nodeTaintsPolicy: Honor"), count: 3, want: "a1:3"},
		"spread, minDomains":    {pod: spread("new", "DoNotSchedule", "minDomains: 3"), count: 4, want: "-:2 a1:1 b1:1"},
		"soft spread":           {pod: spread("new", "ScheduleAnyway", ""), count: 4, want: "a1:2 b1:2"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.node("a1", 4, "")
			c.node("b1", 32, test.b1)
			if test.resident != "" {
				c.pods("old", 1, 1, test.resident)
			}
			c.pods("new", test.count, 1, test.pod)
			c.expect("new", test.want)
		})
	}
}

func TestWaitingPodsGoByPriorityAndThenByAge(t *testing.T) {
	c := newCluster(t)
	c.pods("early", 2, 1, "")
	c.pods("late", 2, 1, "")
	c.pods("urgent", 1, 1, "priority: 10")
	if got := c.Pods.List()[0].Status.Conditions[0]; got.Reason != corev1.PodReasonUnschedulable {
		t.Errorf("a pod without a node has the condition %+v", got)
	}
	c.node("a1", 2, "")
	c.expect("urgent", "a1:1")
	c.expect("early", "-:1 a1:1")
	c.DeletePod(apiserver.Key{Namespace: "default", Name: "urgent-0"})
	c.expect("early", "-:1 a1:1") // A pod holds its room while it stops.
	c.DeletePodWithin(apiserver.Key{Namespace: "default", Name: "urgent-0"}, 0)
	c.expect("early", "a1:2")
	c.expect("late", "-:2")
}

func TestVolumesBindByZoneAndAttachLimit(t *testing.T) {
	c := newCluster(t)
	c.node("a1", 4, "")
	c.node("b1", 32, "")
	c.check(c.CSINodes.Create(parse[storagev1.CSINode](c, `{metadata: {name: a1}, spec: {drivers: [{name: disks, allocatable: {count: 1}}]}}`)))
	c.check(c.StorageClasses.Create(parse[storagev1.StorageClass](c,
		`{metadata: {name: near}, provisioner: disks, volumeBindingMode: WaitForFirstConsumer, allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]}`)))
	for _, name := range []string{"first", "second"} {
		c.pods(name, 1, 1, "volumes: [{name: data, persistentVolumeClaim: {claimName: "+name+"}}]")
		c.expect(name, "-:1")
		c.check(c.CreateVolumeClaim(&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("near")},
		}))
	}
	c.expect("first", "a1:1")
	c.expect("second", "-:1")
}

// The binder skips work wherever it can tell that nothing has changed. This checks by plain counting that it skips no more.
func TestNoPodWaitsBesideRoomAndNoNodeIsOverfull(t *testing.T) {
	for seed := range uint64(30) {
		c, random := newCluster(t), rand.New(rand.NewPCG(seed, 0))
		for step := range 60 {
			nodes, pods := c.Nodes.List(), c.Pods.List()
			switch choice := random.IntN(6); {
			case choice == 0:
				c.node(fmt.Sprint("ab"[step%2:][:1], step), 2+random.IntN(8), []string{"", tainted}[random.IntN(2)])
			case choice == 1 && len(nodes) > 0:
				c.EditNode("test", nodes[random.IntN(len(nodes))].Name, func(n *corev1.Node) { n.Spec.Taints = nil })
			case choice == 2 && len(nodes) > 2:
				c.Nodes.Delete(apiserver.KeyOf(nodes[random.IntN(len(nodes))]))
			case choice == 3 && len(pods) > 0:
				c.DeletePodWithin(apiserver.KeyOf(pods[random.IntN(len(pods))]), 0)
			default:
				app := fmt.Sprint("app", step)
				c.pods(app, 1+random.IntN(2), 1+random.IntN(3), []string{"", required("podAntiAffinity", app, "kubernetes.io/hostname")}[random.IntN(2)])
			}
			c.Clock.Advance(time.Second)
			c.checkByCounting(seed)
		}
	}
}

func (c cluster) checkByCounting(seed uint64) {
	cpus := func(pod *apiserver.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().Value() }
	for _, node := range c.Nodes.List() {
		free, apps := node.Status.Allocatable.Cpu().Value(), map[string]bool{}
		clashes := func(pod *apiserver.Pod) bool { return pod.Spec.Affinity != nil && apps[pod.Labels["app"]] }
		for _, pod := range c.PodsOn(node.Name) {
			if free -= cpus(pod); free < 0 || clashes(pod) || len(node.Spec.Taints) > 0 {
				c.t.Fatalf("seed %d: %s must not be on %s", seed, pod.Name, node.Name)
			}
			apps[pod.Labels["app"]] = true
		}
		for pod := range c.Pods.Unordered() {
			if pod.Spec.NodeName == "" && cpus(pod) <= free && !clashes(pod) && len(node.Spec.Taints) == 0 {
				c.t.Fatalf("seed %d: %s waits although it fits on %s", seed, pod.Name, node.Name)
			}
		}
	}
}
