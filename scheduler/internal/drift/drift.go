// Package drift tells how a node differs from what its pool and node class would now launch.
package drift

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// typeGraceMs keeps a lapse in the catalog from drifting a node that has only just been launched.
const typeGraceMs = model.Hour

// The reasons of the Drifted condition that rest on hashes.
const poolDrifted, classDrifted = "NodePoolDrifted", "NodeClassDrift"

// Reasons returns every way in which a launched claim has drifted. What is not known does not drift.
func Reasons(s *state.State, h *state.Host, nowMs int64) []*pb.Reason {
	claim, pool := h.Claim, s.Pools.Get(h.Pool)
	if claim.GetProviderId() == "" || pool == nil {
		return nil
	}
	reasons := changedFields(pb.Reason_CODE_POOL_DRIFT, claim.PoolHashes, pool.Hashes)
	if ofPool, ofClass := Inherited(claim); ofPool || ofClass {
		// It goes first, so that the condition keeps its reason, which is the only record.
		marked := model.FindCondition(claim.Conditions, model.ConditionDrifted)
		reasons = slices.Insert(reasons, 0, &pb.Reason{Code: pb.Reason_CODE_INHERITED_DRIFT, Subject: marked.Reason})
	}
	labels := h.Labels.Merge(claim.Labels)
	for _, r := range pool.Requirements {
		if value, present := labels.Get(r.Key); !model.Admits(r, value, present) && (present || !admitsShared(r)) {
			reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_REQUIREMENT_DRIFT, Subject: r.Key, Detail: value})
		}
	}
	if atMs := TypeGoneMs(s, h); atMs != 0 && nowMs >= atMs {
		reasons = append(reasons, &pb.Reason{Code: pb.Reason_CODE_TYPE_GONE, Subject: h.Offering.InstanceType})
	}
	if class := s.NodeClasses.Get(claim.NodeClass); class != nil {
		reasons = append(reasons, changedFields(pb.Reason_CODE_CLASS_DRIFT, claim.ClassHashes, s.ClassHashes(class.Name))...)
		if model.IsTrue(class.Conditions, model.ConditionReady) {
			reasons = append(reasons, ofInstance(class, claim.Image, s.Instances.Get(claim.ProviderId), labels)...)
			reasons = append(reasons, ofPlacement(s, h, labels)...)
		}
	}
	return reasons
}

// Inherited reports whether Karpenter had found that a claim's pool, or its class, has changed since its launch.
// Only Karpenter's hashes show that, so karp takes its word.
func Inherited(claim *pb.Claim) (ofPool, ofClass bool) {
	marked := model.FindCondition(claim.Conditions, model.ConditionDrifted)
	if marked.GetStatus() != pb.Truth_TRUTH_TRUE {
		return false, false
	}
	return marked.Reason == poolDrifted && len(claim.PoolHashes) == 0, marked.Reason == classDrifted && len(claim.ClassHashes) == 0
}

// TypeGoneMs returns from when a claim is drifted because the catalog lacks its type, or 0. With
// built-in prices the catalog also lacks the types that are newer than they are.
func TypeGoneMs(s *state.State, h *state.Host) int64 {
	if name := h.Offering.GetInstanceType(); name == "" || len(s.Catalog.GetTypes()) == 0 || s.Catalog.BuiltinPrices || s.InstanceType(name) != nil {
		return 0
	}
	return h.Claim.CreatedMs + typeGraceMs
}

// admitsShared is for the nodes from before every node had a tenancy label. They are on shared hardware.
func admitsShared(r *pb.Requirement) bool {
	return r.Key == model.LabelTenancy && model.Admits(r, model.TenancyDefault, true)
}

