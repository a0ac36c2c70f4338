// Package simulated is a cloud that exists only in memory. It answers as EC2 does, with the same
// instance types and prices, so that karp can be tried and tested without an account.
package simulated

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

type provider struct {
	now   func() time.Time
	seed  uint64
	store cloudworld.Store
	world *cloudworld.World

	mu       sync.Mutex
	catalog  *catalog.Catalog
	sizes    map[sizesKey]*pb.ClassSizes
	records  map[string]*record
	machines map[string]*machine
	ailments []ailment
}

// New returns a cloud that has the instances of its store, or none.
func New(config cloudworld.Config) (cloudworld.Cloud, error) {
	if config.Now == nil {
		return nil, errors.New("the simulated cloud needs a clock")
	}
	c := &provider{
		now: config.Now, seed: config.Seed, store: config.Store, world: cmp.Or(config.World, &cloudworld.World{}),
		sizes: map[sizesKey]*pb.ClassSizes{}, records: map[string]*record{}, machines: map[string]*machine{},
	}
	if c.catalog = c.world.Catalog; c.catalog == nil {
		c.catalog = catalog.Builtin()
	}
	return c, nil
}

func (c *provider) Catalog(context.Context) (*pb.Catalog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.world.Prices) == 0 {
		return c.catalog.Proto(), nil // Nothing writes to a catalog: the reducer copies what it reprices.
	}
	current := proto.CloneOf(c.catalog.Proto())
	for _, instanceType := range current.Types {
		for _, o := range instanceType.Offerings {
			o.PriceMicros = c.world.Price(&pb.Offering{InstanceType: instanceType.Name, Zone: o.Zone, CapacityType: o.CapacityType}, o.PriceMicros)
		}
	}
	return current, nil
}

// instanceType returns nil for a type that the catalog lacks.
func (c *provider) instanceType(name string) *pb.InstanceType {
	types := c.catalog.Proto().Types
	if i, found := slices.BinarySearchFunc(types, name, func(t *pb.InstanceType, name string) int { return strings.Compare(t.Name, name) }); found {
		return types[i]
	}
	return nil
}

// price returns what an offering costs now without a licence, and whether the cloud sells it at all.
func (c *provider) price(o *pb.Offering) (micros int64, sold bool) {
	if o.CapacityType == reserved {
		return 0, true
	}
	for _, listed := range c.instanceType(o.InstanceType).GetOfferings() {
		if listed.Zone == o.Zone && listed.CapacityType == o.CapacityType {
			return c.world.Price(o, listed.PriceMicros), true
		}
	}
	return 0, false
}

func (c *provider) nowMs() int64 { return c.now().UnixMilli() }
