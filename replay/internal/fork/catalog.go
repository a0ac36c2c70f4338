package fork

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/scenario"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// A price that moves by less than this is not worth a step. Spot prices move all the time.
const leastPriceChangePercent = 5

// addCatalog lists the types that some pool allows or some node has, as large as they were recorded to be.
func (b *builder) addCatalog() error {
	var sizes []*pb.Size
	pools := b.allPools()
	b.offered = map[string]bool{}
	for _, t := range b.at.Catalog.GetTypes() {
		if size := b.sizeOf(t, pools); size != nil && len(t.Offerings) > 0 {
			sizes, b.offered[t.Name] = append(sizes, size), true
		}
	}
	if len(sizes) == 0 {
		return errors.New("no NodePool allows an instance type whose size the log has, so there is nothing to simulate")
	}
	types, err := catalog.FromProto(b.at.Catalog, sizes)
	if err != nil {
		return fmt.Errorf("the recorded catalog cannot be simulated: %w", err)
	}
	b.scenario.Catalog = &scenario.Catalog{Types: types}
	b.addPrices()
	return nil
}

// allPools returns every version of every pool, changed or recorded.
func (b *builder) allPools() []*pb.Pool {
	pools := b.at.Pools.Values()
	for _, event := range b.later {
		if pool := event.GetPool(); pool != nil {
			pools = append(pools, pool)
		}
	}
	for i, pool := range pools {
		if b.change.Revise != nil {
			pools[i] = projection.Pool(b.change.Revise(projection.KubePool(pool)).(*api.NodePool)).Object.GetPool()
		}
	}
	for _, object := range b.change.Objects {
		if pool, ok := object.(*api.NodePool); ok {
			pools = append(pools, projection.Pool(pool).Object.GetPool())
		}
	}
	return pools
}

// sizeOf returns nil for a type that is of no use to the fork.
func (b *builder) sizeOf(t *pb.InstanceType, pools []*pb.Pool) *pb.Size {
	var sizes []*pb.Size
	for _, pool := range pools {
		labels := model.Labels(t.Labels).Merge(b.sizes[pool.NodeClass].GetLabels())
		rulesOut := func(r *pb.Requirement) bool {
			value, present := labels.Get(r.Key)
			return present && !model.Admits(r, value, true)
		}
		if slices.ContainsFunc(pool.Requirements, rulesOut) && !b.world.types[t.Name] {
			continue
		}
		if size := b.sizeIn(pool.NodeClass, t.Name); size != nil && !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	if len(sizes) == 0 {
		return nil
	}
	// Linux goes first: its count of pods is a real limit, and Windows has a resource for its own.
	merged := proto.CloneOf(slices.MinFunc(sizes, func(x, y *pb.Size) int { return cmp.Compare(x.LicenceMicros, y.LicenceMicros) }))
	for _, size := range sizes {
		has := model.ResourcesOf(size.Allocatable)
		if !has.Standard().Equal(model.ResourcesOf(merged.Allocatable).Standard()) {
			b.note("node classes give one instance type different sizes, and the simulation uses one of them for all")
		}
		// The stand-in of each class takes from these what is its own: its EFAs, or Windows' addresses and licence.
		extra := model.Resources{Extended: has.Extended}
		merged.Capacity, merged.Allocatable = model.ResourcesOf(merged.Capacity).Max(extra).Proto(), model.ResourcesOf(merged.Allocatable).Max(extra).Proto()
		merged.LicenceMicros = max(merged.LicenceMicros, size.LicenceMicros)
	}
	return merged
}

// sizesOf takes any recorded class's word for a class that the change adds.
func (b *builder) sizesOf(class string) *pb.ClassSizes {
	if b.sizes[class] == nil && len(b.sizes) > 0 {
		return b.sizes[slices.Min(slices.Collect(maps.Keys(b.sizes)))]
	}
	return b.sizes[class]
}

func (b *builder) sizeIn(class, instanceType string) *pb.Size {
	sizes := b.sizesOf(class).GetSizes()
	if i := slices.IndexFunc(sizes, func(size *pb.Size) bool { return size.InstanceType == instanceType }); i >= 0 {
		return sizes[i]
	}
	return nil
}

func offeringsOf(instanceType, zone string, capacityType pb.CapacityType) scenario.Offerings {
	return scenario.Offerings{InstanceType: instanceType, Zone: zone, CapacityType: scenario.CapacityType(model.CapacityTypeLabel(capacityType))}
}

func (b *builder) addPrices() {
	prices := map[scenario.Offerings]int64{}
	for _, t := range b.at.Catalog.GetTypes() {
		for _, o := range t.Offerings {
			prices[offeringsOf(t.Name, o.Zone, o.CapacityType)] = o.PriceMicros
		}
	}
	reprice := func(ms int64, instanceType string, o *pb.Offering) {
		which := offeringsOf(instanceType, o.Zone, o.CapacityType)
		if last, known := prices[which]; known && b.offered[instanceType] && 100*max(o.PriceMicros-last, last-o.PriceMicros) > leastPriceChangePercent*last {
			prices[which] = o.PriceMicros
			b.step(ms, scenario.Step{Price: &scenario.Price{Offerings: which, USD: units.Dollars(max(o.PriceMicros, 1))}})
		}
	}
	for _, event := range b.later {
		for _, o := range event.GetPrices().GetOfferings() {
			reprice(event.TimeMs, o.InstanceType, o)
		}
		for _, t := range event.GetCatalog().GetTypes() {
			for _, o := range t.Offerings {
				reprice(event.TimeMs, t.Name, o)
			}
		}
	}
}
