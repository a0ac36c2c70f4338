package actuator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

func podRef(pod *pb.PodRef) Ref {
	return Ref{Namespace: pod.GetNamespace(), Name: pod.GetName(), UID: pod.GetUid()}
}

// evict lists every pod that stays as a refusal. A disruption budget's refusal is an answer, not an error.
func (t *task) evict(ctx context.Context, action *pb.Evict) error {
	var failure error
	unreachable := false
	for _, pod := range action.GetPods() {
		status := int32(0)
		// A server that does not answer would cost a time-out for each pod.
		if !unreachable {
			err := t.evictOne(ctx, action, podRef(pod))
			if err == nil {
				continue
			}
			status = statusOf(err)
			unreachable = status == 0
			if status != http.StatusTooManyRequests && status != http.StatusInternalServerError {
				failure = cmp.Or(failure, fmt.Errorf("evicting pod %s/%s: %w", pod.GetNamespace(), pod.GetName(), err))
			}
		}
		t.outcome.Refusals = append(t.outcome.Refusals, &pb.EvictionRefusal{Pod: pod.GetId(), Status: status})
	}
	return failure
}

func (t *task) evictOne(ctx context.Context, action *pb.Evict, ref Ref) error {
	if action.ForceGraceMs == nil {
		return t.notePod(ref, t.Cluster.EvictPod(ctx, ref))
	}
	// Rounded up, because a grace of zero removes the pod without waiting for its containers to stop.
	seconds := (max(action.GetForceGraceMs(), 0) + model.Second - 1) / model.Second
	return t.notePod(ref, t.Cluster.DeletePod(ctx, ref, seconds))
}

func (t *task) admit(ctx context.Context, action *pb.Admit) error {
	taint := projection.KubeTaint(action.GetTaint())
	toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	for _, pod := range action.GetPods() {
		ref := podRef(pod)
		if err := t.notePod(ref, t.Cluster.AddToleration(ctx, ref, toleration)); err != nil {
			return fmt.Errorf("giving pod %s/%s a toleration: %w", ref.Namespace, ref.Name, err)
		}
	}
	return nil
}

// notePod takes a pod that is gone for success.
func (t *task) notePod(ref Ref, err error) error {
	if apierrors.IsNotFound(err) {
		t.gone(pb.ObjectKind_OBJECT_KIND_POD, ref)
		return nil
	}
	return err
}
