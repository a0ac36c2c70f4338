package workload

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
)

// covered counts the pods that one PodDisruptionBudget selects.
type covered struct {
	generation  int64
	pods, ready int
	byOwner     map[apiserver.ObjectID]int
}

func (c *covered) add(pod *apiserver.Pod, times int) {
	owner := apiserver.ControllerOf(pod)
	c.pods, c.ready = c.pods+times, c.ready+times*oneIf(pod.Ready())
	if c.byOwner[owner] += times; c.byOwner[owner] == 0 {
		delete(c.byOwner, owner)
	}
}

type budgets struct {
	*controllers
	covered map[apiserver.Key]*covered
	queue   *clock.Queue[apiserver.Key]
}

func (c *controllers) startBudgets() {
	b := &budgets{controllers: c, covered: map[apiserver.Key]*covered{}}
	b.queue = control(c, "PodDisruptionBudget", c.PodBudgets, b.sync)
	c.PodBudgets.Watch(func(before, after *policyv1.PodDisruptionBudget) {
		if after == nil {
			delete(b.covered, apiserver.KeyOf(before))
		}
	})
	c.Pods.Watch(func(before, after *apiserver.Pod) {
		if before == nil || after == nil || before.Ready() != after.Ready() || before.Family != after.Family {
			b.adjust(before, -1)
			b.adjust(after, +1)
		}
	})
}

func (b *budgets) adjust(pod *apiserver.Pod, times int) {
	if pod == nil {
		return
	}
	for _, key := range b.BudgetsOf(pod) {
		if counts := b.covered[key]; counts != nil {
			counts.add(pod, times)
			b.queue.Add(key)
		}
	}
}

func (b *budgets) sync(budget *policyv1.PodDisruptionBudget) {
	key := apiserver.KeyOf(budget)
	counts := b.covered[key]
	if counts == nil || counts.generation != budget.Generation {
		counts = &covered{generation: budget.Generation, byOwner: map[apiserver.ObjectID]int{}}
		for pod := range b.Pods.Unordered() {
			if slices.Contains(b.BudgetsOf(pod), key) {
				counts.add(pod, 1)
			}
		}
		b.covered[key] = counts
	}
	expected, desired := b.demand(budget.Spec, counts)
	status := policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation, ExpectedPods: int32(expected), DesiredHealthy: int32(desired), CurrentHealthy: int32(counts.ready),
	}
	if expected > 0 {
		status.DisruptionsAllowed = int32(max(counts.ready-desired, 0))
	}
	old := budget.Status
	if old.ObservedGeneration != status.ObservedGeneration || old.ExpectedPods != status.ExpectedPods || old.DesiredHealthy != status.DesiredHealthy ||
		old.CurrentHealthy != status.CurrentHealthy || old.DisruptionsAllowed != status.DisruptionsAllowed {
		allowed := metav1.Condition{Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionTrue, Reason: policyv1.SufficientPodsReason, LastTransitionTime: b.Timestamp()}
		if status.DisruptionsAllowed == 0 {
			allowed.Status, allowed.Reason = metav1.ConditionFalse, policyv1.InsufficientPodsReason
		}
		status.Conditions = slices.Clone(old.Conditions)
		meta.SetStatusCondition(&status.Conditions, allowed)
		b.PodBudgets.Edit(key, func(budget *policyv1.PodDisruptionBudget) { budget.Status = status })
	}
}

// demand returns how many pods there should be, and how many of them must be ready.
func (b *budgets) demand(spec policyv1.PodDisruptionBudgetSpec, counts *covered) (expected, desired int) {
	switch {
	case spec.MaxUnavailable != nil:
		expected = b.replicasBehind(counts)
		return expected, max(expected-scaled(spec.MaxUnavailable, intstr.IntOrString{}, expected, true), 0)
	case spec.MinAvailable == nil:
		return 0, 0
	case spec.MinAvailable.Type == intstr.Int:
		return counts.pods, spec.MinAvailable.IntValue()
	default:
		expected = b.replicasBehind(counts)
		return expected, scaled(spec.MinAvailable, intstr.IntOrString{}, expected, true)
	}
}

// replicasBehind adds up the scale of the pods' controllers. It is zero if one of them has none.
func (b *budgets) replicasBehind(counts *covered) int {
	scales := map[apiserver.ObjectID]*int32{}
	for owner := range counts.byOwner {
		replicaSet, statefulSet := b.ReplicaSets.Get(owner.Key), b.StatefulSets.Get(owner.Key)
		switch {
		case owner.Kind == "":
		case owner.Kind == kindStatefulSet && statefulSet != nil:
			scales[owner] = statefulSet.Spec.Replicas
		case owner.Kind == kindReplicaSet && replicaSet != nil:
			above := apiserver.ControllerOf(replicaSet)
			deployment := cmp.Or(b.Deployments.Get(above.Key), &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: replicaSet.Spec.Replicas}})
			scales[cmp.Or(above, owner)] = deployment.Spec.Replicas
		default:
			return 0
		}
	}
	total := 0
	for _, replicas := range scales {
		total += valueOr(replicas, 1)
	}
	return total
}
