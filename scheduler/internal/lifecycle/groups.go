package lifecycle

import (
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

const leastPartitionWaitMs = 15 * model.Minute

// inGroup has labels name an instance's own placement group. Its class may have changed since the launch.
func inGroup(labels model.Labels, group string) model.Labels {
	if group != "" {
		return labels.With(model.LabelPlacementGroup, group)
	}
	return slices.DeleteFunc(slices.Clone(labels), func(label *pb.Label) bool { return label.Key == model.LabelPlacementGroup })
}

// groupAboutToFree returns a reason if a claim's placement group is full, and a node is leaving it. A launch that came
// too soon would bar the zone for minutes.
func (c *cycle) groupAboutToFree(h *state.Host) *pb.Reason {
	full, members := c.S.GroupFull(h.Claim.NodeClass, state.ZonesOf(h.Claim), h)
	if !slices.ContainsFunc(members, (*state.Host).Deleting) {
		return nil
	}
	return full
}

// lacksPartition reports whether the claim is in a group with partitions, and does not say in which.
func (v *visit) lacksPartition() bool {
	class, labels := v.S.NodeClassSizes.Get(v.h.Claim.NodeClass), model.Labels(v.h.Claim.Labels)
	inItsGroup := labels.Value(model.LabelPlacementGroup) == model.Labels(class.GetLabels()).Value(model.LabelPlacementGroup)
	if labels.Value(model.LabelPartition) != "" {
		return false
	}
	return class.GetPartitions() > 0 && inItsGroup || v.listedPartition() > 0
}

func (v *visit) listedPartition() int32 {
	return v.S.Instances.Get(v.h.ProviderID()).GetOffering().GetPartition()
}

// awaitPartition keeps a node unregistered until it can be labelled: pods that spread over partitions would not count it.
func (v *visit) awaitPartition() {
	if partition := v.listedPartition(); partition > 0 {
		v.wait(v.h)
		v.updateClaim(&pb.UpdateClaim{Labels: model.Labels{{Key: model.LabelPartition, Value: strconv.Itoa(int(partition))}}})
		return
	}
	v.wait(v.h, &pb.Reason{Code: pb.Reason_CODE_PARTITION_UNKNOWN})
	// The node has joined, so this is neither its time-out nor evidence against its type: another would wait as long.
	limitMs := max(v.S.Settings.RegistrationTimeoutMs, leastPartitionWaitMs)
	if v.h.NonDaemonPods() == 0 && v.seesAllOf(v.h) && v.reached(sinceMs(v.h.Claim, model.ConditionLaunched)+limitMs) {
		v.deleteClaim(v.h, pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED,
			&pb.Reason{Code: pb.Reason_CODE_PARTITION_UNKNOWN}, &pb.Reason{Code: pb.Reason_CODE_TIMED_OUT, Limit: limitMs})
	}
}
