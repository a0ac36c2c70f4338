package cases

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

func likeWeb() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
}

func spreadBy(key string, when corev1.UnsatisfiableConstraintAction) func(*corev1.PodSpec) {
	return func(pod *corev1.PodSpec) {
		pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: when, LabelSelector: likeWeb()}}
	}
}

// wishesToBeApart are rules that kube-scheduler breaks sooner than use a node with the surplus taint, or wait for one to open.
var wishesToBeApart = map[string]func(*corev1.PodSpec){
	"soft spread by zone":     spreadBy(model.LabelZone, corev1.ScheduleAnyway),
	"soft spread by hostname": spreadBy(model.LabelHostname, corev1.ScheduleAnyway),
	"preferred anti-affinity": func(pod *corev1.PodSpec) {
		pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: model.LabelHostname, LabelSelector: likeWeb()}},
			},
		}}
	},
}

func (r *run) nodesWithPods() int {
	nodes := map[string]bool{}
	for _, pod := range r.sim.Cluster.Pods.List() {
		nodes[pod.Spec.NodeName] = true
	}
	return len(nodes)
}

func TestSteeringLeavesNodesToPodsThatWishToBeApart(t *testing.T) {
	for name, wish := range wishesToBeApart {
		t.Run(name, func(t *testing.T) {
			given := load(t, "living/three-zones")
			wish(&deploymentOf(t, given, "web").Spec.Template.Spec)
			r := begin(t, given)
			r.sim.RunUntil(19 * time.Minute)
			equal(t, "nodes steered away from", r.steeredNodes(), "0")
			// The old pods count while they run, so a rollout can leave one domain out.
			within(t, "nodes with pods after the rollout", r.finish().nodesWithPods(), 2, 3)
		})
	}
	t.Run("no wish", func(t *testing.T) {
		r := play(t, load(t, "living/three-zones"))
		equal(t, "nodes left, and evictions", []int{len(r.left()), len(r.Evictions)}, "[1 0]")
	})
}

func TestPodsThatWishToBeApartDoNotPileOntoTheFirstNodeToOpen(t *testing.T) {
	for _, name := range []string{"soft spread by zone", "preferred anti-affinity"} {
		t.Run(name, func(t *testing.T) {
			given := load(t, "living/three-zones")
			given.Timeline, given.Duration = nil, 5*time.Minute
			given.World.Boot, given.World.BootJitter, given.World.Nodes = 45*time.Second, 0, []scenario.NodeRule{{Boot: 30 * time.Second}}
			given.World.Nodes[0].First = 1
			deploymentOf(t, given, "filler").Spec.Replicas = new(int32)
			web := deploymentOf(t, given, "web")
			web.Spec.Replicas = new(int32(3))
			wishesToBeApart[name](&web.Spec.Template.Spec)
			r := play(t, given)
			equal(t, "launches, and nodes with pods", []int{len(r.Launches), r.nodesWithPods()}, "[3 3]")
		})
	}
}

func TestNoRoomIsBoughtAheadForPodsThatGoOneToANode(t *testing.T) {
	given := load(t, "living/trickle")
	pod := &deploymentOf(t, given, "web").Spec.Template.Spec
	pod.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("3")
	pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: model.LabelHostname, LabelSelector: likeWeb()}},
	}}
	r := play(t, given)
	equal(t, "launches and evictions", []int{len(r.Launches), len(r.Evictions)}, "[100 0]")
	equal(t, "the price", r.PriceMicros(), "20000000")
}

func TestAPodSpreadByHostnameLeavesADrainingNodeLast(t *testing.T) {
	given := load(t, "living/hostname-spread-shrink")
	given.World.Pods = []scenario.PodRule{{Name: "web", StopsIn: 25 * time.Second}}
	web := deploymentOf(t, given, "web")
	web.Spec.Replicas, web.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = new(int32(15)), resource.MustParse("1200m")
	given.Timeline[1].Scale.Replicas = new(int32(9))
	r := play(t, given)
	spread := first(t, "evictions of dns", where(r.Evictions, func(e sim.Eviction) bool { return workloadOf(e.Pod) == "dns" }))
	other := first(t, "other evictions there", where(r.Evictions, func(e sim.Eviction) bool { return workloadOf(e.Pod) == "web" && e.Node == spread.Node }))
	within(t, "its eviction", spread.At, r.gone[other.Pod.Name], r.gone[other.Pod.Name]+10*time.Second)
}
