package faults

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
)

func keyIn(name string) apiserver.Key { return apiserver.Key{Namespace: "default", Name: name} }

// countReplicas counts the claims of the static pool that stay, and those that are being deleted.
func (r *referee) countReplicas() (staying, leaving int64) {
	for claim := range r.Cluster.Claims.Unordered() {
		if claim.Labels[poolLabel] != staticPool {
			continue
		}
		if claim.DeletionTimestamp == nil {
			staying++
		} else {
			leaving++
		}
	}
	return staying, leaving
}

func (r *referee) noteSurplus() {
	pool := r.Cluster.Pools.Named(staticPool)
	if pool == nil {
		return
	}
	claims, _ := r.countReplicas()
	// karp may see a pool's edit before a deletion that came first.
	for _, l := range r.lives {
		if l.pool == staticPool && l.deleted != 0 && l.deleted >= r.now()-r.staleness && !l.scaledDown {
			claims++
		}
	}
	if claims > *pool.Spec.Replicas {
		r.surplus = r.now()
	}
}

// judgeScaleDown holds that a static pool loses a node, whatever the budgets say, only when it has lately had too many.
func (r *referee) judgeScaleDown(claim string) {
	r.seen["scale-down"]++
	// A claim that karp has deleted may be seen late.
	if r.lives[claim].pool != staticPool || r.surplus == 0 || r.surplus < r.now()-r.staleness-2*longestLag {
		r.fail("static: claim %s is removed from a pool that has no more than its replicas", claim)
	}
}

// judgeReplicas holds that at rest a static pool has its replicas, as far as drains that are held leave its limit.
func (r *referee) judgeReplicas() {
	pool := r.Cluster.Pools.Named(staticPool)
	if pool == nil {
		return
	}
	r.seen["static pool"]++
	staying, leaving := r.countReplicas()
	if wanted := min(*pool.Spec.Replicas, new(pool.Spec.Limits["nodes"]).Value()-leaving); staying != wanted {
		r.fail("static: the pool has %d nodes, and should have %d", staying, wanted)
	}
}

// bufferPods returns a pod like those that the buffer keeps room for, and how many.
func (r *referee) bufferPods() (like *corev1.Pod, count int) {
	buffer := r.Cluster.Buffers.Get(keyIn(bufferName))
	switch {
	case buffer == nil:
		return nil, 0
	case buffer.Spec.PodTemplateRef != nil:
		return &corev1.Pod{Spec: r.Cluster.PodTemplates.Get(keyIn(bufferName)).Template.Spec}, int(*buffer.Spec.Replicas)
	}
	workload := r.Cluster.Deployments.Get(keyIn(buffer.Spec.ScalableRef.Name))
	if workload == nil {
		return nil, 0
	}
	return &corev1.Pod{Spec: workload.Spec.Template.Spec}, int(*workload.Spec.Replicas**buffer.Spec.Percentage+99) / 100
}

func millisOf(pod *corev1.Pod) int64 {
	return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
}

func (r *referee) freeMillis(node *corev1.Node) int64 {
	free := node.Status.Allocatable.Cpu().MilliValue()
	for _, pod := range r.Cluster.PodsOn(node.Name) {
		if pod.Active() {
			free -= millisOf(&pod.Pod)
		}
	}
	return free
}

// spareNodes returns the nodes that run nothing, and that only a buffer can be keeping.
func (r *referee) spareNodes() []*corev1.Node {
	return slices.DeleteFunc(r.Cluster.Nodes.List(), func(node *corev1.Node) bool {
		claim := r.claimOf(node.Spec.ProviderID)
		return claim == nil || claim.DeletionTimestamp != nil || claim.Labels[poolLabel] == staticPool || len(r.workOn(node.Spec.ProviderID)) > 0 ||
			r.lives[claim.Name].protected != 0 || !r.budgetsAllow(claim.Labels[poolLabel], api.ReasonEmpty) || r.flickeringBudgetHoldsADrain()
	})
}

// judgeBuffer holds that at rest no more nodes are empty than a buffer can need, that they take no limit from a waiting
// pod, and that the buffer has its room if that can be had. Room goes by CPU, taints and the node selector.
func (r *referee) judgeBuffer(waiting []*apiserver.Pod) {
	like, count := r.bufferPods()
	spare := r.spareNodes()
	if len(spare) > count {
		r.fail("leak: empty node %s stays", spare[0].Name)
	}
	if count == 0 {
		return
	}
	for _, pod := range waiting {
		if launch := r.launchFor(&pod.Pod, spare...); launch != "" {
			r.fail("buffer: pod %s would fit on a new %s, but for the buffer's nodes", pod.Name, launch)
		}
	}
	room := 0
	for _, node := range r.Cluster.Nodes.List() {
		selected := true
		for key, value := range like.Spec.NodeSelector {
			selected = selected && node.Labels[key] == value
		}
		if selected && apiserver.CountRepelling(node.Spec.Taints, like.Spec.Tolerations, corev1.TaintEffectNoSchedule) == 0 {
			room += int(r.freeMillis(node) / millisOf(like))
		}
	}
	if room >= count {
		r.seen["buffer"]++
	} else if launch := r.launchFor(like); launch != "" && len(waiting) == 0 {
		r.fail("buffer: there is room for %d of its %d pods, and a new %s would add to that", room, count, launch)
	}
}

// A seed found that the two empty zones got every try, once the back-off outlasted the memory of their failures.
func TestAStaticPoolThatKeepsFailingGetsRoundToItsGroupsZone(t *testing.T) {
	given, err := load(t.TempDir(), `duration: 4h
settings: {StaticCapacity: true}
catalog: [{name: s2, onDemandUSD: 0.1, zones: [a, b, c], allocatable: {cpu: "2", memory: 8Gi}}]
world: {cloud: {placementGroups: [{name: close, strategy: cluster}], shortages: [{zone: a, until: 5m}, {zone: b, until: 5m}, {zone: c, from: 10m, until: 25m}]}}
timeline: [{at: 11m, scale: {object: nodepool/fixed, replicas: 3}}]
`+list("manifests", []string{
		object("karpenter.k8s.aws/v1", "EC2NodeClass", "default", classTerms+", placementGroupSelector: {name: close}"),
		object("karpenter.sh/v1", "NodePool", staticPool, "replicas: 1, template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}"),
	}))
	must(t, err)
	result, err := sim.Run(t.Context(), given, sim.Options{})
	must(t, err)
	if launches := result.Launches; len(launches) != 3 || launches[2].Launched > time.Hour {
		t.Errorf("%d launches, the last at %v", len(launches), launches[len(launches)-1].Launched)
	}
}
