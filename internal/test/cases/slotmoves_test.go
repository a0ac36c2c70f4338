package cases

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim"
	pb "github.com/karp-sh/karp/proto"
)

// This file is what becomes of reservations' slots as nodes come and go.

func TestAnEmptyReservedNodeTakesThePodsOfAPaidOne(t *testing.T) {
	pool := func(name, capacityTypes, spec string) string {
		return poolText{name: name, capacityTypes: capacityTypes, requirements: ofTypes("s4"), spec: consolidates + ", " + spec}.String()
	}
	one, web := []string{pool("default", "reserved, on-demand", "")}, app("web", 0, "3")
	for name, c := range map[string]struct {
		pools     []string
		web, want string
	}{
		"of its own pool":        {one, web.String(), "[s4/cr-1]"},
		"of a lighter pool":      {[]string{pool("slots", "reserved", "weight: 10"), pool("rest", "on-demand", "")}, web.String(), "[s4/cr-1]"},
		"unless they cannot go":  {one, undisturbed(web), "[s4/on-demand]"},
		"or not all of them can": {one, appText{kind: "Deployment", name: "web", cpu: "3", podSpec: "nodeSelector: {karpenter.sh/capacity-type: on-demand}"}.String(), "[s4/on-demand]"},
	} {
		t.Run(name, func(t *testing.T) {
			head := reserving("30m", slotsOf("cr-1", "s4", 1)) + "timeline:" + scaleAt("5m", "web", 1) + scaleAt("20m", "batch", 0)
			r := play(t, withSlots(t, head, append([]string{app("batch", 1, "3").String(), c.web}, c.pools...)...))
			equal(t, "launches", paidAs(r.Launches), "[s4/cr-1 s4/on-demand]")
			equal(t, "nodes left", r.leftPaidAs(), c.want)
		})
	}
}

func TestAnEmptyReservedNodeWaitsOnlySoLongAndNotAgainstPendingPods(t *testing.T) {
	// The budget keeps the paid node's pod where it is.
	pool := poolText{name: "default", capacityTypes: "reserved, on-demand", requirements: ofTypes("s4"),
		spec: `weight: 10, disruption: {consolidateAfter: 0s, budgets: [{nodes: "0", reasons: [Underutilized]}]}`}
	other := poolText{name: "other", capacityTypes: "reserved", labels: "team: other"}
	rival := appText{kind: "Deployment", name: "rival", cpu: "3", podSpec: "nodeSelector: {team: other}"}
	for rivals, want := range []time.Duration{25 * time.Minute, 12 * time.Minute} {
		head := reserving("30m", slotsOf("cr-1", "s4", 1)) + "timeline:" + scaleAt("5m", "web", 1) + scaleAt("10m", "batch", 0) + scaleAt("12m", "rival", rivals)
		r := play(t, withSlots(t, head, pool.String(), other.String(), app("batch", 1, "3").String(), app("web", 0, "3").String(), rival.String()))
		within(t, "its removal", only(t, "removals", r.removals(pb.RemovalReason_REMOVAL_REASON_EMPTY)).at, want, want+time.Minute)
		equal(t, "pending pods", len(r.Pending), "0")
	}
}

func TestAStaticPoolReturnsToItsSlots(t *testing.T) {
	pool := fixedPool(2, "")
	pool.capacityTypes, pool.requirements = "reserved, on-demand", ofTypes("s2")
	for name, c := range map[string]struct{ step, web, want string }{
		"after a roll":            {pool.driftsAt("10m"), app("web", 2, "1500m").String(), "map[cr-1:2]"},
		"after a deletion":        {"\n  - {at: 10m, deleteClaims: {}}", app("web", 2, "1500m").String(), "map[cr-1:2]"},
		"but not a protected pod": {pool.driftsAt("10m") + scaleAt("18m", "web", 1), undisturbed(app("web", 0, "1500m")), "map[:1 cr-1:1]"},
		"nor one that minds": {pool.driftsAt("10m") + scaleAt("18m", "web", 1),
			appText{kind: "Deployment", name: "web", cpu: "1", podSpec: "nodeSelector: {karpenter.sh/capacity-type: on-demand}"}.String(), "map[:1 cr-1:1]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := play(t, prepaid(t, "duration: 1h\ntimeline:"+c.step, []string{"id: cr-1, zone: a, count: 2"}, pool.String(), c.web))
			equal(t, "nodes", r.leftBy(slotOf), c.want)
			within(t, "launches", len(r.Launches), 5, 6)
			equal(t, "pending pods", len(r.Pending), "0")
			r.neverOverbooked()
		})
	}
}

func TestAnAdoptedStaticNodeIsNotMovedIntoASlot(t *testing.T) {
	pool := fixedPool(1, "")
	pool.capacityTypes = "reserved, on-demand"
	r := begin(t, prepaid(t, "duration: 40m\ntimeline: [{at: 15m, resizeReservation: {id: cr-1, usedByOthers: 0}}]",
		[]string{"id: cr-1, zone: a, count: 1, usedByOthers: 1"}, pool.String()))
	r.sim.RunUntil(10 * time.Minute)
	r.handOver()
	equal(t, "launches", paidAs(r.finish().Launches), "[s2/on-demand]")
}

