package simulated

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

// spreadLimit is how many instances a spread group takes in one zone.
const spreadLimit = 7

// group returns the zero group if the selector is nil or finds none.
func (c *provider) group(selector *api.PlacementGroupSelector) cloudworld.PlacementGroup {
	for _, group := range c.world.PlacementGroups {
		if selector != nil && (selector.ID == group.ID || selector.ID == "" && selector.Name == group.Name) {
			return group
		}
	}
	return cloudworld.PlacementGroup{}
}

// occupancy is a placement group with the offerings of its instances.
type occupancy struct {
	cloudworld.PlacementGroup
	members []offering
}

func (c *provider) occupancyOf(id string) *occupancy {
	if id == "" {
		return &occupancy{}
	}
	group := &occupancy{PlacementGroup: c.group(&api.PlacementGroupSelector{ID: id})}
	for _, m := range c.existing() {
		if m.launch.PlacementGroup == id {
			group.members = append(group.members, m.launched.offering)
		}
	}
	return group
}

func (g *occupancy) count(zone string, partition int32) (members int) {
	for _, member := range g.members {
		if member.Zone == zone && member.Partition == partition {
			members++
		}
	}
	return members
}

func (g *occupancy) hasRoomIn(zone string) bool {
	switch g.Strategy {
	case cloudworld.Cluster:
		return len(g.members) == 0 || g.members[0].Zone == zone
	case cloudworld.Spread:
		return g.count(zone, 0) < spreadLimit
	default:
		return true
	}
}

// join adds an instance. Unless it asks for a partition, it gets the emptiest of its zone.
func (g *occupancy) join(o offering) offering {
	if g.Partitions > 0 && o.Partition == 0 {
		o.Partition = 1
		for next := int32(2); next <= g.Partitions; next++ {
			if g.count(o.Zone, next) < g.count(o.Zone, o.Partition) {
				o.Partition = next
			}
		}
	}
	g.members = append(g.members, o)
	return o
}

// ZoneShifts names a zone that the catalog gives no ID by its name.
func (c *provider) ZoneShifts(context.Context) ([]*pb.ZoneShift, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var shifts []*pb.ZoneShift
	for _, zone := range c.catalog.Proto().Zones {
		if shift := c.world.ZoneShifts[zone.Name]; c.world.Shifted(zone.Name, c.now()) {
			id := cmp.Or(model.Labels(zone.Labels).Value(model.LabelZoneID), zone.Name)
			shifts = append(shifts, &pb.ZoneShift{ZoneId: id, UntilMs: millis(shift.Until), Automatic: shift.Automatic})
		}
	}
	slices.SortFunc(shifts, func(a, b *pb.ZoneShift) int { return strings.Compare(a.ZoneId, b.ZoneId) })
	return shifts, nil
}
