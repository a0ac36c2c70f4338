package kubeevents

import (
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

func (a author) outcome(outcome *pb.Outcome) {
	switch kind := a.Intents.Get(outcome.Intent).GetDecision().GetKind().(type) {
	case *pb.Decision_CreateClaim:
		if outcome.Error != "" {
			a.post(warning("FailedCreate"), "", a.describeEvent, a.pool(kind.CreateClaim.Claim.GetPool())...)
		} else {
			a.replacing(normal("DisruptionLaunching"), "launching to replace ", kind.CreateClaim.Claim.GetName())
		}
	case *pb.Decision_Launch:
		a.launched(kind.Launch, outcome)
	case *pb.Decision_Evict:
		a.evicted(kind.Evict, outcome)
	case *pb.Decision_Terminate:
		if outcome.Error != "" {
			a.post(warning("FailedTermination"), "", a.describeEvent, a.hosts(kind.Terminate.Claim)...)
		}
	case *pb.Decision_UpdateOverlay:
		a.statusWritten(outcome, Object{Kind: pb.ObjectKind_OBJECT_KIND_OVERLAY, Name: kind.UpdateOverlay.Overlay, UID: kind.UpdateOverlay.Uid})
	case *pb.Decision_UpdateBuffer:
		namespace, name, _ := strings.Cut(kind.UpdateBuffer.Buffer, "/")
		a.statusWritten(outcome, Object{Kind: pb.ObjectKind_OBJECT_KIND_BUFFER, Namespace: namespace, Name: name, UID: kind.UpdateBuffer.Uid})
	case *pb.Decision_UpdateNode:
		if update := kind.UpdateNode; update.Purpose == pb.UpdateNode_PURPOSE_RELABEL && outcome.Error == "" {
			word := func() string {
				return "the instance is no longer in a capacity reservation, so it is now labelled and priced as on-demand"
			}
			a.post(normal("ReservationEnded"), "", word, a.hosts(update.Claim)...)
		}
	}
}

// statusWritten tells of a failure, which no condition of the object can.
func (a author) statusWritten(outcome *pb.Outcome, object Object) {
	if outcome.Error != "" {
		a.post(warning("FailedStatusUpdate").every(15*model.Minute), "", a.describeEvent, object)
	}
}

func (a author) launched(launch *pb.Launch, outcome *pb.Outcome) {
	served := min(len(outcome.Instances), len(launch.Claims))
	for _, claim := range launch.Claims[:served] {
		a.replacing(normal("DisruptionWaitingReadiness"), "must become ready before it replaces ", claim)
	}
	switch unserved := a.hosts(launch.Claims[served:]...); {
	case len(outcome.Shortages) > 0:
		a.post(warning("InsufficientCapacityError"), "", a.describeEvent, unserved...)
	case outcome.Error != "":
		a.post(warning("FailedLaunch"), "", a.describeEvent, unserved...)
	}
}

// replacing posts about a claim if it is a move's replacement.
func (a author) replacing(t topic, lead, claim string) {
	for _, move := range a.Moves.All() {
		if plan := move.Plan; slices.Contains(plan.Replacements, claim) {
			word := func() string { return lead + describe.List(plan.Claims) + " (" + describe.Word(plan.Reason) + ")" }
			a.post(t, "", word, a.hosts(claim)...)
		}
	}
}

func (a author) interruption(notice *pb.Interruption) {
	var t topic
	switch notice.Kind {
	case pb.Interruption_KIND_SPOT_WARNING:
		t = warning("SpotInterrupted")
	case pb.Interruption_KIND_REBALANCE_ADVICE:
		t = normal("SpotRebalanceRecommendation")
	case pb.Interruption_KIND_RESERVATION_WARNING:
		t = warning("CapacityReservationInstanceInterrupted")
	case pb.Interruption_KIND_STOPPING:
		t = warning("InstanceStopping")
	case pb.Interruption_KIND_TERMINATING:
		t = warning("InstanceTerminating")
	default:
		t = warning("InstanceUnhealthy")
	}
	a.post(t, "", a.describeEvent, claimAndNode(a.ClaimOfInstance(notice.InstanceId))...)
}
