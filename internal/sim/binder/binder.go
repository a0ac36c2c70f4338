// Package binder stands in for kube-scheduler with its default profile. It knows only the cluster's
// objects: it shares no code with karp's scheduler and never sees a plan.
package binder

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
)

// roundDelay is how long the binder lets changes gather before it goes through its queue.
const roundDelay = 50 * time.Millisecond

// Binder binds pods to nodes.
type Binder struct {
	server *apiserver.Server
	random *rand.Rand
	round  *clock.Alarm

	// nodes holds the registered nodes, and hosts also those that only pods name.
	nodes []*node
	hosts map[string]*node
	// slots counts the indexes given to nodes, of which freeSlots can be used again.
	slots     int
	freeSlots []int
	// clockHand is where the next search for feasible nodes begins.
	clockHand int
	// changes counts what may make room for a pod, and relabels the changes to labels and taints.
	changes  uint64
	relabels uint64

	placements map[string]*placement
	topologies map[string]*topology
	matchers   []*matcher
	matcherOf  map[string]*matcher
	// present holds the shapes that have pods on nodes.
	present map[*shape]bool

	cohorts []*cohort
	queued  map[apiserver.Key]*ticket
	tickets uint64

	scratch scratch
}

// Start makes a binder watch a server that has no objects yet. Ties are broken with random.
func Start(server *apiserver.Server, random *rand.Rand) {
	b := &Binder{
		server: server, random: random, changes: 1,
		hosts: map[string]*node{}, placements: map[string]*placement{}, topologies: map[string]*topology{},
		matcherOf: map[string]*matcher{}, present: map[*shape]bool{}, queued: map[apiserver.Key]*ticket{},
	}
	b.round = server.Clock.NewAlarm(b.runRound)
	server.Pods.Watch(b.podChanged)
	server.Nodes.Watch(b.nodeChanged)
	server.CSINodes.Watch(b.csiNodeChanged)
	server.VolumeClaims.Watch(func(_, _ *corev1.PersistentVolumeClaim) { b.wake(nil) })
	server.Volumes.Watch(func(_, _ *corev1.PersistentVolume) { b.wake(nil) })
	server.StorageClasses.Watch(func(_, _ *storagev1.StorageClass) { b.wake(nil) })
}

// wake retries the waiting pods after a change, which is to one node's own room if n is not nil.
func (b *Binder) wake(n *node) {
	b.changes++
	if n != nil {
		n.changed = b.changes
	}
	if len(b.queued) > 0 {
		b.round.Within(roundDelay)
	}
}

func holdsRoom(pod *apiserver.Pod) bool { return pod != nil && pod.Spec.NodeName != "" && !pod.Ended() }

func waits(pod *apiserver.Pod) bool {
	return pod.Active() && pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 &&
		(pod.Spec.SchedulerName == "" || pod.Spec.SchedulerName == corev1.DefaultSchedulerName)
}

func (b *Binder) podChanged(before, after *apiserver.Pod) {
	sameFamily := before != nil && after != nil && before.Family == after.Family
	if !sameFamily || waits(before) != waits(after) {
		if waits(before) {
			b.dequeue(before)
		}
		if waits(after) {
			b.enqueue(after)
		}
	}
	if sameFamily && holdsRoom(before) == holdsRoom(after) && (before.DeletionTimestamp == nil) == (after.DeletionTimestamp == nil) {
		return
	}
	var freed *node
	if holdsRoom(before) {
		freed = b.account(before, -1)
	}
	if holdsRoom(after) {
		b.account(after, +1)
		freed = nil
	}
	if holdsRoom(before) || holdsRoom(after) {
		b.wake(freed)
	}
}

func (b *Binder) bind(pod *apiserver.Pod, n *node) {
	b.selectNodeForVolumes(pod, n)
	b.server.Pods.Edit(apiserver.KeyOf(pod), func(p *apiserver.Pod) {
		p.Spec.NodeName = n.name
		p.SetCondition(corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: b.server.Timestamp()})
	})
}

func (b *Binder) markUnschedulable(key apiserver.Key, message string) {
	b.server.Pods.Edit(key, func(p *apiserver.Pod) {
		p.SetCondition(corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: message, LastTransitionTime: b.server.Timestamp(),
		})
	})
}
