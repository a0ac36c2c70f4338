package cases

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func TestABufferDoesNotTakeALimitFromPodsThatComeWithIt(t *testing.T) {
	// Ordered by size, the buffer's pod would go first.
	r := play(t, withBuffers(t, "", "duration: 20m", onDemandPool("s4", "limits: {cpu: 4}"), web(0, "4", ""), app("small", 2, "1").String(), spareOf("web", "replicas: 1")))
	equal(t, "launched, running and refusals", fmt.Sprint(r.launched(), r.running(), len(decided[*pb.Decision_Refuse](r))), "[s4] 2 0")
	r.spareShows("1 True Resolved False RequiresNewCapacity", "limit")
}

func TestABufferYieldsALimitToPodsThatDoNotFitItsNodes(t *testing.T) {
	// Each of the buffer's pods has a node of 2 CPUs, and those use up the limit.
	for name, c := range map[string]struct{ settings, pool string }{
		"the pool's":    {"", "limits: {cpu: 12}, disruption: {consolidateAfter: Never}"},
		"the cluster's": {"cluster-limits: cpu=12", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := begin(t, withBuffers(t, c.settings, "duration: 2h\ntimeline:"+scaleAt("10m", "big", 1)+scaleAt("1h", "big", 0),
				onDemandPool("s2, s8", c.pool), web(0, "1", apartByHost), app("big", 0, "8").String(), spareOf("web", "replicas: 6")))
			equal(t, "pods with room beside the big one", r.spareAt(59*time.Minute).Ready(), "2")
			r.finish().redactsAlike()
			equal(t, "nodes yielded", len(because(decided[*pb.Decision_StartMove](r), pb.Reason_CODE_BUFFER_YIELDS)), "4")
			equal(t, "launched in the first hour", typesOf(where(r.Launches, func(i *sim.Instance) bool { return i.Launched < time.Hour })), "[s2 s2 s2 s2 s2 s2 s8]")
			within(t, "when the pod was bound", only(t, "waits", r.Waits).Bound, 10*time.Minute, 16*time.Minute)
		})
	}
}

func TestABufferYieldsNothingToAPodThatWouldWaitAnyway(t *testing.T) {
	r := begin(t, withBuffers(t, "", "duration: 30m", onDemandPool("s2, s16", "limits: {cpu: 8}"), web(0, "1", ""), app("big", 1, "12").String(), spareOf("web", "replicas: 4")))
	equal(t, "pods with room", r.spareAt(30*time.Minute).Ready(), "4")
	equal(t, "launched", r.finish().launched(), "[s2 s2]")
}

func TestABufferYieldsASlotToAPodThatMustHaveIt(t *testing.T) {
	shared := poolText{name: "default", capacityTypes: "reserved, on-demand", requirements: ofTypes("s4"), labels: "team: web"}
	batch := poolText{name: "batch", capacityTypes: "reserved", requirements: ofTypes("s4"), labels: "team: batch"}
	given := withBuffers(t, "", "duration: 30m\nworld: {cloud: {reservations: [{id: cr-1, instanceType: s4, zone: a, count: 1}]}}\ntimeline:"+scaleAt("10m", "job", 1),
		shared.String(), batch.String(), web(0, "1", "nodeSelector: {team: web}"), spareOf("web", "replicas: 4"),
		appText{kind: "Deployment", name: "job", cpu: "1", podSpec: "nodeSelector: {team: batch}"}.String())
	r := play(t, selectingReservation(t, given))
	equal(t, "launches, running pods and nodes", fmt.Sprint(len(r.Launches), r.running(), r.leftBy(func(i *sim.Instance) string { return i.Pool + " " + capacityTypeOf(i) })),
		"3 1 map[batch RESERVED:1 default ON_DEMAND:1]")
}

func selectingReservation(t *testing.T, given *scenario.Scenario) *scenario.Scenario {
	t.Helper()
	objectOf[*api.EC2NodeClass](t, given).Spec.CapacityReservationSelectorTerms = []api.CapacityReservationSelectorTerm{{ID: "cr-1"}}
	return given
}

func TestAMixedNodeIsConsolidatedWithTheBuffersPods(t *testing.T) {
	r := begin(t, withBuffers(t, "eviction-price: 0", "duration: 1h\ntimeline:"+scaleAt("10m", "big", 0),
		onDemandPool("s2, s4, s16", ""), app("big", 1, "12").String(), web(1, "1", ""), spareOf("web", "replicas: 3")))
	r.neverShort(5*time.Minute, time.Hour)
	r.finish()
	equal(t, "the price in the end, and evictions", fmt.Sprint(r.PriceMicros(), len(r.Evictions)), "200000 1")
}

