package simulated_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/cloud/simulated"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

const onDemand = pb.CapacityType_CAPACITY_TYPE_ON_DEMAND

type memoryStore map[string][]byte

func (s memoryStore) Add(_ context.Context, key string, value []byte) ([]byte, error) {
	if s[key] == nil {
		s[key] = value
	}
	return s[key], nil
}
func (s memoryStore) List(context.Context) (map[string][]byte, error) { return maps.Clone(s), nil }
func (s memoryStore) Delete(_ context.Context, key string) error {
	delete(s, key)
	return nil
}

type fixture struct {
	*testing.T
	cloudworld.Cloud
	now   time.Time
	world cloudworld.World
	store memoryStore
	class *api.EC2NodeClass
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func setUp(t *testing.T) *fixture {
	f := &fixture{T: t, now: time.Unix(1_800_000_000, 0), store: memoryStore{}, class: &api.EC2NodeClass{Spec: api.EC2NodeClassSpec{
		Role:                       "node",
		AMISelectorTerms:           []api.AMISelectorTerm{{Alias: "al2023@latest"}},
		SubnetSelectorTerms:        []api.SubnetSelectorTerm{{Tags: map[string]string{"cluster": "test"}}},
		SecurityGroupSelectorTerms: []api.SecurityGroupSelectorTerm{{ID: "sg-1"}},
	}}}
	f.class.Name = "default"
	f.world.Catalog = must(catalog.Parse([]byte(`
- {name: s2, onDemandUSD: 0.1, zones: [a, b], allocatable: {cpu: "2", memory: 8Gi}}
- {name: s4, onDemandUSD: 0.2, zones: [a, b], allocatable: {cpu: "4", memory: 16Gi}}`)))
	f.restart()
	return f
}

func (f *fixture) restart() {
	f.Cloud = must(simulated.New(cloudworld.Config{Now: func() time.Time { return f.now }, Store: f.store, World: &f.world}))
}

func (f *fixture) request(id string, size int32) string {
	return must(f.Prepare(f.Context(), &pb.Launch{
		Stamp: &pb.LaunchStamp{Id: id, Attempt: 1, Size: size}, Pool: "pool", Labels: []*pb.Label{{Key: "team", Value: "ops"}},
		Options: []*pb.Offering{{InstanceType: "s2", Zone: "a", CapacityType: onDemand}, {InstanceType: "s4", Zone: "a", CapacityType: onDemand}},
	}, f.class))
}

func (f *fixture) launch(id string, size int32) cloud.LaunchResult {
	return must(f.Launch(f.Context(), f.request(id, size)))
}

func (f *fixture) listed() int { return len(must(f.Instances(f.Context()))) }

func outcome(result cloud.LaunchResult) string {
	var parts []string
	for _, instance := range result.Instances {
		parts = append(parts, instance.Offering.InstanceType)
	}
	for _, shortage := range result.Shortages {
		parts = append(parts, shortage.InstanceType+":"+shortage.Code)
	}
	return strings.Join(parts, " ")
}

func TestLaunchTakesTheCheapestThatCanBeHad(t *testing.T) {
	s2, now := cloudworld.Offerings{InstanceType: "s2"}, setUp(t).now
	for name, c := range map[string]struct {
		world cloudworld.World
		want  string
	}{
		"plenty":       {cloudworld.World{}, "s2 s2 s2"},
		"dearer":       {cloudworld.World{Prices: []cloudworld.Price{{Offerings: s2, Micros: 300_000}}}, "s4 s4 s4"},
		"running out":  {cloudworld.World{Shortages: []cloudworld.Shortage{{Offerings: s2, Spare: 1}}}, "s2 s4 s4 s2:InsufficientInstanceCapacity"},
		"over already": {cloudworld.World{Shortages: []cloudworld.Shortage{{Until: now}}}, "s2 s2 s2"},
		"not yet":      {cloudworld.World{Shortages: []cloudworld.Shortage{{From: now.Add(time.Second)}}}, "s2 s2 s2"},
		"quota":        {cloudworld.World{Quotas: []cloudworld.Quota{{CapacityType: onDemand, CPUs: 5}}}, "s2 s2 s2:VcpuLimitExceeded s4:VcpuLimitExceeded"},
	} {
		f := setUp(t)
		f.world = c.world
		if got := outcome(f.launch("one", 3)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARepeatedLaunchStartsNothingNew(t *testing.T) {
	f := setUp(t)
	f.world.LostReplies, f.world.ListingDelay = 1, time.Minute
	if _, err := f.Launch(t.Context(), f.request("one", 2)); !errors.Is(err, cloud.ErrUnknown) {
		t.Fatalf("a lost reply gave %v", err)
	}
	f.restart()
	if again := f.launch("one", 2); len(again.Instances) != 2 || f.listed() != 0 {
		t.Fatalf("the repeat gave %v, and %d are listed before their time", again, f.listed())
	}
	if _, err := f.Launch(t.Context(), f.request("one", 3)); !errors.Is(err, cloud.ErrUnknown) {
		t.Errorf("another request under the same token gave %v", err)
	}
	f.now = f.now.Add(time.Minute)
	if found := must(f.FindLaunch(t.Context(), &pb.LaunchStamp{Id: "one", Attempt: 1})); len(found) != 2 || f.listed() != 2 {
		t.Errorf("found %d and listed %d, want 2", len(found), f.listed())
	}
}

func TestTerminationTakesTimeAndIsForgottenInTheEnd(t *testing.T) {
	f := setUp(t)
	f.world.TerminationTime = time.Minute
	id := f.launch("one", 1).Instances[0].ProviderId
	f.restart()
	if must(f.Terminate(t.Context(), id)) || !must(f.Instances(t.Context()))[0].Ending {
		t.Fatal("the instance should be shutting down")
	}
	f.now = f.now.Add(time.Minute)
	f.restart()
	if f.listed() != 0 || !must(f.Terminate(t.Context(), id)) {
		t.Fatal("the instance should have gone")
	}
	f.now = f.now.Add(25 * time.Hour)
	if f.listed() != 0 || len(f.store) != 0 {
		t.Errorf("the store still holds %v", slices.Collect(maps.Keys(f.store)))
	}
}

func TestASpotWarningComesUntilAcknowledgedAndIsCarriedOut(t *testing.T) {
	f := setUp(t)
	id := f.launch("one", 1).Instances[0].ProviderId
	if err := f.Interrupt(t.Context(), id, pb.Interruption_KIND_SPOT_WARNING); err != nil {
		t.Fatal(err)
	}
	f.restart()
	notices := must(f.Notices(t.Context()))
	if len(notices) != 1 || !strings.HasSuffix(id, "/"+notices[0].Interruptions[0].InstanceId) {
		t.Fatalf("got notices %v", notices)
	}
	if err := f.Acknowledge(t.Context(), notices[0]); err != nil || len(must(f.Notices(t.Context()))) != 0 || f.listed() != 1 {
		t.Fatalf("after the acknowledgement: %v, %d listed", err, f.listed())
	}
	if f.now = f.now.Add(2 * time.Minute); f.listed() != 0 {
		t.Error("the instance outlived its warning")
	}
}

func TestTheNodeOfAnInstance(t *testing.T) {
	f := setUp(t)
	f.launch("one", 1)
	f.restart()
	node := must(f.Machines(t.Context()))[0].Node
	got := []string{
		node.Labels["team"], node.Labels[model.LabelInstanceType], node.Labels[model.LabelZone], node.Labels[model.LabelHostname],
		node.Spec.Taints[0].ToString(), node.Status.Allocatable.Cpu().String(), node.Status.Allocatable.Memory().String(),
	}
	if diff := cmp.Diff([]string{"ops", "s2", "a", node.Name, "karpenter.sh/unregistered:NoExecute", "2", "8Gi"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestResolveClass(t *testing.T) {
	f := setUp(t)
	resolve := func() (api.EC2NodeClassStatus, *pb.ClassSizes) {
		status, sizes, err := f.ResolveClass(t.Context(), f.class, false)
		if err != nil {
			t.Fatal(err)
		}
		return status, sizes
	}
	first, sizes := resolve()
	if !meta.IsStatusConditionTrue(first.Conditions, "Ready") || len(first.Subnets) != 2 || len(sizes.Sizes) != 2 {
		t.Fatalf("got %+v and %v", first, sizes)
	}
	f.world.ImageRelease++
	f.class.Spec.SubnetSelectorTerms = []api.SubnetSelectorTerm{{ID: "subnet-1"}}
	if next, sizes := resolve(); next.AMIs[0].ID == first.AMIs[0].ID || !slices.Equal(sizes.Zones, []string{"a"}) {
		t.Errorf("after a release and with one subnet: image %s, zones %v", next.AMIs[0].ID, sizes.Zones)
	}
	f.class.Spec.PlacementGroupSelector = &api.PlacementGroupSelector{Name: "close"}
	status, _ := resolve()
	if ready := meta.FindStatusCondition(status.Conditions, "Ready"); ready.Status != "False" || !strings.Contains(ready.Message, "placementGroupSelector") {
		t.Errorf("with a placement group: %+v", ready)
	}
}
