package kube

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/karp-sh/karp/internal/controller/actuator"
)

// Workloads reads, by name, what a CapacityBuffer can refer to.
type Workloads struct{ client kubernetes.Interface }

// Workloads returns the server as the resolver of buffers uses it.
func (c *Client) Workloads() Workloads { return Workloads{c.Typed} }

// GetPodTemplate reads a PodTemplate.
func (w Workloads) GetPodTemplate(ctx context.Context, ref actuator.Ref) (*corev1.PodTemplate, error) {
	return w.client.CoreV1().PodTemplates(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
}

// GetDeployment reads a Deployment.
func (w Workloads) GetDeployment(ctx context.Context, ref actuator.Ref) (*appsv1.Deployment, error) {
	return w.client.AppsV1().Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
}

// GetReplicaSet reads a ReplicaSet.
func (w Workloads) GetReplicaSet(ctx context.Context, ref actuator.Ref) (*appsv1.ReplicaSet, error) {
	return w.client.AppsV1().ReplicaSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
}

// GetStatefulSet reads a StatefulSet.
func (w Workloads) GetStatefulSet(ctx context.Context, ref actuator.Ref) (*appsv1.StatefulSet, error) {
	return w.client.AppsV1().StatefulSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
}
