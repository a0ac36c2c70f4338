package cases

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

const impaired = pb.RemovalReason_REMOVAL_REASON_IMPAIRED

// shielded gives one node that nothing voluntary may touch, whose pod a PodDisruptionBudget never lets go.
func shielded(t *testing.T, steps ...scenario.Step) *scenario.Scenario {
	t.Helper()
	given := load(t, "lifecycle/empty-then-log-lost")
	given.Duration, given.Timeline = 40*time.Minute, steps
	objectOf[*policyv1.PodDisruptionBudget](t, given).Spec.MaxUnavailable = new(intstr.FromInt32(0))
	objectOf[*api.NodePool](t, given).Spec.Disruption.Budgets[0].Nodes = "0"
	return given
}

func found(at time.Duration, what scenario.Notice, length time.Duration) scenario.Step {
	return scenario.Step{At: at, Interrupt: &scenario.Interruption{Nodes: scenario.Nodes{First: 1}, Notice: what, For: length}}
}

func TestAnInstanceThatFailsItsChecksGoesWhateverProtectsIt(t *testing.T) {
	for notice, check := range map[scenario.Notice]string{scenario.InstanceImpaired: "instance status check", scenario.SystemImpaired: "system status check"} {
		t.Run(check, func(t *testing.T) {
			given := shielded(t, found(10*time.Minute, notice, 0))
			objectOf[*appsv1.Deployment](t, given).Spec.Template.Annotations = map[string]string{api.AnnotationDoNotDisrupt: "true"}
			r := play(t, given)
			removal := only(t, "removals", r.removals(impaired))
			within(t, "the removal", removal.at, 12*time.Minute, 13*time.Minute+time.Second)
			within(t, "the instance's end", only(t, "terminations", r.Terminations).Stopped, removal.at, removal.at+15*time.Second)
			equal(t, "running pods", r.running(), "1")
			mentions(t, "the reason", describe.Reasons(removal.Reasons), check+" has failed for 2m")
			mentions(t, "the Event", r.said("InstanceUnhealthy"), "has failed its "+check)
			mentions(t, "the Event", r.said("TerminatingOnInterruption"), "fails a status check")
		})
	}
}

func TestAnInstanceThatRecoversWithinTwoMinutesStays(t *testing.T) {
	r := play(t, shielded(t, found(10*time.Minute, scenario.InstanceImpaired, 119*time.Second)))
	equal(t, "removals", len(decided[*pb.Decision_DeleteClaim](r)), "0")
	equal(t, "Events", r.said("InstanceUnhealthy"), "")
}

func TestAScheduledRetirementDrainsAtOnceAndHonoursPodBudgets(t *testing.T) {
	r := play(t, shielded(t, found(10*time.Minute, scenario.Retirement, 0), scenario.Step{At: 30 * time.Minute, Delete: "poddisruptionbudget/web"}))
	within(t, "the removal", only(t, "removals", r.removals(pb.RemovalReason_REMOVAL_REASON_INTERRUPTED)).at, 10*time.Minute, 11*time.Minute+time.Second)
	within(t, "the eviction", only(t, "evictions", r.Evictions).At, 30*time.Minute, 35*time.Minute)
	equal(t, "Events, on the claim and the node", len(where(r.Events, func(e sim.Event) bool { return e.Reason == "InstanceUnhealthy" })), "2")
}

func TestAFailedCheckEndsADrainThatWasStuck(t *testing.T) {
	r := play(t, shielded(t, found(5*time.Minute, scenario.Retirement, 0), found(20*time.Minute, scenario.SystemImpaired, 0)))
	within(t, "the instance's end", only(t, "terminations", r.Terminations).Stopped, 22*time.Minute, 24*time.Minute)
}

func TestADeadlineOnAClaimOutlivesTheLog(t *testing.T) {
	given := shielded(t, scenario.Step{At: 10 * time.Minute, DeleteClaims: &scenario.Nodes{}}, scenario.Step{At: 12 * time.Minute, Restart: &scenario.Restart{LoseLog: true}})
	r := begin(t, given)
	r.sim.RunUntil(11 * time.Minute)
	r.editClaims(func(claim *api.NodeClaim) {
		claim.Annotations[api.AnnotationTerminationTimestamp] = given.Start.Add(20 * time.Minute).Format(time.RFC3339)
	})
	within(t, "the instance's end", only(t, "terminations", r.finish().Terminations).Stopped, 19*time.Minute, 21*time.Minute)
}
