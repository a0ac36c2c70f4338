package cases

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

// prepaid gives a scenario whose class selects the reservations that it lists, each of which is of s2.
func prepaid(t *testing.T, head string, reservations []string, manifests ...string) *scenario.Scenario {
	t.Helper()
	var listed []string
	for _, r := range reservations {
		listed = append(listed, "{instanceType: s2, tags: {use: karp}, "+r+"}")
	}
	given := compose(t, head+"\nworld: {cloud: {reservations: ["+strings.Join(listed, ", ")+"]}}"+staticGate, manifests...)
	objectOf[*api.EC2NodeClass](t, given).Spec.CapacityReservationSelectorTerms = []api.CapacityReservationSelectorTerm{{Tags: map[string]string{"use": "karp"}}}
	return given
}

func prepaidPool(capacityTypes string) poolText {
	return poolText{name: "default", capacityTypes: capacityTypes, requirements: ofTypes("s2"), spec: wholeBudget}
}

func slotOf(i *sim.Instance) string { return i.Offering.Reservation }

// driftReasons lists the reasons of the Drifted conditions that karp has written.
func (r *run) driftReasons() (reasons []string) {
	for _, d := range decided[*pb.Decision_UpdateClaim](r) {
		for _, c := range d.GetUpdateClaim().Conditions {
			if c.Type == model.ConditionDrifted && !c.Remove {
				reasons = append(reasons, c.Reason)
			}
		}
	}
	return reasons
}

func reservationLabelsOf(labels map[string]string) string {
	return fmt.Sprintf("%q", []string{
		labels[model.LabelCapacityType], labels[model.LabelReservation], labels[model.LabelReservationType], labels[model.LabelReservationInterruptible],
	})
}

func (r *run) allLabelled(want string) {
	r.t.Helper()
	claims := r.sim.Cluster.Claims.List()
	first(r.t, "claims", claims)
	for _, claim := range claims {
		equal(r.t, "a claim's labels", reservationLabelsOf(claim.Labels), want)
		equal(r.t, "its node's", reservationLabelsOf(r.sim.Cluster.Nodes.Named(claim.Status.NodeName).Labels), want)
	}
}

func TestTheNodesOfACancelledReservationAreRelabelledAndStay(t *testing.T) {
	// The class's reading and the listing of instances come in either order.
	for _, at := range []string{"10m1s", "10m59s", "11m30s"} {
		r := begin(t, prepaid(t, "duration: 30m\ntimeline:\n  - {at: "+at+", cancelReservation: cr-1}", []string{"id: cr-1, zone: a, count: 2"},
			prepaidPool("reserved, on-demand").String(), app("web", 2, "1500m").String()))
		r.sim.RunUntil(9 * time.Minute)
		r.allLabelled(`["reserved" "cr-1" "default" "false"]`)
		r.finish().allLabelled(`["on-demand" "" "" ""]`)
		equal(t, "launches and drifts", fmt.Sprint(len(r.Launches), r.driftReasons()), "2 []")
	}
}

func TestARelabelledNodeDriftsFromAReservedOnlyPool(t *testing.T) {
	r := play(t, prepaid(t, `duration: 30m
timeline:
  - {at: 5m, cancelReservation: cr-1}
  - {at: 15m, reserve: {id: cr-2, instanceType: s2, zone: b, count: 1, tags: {use: karp}}}`, []string{"id: cr-1, zone: a, count: 1"},
		prepaidPool("reserved").String(), app("web", 1, "1500m").String()))
	_, replacement := r.replacedOnce()
	equal(t, "drifts, and the new node", fmt.Sprint(r.driftReasons(), " ", slotOf(replacement)), "[RequirementsDrifted] cr-2")
}

func TestANodeDriftsFromAReservationThatIsNoLongerSelected(t *testing.T) {
	given := prepaid(t, "duration: 30m", []string{"id: cr-1, zone: a, count: 1"}, prepaidPool("reserved, on-demand").String(), app("web", 1, "1500m").String())
	class := objectOf[*api.EC2NodeClass](t, given).DeepCopy()
	class.Spec.CapacityReservationSelectorTerms = nil
	given.Timeline = append(given.Timeline, applyAt(5*time.Minute, class))
	r := play(t, given)
	_, replacement := r.replacedOnce()
	equal(t, "drifts, and the new node", fmt.Sprint(r.driftReasons(), " ", capacityTypeOf(replacement)), "[CapacityReservationDrift] ON_DEMAND")
	within(t, "its launch", replacement.Launched, 7*time.Minute, 10*time.Minute)
}

