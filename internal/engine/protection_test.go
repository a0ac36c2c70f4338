package engine

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
)

func TestOnePodOfAClassIsToldThatItsAnnotationProtectsNothing(t *testing.T) {
	var inputs []intake.Input
	for _, p := range []struct{ name, app, value string }{
		{"true", "a", "true"}, {"false", "b", "false"}, {"timed", "c", "2h"}, {"yes", "d", "yes"}, {"sibling", "d", "yes"}, {"past", "e", "-1h"},
	} {
		inputs = append(inputs, projection.Pod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: p.name, UID: types.UID(p.name), Labels: map[string]string{"app": p.app}, Annotations: map[string]string{api.AnnotationDoNotDisrupt: p.value},
		}}))
	}
	var told []string
	for _, event := range run(t, open(t, scripted("", oneAction), startMs), startMs, inputs...).KubeEvents {
		told = append(told, event.Reason+" "+event.Object.Namespace+"/"+event.Object.Name)
	}
	if want := []string{"InvalidDoNotDisruptAnnotation ns/yes", "InvalidDoNotDisruptAnnotation ns/past"}; !slices.Equal(told, want) {
		t.Errorf("got %q", told)
	}
}
