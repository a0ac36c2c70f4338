package state

import (
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// GroupFull returns a reason if the cluster's own nodes fill a class's placement group in each of some zones, or else nil.
// It also returns those nodes. Claims that are planned there count, but for one, which may be nil.
func (s *State) GroupFull(nodeClass string, zones []string, beside *Host) (*pb.Reason, []*Host) {
	class := s.NodeClassSizes.Get(nodeClass)
	if class.GetMostPerZone() == 0 || len(zones) == 0 {
		return nil, nil
	}
	group := model.Labels(class.Labels).Value(model.LabelPlacementGroup)
	var members []*Host
	for _, zone := range zones {
		before := len(members)
		for _, h := range s.Hosts.All() {
			if h != beside && !h.Memory.InstanceGone && h.Offering.GetZone() == zone && h.Labels.Value(model.LabelPlacementGroup) == group {
				members = append(members, h)
			}
		}
		if len(members)-before < int(class.MostPerZone) {
			return nil, nil
		}
	}
	return &pb.Reason{Code: pb.Reason_CODE_PLACEMENT_GROUP_FULL, Subject: group, Limit: int64(class.MostPerZone)}, members
}

// ZonesOf returns the zones that a claim lists, or nil if it lists none.
func ZonesOf(claim *pb.Claim) []string {
	for _, r := range claim.GetRequirements() {
		if r.Key == model.LabelZone && r.Operator == pb.Operator_OPERATOR_IN {
			return r.Values
		}
	}
	return nil
}
