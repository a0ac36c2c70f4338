package provider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/karp-sh/karp/cloud/aws/internal/fleet"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

const (
	describeGroups = "ec2:DescribePlacementGroups"
	withEFAOnly    = `networkInterfaces: [{networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}, {networkCardIndex: 0, deviceIndex: 1, interfaceType: efa-only}]`
)

func newNetworked(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	f.Change(func(w *awstest.World) {
		w.Types = []string{"m5.large", "m5.xlarge", "t3.large", "c5n.18xlarge", "p4d.24xlarge"}
	})
	return f
}

func newGrouped(t *testing.T, strategy awstest.Strategy, partitions int) *fixture {
	t.Helper()
	f := newNetworked(t)
	f.AddPlacementGroup(awstest.PlacementGroup{ID: "pg-1", Name: "hpc", Strategy: strategy, Partitions: partitions})
	f.edit("placementGroupSelector: {name: hpc}")
	return f
}

func sizeOf(sizes *pb.ClassSizes, instanceType string) *pb.Size {
	if at := slices.IndexFunc(sizes.Sizes, func(s *pb.Size) bool { return s.InstanceType == instanceType }); at >= 0 {
		return sizes.Sizes[at]
	}
	return nil
}

func efasOf(sizes *pb.ClassSizes, instanceType string) int64 {
	return model.ResourcesOf(sizeOf(sizes, instanceType).GetAllocatable()).Get(model.ResourceEFA)
}

// interfacesOf launches one instance.
func (f *fixture) interfacesOf(instanceType string, efa bool) string {
	f.Helper()
	launch := launchOf(fmt.Sprint(len(f.running())), 1, instanceType)
	launch.Efa = efa
	f.launch(launch)
	return fmt.Sprint(f.running()[len(f.running())-1].Interfaces)
}

func TestARequestForAnEFAGetsAllOfThem(t *testing.T) {
	f := newNetworked(t)
	if sizes := f.resolve(); efasOf(sizes, "p4d.24xlarge") != 4 || efasOf(sizes, "m5.large") != 0 || sizes.FixedInterfaces {
		t.Errorf("p4d.24xlarge has %d EFAs, and m5.large %d", efasOf(sizes, "p4d.24xlarge"), efasOf(sizes, "m5.large"))
	}
	if got := f.interfacesOf("p4d.24xlarge", true); got != "[{0 0 efa} {1 1 efa} {2 1 efa} {3 1 efa}]" {
		t.Errorf("with a request: %s", got)
	}
	if got := f.interfacesOf("p4d.24xlarge", false); got != "[{0 0 interface}]" {
		t.Errorf("without: %s", got)
	}
	if got := fleet.RequestedEFAs(&f.class.Spec, &machine.Spec{EFAs: 16, FurtherCards: make([]int64, 16)}); got != (fleet.EFAs{FirstCard: 1, Count: 16}) {
		t.Errorf("with 17 cards and 16 EFAs: %+v", got)
	}
}

func TestListedInterfacesOverrideRequests(t *testing.T) {
	f := newNetworked(t)
	f.edit(withEFAOnly + "\nipPrefixCount: 1\nassociatePublicIPAddress: false\nconnectionTracking: {udpTimeout: 45}")
	sizes := f.resolve()
	if efasOf(sizes, "c5n.18xlarge") != 1 || sizeOf(sizes, "c5n.18xlarge").GetCapacity().GetPods() != 688 || sizeOf(sizes, "m5.large") != nil || !sizes.FixedInterfaces {
		t.Errorf("the sizes are %v", sizes)
	}
	for _, efa := range []bool{false, true} {
		if got := f.interfacesOf("p4d.24xlarge", efa); got != "[{0 0 interface} {0 1 efa-only}]" {
			t.Errorf("request %t: %s", efa, got)
		}
	}
	for _, template := range f.Templates() {
		const key, timeout = "LaunchTemplateData.NetworkInterface.", ".ConnectionTrackingSpecification.UdpTimeout"
		if template.Get(key+"2.SecurityGroupId.1") != f.Group || template.Has(key+"2"+timeout) || !template.Has(key+"1"+timeout) || !template.Has(key+"1.Ipv4PrefixCount") {
			t.Errorf("the template is %v", template)
		}
	}
}

func TestAPublicAddressAllowsOneInterface(t *testing.T) {
	f := newNetworked(t)
	f.edit("associatePublicIPAddress: true")
	if efas, got := efasOf(f.resolve(), "p4d.24xlarge"), f.interfacesOf("p4d.24xlarge", true); efas != 1 || got != "[{0 0 efa}]" {
		t.Errorf("%d EFAs are planned, and the interfaces are %s", efas, got)
	}
	f.edit(withEFAOnly)
	if f.resolve(); !strings.HasPrefix(f.condition("Ready"), "False InvalidConfiguration: spec.associatePublicIPAddress: EC2 gives no public address") {
		t.Errorf("Ready is %s", f.condition("Ready"))
	}
}

