package state

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Size returns a type's listed size in a node class, or nil.
func (s *State) Size(nodeClass, instanceType string) *pb.Size {
	sizes := s.NodeClassSizes.Get(nodeClass).GetSizes()
	i, found := slices.BinarySearchFunc(sizes, instanceType, func(size *pb.Size, name string) int { return strings.Compare(size.InstanceType, name) })
	if !found {
		return nil
	}
	return sizes[i]
}

// ClassSize returns a listed size, lowered to what real nodes of the class have shown.
func (s *State) ClassSize(nodeClass string, size *pb.Size) (capacity, allocatable model.Resources) {
	capacity, allocatable = model.ResourcesOf(size.GetCapacity()), model.ResourcesOf(size.GetAllocatable())
	for _, learned := range s.Memory.LearnedSizes {
		if learned.Pool == "" && learned.InstanceType == size.GetInstanceType() && learned.NodeClass == nodeClass {
			allocatable = allocatable.Min(model.ResourcesOf(learned.Allocatable))
		}
	}
	return capacity, allocatable
}

// DeclaredSize is ClassSize with what overlays declare for a pool.
func (s *State) DeclaredSize(pool, nodeClass string, size *pb.Size) (capacity, allocatable model.Resources) {
	capacity, allocatable = s.ClassSize(nodeClass, size)
	for _, declared := range s.Declarations(pool, nodeClass, size) {
		name, value := declared.Amount.Name, declared.Amount.Value
		if strings.HasPrefix(name, model.ResourceHugePagesPrefix) {
			allocatable.Memory = max(0, allocatable.Memory+allocatable.Get(name)-value)
		}
		capacity, allocatable = capacity.With(name, value), allocatable.With(name, value)
	}
	return capacity, allocatable
}

// SizeIn is DeclaredSize, raised to what real nodes of the pool have shown.
func (s *State) SizeIn(pool, nodeClass string, size *pb.Size) (capacity, allocatable model.Resources) {
	capacity, allocatable = s.DeclaredSize(pool, nodeClass, size)
	for _, learned := range s.Memory.LearnedSizes {
		if learned.Pool != "" && learned.Pool == pool && learned.InstanceType == size.GetInstanceType() && learned.NodeClass == nodeClass {
			shown := model.ResourcesOf(learned.Allocatable)
			return capacity.Max(shown), shown
		}
	}
	return capacity, allocatable
}

// ClaimSize is SizeIn for one claim, which gets no EFA unless it asks for one or its class lists its interfaces.
func (s *State) ClaimSize(claim *pb.Claim, size *pb.Size) (capacity, allocatable model.Resources) {
	capacity, allocatable = s.SizeIn(claim.Pool, claim.NodeClass, size)
	if capacity.Get(model.ResourceEFA) > 0 && model.ResourcesOf(claim.Requests).Get(model.ResourceEFA) == 0 && !s.NodeClassSizes.Get(claim.NodeClass).GetFixedInterfaces() {
		return capacity.With(model.ResourceEFA, 0), allocatable.With(model.ResourceEFA, 0)
	}
	return capacity, allocatable
}
