package describe

import (
	"cmp"
	"fmt"

	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// careReason words what keeps workloads up while nodes go.
func careReason(r *pb.Reason) string {
	subject, detail, amount, limit := r.GetSubject(), r.GetDetail(), r.GetAmount(), r.GetLimit()
	switch r.GetCode() {
	case pb.Reason_CODE_LAST_REPLICA:
		return "pod " + subject + " is the last ready one of " + detail + ", and waits for another" + until(r.GetUntilMs())
	case pb.Reason_CODE_AWAITS_SUCCESSOR:
		return "pod " + subject + " is the only one of " + detail + ", and waits for its successor to be ready" + until(r.GetUntilMs())
	case pb.Reason_CODE_POD_BUDGET_TOO_SMALL:
		return fmt.Sprintf("%s would be down until the node is gone, and PodDisruptionBudget %s allows %d", Count(amount, "pod"), subject, limit)
	case pb.Reason_CODE_TERMINATES_FIRST:
		return "a limit leaves no room for a replacement, so the node goes first"
	case pb.Reason_CODE_ONE_AT_A_TIME:
		return "it would have to go before its replacement comes, and another node of the pool is still leaving or starting"
	case pb.Reason_CODE_ROOM_WOULD_BE_TAKEN:
		return "it would have to go before its replacement comes, and pending pods of " + subject + " would take the room"
	case pb.Reason_CODE_ROLL_ON_TRIAL:
		return fmt.Sprintf("the roll takes %s at a time so far, and waits to see the pods of %d do well", Count(limit, "node"), amount)
	case pb.Reason_CODE_ROLL_HALTED:
		return "the roll" + phrase.With(" of NodePool ", r.GetPool()) + " has halted, because pods" + phrase.With(" of ", subject) + " that were healthy fail on the new nodes"
	case pb.Reason_CODE_POD_CRASHES:
		return fmt.Sprintf("pod %s keeps exiting on a new node (%sexit code %d, %s)", subject, phrase.When(detail != "", detail+", "), amount, Count(limit, "restart"))
	case pb.Reason_CODE_POD_NOT_READY:
		return "pod " + subject + " has not been ready on a new node for " + Duration(limit)
	case pb.Reason_CODE_DAEMON_WAITS:
		return "a pod of " + subject + " has no room on it"
	case pb.Reason_CODE_PARTNER_WAITS:
		return "a pod of " + subject + " must run beside one of its pods, and cannot there"
	case pb.Reason_CODE_ZONE_SOLD_OUT:
		return "zone " + subject + " is sold out, and the pod's topology spread allows no more in the other zones until it has a node"
	case pb.Reason_CODE_TEMPLATE_CHANGED:
		return "the pool's template or its node class has been changed"
	case pb.Reason_CODE_FAILS_EVERYWHERE:
		return "the workload did no better on other types"
	default:
		return ""
	}
}

// wishReason words what a pool asks for beside a low bill.
func wishReason(r *pb.Reason) string {
	subject, limit := r.GetSubject(), r.GetLimit()
	switch r.GetCode() {
	case pb.Reason_CODE_NEWER_GENERATION:
		return "a newer generation than " + subject + " costs at most 1% more"
	case pb.Reason_CODE_SPOT_SPREAD:
		return "the pool has its share of spot pods on " + subject + " in " + r.GetDetail() + " already"
	case pb.Reason_CODE_ON_DEMAND_SHARE:
		return fmt.Sprintf("the pool keeps at least %d%% of its CPUs on-demand", limit)
	case pb.Reason_CODE_MIN_SIZE:
		return "the pool keeps at least " + subject + " " + Quantity(subject, limit)
	case pb.Reason_CODE_LIGHTER_POOL:
		return "its pods would have to go to NodePool " + subject + ", which has a lower weight"
	case pb.Reason_CODE_HEAVIER_POOL:
		return "NodePool " + subject + " has a higher weight, and room for its pods"
	default:
		return ""
	}
}

func judgeRoll(j *pb.JudgeRoll) string {
	roll := "the roll of NodePool " + j.GetPool()
	switch j.GetVerdict() {
	case pb.JudgeRoll_VERDICT_PASSED:
		return fmt.Sprintf("widen %s, since the pods of disruption %d do well", roll, j.GetMove())
	case pb.JudgeRoll_VERDICT_HALTED:
		return "halt " + roll + ", since moved pods of " + cmp.Or(List(j.GetHalt().GetControllers()), "some workload") + " fail"
	case pb.JudgeRoll_VERDICT_OVERRULED:
		return "go on with " + roll + " in spite of the pods that failed"
	default:
		return "end the halt of " + roll
	}
}
