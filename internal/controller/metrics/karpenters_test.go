package metrics

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

func (w *world) end(d *pb.Decision, outcome *pb.Outcome) {
	outcome.Intent = w.decide(d)
	w.apply(&pb.Event{Kind: &pb.Event_Outcome{Outcome: outcome}})
}

// startPods leaves p11 ready, p12 bound, p13 planned for and p14 undecided, a minute after they were made.
func (w *world) startPods() {
	const unschedulable = pb.PodPhase_POD_PHASE_UNSCHEDULABLE
	w.host("new", 0)
	for id := uint64(11); id <= 13; id++ {
		w.pod(id, 1, unschedulable, "")
	}
	w.nowMs += 2000
	w.apply(&pb.Event{Kind: &pb.Event_Pass{Pass: &pb.Pass{Stage: pb.Pass_STAGE_PROVISION, Decisions: 1}}})
	w.decide(&pb.Decision{Kind: &pb.Decision_Reserve{Reserve: &pb.Reserve{Host: &pb.HostRef{Claim: "new"}, Pods: []uint64{11, 12, 13}}}})
	w.nowMs += 38_000
	w.pod(11, 1, pb.PodPhase_POD_PHASE_STARTING, "new")
	w.pod(12, 1, pb.PodPhase_POD_PHASE_STARTING, "new")
	w.pod(12, 1, pb.PodPhase_POD_PHASE_RUNNING, "new")
	w.nowMs += 10_000
	w.pod(11, 1, pb.PodPhase_POD_PHASE_READY, "new")
	w.pod(14, 1, unschedulable, "")
	w.nowMs += 10_000
}

func TestPodsAreTimedUntilTheyAreReady(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{PerObject: true})
	w.startPods()
	w.expect(
		`karpenter_pods_scheduling_decision_duration_seconds_sum 6`,
		`karpenter_pods_bound_duration_seconds_sum 80`,
		`karpenter_pods_provisioning_bound_duration_seconds_sum 76`,
		`karpenter_pods_provisioning_startup_duration_seconds_sum 48`,
		`!karpenter_pods_unstarted_time_seconds{name="p11"`,
		`karpenter_pods_unstarted_time_seconds{name="p12",namespace="ns"} 60`,
		`karpenter_pods_provisioning_unstarted_time_seconds{name="p12",namespace="ns"} 58`,
		`!karpenter_pods_unbound_time_seconds{name="p12"`,
		`karpenter_pods_unbound_time_seconds{name="p13",namespace="ns"} 60`,
		`karpenter_pods_provisioning_unbound_time_seconds{name="p13",namespace="ns"} 58`,
		`!karpenter_pods_provisioning_scheduling_undecided_time_seconds{name="p13"`,
		`karpenter_pods_provisioning_scheduling_undecided_time_seconds{name="p14",namespace="ns"} 10`,
		`!karpenter_pods_provisioning_unbound_time_seconds{name="p14"`,
	)
	w.pod(12, 1, pb.PodPhase_POD_PHASE_SUCCEEDED, "new")
	w.pod(13, 1, pb.PodPhase_POD_PHASE_READY, "new")
	w.apply(&pb.Event{Kind: &pb.Event_PodRemoved{PodRemoved: 14}})
	if timer := w.metrics.pods; len(timer.starting)+len(timer.undecided) > 0 {
		t.Errorf("pods that have started or gone still take memory: %v, %v", timer.starting, timer.undecided)
	}
}

func TestAPodThatFindsNominatedRoomIsNotUndecided(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{PerObject: true})
	w.host("new", 0)
	w.decide(&pb.Decision{Kind: &pb.Decision_Reserve{Reserve: &pb.Reserve{Host: &pb.HostRef{Claim: "new"}, Counts: []*pb.PodCount{{Template: 1, Count: 1}}}}})
	w.pod(1, 1, pb.PodPhase_POD_PHASE_UNSCHEDULABLE, "")
	w.pod(2, 1, pb.PodPhase_POD_PHASE_UNSCHEDULABLE, "")
	w.expect(`!karpenter_pods_provisioning_scheduling_undecided_time_seconds{name="p1"`, `karpenter_pods_provisioning_scheduling_undecided_time_seconds{name="p2",namespace="ns"} 0`)
}

