package cases

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// This file is what plans make of the slots of capacity reservations.

const (
	slotsCatalog = "catalog: TESTDATA/catalog-spot.yaml\n"
	consolidates = "disruption: {consolidateAfter: 0s}"
	neverShrinks = "disruption: {consolidateAfter: Never}"
)

var reservedOrOnDemand = poolText{name: "default", capacityTypes: "reserved, on-demand", spec: neverShrinks}

// withSlots composes a scenario whose class selects every reservation.
func withSlots(t *testing.T, head string, manifests ...string) *scenario.Scenario {
	t.Helper()
	given := compose(t, head, manifests...)
	objectOf[*api.EC2NodeClass](t, given).Spec.CapacityReservationSelectorTerms = []api.CapacityReservationSelectorTerm{{InstanceMatchCriteria: "open"}}
	return given
}

func reserving(duration, reservations string) string {
	return slotsCatalog + "duration: " + duration + "\nworld: {cloud: {reservations: [" + reservations + "]}}\n"
}

func slotsOf(id, instanceType string, count int) string {
	return fmt.Sprintf("{id: %s, instanceType: %s, zone: a, count: %d, instanceMatchCriteria: open}", id, instanceType, count)
}

// paidAs gives instances as their type and their reservation or capacity type, sorted.
func paidAs(instances []*sim.Instance) (all []string) {
	for _, i := range instances {
		all = append(all, i.Offering.InstanceType+"/"+cmp.Or(i.Offering.Reservation, model.CapacityTypeLabel(i.Offering.CapacityType)))
	}
	slices.Sort(all)
	return all
}

func (r *run) leftPaidAs() []string {
	return paidAs(where(r.Launches, func(i *sim.Instance) bool { return i.Stopped == 0 }))
}

func (r *run) neverOverbooked() {
	r.t.Helper()
	for id, use := range r.Reservations {
		equal(r.t, "launches that "+id+" refused", use.Refused, "0")
	}
}

func required(claim *pb.Claim, key string) []string {
	for _, r := range claim.Requirements {
		if r.Key == key {
			return r.Values
		}
	}
	return nil
}

func TestTwoSlotsTakeTwoOfThreePodsAndTheThirdGoesOnDemandInTheSamePass(t *testing.T) {
	pool := reservedOrOnDemand
	pool.requirements = ofTypes("s4")
	r := play(t, withSlots(t, reserving("5m", slotsOf("cr-1", "s4", 2)), pool.String(), app("web", 3, "3").String()))
	equal(t, "launches", paidAs(r.Launches), "[s4/cr-1 s4/cr-1 s4/on-demand]")
	claims := decided[*pb.Decision_CreateClaim](r)
	equal(t, "the last claim's time", claims[2].at, claims[0].at.String())
	for i, want := range []string{"[[reserved] [cr-1]]", "[[reserved] [cr-1]]", "[[on-demand] []]"} {
		claim := claims[i].GetCreateClaim().Claim
		equal(t, "what a claim requires", [][]string{required(claim, model.LabelCapacityType), required(claim, model.LabelReservation)}, want)
	}
	mentions(t, "why the third is on-demand", describe.Reasons(claims[2].Reasons), "capacity reservation cr-1 is full")
	r.neverOverbooked()
	r.redactsAlike()
}

