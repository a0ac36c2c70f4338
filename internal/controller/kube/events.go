package kube

import (
	"context"
	"log/slog"
	"math"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/kubeevents"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// ownersQueued is as many as client-go queues of other Events.
	ownersQueued = 1000
	// forbiddenRest is how long owners are not looked up after the API server has refused that.
	forbiddenRest = time.Hour
)

// EventWriter returns a function that turns notices into Kubernetes Events until ctx ends. It never
// blocks: Events that cannot be sent in time are dropped, and the log still holds their decisions.
func (c *Client) EventWriter(ctx context.Context, logger *slog.Logger) func([]kubeevents.Event) {
	// client-go drops an object's Events after its first 25, which would leave a waiting pod with a stale one. Their rate is bounded already.
	pods, others := c.recorder(ctx, math.MaxInt32), c.recorder(ctx, 0)
	owners := make(chan kubeevents.Event, ownersQueued)
	go c.tellOwners(ctx, logger, owners, others)
	return func(notices []kubeevents.Event) {
		for _, n := range notices {
			switch {
			case n.Object.Kind == pb.ObjectKind_OBJECT_KIND_POD:
				pods(n)
			case n.Object.OwnerKind == "" || n.Object.OwnerKind == model.KindJob:
				others(n)
			default:
				select {
				case owners <- n:
				default:
				}
			}
		}
	}
}

// recorder has a queue of its own. A burst of zero is client-go's default.
func (c *Client) recorder(ctx context.Context, burst int) func(kubeevents.Event) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		BurstSize: burst,
		// The default puts "(combined from similar events)" before the cause.
		MessageFunc: func(event *corev1.Event) string { return event.Message },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.Typed.CoreV1().Events(metav1.NamespaceAll)})
	// Dashboards and queries select Events by this source.
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "karpenter"})
	return func(n kubeevents.Event) {
		severity := corev1.EventTypeNormal
		if n.Warning {
			severity = corev1.EventTypeWarning
		}
		recorder.Event(reference(n.Object), severity, n.Reason, n.Message)
	}
}

// tellOwners adds each owner's UID, by which kubectl describe finds Events. Without it, kubectl events still does.
func (c *Client) tellOwners(ctx context.Context, logger *slog.Logger, notices <-chan kubeevents.Event, write func(kubeevents.Event)) {
	refused := map[string]time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case n := <-notices:
			if kind := n.Object.OwnerKind; time.Since(refused[kind]) > forbiddenRest {
				var err error
				if n.Object.UID, err = c.uidOf(ctx, n.Object); apierrors.IsForbidden(err) {
					if refused[kind].IsZero() {
						logger.Info("karp may not list this kind, so its Events about evictions show in kubectl events and not in kubectl describe", "kind", kind)
					}
					refused[kind] = time.Now()
				}
			}
			write(n)
		}
	}
}

// uidOf lists by name, since Karpenter's role allows that and not get.
func (c *Client) uidOf(ctx context.Context, owner kubeevents.Object) (string, error) {
	resource := map[string]string{model.KindDeployment: "deployments", model.KindReplicaSet: "replicasets", model.KindStatefulSet: "statefulsets"}[owner.OwnerKind]
	list, err := c.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource(resource)).Namespace(owner.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, owner.Name).String(), ResourceVersion: "0",
	})
	if err != nil || len(list.Items) == 0 {
		return "", err
	}
	return string(list.Items[0].GetUID()), nil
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
	case pb.ObjectKind_OBJECT_KIND_NODE_CLASS:
		ref.APIVersion, ref.Kind = NodeClasses.GroupVersion().String(), "EC2NodeClass"
	case pb.ObjectKind_OBJECT_KIND_OVERLAY:
		ref.APIVersion, ref.Kind = Overlays.GroupVersion().String(), "NodeOverlay"
	case pb.ObjectKind_OBJECT_KIND_BUFFER:
		ref.APIVersion, ref.Kind = Buffers.GroupVersion().String(), "CapacityBuffer"
	default:
		if ref.APIVersion, ref.Kind = appsv1.SchemeGroupVersion.String(), object.OwnerKind; ref.Kind == model.KindJob {
			ref.APIVersion = batchv1.SchemeGroupVersion.String()
		}
	}
	return ref
}
