package cases

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func TestANodeWithUnderNineTenthsOfARequestedResourceIsInconsistent(t *testing.T) {
	for _, c := range []struct {
		resource       corev1.ResourceName
		capacity, want string
	}{
		{corev1.ResourceMemory, "89Gi", "False ConsistencyCheckFailed"},
		{corev1.ResourceMemory, "90Gi", "True ConsistentStateFound"},
		{corev1.ResourceEphemeralStorage, "1Gi", "True ConsistentStateFound"},
	} {
		t.Run(fmt.Sprint(c.resource, " ", c.capacity), func(t *testing.T) {
			given := load(t, "lifecycle/one-node")
			objectOf[*appsv1.Deployment](t, given).Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("1Gi")
			r := begin(t, given)
			r.sim.RunUntil(5 * time.Minute)
			r.sim.Cluster.EditNode("kubelet", only(t, "nodes", r.sim.Cluster.Nodes.List()).Name, func(node *corev1.Node) {
				node.Status.Capacity = node.Status.Capacity.DeepCopy()
				node.Status.Capacity[c.resource] = resource.MustParse(c.capacity)
			})
			r.editClaims(func(claim *api.NodeClaim) {
				claim.Status.Capacity = claim.Status.Capacity.DeepCopy()
				claim.Status.Capacity[c.resource] = resource.MustParse("100Gi")
			})
			conditions := only(t, "claims", r.finish().Cluster.Claims.List()).Status.Conditions
			got := meta.FindStatusCondition(conditions, model.ConditionConsistent)
			if got == nil {
				t.Fatalf("the claim has only %v", conditions)
			}
			equal(t, "the condition", string(got.Status)+" "+got.Reason, c.want)
			equal(t, "Ready", meta.IsStatusConditionTrue(conditions, model.ConditionReady), "true")
			event := ""
			if got.Status == metav1.ConditionFalse {
				event = "the node has memory 89Gi, under 90% of the 100Gi that its claim expects"
			}
			equal(t, "the Event", r.said("FailedConsistencyCheck"), event)
		})
	}
}

// smallPods gives a node with room for several pods, in a pool that keeps an empty node for an hour.
func smallPods(t *testing.T, steps ...scenario.Step) *scenario.Scenario {
	t.Helper()
	given := load(t, "lifecycle/empty-then-log-lost")
	given.Timeline = steps
	objectOf[*appsv1.Deployment](t, given).Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("100m")
	return given
}

func scaleWeb(at time.Duration, replicas int32) scenario.Step {
	return scenario.Step{At: at, Scale: &scenario.Scale{Object: "deployment/web", Replicas: &replicas}}
}

func TestPodEventsAreWrittenAtMostEveryTenSecondsAndOnlyWhereTheyCount(t *testing.T) {
	const from = 2 * time.Hour
	for after, want := range map[api.Duration]string{"1h": "[0s 12s]", "0s": "[]", api.Never: "[]"} {
		t.Run(string(after), func(t *testing.T) {
			given := smallPods(t, scaleWeb(from, 2), scaleWeb(from+5*time.Second, 3), scaleWeb(from+12*time.Second, 4))
			given.Duration, objectOf[*api.NodePool](t, given).Spec.Disruption.ConsolidateAfter = from+10*time.Minute, after
			r := begin(t, given)
			r.sim.RunUntil(from - time.Second)
			var writes []time.Duration
			r.sim.Cluster.Claims.Watch(func(_, claim *api.NodeClaim) {
				writes = append(writes, claim.Status.LastPodEventTime.Sub(given.Start)-from)
			})
			r.finish()
			equal(t, "lastPodEventTime at each write to the claim", writes, want)
		})
	}
}

func TestPodEventsThatKeepComingAreWrittenOnceAMinute(t *testing.T) {
	given := smallPods(t, scaleWeb(10*time.Minute, 2), scaleWeb(10*time.Minute+15*time.Second, 1))
	for i := range given.Timeline {
		given.Timeline[i].Every, given.Timeline[i].Times = 30*time.Second, 60
	}
	given.Duration = time.Hour
	stamps := where(play(t, given).decisions, func(d decision) bool { return d.GetUpdateClaim().GetPodEventMs() != 0 })
	within(t, "writes for half an hour of 120 events", len(stamps), 24, 33)
}

