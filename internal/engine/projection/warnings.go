package projection

import (
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// maxUnknownWarnings bounds the flaws that one annotation can give.
const maxUnknownWarnings = 5

// IgnoredWarnings reads the value of api.AnnotationIgnoreWarnings. Each name that is no warning's gives a flaw, which nothing silences.
func IgnoredWarnings(annotation string) (ignored []string, unknown []*pb.Flaw) {
	if annotation == "" {
		return nil, nil
	}
	known := phrase.Each(model.Warnings(), func(w model.Warning) string { return string(w) })
	var found flaws
	// Brackets and quotes come with a name that is pasted from a finding, or with a list that is written as JSON.
	for name := range strings.FieldsFuncSeq(annotation, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;[]"`, r) }) {
		if slices.Contains(known, name) {
			ignored = append(ignored, name)
		} else if len(found) < maxUnknownWarnings {
			hint := phrase.DidYouMean(name, known)
			if hint == "" {
				hint = "; a warning's name ends its message, and errors have none"
			}
			found.suspect("", annotationField(api.AnnotationIgnoreWarnings), "no warning is called %q, so it silences nothing%s", keyText(name), hint)
		}
	}
	return sortedSet(ignored), found
}

// silence takes out the flaws that an object ignores, adds those of the annotation itself, and returns what it names.
func (f *flaws) silence(object metav1.Object) (ignored []string) {
	ignored, unknown := IgnoredWarnings(object.GetAnnotations()[api.AnnotationIgnoreWarnings])
	*f = append(slices.DeleteFunc(*f, func(flaw *pb.Flaw) bool { return model.Warning(flaw.Name).SilencedBy(ignored) }), unknown...)
	return ignored
}
