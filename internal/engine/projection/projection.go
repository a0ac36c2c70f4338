// Package projection reduces Kubernetes objects to the form that the log keeps, and turns decisions
// back into Kubernetes objects.
//
// A projection names each field that it takes, so nothing else can reach the log: no environment
// variable, command, user data or foreign annotation. It fills in the API server's defaults, so a
// manifest and the stored object give the same result. It never fails and never changes its argument.
package projection

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// Removed says that an object is gone.
func Removed(kind pb.ObjectKind, object metav1.Object) intake.Observation {
	observation := observe(kind, object, nil)
	observation.Removed = true
	return observation
}

// Unreadable says that an object exists and does not fit karp's types.
func Unreadable(kind pb.ObjectKind, object metav1.Object, cause error) intake.Observation {
	observation := observe(kind, object, nil)
	observation.Unreadable = cause
	return observation
}

// Instance wraps one of the cloud's instances.
func Instance(instance *pb.Instance) intake.Observation {
	event := &pb.Event{Kind: &pb.Event_Instance{Instance: instance}}
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_INSTANCE, Name: instance.ProviderId, Object: event}
}

// Catalog wraps the cloud's catalog.
func Catalog(catalog *pb.Catalog) intake.Observation {
	event := &pb.Event{Kind: &pb.Event_Catalog{Catalog: catalog}}
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CATALOG, Object: event}
}

// ClassSizes wraps the sizes of one node class.
func ClassSizes(sizes *pb.ClassSizes) intake.Observation {
	event := &pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: sizes}}
	return intake.Observation{Kind: pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, Name: sizes.NodeClass, Object: event}
}

// ZoneShifts wraps one reading of the zones that the cluster is shifted away from. The intake logs it if it differs from the last.
func ZoneShifts(shifts []*pb.ZoneShift) intake.Report {
	return intake.Report{Event: &pb.Event{Kind: &pb.Event_ZoneShifts{ZoneShifts: &pb.ZoneShifts{Shifts: shifts}}}}
}

// Version reads a resourceVersion. One that is not a number gives zero, which means unknown.
func Version(resourceVersion string) uint64 {
	if resourceVersion == "" {
		return 0
	}
	version, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return 0
	}
	return version
}

func observe(kind pb.ObjectKind, object metav1.Object, event *pb.Event) intake.Observation {
	name := object.GetName()
	if kinds.All.Find(kind).Namespaced {
		name = qualifiedName(object)
	}
	return intake.Observation{Kind: kind, Name: name, UID: string(object.GetUID()), Version: Version(object.GetResourceVersion()), Object: event}
}

func namespaceOf(object metav1.Object) string {
	return cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
}

func qualifiedName(object metav1.Object) string {
	return namespaceOf(object) + "/" + object.GetName()
}

// Labels sorts a map by key.
func Labels(labels map[string]string) []*pb.Label {
	if len(labels) == 0 {
		return nil
	}
	store := make([]pb.Label, len(labels))
	sorted := make([]*pb.Label, 0, len(labels))
	for key, value := range labels {
		label := &store[len(sorted)]
		label.Key, label.Value = key, value
		sorted = append(sorted, label)
	}
	slices.SortFunc(sorted, func(a, b *pb.Label) int { return strings.Compare(a.Key, b.Key) })
	return sorted
}

func timeMs(t *metav1.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func condition(conditionType string, status metav1.ConditionStatus, reason string, since *metav1.Time) *pb.Condition {
	projected := &pb.Condition{Type: conditionType, Reason: reason, SinceMs: timeMs(since)}
	switch status {
	case metav1.ConditionTrue:
		projected.Status = pb.Truth_TRUTH_TRUE
	case metav1.ConditionFalse:
		projected.Status = pb.Truth_TRUTH_FALSE
	default:
		projected.Status = pb.Truth_TRUTH_UNKNOWN
	}
	return projected
}

func conditions(all []metav1.Condition) []*pb.Condition {
	return sortedByType(each(all, func(c *metav1.Condition) *pb.Condition {
		return condition(c.Type, c.Status, c.Reason, &c.LastTransitionTime)
	}))
}

// currentConditions leaves out those that speak of an earlier generation.
func currentConditions(all []metav1.Condition, generation int64) []*pb.Condition {
	return conditions(slices.DeleteFunc(slices.Clone(all), func(c metav1.Condition) bool { return c.ObservedGeneration < generation }))
}

func sortedByType(all []*pb.Condition) []*pb.Condition {
	slices.SortStableFunc(all, func(a, b *pb.Condition) int { return strings.Compare(a.Type, b.Type) })
	return all
}

// each converts the items of a list, and gives nil for an empty one.
func each[From, To any](items []From, convert func(*From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i := range items {
		converted[i] = convert(&items[i])
	}
	return converted
}

func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
