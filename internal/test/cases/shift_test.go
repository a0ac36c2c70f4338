package cases

import (
	"fmt"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

const (
	followsShifts = "\nsettings: {enable-zonal-shift: true, StaticCapacity: true, NodeRepair: true}" + plainCatalog
	shiftPoll     = 45 * time.Second
)

// shiftingPool puts its first node in zone a.
func shiftingPool() poolText {
	return poolText{name: "default", capacityTypes: "on-demand", spec: wholeBudget}
}

func TestNoInstanceOfAShiftedZoneIsTerminated(t *testing.T) {
	for name, steps := range map[string]string{
		"until it is ended": "\n  - {at: 5m, zonalShift: {zone: a}}\n  - {at: 30m, endZonalShift: a}",
		"until it expires":  "\n  - {at: 5m, zonalShift: {zone: a, for: 25m, automatic: true}}",
	} {
		t.Run(name, func(t *testing.T) {
			r := play(t, compose(t, "duration: 40m\ntimeline:\n  - {at: 10m, deleteClaims: {}}"+steps+followsShifts, shiftingPool().String(), app("web", 1, "1").String()))
			old, replacement := r.replacedOnceAnyhow()
			equal(t, "zones", old+replacement, "ab")
			within(t, "the first call to terminate", first(t, "terminations", decided[*pb.Decision_Terminate](r)).at, 30*time.Minute, 30*time.Minute+shiftPoll)
			mentions(t, "the wait", r.whyItWaits(pb.Reason_CODE_ZONE_SHIFTED), "shifted away from zone a")
			equal(t, "warnings that it began and ended", []int{
				len(because(decided[*pb.Decision_Warn](r), pb.Reason_CODE_ZONE_SHIFTED)), len(because(decided[*pb.Decision_Warn](r), pb.Reason_CODE_ZONE_SHIFT_ENDED)),
			}, "[1 1]")
			equal(t, "the condition", r.poolCondition(model.ConditionZonalShiftActive).Status, "False")
		})
	}
}

// replacedOnceAnyhow returns the zones of a node and of the one that took its pods.
func (r *run) replacedOnceAnyhow() (old, replacement string) {
	r.t.Helper()
	if len(r.Launches) != 2 || len(r.left()) != 1 || len(r.Pending) > 0 {
		r.t.Fatalf("launched %v, left %v, with %d pods pending; want one replacement", r.launched(), r.left(), len(r.Pending))
	}
	return r.Launches[0].Offering.Zone, r.Launches[1].Offering.Zone
}

func TestAPoolThatCannotUseAShiftedZoneIsNotWarned(t *testing.T) {
	pool := shiftingPool()
	pool.requirements = "{key: topology.kubernetes.io/zone, operator: In, values: [b]}"
	r := play(t, compose(t, "duration: 10m\ntimeline:\n  - {at: 5m, zonalShift: {zone: a}}"+followsShifts, pool.String()))
	equal(t, "warnings", len(decided[*pb.Decision_Warn](r)), "0")
	equal(t, "the condition", r.poolCondition(model.ConditionZonalShiftActive).Status, "False")
}

func TestNothingIsDrainedByChoiceFromAShiftedZone(t *testing.T) {
	graceful := shiftingPool()
	graceful.annotations = `karp.sh/graceful-expiry: "true"`
	for name, c := range map[string]struct {
		pool        poolText
		step        string
		expireAfter api.Duration
	}{
		"empty":         {shiftingPool(), "\n  - {at: 10m, scale: {object: deployment/web, replicas: 0}}", "Never"},
		"underutilized": {shiftingPool(), "\n  - {at: 10m, scale: {object: deployment/web, replicas: 1}}", "Never"},
		"drifted":       {shiftingPool(), shiftingPool().driftsAt("10m"), ""},
		"expired":       {graceful, "", "50m"},
	} {
		t.Run(name, func(t *testing.T) {
			c.pool.requirements += ofTypes("s2, s16")
			given := compose(t, "duration: 70m\ntimeline:\n  - {at: 5m, zonalShift: {zone: a, for: 55m, cordon: false}}"+c.step+followsShifts, c.pool.String(), app("web", 10, "1500m").String())
			if c.expireAfter != "" {
				objectOf[*api.NodePool](t, given).Spec.Template.Spec.ExpireAfter = c.expireAfter
			}
			r := begin(t, given)
			r.sim.RunUntil(59 * time.Minute)
			equal(t, "claims, moves and steered nodes", []int{r.claimsMade(), len(decided[*pb.Decision_StartMove](r)), len(because(decided[*pb.Decision_UpdateNode](r), pb.Reason_CODE_SURPLUS))}, "[1 0 0]")
			first(t, "reasons to stay", because(decided[*pb.Decision_Keep](r), pb.Reason_CODE_ZONE_SHIFTED))
			within(t, "the move", first(t, "moves", decided[*pb.Decision_StartMove](r.finish())).at, time.Hour, time.Hour+shiftPoll)
		})
	}
}

func TestAShiftCallsOffAMove(t *testing.T) {
	for name, zone := range map[string]string{"out of the zone": "a", "into the zone": "b"} {
		t.Run(name, func(t *testing.T) {
			from, to := shiftingPool(), shiftingPool()
			to.requirements = "{key: topology.kubernetes.io/zone, operator: In, values: [b]}"
			r := play(t, compose(t, "duration: 30m\nworld: {boot: 3m}\ntimeline:"+to.driftsAt("10m")+"\n  - {at: 11m, zonalShift: {zone: "+zone+", cordon: false}}"+followsShifts,
				from.String(), app("web", 1, "1").String()))
			ended := only(t, "moves called off", because(decided[*pb.Decision_EndMove](r), pb.Reason_CODE_ZONE_SHIFTED))
			within(t, "when", ended.at, 11*time.Minute, 11*time.Minute+shiftPoll)
			equal(t, "moves and evictions", []int{len(decided[*pb.Decision_StartMove](r)), len(r.Evictions)}, "[1 0]")
		})
	}
}

func TestAShiftPausesADrainThatKarpChose(t *testing.T) {
	pool := shiftingPool()
	r := play(t, compose(t, "duration: 42m\nworld: {pods: [{name: web, readyAfter: 3m}]}\ntimeline:"+pool.driftsAt("10m")+"\n  - {at: 12m, zonalShift: {zone: a, for: 28m}}"+followsShifts,
		pool.String(), app("web", 2, "500m").String(), podBudget("web", "maxUnavailable: 1")))
	equal(t, "evictions and terminations", []int{len(r.Evictions), len(r.Terminations)}, "[2 1]")
	within(t, "the first eviction", r.Evictions[0].At, 10*time.Minute, 12*time.Minute)
	within(t, "the second", r.Evictions[1].At, 40*time.Minute, 40*time.Minute+shiftPoll)
}

func TestAShiftAloneDriftsNothingAndBlamesNoType(t *testing.T) {
	r := play(t, compose(t, `duration: 3h
timeline:
  - {at: 3m, zonalShift: {zone: a, for: 2h}}
  - {at: 4m, notReady: {zone: a, for: 2h10m}}`+followsShifts, poolText{name: "default", capacityTypes: "on-demand", spec: "disruption: {consolidateAfter: Never}"}.String(),
		appInZone("web", "a", 1, "1").String()))
	equal(t, "claims deleted and guard actions", []int{len(decided[*pb.Decision_DeleteClaim](r)), len(r.measures())}, "[0 0]")
	for _, d := range decided[*pb.Decision_UpdateClaim](r) {
		for _, condition := range d.GetUpdateClaim().Conditions {
			equal(t, "a condition is Drifted", condition.Type == model.ConditionDrifted, "false")
		}
	}
}

func TestANodeThatStaysSickAfterAShiftIsRepaired(t *testing.T) {
	r := play(t, compose(t, "duration: 2h\ntimeline:\n  - {at: 5m, zonalShift: {zone: a, for: 55m}}\n  - {at: 6m, notReady: {zone: a}}"+followsShifts, fixedPool(3, "").String()))
	within(t, "the repair", only(t, "repairs", r.removals(pb.RemovalReason_REMOVAL_REASON_UNHEALTHY)).at, 90*time.Minute, 91*time.Minute)
}

// Each shift cordons a young node before karp has heard of it. Two such strikes would bar the type.
func TestTheCordonsOfShiftsAreNoEvidence(t *testing.T) {
	r := play(t, compose(t, `duration: 30m
timeline:
  - {at: 3m10s, zonalShift: {zone: a}}
  - {at: 5m, scale: {object: deployment/web, replicas: 2}}
  - {at: 8m10s, zonalShift: {zone: b}}
  - {at: 10m, scale: {object: deployment/web, replicas: 3}}`+followsShifts, shiftingPool().String(), app("web", 1, "1500m").String()))
	equal(t, "guard actions and nodes", fmt.Sprint(r.measures(), r.leftBy(launchZone)), "[] map[a:1 b:1 c:1]")
}

func TestAStrayOfAShiftedZoneWaits(t *testing.T) {
	r := begin(t, compose(t, "duration: 40m\ntimeline:\n  - {at: 5m, zonalShift: {zone: a, for: 25m}}"+followsShifts, shiftingPool().String(), app("web", 1, "1").String()))
	r.sim.RunUntil(10 * time.Minute)
	r.sim.Do(&scenario.Step{Restart: &scenario.Restart{LoseLog: true, DownFor: time.Minute}})
	r.editClaims(func(claim *api.NodeClaim) { claim.Finalizers = nil })
	r.sim.Cluster.Claims.Delete(apiserver.KeyOf(only(t, "claims", r.sim.Cluster.Claims.List())))
	within(t, "the first call to terminate", first(t, "terminations", decided[*pb.Decision_Terminate](r.finish())).at, 30*time.Minute, 33*time.Minute)
}

func TestAStaticPoolScalesAroundAShiftedZone(t *testing.T) {
	r := begin(t, compose(t, `duration: 30m
timeline:
  - {at: 5m, zonalShift: {zone: c}}
  - {at: 10m, scale: {object: nodepool/fixed, replicas: 7}}
  - {at: 20m, scale: {object: nodepool/fixed, replicas: 2}}`+followsShifts, fixedPool(3, "").String(), appInZone("web", "a", 1, "1").String()))
	zones := map[string]int{}
	for _, instance := range r.finish().Launches {
		zones[instance.Offering.Zone]++
	}
	equal(t, "launches and nodes left", fmt.Sprint(zones, r.leftBy(launchZone)), "map[a:3 b:3 c:1] map[a:1 c:1]")
}

func TestRoomInAShiftedZoneMakesNoOtherNodeSurplus(t *testing.T) {
	pool := shiftingPool()
	pool.requirements = ofTypes("s4")
	// The first node is in zone a, and is left with nothing but room.
	r := play(t, compose(t, "duration: 40m\ntimeline:"+scaleAt("3m", "web", 2)+"\n  - {at: 10m, zonalShift: {zone: a, cordon: false}}"+scaleAt("12m", "batch", 0)+followsShifts,
		pool.String(), app("batch", 1, "4").String(), app("web", 0, "1500m").String()))
	equal(t, "zones", r.leftBy(launchZone), "map[a:1 b:1]")
	equal(t, "nodes steered away from", len(because(decided[*pb.Decision_UpdateNode](r), pb.Reason_CODE_SURPLUS)), "0")
}
