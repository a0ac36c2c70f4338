package buffers

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// Cluster is the Kubernetes API as the resolver uses it. Errors are those of k8s.io/apimachinery/pkg/api/errors.
type Cluster interface {
	GetPodTemplate(ctx context.Context, ref actuator.Ref) (*corev1.PodTemplate, error)
	GetDeployment(ctx context.Context, ref actuator.Ref) (*appsv1.Deployment, error)
	GetReplicaSet(ctx context.Context, ref actuator.Ref) (*appsv1.ReplicaSet, error)
	GetStatefulSet(ctx context.Context, ref actuator.Ref) (*appsv1.StatefulSet, error)
}

// read follows a buffer's reference. passing is true of a failure that says nothing about the object or karp's rights.
func read(ctx context.Context, cluster Cluster, recorded *pb.Buffer) (source intake.Observation, passing bool) {
	buffer := projection.KubeBuffer(recorded)
	found, err := get(ctx, cluster, recorded.Source.Kind, actuator.Ref{Namespace: buffer.Namespace, Name: recorded.Source.Name})
	if err != nil {
		return projection.BufferSourceFailed(buffer, err), !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)
	}
	return projection.BufferSource(buffer, found), false
}

// get gives nil for what cannot exist, such as a Deployment called "deploy/web", which the client would refuse to ask for.
func get(ctx context.Context, cluster Cluster, kind string, ref actuator.Ref) (metav1.Object, error) {
	if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return nil, nil
	}
	switch kind {
	case model.KindPodTemplate:
		return cluster.GetPodTemplate(ctx, ref)
	case model.KindDeployment:
		return cluster.GetDeployment(ctx, ref)
	case model.KindReplicaSet:
		return cluster.GetReplicaSet(ctx, ref)
	case model.KindStatefulSet:
		return cluster.GetStatefulSet(ctx, ref)
	default:
		return nil, nil
	}
}
