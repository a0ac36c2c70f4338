package simulated_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

func (f *fixture) send(launch *pb.Launch, size int32) cloud.LaunchResult {
	launch.Stamp = &pb.LaunchStamp{Id: fmt.Sprint("launch-", len(f.store)), Attempt: 1, Size: size}
	return must(f.Launch(f.Context(), must(f.Prepare(f.Context(), launch, f.class))))
}

func (f *fixture) reserve(r cloudworld.Reservation) {
	r.ID, r.InstanceType, r.Zone = "cr-1", "s2", "a"
	f.world.Reservations = append(f.world.Reservations, &r)
}

func (f *fixture) takeSlots(size int32) cloud.LaunchResult {
	return f.send(&pb.Launch{Options: []*pb.Offering{{InstanceType: "s2", Zone: "a", CapacityType: pb.CapacityType_CAPACITY_TYPE_RESERVED, Reservation: "cr-1"}}}, size)
}

func (f *fixture) first() cloudworld.Machine { return must(f.Machines(f.Context()))[0] }

func expect[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

func TestASlotIsFreeOnlyOnceItsInstanceHasGone(t *testing.T) {
	f := setUp(t)
	f.world.TerminationTime, f.world.Shortages = time.Minute, []cloudworld.Shortage{{}}
	f.reserve(cloudworld.Reservation{Kind: pb.Reservation_KIND_ORDINARY, Count: 3, UsedByOthers: 1})
	result := f.takeSlots(3)
	expect(t, "during a general shortage", outcome(result), "s2 s2 s2:ReservationCapacityExceeded")
	must(f.Terminate(f.Context(), result.Instances[0].ProviderId))
	expect(t, "free while it shuts down", f.Free("cr-1"), "0")
	f.now = f.now.Add(time.Minute)
	expect(t, "free afterwards", f.Free("cr-1"), "1")
	must(0, f.Resize("cr-1", 0, 5))
	expect(t, "size and others' use, shrunk under an instance", []int32{f.world.Reservations[0].Count, f.world.Reservations[0].UsedByOthers}, "[1 0]")
}

func TestAnInstanceIsBilledOnceItsReservationHasEnded(t *testing.T) {
	f := setUp(t)
	f.reserve(cloudworld.Reservation{Kind: pb.Reservation_KIND_ORDINARY, Count: 2, Ends: f.now.Add(time.Hour)})
	f.takeSlots(1)
	expect(t, "price within it", f.first().PriceMicros, "0")
	expect(t, "label", f.first().Node.Labels[model.LabelReservation], "cr-1")
	f.now = f.now.Add(time.Hour)
	expect(t, "price after it", f.first().PriceMicros, "100000")
	expect(t, "a launch after it", outcome(f.takeSlots(1)), "s2:ReservationCapacityExceeded")
}

func TestABlockEndsItsInstances(t *testing.T) {
	f := setUp(t)
	f.reserve(cloudworld.Reservation{Kind: pb.Reservation_KIND_BLOCK, Count: 2, Ends: f.now.Add(2 * time.Hour), Reclaimed: f.now.Add(90 * time.Minute)})
	f.takeSlots(1)
	f.now = f.now.Add(89 * time.Minute)
	f.restart()
	expect(t, "instances before", f.listed(), "1")
	f.now = f.now.Add(time.Minute)
	expect(t, "instances and free slots after", []int{f.listed(), int(f.Free("cr-1"))}, "[0 0]")
}

func TestAnOwnerTakesFreeSlotsBackFirstAndWarns(t *testing.T) {
	f := setUp(t)
	f.reserve(cloudworld.Reservation{Kind: pb.Reservation_KIND_INTERRUPTIBLE, Count: 3})
	f.takeSlots(2)
	must(0, f.Reclaim(f.Context(), "cr-1", 2))
	notices := must(f.Notices(f.Context()))
	if len(notices) != 1 || notices[0].Interruptions[0].Kind != pb.Interruption_KIND_RESERVATION_WARNING || f.listed() != 2 {
		t.Fatalf("notices %v, with %d instances", notices, f.listed())
	}
	f.now = f.now.Add(2 * time.Minute)
	expect(t, "instances and free slots after", []int{f.listed(), int(f.Free("cr-1"))}, "[1 0]")
}

func TestPrioritiesGoBeforePrices(t *testing.T) {
	options := []*pb.Offering{{InstanceType: "s4", Zone: "a", CapacityType: onDemand}, {InstanceType: "s2", Zone: "a", CapacityType: onDemand}}
	f := setUp(t)
	expect(t, "with priorities", outcome(f.send(&pb.Launch{Options: options, Prioritized: true}, 1)), "s4")
	expect(t, "its bill", f.first().PriceMicros, "200000")
	expect(t, "without", outcome(f.send(&pb.Launch{Options: options}, 1)), "s2")
}

func launchBuiltin(t *testing.T, instanceType string, efa bool, edit func(*api.EC2NodeClassSpec)) cloudworld.Machine {
	f := setUp(t)
	f.world.Catalog = nil
	f.restart()
	edit(&f.class.Spec)
	f.send(&pb.Launch{Efa: efa, Options: []*pb.Offering{{InstanceType: instanceType, Zone: "us-east-1a", CapacityType: onDemand}}}, 1)
	return f.first()
}

func TestANodeHasEFAsOnlyByRequestOrByItsClass(t *testing.T) {
	efas := func(m cloudworld.Machine) int64 { return new(m.Node.Status.Allocatable[model.ResourceEFA]).Value() }
	plain := func(*api.EC2NodeClassSpec) {}
	expect(t, "unasked", efas(launchBuiltin(t, "p4d.24xlarge", false, plain)), "0")
	expect(t, "asked", efas(launchBuiltin(t, "p4d.24xlarge", true, plain)), "4")
	expect(t, "listed", efas(launchBuiltin(t, "p4d.24xlarge", false, func(spec *api.EC2NodeClassSpec) {
		spec.NetworkInterfaces = []api.NetworkInterface{{InterfaceType: api.InterfaceStandard}, {DeviceIndex: 1, InterfaceType: api.InterfaceEFAOnly}}
	})), "1")
}

func TestAWindowsNodeHasItsLabelsAndPaysForItsLicence(t *testing.T) {
	m := launchBuiltin(t, "m5.large", false, func(spec *api.EC2NodeClassSpec) { spec.AMISelectorTerms[0].Alias = "windows2022@latest" })
	expect(t, "labels", []string{m.Node.Labels[model.LabelOS], m.Node.Labels[model.LabelWindowsBuild]}, "[windows 10.0.20348]")
	expect(t, "price", m.PriceMicros, "188000")
}

func TestWithTheGateOffKarpSeesNoReservation(t *testing.T) {
	f := setUp(t)
	f.class.Spec.CapacityReservationSelectorTerms = []api.CapacityReservationSelectorTerm{{ID: "cr-1"}}
	f.reserve(cloudworld.Reservation{Kind: pb.Reservation_KIND_ORDINARY, Count: 2})
	f.takeSlots(1)
	f.world.NoReservations = true
	status, sizes, err := f.ResolveClass(f.Context(), f.class, false)
	expect(t, "reservations", len(must(sizes, err).Reservations)+len(status.CapacityReservations), "0")
	expect(t, "listed as", must(f.Instances(f.Context()))[0].Offering.CapacityType, "CAPACITY_TYPE_ON_DEMAND")
	expect(t, "its bill", f.first().PriceMicros, "0")
}
