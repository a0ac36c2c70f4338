package actuator

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// maxMessageBytes is the CRDs' limit. A longer message would get the whole write refused.
const maxMessageBytes = 32768

// now is as precise as the API server keeps it.
func (t *task) now() metav1.Time { return metav1.NewTime(t.Now().Truncate(time.Second)) }

// setConditions moves a condition's time only when its status changes.
func setConditions(conditions *[]metav1.Condition, updates []*pb.ConditionUpdate, generation int64, now metav1.Time) {
	for _, update := range updates {
		if update.GetRemove() {
			meta.RemoveStatusCondition(conditions, update.GetType())
			continue
		}
		message := describe.Reasons(update.GetReasons())
		meta.SetStatusCondition(conditions, metav1.Condition{
			Type: update.GetType(), Status: projection.KubeStatus(update.GetStatus()), Reason: cmp.Or(update.GetReason(), update.GetType()),
			Message:            phrase.Clip(message, maxMessageBytes),
			ObservedGeneration: generation, LastTransitionTime: now,
		})
	}
}

// claimReady is true once a claim has passed every stage, and false if one of them failed.
func claimReady(claim *api.NodeClaim, now metav1.Time) metav1.Condition {
	ready := metav1.Condition{
		Type: model.ConditionReady, Status: metav1.ConditionTrue, Reason: model.ConditionReady,
		ObservedGeneration: claim.Generation, LastTransitionTime: now,
	}
	for _, stage := range []string{model.ConditionLaunched, model.ConditionRegistered, model.ConditionInitialized} {
		switch {
		case meta.IsStatusConditionFalse(claim.Status.Conditions, stage):
			ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "UnhealthyDependents", stage+" is False"
			return ready
		case ready.Status == metav1.ConditionTrue && !meta.IsStatusConditionTrue(claim.Status.Conditions, stage):
			ready.Status, ready.Reason, ready.Message = metav1.ConditionUnknown, "ReconcilingDependents", "waiting for "+stage
		}
	}
	return ready
}
