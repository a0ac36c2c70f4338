package scheduler_test

import (
	"slices"
	"testing"

	pb "github.com/karp-sh/karp/proto"
)

// addType adds an on-demand type of one zone.
func addType(catalog *pb.Catalog, sizes *pb.ClassSizes, name, zone string, cpus int64) {
	room := &pb.Resources{CpuMillis: cpus * 1000, MemoryBytes: cpus * 4 * gib, Pods: 30}
	catalog.Types = append(catalog.Types, &pb.InstanceType{
		Name: name, Labels: labelList(map[string]string{typeKey: name}),
		Offerings: []*pb.Offering{{Zone: zone, CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, PriceMicros: cpus * 50_000}},
	})
	sizes.Sizes = append(sizes.Sizes, &pb.Size{InstanceType: name, Capacity: room, Allocatable: room})
}

// smallAndLarge sells a type of 1 CPU and one of 8, in zone a only.
func smallAndLarge(t *testing.T, requirements ...*pb.Requirement) *rig {
	catalog := &pb.Catalog{Zones: []*pb.Zone{{Name: "a", Labels: labelList(map[string]string{zoneKey: "a"})}}}
	sizes := &pb.ClassSizes{NodeClass: "default", Zones: []string{"a"}}
	addType(catalog, sizes, "large", "a", 8)
	addType(catalog, sizes, "small", "a", 1)
	r := newRig(t, defaultSettings(), catalog, sizes)
	r.apply(&pb.Event{Kind: &pb.Event_Pool{Pool: &pb.Pool{Name: "general", NodeClass: "default", Requirements: requirements}}})
	return r
}

func (r *rig) addNode(name, zone string, cpuMillis int64) {
	room := &pb.Resources{CpuMillis: cpuMillis, Pods: 30}
	r.apply(&pb.Event{Kind: &pb.Event_Node{Node: &pb.Node{
		Name: name, Labels: labelList(map[string]string{hostKey: name, zoneKey: zone}), Capacity: room, Allocatable: room, Conditions: conditions("Ready"),
	}}})
}

// Zone b has two full nodes, and no pool launches there. The pods shun x, so y alone makes zone b
// count for their spread: one pod may go to zone a, and the other two must wait.
func TestSpreadSeesEachNodeThatAffinityNames(t *testing.T) {
	for _, key := range []string{hostKey, "metadata.name"} {
		for name, c := range map[string]struct {
			removed string
			refused int32
		}{"both nodes": {"", 2}, "x gone": {"x", 2}, "y gone": {"y", 0}} {
			r := smallAndLarge(t)
			r.addNode("x", "b", 0)
			r.addNode("y", "b", 0)
			r.apply(&pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_NODE, Name: c.removed}}})
			r.addPods(&pb.PodTemplate{
				Id: 1, Labels: labelList(map[string]string{"app": "web"}), Requests: &pb.Resources{CpuMillis: 500, Pods: 1},
				NodeTerms: []*pb.Selector{selecting(&pb.Requirement{Key: key, Operator: pb.Operator_OPERATOR_NOT_IN, Values: []string{"x"}})},
				Spreads:   []*pb.Spread{{TopologyKey: zoneKey, MaxSkew: 1, Selector: selecting(in("app", "web"))}},
			}, 3, "")
			r.sync()
			_, decisions := r.runUntil(pb.Pass_STAGE_PROVISION)
			if got := decisions[len(decisions)-1].GetRefuse().GetCount(); got != c.refused {
				t.Errorf("%s, %s: %d pods are refused, want %d", key, name, got, c.refused)
			}
		}
	}
}

func TestARefusalNamesThePoolRequirementThatLeftOnlySmallTypes(t *testing.T) {
	r := smallAndLarge(t, in(typeKey, "small"))
	r.apply(&pb.Event{Kind: &pb.Event_DaemonSet{DaemonSet: &pb.DaemonSet{
		Name: "system/agent", Template: &pb.PodTemplate{Id: 9, Namespace: "system", Requests: &pb.Resources{CpuMillis: 2000, Pods: 1}},
	}}})
	r.addPods(&pb.PodTemplate{Id: 1, Requests: &pb.Resources{CpuMillis: 100, Pods: 1}}, 1, "")
	r.sync()
	_, decisions := r.runUntil(pb.Pass_STAGE_PROVISION)
	var got []pb.Reason_Code
	for _, reason := range decisions[0].Reasons {
		got = append(got, reason.Code)
	}
	if want := []pb.Reason_Code{pb.Reason_CODE_POOL_REQUIREMENT, pb.Reason_CODE_TOO_SMALL_FOR_DAEMONS}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
