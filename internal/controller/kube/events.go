package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/karp-sh/karp/internal/engine/kubeevents"
	pb "github.com/karp-sh/karp/proto"
)

// EventWriter returns a function that turns notices into Kubernetes Events until ctx ends. It never
// blocks: Events that cannot be sent in time are dropped, and the log still holds their decisions.
func (c *Client) EventWriter(ctx context.Context) func([]kubeevents.Event) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.Typed.CoreV1().Events(metav1.NamespaceAll)})
	// Dashboards and queries select Events by this source.
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "karpenter"})
	return func(notices []kubeevents.Event) {
		for _, n := range notices {
			severity := corev1.EventTypeNormal
			if n.Warning {
				severity = corev1.EventTypeWarning
			}
			recorder.Event(reference(n.Object), severity, n.Reason, n.Message)
		}
	}
}

func reference(object kubeevents.Object) *corev1.ObjectReference {
	ref := &corev1.ObjectReference{Namespace: object.Namespace, Name: object.Name, UID: types.UID(object.UID)}
	switch object.Kind {
	case pb.ObjectKind_OBJECT_KIND_POD:
		ref.APIVersion, ref.Kind = "v1", "Pod"
	case pb.ObjectKind_OBJECT_KIND_NODE:
		ref.APIVersion, ref.Kind = "v1", "Node"
	case pb.ObjectKind_OBJECT_KIND_CLAIM:
		ref.APIVersion, ref.Kind = Claims.GroupVersion().String(), "NodeClaim"
	case pb.ObjectKind_OBJECT_KIND_POOL:
		ref.APIVersion, ref.Kind = Pools.GroupVersion().String(), "NodePool"
	default:
		ref.APIVersion, ref.Kind = NodeClasses.GroupVersion().String(), "EC2NodeClass"
	}
	return ref
}
