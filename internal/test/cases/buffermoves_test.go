package cases

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/karp-sh/karp/internal/api"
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

func TestABufferYieldsTheNodesThatItSharesWithPods(t *testing.T) {
	// kube-scheduler spreads the small pods over the buffer's nodes. But for the buffer, they would be packed onto fewer.
	for name, limit := range map[string]string{"on CPUs": "limits: {cpu: 12}", "on nodes": "limits: {nodes: 6}"} {
		t.Run(name, func(t *testing.T) {
			r := play(t, withBuffers(t, "", "duration: 2h\ntimeline:"+scaleAt("5m", "small", 6)+scaleAt("10m", "big", 1),
				onDemandPool("s2, s8", limit), web(0, "1", apartByHost), app("small", 0, "300m").String(), app("big", 0, "8").String(), spareOf("web", "replicas: 6")))
			r.redactsAlike()
			equal(t, "launched, and running pods", fmt.Sprint(r.launched(), r.running()), "[s2 s2 s2 s2 s2 s2 s8] 7")
			within(t, "when the big pod was bound", only(t, "waits", r.Waits).Bound, 10*time.Minute, 20*time.Minute)
			within(t, "evictions", len(r.Evictions), 1, 5)
			first(t, "moves that say why", because(decided[*pb.Decision_StartMove](r), pb.Reason_CODE_BUFFER_YIELDS))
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

func TestAMoveIsCalledOffForABufferThatHasComeToNeedItsNode(t *testing.T) {
	r := begin(t, withBuffers(t, "eviction-price: 0", "duration: 1h\nworld: {nodes: [{boot: 4m}]}\ntimeline:"+scaleAt("10m", "gone", 0)+appliedAt("12m", spareOf("web", "replicas: 1")),
		onDemandPool("s2, s8", "limits: {cpu: 10}"), web(0, "5", ""), app("filler", 1, "1").String(), app("gone", 1, "6").String()))
	equal(t, "pods with room in the end", r.spareAt(time.Hour).Ready(), "1")
	r.finish()
	only(t, "moves called off", because(decided[*pb.Decision_EndMove](r), pb.Reason_CODE_BUFFER_WOULD_SHRINK))
	equal(t, "launched, left and evictions", fmt.Sprint(r.launched(), r.left(), len(r.Evictions)), "[s8 s2] [s8] 0")
}

func TestADriftedNodeStaysIfItsReplacementRepelsTheBuffer(t *testing.T) {
	r := begin(t, withBuffers(t, "", "duration: 28m\nworld: {nodes: [{instanceType: s8, taint: {key: broken, effect: NoSchedule}}]}\ntimeline:"+appliedAt("10m", onDemandPool("s8", "")),
		onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4")))
	equal(t, "pods with room in the end", r.spareAt(28*time.Minute).Ready(), "4")
	first(t, "moves called off", decided[*pb.Decision_EndMove](r.finish()))
}

func TestADriftedNodeWaitsForABufferThatIsUnread(t *testing.T) {
	given := withBuffers(t, "", "duration: 30m\ntimeline:\n  - {at: 10m, restart: {loseLog: true}}\n  - {at: 10m, rotateCA: true}", onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4"))
	result := withReferenceUnread(t, given, 3*time.Minute)
	equal(t, "launches", len(result.Launches), "2")
	within(t, "the old node's end", result.Launches[0].Stopped, result.Launches[1].Ready, 30*time.Minute)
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

func TestAMoveWhosePodsStrayIntoABuffersRoomPaysAndIsNotRepeated(t *testing.T) {
	// kube-scheduler would rather have a ReplicaSet's pods apart than where karp plans them: beside the first.
	given := withBuffers(t, "eviction-price: 0", "duration: 2h\ntimeline:"+scaleAt("5m", "small", 2),
		onDemandPool("s2", ""), web(0, "1900m", ""), app("small", 1, "300m").String(), spareOf("web", "replicas: 1"))
	r := play(t, given)
	within(t, "launches", len(r.Launches), 3, 5)
	within(t, "evictions", len(r.Evictions), 1, 2)
	equal(t, "the savings booked", r.bookedMicros(), fmt.Sprint(300_000-r.PriceMicros()))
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

func TestAShadowLeavesABuffersNodesAlone(t *testing.T) {
	given := withBuffers(t, "", "duration: 10m", onDemandPool("s4", ""), web(0, "1", ""), spareOf("web", "replicas: 4"))
	led := play(t, given).Cluster
	given.Shadow, given.Duration, given.Start = true, time.Hour, given.Start.Add(time.Hour)
	given.Manifests = scenario.Objects(led.NodeClasses.List()[0], led.Pools.List()[0], led.Claims.List()[0], led.Nodes.List()[0], led.Buffers.List()[0], deploymentOf(t, given, "web"))
	var proposals, kept int
	s := must(sim.New(t.Context(), given, sim.Options{LogDir: t.TempDir(), Hooks: sim.Hooks{Event: func(event *pb.Event) {
		if event.GetProposal() != nil {
			proposals++
		} else if d := event.GetDecision(); d.GetKeep() != nil && d.Reasons[0].Code == pb.Reason_CODE_BUFFER {
			kept++
		}
	}}}))(t)
	s.RunUntil(given.Duration)
	must(s.Finish())(t)
	equal(t, "proposals, and records that the node is kept for the buffer", []int{proposals, kept}, "[0 1]")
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
