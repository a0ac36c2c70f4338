package machine

import (
	"maps"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// Listing is everything that a catalog is made from.
type Listing struct {
	// Types are sorted by name.
	Types []Type
	// ZoneIDs has a key for every zone. An ID that is not known is empty.
	ZoneIDs                     map[string]string
	BuiltinPrices, ModelledSpot bool
	Overheads                   Overheads
}

// Catalog is what a catalog.Catalog is defined as. The providers convert one to this for what is no part of the public API.
type Catalog struct {
	listing Listing
	proto   func() *pb.Catalog
}

// NewCatalog keeps the listing, and a function that gives it in the log's form.
func NewCatalog(listing Listing, proto func() *pb.Catalog) *Catalog { return &Catalog{listing, proto} }

// Listing is shared: do not write to it.
func (c *Catalog) Listing() *Listing { return &c.listing }

// Proto is shared too.
func (c *Catalog) Proto() *pb.Catalog { return c.proto() }

// Zones returns the names of all, sorted.
func (l *Listing) Zones() []string { return slices.Sorted(maps.Keys(l.ZoneIDs)) }

// Spec returns what EC2 says of a type, or nil.
func (c *Catalog) Spec(name string) *Spec {
	at, found := slices.BinarySearchFunc(c.listing.Types, name, func(t Type, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return c.listing.Types[at].Spec
}

// Sizes returns the types that a class can run in a placement group, and how large they are. A nil class runs all.
func (c *Catalog) Sizes(class *api.EC2NodeClass, group PlacementGroup) (*pb.ClassSizes, error) {
	sizer, err := NewSizer(class, group, c.listing.Overheads)
	if err != nil {
		return nil, err
	}
	sizes := sizer.Common()
	sizes.NodeClass, sizes.Zones, sizes.Sizes = "default", c.listing.Zones(), make([]*pb.Size, 0, len(c.listing.Types))
	if class != nil {
		sizes.NodeClass = class.Name
	}
	for i := range c.listing.Types {
		if t := &c.listing.Types[i]; class == nil || sizer.Runs(t) {
			sizes.Sizes = append(sizes.Sizes, sizer.Size(t))
		}
	}
	return sizes, nil
}
