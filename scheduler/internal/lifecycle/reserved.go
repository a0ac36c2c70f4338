package lifecycle

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

func (v *visit) reservation() *pb.Reservation {
	if in := v.h.Slots(); in.Launched && v.h.Claim != nil {
		return v.S.Reservation(v.h.Claim.NodeClass, in.In[0])
	}
	return nil
}

// blockEnding reports whether the host is in a capacity block, and must go now to be drained in time.
func (v *visit) blockEnding() bool {
	closesMs := state.ClosesMs(v.reservation())
	return closesMs != 0 && v.reached(closesMs)
}

// takenAtMs returns when the cloud has said that it will end the host's instance, or 0.
func (v *visit) takenAtMs() int64 {
	// noticeMs is how long after its warning a spot instance ends, or one in an interruptible reservation.
	const noticeMs = 2 * model.Minute
	switch notice := v.h.Memory.Interruption; {
	case notice.GetKind() == pb.Interruption_KIND_SPOT_WARNING || notice.GetKind() == pb.Interruption_KIND_RESERVATION_WARNING:
		return notice.SentMs + noticeMs
	case !v.h.BeingLost() && v.blockEnding():
		return v.reservation().ReclaimedMs
	default:
		return 0
	}
}

// relabel makes an on-demand node of one whose instance has left its reservation, and reports whether it took a step.
// The claim goes last, so that a restart finds the work unfinished.
func (v *visit) relabel() bool {
	const onDemand = pb.CapacityType_CAPACITY_TYPE_ON_DEMAND
	h := v.h
	reserved := func(labels model.Labels) bool {
		return model.ParseCapacityType(labels.Value(model.LabelCapacityType)) == pb.CapacityType_CAPACITY_TYPE_RESERVED
	}
	ofNode, ofClaim := reserved(h.Node.GetLabels()), reserved(h.Claim.Labels)
	if !ofNode && !ofClaim || v.S.Instances.Get(h.ProviderID()).GetOffering().GetCapacityType() != onDemand {
		return false
	}
	labels := model.Labels{{Key: model.LabelCapacityType, Value: model.CapacityTypeLabel(onDemand)}}
	stale := []string{model.LabelReservation, model.LabelReservationInterruptible, model.LabelReservationType}
	reason := &pb.Reason{Code: pb.Reason_CODE_RESERVATION_ENDED, Subject: h.Labels.Merge(h.Claim.Labels).Value(model.LabelReservation)}
	if ofNode {
		v.updateNode(&pb.UpdateNode{Purpose: pb.UpdateNode_PURPOSE_RELABEL, Labels: labels, RemoveLabels: stale}, reason)
	} else {
		v.updateClaim(&pb.UpdateClaim{Labels: labels, RemoveLabels: stale}, reason)
	}
	return true
}
