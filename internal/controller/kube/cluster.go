package kube

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
)

var (
	nodes = corev1.SchemeGroupVersion.WithResource("nodes")
	pods  = corev1.SchemeGroupVersion.WithResource("pods")

	deployments = appsv1.SchemeGroupVersion.WithResource("deployments")
)

// Cluster returns the server as the actuator uses it.
func (c *Client) Cluster() actuator.Cluster { return cluster{c} }

type cluster struct{ *Client }

func (c cluster) GetPool(ctx context.Context, ref actuator.Ref) (*api.NodePool, error) {
	return handleOf[api.NodePool](c.Client, Pools, ref).get(ctx)
}

func (c cluster) EditPool(ctx context.Context, ref actuator.Ref, change func(*api.NodePool) error) (*api.NodePool, error) {
	return handleOf[api.NodePool](c.Client, Pools, ref).edit(ctx, change)
}

func (c cluster) GetNodeClass(ctx context.Context, ref actuator.Ref) (*api.EC2NodeClass, error) {
	return handleOf[api.EC2NodeClass](c.Client, NodeClasses, ref).get(ctx)
}

func (c cluster) EditNodeClass(ctx context.Context, ref actuator.Ref, change func(*api.EC2NodeClass) error) (*api.EC2NodeClass, error) {
	return handleOf[api.EC2NodeClass](c.Client, NodeClasses, ref).edit(ctx, change)
}

func (c cluster) EditOverlay(ctx context.Context, ref actuator.Ref, change func(*api.NodeOverlay) error) (*api.NodeOverlay, error) {
	return handleOf[api.NodeOverlay](c.Client, Overlays, ref).edit(ctx, change)
}

func (c cluster) EditBuffer(ctx context.Context, ref actuator.Ref, change func(*api.CapacityBuffer) error) (*api.CapacityBuffer, error) {
	return handleOf[api.CapacityBuffer](c.Client, Buffers, ref).edit(ctx, change)
}

func (c cluster) GetClaim(ctx context.Context, ref actuator.Ref) (*api.NodeClaim, error) {
	return handleOf[api.NodeClaim](c.Client, Claims, ref).get(ctx)
}

func (c cluster) CreateClaim(ctx context.Context, claim *api.NodeClaim) (*api.NodeClaim, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(claim)
	if err != nil {
		return nil, err
	}
	raw := &unstructured.Unstructured{Object: content}
	raw.SetGroupVersionKind(Claims.GroupVersion().WithKind("NodeClaim"))
	if raw, err = c.Dynamic.Resource(Claims).Create(ctx, raw, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	return Decode[api.NodeClaim](raw)
}

func (c cluster) EditClaim(ctx context.Context, ref actuator.Ref, change func(*api.NodeClaim) error) (*api.NodeClaim, error) {
	return handleOf[api.NodeClaim](c.Client, Claims, ref).edit(ctx, change)
}

func (c cluster) DeleteClaim(ctx context.Context, ref actuator.Ref) (*api.NodeClaim, error) {
	raw, err := handleOf[api.NodeClaim](c.Client, Claims, ref).remove(ctx, nil)
	if raw == nil {
		return nil, err
	}
	return Decode[api.NodeClaim](raw)
}

func (c cluster) EditNode(ctx context.Context, ref actuator.Ref, change func(*corev1.Node) error) (*corev1.Node, error) {
	return handleOf[corev1.Node](c.Client, nodes, ref).edit(ctx, change)
}

func (c cluster) DeleteNode(ctx context.Context, ref actuator.Ref) error {
	_, err := handleOf[corev1.Node](c.Client, nodes, ref).remove(ctx, nil)
	return err
}

func (c cluster) PodsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	list, err := c.Typed.CoreV1().Pods(metav1.NamespaceAll).List(ctx, onNode)
	if err != nil {
		return nil, err
	}
	found := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		found[i] = &list.Items[i]
	}
	return found, nil
}

func (c cluster) EvictPod(ctx context.Context, ref actuator.Ref) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: sameUID(ref)},
	}
	// Left to itself the client would sit out a budget's Retry-After. Retries are the scheduler's job.
	err := c.Typed.CoreV1().RESTClient().Post().Namespace(ref.Namespace).Resource(pods.Resource).Name(ref.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
	if apierrors.IsConflict(err) {
		return handleOf[corev1.Pod](c.Client, pods, ref).explainConflict(ctx, err)
	}
	return err
}

func (c cluster) DeletePod(ctx context.Context, ref actuator.Ref, graceSeconds int64) error {
	_, err := handleOf[corev1.Pod](c.Client, pods, ref).remove(ctx, &graceSeconds)
	return err
}

func (c cluster) AddToleration(ctx context.Context, ref actuator.Ref, toleration corev1.Toleration) error {
	_, err := handleOf[corev1.Pod](c.Client, pods, ref).edit(ctx, func(pod *corev1.Pod) error {
		if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
		return nil
	})
	return err
}

func (c cluster) EditPodMetadata(ctx context.Context, ref actuator.Ref, change func(*metav1.ObjectMeta)) (*corev1.Pod, error) {
	return handleOf[corev1.Pod](c.Client, pods, ref).edit(ctx, func(pod *corev1.Pod) error {
		change(&pod.ObjectMeta)
		return nil
	})
}

func (c cluster) GetDeployment(ctx context.Context, ref actuator.Ref) (*appsv1.Deployment, error) {
	return handleOf[appsv1.Deployment](c.Client, deployments, ref).get(ctx)
}