// AdoptedClassHashes returns a claim's class hashes with the present value of each field that they lack, or nil
// if they lack none. So a field that is hashed only since the claim's launch drifts it at its next change.
func AdoptedClassHashes(s *state.State, claim *pb.Claim) []*pb.FieldHash {
	hashes := slices.Clip(claim.ClassHashes)
	for _, field := range s.ClassHashes(claim.NodeClass) {
		if !slices.ContainsFunc(claim.ClassHashes, func(known *pb.FieldHash) bool { return known.Field == field.Field }) {
			hashes = append(hashes, field)
		}
	}
	if len(hashes) == len(claim.ClassHashes) {
		return nil
	}
	return hashes
}

// changedFields compares the fields that both lists have, so that a build which hashes one more drifts nothing.
func changedFields(code pb.Reason_Code, then, now []*pb.FieldHash) []*pb.Reason {
	var reasons []*pb.Reason
	for _, field := range now {
		if slices.ContainsFunc(then, func(old *pb.FieldHash) bool { return old.Field == field.Field && old.Hash != field.Hash }) {
			reasons = append(reasons, &pb.Reason{Code: code, Subject: field.Field})
		}
	}
	return reasons
}

func ofInstance(class *pb.NodeClass, image string, instance *pb.Instance, labels model.Labels) []*pb.Reason {
	var reasons []*pb.Reason
	differs := func(code pb.Reason_Code, has string, wants []string) {
		reasons = append(reasons, &pb.Reason{Code: code, Subject: has, Detail: strings.Join(wants, ", ")})
	}
	var images []string
	for _, candidate := range class.Images {
		if labels.Match(candidate.Requirements) {
			images = append(images, candidate.Id)
		}
	}
	if image != "" && len(images) > 0 && !slices.Contains(images, image) {
		differs(pb.Reason_CODE_IMAGE_DRIFT, image, images)
	}
	has, wants := slices.Sorted(slices.Values(instance.GetSecurityGroups())), slices.Sorted(slices.Values(class.SecurityGroups))
	if len(has) > 0 && len(wants) > 0 && !slices.Equal(has, wants) {
		differs(pb.Reason_CODE_SECURITY_GROUP_DRIFT, strings.Join(instance.SecurityGroups, ", "), class.SecurityGroups)
	}
	if subnet := instance.GetSubnet(); subnet != "" && len(class.Subnets) > 0 && !slices.Contains(class.Subnets, subnet) {
		differs(pb.Reason_CODE_SUBNET_DRIFT, subnet, class.Subnets)
	}
	return reasons
}

// ConditionReason gives the word that Karpenter puts in the Drifted condition.
func ConditionReason(reason *pb.Reason) string {
	switch reason.Code {
	case pb.Reason_CODE_INHERITED_DRIFT:
		return reason.Subject
	case pb.Reason_CODE_POOL_DRIFT:
		return poolDrifted
	case pb.Reason_CODE_REQUIREMENT_DRIFT:
		return "RequirementsDrifted"
	case pb.Reason_CODE_TYPE_GONE:
		return "InstanceTypeNotFound"
	case pb.Reason_CODE_IMAGE_DRIFT:
		return "AMIDrift"
	case pb.Reason_CODE_SUBNET_DRIFT:
		return "SubnetDrift"
	case pb.Reason_CODE_SECURITY_GROUP_DRIFT:
		return "SecurityGroupDrift"
	case pb.Reason_CODE_RESERVATION_DRIFT:
		return reservationDrifted
	case pb.Reason_CODE_PLACEMENT_GROUP_DRIFT:
		return "PlacementGroupDrift"
	default:
		return classDrifted
	}
}

// ExpiryMs returns when a claim expires, or 0 for never.
func ExpiryMs(claim *pb.Claim) int64 {
	if claim.GetExpireAfterMs() == 0 {
		return 0
	}
	return claim.CreatedMs + claim.ExpireAfterMs
}

// ExpiryMayWait reports whether a limit or a full reservation can put off a claim's forceful expiry. A grace period makes it a deadline.
func ExpiryMayWait(s *state.State, h *state.Host) bool {
	return h.Claim.GracePeriodMs == nil && (h.InReservation() || len(s.Pools.Get(h.Pool).GetLimits())+len(s.Settings.ClusterLimits) > 0)
}
