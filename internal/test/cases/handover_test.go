package cases

import (
	"maps"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

func (r *run) editClaims(change func(*api.NodeClaim)) {
	for _, claim := range r.sim.Cluster.Claims.List() {
		r.sim.Cluster.Claims.Edit(apiserver.KeyOf(claim), func(claim *api.NodeClaim) {
			claim.Annotations = maps.Clone(claim.Annotations)
			change(claim)
		})
	}
}

// handOver makes all that karp has done so far look like Karpenter's work, and starts a karp that has no log.
func (r *run) handOver() {
	r.sim.Do(&scenario.Step{Restart: &scenario.Restart{LoseLog: true, DownFor: 5 * time.Second}})
	r.editClaims(func(claim *api.NodeClaim) {
		maps.DeleteFunc(claim.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, api.AnnotationPrefix) })
		maps.Copy(claim.Annotations, map[string]string{
			api.AnnotationPoolHash: "111", api.AnnotationPoolHashVersion: "v3", api.AnnotationClassHash: "222", api.AnnotationClassHashVersion: "v4",
		})
	})
	r.decisions = nil
}

// rolling gives three nodes, whose pool or class is edited after ten minutes.
func rolling(t *testing.T, reason string) *scenario.Scenario {
	t.Helper()
	given := load(t, "lifecycle/drift-under-budget")
	given.World.Boot, given.World.BootJitter = 3*time.Minute, 0
	given.Timeline[0].Scale.Replicas = new(int32(3))
	objectOf[*api.NodePool](t, given).Spec.Disruption.ConsolidateAfter = "0s"
	pool, class := objectOf[*api.NodePool](t, given).DeepCopy(), objectOf[*api.EC2NodeClass](t, given).DeepCopy()
	pool.Spec.Template.Metadata.Labels, class.Spec.Tags = map[string]string{"version": "2"}, map[string]string{"version": "2"}
	if given.Timeline[1] = applyAt(10*time.Minute, pool); reason == "NodeClassDrift" {
		given.Timeline[1] = applyAt(10*time.Minute, class)
	}
	return given
}

func TestAHandoverCarriesOnARollAndUsesItsReplacement(t *testing.T) {
	for _, reason := range []string{"NodePoolDrifted", "NodeClassDrift"} {
		t.Run(reason, func(t *testing.T) {
			r := begin(t, rolling(t, reason))
			r.sim.RunUntil(11 * time.Minute)
			equal(t, "claims, one of them a replacement that is starting", len(r.sim.Cluster.Claims.List()), "4")
			r.handOver()
			r.sim.RunUntil(12 * time.Minute)
			// A second loss of the log finds the marks that karp itself has left.
			r.sim.Do(&scenario.Step{Restart: &scenario.Restart{LoseLog: true}})
			r.finish()

			equal(t, "drifted nodes removed", len(r.removals(pb.RemovalReason_REMOVAL_REASON_DRIFTED)), "3")
			equal(t, "launches, nodes left and pending pods", []int{len(r.Launches), len(r.left()), len(r.Pending)}, "[6 3 0]")
			mentions(t, "the move", describe.Reasons(first(t, "moves", decided[*pb.Decision_StartMove](r)).Reasons), "Karpenter had marked it as drifted ("+reason)
			first(t, "waits for the replacement", because(decided[*pb.Decision_Keep](r), pb.Reason_CODE_INHERITED_LAUNCH))
		})
	}
}

// Karpenter finds a claim drifted if it has a hash of Karpenter's version that is not the pool's or the class's.
func TestAnInheritedRollThatIsHeldUpCanBeHandedBack(t *testing.T) {
	for reason, want := range map[string]string{"NodePoolDrifted": "[v3 karp-1]", "NodeClassDrift": "[karp-1 v4]"} {
		t.Run(reason, func(t *testing.T) {
			given := rolling(t, reason)
			r := begin(t, given)
			r.sim.RunUntil(11 * time.Minute)
			r.handOver()
			// The edit of the template must not take the place of the mark's reason.
			frozen := r.sim.Cluster.Pools.List()[0].DeepCopy()
			frozen.Spec.Disruption.Budgets[0].Nodes = "0"
			r.sim.Do(&scenario.Step{Apply: scenario.Objects(frozen)})
			r.sim.RunUntil(12 * time.Minute)
			frozen = frozen.DeepCopy()
			frozen.Spec.Template.Spec.ExpireAfter = "100h"
			r.sim.Do(&scenario.Step{Apply: scenario.Objects(frozen)})
			r.finish()

			old := where(r.Cluster.Claims.List(), func(claim *api.NodeClaim) bool { return claim.CreationTimestamp.Sub(given.Start) < 10*time.Minute })
			equal(t, "old claims", len(old), "3")
			for _, claim := range old {
				marked, annotations := meta.FindStatusCondition(claim.Status.Conditions, model.ConditionDrifted), claim.Annotations
				if marked == nil || marked.Reason != reason || annotations[api.AnnotationPoolHash] != "111" && annotations[api.AnnotationClassHash] != "222" {
					t.Errorf("claim %s is marked %v, and has %v", claim.Name, marked, annotations)
				}
				equal(t, "hash versions", []string{annotations[api.AnnotationPoolHashVersion], annotations[api.AnnotationClassHashVersion]}, want)
				equal(t, "the node is tainted for removal", apiserver.HasTaint(r.Cluster.Nodes.Named(claim.Status.NodeName), model.TaintDisrupted), "false")
			}
		})
	}
}

func TestAHandoverWithoutARollReplacesNothing(t *testing.T) {
	given := rolling(t, "")
	given.Timeline = given.Timeline[:1]
	r := begin(t, given)
	r.sim.RunUntil(11 * time.Minute)
	r.handOver()
	equal(t, "launches and terminations", []int{len(r.finish().Launches), len(r.Terminations)}, "[3 0]")
}

func TestAClaimThatKarpenterHadNotLaunchedGetsItsPods(t *testing.T) {
	given := load(t, "lifecycle/one-node")
	web := objectOf[*appsv1.Deployment](t, given)
	web.Spec.Replicas, web.Spec.Template.Spec.NodeSelector = new(int32(0)), map[string]string{model.LabelZone: "b"}
	pool := objectOf[*api.NodePool](t, given)
	claim := &api.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "theirs", Labels: map[string]string{model.LabelPool: pool.Name}}}
	claim.Spec.NodeClassRef = pool.Spec.Template.Spec.NodeClassRef
	claim.Spec.Requirements = []api.Requirement{{Key: model.LabelZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"b"}}}
	claim.Spec.Resources.Requests = web.Spec.Template.Spec.Containers[0].Resources.Requests
	scaled := web.DeepCopy()
	scaled.Spec.Replicas = new(int32(1))
	given.Timeline = []scenario.Step{
		{At: time.Minute, Restart: &scenario.Restart{LoseLog: true, DownFor: time.Minute}},
		{At: 70 * time.Second, Apply: scenario.Objects(scaled)},
		{At: 80 * time.Second, Apply: scenario.Objects(claim)},
	}
	r := play(t, given)
	equal(t, "claims that karp made, launches and pending pods", []int{len(decided[*pb.Decision_CreateClaim](r)), len(r.Launches), len(r.Pending)}, "[0 1 0]")
}
