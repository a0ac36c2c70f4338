package cases

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

func TestANodeWaitsOnlyForSiblingsWhosePodsCouldTakeItsRoom(t *testing.T) {
	other := func(given *scenario.Scenario) *appsv1.Deployment {
		d := objectOf[*appsv1.Deployment](t, given).DeepCopy()
		d.Name, d.Spec.Selector.MatchLabels["app"], d.Spec.Template.Labels["app"] = "other", "other", "other"
		d.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("1200m")
		return d
	}
	together := func(given *scenario.Scenario) {
		given.Timeline = []scenario.Step{applyAt(0, other(given))}
	}
	for _, c := range []struct {
		name    string
		arrange func(*scenario.Scenario)
		held    time.Duration
	}{
		{"mixed pods of one plan", together, 15 * time.Second},
		{"a sibling that is overdue", func(given *scenario.Scenario) {
			together(given)
			given.World.Boot = 2 * time.Minute
		}, 20 * time.Second},
		{"the setting is off", func(given *scenario.Scenario) {
			together(given)
			given.Settings = scenario.Settings{"open-together-timeout": "0s"}
		}, 0},
		{"pods of one class", func(given *scenario.Scenario) {
			objectOf[*appsv1.Deployment](t, given).Spec.Replicas = new(int32(2))
		}, 0},
		{"a later plan", func(given *scenario.Scenario) {
			given.Timeline = []scenario.Step{applyAt(8*time.Second, other(given))}
		}, 0},
		{"pods for another zone", func(given *scenario.Scenario) {
			d := other(given)
			d.Spec.Template.Spec.NodeSelector = map[string]string{model.LabelZone: "b"}
			objectOf[*appsv1.Deployment](t, given).Spec.Template.Spec.NodeSelector = map[string]string{model.LabelZone: "a"}
			given.Timeline = []scenario.Step{applyAt(0, d)}
		}, 0},
		{"pods that are too large", func(given *scenario.Scenario) {
			d := other(given)
			d.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("3")
			objectOf[*api.NodePool](t, given).Spec.Template.Spec.Requirements[0].Values = []string{"s2", "s4"}
			given.World.Nodes[0].InstanceType, given.Timeline = "s2", []scenario.Step{applyAt(0, d)}
		}, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			given := load(t, "lifecycle/slow-sibling")
			c.arrange(given)
			r := play(t, given)
			equal(t, "launches and waits", []int{len(r.Launches), len(r.Waits)}, "[2 2]")
			held := r.Waits[0].Bound - min(r.Launches[0].Ready, r.Launches[1].Ready)
			within(t, "from the first node until the first binding", held.Round(time.Second), c.held-time.Second, c.held+time.Second)
		})
	}
}
