package actuator

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

func (t *task) updateNode(ctx context.Context, update *pb.UpdateNode) error {
	var owner *api.NodeClaim
	if update.GetPurpose() == pb.UpdateNode_PURPOSE_REGISTER {
		var err error
		if owner, err = t.getClaim(ctx, Ref{Name: update.GetClaim()}); err != nil {
			return err
		}
	}
	err := t.editNode(ctx, Ref{Name: update.GetNode(), UID: update.GetUid()}, func(node *corev1.Node) error {
		added := update.GetAddTaints()
		if owner != nil && node.Labels[model.LabelRegistered] == "true" {
			// The reply to an earlier try was lost. A start-up taint that was lifted since would stay for good.
			added = nil
		}
		relabel(node, update.GetLabels(), update.GetRemoveLabels())
		setTaints(node, added, update.GetRemoveTaints())
		if owner != nil {
			adopt(node, owner)
		}
		return nil
	})
	if err != nil || update.GetPurpose() != pb.UpdateNode_PURPOSE_CORDON {
		return err
	}
	return t.readPods(ctx, update.GetNode())
}

func relabel(object metav1.Object, set []*pb.Label, remove []string) {
	for _, key := range remove {
		delete(object.GetLabels(), key)
	}
	projection.SetLabels(object, set)
}

func setTaints(node *corev1.Node, add, remove []*pb.Taint) {
	for _, removed := range remove {
		taint := projection.KubeTaint(removed)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	}
	for _, added := range add {
		taint := projection.KubeTaint(added)
		if i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); i >= 0 {
			node.Spec.Taints[i].Value = taint.Value
		} else {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
}

func adopt(node *corev1.Node, claim *api.NodeClaim) {
	for key, value := range projection.NodeAnnotations(claim) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	}
	if !slices.ContainsFunc(node.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == claim.UID }) {
		node.OwnerReferences = append(node.OwnerReferences, metav1.OwnerReference{
			APIVersion: api.APIVersion, Kind: api.KindNodeClaim, Name: claim.Name, UID: claim.UID, BlockOwnerDeletion: new(true),
		})
	}
	ensureFinalizer(&node.ObjectMeta)
}

// readPods is the second look before a drain: it finds pods bound just before the taint, which the watch may not show yet.
func (t *task) readPods(ctx context.Context, node string) error {
	pods, err := t.Cluster.PodsOn(ctx, node)
	if err != nil {
		return fmt.Errorf("reading the pods of node %s: %w", node, err)
	}
	for _, pod := range pods {
		t.seen = append(t.seen, projection.Pod(pod))
	}
	return nil
}
