package lint

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// sourceKey is where a buffer looks for what it refers to.
type sourceKey struct{ kind, namespace string }

// sources holds the objects that buffers can refer to, by name.
type sources map[sourceKey]map[string]*manifest.Object

func sourcesIn(objects []*manifest.Object) sources {
	all := sources{}
	for _, object := range objects {
		if template, _ := object.PodTemplate(); template != nil {
			key := sourceKey{object.Kind, object.Value.GetNamespace()}
			if all[key] == nil {
				all[key] = map[string]*manifest.Object{}
			}
			all[key][object.Value.GetName()] = object
		}
	}
	return all
}

func (l *linter) buffers(objects, all []*manifest.Object) {
	if len(objects) == 0 {
		return
	}
	known := sourcesIn(all)
	for _, object := range objects {
		value := object.Value.(*api.CapacityBuffer)
		buffer := projection.Buffer(value).Object.GetBuffer()
		l.flaws(object, buffer.Flaws)
		l.annotations(object, api.AnnotationIgnoreWarnings)
		l.gate(object, "kind", "CapacityBuffer", l.settings.CapacityBuffer, "takes no notice of buffers")
		if object.Faulty || slices.ContainsFunc(buffer.Flaws, model.StopsUse) {
			continue
		}
		l.bufferFields(object, &value.Spec)
		if source := l.bufferSource(object, buffer.Source, known); source != nil && !source.Faulty {
			l.bufferLimits(object, buffer, projection.BufferSource(value, source.Value).Object.GetBufferSource().Template)
		}
	}
}

func (l *linter) bufferFields(object *manifest.Object, spec *api.CapacityBufferSpec) {
	if ptr.Deref(spec.ProvisioningStrategy, api.ActiveCapacity) != api.ActiveCapacity {
		l.warn(model.WarningIgnoredField, object, "spec.provisioningStrategy", "has no effect: karp keeps running nodes, as for "+api.ActiveCapacity)
	}
	if spec.PodTemplateRef != nil && spec.Percentage != nil {
		l.warn(model.WarningIgnoredField, object, "spec.percentage", "has no effect, because a PodTemplate has no replicas to take a share of")
	}
	if spec.Replicas == nil && spec.Percentage == nil && len(spec.Limits) == 0 {
		l.warn(model.WarningEmptyBuffer, object, "spec", "the buffer keeps no room; give it replicas, percentage or limits")
	}
}

// bufferSource returns what a buffer refers to, or says that the input lacks it.
func (l *linter) bufferSource(object *manifest.Object, ref *pb.Owner, known sources) *manifest.Object {
	namespace := object.Value.GetNamespace()
	neighbours := known[sourceKey{ref.Kind, namespace}]
	if source := neighbours[ref.Name]; source != nil {
		return source
	}
	field := "spec.scalableRef"
	if ref.Kind == model.KindPodTemplate {
		field = "spec.podTemplateRef"
	}
	l.warn(model.WarningMissingReference, object, field, fmt.Sprintf(
		"the input has no %s %q in the namespace %s; without it in the cluster, the buffer keeps no room%s",
		ref.Kind, ref.Name, namespace, phrase.DidYouMean(ref.Name, slices.Sorted(maps.Keys(neighbours)))))
	return nil
}

func (l *linter) bufferLimits(object *manifest.Object, buffer *pb.Buffer, template *pb.PodTemplate) {
	requests := model.ResourcesOf(template.Requests)
	for _, limit := range buffer.Limits {
		switch request := requests.Get(limit.Name); {
		case request == 0:
			l.warn(model.WarningIgnoredField, object, "spec.limits", "the limit on "+limit.Name+" has no effect, because the buffer's pods request none")
		case limit.Value < request:
			l.warn(model.WarningEmptyBuffer, object, "spec.limits", fmt.Sprintf("the buffer keeps no room, because its limit on %s is %s and one pod requests %s",
				limit.Name, describe.Quantity(limit.Name, limit.Value), describe.Quantity(limit.Name, request)))
		}
	}
}
