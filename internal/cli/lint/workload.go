package lint

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/poolcheck"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

func templatePath(object *manifest.Object, rest string) string {
	_, path := object.PodTemplate()
	return strings.TrimPrefix(path+"."+rest, ".")
}

func specPath(object *manifest.Object) string { return templatePath(object, "spec") }

// workload checks the node labels that a pod names, and its annotations for the autoscaler.
func (l *linter) workload(object *manifest.Object) {
	value, _ := object.PodTemplate()
	if value == nil {
		return
	}
	spec := specPath(object)
	template := projection.Template(&corev1.Pod{ObjectMeta: value.ObjectMeta, Spec: value.Spec})
	for _, label := range template.NodeSelector {
		l.nodeLabel(object, spec+".nodeSelector", label.Key, label.Value)
	}
	terms := template.NodeTerms
	for _, preference := range template.NodePreferences {
		terms = append(terms, preference.Term)
	}
	for _, term := range terms {
		for _, r := range term.GetRequirements() {
			l.nodeLabel(object, spec+".affinity.nodeAffinity", r.Key, r.Values...)
		}
	}
	for _, affinities := range [][]*pb.PodAffinity{template.Affinities, template.AntiAffinities} {
		for _, affinity := range affinities {
			l.nodeLabel(object, spec+".affinity", affinity.TopologyKey)
		}
	}
	for _, spread := range template.Spreads {
		l.nodeLabel(object, spec+".topologySpreadConstraints", spread.TopologyKey)
	}
	for _, annotation := range projection.Labels(value.Annotations) {
		if message := podAnnotation(annotation.Key, annotation.Value); message != "" {
			l.warn(model.WarningBadAnnotation, object, templatePath(object, "metadata.annotations["+annotation.Key+"]"), message)
		}
	}
	if value.Annotations[api.AnnotationIgnoreWarnings] != "" && object.Value.GetAnnotations()[api.AnnotationIgnoreWarnings] == "" {
		l.warn("", object, templatePath(object, "metadata.annotations["+api.AnnotationIgnoreWarnings+"]"), "silences nothing for this "+object.Kind+"; it belongs at metadata.annotations")
	}
	if _, misplaced := object.Value.GetAnnotations()[api.AnnotationDoNotDisrupt]; misplaced && value.Annotations[api.AnnotationDoNotDisrupt] == "" && object.Kind != "Pod" {
		l.warn(model.WarningBadAnnotation, object, "metadata.annotations["+api.AnnotationDoNotDisrupt+"]",
			"protects no pod here; it belongs at "+templatePath(object, "metadata.annotations"))
	}
}

func givenLabels(set *manifest.Set) map[string]bool {
	given := map[string]bool{}
	for _, pool := range manifest.All[*api.NodePool](set) {
		for key := range pool.Spec.Template.Metadata.Labels {
			given[key] = true
		}
		for _, r := range pool.Spec.Template.Spec.Requirements {
			given[r.Key] = given[r.Key] || r.Operator != "DoesNotExist"
		}
	}
	for _, node := range manifest.All[*corev1.Node](set) {
		for key := range node.Labels {
			given[key] = true
		}
	}
	return given
}

func (l *linter) nodeLabel(object *manifest.Object, field, key string, values ...string) {
	if manifest.RenamedKey(key) == model.LabelPool {
		if !l.hasProvisioner {
			l.warn(model.WarningOldAPI, object, field, fmt.Sprintf("%s is v1alpha5's label, and no node has it now; write %s", key, model.LabelPool))
		}
		return
	}
	if meant := poolcheck.KeyMeant(key); meant != "" && !l.given[key] {
		l.warn(model.WarningUnknownLabel, object, field, fmt.Sprintf("%s is not a well-known label; did you mean %q?", key, meant))
	}
	for _, value := range values {
		if meant := l.vocabulary.ValueMeant(key, value); meant != "" {
			l.warn(model.WarningUnknownValue, object, field, fmt.Sprintf("nothing in the catalog has %s=%s; did you mean %q?", key, value, meant))
		}
	}
}

func podAnnotation(key, value string) string {
	_, near := phrase.Nearest(key, []string{api.AnnotationDoNotDisrupt})
	duration, err := time.ParseDuration(value)
	switch {
	case key == api.AnnotationDoNotDisrupt:
		if value != "true" && value != "false" && (err != nil || duration <= 0) {
			return fmt.Sprintf(`%q protects nothing; write "true", or a duration such as 2h`, value)
		}
	case manifest.RenamedKey(key) == api.AnnotationDoNotDisrupt:
		return "is a key of an older API, and protects nothing under karp; write " + api.AnnotationDoNotDisrupt
	case near:
		return fmt.Sprintf("protects nothing; did you mean %q?", api.AnnotationDoNotDisrupt)
	}
	return ""
}
