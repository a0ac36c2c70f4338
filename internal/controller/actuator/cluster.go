// Package actuator carries out the scheduler's intents. It decides nothing and remembers nothing
// that matters, so any intent can be cut short or run twice.
package actuator

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
)

// Ref names one object. A call whose UID is set and differs from the object's gives NotFound.
type Ref struct {
	Namespace, Name, UID string
}

// Cluster is the Kubernetes API as the actuator uses it: a real server, or the simulator's.
// Errors are those of k8s.io/apimachinery/pkg/api/errors. Callers do not change what they get.
//
// An Edit method lets change alter a copy of the object, and writes what differs under a
// resourceVersion precondition. change may be shown stale copies first: only its last call counts.
// The method returns the object as it then is, which is nil if lifting a finalizer made it go away.
// An error from change is returned as it is.
type Cluster interface {
	GetPool(ctx context.Context, ref Ref) (*api.NodePool, error)
	// EditPool writes metadata, and then status.
	EditPool(ctx context.Context, ref Ref, change func(*api.NodePool) error) (*api.NodePool, error)

	GetNodeClass(ctx context.Context, ref Ref) (*api.EC2NodeClass, error)
	// EditNodeClass writes metadata, and then status.
	EditNodeClass(ctx context.Context, ref Ref, change func(*api.EC2NodeClass) error) (*api.EC2NodeClass, error)

	// EditOverlay and EditBuffer write status.
	EditOverlay(ctx context.Context, ref Ref, change func(*api.NodeOverlay) error) (*api.NodeOverlay, error)
	EditBuffer(ctx context.Context, ref Ref, change func(*api.CapacityBuffer) error) (*api.CapacityBuffer, error)

	GetClaim(ctx context.Context, ref Ref) (*api.NodeClaim, error)
	CreateClaim(ctx context.Context, claim *api.NodeClaim) (*api.NodeClaim, error)
	// EditClaim writes metadata, and then status.
	EditClaim(ctx context.Context, ref Ref, change func(*api.NodeClaim) error) (*api.NodeClaim, error)
	// DeleteClaim returns the claim while a finalizer keeps it, and otherwise nil.
	DeleteClaim(ctx context.Context, ref Ref) (*api.NodeClaim, error)

	// EditNode writes metadata and spec. change may be shown no status.
	EditNode(ctx context.Context, ref Ref, change func(*corev1.Node) error) (*corev1.Node, error)
	DeleteNode(ctx context.Context, ref Ref) error

	// PodsOn reads a node's pods from the server, not from a cache.
	PodsOn(ctx context.Context, node string) ([]*corev1.Pod, error)
	EvictPod(ctx context.Context, ref Ref) error
	DeletePod(ctx context.Context, ref Ref, graceSeconds int64) error
	AddToleration(ctx context.Context, ref Ref, toleration corev1.Toleration) error
	// EditPodMetadata writes labels and annotations.
	EditPodMetadata(ctx context.Context, ref Ref, change func(*metav1.ObjectMeta)) (*corev1.Pod, error)

	GetDeployment(ctx context.Context, ref Ref) (*appsv1.Deployment, error)
}
