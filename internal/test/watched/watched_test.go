// Package watched tests that each watched kind has all that docs/development.md asks of a new one.
package watched

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// notWatched are the kinds that are not Kubernetes objects.
var notWatched = []pb.ObjectKind{
	pb.ObjectKind_OBJECT_KIND_INSTANCE, pb.ObjectKind_OBJECT_KIND_CATALOG, pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, pb.ObjectKind_OBJECT_KIND_BUFFER_SOURCE,
}

func TestEachKindHasItsKubernetesHalf(t *testing.T) {
	for _, kind := range kinds.All {
		row := projection.KindWithID(kind.ID)
		if (row == nil) != slices.Contains(notWatched, kind.ID) {
			t.Errorf("%s: projection.Kinds must have a row for it unless it is no Kubernetes object", kind.ID)
		} else if row != nil && (row.Rebuild != nil) != (kind.Store != nil && row.Origin != projection.Transient) {
			t.Errorf("%s: it must be rebuilt if, and only if, it is stored and not transient", kind.ID)
		}
	}
}

// An object goes from its Kubernetes form through the intake, the reducer and a snapshot, and back.
func TestEachStoredKindMakesTheRoundTrip(t *testing.T) {
	for _, kind := range projection.Kinds {
		if kind.Store == nil {
			continue
		}
		object := kind.New()
		object.SetName("sample")
		seen := kind.Observe(object)
		s := step.New(reducer.New(), nil, nil)
		if err := s.Apply(1, intake.New(nil).Take(nil, 1, seen)...); err != nil || seen.Kind != kind.ID {
			t.Fatalf("%s is observed as %s: %v", kind.Name, seen.Kind, err)
		}
		snapshot := reducer.Snapshot(s.State())
		restored, err := reducer.Restore(snapshot)
		if err != nil || !kind.Store.Has(&state.Open(restored).Objects, seen.Name) {
			t.Errorf("%s does not survive a snapshot: %v", kind.Name, err)
		}
		known := intake.New(snapshot)
		if again := known.Take(nil, 1, kind.Observe(object)); len(again) > 0 {
			t.Errorf("%s is logged again after a restart", kind.Name)
		}
		if _, recorded := kinds.All.Observed(seen.Object); kind.Rebuild != nil && kind.Observe(kind.Rebuild(recorded.Message)).Name != seen.Name {
			t.Errorf("%s is rebuilt under another name", kind.Name)
		}
		err = s.Apply(1, known.Take(nil, 1, projection.Removed(kind.ID, object))...)
		if err != nil || kind.Store.Has(&state.Open(s.State()).Objects, seen.Name) {
			t.Errorf("%s is not removed: %v", kind.Name, err)
		}
	}
}

func TestTheChartLetsKarpWatchEachKind(t *testing.T) {
	template, err := os.ReadFile("../../../deploy/chart/templates/rbac.yaml")
	if err != nil {
		t.Fatal(err)
	}
	// A rule under a condition counts: an optional kind's is granted only with its gate.
	_, observe, _ := strings.Cut(string(template), `(list . "observe" "") }}`)
	observe, _, _ = strings.Cut(observe, `{{ include "karp.role"`)
	var role rbacv1.ClusterRole
	if err := yaml.Unmarshal(regexp.MustCompile(`\{\{.*?\}\}`).ReplaceAll([]byte(observe), nil), &role); err != nil {
		t.Fatal(err)
	}
	for _, kind := range projection.Kinds {
		granted := slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.APIGroups, kind.Resource.Group) && slices.Contains(rule.Resources, kind.Resource.Resource) &&
				slices.Contains(rule.Verbs, "list") && slices.Contains(rule.Verbs, "watch")
		})
		if !granted {
			t.Errorf("the chart's observe role cannot list and watch %s", kind.Resource.GroupResource())
		}
	}
}
