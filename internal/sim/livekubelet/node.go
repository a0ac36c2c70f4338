package livekubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/actuator"
)

const (
	leasePeriod  = 10 * time.Second
	leaseSeconds = 40
)

func (f *fleet) register(ctx context.Context, k *kubelet) error {
	if k.registered || k.Joins.IsZero() || time.Now().Before(k.Joins) {
		return nil
	}
	node := k.Node.DeepCopy()
	node.Status.Conditions = readyConditions()
	node, err := f.Client.Typed.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	k.registered = true
	if len(k.VolumeLimits) == 0 {
		return nil
	}
	drivers := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{
		Name:            node.Name,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
	}}
	for _, limit := range k.VolumeLimits {
		drivers.Spec.Drivers = append(drivers.Spec.Drivers, storagev1.CSINodeDriver{
			Name: limit.GetName(), NodeID: node.Name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(limit.GetValue()))},
		})
	}
	_, err = f.Client.Typed.StorageV1().CSINodes().Create(ctx, drivers, metav1.CreateOptions{})
	return err
}

func readyConditions() []corev1.NodeCondition {
	now := metav1.Now()
	return []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "a stand-in plays this node's kubelet",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}}
}

func (f *fleet) keepAlive(ctx context.Context, k *kubelet, node *corev1.Node) error {
	if time.Since(k.renewed) >= leasePeriod {
		lease := coordinationv1.Lease(node.Name, corev1.NamespaceNodeLease).
			WithOwnerReferences(metav1apply.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(node.Name).WithUID(node.UID)).
			WithSpec(coordinationv1.LeaseSpec().WithHolderIdentity(node.Name).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NowMicro()))
		_, err := f.Client.Typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
		if err != nil {
			return err
		}
		k.renewed = time.Now()
	}
	// Unknown is what Kubernetes sets while no stand-in runs. False was set on purpose, and stays.
	if readiness(node) != corev1.ConditionUnknown {
		return nil
	}
	node = node.DeepCopy()
	node.Status.Conditions = readyConditions()
	_, err := f.Client.Typed.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

func readiness(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return corev1.ConditionUnknown
}

// liftStartupTaints does the job of a network plugin or the like. It waits for the node to have an
// owner, because registration would put the taints back.
func (f *fleet) liftStartupTaints(ctx context.Context, k *kubelet, node *corev1.Node, pods []*corev1.Pod) error {
	owner := slices.IndexFunc(node.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == api.KindNodeClaim })
	if k.untainted || owner < 0 || time.Since(k.Joins) < k.StartupTime || k.IsStartupAgent != nil && !slices.ContainsFunc(pods, k.IsStartupAgent) {
		return nil
	}
	cluster := f.Client.Cluster()
	claim, err := cluster.GetClaim(ctx, actuator.Ref{Name: node.OwnerReferences[owner].Name})
	if err == nil && len(claim.Spec.StartupTaints) > 0 {
		_, err = cluster.EditNode(ctx, actuator.Ref{Name: node.Name, UID: string(node.UID)}, func(node *corev1.Node) error {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
				return slices.ContainsFunc(claim.Spec.StartupTaints, func(t api.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
			})
			return nil
		})
	}
	k.untainted = err == nil
	return err
}

// removeStray does the cloud controller's job for a node whose machine ended before karp took it on.
// The others are left to karp, so that a leak would show.
func (f *fleet) removeStray(ctx context.Context, node *corev1.Node) error {
	if slices.Contains(node.Finalizers, api.Finalizer) {
		return nil
	}
	return f.Client.Cluster().DeleteNode(ctx, actuator.Ref{Name: node.Name, UID: string(node.UID)})
}
