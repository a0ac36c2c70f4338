// Package contract tests what cloud.Provider promises. Every provider runs the same suite.
package contract

import (
	"errors"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	zoneA, zoneB = "us-east-1a", "us-east-1b"
	onDemand     = pb.CapacityType_CAPACITY_TYPE_ON_DEMAND
	spot         = pb.CapacityType_CAPACITY_TYPE_SPOT
)

// Subject is a provider on an empty cloud that sells m5 types in us-east-1a to c, and the levers of that cloud.
type Subject struct {
	Provider cloud.Provider
	// Class is a valid AL2023 class with no status.
	Class *api.EC2NodeClass
	// Restart returns a provider on the same cloud that remembers nothing.
	Restart func() cloud.Provider
	// Limit lets only so many more instances of a type be had.
	Limit func(instanceType string, spare int)
	// LoseReply makes the next launch take effect and go unanswered.
	LoseReply func()
	// Warn sends a spot interruption warning.
	Warn func(providerID string)
	Account
}

type suite struct {
	*testing.T
	Subject
}

// Run runs each test on a new subject.
func Run(t *testing.T, newSubject func(*testing.T) Subject) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"catalog", suite.catalog},
		{"class", suite.class},
		{"missing placement group", suite.missingGroup},
		{"launch", suite.launch},
		{"repeat after a restart", suite.repeat},
		{"lost reply", suite.lostReply},
		{"one token, two requests", suite.mismatch},
		{"shortage", suite.shortage},
		{"terminate", suite.terminate},
		{"notices", suite.notices},
		{"reservations are selected", suite.reservationsAreSelected},
		{"a reservation is finite", suite.reservationIsFinite},
		{"cluster group", suite.clusterGroup},
		{"spread group", suite.spreadGroup},
		{"partition group", suite.partitionGroup},
		{"zone shifts", suite.zoneShifts},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.run(suite{t, newSubject(t)})
		})
	}
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) resolve() *pb.ClassSizes {
	s.Helper()
	status, sizes, err := s.Provider.ResolveClass(s.Context(), s.Class, false)
	s.must(err)
	s.Class.Status = status
	return sizes
}

// prepare asks for instances in zone a, of any of the types.
func (s suite) prepare(stamp *pb.LaunchStamp, capacityType pb.CapacityType, types ...string) string {
	s.Helper()
	var options []*pb.Offering
	for _, name := range types {
		options = append(options, &pb.Offering{InstanceType: name, Zone: zoneA, CapacityType: capacityType})
	}
	return s.prepareOptions(stamp, options...)
}

func (s suite) prepareOptions(stamp *pb.LaunchStamp, options ...*pb.Offering) string {
	s.Helper()
	s.resolve()
	launch := &pb.Launch{Stamp: stamp, Pool: "pool", NodeClass: s.Class.Name, Labels: model.Labels{}.With(model.LabelPool, "pool"), Options: options}
	request, err := s.Provider.Prepare(s.Context(), launch, s.Class)
	s.must(err)
	return request
}

func (s suite) send(request string) cloud.LaunchResult {
	s.Helper()
	result, err := s.Provider.Launch(s.Context(), request)
	s.must(err)
	return result
}

func (s suite) listed() []*pb.Instance {
	s.Helper()
	instances, err := s.Provider.Instances(s.Context())
	s.must(err)
	return instances
}

func (s suite) same(what string, want, got []*pb.Instance) {
	s.Helper()
	byID := func(list []*pb.Instance) []*pb.Instance {
		return slices.SortedFunc(slices.Values(list), func(a, b *pb.Instance) int { return strings.Compare(a.ProviderId, b.ProviderId) })
	}
	if diff := cmp.Diff(byID(want), byID(got), protocmp.Transform(), protocmp.IgnoreFields(&pb.Instance{}, "launched_ms")); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s suite) catalog() {
	c, err := s.Provider.Catalog(s.Context())
	s.must(err)
	if !slices.IsSortedFunc(c.Types, func(a, b *pb.InstanceType) int { return strings.Compare(a.Name, b.Name) }) {
		s.Error("the types are not sorted")
	}
	large := c.Types[slices.IndexFunc(c.Types, func(t *pb.InstanceType) bool { return t.Name == "m5.large" })]
	prices := map[pb.CapacityType]int64{}
	for _, o := range large.Offerings {
		if o.Zone == zoneB {
			prices[o.CapacityType] = o.PriceMicros
		}
	}
	if prices[onDemand] != 96_000 || prices[spot] <= 0 || prices[spot] >= prices[onDemand] {
		s.Errorf("m5.large costs %v", prices)
	}
	if labels := model.Labels(large.Labels); labels.Value(model.LabelArch) != "amd64" || labels.Value(model.LabelRegion) != "us-east-1" {
		s.Errorf("m5.large has the labels %v", labels)
	}
	if zone := c.Zones[0]; zone.Name != zoneA || len(zone.Labels) != 2 || model.Labels(zone.Labels).Value(model.LabelZone) != zoneA {
		s.Errorf("the first zone is %v", zone)
	}
}

