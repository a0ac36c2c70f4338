package cases

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

// constantDemand has a few Deployments arrive in the first minutes, and never change.
func constantDemand(t *testing.T, seed uint64) *scenario.Scenario {
	t.Helper()
	random, given := rand.New(rand.NewPCG(seed, 0)), load(t, "living/steady")
	given.Seed, given.Duration = seed, 24*time.Hour
	given.Manifests = scenario.Objects(objectOf[*api.EC2NodeClass](t, given), objectOf[*api.NodePool](t, given), objectOf[*appsv1.DaemonSet](t, given))
	for i := range 3 + random.IntN(8) {
		given.Timeline = append(given.Timeline, applyAt(time.Duration(random.IntN(4))*70*time.Second, randomDeployment(random, fmt.Sprint("app", i))))
	}
	return given
}

func randomDeployment(random *rand.Rand, name string) *appsv1.Deployment {
	own := &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	millis := int64(125 << random.IntN(6))
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(millis, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(millis<<(20+random.IntN(4)), resource.BinarySI),
	}}}}}
	switch random.IntN(6) {
	case 0, 1:
		pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own},
		}
	case 2:
		pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: own}},
		}}
	}
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}, Spec: appsv1.DeploymentSpec{
		Replicas: new(1 + random.Int32N(12)), Selector: own, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own.MatchLabels}, Spec: pod},
	}}
}

func TestUnderConstantDemandConsolidationOnlySavesAndComesToRest(t *testing.T) {
	var replacements int
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := play(t, constantDemand(t, seed))
			equal(t, "pending pods", len(r.Pending), "0")
			within(t, "the price at the end", r.PriceMicros(), 1, play(t, whenEmpty(t, constantDemand(t, seed))).PriceMicros())
			equal(t, "replacements whose pods were moved again", typesOf(where(r.replacements(), func(instance *sim.Instance) bool {
				return slices.ContainsFunc(r.Evictions, func(e sim.Eviction) bool { return e.Node == instance.Node })
			})), "[]")
			replacements += len(r.replacements())
		})
	}
	within(t, "replacements in all, which show that the demands call for some", replacements, 8, 1000)
}
