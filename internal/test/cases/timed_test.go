package cases

import (
	"fmt"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func TestATypeThatIsSmallerThanListedIsTriedOnce(t *testing.T) {
	r := play(t, load(t, "timed/smaller-than-listed"))
	equal(t, "launched, left and running", fmt.Sprint(r.launched(), r.left(), r.running()), "[s2 s4] [s4] 1")
	mentions(t, "the Event", r.said("SmallerThanListed"), "s2", "7Gi", "8Gi")
}

func TestAFullNodeIsNotSwappedForItsTwin(t *testing.T) {
	r := play(t, load(t, "timed/twin-swap"))
	equal(t, "launched, left and evicted", fmt.Sprint(r.launched(), r.left(), r.evicted()), "[s8] [s8] []")
	// Each try taints the node, so they must thin out.
	within(t, "moves tried in a day", len(decided[*pb.Decision_StartMove](r)), 1, 30)
}

func TestAnExpiredNodeWithAStuckPodGetsOneReplacement(t *testing.T) {
	r := play(t, load(t, "timed/expired-with-pdb"))
	equal(t, "launched, evicted and running", fmt.Sprint(r.launched(), r.evicted(), r.running()), "[s2 s2] [web web web] 4")
	mentions(t, "the Event", r.said("FailedDraining"), "PodDisruptionBudget default/singleton")
}

func TestTheGracePeriodOutlastsAPodBudget(t *testing.T) {
	r := play(t, load(t, "timed/grace-period"))
	expiry := only(t, "expiries", r.removals(pb.RemovalReason_REMOVAL_REASON_EXPIRED)).at
	within(t, "expiry", expiry, 168*time.Hour, 168*time.Hour+5*time.Second)
	deletion := only(t, "evictions", r.Evictions)
	equal(t, "the pod's deletion after expiry, and forced", fmt.Sprint((deletion.At-expiry).Round(time.Second), deletion.Forced), "3h59m30s true")
	within(t, "termination after expiry", first(t, "terminations", decided[*pb.Decision_Terminate](r)).at-expiry, deletion.At-expiry, 4*time.Hour+time.Minute)
	mentions(t, "the explanation", r.whyItWaits(pb.Reason_CODE_GRACE_PERIOD), "default/db", "terminationGracePeriod of 4h", "the pool now says 1h")
	equal(t, "launches and running pods", []int{len(r.Launches), r.running()}, "[2 1]")
}

func TestAClaimOlderThanThePoolsGracePeriodHasNone(t *testing.T) {
	r := play(t, load(t, "timed/grace-period-added"))
	equal(t, "launched, left and evicted", fmt.Sprint(r.launched(), r.left(), r.evicted()), "[s2] [s2] []")
	mentions(t, "the explanation", r.whyItWaits(pb.Reason_CODE_GRACE_PERIOD), "default/db", "no terminationGracePeriod", "the pool now says 4h")
}

// allowance returns how many nodes may go as Empty, Drifted and Underutilized at a time.
func (r *run) allowance(at time.Duration) []int {
	r.sim.RunUntil(at)
	handle, _ := r.sim.State()
	ledger := budget.NewLedger(state.Open(handle), r.given.Start.Add(at).UnixMilli())
	var allowed []int
	for _, why := range []pb.RemovalReason{
		pb.RemovalReason_REMOVAL_REASON_EMPTY, pb.RemovalReason_REMOVAL_REASON_DRIFTED, pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED,
	} {
		allowed = append(allowed, min(ledger.Allowed("default", why), r.sim.Cluster.Nodes.Len()))
	}
	return allowed
}

func TestBudgetsApplyByReasonAndSchedule(t *testing.T) {
	const noon, fourAtNight = 3 * time.Hour, 19 * time.Hour
	for name, atNight := range map[string]string{"timed/budgets": "[2 2 2]", "timed/budgets-gap": "[10 10 10]"} {
		r := begin(t, load(t, name))
		equal(t, name+" at 12:00", r.allowance(noon), "[1 1 0]")
		equal(t, name+" at 04:00", r.allowance(fourAtNight), atNight)
		r.finish()
	}
	mentions(t, "lint", files("timed/budgets-gap-pool").lint(t), "warning", "budgets", "03:00")
}

func TestACrashDuringALaunchGivesOneInstance(t *testing.T) {
	for name, restart := range map[string]scenario.Restart{
		"log kept":    {AfterLaunch: true},
		"log lost":    {AfterLaunch: true, LoseLog: true},
		"long outage": {AfterLaunch: true, LoseLog: true, DownFor: 20 * time.Minute},
	} {
		for _, listingDelay := range []time.Duration{0, 3 * time.Minute} {
			t.Run(fmt.Sprint(name, ", listed after ", listingDelay), func(t *testing.T) {
				given := load(t, "timed/crash-in-launch")
				given.Timeline[0].Restart, given.World.Cloud.ListingDelay = &restart, listingDelay
				r := play(t, given)
				original := only(t, "claims made", decided[*pb.Decision_CreateClaim](r)).GetCreateClaim().Claim.Name
				equal(t, "the instance's claim", only(t, "launches", r.Launches).Claim, original)
				equal(t, "running pods", r.running(), "1")
			})
		}
	}
}

func TestNodesThatNeverJoinStayWithinTheLimit(t *testing.T) {
	for _, guard := range []string{"true", "false"} {
		t.Run("guard "+guard, func(t *testing.T) {
			given := load(t, "timed/never-joins")
			given.Settings = scenario.Settings{"guard": guard}
			r := play(t, given)
			equal(t, "most instances at once", r.mostInstances(), "3")
			for _, instance := range where(r.Launches, func(i *sim.Instance) bool { return i.Launched < given.Duration-16*time.Minute }) {
				within(t, "an instance's life", instance.Stopped-instance.Launched, 15*time.Minute, 16*time.Minute)
			}
			equal(t, "NodeRegistrationHealthy", r.poolCondition(model.ConditionRegistrationHealthy).Status, "False")
		})
	}
}

func TestANodeThatNeverInitializesIsReplaced(t *testing.T) {
	r := play(t, load(t, "timed/never-initializes"))
	equal(t, "launches, nodes and running pods", []int{len(r.Launches), r.Cluster.Nodes.Len(), r.running()}, "[2 1 1]")
	mentions(t, "the Event", r.said("Terminating"), "example.com/starting")
}

func TestTheLighterPoolTakesOverAtASpotQuota(t *testing.T) {
	r := play(t, load(t, "timed/spot-quota"))
	onDemand := where(r.Launches, func(instance *sim.Instance) bool { return instance.Pool == "on-demand" })
	within(t, "from the first refusal to on-demand", first(t, "on-demand launches", onDemand).Launched-first(t, "refusals", r.shortages), 0, time.Minute)
	equal(t, "running pods", r.running(), "1000")
	// 500 CPUs at $0.015 and 500 at $0.05.
	equal(t, "price", r.PriceMicros(), "32500000")
}

func TestATemporaryTaintDoesNotMultiplyLaunches(t *testing.T) {
	declared := play(t, load(t, "timed/declared-taint"))
	equal(t, "declared: launched and running", fmt.Sprint(declared.launched(), declared.running()), "[g8] 1")

	foreign := play(t, load(t, "timed/foreign-taint"))
	within(t, "undeclared: launches", len(foreign.Launches), 1, 2)
	equal(t, "undeclared: left and running", fmt.Sprint(foreign.left(), foreign.running()), "[g8] 1")
	mentions(t, "the Event", foreign.said("ConfigurationWarning"), "example.com/driver", "startupTaints")
}

func TestASpotWaveIsPlannedAheadOfTheReclaim(t *testing.T) {
	const wave = 10 * time.Minute
	r := play(t, load(t, "timed/spot-wave"))
	equal(t, "interrupted nodes", len(r.removals(pb.RemovalReason_REMOVAL_REASON_INTERRUPTED)), "20")
	claims := where(decided[*pb.Decision_CreateClaim](r), func(d decision) bool { return d.at >= wave && d.at <= wave+time.Minute })
	within(t, "the first claim", first(t, "claims within a minute", claims).at-wave, 0, 15*time.Second)
	planned := 0
	for _, claim := range claims {
		planned += len(claim.GetCreateClaim().Pods)
	}
	equal(t, "pods planned within a minute, and running at the end", []int{planned, r.running()}, "[2100 2100]")
}
