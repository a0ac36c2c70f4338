package state

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

var readyLabels = model.Labels{{Key: model.LabelInitialized, Value: "true"}, {Key: model.LabelRegistered, Value: "true"}}

// derive works out what a host is, or will be, from its claim, its instance and its node.
func (s *State) derive(h *Host) (capacity model.Resources) {
	spec := h.Spec()
	h.Pool = spec.GetPool()
	h.Offering = s.offeringOf(h)
	expected := h.Offering
	if expected == nil && spec != nil && !h.Launched() {
		expected = s.leastOffering(spec)
	}
	h.Labels, h.Taints = s.labelsOf(h, expected), taintsOf(h)
	capacity, h.Allocatable = s.sizeOf(h, expected)
	h.Free = h.Allocatable.Plus(h.Used(), -1)
	h.Open = !h.MarkedForDeletion() && h.Allocatable.Pods > 0 && (h.Node != nil || !h.Memory.HadNode)
	return capacity
}

func (s *State) offeringOf(h *Host) *pb.Offering {
	for _, labels := range []model.Labels{h.Node.GetLabels(), h.Claim.GetLabels()} {
		offering := model.OfferingOf(labels)
		if offering.InstanceType != "" && offering.Zone != "" && offering.CapacityType != pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED {
			return offering
		}
	}
	return cmp.Or(h.Memory.Instance.GetOffering(), h.Spec().GetPlanned())
}

// leastOffering stands for the instance of a claim that karp did not plan, so that its pods get no second node.
// It is the smallest that the claim allows and that holds its requests, or nil. Prices change without a host being derived again.
func (s *State) leastOffering(claim *pb.Claim) (least *pb.Offering) {
	requests := model.ResourcesOf(claim.Requests)
	var room model.Resources
	for _, name := range s.possibleTypes(claim) {
		size := s.Size(claim.NodeClass, name)
		_, its := s.SizeIn(claim.Pool, claim.NodeClass, size)
		if size == nil || !its.Holds(requests) || least != nil && cmp.Or(cmp.Compare(its.CPU, room.CPU), cmp.Compare(its.Memory, room.Memory)) >= 0 {
			continue
		}
		for _, offering := range s.offeringsOf(claim.NodeClass, name) {
			if allows(claim, s.OfferingLabels(claim.NodeClass, offering)) {
				least, room = offering, its
				break
			}
		}
	}
	return least
}

// offeringsOf lists a type's offerings in any zone, without their prices.
func (s *State) offeringsOf(nodeClass, instanceType string) []*pb.Offering {
	var offerings []*pb.Offering
	for _, sold := range s.InstanceType(instanceType).GetOfferings() {
		offerings = append(offerings, &pb.Offering{InstanceType: instanceType, Zone: sold.Zone, CapacityType: sold.CapacityType})
	}
	for _, r := range s.NodeClassSizes.Get(nodeClass).GetReservations() {
		if r.InstanceType == instanceType {
			offerings = append(offerings, &pb.Offering{InstanceType: instanceType, Zone: r.Zone, CapacityType: reserved, Reservation: r.Id})
		}
	}
	return offerings
}

// allows goes by those of a claim's requirements that some labels speak of.
func allows(claim *pb.Claim, labels model.Labels) bool {
	return !slices.ContainsFunc(claim.Requirements, func(r *pb.Requirement) bool {
		value, present := labels.Get(r.Key)
		return present && !model.Admits(r, value, true)
	})
}

func (s *State) labelsOf(h *Host, offering *pb.Offering) model.Labels {
	if h.Initialized() && h.Node != nil {
		return h.Node.Labels
	}
	var labels model.Labels
	if offering != nil {
		labels = s.OfferingLabels(h.Spec().GetNodeClass(), offering)
	}
	return labels.Merge(h.Spec().GetLabels()).Merge(h.Node.GetLabels()).Merge(readyLabels)
}

// passing reports whether a node's taint goes away by itself. The claim may be nil.
func passing(taint *pb.Taint, claim *pb.Claim) bool {
	starting := claim != nil && !model.IsTrue(claim.Conditions, model.ConditionInitialized)
	return taint.Key == model.TaintReserved || taint.Key == model.TaintSurplus || starting && (model.IsBootTaint(taint) || model.HasTaint(claim.StartupTaints, taint))
}

// ForeignTaint returns a taint that keeps pods off a claim's node and that neither its pool nor karp put there, or nil.
func ForeignTaint(node *pb.Node, claim *pb.Claim, tolerations []*pb.Toleration) *pb.Taint {
	foreign := slices.DeleteFunc(slices.Clone(node.GetTaints()), func(taint *pb.Taint) bool {
		return passing(taint, claim) || !model.IsForeignTaint(claim, taint)
	})
	return model.Repels(foreign, tolerations, false)
}

// taintsOf leaves out the taints that go away by themselves.
func taintsOf(h *Host) []*pb.Taint {
	starting := !h.Initialized()
	var taints []*pb.Taint
	for _, taint := range h.Node.GetTaints() {
		if !passing(taint, h.Spec()) {
			taints = append(taints, taint)
		}
	}
	var implied []*pb.Taint
	if starting {
		implied = slices.Clone(h.Spec().Taints)
	}
	if h.Node.GetCordoned() {
		implied = append(implied, &pb.Taint{Key: model.TaintCordoned, Effect: pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE})
	}
	for _, taint := range implied {
		if !model.HasTaint(taints, taint) {
			taints = append(taints, taint)
		}
	}
	return taints
}

func (s *State) sizeOf(h *Host, offering *pb.Offering) (capacity, allocatable model.Resources) {
	if h.Initialized() && h.Node != nil {
		return model.ResourcesOf(h.Node.Capacity), model.ResourcesOf(h.Node.Allocatable)
	}
	spec := h.Spec()
	capacity, allocatable = model.ResourcesOf(spec.GetCapacity()), model.ResourcesOf(spec.GetAllocatable())
	if size := s.Size(spec.GetNodeClass(), offering.GetInstanceType()); size != nil {
		capacity, allocatable = s.ClaimSize(spec, size)
	}
	if h.Node.GetAllocatable().GetPods() > 0 {
		reported := model.ResourcesOf(h.Node.Allocatable)
		allocatable = reported.Max(model.Resources{Extended: allocatable.Extended})
		capacity = capacity.Max(model.ResourcesOf(h.Node.Capacity))
	}
	if !h.Launched() {
		for _, name := range s.possibleTypes(spec) {
			its, _ := s.ClaimSize(spec, s.Size(spec.NodeClass, name))
			capacity = capacity.Max(its)
		}
	}
	return capacity, allocatable
}

// possibleTypes goes by a claim's other requirements if it lists no types, as one that is made by hand may not.
func (s *State) possibleTypes(claim *pb.Claim) []string {
	types := InstanceTypesOf(claim)
	if types != nil || claim == nil {
		return types
	}
	for _, t := range s.Catalog.GetTypes() {
		if allows(claim, t.Labels) {
			types = append(types, t.Name)
		}
	}
	return types
}

// InstanceTypesOf returns the types that a claim lists, or nil if it lists none.
func InstanceTypesOf(claim *pb.Claim) []string {
	for _, r := range claim.GetRequirements() {
		if r.Key == model.LabelInstanceType && r.Operator == pb.Operator_OPERATOR_IN {
			return r.Values
		}
	}
	return nil
}
