package observer

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
)

// errForeign marks a pool or claim of another autoscaler that shares the CRDs, as EKS Auto Mode does.
var errForeign = errors.New("its node class belongs to another provider")

// sourceOf lists and watches one kind. Custom resources are decoded one at a time, so that one which does
// not fit karp's types spoils no page.
func sourceOf(kind *projection.Kind, client cache.ListerWatcherWithContext, seen func(projection.Object)) source {
	return source{kind: kind.ID, optional: kind.Listing == kinds.Optional, client: client, project: func(object runtime.Object) (intake.Observation, error) {
		typed, ok := object.(projection.Object)
		if !ok {
			return intake.Observation{}, fmt.Errorf("the server sent a %T", object)
		}
		if raw, custom := object.(*unstructured.Unstructured); custom {
			if group := classGroup(raw); group != "" && group != api.AWSGroup {
				return intake.Observation{}, fmt.Errorf("%s %s: %w (%s)", raw.GetKind(), raw.GetName(), errForeign, group)
			}
			typed = kind.New()
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, typed); err != nil {
				return projection.Unreadable(kind.ID, raw, err), nil
			}
		}
		if projection.KindOf(typed) != kind {
			return intake.Observation{}, fmt.Errorf("the server sent a %T", object)
		}
		if seen != nil {
			seen(typed)
		}
		return kind.Observe(typed), nil
	}}
}

// classGroup returns the API group of a claim's or a pool's node class. It cannot be changed.
func classGroup(raw *unstructured.Unstructured) string {
	group, found, _ := unstructured.NestedString(raw.Object, "spec", "nodeClassRef", "group")
	if !found {
		group, _, _ = unstructured.NestedString(raw.Object, "spec", "template", "spec", "nodeClassRef", "group")
	}
	return group
}
