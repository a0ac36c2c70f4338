package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/cloud/simulated"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

// Account is what only AWS knows, as far as the user has told it.
type Account struct {
	reservations []freeSlots
	groups       []cloudworld.PlacementGroup
}

// freeSlots lacks the type and zone if a class's status is to give them.
type freeSlots struct {
	id, instanceType, zone string
	free                   int32
}

// ParseAccount reads the values of --reservation and --placement-group.
func ParseAccount(reservations, groups []string) (Account, error) {
	var a Account
	for _, text := range reservations {
		id, rest, _ := strings.Cut(text, "=")
		parts := strings.Split(rest, ":")
		free, err := strconv.ParseInt(parts[0], 10, 32)
		if !strings.HasPrefix(id, "cr-") || err != nil || free < 0 || free > manifest.MaxPods || len(parts) != 1 && len(parts) != 3 || slices.Contains(parts, "") {
			return a, fmt.Errorf("--reservation %q: give an ID and its free slots, as in cr-123=4, or with a type and a zone, as in cr-123=4:m5.large:us-east-1a", text)
		}
		if a.reservation(id) != nil {
			return a, fmt.Errorf("--reservation %q: that ID is given twice", text)
		}
		parts = append(parts, "", "")
		a.reservations = append(a.reservations, freeSlots{id, parts[1], parts[2], int32(free)})
	}
	for _, text := range groups {
		name, strategy, _ := strings.Cut(text, "=")
		group := cloudworld.PlacementGroup{Name: name, Strategy: cloudworld.Strategy(strategy)}
		known := group.Strategy == cloudworld.Cluster || group.Strategy == cloudworld.Spread
		if count, is := strings.CutPrefix(strategy, string(cloudworld.Partition)+":"); is {
			partitions, err := strconv.ParseInt(count, 10, 32)
			group.Strategy, group.Partitions, known = cloudworld.Partition, int32(partitions), err == nil && partitions >= 1 && partitions <= cloudworld.MaxPartitions
		}
		if name == "" || !known {
			return a, fmt.Errorf("--placement-group %q: give a name or ID, then =cluster, =spread or =partition:N, with N from 1 to %d", text, cloudworld.MaxPartitions)
		}
		if a.group(name) != nil {
			return a, fmt.Errorf("--placement-group %q: that group is given twice", text)
		}
		a.groups = append(a.groups, group)
	}
	return a, nil
}

func (a Account) reservation(id string) *freeSlots {
	if i := slices.IndexFunc(a.reservations, func(r freeSlots) bool { return r.id == id }); i >= 0 {
		return &a.reservations[i]
	}
	return nil
}

func (a Account) group(nameOrID string) *cloudworld.PlacementGroup {
	if i := slices.IndexFunc(a.groups, func(g cloudworld.PlacementGroup) bool { return g.Name == nameOrID }); i >= 0 {
		return &a.groups[i]
	}
	return nil
}

func groupOf(class *api.EC2NodeClass) string {
	if class == nil || class.Spec.PlacementGroupSelector == nil {
		return ""
	}
	return cmp.Or(class.Spec.PlacementGroupSelector.ID, class.Spec.PlacementGroupSelector.Name)
}

// sizes sizes a class, which may be nil, in its placement group. Only a cloud can name one to the catalog.
func (a Account) sizes(from *catalog.Catalog, class *api.EC2NodeClass) (*pb.ClassSizes, error) {
	sizes, err := from.Sizes(class)
	given := a.group(groupOf(class))
	if err != nil || given == nil {
		return sizes, err
	}
	group := *given
	group.ID = cmp.Or(class.Spec.PlacementGroupSelector.ID, cloudworld.GroupID(group.Name))
	world := &cloudworld.World{Catalog: from, PlacementGroups: []cloudworld.PlacementGroup{group}}
	provider, err := simulated.New(cloudworld.Config{Now: func() time.Time { return time.UnixMilli(startMs) }, World: world})
	if err != nil {
		return nil, err
	}
	_, grouped, err := provider.ResolveClass(context.Background(), class, true)
	if err == nil {
		sizes.Sizes, sizes.Labels, sizes.Partitions, sizes.MostPerZone = grouped.Sizes, grouped.Labels, grouped.Partitions, grouped.MostPerZone
	}
	return sizes, err
}
