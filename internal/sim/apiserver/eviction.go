package apiserver

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type budgetSelector struct {
	key      Key
	selector labels.Selector
}

type familyBudgets struct {
	epoch int
	keys  []Key
}

// Selector converts a label selector. One that is absent or invalid matches nothing.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	converted, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return converted
}

func (s *Server) indexBudget(before, after *policyv1.PodDisruptionBudget) {
	if before != nil && after != nil && before.Generation == after.Generation {
		return
	}
	key := KeyOf(cmp.Or(after, before))
	budgets := slices.DeleteFunc(s.budgetsIn[key.Namespace], func(b budgetSelector) bool { return b.key == key })
	if after != nil {
		budgets = append(budgets, budgetSelector{key, Selector(after.Spec.Selector)})
	}
	s.budgetsIn[key.Namespace] = budgets
	s.budgetEpoch++
}

// BudgetsOf returns the PodDisruptionBudgets that select a pod.
func (s *Server) BudgetsOf(pod *Pod) []Key {
	memo := Memo(pod.Family, func() *familyBudgets { return &familyBudgets{} })
	if memo.epoch != s.budgetEpoch {
		*memo = familyBudgets{epoch: s.budgetEpoch}
		for _, budget := range s.budgetsIn[pod.Namespace] {
			if budget.selector.Matches(labels.Set(pod.Labels)) {
				memo.keys = append(memo.keys, budget.key)
			}
		}
	}
	return memo.keys
}

// Evict is the Eviction API: it deletes a pod unless a PodDisruptionBudget forbids it.
func (s *Server) Evict(key Key, uid string) error {
	pod, err := s.Pods.find(key, uid)
	if err != nil {
		return err
	}
	if pod.Active() && pod.Status.Phase != corev1.PodPending {
		if err := s.spendBudget(pod); err != nil {
			return err
		}
	}
	s.DeletePod(key)
	return nil
}

func (s *Server) spendBudget(pod *Pod) error {
	keys := s.BudgetsOf(pod)
	if len(keys) == 0 {
		return nil
	}
	if len(keys) > 1 {
		return apierrors.NewInternalError(errors.New("the pod has more than one PodDisruptionBudget"))
	}
	budget := s.PodBudgets.Get(keys[0])
	status := budget.Status
	if !pod.Ready() {
		policy := budget.Spec.UnhealthyPodEvictionPolicy
		if policy != nil && *policy == policyv1.AlwaysAllow || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy {
			return nil
		}
	}
	if status.ObservedGeneration < budget.Generation || status.DisruptionsAllowed <= 0 {
		return apierrors.NewTooManyRequests("the PodDisruptionBudget "+budget.Name+" allows no eviction now", 0)
	}
	s.PodBudgets.Edit(keys[0], func(b *policyv1.PodDisruptionBudget) { b.Status.DisruptionsAllowed-- })
	return nil
}
