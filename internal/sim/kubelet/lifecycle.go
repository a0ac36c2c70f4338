package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
)

const (
	// orphanTime is how long the pod collector leaves the pods of a node that does not exist.
	orphanTime = 50 * time.Second
	// maxEndedPods is its terminated-pod-gc-threshold.
	maxEndedPods = 12_500
)

func (f *Fleet) nodeChanged(before, after *corev1.Node) {
	name := cmp.Or(after, before).Name
	f.nodes.Add(name)
	if after == nil {
		f.Clock.After(orphanTime, func() { f.collectOrphans(name) })
	}
}

func (f *Fleet) syncNode(name string) {
	node, m := f.Nodes.Named(name), f.machines[name]
	if m == nil {
		return
	}
	if node == nil {
		if m.stopped {
			delete(f.machines, name)
		}
		return
	}
	f.taintByConditions(name)
	f.liftStartupTaints(m, node)
	f.evictByTaints(f.Nodes.Named(name))
	// The cloud controller deletes a node that is not Ready and has no instance.
	if m.stopped && apiserver.ReadyStatus(node) == corev1.ConditionUnknown {
		f.Nodes.Delete(apiserver.KeyOf(node))
	}
}

// taintByConditions keeps the taints that follow from a node's state.
func (f *Fleet) taintByConditions(name string) {
	f.EditNode(managerLifecycle, name, func(node *corev1.Node) {
		keep := func(key string, effect corev1.TaintEffect, wanted bool) {
			taint := corev1.Taint{Key: key, Effect: effect}
			i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
			if wanted && i < 0 {
				taint.TimeAdded = new(f.Timestamp())
				node.Spec.Taints = append(node.Spec.Taints, taint)
			} else if !wanted && i >= 0 {
				node.Spec.Taints = slices.Delete(node.Spec.Taints, i, i+1)
			}
		}
		ready := apiserver.ReadyStatus(node)
		keep(corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule, ready == corev1.ConditionFalse)
		keep(corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule, ready == corev1.ConditionUnknown)
		keep(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute, ready == corev1.ConditionUnknown)
		keep(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule, node.Spec.Unschedulable)
		if ready == corev1.ConditionTrue {
			keep(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute, false)
		}
	})
}

// liftStartupTaints plays the agents that start-up taints wait for. They cannot run before karp has registered the node.
func (f *Fleet) liftStartupTaints(m *machine, node *corev1.Node) {
	if m.startupEnds.IsZero() || m.silent() || apiserver.HasTaint(node, model.TaintUnregistered) {
		return
	}
	if f.Clock.Now().Before(m.startupEnds) {
		f.nodes.AddAt(m.startupEnds, m.name)
		return
	}
	if f.world.StartupAgent != "" && !slices.ContainsFunc(f.PodsOn(m.name), func(pod *apiserver.Pod) bool { return f.world.IsStartupAgent(&pod.Pod) }) {
		return
	}
	m.startupEnds = time.Time{}
	f.EditNode(managerStartup, m.name, func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return slices.ContainsFunc(f.startupTaints[node.Spec.ProviderID], func(t api.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
		})
	})
}

func expels(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }

// evictByTaints deletes the pods that no longer tolerate a node's NoExecute taints.
func (f *Fleet) evictByTaints(node *corev1.Node) {
	if node == nil || !slices.ContainsFunc(node.Spec.Taints, expels) {
		return
	}
	for _, pod := range f.PodsOn(node.Name) {
		for _, taint := range node.Spec.Taints {
			if !expels(taint) || !pod.Active() {
				continue
			}
			i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return apiserver.Tolerates(t, taint) })
			var until time.Time
			if i >= 0 {
				seconds := pod.Spec.Tolerations[i].TolerationSeconds
				if seconds == nil {
					continue
				}
				until = cmp.Or(taint.TimeAdded, &node.CreationTimestamp).Add(time.Duration(*seconds) * time.Second)
			}
			if f.Clock.Now().Before(until) {
				f.nodes.AddAt(until, node.Name)
			} else {
				f.DeletePod(apiserver.KeyOf(pod))
			}
		}
	}
}

func (f *Fleet) collectOrphans(node string) {
	if f.Nodes.Named(node) != nil {
		return
	}
	for _, pod := range f.PodsOn(node) {
		key := apiserver.KeyOf(pod)
		if !pod.Ended() {
			f.Pods.Edit(key, func(p *apiserver.Pod) { p.Status.Phase = corev1.PodFailed })
		}
		f.DeletePodWithin(key, 0)
	}
}

// endedPods is the pods that have succeeded or failed, oldest first. The list also holds some that have gone.
type endedPods struct {
	list  []podID
	count int
}

func (e *endedPods) mostlyGone() bool { return len(e.list) > 2*e.count+1000 }

func (f *Fleet) trackEnded(before, after *apiserver.Pod) {
	was, is := before != nil && before.Ended(), after != nil && after.Ended()
	switch {
	case was && !is:
		f.ended.count--
	case is && !was:
		f.ended.count++
		f.ended.list = append(f.ended.list, idOf(after))
		if f.ended.count > maxEndedPods || f.ended.mostlyGone() {
			f.Clock.After(apiserver.Latency, f.collectEnded)
		}
	}
}

func (f *Fleet) collectEnded() {
	if f.ended.mostlyGone() {
		f.ended.list = slices.DeleteFunc(f.ended.list, func(id podID) bool { return f.pod(id) == nil })
	}
	for f.ended.count > maxEndedPods && len(f.ended.list) > 0 {
		if oldest := f.ended.list[0]; f.pod(oldest) != nil {
			f.DeletePod(oldest.key)
		}
		f.ended.list = f.ended.list[1:]
	}
}
