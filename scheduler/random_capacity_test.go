package scheduler_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

const (
	reservationKey = "karpenter.k8s.aws/capacity-reservation-id"
	partitionKey   = "karpenter.k8s.aws/placement-group-partition"
	zoneIDKey      = "topology.k8s.aws/zone-id"
)

// withCapacityFeatures adds reservations to a random cluster, and sometimes partitions and a shifted zone.
func withCapacityFeatures(seed uint64) *cluster {
	c, d := randomCluster(seed), dice{rand.New(rand.NewPCG(seed, 2))}
	c.slots = map[string]int32{}
	for i := range 1 + d.IntN(3) {
		r := &pb.Reservation{Id: nameOf("cr-", i), InstanceType: pick(d, c.catalog.Types...).Name, Zone: pick(d, zones...), Kind: pb.Reservation_KIND_ORDINARY}
		c.sizes.Reservations, c.slots[r.Id] = append(c.sizes.Reservations, r), pick[int32](d, 0, 1, 1, 2, 3)
	}
	if d.oneIn(4) {
		c.sizes.Partitions = pick[int32](d, 1, 2, 3)
	}
	if d.oneIn(5) {
		c.shifted = pick(d, zones...)
		for _, zone := range c.catalog.Zones {
			zone.Labels = labelList(map[string]string{zoneKey: zone.Name, zoneIDKey: "id-" + zone.Name})
		}
	}
	requirement := func() *pb.Requirement {
		return pick(d, in(capacityKey, "reserved"), in(capacityKey, "reserved", "on-demand"), in(reservationKey, some(d, "cr-0", "cr-1")...),
			&pb.Requirement{Key: reservationKey, Operator: pb.Operator_OPERATOR_NOT_IN, Values: []string{"cr-0"}},
			in(partitionKey, some(d, "1", "2", "3")...))
	}
	for _, pool := range c.pools {
		if d.oneIn(4) {
			pool.Requirements = append(pool.Requirements, requirement())
		}
	}
	for _, class := range c.classes {
		if d.oneIn(5) {
			class.NodeTerms = append(class.NodeTerms, selecting(requirement()))
		}
		if c.sizes.Partitions > 0 && len(class.Spreads) == 0 && d.oneIn(2) {
			class.Spreads = []*pb.Spread{{TopologyKey: partitionKey, MaxSkew: 1, Selector: selecting(in("app", class.Labels[0].Value))}}
		}
	}
	return c
}

// capacityEvents gives the free slots, with as many again in use by others, and the shift.
func (c *cluster) capacityEvents() (events []*pb.Event) {
	for _, r := range c.sizes.Reservations {
		events = append(events, reading(startMs, r.Id, 2*c.slots[r.Id], c.slots[r.Id]))
	}
	if c.shifted != "" {
		events = append(events, &pb.Event{Kind: &pb.Event_ZoneShifts{ZoneShifts: &pb.ZoneShifts{Shifts: []*pb.ZoneShift{{ZoneId: "id-" + c.shifted}}}}})
	}
	return events
}

func reading(askedMs int64, id string, total, free int32) *pb.Event {
	counts := &pb.ReservationCounts{AskedMs: askedMs, Counts: []*pb.ReservationCount{{Id: id, Total: total, Free: free}}}
	return &pb.Event{Kind: &pb.Event_ReservationCounts{ReservationCounts: counts}}
}

// sold lists the labels that tell a type's offerings apart.
func (c *cluster) sold(listed *pb.InstanceType) (all []map[string]string) {
	add := func(labels map[string]string) {
		if c.sizes.Partitions == 0 {
			all = append(all, labels)
		}
		for partition := range int(c.sizes.Partitions) {
			labels[partitionKey] = strconv.Itoa(partition + 1)
			all = append(all, maps.Clone(labels))
		}
	}
	for _, o := range listed.Offerings {
		add(map[string]string{zoneKey: o.Zone, capacityKey: capacityNames[o.CapacityType]})
	}
	for _, r := range c.sizes.Reservations {
		if r.InstanceType == listed.Name {
			add(map[string]string{zoneKey: r.Zone, capacityKey: "reserved", reservationKey: r.Id})
		}
	}
	return all
}

var capacityNames = map[pb.CapacityType]string{
	pb.CapacityType_CAPACITY_TYPE_ON_DEMAND: "on-demand", pb.CapacityType_CAPACITY_TYPE_SPOT: "spot", pb.CapacityType_CAPACITY_TYPE_RESERVED: "reserved",
}

// onSale reports whether a node could be launched beside those of the plan.
func (p *plan) onSale(m *machine) bool {
	id := m.labels[reservationKey]
	return m.labels[zoneKey] != p.shifted && (id == "" || p.taken[id] < p.slots[id])
}

// takeSlot checks that a claim can become nothing but a node of its planned reservation, or of none, and that there is a slot for it.
func (p *plan) takeSlot(planned *machine, options []*machine) error {
	id := planned.labels[reservationKey]
	if !p.onSale(planned) || slices.ContainsFunc(options, func(m *machine) bool { return m.labels[reservationKey] != id }) {
		return fmt.Errorf("a claim for %v overbooks, is in a shifted zone, or may go to another reservation", planned.labels)
	}
	p.taken[id]++
	return nil
}

func TestRandomPlansOverbookNoReservationAndKeepToPartitionsAndShifts(t *testing.T) {
	var reserved, exhausted, faults int
	warm, seeds := scheduler.New(), (*planSeeds+1)/2
	for seed := *firstSeed; seed < *firstSeed+seeds && faults < 5; seed++ {
		c := withCapacityFeatures(seed)
		r := c.load(t)
		_, decisions := r.runUntil(pb.Pass_STAGE_PROVISION)
		p, err := c.check(decisions)
		if err != nil {
			faults++
			t.Errorf("%v\n\tgo test ./scheduler -run RandomPlansOverbook -v -first-plan-seed %d -plan-seeds 1", err, seed)
		}
		if *planSeeds == 1 {
			t.Logf("%v\nsizes %v\nslots %v, shifted %q\npools %v\nnodes %v\nclasses %v\npending %v\ndecisions %v",
				c.settings, c.sizes, c.slots, c.shifted, c.pools, c.nodes, c.classes, c.pending, decisions)
		}
		for id, slots := range c.slots {
			if reserved += int(p.taken[id]); slots > 0 && p.taken[id] == slots {
				exhausted++
			}
		}
		if seed%10 != 0 {
			continue
		}
		restored, err := reducer.Restore(reducer.Snapshot(r.state))
		if err != nil {
			t.Fatal(err)
		}
		if _, again := warm.Decide(restored, r.nowMs); !slices.EqualFunc(again, decisions, func(a, b *pb.Decision) bool { return proto.Equal(a, b) }) {
			t.Errorf("seed %d: a restored state gives %v, want %v", seed, again, decisions)
		}
	}
	if seeds >= 100 && (reserved < int(seeds)/4 || exhausted < int(seeds)/10) {
		t.Errorf("the clusters show little: %d slots taken, %d reservations used up", reserved, exhausted)
	}
}
