package workload

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
)

func (c *controllers) startReplicaSets() {
	control(c, kindReplicaSet, c.ReplicaSets, c.syncReplicaSet)
	strays := clock.NewQueue(c.Clock, apiserver.Latency, c.releaseIfUnselected)
	c.Pods.Watch(func(before, after *apiserver.Pod) {
		if before != nil && after != nil && before.Family != after.Family && apiserver.ControllerOf(after).Kind == kindReplicaSet {
			strays.Add(apiserver.KeyOf(after))
		}
	})
}

// releaseIfUnselected lets go of a pod whose labels have changed, so that its ReplicaSet makes another.
func (c *controllers) releaseIfUnselected(key apiserver.Key) {
	pod := c.Pods.Get(key)
	if pod == nil {
		return
	}
	set := c.ReplicaSets.Get(apiserver.ControllerOf(pod).Key)
	if set == nil {
		return
	}
	if selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector); err == nil && set.Spec.Selector != nil && !selector.Matches(labels.Set(pod.Labels)) {
		c.Pods.Edit(key, func(p *apiserver.Pod) { p.OwnerReferences, p.Family = nil, &apiserver.Family{} })
	}
}

func (c *controllers) syncReplicaSet(set *appsv1.ReplicaSet) {
	id := idOf(kindReplicaSet, set)
	missing := valueOr(set.Spec.Replicas, 1) - c.counts[id].active
	for range missing {
		c.cast(c.mouldOf(kindReplicaSet, set, &set.Spec.Template, nil))
	}
	if missing < 0 {
		c.deleteLeastUseful(id, -missing)
	}
}

// deleteLeastUseful picks pods as a ReplicaSet does: those that have not got far, then by deletion
// cost, then those that share a node with the most siblings, then the newer ones.
func (c *controllers) deleteLeastUseful(owner apiserver.ObjectID, count int) {
	pods := slices.DeleteFunc(c.PodsOf(owner), func(p *apiserver.Pod) bool { return !p.Active() })
	siblings := map[string]int{}
	for _, pod := range pods {
		siblings[pod.Spec.NodeName]++
	}
	type ranked struct {
		pod  *apiserver.Pod
		rank [6]int
	}
	order := make([]ranked, len(pods))
	for i, pod := range pods {
		cost, _ := strconv.Atoi(pod.Annotations[corev1.PodDeletionCost]) // Absent or invalid is zero.
		// Ages are compared by their logarithm, so that like pods go in no fixed order.
		age := bits.Len64(uint64(max(c.Clock.Now().Sub(pod.CreationTimestamp.Time), 0)))
		order[i] = ranked{pod, [6]int{
			oneIf(pod.Spec.NodeName != ""), oneIf(pod.Status.Phase == corev1.PodRunning), oneIf(pod.Ready()), cost, -siblings[pod.Spec.NodeName], age,
		}}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		return cmp.Or(slices.Compare(a.rank[:], b.rank[:]), cmp.Compare(a.pod.UID, b.pod.UID))
	})
	for _, victim := range order[:min(count, len(order))] {
		c.DeletePod(apiserver.KeyOf(victim.pod))
	}
}
