package cases

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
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

func TestANewNodeIsNotClosedToTheDaemonThatLiftsItsStartupTaint(t *testing.T) {
	const startupTaint = "example.com/network"
	own := corev1.Toleration{Key: startupTaint, Operator: corev1.TolerationOpExists}
	for _, c := range []struct {
		name       string
		settings   scenario.Settings
		toleration corev1.Toleration
		agentAt    time.Duration
		closed     int
	}{
		{name: "it tolerates only that", toleration: own},
		{name: "with the reservation taint", settings: scenario.Settings{"reservation-taint": "true"}, toleration: own},
		{name: "it is installed once the nodes are closed", toleration: own, agentAt: 50 * time.Second, closed: 2},
		{name: "it tolerates everything", toleration: corev1.Toleration{Operator: corev1.TolerationOpExists}, closed: 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			given := load(t, "lifecycle/slow-sibling")
			given.Settings, given.World.Nodes, given.World.StartupAgent = c.settings, nil, "agent"
			objectOf[*api.NodePool](t, given).Spec.Template.Spec.StartupTaints = []api.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}}
			named := func(name, cpu string) *appsv1.Deployment {
				d := objectOf[*appsv1.Deployment](t, given).DeepCopy()
				d.Name, d.Spec.Selector.MatchLabels["app"], d.Spec.Template.Labels["app"] = name, name, name
				d.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpu)
				return d
			}
			like := named("agent", "0")
			like.Spec.Template.Spec.Tolerations = []corev1.Toleration{c.toleration}
			agent := &appsv1.DaemonSet{ObjectMeta: like.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: like.Spec.Selector, Template: like.Spec.Template}}
			given.Timeline = []scenario.Step{applyAt(0, named("other", "1200m")), applyAt(c.agentAt, agent)}

			r := play(t, given)
			equal(t, "launches and pending pods", []int{len(r.Launches), len(r.Pending)}, "[2 0]")
			opened := where(r.decisions, func(d decision) bool { return d.GetUpdateNode().GetPurpose() == pb.UpdateNode_PURPOSE_OPEN })
			equal(t, "nodes that were closed", len(opened), fmt.Sprint(c.closed))
			for _, wait := range r.Waits {
				within(t, "the binding of "+wait.Pod.Name, wait.Bound, c.agentAt, 70*time.Second)
			}
		})
	}
}

func TestAStartupTaintStaysWithoutItsAgent(t *testing.T) {
	given := load(t, "lifecycle/slow-sibling")
	given.World.StartupAgent = "absent"
	objectOf[*api.NodePool](t, given).Spec.Template.Spec.StartupTaints = []api.Taint{{Key: "example.com/network", Effect: corev1.TaintEffectNoSchedule}}
	equal(t, "pending pods", len(play(t, given).Pending), "1")
}
