package binder

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/karp-sh/karp/internal/sim/apiserver"
)

type amounts struct {
	cpu, memory, storage, pods int64
	extended                   map[corev1.ResourceName]int64
}

func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			a.cpu = quantity.MilliValue()
		case corev1.ResourceMemory:
			a.memory = quantity.Value()
		case corev1.ResourceEphemeralStorage:
			a.storage = quantity.Value()
		case corev1.ResourcePods:
			a.pods = quantity.Value()
		default:
			a.addExtended(name, quantity.Value())
		}
	}
	return a
}

func (a *amounts) addExtended(name corev1.ResourceName, value int64) {
	if a.extended == nil {
		a.extended = map[corev1.ResourceName]int64{}
	}
	a.extended[name] += value
}

func (a *amounts) add(other amounts, times int64) {
	a.cpu += other.cpu * times
	a.memory += other.memory * times
	a.storage += other.storage * times
	a.pods += other.pods * times
	for name, value := range other.extended {
		a.addExtended(name, value*times)
	}
}

type node struct {
	allocatable, requested amounts
	// scored is what is requested, with defaults for pods that request nothing.
	scored amounts
	// slot indexes the tables that are kept for all nodes.
	slot int
	// changed and relabelled are the Binder's counts as of the last such change to this node.
	changed, relabelled uint64

	name string
	// object is nil while the node is not registered.
	object *corev1.Node
	ports  map[hostPort]int
	// claims counts the pods that mount each volume claim.
	claims       map[apiserver.Key]int
	volumeLimits map[string]int
}

func (b *Binder) host(name string) *node {
	n := b.hosts[name]
	if n == nil {
		n = &node{name: name, slot: b.slots, ports: map[hostPort]int{}, claims: map[apiserver.Key]int{}}
		if free := len(b.freeSlots); free > 0 {
			n.slot, b.freeSlots = b.freeSlots[free-1], b.freeSlots[:free-1]
		} else {
			b.slots++
		}
		b.hosts[name] = n
		b.relabel(n)
	}
	return n
}

func (b *Binder) forgetIfUnused(n *node) {
	if n.object == nil && n.requested.pods == 0 {
		delete(b.hosts, n.name)
		b.freeSlots = append(b.freeSlots, n.slot)
	}
}

func (b *Binder) relabel(n *node) {
	b.relabels++
	n.relabelled = b.relabels
	for _, t := range b.topologies {
		t.place(n)
	}
}

func (b *Binder) nodeChanged(before, after *corev1.Node) {
	n := b.host(cmp.Or(after, before).Name)
	n.object = after
	switch {
	case after == nil:
		b.nodes = slices.DeleteFunc(b.nodes, func(other *node) bool { return other == n })
		b.relabel(n)
		b.forgetIfUnused(n)
	case before == nil:
		b.nodes = append(b.nodes, n)
		n.volumeLimits = volumeLimitsOf(b.server.CSINodes.Named(n.name))
		b.relabel(n)
	case !maps.Equal(before.Labels, after.Labels) || !slices.Equal(before.Spec.Taints, after.Spec.Taints) || before.Spec.Unschedulable != after.Spec.Unschedulable:
		b.relabel(n)
	}
	if after != nil {
		n.allocatable = amountsOf(after.Status.Allocatable)
	}
	b.wake(n)
}

func (b *Binder) csiNodeChanged(before, after *storagev1.CSINode) {
	if n := b.hosts[cmp.Or(after, before).Name]; n != nil {
		n.volumeLimits = volumeLimitsOf(after)
		b.wake(n)
	}
}

// account adds a bound pod to its node, or with a count of -1 takes it off.
func (b *Binder) account(pod *apiserver.Pod, count int) *node {
	s, n := b.shapeOf(pod), b.host(pod.Spec.NodeName)
	n.requested.add(s.requests, int64(count))
	n.scored.add(s.scored, int64(count))
	for _, port := range s.ports {
		adjust(n.ports, port, count)
	}
	for _, name := range pod.ClaimNames() {
		adjust(n.claims, apiserver.Key{Namespace: pod.Namespace, Name: name}, count)
	}
	change := presence{all: count}
	if pod.DeletionTimestamp == nil {
		change.staying = count
	}
	for _, m := range b.matchersOf(s) {
		m.pods.add(n, change)
	}
	for _, term := range s.terms {
		term.holders.add(n, change)
	}
	s.pods.add(n, change)
	if len(s.pods) > 0 {
		b.present[s] = true
	} else {
		delete(b.present, s)
	}
	b.forgetIfUnused(n)
	return n
}

func adjust[K comparable](counts map[K]int, key K, by int) {
	if counts[key] += by; counts[key] == 0 {
		delete(counts, key)
	}
}
