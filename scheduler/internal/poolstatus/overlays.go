package poolstatus

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// updateOverlays tells each overlay whether it is applied, if its status says otherwise.
func updateOverlays(ps *pass.Pass) {
	busy := map[string]bool{}
	for _, intent := range ps.S.Intents.All() {
		busy[intent.Decision.GetUpdateOverlay().GetOverlay()] = true
	}
	for name, overlay := range ps.S.Overlays.All() {
		failure, reasons := "RuntimeValidation", supply.FlawReasons("", overlay.Flaws, true)
		if conflict := ps.S.OverlayConflict(name); conflict != nil {
			failure, reasons = "Conflict", []*pb.Reason{conflict}
		}
		conditions := []*pb.ConditionUpdate{unless(model.ConditionValidation, failure, reasons), unless(model.ConditionReady, "UnhealthyDependents", reasons)}
		if !busy[name] && !shown(conditions, overlay.Conditions) && mayWriteStatus(ps) {
			ps.Add(&pb.Decision{Kind: &pb.Decision_UpdateOverlay{UpdateOverlay: &pb.UpdateOverlay{
				Overlay: name, Uid: overlay.Uid, Generation: overlay.Generation, Conditions: conditions,
			}}})
		}
	}
}

func shown(wanted []*pb.ConditionUpdate, observed []*pb.Condition) bool {
	return !slices.ContainsFunc(wanted, func(c *pb.ConditionUpdate) bool {
		has := model.FindCondition(observed, c.Type)
		return has == nil || has.Status != c.Status || has.Reason != c.Reason
	})
}

// mayWriteStatus comes back later if a write has lately failed.
func mayWriteStatus(ps *pass.Pass) bool {
	retryMs := ps.S.Memory.StatusRetryMs
	if retryMs > ps.NowMs {
		ps.Again(retryMs)
	}
	return retryMs <= ps.NowMs
}