func TestABlockIsDrainedBeforeTheCloudTakesIt(t *testing.T) {
	// The run starts at 09:00, so the block ends at 11:30.
	for before, want := range map[string]time.Duration{"30m": 110 * time.Minute, "1h": 80 * time.Minute} {
		pool := prepaidPool("reserved, on-demand")
		pool.spec = `disruption: {consolidateAfter: 0s, budgets: [{nodes: "0"}]}`
		r, up := playWatched(t, prepaid(t, "duration: 2h30m", []string{"id: cr-1, zone: a, count: 3, kind: block, ends: 2h30m, reclaimedBefore: " + before},
			pool.String(), app("web", 2, "1500m").String()))
		removals := r.removals(pb.RemovalReason_REMOVAL_REASON_RESERVATION_ENDING)
		equal(t, "claims deleted, nodes left and apps that went down", fmt.Sprint(len(removals), r.leftBy(capacityTypeOf), up.down), "2 map[ON_DEMAND:2] []")
		for _, removal := range removals {
			within(t, "the deletion", removal.at, want, want+time.Second)
		}
	}
}

func TestAnInterruptibleReservationsWarningDrainsItsNode(t *testing.T) {
	r := play(t, prepaid(t, "duration: 20m\ntimeline:\n  - {at: 10m, reclaimReservation: {id: cr-1}}", []string{"id: cr-1, zone: a, count: 1, kind: interruptible"},
		prepaidPool("reserved, on-demand").String(), app("web", 1, "1500m").String()))
	within(t, "the deletion", only(t, "removals", r.removals(pb.RemovalReason_REMOVAL_REASON_INTERRUPTED)).at, 10*time.Minute, 10*time.Minute+5*time.Second)
	equal(t, "nodes, evictions and running pods", fmt.Sprint(r.leftBy(capacityTypeOf), len(r.Evictions), r.running()), "map[ON_DEMAND:1] 1 1")
}

func TestAFullReservationStillRolls(t *testing.T) {
	static := fixedPool(3, "")
	static.capacityTypes = "reserved"
	for name, pool := range map[string]poolText{"for pods": prepaidPool("reserved"), "static": static} {
		t.Run(name, func(t *testing.T) {
			r, up := playWatched(t, prepaid(t, "duration: 1h\ntimeline:"+pool.driftsAt("10m"), []string{"id: cr-1, zone: a, count: 3"}, pool.String(), app("web", 3, "1500m").String()))
			equal(t, "replaced, running, fewest ready and refused launches", []int{r.rolled(), r.running(), up.fewest["web"], len(r.shortages)}, "[3 3 2 0]")
			equal(t, "nodes", r.leftBy(slotOf), "map[cr-1:3]")
		})
	}
}

func TestAStaticPoolCountsSlots(t *testing.T) {
	pool := fixedPool(4, "")
	pool.capacityTypes = "reserved, on-demand"
	r := play(t, prepaid(t, "duration: 20m\ntimeline:\n  - {at: 10m, scale: {object: nodepool/fixed, replicas: 2}}", []string{"id: cr-1, zone: c, count: 3, usedByOthers: 1"}, pool.String()))
	equal(t, "launches, refused launches and nodes left", fmt.Sprint(len(r.Launches), len(r.shortages), r.leftBy(slotOf)), "4 0 map[cr-1:2]")
}

func TestKarpentersReservedNodesAreAdopted(t *testing.T) {
	r := begin(t, prepaid(t, "duration: 1h", []string{"id: cr-1, zone: a, count: 2"}, prepaidPool("reserved, on-demand").String(), app("web", 3, "1500m").String()))
	r.sim.RunUntil(10 * time.Minute)
	r.handOver()
	r.finish()
	equal(t, "launches, drifts and nodes", fmt.Sprint(len(r.Launches), r.driftReasons(), r.leftBy(slotOf)), "3 [] map[:1 cr-1:2]")
}

func TestClaimsThatOnlyAllowReservationsTakeTheFreeSlots(t *testing.T) {
	manifests := []string{poolText{name: "default", capacityTypes: "reserved, on-demand", spec: "disruption: {consolidateAfter: Never}"}.String()}
	for i := range 5 {
		manifests = append(manifests, strings.Replace(unlaunchedClaim(ofTypes("s2"), ""), "theirs", fmt.Sprint("theirs-", i), 1))
	}
	r := play(t, prepaid(t, "duration: 10m", []string{"id: cr-1, zone: a, count: 1, kind: block, ends: 5h", "id: cr-2, zone: a, count: 2"}, manifests...))
	var asked []string
	for _, d := range decided[*pb.Decision_Launch](r) {
		asked = append(asked, fmt.Sprint(len(d.GetLaunch().Claims), "x", d.GetLaunch().Options[0].Reservation))
	}
	equal(t, "launches, the ordinary reservation first", asked, "[2xcr-2 1xcr-1 2x]")
	equal(t, "refused launches and nodes", fmt.Sprint(len(r.shortages), r.leftBy(slotOf)), "0 map[:2 cr-1:1 cr-2:2]")
}