func TestWhatSlotsAreUsedFor(t *testing.T) {
	pool := func(name, capacityTypes, spec, requirements string) string {
		return poolText{name: name, capacityTypes: capacityTypes, spec: neverShrinks + ", " + spec, requirements: requirements}.String()
	}
	selecting := func(name string, replicas int, cpu, selector string) string {
		return appText{kind: "Deployment", name: name, replicas: replicas, cpu: cpu, podSpec: "nodeSelector: {" + selector + "}"}.String()
	}
	gpuJob := `{apiVersion: v1, kind: Pod, metadata: {name: train}, spec: {containers: [{name: main, image: x, resources: {requests: {cpu: 8}, limits: {nvidia.com/gpu: 1}}}]}}`
	either, one := reservedOrOnDemand.String(), slotsOf("cr-1", "s8", 1)
	for name, c := range map[string]struct {
		reservations string
		manifests    []string
		want         string
		pending      int
	}{
		"a slot is filled, and the rest goes on the cheapest node": {one, []string{either, app("web", 10, "1").String()}, "[s2/on-demand s8/cr-1]", 0},
		"a slot is cheaper than spot":                              {one, []string{pool("default", "reserved, spot", "", ""), app("web", 1, "1").String()}, "[s8/cr-1]", 0},
		"the smaller of two reservations that would do":            {one + ", " + slotsOf("cr-2", "s2", 1), []string{either, app("web", 1, "1").String()}, "[s2/cr-2]", 0},
		"a pool that does not allow reserved":                      {one, []string{pool("default", "on-demand", "", ""), app("web", 1, "1").String()}, "[s2/on-demand]", 0},
		"slots that others use": {
			"{id: cr-1, instanceType: s8, zone: a, count: 3, usedByOthers: 2, instanceMatchCriteria: open}",
			[]string{either, app("web", 9, "1").String()}, "[s2/on-demand s8/cr-1]", 0,
		},
		"a heavier pool of slots alone is filled first": {
			one, []string{pool("slots", "reserved", "weight: 10", ""), pool("rest", "on-demand", "", ""), app("web", 10, "1").String()}, "[s2/on-demand s8/cr-1]", 0,
		},
		"pools share the slots": {
			one, []string{
				pool("red", "reserved", "", ""), pool("blue", "reserved", "", ""),
				selecting("web", 1, "1", "karpenter.sh/nodepool: red"), selecting("db", 1, "1", "karpenter.sh/nodepool: blue"),
			}, "[s8/cr-1]", 1,
		},
		"a pod that selects the reservation gets it": {
			one, []string{either, app("web", 2, "7").String(), selecting("db", 1, "1", model.LabelReservation+": cr-1")}, "[s8/cr-1 s8/on-demand]", 0,
		},
		"a pod that selects blocks gets no ordinary slot": {one, []string{either, selecting("db", 1, "1", model.LabelReservationType+": capacity-block")}, "[]", 1},
		"a pod that selects on-demand":                    {one, []string{either, selecting("db", 1, "1", "karpenter.sh/capacity-type: on-demand")}, "[s2/on-demand]", 0},
		"a spread over capacity types": {
			one, []string{either, appText{kind: "Deployment", name: "web", replicas: 4, cpu: "1", podSpec: spreadOver(model.LabelCapacityType)}.String()},
			"[s2/on-demand s8/cr-1]", 0,
		},
		"minValues does not keep pods out of a reservation of one type": {
			one, []string{pool("default", "reserved, on-demand", "", "{key: node.kubernetes.io/instance-type, operator: Exists, minValues: 3}"), app("web", 10, "1").String()},
			"[s2/on-demand s8/cr-1]", 0,
		},
		"a limit counts reserved nodes": {
			slotsOf("cr-1", "s8", 5), []string{pool("default", "reserved", "limits: {cpu: 16}", ""), app("web", 3, "8").String()}, "[s8/cr-1 s8/cr-1]", 1,
		},
		"GPUs are left to pods that need them": {
			slotsOf("cr-1", "g8", 2), []string{either, app("web", 1, "1").String(), gpuJob}, "[g8/cr-1 s2/on-demand]", 0,
		},
		"unless the pool has nothing else": {slotsOf("cr-1", "g8", 2), []string{pool("default", "reserved", "", ""), app("web", 1, "1").String()}, "[g8/cr-1]", 0},
		"a block that is about to end": {
			"{id: cr-1, instanceType: s8, zone: a, count: 1, kind: block, ends: 39m, instanceMatchCriteria: open}",
			[]string{either, app("web", 1, "1").String()}, "[s2/on-demand]", 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			given := withSlots(t, reserving("4m", c.reservations), c.manifests...)
			r := play(t, given)
			equal(t, "launches", paidAs(r.Launches), c.want)
			equal(t, "pending pods", len(r.Pending), fmt.Sprint(c.pending))
			r.neverOverbooked()
		})
	}
}

func spreadOver(key string) string {
	return "topologySpreadConstraints: [{maxSkew: 1, topologyKey: " + key + ", whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]"
}

func TestAPodRefusedForAFullReservationGetsTheSlotThatComesFree(t *testing.T) {
	head := reserving("10m", "{id: cr-1, instanceType: s4, zone: a, count: 1, usedByOthers: 1, instanceMatchCriteria: open}") +
		"timeline: [{at: 5m, resizeReservation: {id: cr-1, usedByOthers: 0}}]"
	r := play(t, withSlots(t, head, poolText{name: "default", capacityTypes: "reserved"}.String(), app("web", 1, "1").String()))
	mentions(t, "the Event", r.said("FailedScheduling"), "capacity reservation cr-1 is full")
	within(t, "the launch", only(t, "launches", r.Launches).Launched, 5*time.Minute, 6*time.Minute+10*time.Second)
	r.neverOverbooked()
}

func TestSlotsAreNeitherOverbookedNorLostInARestart(t *testing.T) {
	for _, restart := range []string{"afterLaunch: true", "afterLaunch: true, loseLog: true"} {
		head := reserving("20m", slotsOf("cr-1", "s4", 3)) + `timeline:
  - {at: 1m, restart: {` + restart + `}}
  - {at: 2m, scale: {object: deployment/web, replicas: 2}}
  - {at: 10m, scale: {object: deployment/web, replicas: 4}}`
		pool := reservedOrOnDemand
		pool.requirements = ofTypes("s4")
		r := play(t, withSlots(t, head, pool.String(), app("web", 0, "3").String()))
		equal(t, "launches with "+restart, paidAs(r.Launches), "[s4/cr-1 s4/cr-1 s4/cr-1 s4/on-demand]")
		r.neverOverbooked()
	}
}