// removeNodes takes a Balanced pool of three nodes, one of which has a pod, through each step of a removal.
func (w *world) removeNodes() {
	w.apply(&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{
		Name: "pool", ConsolidationPolicy: pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED,
	}}})
	for _, name := range []string{"busy", "idle", "sick"} {
		w.host(name, 0)
		h := state.Open(w.step.State()).HostOfClaim(name)
		claim, node := proto.CloneOf(h.Claim), proto.CloneOf(h.Node)
		claim.Image, claim.Conditions = "ami-1", []*pb.Condition{{Type: model.ConditionInitialized, Status: pb.Truth_TRUTH_TRUE}}
		node.Conditions = []*pb.Condition{{Type: model.ConditionReady, Status: pb.Truth_TRUTH_TRUE}}
		w.apply(&pb.Event{Kind: &pb.Event_Claim{Claim: claim}}, &pb.Event{Kind: &pb.Event_Node{Node: node}})
	}
	w.pod(21, 1, pb.PodPhase_POD_PHASE_READY, "busy")
	for range 2 {
		w.decide(&pb.Decision{Reasons: []*pb.Reason{{Code: pb.Reason_CODE_NOT_BALANCED, Amount: 93_750}}, Kind: &pb.Decision_Keep{Keep: &pb.Keep{Claim: "busy"}}})
	}
	const underutilized = pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED
	start := func(claims ...string) uint64 {
		return w.decide(&pb.Decision{Kind: &pb.Decision_StartMove{StartMove: &pb.StartMove{Reason: underutilized, Claims: claims, RemovedMicros: 375_000}}})
	}
	for _, code := range []pb.Reason_Code{pb.Reason_CODE_PODS_CHANGED, pb.Reason_CODE_REPLACEMENT_FAILED} {
		w.decide(&pb.Decision{Reasons: []*pb.Reason{{Code: code}}, Kind: &pb.Decision_EndMove{EndMove: &pb.EndMove{Move: start("idle", "sick")}}})
	}
	w.act(&pb.Decision{Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "busy", Reason: underutilized, Move: start("busy")}}}, "")
	w.act(&pb.Decision{
		Reasons: []*pb.Reason{{Code: pb.Reason_CODE_NODE_CONDITION, Subject: "KernelReady"}},
		Kind:    &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{Claim: "sick", Reason: pb.RemovalReason_REMOVAL_REASON_UNHEALTHY}},
	}, "")
	pods := []*pb.PodRef{{Id: 21}, {Id: 22}, {Id: 23}}
	w.end(&pb.Decision{Kind: &pb.Decision_Evict{Evict: &pb.Evict{Claim: "busy", Node: "busy", Pods: pods}}}, &pb.Outcome{Refusals: []*pb.EvictionRefusal{{Pod: 22, Status: 429}, {Pod: 23}}})
	w.act(&pb.Decision{Kind: &pb.Decision_Evict{Evict: &pb.Evict{Claim: "sick", Node: "sick", Pods: pods[1:]}}}, "")
	w.act(&pb.Decision{Kind: &pb.Decision_Evict{Evict: &pb.Evict{Claim: "sick", Node: "sick", Pods: pods, ForceGraceMs: new(int64(1))}}}, "")
	for _, failure := range []string{"conflict", ""} {
		drained := []*pb.ConditionUpdate{{Type: model.ConditionDrained, Status: pb.Truth_TRUTH_TRUE}}
		w.act(&pb.Decision{Kind: &pb.Decision_UpdateClaim{UpdateClaim: &pb.UpdateClaim{Claim: "busy", Conditions: drained}}}, failure)
	}
}

func TestTheStepsOfARemovalAreCounted(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{})
	w.removeNodes()
	w.expect(
		`karpenter_consolidation_moves_total{decision="rejected",nodepool="pool",policy="Balanced"} 1`,
		`karpenter_consolidation_moves_total{decision="approved",nodepool="pool",policy="Balanced"} 3`,
		// An eighth of the price for half of the disruption, and then half for half.
		`karpenter_consolidation_score_sum{decision="rejected",nodepool="pool",policy="Balanced"} 0.25`,
		`karpenter_consolidation_score_sum{decision="approved",nodepool="pool",policy="Balanced"} 3`,
		`karpenter_voluntary_disruption_decisions_by_nodepool_total{consolidation_type="multi",decision="delete",nodepool="pool",reason="underutilized"} 2`,
		`karpenter_voluntary_disruption_failed_validations_total{consolidation_type="multi"} 2`,
		`karpenter_nodepools_nodes_consuming_budgets{nodepool="pool",reason="Drifted"} 2`,
		`karpenter_nodeclaims_unhealthy_disrupted_total{capacity_type="spot",condition="kernel_ready",image_id="ami-1",nodepool="pool"} 1`,
		`karpenter_pods_eviction_requests_total{code="200"} 3`,
		`karpenter_pods_eviction_requests_total{code="429"} 1`,
		`!karpenter_pods_eviction_requests_total{code="0"}`,
		`karpenter_pods_drained_total{reason="Underutilized"} 1`,
		`karpenter_pods_drained_total{reason="Forceful Termination"} 2`,
		`karpenter_nodes_drained_total{nodepool="pool"} 1`,
	)
}

