package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

// drainRetry is how often a refused eviction is tried again, as by kubectl drain.
const drainRetry = 5 * time.Second

// planTaint has another controller taint a node that is about to register.
func (f *Fleet) planTaint(node *corev1.Node, plan *scenario.Tainting) {
	name, manager := node.Name, cmp.Or(plan.By, managerThirdParty)
	taint := corev1.Taint{Key: plan.Key, Value: plan.Value, Effect: cmp.Or(plan.Effect, corev1.TaintEffectNoSchedule)}
	lift := func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	}
	put := func(node *corev1.Node) {
		lift(node)
		taint.TimeAdded = new(f.Timestamp())
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
	if plan.After == 0 {
		put(node)
	} else {
		f.Clock.After(plan.After, func() { f.EditNode(manager, name, put) })
	}
	if plan.For > 0 {
		f.Clock.After(plan.After+plan.For, func() { f.EditNode(manager, name, lift) })
	}
}

func (f *Fleet) cordon(name string, plan *scenario.Cordon) {
	f.EditNode(cmp.Or(plan.By, managerThirdParty), name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	if plan.Drain {
		f.Clock.After(time.Second, func() { f.drain(name) })
	}
}

func (f *Fleet) drain(name string) {
	refused := false
	for _, pod := range f.PodsOn(name) {
		if kind := apiserver.ControllerOf(pod).Kind; pod.Active() && kind != "DaemonSet" && kind != "Node" {
			refused = f.Evict(apiserver.KeyOf(pod), "") != nil || refused
		}
	}
	if refused {
		f.Clock.After(drainRetry, func() { f.drain(name) })
	}
}