func (s suite) class() {
	s.Class.Spec.Kubelet = &api.KubeletConfiguration{MaxPods: new(int32(20))}
	sizes, first := s.resolve(), s.Class.Status
	if !meta.IsStatusConditionTrue(first.Conditions, model.ConditionReady) || first.InstanceProfile == "" ||
		len(first.Subnets) < 3 || len(first.SecurityGroups) != 1 || len(first.AMIs) < 2 {
		s.Fatalf("status: %+v", first)
	}
	large := sizes.Sizes[slices.IndexFunc(sizes.Sizes, func(size *pb.Size) bool { return size.InstanceType == "m5.large" })].Allocatable
	if sizes.NodeClass != s.Class.Name || len(sizes.Zones) != 3 || large.CpuMillis != 1930 || large.MemoryBytes != 6903<<20 || large.Pods != 20 {
		s.Errorf("class %s in %v: m5.large has %v", sizes.NodeClass, sizes.Zones, large)
	}
	s.resolve()
	if diff := cmp.Diff(first, s.Class.Status); diff != "" {
		s.Errorf("resolving again changed the status:\n%s", diff)
	}
	s.must(s.Provider.ReleaseClass(s.Context(), s.Class))
	s.must(s.Provider.ReleaseClass(s.Context(), s.Class))
}

func (s suite) missingGroup() {
	s.Class.Spec.PlacementGroupSelector = &api.PlacementGroupSelector{Name: "tight"}
	sizes := s.resolve()
	ready := meta.FindStatusCondition(s.Class.Status.Conditions, model.ConditionReady)
	if ready.Status != "False" || !strings.Contains(strings.ToLower(ready.Message), "placement") || len(sizes.Sizes) > 0 {
		s.Errorf("Ready is %+v, with %d sizes", ready, len(sizes.Sizes))
	}
}

func (s suite) launch() {
	const secret = "correct-horse-battery"
	s.Class.Spec.UserData = "#!/bin/sh\necho " + secret
	stamp := &pb.LaunchStamp{Id: "pool-a", Attempt: 1, Size: 3}
	request := s.prepare(stamp, spot, "m5.large", "m5.2xlarge")
	if strings.Contains(request, secret) || strings.ContainsFunc(request, unicode.IsControl) || len(request) > 4<<10 || len(s.listed()) > 0 {
		s.Errorf("preparing launched something, or gave the request %q", request)
	}
	result := s.send(request)
	if len(result.Instances) != 3 || len(result.Shortages) > 0 {
		s.Fatalf("result: %v", result)
	}
	i, status := result.Instances[0], s.Class.Status
	if i.Offering.InstanceType != "m5.large" || i.Offering.Zone != zoneA || i.Offering.CapacityType != spot || i.Pool != "pool" ||
		i.LaunchId != stamp.Id || i.LaunchAttempt != 1 || i.LaunchedMs == 0 || !strings.HasPrefix(i.ProviderId, "aws:///"+zoneA+"/i-") {
		s.Errorf("instance: %v", i)
	}
	if !slices.ContainsFunc(status.AMIs, func(image api.AMI) bool { return image.ID == i.Image }) ||
		!slices.ContainsFunc(status.Subnets, func(subnet api.Subnet) bool { return subnet.ID == i.Subnet && subnet.Zone == zoneA }) ||
		!slices.Equal(i.SecurityGroups, []string{status.SecurityGroups[0].ID}) {
		s.Errorf("a new instance has drifted: %v from %+v", i, status)
	}
	s.must(s.Provider.TagInstance(s.Context(), i.ProviderId, "claim", "node"))
	s.same("listed", result.Instances, s.listed())

	next := s.send(s.prepare(&pb.LaunchStamp{Id: stamp.Id, Attempt: 2, Size: 1}, onDemand, "m5.large"))
	s.same("listed after another attempt", slices.Concat(result.Instances, next.Instances), s.listed())
	found, err := s.Provider.FindLaunch(s.Context(), stamp)
	s.must(err)
	s.same("found", result.Instances, found)
}