func TestConsolidationMovesNodesIntoSlots(t *testing.T) {
	for _, bought := range []string{"on-demand", "spot"} {
		head := slotsCatalog + "duration: 3h\ntimeline: [{at: 10m, reserve: " + slotsOf("cr-1", "s4", 1) + "}]"
		pool := poolText{name: "default", capacityTypes: "reserved, " + bought, spec: consolidates}
		r := play(t, withSlots(t, head, pool.String(), app("web", 1, "3").String()))
		old, replacement := r.replacedOnce()
		equal(t, "the nodes", paidAs([]*sim.Instance{replacement, old}), "[s4/cr-1 s4/"+bought+"]")
	}
}

func TestConsolidationMovesAReservedNodeIntoASmallerReservation(t *testing.T) {
	head := reserving("3h", slotsOf("cr-1", "s16", 1)) + "timeline: [{at: 10m, reserve: " + slotsOf("cr-2", "s2", 1) + "}]"
	pool := poolText{name: "default", capacityTypes: "reserved, on-demand", spec: consolidates}
	r := play(t, withSlots(t, head, pool.String(), app("web", 1, "1").String()))
	r.replacedOnce()
	equal(t, "nodes left", r.leftPaidAs(), "[s2/cr-2]")
}

func TestAShrinkingPoolGivesUpOnDemandNodesAndKeepsItsSlotsInUse(t *testing.T) {
	for _, annotations := range []string{"", "karp.sh/eviction-price: '0'", "karp.sh/min-on-demand-percent: '30'"} {
		t.Run(annotations, func(t *testing.T) {
			head := reserving("3h", slotsOf("cr-1", "s4", 2)) + "timeline: [{at: 20m, scale: {object: deployment/web, replicas: 7}}]"
			pool := poolText{name: "default", annotations: annotations, capacityTypes: "reserved, on-demand", spec: consolidates, requirements: ofTypes("s4")}
			r := play(t, withSlots(t, head, pool.String(), app("web", 24, "1").String()))
			equal(t, "nodes left", r.leftPaidAs(), "[s4/cr-1 s4/cr-1]")
			equal(t, "launches", len(r.Launches), "6")
		})
	}
}

func TestAReservedNodeIsNotEmptiedOntoOneThatCostsMoney(t *testing.T) {
	head := reserving("1h", slotsOf("cr-1", "s2", 1)) + "timeline: [{at: 5m, scale: {object: deployment/db, replicas: 1}}]"
	pool := poolText{name: "default", annotations: "karp.sh/eviction-price: '0'", capacityTypes: "reserved, on-demand", spec: consolidates}
	r := play(t, withSlots(t, head, pool.String(), app("web", 1, "1").String(), app("db", 0, "5").String()))
	equal(t, "nodes left", r.leftPaidAs(), "[s2/cr-1 s8/on-demand]")
	equal(t, "evictions", r.evicted(), "[]")
	kept := first(t, "nodes kept for their slot", because(decided[*pb.Decision_Keep](r), pb.Reason_CODE_RESERVATION_PAID_FOR))
	mentions(t, "why it stays", describe.Reasons(kept.Reasons), "cr-1, which is paid for")
	r.redactsAlike()
}

func TestAnEmptyReservedNodeGoesAndItsSlotIsUsedAgain(t *testing.T) {
	head := reserving("20m", slotsOf("cr-1", "s4", 1)) + `timeline:
  - {at: 5m, scale: {object: deployment/web, replicas: 0}}
  - {at: 15m, scale: {object: deployment/web, replicas: 1}}`
	pool := poolText{name: "default", capacityTypes: "reserved, on-demand", spec: consolidates}
	r := play(t, withSlots(t, head, pool.String(), app("web", 1, "1").String()))
	equal(t, "launches, and nodes left", [][]string{paidAs(r.Launches), r.leftPaidAs()}, "[[s4/cr-1 s4/cr-1] [s4/cr-1]]")
}

func TestRoomBoughtAheadNeverTakesOrLeavesASlot(t *testing.T) {
	head := reserving("40m", slotsOf("cr-1", "s2", 6)) + "timeline: [{at: 1m, every: 20s, times: 60, scale: {object: deployment/web, by: 1}}]"
	pool := poolText{name: "default", capacityTypes: "reserved, on-demand, spot", spec: "disruption: {consolidateAfter: 1h}"}
	r := play(t, withSlots(t, head, pool.String(), app("web", 1, "1").String()))
	equal(t, "the first launches", paidAs(r.Launches[:6]), fmt.Sprint(slices.Repeat([]string{"s2/cr-1"}, 6)))
	equal(t, "the most slots in use, and pods pending", []int{r.Reservations["cr-1"].Peak, len(r.Pending)}, "[6 0]")
	r.neverOverbooked()
}
