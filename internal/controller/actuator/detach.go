package actuator

import (
	"context"
	"fmt"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// detach leaves the Deployment as it is, so that neither an HPA nor GitOps has anything to undo.
func (t *task) detach(ctx context.Context, action *pb.Detach) error {
	ref := podRef(action.GetPod())
	deployment, err := t.Cluster.GetDeployment(ctx, Ref{Namespace: ref.Namespace, Name: action.GetDeployment()})
	if apierrors.IsNotFound(err) || err == nil && !maySurge(deployment) {
		t.outcome.Refusals = []*pb.EvictionRefusal{{Pod: action.GetPod().GetId(), Status: http.StatusConflict}}
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading Deployment %s/%s: %w", ref.Namespace, action.GetDeployment(), err)
	}
	pod, err := t.Cluster.EditPodMetadata(ctx, ref, func(meta *metav1.ObjectMeta) { projection.Detach(meta, action.GetReplicaSet()) })
	note(t, pb.ObjectKind_OBJECT_KIND_POD, ref, pod, err, projection.Pod)
	if err = ignoreNotFound(err); err != nil {
		return fmt.Errorf("detaching pod %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	return nil
}

// maySurge reports whether a Deployment's own rollouts run a new pod beside an old one.
func maySurge(deployment *appsv1.Deployment) bool {
	strategy := deployment.Spec.Strategy
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return false
	}
	if strategy.RollingUpdate == nil || strategy.RollingUpdate.MaxSurge == nil {
		return true
	}
	surge, err := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, 1, true)
	return err == nil && surge > 0
}
