package kubeevents

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// These choose the Event for a decision's reasons.

func removalTopic(d *pb.Decision) topic {
	because := func(code pb.Reason_Code) bool {
		return slices.ContainsFunc(d.Reasons, func(reason *pb.Reason) bool { return reason.Code == code })
	}
	switch reason := d.GetDeleteClaim().Reason; {
	case reason == pb.RemovalReason_REMOVAL_REASON_INTERRUPTED || reason == pb.RemovalReason_REMOVAL_REASON_IMPAIRED:
		return warning("TerminatingOnInterruption")
	case reason == pb.RemovalReason_REMOVAL_REASON_RESERVATION_ENDING:
		return warning("ReservationEnding")
	case reason == pb.RemovalReason_REMOVAL_REASON_LAUNCH_FAILED && because(pb.Reason_CODE_UNAVAILABLE):
		return warning("InsufficientCapacityError")
	case reason == pb.RemovalReason_REMOVAL_REASON_LAUNCH_FAILED && because(pb.Reason_CODE_POOL_NOT_READY):
		return warning("NodeClassNotReady")
	case reason <= pb.RemovalReason_REMOVAL_REASON_EXPIRED || reason == pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM || reason == pb.RemovalReason_REMOVAL_REASON_ROLLED_BACK,
		reason == pb.RemovalReason_REMOVAL_REASON_SCALED_DOWN:
		return normal("DisruptionTerminating")
	default:
		return warning("Terminating")
	}
}

// byTopic posts one notice for each topic that some of the reasons belong to.
func (a author) byTopic(reasons []*pb.Reason, topicOf func(pb.Reason_Code) topic, objects []Object) {
	for i, first := range reasons {
		t := topicOf(first.Code)
		same := func(reason *pb.Reason) bool { return topicOf(reason.Code) == t }
		if t == (topic{}) || slices.ContainsFunc(reasons[:i], same) {
			continue
		}
		group := slices.DeleteFunc(slices.Clone(reasons), func(reason *pb.Reason) bool { return !same(reason) })
		a.post(t, codes(group), func() string { return describe.Reasons(group) }, objects...)
	}
}

// keep tells the pool, and not each of its nodes, that other removals have used up its budget.
func (a author) keep(claim string, reasons []*pb.Reason) {
	var own []*pb.Reason
	for _, reason := range reasons {
		if reason.Code == pb.Reason_CODE_POOL_BUDGET && reason.Limit > 0 {
			a.post(blocked, reason.Subject, func() string { return describe.Reason(reason) }, a.pool(reason.Pool)...)
		} else {
			own = append(own, reason)
		}
	}
	a.byTopic(own, keepTopic, a.hosts(claim))
}

func keepTopic(code pb.Reason_Code) topic {
	switch code {
	case pb.Reason_CODE_POOL_UNSETTLED, pb.Reason_CODE_RESERVED, pb.Reason_CODE_TOO_RECENT:
		return topic{} // Every node passes through these.
	case pb.Reason_CODE_ROLLOUT, pb.Reason_CODE_JUST_CONSOLIDATED, pb.Reason_CODE_RECENTLY_NEEDED, pb.Reason_CODE_ROLL_ON_TRIAL, pb.Reason_CODE_ONE_AT_A_TIME,
		pb.Reason_CODE_INHERITED_LAUNCH, pb.Reason_CODE_BUFFER_UNREAD:
		return topic{} // These come to many nodes at once, and pass by themselves.
	case pb.Reason_CODE_DO_NOT_DISRUPT, pb.Reason_CODE_POD_BUDGET, pb.Reason_CODE_SEVERAL_POD_BUDGETS, pb.Reason_CODE_POOL_BUDGET,
		pb.Reason_CODE_LOG_DOWN, pb.Reason_CODE_POOL_GONE, pb.Reason_CODE_QUARANTINED, pb.Reason_CODE_ZONE_SHIFTED:
		return blocked
	case pb.Reason_CODE_BORN_DRIFTED, pb.Reason_CODE_ROLL_HALTED, pb.Reason_CODE_POD_BUDGET_TOO_SMALL, pb.Reason_CODE_ROOM_WOULD_BE_TAKEN:
		return warning("DisruptionBlocked")
	case pb.Reason_CODE_TOO_MANY_UNHEALTHY:
		return waitTopic(code)
	default:
		return normal("Unconsolidatable").every(15 * model.Minute)
	}
}

func waitTopic(code pb.Reason_Code) topic {
	switch code {
	case pb.Reason_CODE_DO_NOT_DISRUPT, pb.Reason_CODE_POD_BUDGET, pb.Reason_CODE_SEVERAL_POD_BUDGETS, pb.Reason_CODE_PODS_HAVE_NO_PLACE,
		pb.Reason_CODE_POD_BUDGET_TOO_SMALL:
		return warning("FailedDraining")
	case pb.Reason_CODE_LAST_REPLICA, pb.Reason_CODE_AWAITS_SUCCESSOR:
		return normal("AwaitingReplica")
	case pb.Reason_CODE_ZONE_SHIFTED:
		return normal("AwaitingShiftEnd")
	case pb.Reason_CODE_VOLUME_ATTACHED:
		return normal("AwaitingVolumeDetachment")
	case pb.Reason_CODE_TOO_MANY_UNHEALTHY:
		return warning("NodeRepairBlocked").every(15 * model.Minute)
	default:
		return topic{}
	}
}

func (a author) warn(reasons []*pb.Reason, objects []Object) {
	for _, reason := range reasons {
		word := func() string { return describe.Reason(reason) }
		a.post(warningTopic(reason.Code), reason.Code.String()+reason.Subject, word, objects...)
	}
}

// warningTopic has a lasting warning repeated about as often as Kubernetes forgets Events. A shift is told at each
// change, or its last Event could be the wrong one.
func warningTopic(code pb.Reason_Code) topic {
	switch code {
	case pb.Reason_CODE_ZONE_SHIFTED:
		return warning("ZonalShiftActive").every(0)
	case pb.Reason_CODE_ZONE_SHIFT_ENDED:
		return normal("ZonalShiftCleared").every(0)
	default:
		return warning(warningReason(code)).every(model.Hour)
	}
}

func warningReason(code pb.Reason_Code) string {
	switch code {
	case pb.Reason_CODE_DROPPED_KEY:
		return "DroppedKey"
	case pb.Reason_CODE_POOL_NOT_READY:
		return "NodeClassNotReady"
	case pb.Reason_CODE_POOL_REQUIREMENT:
		return "NoCompatibleInstanceTypes"
	case pb.Reason_CODE_CAPACITY_SHORT:
		return "FailedConsistencyCheck"
	case pb.Reason_CODE_TOO_MANY_UNHEALTHY:
		return "NodeRepairBlocked"
	case pb.Reason_CODE_CLOUD_FAILING:
		return "CloudFailing"
	default:
		return "ConfigurationWarning"
	}
}
