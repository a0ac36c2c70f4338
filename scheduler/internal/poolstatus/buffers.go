package poolstatus

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// updateBuffers tells each buffer how many pods it has and whether they have room, if its status says otherwise.
func updateBuffers(ps *pass.Pass) {
	if ps.S.Buffers.Len() == 0 {
		return
	}
	busy := map[string]bool{}
	for _, intent := range ps.S.Intents.All() {
		busy[intent.Decision.GetUpdateBuffer().GetBuffer()] = true
	}
	for _, b := range ps.S.AllBuffers() {
		switch {
		case busy[b.Spec.Name], b.Unread() && b.Source == nil:
		case b.Lacking() > 0 && len(b.Memory.Shortfall) == 0 && ps.S.DueMs(pb.Pass_STAGE_PROVISION) != 0:
			// The room may yet be found on a running node.
			ps.Again(ps.S.DueMs(pb.Pass_STAGE_PROVISION))
		default:
			if update := bufferStatus(b); !bufferShows(b, update) && mayWriteStatus(ps) {
				ps.Add(&pb.Decision{Kind: &pb.Decision_UpdateBuffer{UpdateBuffer: update}})
			}
		}
	}
}

func bufferStatus(b *state.Buffer) *pb.UpdateBuffer {
	update := &pb.UpdateBuffer{Buffer: b.Spec.Name, Uid: b.Spec.Uid, Generation: b.Spec.Generation}
	ready := &pb.ConditionUpdate{Type: model.ConditionReadyForProvisioning, Status: pb.Truth_TRUTH_FALSE}
	provisioning := &pb.ConditionUpdate{Type: model.ConditionProvisioning, Status: pb.Truth_TRUTH_FALSE}
	update.Conditions = []*pb.ConditionUpdate{ready, provisioning}
	if b.Class == nil {
		ready.Reason, ready.Reasons = whyUnresolved(b)
		provisioning.Reason = "NotReadyForProvisioning"
		return update
	}
	update.Replicas, update.PodTemplateGeneration = proto.Int32(int32(b.Wanted)), b.Source.Generation
	if ready.Status, ready.Reason = pb.Truth_TRUTH_TRUE, "Resolved"; b.Asked > b.Wanted {
		ready.Reasons = []*pb.Reason{{Code: pb.Reason_CODE_BUFFER_TOO_LARGE, Subject: b.Spec.Name, Limit: state.MaxBufferPods}}
	}
	switch {
	case b.Wanted == 0:
		provisioning.Reason = "BufferEmpty"
	case b.Ready() >= b.Wanted:
		provisioning.Status, provisioning.Reason = pb.Truth_TRUTH_TRUE, "FitsExistingCapacity"
	default:
		provisioning.Reason, provisioning.Reasons = "RequiresNewCapacity", model.Decisive(b.Memory.Shortfall)
	}
	return update
}

func whyUnresolved(b *state.Buffer) (string, []*pb.Reason) {
	if b.Flawed() {
		return "ResolutionFailed", supply.FlawReasons("", b.Spec.Flaws, true)
	}
	reasons := []*pb.Reason{{Code: pb.Reason_CODE_BUFFER_UNRESOLVED, Subject: b.Spec.Name, Detail: b.Source.Error}}
	switch {
	case b.Source.Failure != pb.BufferSource_FAILURE_NOT_FOUND:
		return "ResolutionFailed", reasons
	case b.Spec.Source.GetKind() == model.KindPodTemplate:
		return "PodTemplateNotFound", reasons
	default:
		return "ScalableRefNotFound", reasons
	}
}

func bufferShows(b *state.Buffer, update *pb.UpdateBuffer) bool {
	status := b.Spec.Status
	return status != nil && shown(update.Conditions, status.Conditions) &&
		(status.Replicas == nil) == (update.Replicas == nil) && status.GetReplicas() == update.GetReplicas() &&
		status.PodTemplateGeneration == update.PodTemplateGeneration &&
		slices.EqualFunc(b.Memory.Told, slices.Concat(update.Conditions[0].Reasons, update.Conditions[1].Reasons), model.SameCause)
}
