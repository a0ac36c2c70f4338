// Package catalog holds sets of instance types with their prices: the built-in one of real EC2 types,
// and those in catalog files.
package catalog

import (
	"hash/fnv"
	"strings"
	"sync"

	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// LabelKeys lists the keys under karpenter.k8s.aws that instance types carry, sorted.
func LabelKeys() []string { return machine.LabelKeys() }

// Catalog is a set of instance types with zones and prices. It never changes, and is safe for
// concurrent use.
type Catalog machine.Catalog

// New is for this module's providers, which alone can make a listing. It keeps the listing.
func New(listing machine.Listing) *Catalog {
	return (*Catalog)(machine.NewCatalog(listing, sync.OnceValue(func() *pb.Catalog { return protoOf(&listing) })))
}

func (c *Catalog) listing() *machine.Listing { return (*machine.Catalog)(c).Listing() }

var builtin = sync.OnceValue(loadBuiltin)

// Builtin returns the EC2 types of us-east-1a to c, with list prices and modelled spot prices.
func Builtin() *Catalog { return builtin() }

func builtinZoneIDs() map[string]string {
	// The mapping differs between accounts; this is one of them.
	return map[string]string{"us-east-1a": "use1-az6", "us-east-1b": "use1-az1", "us-east-1c": "use1-az2"}
}

func loadBuiltin() *Catalog {
	rows := machine.BuiltinRows()
	listing := machine.Listing{
		Types:         make([]machine.Type, len(rows)),
		ZoneIDs:       builtinZoneIDs(),
		BuiltinPrices: true,
		ModelledSpot:  true,
		Overheads:     machine.DefaultOverheads(),
	}
	region := model.Labels{{Key: model.LabelRegion, Value: machine.BuiltinRegion}}
	zonesByLetters := map[string][]string{}
	for i := range rows {
		row := &rows[i]
		if zonesByLetters[row.Zones] == nil {
			for _, letter := range row.Zones {
				zonesByLetters[row.Zones] = append(zonesByLetters[row.Zones], machine.BuiltinRegion+string(letter))
			}
		}
		t := machine.Type{Name: row.Name, Spec: &row.Spec, Labels: region, OnDemandMicros: row.OnDemandMicros, Zones: zonesByLetters[row.Zones]}
		if row.Spot {
			t.SpotMicros = make([]int64, len(t.Zones))
			for z, zone := range t.Zones {
				t.SpotMicros[z] = modelSpot(t.Name, zone, t.OnDemandMicros)
			}
		}
		listing.Types[i] = t
	}
	return New(listing)
}

// modelSpot makes up a spot price: 30 to 45% of the list price by family, give or take 4 points by
// type and zone. It follows no market.
func modelSpot(name, zone string, onDemandMicros int64) int64 {
	draw := func(text string, n uint32) int64 {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(text))
		return int64(hash.Sum32() % n)
	}
	family, _, _ := strings.Cut(name, ".")
	permille := 300 + draw(family, 151) + draw(zone+name, 81) - 40
	return max(1, onDemandMicros*permille/1000)
}

// Proto returns the catalog in the log's form. The result is shared: do not write to it.
func (c *Catalog) Proto() *pb.Catalog { return (*machine.Catalog)(c).Proto() }

func protoOf(listing *machine.Listing) *pb.Catalog {
	out := &pb.Catalog{
		Types:         make([]*pb.InstanceType, len(listing.Types)),
		BuiltinPrices: listing.BuiltinPrices,
		ModelledSpot:  listing.ModelledSpot,
	}
	for _, zone := range listing.Zones() {
		labels := model.Labels{{Key: model.LabelZone, Value: zone}}
		if id := listing.ZoneIDs[zone]; id != "" {
			labels = labels.With(model.LabelZoneID, id)
		}
		out.Zones = append(out.Zones, &pb.Zone{Name: zone, Labels: labels})
	}
	var labeller machine.Labeller
	for i := range listing.Types {
		t := &listing.Types[i]
		out.Types[i] = &pb.InstanceType{Name: t.Name, Labels: labeller.Labels(t), Offerings: offeringsOf(t)}
	}
	return out
}

func offeringsOf(t *machine.Type) []*pb.Offering {
	slab := make([]pb.Offering, len(t.Zones)+len(t.SpotMicros))
	offerings := make([]*pb.Offering, 0, len(slab))
	add := func(zone string, capacityType pb.CapacityType, micros int64) {
		o := &slab[len(offerings)]
		o.Zone, o.CapacityType, o.PriceMicros = zone, capacityType, micros
		offerings = append(offerings, o)
	}
	for z, zone := range t.Zones {
		if t.OnDemandMicros > 0 {
			add(zone, pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, t.OnDemandMicros)
		}
		if len(t.SpotMicros) > 0 && t.SpotMicros[z] > 0 {
			add(zone, pb.CapacityType_CAPACITY_TYPE_SPOT, t.SpotMicros[z])
		}
	}
	return offerings
}

// Sizes returns the types that a class can run and how large they are with its kubelet
// and disks, in all the catalog's zones. With no class it sizes every type as a default AL2023 node,
// under the name "default".
func (c *Catalog) Sizes(class *api.EC2NodeClass) (*pb.ClassSizes, error) {
	return (*machine.Catalog)(c).Sizes(class, machine.PlacementGroup{})
}