func (w *world) failInstances() {
	const spot = pb.CapacityType_CAPACITY_TYPE_SPOT
	catalog := &pb.Catalog{Types: []*pb.InstanceType{{Name: "m", Labels: model.Labels{}.With(model.LabelCPU, "4").With(labelMemory, "1024")}}}
	for _, zone := range []string{"a", "b"} {
		catalog.Zones = append(catalog.Zones, &pb.Zone{Name: zone, Labels: model.Labels{}.With(model.LabelZone, zone).With(model.LabelZoneID, "id-"+zone)})
		catalog.Types[0].Offerings = append(catalog.Types[0].Offerings, &pb.Offering{Zone: zone, CapacityType: spot, PriceMicros: 250_000})
	}
	w.apply(&pb.Event{Kind: &pb.Event_Catalog{Catalog: catalog}})
	w.apply(&pb.Event{Kind: &pb.Event_NodeClass{NodeClass: &pb.NodeClass{Name: "class"}}})
	w.metrics.UserDataBytes = func(class string) int64 { return int64(len(class)) }
	w.host("stuck", 0)
	launch := &pb.Decision{Kind: &pb.Decision_Launch{Launch: &pb.Launch{Options: []*pb.Offering{{CapacityType: spot}}}}}
	w.end(launch, &pb.Outcome{Shortages: []*pb.Shortage{{Zone: "a", CapacityType: spot, Code: "InsufficientFreeAddressesInSubnet"}}})
	w.act(launch, "CreateFleet: UnauthorizedOperation: no")
	w.act(&pb.Decision{Kind: &pb.Decision_Terminate{Terminate: &pb.Terminate{Claim: "stuck"}}}, "OperationNotPermitted")

	selecting := func(zone string) []*pb.Selector {
		return []*pb.Selector{{Requirements: []*pb.Requirement{model.In(model.LabelZone, zone), model.In(model.LabelArch, "arm64")}}}
	}
	w.apply(
		&pb.Event{Kind: &pb.Event_VolumeClaim{VolumeClaim: &pb.VolumeClaim{Name: "ns/data", Volume: "v"}}},
		&pb.Event{Kind: &pb.Event_Volume{Volume: &pb.Volume{Name: "v", NodeTerms: selecting("b")}}},
	)
	for i, template := range []*pb.PodTemplate{
		{}, {NodeTerms: selecting("a")}, {VolumeClaims: []string{"data"}}, {VolumeClaims: []string{"data"}, NodeSelector: model.Labels{}.With(model.LabelZoneID, "id-a")}, {},
	} {
		template.Id, template.Namespace = uint64(31+i), "ns"
		w.apply(&pb.Event{Kind: &pb.Event_Template{Template: template}})
		w.pod(template.Id, template.Id, pb.PodPhase_POD_PHASE_UNSCHEDULABLE, "")
	}
	w.decide(&pb.Decision{Reasons: []*pb.Reason{{Code: pb.Reason_CODE_UNSUPPORTED_POD}}, Kind: &pb.Decision_Refuse{Refuse: &pb.Refuse{Template: 35, Count: 1}}})
}

