package advise

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/change"
)

// Advice is for the cluster as it is set at the log's end. Otherwise an idea would be credited with what
// someone has put right since.

func firstRelease(s *state.State) bool { return s.Epoch.GetVersions().GetPolicy() == 1 }

// settingsOf gives the first release the defaults of the settings that an upgrade brings.
func settingsOf(today *state.State) *pb.Settings {
	defaults := settings.Default()
	now := proto.CloneOf(cmp.Or(today.Settings, defaults))
	if firstRelease(today) {
		now.EvictionMicros, now.LastReplicaTimeoutMs = defaults.EvictionMicros, defaults.LastReplicaTimeoutMs
		now.RollSoakMs, now.MakeRoom = defaults.RollSoakMs, defaults.MakeRoom
	}
	return now
}

// asToday holds the settings, and the fields of pools that advice changes, at their last values.
func asToday(today *state.State) *change.Change {
	c := &change.Change{Settings: map[string]string{}}
	for _, value := range settings.Values(settingsOf(today)) {
		c.Settings[value.Name] = value.Text
	}
	c.Revise = func(object metav1.Object) metav1.Object {
		if pool, ok := object.(*api.NodePool); ok && today.Pools.Has(pool.Name) {
			last := projection.KubePool(today.Pools.Get(pool.Name))
			pool.Annotations, pool.Spec.Disruption, pool.Spec.Limits = last.Annotations, last.Spec.Disruption, last.Spec.Limits
			pool.Spec.Template.Spec.Requirements = last.Spec.Template.Spec.Requirements
		}
		return object
	}
	return c
}

// setAlike reports whether two scenarios of one fork have the same settings and pools throughout.
func setAlike(a, b *scenario.Scenario) bool {
	pools := func(s *scenario.Scenario) []metav1.Object {
		objects := slices.Clone(s.Manifests.List())
		for _, step := range s.Timeline {
			objects = append(objects, step.Apply.List()...)
		}
		return slices.DeleteFunc(objects, func(object metav1.Object) bool { return scenario.KindOf(object) != api.KindNodePool })
	}
	restarts := func(step scenario.Step) bool { return step.Restart != nil }
	return maps.Equal(a.Settings, b.Settings) && equality.Semantic.DeepEqual(pools(a), pools(b)) &&
		slices.ContainsFunc(a.Timeline, restarts) == slices.ContainsFunc(b.Timeline, restarts)
}

func upgrade() idea {
	price := settings.Default().EvictionMicros
	return idea{
		kind: Upgrade, title: "Upgrade karp to this release, which prices an eviction at " + dollars(units.Dollars(price)),
		why: func(tally) string {
			return "The first release makes every saving at once, however many pods it evicts."
		},
		risk: "The first release is simulated as this one with a price of 0. " +
			"The value does nothing without this release's chart and image: add --set image.tag=VERSION to the command.",
		patches: []Patch{helmPatch("eviction-price", "settings.evictionPrice", units.Decimal(price))},
	}
}
