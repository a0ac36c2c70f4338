package lifecycle

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// planPollMs spaces the looks at whether a provisioning pass has run.
const planPollMs = model.Second

// unplanned reports whether a pass is yet to come that gives some of a class's pods room, or refuses them.
func (c *cycle) unplanned(class *state.PodClass) bool {
	return c.S.Uncovered(class) > 0 && !c.S.Refusals.Has(class.Template.Id) && c.S.DueMs(pb.Pass_STAGE_PROVISION) != 0 && !c.Blockers.Stuck(class)
}

// withoutHomeless leaves out the pods that stay for now because they have nowhere to go, and says why.
func (v *visit) withoutHomeless(pods []*state.Pod) (others []*state.Pod, reasons []*pb.Reason) {
	if h := v.h; v.S.Settings.LastReplicaTimeoutMs == 0 || !h.Ready() || h.Memory.Interruption != nil || v.blockEnding() {
		return pods, nil
	}
	var homeless []*state.Pod
	undecided := false
	for _, p := range pods {
		switch class := p.Class; {
		case !p.Movable() || !p.Serving():
			others = append(others, p)
		case v.unplanned(class):
			undecided = !v.reached(v.NowMs + planPollMs)
		case v.S.Refused(class.Template.Id) == 0 || v.house(class):
			others = append(others, p)
		default:
			homeless = append(homeless, p)
		}
	}
	if len(homeless) == 0 {
		return others, nil
	}
	class := homeless[0].Class
	refusal := v.S.Refusals.Get(class.Template.Id).Reasons
	reasons = []*pb.Reason{{Code: pb.Reason_CODE_PODS_HAVE_NO_PLACE, Subject: class.Owner()}}
	for _, reason := range model.Decisive(refusal) {
		reasons = append(reasons, proto.CloneOf(reason))
	}
	// They go last, and only all together: a drain that stopped half way would leave some down for good.
	if len(others) > 0 || undecided {
		return others, reasons
	}
	if tooSmall := v.Blockers.AllAtOnce(homeless, v.evictions); tooSmall != nil {
		return nil, append(reasons, tooSmall)
	}
	if untilMs := v.patientUntilMs(); passes(refusal) && v.h.Memory.Removal != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED && !v.reached(untilMs) {
		reasons[0].UntilMs = untilMs
		return nil, reasons
	}
	return homeless, nil
}

// house takes the room for one more of a class's pods, if any is left beside that of the pods that are down already.
func (v *visit) house(class *state.PodClass) bool {
	taken := len(class.Unbound) + v.housed[class]
	for _, p := range v.h.Pods() {
		if p.Class == class && p.Movable() && (p.DeadlineMs != 0 || slices.Contains(v.h.Memory.Evicted, p.ID)) {
			taken++
		}
	}
	if taken >= v.S.PendingRoom(class) {
		return false
	}
	v.housed[class]++
	return true
}

// passes reports whether a refusal may end by itself, as a shortage does.
func passes(refusal []*pb.Reason) bool {
	return !model.AtLimit(refusal) && slices.ContainsFunc(refusal, func(r *pb.Reason) bool { return r.UntilMs != 0 })
}
