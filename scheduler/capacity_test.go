package scheduler_test

import (
	"testing"

	pb "github.com/karp-sh/karp/proto"
)

// twoTypes sells a type of 4 CPUs and one of 5 in zone a, and has a pod that fits either.
func twoTypes(t *testing.T, sizes *pb.ClassSizes, pod *pb.PodTemplate) *rig {
	catalog := &pb.Catalog{Zones: []*pb.Zone{{Name: "a", Labels: labelList(map[string]string{zoneKey: "a", zoneIDKey: "id-a"})}}}
	sizes.NodeClass, sizes.Zones = "default", []string{"a"}
	addType(catalog, sizes, "cheap", "a", 4)
	addType(catalog, sizes, "dear", "a", 5)
	r := newRig(t, defaultSettings(), catalog, sizes)
	r.apply(&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "general", NodeClass: "default"}}})
	pod.Id, pod.Workload, pod.Requests = 1, 1, &pb.Resources{CpuMillis: 1000, Pods: 1}
	r.addPods(pod, 1, "")
	r.sync()
	return r
}

func (r *rig) firstDecision() (*pb.Pass, *pb.Decision) {
	pass, decisions := r.runUntil(pb.Pass_STAGE_PROVISION)
	return pass, decisions[0]
}

func TestAShortageInAPlacementGroupBarsOnlyThatGroup(t *testing.T) {
	for group, want := range map[string]string{"pg-1": "dear", "pg-2": "cheap", "": "dear"} {
		r := twoTypes(t, &pb.ClassSizes{Labels: labelList(map[string]string{"karpenter.k8s.aws/placement-group-id": "pg-1"})}, &pb.PodTemplate{})
		r.apply(&pb.Event{Kind: &pb.Event_Outcome{Outcome: &pb.Outcome{Shortages: []*pb.Shortage{{InstanceType: "cheap", Zone: "a", PlacementGroup: group}}}}})
		if _, d := r.firstDecision(); d.GetCreateClaim().GetClaim().GetPlanned().GetInstanceType() != want {
			t.Errorf("after a shortage in group %q: got %v, want type %s", group, d, want)
		}
	}
}

func TestTheGuardsBarHoldsAgainstAFreeSlot(t *testing.T) {
	r := twoTypes(t, &pb.ClassSizes{Reservations: []*pb.Reservation{{Id: "cr-1", InstanceType: "cheap", Zone: "a"}}}, &pb.PodTemplate{})
	bar := &pb.Measure{Kind: pb.Measure_KIND_BAR_TYPE, Pool: "general", Workload: 1, InstanceType: "cheap", UntilMs: startMs + 3_600_000}
	r.apply(reading(startMs, "cr-1", 1, 1), &pb.Event{Kind: &pb.Event_Decision{Decision: &pb.Decision{Kind: &pb.Decision_TakeMeasure{TakeMeasure: bar}}}})
	if _, d := r.firstDecision(); d.GetCreateClaim().GetClaim().GetPlanned().GetInstanceType() != "dear" {
		t.Errorf("got %v, want the type that is not barred", d)
	}
}

func TestAPodThatNeedsAnEndingBlockIsRefusedWithoutSpinning(t *testing.T) {
	for _, reclaimedMs := range []int64{startMs + 300_000, startMs - 300_000} {
		block := &pb.Reservation{Id: "cr-1", InstanceType: "cheap", Zone: "a", Kind: pb.Reservation_KIND_BLOCK, ReclaimedMs: reclaimedMs, EndsMs: reclaimedMs + 1_800_000}
		r := twoTypes(t, &pb.ClassSizes{Reservations: []*pb.Reservation{block}}, &pb.PodTemplate{NodeSelector: labelList(map[string]string{reservationKey: "cr-1"})})
		r.apply(reading(startMs, "cr-1", 1, 1))
		pass, d := r.firstDecision()
		if d.GetRefuse() == nil || d.Reasons[len(d.Reasons)-1].Code != pb.Reason_CODE_RESERVATION_ENDING || pass.AgainMs != 0 && pass.AgainMs <= r.nowMs {
			t.Errorf("got %v, with the next pass in %d ms", d, pass.AgainMs-r.nowMs)
		}
	}
}

func TestAPodWhoseVolumeIsInAShiftedZoneGetsNoRoomOnANodeThere(t *testing.T) {
	r := twoTypes(t, &pb.ClassSizes{}, &pb.PodTemplate{Namespace: "one", VolumeClaims: []string{"data"}})
	r.addNode("roomy", "a", 8000)
	r.apply(
		&pb.Event{Kind: &pb.Event_VolumeClaim{VolumeClaim: &pb.VolumeClaim{Name: "one/data", Volume: "data"}}},
		&pb.Event{Kind: &pb.Event_Volume{Volume: &pb.Volume{Name: "data", Driver: driver, NodeTerms: []*pb.Selector{selecting(in(zoneKey, "a"))}}}},
		&pb.Event{Kind: &pb.Event_ZoneShifts{ZoneShifts: &pb.ZoneShifts{Shifts: []*pb.ZoneShift{{ZoneId: "id-a"}}}}},
	)
	if _, d := r.firstDecision(); d.GetRefuse() == nil || d.Reasons[len(d.Reasons)-1].Code != pb.Reason_CODE_ZONE_SHIFTED {
		t.Errorf("got %v, want a refusal for the shift", d)
	}
}
