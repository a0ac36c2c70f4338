package lifecycle

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// leastCapacityPercent is how much of its claim's capacity a node must have of each resource that the claim requests.
const leastCapacityPercent = 90

// consistency returns the change, if any, that the condition ConsistentStateFound of a started host needs.
func consistency(h *state.Host) []*pb.ConditionUpdate {
	if h.Node == nil {
		return nil
	}
	update := met(model.ConditionConsistent)
	expected, found := model.ResourcesOf(h.Claim.Capacity), model.ResourcesOf(h.Node.Capacity)
	for _, requested := range model.ResourcesOf(h.Claim.Requests).Amounts() {
		if has, should := found.Get(requested.Name), expected.Get(requested.Name); requested.Value > 0 && 100*has < leastCapacityPercent*should {
			update.Status, update.Reason = pb.Truth_TRUTH_FALSE, "ConsistencyCheckFailed"
			update.Reasons = append(update.Reasons, &pb.Reason{Code: pb.Reason_CODE_CAPACITY_SHORT, Detail: requested.Name, Amount: has, Limit: should})
		}
	}
	if model.FindCondition(h.Claim.Conditions, model.ConditionConsistent).GetStatus() == update.Status {
		return nil
	}
	return []*pb.ConditionUpdate{update}
}

// stampPodEvent adds lastPodEventTime to an update if it is due. The condition that the event ends goes in the same request.
func (v *visit) stampPodEvent(update *pb.UpdateClaim) {
	h := v.h
	if !v.S.PodEventUnwritten(h) {
		return
	}
	update.PodEventMs = h.Memory.PodEventMs
	recent := update.PodEventMs+v.S.Pools.Get(h.Pool).GetConsolidateAfterMs() > v.NowMs
	if recent && !h.Steered() && model.IsTrue(h.Claim.Conditions, model.ConditionConsolidatable) {
		update.Conditions = append(update.Conditions, &pb.ConditionUpdate{Type: model.ConditionConsolidatable, Remove: true})
	}
}