func TestAMoveThatWouldDropABufferIsNotMade(t *testing.T) {
	// The real pod would fit on the small node that the limit leaves room for, and the buffer's would not.
	r := begin(t, withBuffers(t, "eviction-price: 0", "duration: 1h\ntimeline:"+scaleAt("10m", "gone", 0)+"\n  - {at: 10m, apply: ["+spareOf("web", "replicas: 1")+"]}",
		onDemandPool("s2, s8", "limits: {cpu: 10}"), web(0, "5", ""), app("filler", 1, "1").String(), app("gone", 1, "6").String()))
	r.neverShort(11*time.Minute, time.Hour)
	r.finish()
	equal(t, "launched, and evictions", fmt.Sprint(r.launched(), len(r.Evictions)), "[s8] 0")
	first(t, "vetoes", because(decided[*pb.Decision_Keep](r), pb.Reason_CODE_BUFFER_WOULD_SHRINK))
}

func TestMovedPodsDoNotTakeABuffersRoom(t *testing.T) {
	for name, podSpec := range map[string]string{"by size": "", "by anti-affinity": apartByHost} {
		t.Run(name, func(t *testing.T) {
			replicas := map[string]string{"": "replicas: 4", apartByHost: "replicas: 1"}[podSpec]
			r := play(t, withBuffers(t, "eviction-price: 0", "duration: 2h", onDemandPool("s4", ""), web(1, "1", podSpec), spareOf("web", replicas)))
			equal(t, "launches and evictions", []int{len(r.Launches), len(r.Evictions)}, "[2 0]")
		})
	}
}

func TestABuffersRoomMovesToNodesThatStayAnyway(t *testing.T) {
	r := begin(t, withBuffers(t, "", "duration: 1h\ntimeline:"+scaleAt("10m", "web", 2), onDemandPool("s4", ""), web(4, "1", ""), spareOf("web", "replicas: 2")))
	r.neverShort(5*time.Minute, time.Hour)
	r.finish()
	equal(t, "launched, left and evictions", fmt.Sprint(r.launched(), r.left(), len(r.Evictions)), "[s4 s4] [s4] 0")
}

func TestDriftAndExpiryReplaceABuffersRoom(t *testing.T) {
	drifting := withBuffers(t, "", "duration: 40m\ntimeline:\n  - {at: 20m, rotateCA: true}", onDemandPool("s4", ""), web(2, "1", ""), spareOf("web", "replicas: 6"))
	expiring := withBuffers(t, "", "duration: 40m", onDemandPool("s4", ""), web(2, "1", ""), spareOf("web", "replicas: 6"))
	pool := objectOf[*api.NodePool](t, expiring)
	pool.Annotations = map[string]string{api.AnnotationGracefulExpiry: "true"}
	must(0, json.Unmarshal([]byte(`"25m"`), &pool.Spec.Template.Spec.ExpireAfter))(t)
	for why, given := range map[pb.RemovalReason]*scenario.Scenario{pb.RemovalReason_REMOVAL_REASON_DRIFTED: drifting, pb.RemovalReason_REMOVAL_REASON_EXPIRED: expiring} {
		r := begin(t, given)
		r.neverShort(5*time.Minute, 40*time.Minute)
		r.finish()
		equal(t, why.String()+": removals, launches and nodes left", []int{len(r.removals(why)), len(r.Launches), len(r.left())}, "[2 4 2]")
		within(t, "the first removal", r.removals(why)[0].at, r.Launches[2].Ready, 40*time.Minute)
	}
}

func TestAtALimitDriftedPodsBorrowABuffersRoom(t *testing.T) {
	given := withBuffers(t, "", "duration: 1h\ntimeline:\n  - {at: 20m, rotateCA: true}", onDemandPool("s4", "limits: {cpu: 8}"), web(4, "1", ""), spareOf("web", "replicas: 4"))
	r := begin(t, given)
	equal(t, "pods with room in the end", r.spareAt(time.Hour).Ready(), "4")
	r.finish()
	equal(t, "launches, nodes left, and pods that waited after the start", []int{len(r.Launches), len(r.left()), len(r.Waits) - 4}, "[4 2 0]")
}

