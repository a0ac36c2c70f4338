package fork

import (
	"maps"
	"slices"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

func cordonedByShift(s *state.State, h *state.Host) bool {
	return h.Node.GetCordoned() && s.Shift(h.Offering.GetZone(), s.NowMs) != nil
}

// addShifts repeats the zonal shifts, which cordon their zones' nodes if the recorded ones did.
func (b *builder) addShifts() {
	s, shifted := state.New(), map[string]*pb.ZoneShift{}
	s.Catalog = b.at.Catalog
	follow := func(ms int64, shifts []*pb.ZoneShift) {
		s.Memory.ZoneShifts = shifts
		for _, zone := range s.Catalog.GetZones() {
			was, now := shifted[zone.Name], s.Shift(zone.Name, ms)
			switch shifted[zone.Name] = now; {
			case now != nil && (was == nil || was.UntilMs != now.UntilMs):
				b.step(ms, scenario.Step{ZonalShift: &scenario.ZonalShift{
					Zone: zone.Name, For: durationOf(max(0, now.UntilMs-ms)), Automatic: now.Automatic, Cordon: new(b.world.shiftsCordon),
				}})
			case now == nil && was != nil && (was.UntilMs == 0 || ms < was.UntilMs):
				b.step(ms, scenario.Step{EndZonalShift: zone.Name})
			}
		}
	}
	follow(b.Span.StartMs, b.at.Memory.ZoneShifts)
	for _, event := range b.later {
		if shifts := event.GetZoneShifts(); shifts != nil {
			follow(event.TimeMs, shifts.Shifts)
		}
	}
}

func (f *Fork) groupOf(class string) string {
	return model.Labels(f.sizes[class].GetLabels()).Value(model.LabelPlacementGroup)
}

func (b *builder) addPlacementGroups() {
	cloud := &b.scenario.World.Cloud
	for _, class := range slices.Sorted(maps.Keys(b.sizes)) {
		id := b.groupOf(class)
		if id == "" || slices.ContainsFunc(cloud.PlacementGroups, func(g scenario.PlacementGroup) bool { return g.ID == id }) {
			continue
		}
		group := scenario.PlacementGroup{Name: id, ID: id, Strategy: cloudworld.Partition, Partitions: b.sizes[class].Partitions}
		if group.Partitions == 0 {
			group.Strategy = cloudworld.Cluster
		}
		if b.sizes[class].MostPerZone > 0 {
			group.Strategy = cloudworld.Spread
		}
		cloud.PlacementGroups = append(cloud.PlacementGroups, group)
	}
}

// givenGroup takes a selector to find the recorded group, unless it has another's ID.
func (b *builder) givenGroup(class *api.EC2NodeClass) *api.PlacementGroupSelector {
	selector, recorded := class.Spec.PlacementGroupSelector, b.groupOf(class.Name)
	if selector == nil {
		return nil
	}
	if recorded != "" && (selector.ID == "" || selector.ID == recorded) {
		return &api.PlacementGroupSelector{ID: recorded}
	}
	const name = "not-recorded"
	if cloud := &b.scenario.World.Cloud; !slices.ContainsFunc(cloud.PlacementGroups, func(g scenario.PlacementGroup) bool { return g.Name == name }) {
		cloud.PlacementGroups = append(cloud.PlacementGroups, scenario.PlacementGroup{Name: name, Strategy: cloudworld.Partition, Partitions: 1})
	}
	b.note("the log knows nothing of the placement group of EC2NodeClass %s, so it is taken to limit nothing", class.Name)
	return &api.PlacementGroupSelector{Name: name}
}
