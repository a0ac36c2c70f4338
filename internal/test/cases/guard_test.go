package cases

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func unguarded(given *scenario.Scenario) *scenario.Scenario {
	given.Settings = scenario.Settings{"guard": "false"}
	return given
}

func (r *run) lastBound() time.Duration {
	return slices.MaxFunc(r.Waits, func(a, b sim.Wait) int { return int(a.Bound - b.Bound) }).Bound
}

func (r *run) measures() (kinds []pb.Measure_Kind) {
	for _, d := range decided[*pb.Decision_TakeMeasure](r) {
		kinds = append(kinds, d.GetTakeMeasure().Kind)
	}
	return kinds
}

func TestASoldOutZoneBuysNothingUselessAndBlamesNoWorkload(t *testing.T) {
	withSeeds(t, "testdata/harm/zone-shortage.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		within(t, "the last pod is bound", r.lastBound(), 2*time.Hour, 2*time.Hour+10*time.Minute)
		within(t, "launches", len(r.Launches), 9, 25)
		equal(t, "launches while the zone is known to be sold out", len(where(r.Launches, func(i *sim.Instance) bool {
			return i.Launched > 21*time.Minute && i.Launched < 2*time.Hour && !slices.Contains(r.replacements(), i)
		})), "0")
		equal(t, "the guard's measures, and pending pods", fmt.Sprint(r.measures(), len(r.Pending)), "[] 0")
		longest := slices.MaxFunc(r.Waits, func(a, b sim.Wait) int { return int(a.Bound - a.Since - b.Bound + b.Since) })
		mentions(t, "the explanation", r.explained("pod", longest.Pod.Name, time.Hour), "zone us-east-1a is sold out")
	})
}

func TestTheNodesOfARevertedEditBarNoType(t *testing.T) {
	withSeeds(t, "testdata/harm/bad-config-reverted.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		within(t, "the bill", r.SpentMicros(), 1, play(t, unguarded(given)).SpentMicros()*11/10)
		equal(t, "the guard's measures", r.measures(), "[]")
	})
}

func TestPodsRunSoonAfterAPoolIsMendedWheneverThatIs(t *testing.T) {
	for minutes := 196; minutes <= 220; minutes += 3 {
		given, mended := load(t, "harm/bad-config-3h"), time.Duration(minutes)*time.Minute
		given.Duration, given.Timeline[0].At = 5*time.Hour, mended
		r := play(t, given)
		within(t, "the last pod is bound", r.lastBound(), mended, mended+8*time.Minute)
		equal(t, "a back-off was taken", slices.Contains(r.measures(), pb.Measure_KIND_BACK_OFF), "true")
		within(t, "bars lifted, since no type does better", len(because(decided[*pb.Decision_LiftMeasure](r), pb.Reason_CODE_FAILS_EVERYWHERE)), 1, 3)
	}
}

func TestJobsThatFailOnEveryTypeNeitherWaitNorCostMore(t *testing.T) {
	withSeeds(t, "testdata/harm/ci-red-hour.yaml", func(t *testing.T, given *scenario.Scenario) {
		r := play(t, given)
		within(t, "the longest wait", r.LongestWait(), 0, 2*time.Minute)
		equal(t, "types", slices.Compact(r.launched()), "[c6a.xlarge]")
		within(t, "the bill", r.SpentMicros(), 1, play(t, unguarded(given)).SpentMicros()*115/100)
	})
}

const twoLikeTypes = `
catalog:
  - {name: cheap, onDemandUSD: 0.10, zones: [a], allocatable: {cpu: 2, memory: 8Gi}}
  - {name: like, onDemandUSD: 0.12, zones: [a], allocatable: {cpu: 2, memory: 8Gi}}
  - {name: dear, onDemandUSD: 0.50, zones: [a], allocatable: {cpu: 2, memory: 8Gi}}`

func TestFailuresSideBySideCountOnce(t *testing.T) {
	r := play(t, compose(t, "duration: 1h\nworld: {nodes: [{instanceType: cheap, neverJoins: true}]}"+twoLikeTypes,
		poolText{name: "default", capacityTypes: "on-demand"}.String(), app("web", 3, "2").String()))
	equal(t, "launches", r.launched(), "[cheap cheap cheap cheap cheap cheap like like like]")
}

func TestABarNeverForcesADearType(t *testing.T) {
	r := play(t, compose(t, "duration: 3h\nworld: {nodes: [{instanceType: cheap, neverJoins: true}], cloud: {shortages: [{instanceType: like}]}}"+twoLikeTypes,
		poolText{name: "default", capacityTypes: "on-demand"}.String(), app("web", 1, "2").String()))
	equal(t, "types", slices.Compact(r.launched()), "[cheap]")
	equal(t, "a bar was taken", slices.Contains(r.measures(), pb.Measure_KIND_BAR_TYPE), "true")
}

func TestAnOperatorsDrainIsNoEvidence(t *testing.T) {
	for by, barred := range map[string]string{"kubectl": "false", "health-agent": "true"} {
		r := play(t, compose(t, "duration: 30m\nworld: {nodes: [{instanceType: cheap, cordon: {after: 3m, drain: true, by: "+by+"}}]}"+twoLikeTypes,
			poolText{name: "default", capacityTypes: "on-demand"}.String(), app("web", 1, "2").String()))
		equal(t, "the type is barred after drains by "+by, len(r.measures()) > 0, barred)
	}
}

func TestAnEditEndsAMeasure(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "on-demand", labels: "rev: bad"}
	mended := pool
	mended.labels = "rev: good"
	r := play(t, compose(t, "duration: 1h\nworld: {nodes: [{instanceType: cheap, labels: {rev: bad}, neverJoins: true}]}\ntimeline: [{at: 40m, apply: ["+mended.String()+"]}]"+twoLikeTypes,
		pool.String(), app("web", 1, "2").String()))
	lifted := only(t, "measures lifted for the edit", because(decided[*pb.Decision_LiftMeasure](r), pb.Reason_CODE_TEMPLATE_CHANGED))
	within(t, "its time", lifted.at, 40*time.Minute, 41*time.Minute)
	equal(t, "left", r.left(), "[cheap]")
}
