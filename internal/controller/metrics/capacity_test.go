package metrics

import (
	"testing"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// holdCapacity uses each feature that is more than a pool's own.
func (w *world) holdCapacity() {
	spot := pb.CapacityType_CAPACITY_TYPE_SPOT
	zone := func(name string) *pb.Zone {
		return &pb.Zone{Name: name, Labels: model.Labels{}.With(model.LabelZoneID, name+"-id")}
	}
	reservation := &pb.Reservation{Id: "cr-1", Kind: pb.Reservation_KIND_INTERRUPTIBLE, InstanceType: "m", Zone: "a", EndsMs: model.Hour}
	reserved := model.Labels{}.With(model.LabelInstanceType, "m").With(model.LabelZone, "a").With(model.LabelCapacityType, "reserved").With(model.LabelReservation, "cr-1")
	web := &pb.Owner{Kind: model.KindDeployment, Name: "web"}
	w.apply(
		&pb.Event{Kind: &pb.Event_Settings{Settings: &pb.Settings{ZonalShift: true, NodeOverlay: true, CapacityBuffer: true}}},
		&pb.Event{Kind: &pb.Event_Catalog{Catalog: &pb.Catalog{Zones: []*pb.Zone{zone("a"), zone("b")}, Types: []*pb.InstanceType{{Name: "m", Offerings: []*pb.Offering{
			{Zone: "a", CapacityType: spot, PriceMicros: 250_000}, {Zone: "b", CapacityType: spot, PriceMicros: 250_000},
		}}}}}},
		&pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: &pb.ClassSizes{NodeClass: "one", Reservations: []*pb.Reservation{reservation}}}},
		&pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: &pb.ClassSizes{NodeClass: "two", Reservations: []*pb.Reservation{reservation}}}},
		&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: "r", Pool: "pool", NodeClass: "one", ProviderId: "i-r", Labels: reserved}}},
		&pb.Event{Kind: &pb.Event_ZoneShifts{ZoneShifts: &pb.ZoneShifts{Shifts: []*pb.ZoneShift{{ZoneId: "b-id"}}}}},
		&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "fixed", Replicas: new(int64(3))}}},
		&pb.Event{Kind: &pb.Event_CloudHealth{CloudHealth: &pb.CloudHealth{Operation: "CapacityBuffer", Error: "no CRD", Watch: true}}},
	)
	w.nowMs += model.Minute
	w.apply(&pb.Event{Kind: &pb.Event_ReservationCounts{ReservationCounts: &pb.ReservationCounts{AskedMs: w.nowMs, Counts: []*pb.ReservationCount{{Id: "cr-1", Total: 5, Free: 2}}}}})
	for _, status := range []pb.Truth{pb.Truth_TRUTH_FALSE, pb.Truth_TRUTH_TRUE} {
		conditions := []*pb.Condition{{Type: "Ready", Status: status, Reason: "Because"}}
		w.apply(
			&pb.Event{Kind: &pb.Event_Overlay{Overlay: &pb.Overlay{
				Name: "free", Requirements: []*pb.Requirement{model.In(model.LabelZone, "a")}, Price: &pb.Overlay_PriceMicros{}, Conditions: conditions,
			}}},
			&pb.Event{Kind: &pb.Event_Buffer{Buffer: &pb.Buffer{Name: "ns/spare", Source: web, Replicas: new(int32(4)), Status: &pb.BufferStatus{Conditions: conditions}}}},
		)
	}
	w.apply(&pb.Event{Kind: &pb.Event_BufferSource{BufferSource: &pb.BufferSource{Buffer: "ns/spare", Source: web, Template: &pb.PodTemplate{Id: 9, Namespace: "ns"}}}})
}

func TestReservationsOverlaysBuffersStaticPoolsAndShifts(t *testing.T) {
	const offering, slots = "karpenter_cloudprovider_instance_type_offering_", `slots{reservation="cr-1",kind="interruptible",instance_type="m",zone="a"}`
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{PerObject: true})
	w.holdCapacity()
	w.expect(
		"karp_reservation_"+slots+" 5", "karp_reservation_free_"+slots+" 2", "karp_reservation_claimed_"+slots+" 1",
		`karp_cost_dollars_per_hour{nodepool="pool",capacity_type="reserved"} 0`,
		offering+`available{instance_type="m",capacity_type="reserved",zone="a"} 1`,
		offering+`available{instance_type="m",capacity_type="spot",zone="a"} 1`,
		offering+`available{instance_type="m",capacity_type="spot",zone="b"} 0`,
		offering+`price_estimate{instance_type="m",capacity_type="spot",zone="a"} 0`,
		offering+`price_estimate{instance_type="m",capacity_type="spot",zone="b"} 0.25`,
		`karp_zone_shifted{zone="a",zone_id="a-id"} 0`, `karp_zone_shifted{zone="b",zone_id="b-id"} 1`,
		`karp_static_pool_replicas{nodepool="fixed"} 3`, `karp_static_pool_ready_nodes{nodepool="fixed"} 0`, `!karp_static_pool_replicas{nodepool="pool"}`,
		`karp_buffer_resolved{buffer="ns/spare"} 1`, `karp_buffer_wanted_pods{buffer="ns/spare"} 4`, `karp_buffer_held_pods{buffer="ns/spare"} 0`,
		`operator_capacitybuffer_status_condition_count{namespace="ns",name="spare",type="Ready",status="True",reason="Because"} 1`,
		`operator_nodeoverlay_status_condition_transitions_total{reason="Because",status="False",type="Ready"} 1`,
		`karp_kind_unwatched{kind="CapacityBuffer"} 1`, `karp_kind_unwatched{kind="NodeOverlay"} 0`, "!karp_cloud_failing",
	)

	w.apply(&pb.Event{Kind: &pb.Event_Interruption{Interruption: &pb.Interruption{Kind: pb.Interruption_KIND_RESERVATION_WARNING, InstanceId: "i-r"}}})
	w.act(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "r", Reason: pb.RemovalReason_REMOVAL_REASON_INTERRUPTED}}}, "")
	w.expect(
		`karpenter_nodeclaims_disrupted_total{capacity_type="reserved",nodepool="pool",reason="capacity_reservation_interrupted"} 1`,
		offering+`available{instance_type="m",capacity_type="reserved",zone="a"} 0`,
		offering+`available{instance_type="m",capacity_type="spot",zone="a"} 1`,
	)
}
