package projection

import (
	"reflect"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// Kinds is the Kubernetes half of kinds.All: a row for each kind that karp watches in a cluster. What
// others refer to comes first.
var Kinds = []Kind{
	kind(pb.ObjectKind_OBJECT_KIND_NAMESPACE, "v1", "namespaces", Declared, Namespace, rebuiltBy(KubeNamespace)),
	kind(pb.ObjectKind_OBJECT_KIND_LIMIT_RANGE, "v1", "limitranges", Declared, LimitRange, rebuiltBy(KubeLimitRange)),
	kind(pb.ObjectKind_OBJECT_KIND_NODE_CLASS, api.AWSAPIVersion, "ec2nodeclasses", Declared, NodeClass, rebuiltBy(KubeNodeClass)),
	kind(pb.ObjectKind_OBJECT_KIND_POOL, api.APIVersion, "nodepools", Declared, Pool, rebuiltBy(KubePool)),
	kind(pb.ObjectKind_OBJECT_KIND_OVERLAY, api.OverlayAPIVersion, "nodeoverlays", Declared, Overlay, rebuiltBy(KubeOverlay)),
	kind(pb.ObjectKind_OBJECT_KIND_CLAIM, api.APIVersion, "nodeclaims", Derived, Claim, nil),
	kind(pb.ObjectKind_OBJECT_KIND_NODE, "v1", "nodes", Derived, Node, nil),
	kind(pb.ObjectKind_OBJECT_KIND_CSI_NODE, "storage.k8s.io/v1", "csinodes", Derived, CSINode, rebuiltBy(KubeCSINode)),
	kind(pb.ObjectKind_OBJECT_KIND_STORAGE_CLASS, "storage.k8s.io/v1", "storageclasses", Declared, StorageClass, rebuiltBy(KubeStorageClass)),
	kind(pb.ObjectKind_OBJECT_KIND_VOLUME, "v1", "persistentvolumes", Derived, Volume, rebuiltBy(KubeVolume)),
	kind(pb.ObjectKind_OBJECT_KIND_VOLUME_CLAIM, "v1", "persistentvolumeclaims", Derived, VolumeClaim, rebuiltBy(KubeVolumeClaim)),
	kind(pb.ObjectKind_OBJECT_KIND_VOLUME_ATTACHMENT, "storage.k8s.io/v1", "volumeattachments", Transient, VolumeAttachment, nil),
	kind(pb.ObjectKind_OBJECT_KIND_DAEMON_SET, "apps/v1", "daemonsets", Declared, DaemonSet, rebuiltBy(KubeDaemonSet)),
	kind(pb.ObjectKind_OBJECT_KIND_POD_BUDGET, "policy/v1", "poddisruptionbudgets", Declared, PodBudget, rebuiltBy(KubePodBudget)),
	kind(pb.ObjectKind_OBJECT_KIND_BUFFER, api.BufferAPIVersion, "capacitybuffers", Declared, Buffer, rebuiltBy(KubeBuffer)),
	kind(pb.ObjectKind_OBJECT_KIND_POD, "v1", "pods", Derived, Pod, nil),
}

// Kind says what a kind is in Kubernetes, and how to get from there to the log and back.
type Kind struct {
	*kinds.Kind
	// Name is as in a manifest.
	Name     string
	Resource schema.GroupVersionResource
	Origin   Origin
	New      func() Object
	// Observe takes an object of New's type.
	Observe func(metav1.Object) intake.Observation
	// Rebuild undoes Observe, as far as the log allows. Only a stored kind that is not Transient has it.
	Rebuild func(proto.Message) Object
}

// Object is a typed Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Origin is who makes a kind's objects.
type Origin uint8

const (
	// Declared objects are what people ask for, so a fork of a log repeats their changes.
	Declared Origin = iota
	// Derived objects come of controllers. A fork starts with them, and leaves the rest to its own.
	Derived
	// Transient objects follow from the others at once, so neither manifests nor a fork hold them.
	Transient
)

// APIVersion is as in a manifest.
func (k *Kind) APIVersion() string { return k.Resource.GroupVersion().String() }

// CRDFile is where the source tree has the definition of a custom kind.
func (k *Kind) CRDFile() string {
	return "deploy/crds/" + k.Resource.Group + "_" + k.Resource.Resource + ".yaml"
}

// KindOf returns an object's row, or nil if karp does not watch its kind.
func KindOf(object metav1.Object) *Kind {
	name := reflect.TypeOf(object).Elem().Name()
	return find(func(k *Kind) bool { return k.Name == name })
}

// KindWithID returns nil for what is not a Kubernetes kind.
func KindWithID(id pb.ObjectKind) *Kind { return find(func(k *Kind) bool { return k.ID == id }) }

func find(match func(*Kind) bool) *Kind {
	for i := range Kinds {
		if match(&Kinds[i]) {
			return &Kinds[i]
		}
	}
	return nil
}

func kind[T any, P interface {
	*T
	Object
}](id pb.ObjectKind, apiVersion, resource string, origin Origin, observe func(P) intake.Observation, rebuild func(proto.Message) Object) Kind {
	name := reflect.TypeFor[T]().Name()
	return Kind{
		Kind: kinds.All.Find(id), Name: name, Resource: schema.FromAPIVersionAndKind(apiVersion, name).GroupVersion().WithResource(resource),
		Origin: origin, New: func() Object { return P(new(T)) }, Rebuild: rebuild,
		Observe: func(object metav1.Object) intake.Observation { return observe(object.(P)) },
	}
}

func rebuiltBy[M proto.Message, O Object](rebuild func(M) O) func(proto.Message) Object {
	return func(recorded proto.Message) Object { return rebuild(recorded.(M)) }
}