func TestWhatTheCloudOffersAndRefuses(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{PerObject: true})
	w.failInstances()
	const available = `karpenter_cloudprovider_instance_type_offering_available{instance_type="m",capacity_type="spot",zone=`
	const pending = `karpenter_scheduler_pending_pods_by_effective_zone_count{controller="provisioner",zone=`
	w.expect(
		`karpenter_cloudprovider_instance_launch_failures_total{capacity_type="spot",reason="InsufficientFreeAddressesInSubnet",zone="a",zone_id="id-a"} 1`,
		`karpenter_cloudprovider_instance_launch_failures_total{capacity_type="spot",reason="Unauthorized",zone="",zone_id=""} 1`,
		`karpenter_cloudprovider_instance_termination_failures_total{zone="a",zone_id="id-a"} 1`,
		`karpenter_cloudprovider_instance_type_cpu_cores{instance_type="m"} 4`,
		`karpenter_cloudprovider_instance_type_memory_bytes{instance_type="m"} 1.073741824e+09`,
		`karpenter_cloudprovider_instance_type_offering_price_estimate{instance_type="m",capacity_type="spot",zone="b"} 0.25`,
		`karpenter_ec2nodeclasses_userdata_bytes{nodeclass="class"} 5`,
		available+`"a"} 0`, available+`"b"} 1`,
		pending+`"flexible"} 1`, pending+`"a"} 1`, pending+`"b"} 1`, pending+`"none"} 1`,
		`karpenter_scheduler_ignored_pods_count 1`,
	)
	w.nowMs += 3 * model.Minute
	w.expect(available + `"a"} 1`)
}

// changeConditions makes two objects of each kind. They turn Ready after 20 seconds and are deleted, and 5 seconds later one is gone.
func (w *world) changeConditions() {
	put := func(status pb.Truth, deletedMs int64) {
		ready := []*pb.Condition{{Type: model.ConditionReady, Status: status, Reason: "Why", SinceMs: w.nowMs}}
		for _, name := range []string{"left", "gone"} {
			w.apply(
				&pb.Event{Kind: &pb.Event_Claim{Claim: &pb.Claim{Name: name, Conditions: ready, DeletedMs: deletedMs}}},
				&pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{Name: name, Conditions: ready, DeletedMs: deletedMs}}},
				&pb.Event{Kind: &pb.Event_NodeClass{NodeClass: &pb.NodeClass{Name: name, Conditions: ready, DeletedMs: deletedMs}}},
				&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: name, DeletedMs: deletedMs}}},
			)
			written := []*pb.ConditionUpdate{{Type: model.ConditionReady, Status: status, Reason: "Why"}}
			w.act(&pb.Decision{Kind: &pb.Decision_UpdatePool{UpdatePool: &pb.UpdatePool{Pool: name, Conditions: written}}}, "")
		}
	}
	put(pb.Truth_TRUTH_FALSE, 0)
	w.nowMs += 20_000
	put(pb.Truth_TRUTH_TRUE, 0)
	put(pb.Truth_TRUTH_TRUE, w.nowMs)
	w.nowMs += 5000
	for _, kind := range []pb.ObjectKind{pb.ObjectKind_OBJECT_KIND_CLAIM, pb.ObjectKind_OBJECT_KIND_NODE, pb.ObjectKind_OBJECT_KIND_NODE_CLASS, pb.ObjectKind_OBJECT_KIND_POOL} {
		w.apply(&pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: kind, Name: "gone"}}})
	}
}

func TestConditionsOfEachKind(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{PerObject: true})
	w.changeConditions()
	for _, kind := range []string{"operator_nodeclaim", "operator_node", "operator_nodepool", "operator_ec2nodeclass"} {
		w.expect(
			kind+`_status_condition_count{name="left",type="Ready",status="True",reason="Why"} 1`,
			"!"+kind+`_status_condition_count{name="gone"`,
			kind+`_status_condition_current_status_seconds{name="left",type="Ready",status="True",reason="Why"} 5`,
			kind+`_status_condition_transitions_total{reason="Why",status="True",type="Ready"} 2`,
			kind+`_status_condition_transition_seconds_sum{status="False",type="Ready"} 40`,
			kind+`_termination_current_time_seconds{name="left"} 5`,
			kind+`_termination_duration_seconds_sum 5`,
		)
	}
}

func TestALargeClusterCanLeaveOutTheSeriesOfItsObjects(t *testing.T) {
	w := newWorld(t, pb.Epoch_ROLE_LEADER, Config{})
	w.startPods()
	w.failInstances()
	w.changeConditions()
	w.expect("!karpenter_pods_unbound_time", "!karpenter_nodes_current_lifetime", "!karpenter_cloudprovider_instance_type",
		"!operator_node_status_condition_count", "!operator_nodeclaim_status_condition_count",
		`operator_nodepool_status_condition_count{name="left",type="Ready",status="True",reason="Why"} 1`)
}
