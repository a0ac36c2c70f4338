package contract

import (
	"path"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Account holds the levers of what a cloud's account has.
type Account struct {
	// Reserve makes a reservation. A block's instances are ended half an hour before its end.
	Reserve func(r *pb.Reservation, count int32, tags map[string]string)
	Cancel  func(reservation string)
	// AddGroup makes a placement group, which is named as its ID.
	AddGroup func(machine.PlacementGroup)
	// Shift moves the cluster away from zone a.
	Shift func(zoneID string, until time.Time)
}

func large(zone string) *pb.Offering {
	return &pb.Offering{InstanceType: "m5.large", Zone: zone, CapacityType: onDemand}
}

func inReservation(id string) *pb.Offering {
	return &pb.Offering{InstanceType: "m5.large", Zone: zoneA, CapacityType: pb.CapacityType_CAPACITY_TYPE_RESERVED, Reservation: id}
}

func reservation(id string, kind pb.Reservation_Kind) *pb.Reservation {
	r := &pb.Reservation{Id: id, InstanceType: "m5.large", Zone: zoneA, Kind: kind}
	if kind == pb.Reservation_KIND_BLOCK {
		ends := time.Now().Add(24 * time.Hour).Truncate(time.Hour)
		r.EndsMs, r.ReclaimedMs = ends.UnixMilli(), ends.Add(-30*time.Minute).UnixMilli()
	}
	return r
}

// order launches some instances of one offering.
func (s suite) order(id string, size int32, option *pb.Offering) cloud.LaunchResult {
	s.Helper()
	return s.send(s.prepareOptions(&pb.LaunchStamp{Id: id, Attempt: 1, Size: size}, option))
}

func equal[T any](s suite, what string, want, got T) {
	s.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// reading asks a provider that has nothing cached.
func (s suite) reading() []*pb.ReservationCount {
	s.Helper()
	s.Provider = s.Restart()
	return s.resolve().GetCounts().GetCounts()
}

func (s suite) reservationsAreSelected() {
	all := []*pb.Reservation{
		reservation("cr-1", pb.Reservation_KIND_ORDINARY), reservation("cr-2", pb.Reservation_KIND_BLOCK), reservation("cr-3", pb.Reservation_KIND_INTERRUPTIBLE),
	}
	s.Reserve(all[2], 3, map[string]string{"team": "ml"})
	s.Reserve(all[1], 2, map[string]string{"team": "web"})
	s.Reserve(all[0], 1, nil)
	s.Reserve(reservation("cr-4", pb.Reservation_KIND_ORDINARY), 1, map[string]string{"other": "ml"})
	s.Class.Spec.CapacityReservationSelectorTerms = []api.CapacityReservationSelectorTerm{{Tags: map[string]string{"team": "*"}}, {ID: "cr-1"}, {ID: "cr-9"}}
	sizes := s.resolve()
	equal(s, "reservations", all, sizes.Reservations)
	equal(s, "counts", []*pb.ReservationCount{{Id: "cr-1", Total: 1, Free: 1}, {Id: "cr-2", Total: 2, Free: 2}, {Id: "cr-3", Total: 3, Free: 3}}, sizes.Counts.Counts)
	status := s.Class.Status
	if !meta.IsStatusConditionTrue(status.Conditions, api.ConditionReservationsReady) || len(status.CapacityReservations) != 3 ||
		status.CapacityReservations[1].ReservationType != model.ReservationBlock || !status.CapacityReservations[2].Interruptible {
		s.Errorf("status: %+v", status)
	}
	for _, r := range all {
		equal(s, "launched", inReservation(r.Id), s.order("pool-"+r.Id, 1, inReservation(r.Id)).Instances[0].Offering)
	}
}

func (s suite) reservationIsFinite() {
	s.Reserve(reservation("cr-1", pb.Reservation_KIND_ORDINARY), 2, nil)
	s.Class.Spec.CapacityReservationSelectorTerms = []api.CapacityReservationSelectorTerm{{ID: "cr-1"}}
	result := s.order("pool-a", 3, inReservation("cr-1"))
	if len(result.Instances) != 2 || len(result.Shortages) != 1 || result.Shortages[0].Reservation != "cr-1" {
		s.Fatalf("result: %v", result)
	}
	s.same("listed", result.Instances, s.listed())
	equal(s, "when full", []*pb.ReservationCount{{Id: "cr-1", Total: 2}}, s.reading())
	s.end(result.Instances[0].ProviderId)
	equal(s, "after a termination", []*pb.ReservationCount{{Id: "cr-1", Total: 2, Free: 1}}, s.reading())
	s.Cancel("cr-1")
	equal(s, "the instance of a cancelled one", large(zoneA), s.listed()[0].Offering)
	if counts := s.reading(); len(counts) > 0 {
		s.Errorf("a cancelled one is still read: %v", counts)
	}
}

func (s suite) join(strategy machine.Strategy, partitions int32) {
	s.AddGroup(machine.PlacementGroup{ID: "pg-1", Strategy: strategy, Partitions: partitions})
	s.Class.Spec.PlacementGroupSelector = &api.PlacementGroupSelector{ID: "pg-1"}
}

func (s suite) refusedByGroup(result cloud.LaunchResult, instances int) {
	s.Helper()
	if len(result.Instances) != instances || len(result.Shortages) != 1 || result.Shortages[0].PlacementGroup != "pg-1" {
		s.Errorf("want %d instances and a shortage in the group, got %v", instances, result)
	}
}

func (s suite) clusterGroup() {
	s.join(machine.StrategyCluster, 0)
	sizes := s.resolve()
	if model.Labels(sizes.Labels).Value(model.LabelPlacementGroup) != "pg-1" || slices.ContainsFunc(sizes.Sizes, func(size *pb.Size) bool { return size.InstanceType == "t3.large" }) {
		s.Errorf("the class has the labels %v, or offers t3.large", sizes.Labels)
	}
	equal(s, "group", "pg-1", s.order("pool-a", 1, large(zoneB)).Instances[0].PlacementGroup)
	s.refusedByGroup(s.order("pool-b", 1, large(zoneA)), 0)
}

func (s suite) spreadGroup() {
	s.join(machine.StrategySpread, 0)
	s.refusedByGroup(s.order("pool-a", 8, large(zoneA)), 7)
	equal(s, "instances in another zone", 1, len(s.order("pool-b", 1, large(zoneB)).Instances))
}

func (s suite) partitionGroup() {
	s.join(machine.StrategyPartition, 3)
	equal(s, "partitions", int32(3), s.resolve().Partitions)
	second := large(zoneA)
	second.Partition = 2
	tied := s.order("pool-a", 1, second).Instances[0]
	s.order("pool-b", 1, large(zoneA))
	for _, instance := range s.listed() {
		if partition := instance.Offering.Partition; partition < 1 || partition > 3 || instance.ProviderId == tied.ProviderId && partition != 2 {
			s.Errorf("%s is in partition %d", path.Base(instance.ProviderId), partition)
		}
	}
}

func (s suite) zoneShifts() {
	c, err := s.Provider.Catalog(s.Context())
	s.must(err)
	id, until := model.Labels(c.Zones[0].Labels).Value(model.LabelZoneID), time.Now().Add(time.Hour).Truncate(time.Second)
	if shifts, err := s.Provider.ZoneShifts(s.Context()); err != nil || len(shifts) > 0 {
		s.Fatalf("shifts %v, error %v", shifts, err)
	}
	s.Shift(id, until)
	shifts, err := s.Provider.ZoneShifts(s.Context())
	s.must(err)
	equal(s, "shifts", []*pb.ZoneShift{{ZoneId: id, UntilMs: until.UnixMilli()}}, shifts)
}
