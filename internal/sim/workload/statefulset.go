package workload

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/sim/apiserver"
)

// RevisionAnnotation holds the hash of the template that a pod was made from. A pod without it was
// there before the simulation began, and counts as up to date until the template changes.
const RevisionAnnotation = "simulated.karp.sh/revision"

func outdated(pod *apiserver.Pod, hash string, ownerChanged bool) bool {
	revision, stamped := pod.Annotations[RevisionAnnotation]
	return stamped && revision != hash || !stamped && ownerChanged
}

func (c *controllers) startStatefulSets() {
	firstHashes := map[apiserver.Key]string{}
	control(c, kindStatefulSet, c.StatefulSets, func(set *appsv1.StatefulSet) {
		key, hash := apiserver.KeyOf(set), manifest.TemplateHash(&set.Spec.Template)
		if firstHashes[key] == "" {
			firstHashes[key] = hash
		}
		if c.scaleStatefulSet(set, hash) {
			c.updateStatefulSet(set, hash, firstHashes[key] != hash)
		}
	})
}

func ordinalOf(pod *apiserver.Pod) int {
	ordinal, _ := strconv.Atoi(pod.Name[strings.LastIndexByte(pod.Name, '-')+1:]) // Any other name counts as the first.
	return ordinal
}

func (c *controllers) lastOrdinalFirst(set *appsv1.StatefulSet) []*apiserver.Pod {
	pods := c.PodsOf(idOf(kindStatefulSet, set))
	slices.SortStableFunc(pods, func(a, b *apiserver.Pod) int { return ordinalOf(b) - ordinalOf(a) })
	return pods
}

// scaleStatefulSet reports whether the set has just the pods that it should have, all ready.
func (c *controllers) scaleStatefulSet(set *appsv1.StatefulSet, hash string) (settled bool) {
	first := 0
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	end, parallel := first+valueOr(set.Spec.Replicas, 1), set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement
	settled = true
	for ordinal := first; ordinal < end && (settled || parallel); ordinal++ {
		pod := c.Pods.Get(apiserver.Key{Namespace: set.Namespace, Name: set.Name + "-" + strconv.Itoa(ordinal)})
		if pod == nil {
			c.createStatefulPod(set, ordinal, hash)
		} else if pod.Ended() {
			c.DeletePod(apiserver.KeyOf(pod))
		}
		settled = settled && pod.Ready()
	}
	for _, pod := range c.lastOrdinalFirst(set) {
		if ordinal := ordinalOf(pod); (ordinal < first || ordinal >= end) && (settled || parallel) {
			c.DeletePod(apiserver.KeyOf(pod))
			settled = false
		}
	}
	return settled
}

func (c *controllers) createStatefulPod(set *appsv1.StatefulSet, ordinal int, hash string) {
	pod, claims := manifest.StatefulPod(set, ordinal)
	for _, claim := range claims {
		_ = c.CreateVolumeClaim(claim) // One that exists is used again.
	}
	pod = pod.DeepCopy()
	pod.UID, pod.OwnerReferences = "", ownedBy(kindStatefulSet, set)
	pod.Annotations = merged(pod.Annotations, map[string]string{RevisionAnnotation: hash})
	_ = c.Pods.Create(c.Admit(pod)) // The caller saw that the name is free.
}

func (c *controllers) updateStatefulSet(set *appsv1.StatefulSet, hash string, changed bool) {
	strategy, partition := set.Spec.UpdateStrategy, 0
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return
	}
	if strategy.RollingUpdate != nil {
		partition = valueOr(strategy.RollingUpdate.Partition, 0)
	}
	for _, pod := range c.lastOrdinalFirst(set) {
		if ordinalOf(pod) >= partition && outdated(pod, hash, changed) {
			c.DeletePod(apiserver.KeyOf(pod))
			return
		}
	}
}