func TestAShadowProposesABuffersNodesOnce(t *testing.T) {
	given := withBuffers(t, "", "duration: 1h\nshadow: true\ntimeline:\n  - {at: 10m, apply: ["+spareOf("web", "replicas: 8")+"]}", onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4"))
	// A shadow resolves no class, so this one has the status that a leader gave it.
	led := play(t, withBuffers(t, "", "duration: 1m", onDemandPool("s4", "")))
	objectOf[*api.EC2NodeClass](t, given).Status = only(t, "classes", led.Cluster.NodeClasses.List()).Status
	var proposed []int32
	s := must(sim.New(t.Context(), given, sim.Options{LogDir: t.TempDir(), Hooks: sim.Hooks{Event: func(event *pb.Event) {
		for _, room := range event.GetProposal().GetCreateClaim().GetClaim().GetReserved() {
			proposed = append(proposed, room.Count)
		}
	}}}))(t)
	s.RunUntil(given.Duration)
	equal(t, "launches, and the pods of each proposed claim", fmt.Sprint(len(must(s.Finish())(t).Launches), proposed), "0 [4 4]")
}

// swell has three services rise and fall for some hours, a few pods at a time, and then rest for two.
func swell(t *testing.T, settings string, buffer ...string) *run {
	t.Helper()
	random, replicas := rand.New(rand.NewPCG(1, 1)), []int{20, 20, 10}
	var timeline strings.Builder
	for minute := 10; minute < 190; minute += 2 {
		i, step := random.IntN(3), random.IntN(4)
		if minute/45%2 == 1 {
			step = -step
		}
		replicas[i] = max(2, replicas[i]+step)
		timeline.WriteString(scaleAt(fmt.Sprint(minute, "m"), []string{"web", "api", "worker"}[i], replicas[i]))
	}
	manifests := []string{onDemandPool("s2, s4, s8, s16", ""), web(20, "1", ""), app("api", 20, "500m").String(), app("worker", 10, "1500m").String()}
	return play(t, withBuffers(t, settings, "duration: 5h\ntimeline:"+timeline.String(), append(manifests, buffer...)...))
}

func TestABufferShortensWaitsAndAddsNoChurn(t *testing.T) {
	for _, settings := range []string{"", "eviction-price: 0"} {
		without, with := swell(t, settings), swell(t, settings, spareOf("worker", "replicas: 4"))
		waited := func(r *run) int { return len(where(r.Waits, func(w sim.Wait) bool { return w.Since > 5*time.Minute })) }
		forRoom := where(with.decisions, func(d decision) bool {
			return state.ForBuffers(d.GetReserve().GetCounts()) || state.ForBuffers(d.GetRelease().GetCounts())
		})
		within(t, "pods that waited", waited(with), 0, waited(without)/5)
		within(t, "launches", len(with.Launches), 1, len(without.Launches)*3/2)
		within(t, "evictions", len(with.Evictions), 0, len(without.Evictions)*3/2)
		within(t, "decisions about its room, in 90 steps", len(forRoom), 1, 180)
		equal(t, "launches once demand has rested for an hour", len(where(with.Launches, func(i *sim.Instance) bool { return i.Launched > 250*time.Minute })), "0")
	}
}

func TestPaidNodesMoveIntoFreeSlotsAndEmptyReservedOnesGo(t *testing.T) {
	for _, capacityType := range []string{"on-demand", "spot"} {
		pool := poolText{name: "default", capacityTypes: "reserved, " + capacityType, requirements: ofTypes("s4"), annotations: map[string]string{"on-demand": `karp.sh/min-on-demand-percent: "50"`}[capacityType]}
		r := begin(t, selectingReservation(t, compose(t, "duration: 2h\nworld: {cloud: {reservations: [{id: cr-1, instanceType: s4, zone: a, count: 2, usedByOthers: 2}]}}\ntimeline:"+
			"\n  - {at: 10m, resizeReservation: {id: cr-1, usedByOthers: 0}}"+scaleAt("100m", "web", 0)+spotCatalog, pool.String(), web(2, "3500m", ""))))
		r.finish()
		equal(t, capacityType+": the price once the slots are free, launches and nodes left", fmt.Sprint(r.priceAt(99*time.Minute), len(r.Launches), len(r.left())), "0 4 0")
	}
}

func TestReservedNodesAreTheLastToBeSurplus(t *testing.T) {
	pool := poolText{name: "default", capacityTypes: "reserved, on-demand", requirements: ofTypes("s4")}
	r := play(t, selectingReservation(t, compose(t, "duration: 2h\ncatalog: TESTDATA/catalog.yaml\nworld: {cloud: {reservations: [{id: cr-1, instanceType: s4, zone: a, count: 2}]}}\ntimeline:"+
		scaleAt("10m", "web", 6), pool.String(), web(16, "1", ""))))
	equal(t, "launches and nodes left", fmt.Sprint(len(r.Launches), r.leftBy(capacityTypeOf)), "4 map[RESERVED:2]")
}