func TestAStaticPoolLeavesGPUSlotsAlone(t *testing.T) {
	for types, want := range map[string]string{"s2, g8": "[s2/on-demand]", "g8": "[g8/cr-1]"} {
		pool := fixedPool(1, "")
		pool.capacityTypes, pool.requirements = "reserved, on-demand", ofTypes(types)
		r := play(t, withSlots(t, reserving("20m", slotsOf("cr-1", "g8", 1))+"settings: {StaticCapacity: true}", pool.String()))
		equal(t, "launches among "+types, paidAs(r.Launches), want)
	}
}

func TestTheNodesOfAFullReservationExpireOneAtATime(t *testing.T) {
	given := prepaid(t, "duration: 55m", []string{"id: cr-1, zone: a, count: 3"}, prepaidPool("reserved").String(), app("web", 3, "1500m").String())
	objectOf[*api.NodePool](t, given).Spec.Template.Spec.ExpireAfter = "30m"
	r, up := playWatched(t, given)
	equal(t, "launches, running and fewest ready", []int{len(r.Launches), r.running(), up.fewest["web"]}, "[6 3 2]")
	r.neverOverbooked()
}

func TestSpotIsHedgedBesideAReservation(t *testing.T) {
	r := play(t, withSlots(t, `duration: 1h
catalog:
  - {name: large, onDemandUSD: 1, spotUSD: 0.3, zones: [a], allocatable: {cpu: 12, memory: 48Gi}}
  - {name: small, onDemandUSD: 1, spotUSD: 0.102, zones: [a, b, c], allocatable: {cpu: 4, memory: 16Gi}}
world: {cloud: {reservations: [`+slotsOf("cr-1", "large", 1)+"]}}", poolText{name: "default", capacityTypes: "reserved, spot"}.String(), app("web", 48, "500m").String()))
	equal(t, "launches", paidAs(r.Launches), "[large/cr-1 small/spot small/spot small/spot]")
	equal(t, "zones", r.leftBy(launchZone), "map[a:2 b:1 c:1]")
	r.neverOverbooked()
}

func TestRandomDemandOnReservationsComesToRest(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { reservationsComeToRest(t, seed) })
	}
}

// reservationsComeToRest has two hours of changes to demand, a static pool, reservations, zones and karp itself, and then three without any.
func reservationsComeToRest(t *testing.T, seed uint64) *run {
	random := rand.New(rand.NewPCG(seed, 18))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	ending := [][2]string{
		{"ordinary", ""}, {"block, ends: 2h", ""}, {"ordinary", "cancelReservation: cr-2"}, {"interruptible", "reclaimReservation: {id: cr-2}"},
	}[seed%4]
	slots := slotsOf("cr-1", oneOf("s2", "s4", "s8"), 1+random.IntN(4)) + ", " +
		fmt.Sprintf("{id: cr-2, instanceType: %s, zone: b, count: %d, kind: %s, instanceMatchCriteria: open}", oneOf("s4", "s16"), 1+random.IntN(2), ending[0])
	main := poolText{name: "default", capacityTypes: "reserved, " + oneOf("on-demand", "spot, on-demand"), spec: oneOf(consolidates, wholeBudget, "limits: {cpu: 200}")}
	replicas := 1 + random.IntN(3)
	fixed := fixedPool(replicas, oneOf("", "limits: {nodes: 4}"))
	fixed.capacityTypes = "reserved, on-demand"
	head := reserving("5h", slots) + "settings: {StaticCapacity: true, enable-zonal-shift: true}\ntimeline:"
	if ending[1] != "" {
		head += fmt.Sprintf("\n  - {at: %dm, %s}", 10+random.IntN(100), ending[1])
	}
	head += fmt.Sprintf("\n  - {at: %dm, zonalShift: {zone: %s, for: 20m, cordon: %s}}", random.IntN(100), oneOf("a", "b"), oneOf("true", "false"))
	for minute := 4; minute < 120; minute += 1 + random.IntN(8) {
		at := fmt.Sprint(minute, "m7s")
		switch random.IntN(16) {
		case 0:
			head += "\n  - {at: " + at + ", restart: {loseLog: " + oneOf("true", "false") + "}}"
		case 1:
			replicas = random.IntN(5)
			fixed.spec = fixedPool(replicas, "").spec
			head += fmt.Sprintf("\n  - {at: %s, scale: {object: nodepool/fixed, replicas: %d}}", at, replicas)
		case 2:
			head += fixed.driftsAt(at)
		case 3:
			head += main.driftsAt(at)
		default:
			head += scaleAt(at, oneOf("web", "api", "batch"), random.IntN(14))
		}
	}
	web := appText{kind: "Deployment", name: "web", replicas: 8, cpu: "500m", podSpec: oneOf("", spreadOver(model.LabelZone), spreadOver(model.LabelHostname))}
	manifests := []string{main.String(), fixed.String(), web.String(), app("api", 4, "1500m").String(), podBudget("api", "maxUnavailable: 1"), app("batch", 2, "3").String()}
	if random.IntN(2) == 0 {
		manifests = append(manifests, poolText{name: "slots", capacityTypes: "reserved", spec: "weight: 10"}.String())
	}
	r := play(t, withSlots(t, head, manifests...))
	equal(t, "launches that cr-1 refused", r.Reservations["cr-1"].Refused, "0")
	equal(t, "pending pods and static nodes", []int{len(r.Pending), r.leftBy(poolOf)["fixed"]}, fmt.Sprint([]int{0, replicas}))
	equal(t, "launches of the last hour", paidAs(where(r.Launches, func(i *sim.Instance) bool { return i.Launched > 4*time.Hour })), "[]")
	return r
}