func TestAClusterGroupBarsOtherZonesOnlyForItself(t *testing.T) {
	f := newGrouped(t, awstest.Clustered, 0)
	if sizes := f.resolve(); sizeOf(sizes, "t3.large") != nil || model.Labels(sizes.Labels).Value(model.LabelPlacementGroup) != "pg-1" || sizes.Partitions != 0 {
		t.Errorf("the sizes are %v", sizes)
	}
	// A launch may come before the first resolution.
	f.restart()
	if launched := f.launch(launchOf("a", 1, "m5.large")); launched[0].PlacementGroup != "pg-1" || f.listed()[0].PlacementGroup != "pg-1" {
		t.Errorf("launched %v, listed %v", launched, f.listed())
	}
	elsewhere := launchOf("b", 1, "m5.large")
	elsewhere.Options[0].Zone = "us-east-1b"
	result, err := f.Launch(t.Context(), f.prepare(elsewhere))
	f.must(err)
	f.wantShortages(result, &pb.Shortage{
		InstanceType: "m5.large", Zone: "us-east-1b", CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, PlacementGroup: "pg-1", Code: "InsufficientInstanceCapacity",
	})
}

func TestAFullSpreadGroupBarsEveryTypeInTheZone(t *testing.T) {
	f := newGrouped(t, awstest.Spread, 0)
	result, err := f.Launch(t.Context(), f.prepare(launchOf("a", 8, "m5.large", "m5.xlarge")))
	if f.wantShortages(result, &pb.Shortage{Zone: zoneA, PlacementGroup: "pg-1", Code: "InsufficientInstanceCapacity"}); err != nil || len(result.Instances) != 7 {
		t.Errorf("%d instances, error %v", len(result.Instances), err)
	}
}

func TestAnInstanceHasThePartitionThatWasSentOrChosen(t *testing.T) {
	f := newGrouped(t, awstest.Partitioned, 3)
	if sizes := f.resolve(); sizes.Partitions != 3 {
		t.Errorf("%d partitions", sizes.Partitions)
	}
	partitions := func(instances []*pb.Instance) (all []int32) {
		for _, i := range instances {
			all = append(all, i.Offering.Partition)
		}
		slices.Sort(all)
		return all
	}
	tied := launchOf("a", 1, "m5.large", "m5.large", "m5.xlarge")
	tied.Options[0].Partition, tied.Options[1].Partition, tied.Options[2].Partition = 3, 1, 2
	if got := partitions(f.launch(tied)); fmt.Sprint(got) != "[3]" || f.running()[0].Partition != 3 || f.Calls("ec2:DescribeInstances") > 0 {
		t.Errorf("the partition is %v, and EC2's is %d", got, f.running()[0].Partition)
	}
	if got := partitions(f.launch(launchOf("b", 2, "m5.large"))); fmt.Sprint(got) != "[1 2]" {
		t.Errorf("EC2's choice is %v", got)
	}
	f.Change(func(w *awstest.World) { w.ListingDelay = time.Hour })
	if got := partitions(f.launch(launchOf("c", 1, "m5.large"))); fmt.Sprint(got) != "[0]" {
		t.Errorf("before EC2 lists it: %v", got)
	}
	f.Change(func(w *awstest.World) { w.ListingDelay = 0 })
	if got := partitions(f.listed()); fmt.Sprint(got) != "[1 1 2 3]" {
		t.Errorf("listed in %v", got)
	}
}

func TestAGroupThatCannotBeReadIsNeverTakenForNone(t *testing.T) {
	f := newGrouped(t, awstest.Spread, 0)
	f.resolve()
	check := func(when, wantGroup, wantCondition string) {
		t.Helper()
		sizes, _ := f.tryResolve()
		group, condition := model.Labels(sizes.GetLabels()).Value(model.LabelPlacementGroup), f.condition(api.ConditionPlacementGroupReady)
		if sizes == nil {
			group = "no sizes"
		}
		if group != wantGroup || !strings.HasPrefix(condition, wantCondition) || !strings.HasPrefix(wantCondition, string(f.ready().Status)) {
			t.Errorf("%s: group %q, %s, Ready %s", when, group, condition, f.ready().Status)
		}
	}
	f.Inject(describeGroups, awstest.Always, awstest.Throttle)
	check("throttled", "pg-1", "True")
	f.restart()
	check("throttled after a restart", "no sizes", "True")
	if _, err := f.Prepare(t.Context(), launchOf("a", 1, "m5.large"), f.class); err == nil {
		t.Error("a launch was prepared outside the group")
	}
	f.Heal(describeGroups)
	check("healed", "pg-1", "True")
	f.Inject(describeGroups, 1, awstest.Fail(http.StatusForbidden, "UnauthorizedOperation"))
	check("denied", "pg-1", "False PlacementGroupResolutionFailed: DescribePlacementGroups: UnauthorizedOperation")
	f.DeletePlacementGroup("pg-1")
	check("deleted", "pg-1", "False PlacementGroupNotFound")
	f.AddPlacementGroup(awstest.PlacementGroup{ID: "pg-2", Name: "hpc", Strategy: awstest.Spread})
	check("made again", "pg-2", "True")

	f.edit("placementGroupSelector: {name: '', id: pg-2}")
	check("by its ID", "pg-2", "True")
	f.Change(func(w *awstest.World) { w.Withheld = []string{"placement-group"} })
	f.restart()
	if f.resolve(); len(f.Denials()) == 0 || !strings.Contains(f.condition("Ready"), "placement-group/pg-2") {
		t.Errorf("without the right to launch there, Ready is %s", f.condition("Ready"))
	}
}
