// Package guard looks for launches that bring no lasting progress, and stops them repeating.
//
// Evidence is a strike against a workload in a pool. Two strikes bring a measure, which expires.
// A success wipes out the strikes against that type, so a healthy workload never meets the guard.
package guard

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/place"
	"github.com/karp-sh/karp/scheduler/internal/turn"
)

const (
	// probationMs is how long after joining a node can still be said to have gone bad.
	probationMs = 15 * model.Minute
	// returnMs is how soon work must come back for its node's removal to have been a waste.
	returnMs = 15 * model.Minute
)

func strike(t *turn.Turn, h *state.Host, trial *pb.Trial, cause pb.Measure_Cause, reason *pb.Reason) {
	reason.Subject = h.Spec().Name
	t.Add(&pb.Decision{Reasons: []*pb.Reason{reason}, Kind: &pb.Decision_Strike{Strike: &pb.Strike{
		Pool: h.Pool, Workload: trial.Workload, InstanceType: h.Offering.GetInstanceType(), Claim: h.Spec().Name, Cause: cause, Owner: trial.Owner,
	}}})
}

// openTrials returns the workloads that a host has neither served nor been struck for.
func openTrials(t *turn.Turn, h *state.Host) []*pb.Trial {
	if !t.S.Settings.Guard || h.Spec() == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(h.Memory.Trials), func(trial *pb.Trial) bool { return trial.Judged || trial.Succeeded > 0 })
}

// Judge strikes a young node that someone has cordoned, or that its failing pods have left empty.
func Judge(t *turn.Turn, h *state.Host) {
	if h.Node == nil || t.NowMs > max(h.Node.CreatedMs, h.InitializedMs())+probationMs {
		return
	}
	for _, trial := range openTrials(t, h) {
		switch {
		case h.Node.Cordoned && !h.Doomed():
			strike(t, h, trial, pb.Measure_CAUSE_NODE_CORDONED, &pb.Reason{Code: pb.Reason_CODE_CORDONED, Detail: h.Node.CordonedBy})
		case trial.Bound > 0 && h.Workloads() == 0 && !h.Leaving() && ForeignTaint(h, nil) != nil:
			strike(t, h, trial, pb.Measure_CAUSE_NODE_CORDONED, &pb.Reason{Code: pb.Reason_CODE_CORDONED, Detail: h.Node.TaintedBy})
		case trial.Failed > 0 && h.Workloads() == 0:
			strike(t, h, trial, pb.Measure_CAUSE_PODS_FAILED, &pb.Reason{
				Code: pb.Reason_CODE_POD_FAILED, Detail: trial.Exit.GetReason(), Amount: int64(trial.Exit.GetCode()),
			})
		}
	}
}

// ForeignTaint returns a taint that keeps pods off a claim's node and that neither its pool nor karp put there, or nil.
func ForeignTaint(h *state.Host, tolerations []*pb.Toleration) *pb.Taint {
	foreign := slices.DeleteFunc(slices.Clone(h.Taints), func(taint *pb.Taint) bool { return !model.IsForeignTaint(h.Spec(), taint) })
	return model.Repels(foreign, tolerations, false)
}

// NeverJoined strikes a node that timed out before it could take pods.
func NeverJoined(t *turn.Turn, h *state.Host) {
	for _, trial := range openTrials(t, h) {
		strike(t, h, trial, pb.Measure_CAUSE_NODE_NEVER_JOINED, &pb.Reason{Code: pb.Reason_CODE_NODE_NEVER_JOINED})
	}
}

// Unused strikes a node that the pods it was launched for have passed over, and no others have used.
func Unused(t *turn.Turn, h *state.Host, classes []*state.Class) {
	for _, trial := range openTrials(t, h) {
		if trial.Bound == 0 && h.Workloads() == 0 && slices.ContainsFunc(classes, func(c *state.Class) bool { return c.Template.Workload == trial.Workload }) {
			strike(t, h, trial, pb.Measure_CAUSE_NODE_UNUSED, &pb.Reason{Code: pb.Reason_CODE_NODE_UNUSED})
		}
	}
}

// NoteReturns strikes the workloads that need a node soon after their last one was removed as empty.
func NoteReturns(t *turn.Turn, nodes []place.NewNode) {
	for _, left := range t.S.Memory.Departures {
		if !t.S.Settings.Guard || t.NowMs > left.TimeMs+returnMs {
			continue
		}
		for _, node := range nodes {
			claim := node.Create.Claim
			i := slices.IndexFunc(node.Pods, func(d place.Demand) bool { return d.Class.Template.Workload == left.Workload })
			if i < 0 || claim.Pool != left.Pool {
				continue
			}
			t.Add(&pb.Decision{
				Reasons: []*pb.Reason{{Code: pb.Reason_CODE_WORK_RETURNED, Subject: left.Claim}},
				Kind: &pb.Decision_Strike{Strike: &pb.Strike{
					Pool: left.Pool, Workload: left.Workload, Claim: claim.Name, Cause: pb.Measure_CAUSE_WORK_RETURNS, Owner: node.Pods[i].Class.Owner(),
				}},
			})
			break
		}
	}
}

// Hold returns why an empty node is kept for work that keeps coming back, or nil. The hold ends
// once the work has stayed away for longer than it took to return.
func Hold(t *turn.Turn, h *state.Host) *pb.Reason {
	for _, m := range t.S.Memory.Measures {
		if !t.S.Settings.Guard || m.Kind != pb.Measure_KIND_HOLD_EMPTY || m.Pool != h.Pool {
			continue
		}
		until := min(m.UntilMs, cmp.Or(h.Memory.PodEventMs, h.InitializedMs())+returnMs)
		if until > t.NowMs && slices.ContainsFunc(h.Memory.Trials, func(trial *pb.Trial) bool { return trial.Workload == m.Workload }) {
			return &pb.Reason{Code: pb.Reason_CODE_GUARD_HOLD, Subject: m.Owner, UntilMs: until}
		}
	}
	return nil
}

// BornDrifted returns why a drifted node is not replaced yet, or nil. One that drifted while young,
// with no pool or class changed since its claim was made, would get a replacement that does the same.
// It is not kept past expiryMs, unless that is zero.
func BornDrifted(t *turn.Turn, h *state.Host, expiryMs int64) *pb.Reason {
	// The actuator may have launched from a class that the state had only just outdated.
	const lagMs = model.Minute
	createdMs, drifted := h.Claim.CreatedMs, model.FindCondition(h.Claim.Conditions, model.ConditionDrifted)
	young := drifted != nil && drifted.SinceMs <= h.InitializedMs()+probationMs
	untilMs := model.Earliest(createdMs+firstBarMs, expiryMs)
	if !t.S.Settings.Guard || !young || t.S.Memory.TemplatesChangedMs+lagMs > createdMs || t.NowMs >= untilMs {
		return nil
	}
	return &pb.Reason{Code: pb.Reason_CODE_BORN_DRIFTED, UntilMs: untilMs}
}
