// Package state is the cluster as the log describes it, with the indexes that keep a pass cheap.
// Only the reducer writes to it.
//
// Every index is a function of what a snapshot holds. Where an index's order depends on history,
// its tag says so, and readers either sort it or only count. internal/test/indexes checks both.
package state

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// SpotInterruption is the code of the shortage that a spot warning implies.
const SpotInterruption = "SpotInterruption"

// Handle is a State that code outside this module can hold but not look into.
type Handle struct{ state *State }

// Seal hides a State.
func Seal(s *State) Handle { return Handle{s} }

// Open is the inverse of Seal.
func Open(h Handle) *State { return h.state }

// State holds the observed objects, which are never changed in place, and karp's own memory.
type State struct {
	Seq      uint64
	NowMs    int64
	Epoch    *pb.Epoch
	Settings *pb.Settings
	Catalog  *pb.Catalog

	kinds.Objects
	PodClasses  model.Table[uint64, *PodClass]
	Pods        model.Table[uint64, *Pod]
	Hosts       model.Table[uint64, *Host]
	LastPod     uint64
	Quarantined []*pb.Quarantine

	// Memory leaves its intents, refusals, moves and strays to these tables.
	Memory   *pb.Memory
	Intents  model.Table[uint64, *pb.Intent]
	Refusals model.Table[uint64, *pb.Refusal]
	Moves    model.Table[uint64, *pb.Move]
	Strays   model.Table[string, *pb.Stray]

	podIndex
	hostIndex
	agenda
}

// New returns the state before the first event.
func New() *State {
	return &State{
		Memory:   &pb.Memory{DueMs: make([]int64, len(pb.Pass_Stage_name))},
		podIndex: podIndex{loads: map[string]*load{}, classIndex: newClassIndex()},
		hostIndex: hostIndex{
			byClaim: map[string]*Host{}, byNode: map[string]*Host{}, claimOf: map[string][]*Host{}, nodeOf: map[string][]*Host{},
			usage: map[string]*Usage{}, nominations: map[uint64]*Nomination{},
		},
	}
}

// Synced reports whether every kind that the epoch needs has been listed, and no watch has a gap.
func (s *State) Synced() bool {
	return s.Settings != nil && len(s.Memory.Synced) == len(kinds.NeededBy(s.Epoch))
}

// SeesAllMachines reports whether a node, a claim or an instance that the state lacks is really absent, and not quarantined.
func (s *State) SeesAllMachines() bool {
	return !slices.ContainsFunc(s.Quarantined, func(q *pb.Quarantine) bool {
		kind := q.GetObject().GetKind()
		return kind == pb.ObjectKind_OBJECT_KIND_NODE || kind == pb.ObjectKind_OBJECT_KIND_CLAIM || kind == pb.ObjectKind_OBJECT_KIND_INSTANCE
	})
}

// InstanceType looks a type up in the catalog.
func (s *State) InstanceType(name string) *pb.InstanceType {
	types := s.Catalog.GetTypes()
	i, found := slices.BinarySearchFunc(types, name, func(t *pb.InstanceType, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return types[i]
}

// Size returns a type's listed size in a node class, or nil.
func (s *State) Size(nodeClass, instanceType string) *pb.Size {
	sizes := s.NodeClassSizes.Get(nodeClass).GetSizes()
	i, found := slices.BinarySearchFunc(sizes, instanceType, func(size *pb.Size, name string) int { return strings.Compare(size.InstanceType, name) })
	if !found {
		return nil
	}
	return sizes[i]
}

// SizeIn returns a listed size as real nodes of a pool have shown it to be. The empty name leaves out what holds for one pool only.
func (s *State) SizeIn(pool, nodeClass string, size *pb.Size) (capacity, allocatable model.Resources) {
	capacity, allocatable = model.ResourcesOf(size.GetCapacity()), model.ResourcesOf(size.GetAllocatable())
	for _, learned := range s.Memory.LearnedSizes {
		switch shown := learned.Allocatable; {
		case learned.InstanceType != size.GetInstanceType() || learned.NodeClass != nodeClass:
		case learned.Pool == "":
			allocatable = allocatable.Min(model.ResourcesOf(shown))
		case learned.Pool == pool:
			return capacity.Max(model.ResourcesOf(shown)), model.ResourcesOf(shown)
		}
	}
	return capacity, allocatable
}

// Cost returns what planning counts for a host: its price and its pool's cost of a node. It is 0 if the price is not known.
func (s *State) Cost(h *Host) int64 {
	price := s.Price(h.Offering)
	if price == 0 {
		return 0
	}
	return price + s.Pools.Get(h.Pool).GetNodeCostMicros()
}

// PlannedCost is Cost for a claim as it was planned.
func (s *State) PlannedCost(claim *pb.Claim) int64 {
	return claim.GetPlanned().GetPriceMicros() + s.Pools.Get(claim.Pool).GetNodeCostMicros()
}

// Price returns an offering's present price, or 0 if the catalog lacks it.
func (s *State) Price(offering *pb.Offering) int64 {
	for _, o := range s.InstanceType(offering.GetInstanceType()).GetOfferings() {
		if o.Zone == offering.Zone && o.CapacityType == offering.CapacityType {
			return o.PriceMicros
		}
	}
	return 0
}

// OfferingLabels returns the labels that the cloud gives a node of an offering.
func (s *State) OfferingLabels(offering *pb.Offering) model.Labels {
	labels := model.Labels(s.InstanceType(offering.InstanceType).GetLabels())
	for _, zone := range s.Catalog.GetZones() {
		if zone.Name == offering.Zone {
			labels = labels.Merge(zone.Labels)
		}
	}
	return labels.Merge(model.Labels{
		{Key: model.LabelCapacityType, Value: model.CapacityTypeLabel(offering.CapacityType)},
		{Key: model.LabelInstanceType, Value: offering.InstanceType},
		{Key: model.LabelZone, Value: offering.Zone},
	})
}

// ClassHashes returns the hashes of a node class's spec, and then of what else its nodes are launched with.
func (s *State) ClassHashes(class string) []*pb.FieldHash {
	ofSpec, others := s.NodeClasses.Get(class).GetHashes(), s.NodeClassSizes.Get(class).GetHashes()
	if len(ofSpec) == 0 || len(others) == 0 {
		return ofSpec
	}
	return slices.Concat(ofSpec, others)
}

// PoolMemory returns what karp remembers of a pool, or nil.
func (s *State) PoolMemory(pool string) *pb.PoolMemory {
	for _, memory := range s.Memory.Pools {
		if memory.Pool == pool {
			return memory
		}
	}
	return nil
}

// SplitName splits `namespace/name`.
func SplitName(qualified string) (namespace, name string) {
	namespace, name, _ = strings.Cut(qualified, "/")
	return namespace, name
}

// InstanceID returns the last part of a provider ID.
func InstanceID(providerID string) string {
	return providerID[strings.LastIndexByte(providerID, '/')+1:]
}
