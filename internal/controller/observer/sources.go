package observer

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// errForeign marks a pool or claim of another autoscaler that shares the CRDs, as EKS Auto Mode does.
var errForeign = errors.New("its node class belongs to another provider")

// sources lists every Kubernetes kind that karp reads.
func sources(client *kube.Client, onClass func(*api.EC2NodeClass)) []source {
	core, storage := client.Typed.CoreV1().RESTClient(), client.Typed.StorageV1().RESTClient()
	return []source{
		builtin(pb.ObjectKind_OBJECT_KIND_POD, core, "pods", projection.Pod),
		builtin(pb.ObjectKind_OBJECT_KIND_NODE, core, "nodes", projection.Node),
		builtin(pb.ObjectKind_OBJECT_KIND_NAMESPACE, core, "namespaces", projection.Namespace),
		builtin(pb.ObjectKind_OBJECT_KIND_LIMIT_RANGE, core, "limitranges", projection.LimitRange),
		builtin(pb.ObjectKind_OBJECT_KIND_VOLUME_CLAIM, core, "persistentvolumeclaims", projection.VolumeClaim),
		builtin(pb.ObjectKind_OBJECT_KIND_VOLUME, core, "persistentvolumes", projection.Volume),
		builtin(pb.ObjectKind_OBJECT_KIND_DAEMON_SET, client.Typed.AppsV1().RESTClient(), "daemonsets", projection.DaemonSet),
		builtin(pb.ObjectKind_OBJECT_KIND_POD_BUDGET, client.Typed.PolicyV1().RESTClient(), "poddisruptionbudgets", projection.PodBudget),
		builtin(pb.ObjectKind_OBJECT_KIND_STORAGE_CLASS, storage, "storageclasses", projection.StorageClass),
		builtin(pb.ObjectKind_OBJECT_KIND_CSI_NODE, storage, "csinodes", projection.CSINode),
		builtin(pb.ObjectKind_OBJECT_KIND_VOLUME_ATTACHMENT, storage, "volumeattachments", projection.VolumeAttachment),
		custom(pb.ObjectKind_OBJECT_KIND_POOL, client.Dynamic.Resource(kube.Pools), projection.Pool),
		custom(pb.ObjectKind_OBJECT_KIND_CLAIM, client.Dynamic.Resource(kube.Claims), projection.Claim),
		custom(pb.ObjectKind_OBJECT_KIND_NODE_CLASS, client.Dynamic.Resource(kube.NodeClasses), func(class *api.EC2NodeClass) intake.Observation {
			onClass(class)
			return projection.NodeClass(class)
		}),
	}
}

func builtin[T runtime.Object](kind pb.ObjectKind, client cache.Getter, resource string, observe func(T) intake.Observation) source {
	return source{
		kind:   kind,
		client: cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything()),
		project: func(object runtime.Object) (intake.Observation, error) {
			typed, ok := object.(T)
			if !ok {
				return intake.Observation{}, fmt.Errorf("the server sent a %T", object)
			}
			return observe(typed), nil
		},
	}
}

// custom decodes objects one at a time, so that one which does not fit karp's types spoils no page.
func custom[T any](kind pb.ObjectKind, client dynamic.ResourceInterface, observe func(*T) intake.Observation) source {
	return source{
		kind: kind,
		client: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return client.List(ctx, options)
			},
			WatchFuncWithContext: client.Watch,
		},
		project: func(object runtime.Object) (intake.Observation, error) {
			raw, ok := object.(*unstructured.Unstructured)
			if !ok {
				return intake.Observation{}, fmt.Errorf("the server sent a %T", object)
			}
			if group := classGroup(raw); group != "" && group != api.AWSGroup {
				return intake.Observation{}, fmt.Errorf("%s %s: %w (%s)", raw.GetKind(), raw.GetName(), errForeign, group)
			}
			typed, err := kube.Decode[T](raw)
			if err != nil {
				return intake.Observation{}, err
			}
			return observe(typed), nil
		},
	}
}

// classGroup returns the API group of a claim's or a pool's node class. It cannot be changed.
func classGroup(raw *unstructured.Unstructured) string {
	group, found, _ := unstructured.NestedString(raw.Object, "spec", "nodeClassRef", "group")
	if !found {
		group, _, _ = unstructured.NestedString(raw.Object, "spec", "template", "spec", "nodeClassRef", "group")
	}
	return group
}
