package manifest

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
)

// applyDefaults fills in what an API server would from the object alone.
func applyDefaults(object metav1.Object, namespaced bool) {
	if namespaced {
		object.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
	} else {
		object.SetNamespace("")
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		oneIfUnset(&o.Spec.Replicas)
	case *appsv1.ReplicaSet:
		oneIfUnset(&o.Spec.Replicas)
	case *appsv1.StatefulSet:
		oneIfUnset(&o.Spec.Replicas)
	case *batchv1.Job:
		defaultJob(&o.Spec)
	case *batchv1.CronJob:
		defaultJob(&o.Spec.JobTemplate.Spec)
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&o.ObjectMeta, corev1.LabelMetadataName, o.Name)
	case *corev1.Node:
		if o.Status.Allocatable == nil {
			o.Status.Allocatable = o.Status.Capacity.DeepCopy()
		}
	case *corev1.LimitRange:
		for i := range o.Spec.Limits {
			if limit := &o.Spec.Limits[i]; limit.Type == corev1.LimitTypeContainer {
				fill(&limit.Default, limit.Max)
				fill(&limit.DefaultRequest, limit.Default)
				fill(&limit.DefaultRequest, limit.Min)
			}
		}
	case *api.NodePool:
		defaultPool(&o.Spec)
	case *api.CapacityBuffer:
		o.Spec.ProvisioningStrategy = cmp.Or(o.Spec.ProvisioningStrategy, new(api.ActiveCapacity))
	}
}

func oneIfUnset(n **int32) {
	if *n == nil {
		*n = new(int32(1))
	}
}

func defaultJob(spec *batchv1.JobSpec) {
	if spec.Parallelism == nil {
		oneIfUnset(&spec.Completions)
	}
	oneIfUnset(&spec.Parallelism)
}

func defaultPool(spec *api.NodePoolSpec) {
	const usualBudget = "10%"
	spec.Template.Spec.ExpireAfter = cmp.Or(spec.Template.Spec.ExpireAfter, "720h")
	disruption := &spec.Disruption
	disruption.ConsolidateAfter = cmp.Or(disruption.ConsolidateAfter, "0s")
	disruption.ConsolidationPolicy = cmp.Or(disruption.ConsolidationPolicy, api.WhenEmptyOrUnderutilized)
	if disruption.Budgets == nil {
		disruption.Budgets = []api.Budget{{}}
	}
	for i := range disruption.Budgets {
		disruption.Budgets[i].Nodes = cmp.Or(disruption.Budgets[i].Nodes, usualBudget)
	}
}

// fill gives list the amounts that it lacks.
func fill(list *corev1.ResourceList, defaults corev1.ResourceList) {
	for name, amount := range defaults {
		if _, set := (*list)[name]; !set {
			if *list == nil {
				*list = corev1.ResourceList{}
			}
			(*list)[name] = amount.DeepCopy()
		}
	}
}
