package demand

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/internal/sim/scenario"
)

// service is a Deployment, which may have a hard zone spread and a budget.
type service struct {
	name                 string
	cpuMillis, mebibytes int64
	replicas             int32
	spread, budgeted     bool
}

func (s service) ref() scenario.Ref { return scenario.Ref("deployment/" + s.name) }

func (s service) objects() []metav1.Object {
	meta := metav1.ObjectMeta{Name: s.name, Namespace: metav1.NamespaceDefault}
	own := &metav1.LabelSelector{MatchLabels: map[string]string{"app": s.name}}
	pod := corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Image: "example.com/app",
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(s.cpuMillis, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(s.mebibytes<<20, resource.BinarySI),
		}},
	}}}
	if s.spread {
		pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own},
		}
	}
	objects := []metav1.Object{&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: &s.replicas, Selector: own, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own.MatchLabels}, Spec: pod},
	}}}
	if s.budgeted {
		objects = append(objects, &policyv1.PodDisruptionBudget{
			ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: own, MaxUnavailable: new(intstr.FromInt32(1))},
		})
	}
	return objects
}