func TestConsolidateAfterCountsFromTheLastPodEventAfterALostLog(t *testing.T) {
	lose := scenario.Step{At: 100 * time.Minute, Restart: &scenario.Restart{LoseLog: true, DownFor: 5 * time.Minute}}
	t.Run("an event that was not written", func(t *testing.T) {
		r := play(t, smallPods(t, scaleWeb(time.Hour, 2), scaleWeb(time.Hour+7*time.Second, 0), lose))
		within(t, "the removal", only(t, "removals", decided[*pb.Decision_DeleteClaim](r)).at, 2*time.Hour+7*time.Second, 2*time.Hour+2*time.Minute)
	})
	for name, c := range map[string]struct {
		scaled, consolidatable time.Duration
	}{
		"pods that are only listed":       {time.Hour, 2 * time.Hour},
		"a pod that came in the meantime": {102 * time.Minute, 162 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := play(t, smallPods(t, scaleWeb(c.scaled, 2), lose))
			since := meta.FindStatusCondition(only(t, "claims", r.Cluster.Claims.List()).Status.Conditions, model.ConditionConsolidatable).LastTransitionTime
			within(t, "Consolidatable since", since.Sub(r.given.Start), c.consolidatable, c.consolidatable+2*time.Minute)
		})
	}
}

func TestAClaimWithoutAPoolIsLaunchedAndLeftAlone(t *testing.T) {
	claim := func(name string, requirements ...api.Requirement) *api.NodeClaim {
		c := &api.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
		c.Spec.NodeClassRef = api.NodeClassReference{Group: api.AWSGroup, Kind: api.KindEC2NodeClass, Name: "default"}
		c.Spec.Requirements, c.Spec.Resources.Requests = requirements, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3")}
		return c
	}
	in := func(key, value string) api.Requirement {
		return api.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	}
	given := load(t, "lifecycle/one-node")
	objectOf[*appsv1.Deployment](t, given).Spec.Replicas = new(int32(0))
	given.Timeline = []scenario.Step{
		{At: time.Minute, Apply: scenario.Objects(
			claim("in-b", in(model.LabelZone, "b"), in("team", "red")), claim("in-c", in(model.LabelZone, "c"), in("team", "red")),
			claim("nowhere", in(model.LabelInstanceType, "s3")))},
		{At: 10 * time.Minute, NewImage: true},
		{At: 20 * time.Minute, Restart: &scenario.Restart{LoseLog: true}},
		{At: 100 * time.Minute, Delete: "nodeclaim/in-c"},
	}
	r := play(t, given)
	var launches []string
	for _, instance := range r.Launches {
		launches = append(launches, instance.Offering.InstanceType+"/"+instance.Offering.Zone)
	}
	slices.Sort(launches)
	equal(t, "launches", launches, "[s4/b s4/c]")
	equal(t, "removals by karp", only(t, "removals", decided[*pb.Decision_DeleteClaim](r)).GetDeleteClaim().Claim, "nowhere")
	within(t, "the end of the deleted claim's instance", only(t, "terminations", r.Terminations).Stopped, 100*time.Minute, 101*time.Minute)
	labels := only(t, "nodes", r.Cluster.Nodes.List()).Labels
	_, pooled := labels[model.LabelPool]
	equal(t, "labels", fmt.Sprint(pooled, " ", labels["team"], " ", labels[model.LabelNodeClass], " ", labels[model.LabelInitialized]), "false red default true")
}

func TestTaggingIsTriedAgainAcrossARestartAndThenRecorded(t *testing.T) {
	given := load(t, "lifecycle/one-node")
	given.Timeline = []scenario.Step{{At: 10 * time.Minute, Restart: &scenario.Restart{LoseLog: true}}, {At: time.Hour, Restart: &scenario.Restart{}}}
	var s *sim.Simulation
	refused, served := 0, 0
	s = must(sim.New(t.Context(), given, sim.Options{Hooks: sim.Hooks{Call: func(call apiserver.Call) sim.Fault {
		switch {
		case call.Method != "TagInstance":
		case s.Clock.Elapsed() < 12*time.Minute:
			refused++
			return sim.Refuse
		default:
			served++
		}
		return sim.NoFault
	}}}))(t)
	tagged := func() string {
		annotations := only(t, "claims", s.Cluster.Claims.List()).Annotations
		return annotations["karpenter.k8s.aws/tagged"] + annotations["compatibility.karpenter.k8s.aws/cluster-name-tagged"]
	}
	s.RunUntil(12 * time.Minute)
	equal(t, "the annotations while tagging fails", tagged(), "")
	s.RunUntil(given.Duration)
	equal(t, "the annotations", tagged(), "truetrue")
	within(t, "refused tries", refused, 8, 16)
	equal(t, "tries that were served", served, "1")
	must(s.Finish())(t)
}