func (s suite) repeat() {
	request := s.prepare(&pb.LaunchStamp{Id: "pool-a", Attempt: 1, Size: 2}, onDemand, "m5.large", "m5.xlarge")
	first := s.send(request)
	s.same("repeated", first.Instances, s.send(request).Instances)
	s.Provider = s.Restart()
	s.same("repeated after a restart", first.Instances, s.send(request).Instances)
	if listed := s.listed(); len(listed) != 2 {
		s.Errorf("%d instances run", len(listed))
	}
}

func (s suite) lostReply() {
	request := s.prepare(&pb.LaunchStamp{Id: "pool-a", Attempt: 1, Size: 2}, onDemand, "m5.large")
	s.LoseReply()
	if _, err := s.Provider.Launch(s.Context(), request); !errors.Is(err, cloud.ErrUnknown) {
		s.Fatalf("got %v, want an unknown result", err)
	}
	launched := s.listed()
	if len(launched) != 2 {
		s.Fatalf("%d instances run", len(launched))
	}
	s.same("repeated", launched, s.send(request).Instances)
	s.same("listed", launched, s.listed())
}

func (s suite) mismatch() {
	stamp := &pb.LaunchStamp{Id: "pool-a", Attempt: 1, Size: 1}
	first := s.send(s.prepare(stamp, onDemand, "m5.large"))
	if _, err := s.Provider.Launch(s.Context(), s.prepare(stamp, onDemand, "m5.xlarge")); !errors.Is(err, cloud.ErrUnknown) {
		s.Errorf("got %v, want an unknown result", err)
	}
	s.same("listed", first.Instances, s.listed())
}

func (s suite) shortage() {
	s.Limit("m5.large", 2)
	want := []*pb.Shortage{{InstanceType: "m5.large", Zone: zoneA, CapacityType: spot, Code: "InsufficientInstanceCapacity"}}
	for attempt, step := range []struct {
		types     []string
		instances int
	}{{[]string{"m5.large"}, 2}, {[]string{"m5.large"}, 0}, {[]string{"m5.large", "m5.xlarge"}, 3}} {
		request := s.prepare(&pb.LaunchStamp{Id: "pool-a", Attempt: int32(attempt), Size: 3}, spot, step.types...) //nolint:gosec // Small.
		for range 2 {
			result := s.send(request)
			if diff := cmp.Diff(want, result.Shortages, protocmp.Transform()); diff != "" || len(result.Instances) != step.instances {
				s.Errorf("attempt %d gave %d instances, want %d; shortages:\n%s", attempt, len(result.Instances), step.instances, diff)
			}
		}
	}
}

// end terminates an instance until it is gone.
func (s suite) end(providerID string) {
	s.Helper()
	for try, gone := 0, false; !gone; try++ {
		var err error
		if gone, err = s.Provider.Terminate(s.Context(), providerID); err != nil || try == 5 {
			s.Fatalf("try %d: %v", try, err)
		}
	}
}

func (s suite) terminate() {
	launched := s.send(s.prepare(&pb.LaunchStamp{Id: "pool-a", Attempt: 1, Size: 2}, onDemand, "m5.large")).Instances
	s.end(launched[0].ProviderId)
	s.same("listed", launched[1:], s.listed())
	for _, id := range []string{launched[0].ProviderId, "aws:///" + zoneA + "/i-0123456789abcdef0"} {
		if gone, err := s.Provider.Terminate(s.Context(), id); !gone || err != nil {
			s.Errorf("%s: gone %t, error %v", id, gone, err)
		}
	}
}

func (s suite) notices() {
	launched := s.send(s.prepare(&pb.LaunchStamp{Id: "pool-a", Attempt: 1, Size: 2}, spot, "m5.large")).Instances
	for _, instance := range launched {
		s.Warn(instance.ProviderId)
		notices, err := s.Provider.Notices(s.Context())
		if err != nil || len(notices) != 1 || len(notices[0].Interruptions) != 1 {
			s.Fatalf("notices %v, error %v", notices, err)
		}
		if got := notices[0].Interruptions[0]; got.Kind != pb.Interruption_KIND_SPOT_WARNING || got.InstanceId != path.Base(instance.ProviderId) || got.SentMs == 0 {
			s.Errorf("interruption: %v", got)
		}
		s.must(s.Provider.Acknowledge(s.Context(), notices[0]))
	}
}
