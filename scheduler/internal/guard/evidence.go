// Package guard looks for launches that bring no lasting progress, and stops them repeating.
//
// Evidence is a strike against a workload in a pool. Two strikes, the second against a node that was launched
// after the first, bring a measure, which expires.
// A success wipes out the strikes against that type, so a healthy workload never meets the guard.
package guard

import (
	"cmp"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

const (
	// probationMs is how long after joining a node can still be said to have gone bad.
	probationMs = 15 * model.Minute
	// returnMs is how soon work must come back for its node's removal to have been a waste.
	returnMs = 15 * model.Minute
)

func strike(ps *pass.Pass, h *state.Host, trial *pb.Trial, cause pb.Measure_Cause, reason *pb.Reason) {
	reason.Subject = h.Spec().Name
	ps.Add(&pb.Decision{Reasons: []*pb.Reason{reason}, Kind: &pb.Decision_Strike{Strike: &pb.Strike{
		Pool: h.Pool, Workload: trial.Workload, InstanceType: h.Offering.GetInstanceType(), Claim: h.Spec().Name, Cause: cause, Owner: trial.Owner,
		SeenMs: h.Memory.SeenMs,
	}}})
}

// openTrials returns the workloads that a host has neither served nor been struck for. One of an old template says nothing of the next,
// nor one in a shifted zone of its type.
func openTrials(ps *pass.Pass, h *state.Host) []*pb.Trial {
	if !ps.S.Settings.Guard || h.Spec() == nil || h.Memory.SeenMs < ps.S.PoolMemory(h.Pool).GetTemplateChangedMs() || ps.S.MetShift(h, ps.NowMs) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(h.Memory.Trials), func(trial *pb.Trial) bool { return trial.Judged || trial.Succeeded > 0 })
}

// Judge strikes a young node that another controller has cordoned, or that its failing pods have left empty.
func Judge(ps *pass.Pass, h *state.Host) {
	if h.Node == nil || ps.NowMs > max(h.Node.CreatedMs, h.InitializedMs())+probationMs {
		return
	}
	for _, trial := range openTrials(ps, h) {
		switch {
		case h.Node.Cordoned && model.IsOperatorTool(h.Node.CordonedBy), !h.Node.Cordoned && model.IsOperatorTool(h.Node.TaintedBy):
		case h.Node.Cordoned && !h.Deleting():
			strike(ps, h, trial, pb.Measure_CAUSE_NODE_CORDONED, &pb.Reason{Code: pb.Reason_CODE_CORDONED, Detail: h.Node.CordonedBy})
		case trial.Bound > 0 && h.NonDaemonPods() == 0 && !h.MarkedForDeletion() && state.ForeignTaint(h.Node, h.Spec(), nil) != nil:
			strike(ps, h, trial, pb.Measure_CAUSE_NODE_CORDONED, &pb.Reason{Code: pb.Reason_CODE_CORDONED, Detail: h.Node.TaintedBy})
		case trial.Failed > 0 && h.NonDaemonPods() == 0:
			strike(ps, h, trial, pb.Measure_CAUSE_PODS_FAILED, &pb.Reason{
				Code: pb.Reason_CODE_POD_FAILED, Detail: trial.Exit.GetReason(), Amount: int64(trial.Exit.GetCode()),
			})
		}
	}
}

// NeverJoined strikes a node that timed out before it could take pods.
func NeverJoined(ps *pass.Pass, h *state.Host) {
	for _, trial := range openTrials(ps, h) {
		strike(ps, h, trial, pb.Measure_CAUSE_NODE_NEVER_JOINED, &pb.Reason{Code: pb.Reason_CODE_NODE_NEVER_JOINED})
	}
}

// Unused strikes a node that the pods it was launched for have passed over, and no others have used.
func Unused(ps *pass.Pass, h *state.Host, classes []*state.PodClass) {
	if len(ps.S.Memory.Outages)+len(ps.S.PoolMemory(h.Pool).GetSoldOut()) > 0 {
		// Such pods may be waiting for the nodes that a shortage has kept from coming.
		classes = slices.DeleteFunc(slices.Clone(classes), func(c *state.PodClass) bool { return len(c.Template.Spreads)+len(c.Template.Affinities) > 0 })
	}
	for _, trial := range openTrials(ps, h) {
		if trial.Bound == 0 && h.NonDaemonPods() == 0 && slices.ContainsFunc(classes, func(c *state.PodClass) bool { return c.Template.Workload == trial.Workload }) {
			strike(ps, h, trial, pb.Measure_CAUSE_NODE_UNUSED, &pb.Reason{Code: pb.Reason_CODE_NODE_UNUSED})
		}
	}
}

// NoteReturns strikes the workloads that need a node soon after their last one was removed as empty.
func NoteReturns(ps *pass.Pass, nodes []place.NewNode) {
	for _, left := range ps.S.Memory.Departures {
		if !ps.S.Settings.Guard || ps.NowMs > left.TimeMs+returnMs {
			continue
		}
		for _, node := range nodes {
			claim := node.Create.Claim
			i := slices.IndexFunc(node.Pods, func(d place.Demand) bool { return d.Class.Template.Workload == left.Workload })
			if i < 0 || claim.Pool != left.Pool {
				continue
			}
			ps.Add(&pb.Decision{
				Reasons: []*pb.Reason{{Code: pb.Reason_CODE_WORK_RETURNED, Subject: left.Claim}},
				Kind: &pb.Decision_Strike{Strike: &pb.Strike{
					Pool: left.Pool, Workload: left.Workload, Claim: claim.Name, Cause: pb.Measure_CAUSE_WORK_RETURNS, Owner: node.Pods[i].Class.Owner(),
					SeenMs: ps.NowMs,
				}},
			})
			break
		}
	}
}

// Hold returns why an empty node is kept for work that keeps coming back, or nil. The hold ends
// once the work has stayed away for longer than it took to return.
func Hold(ps *pass.Pass, h *state.Host) *pb.Reason {
	for _, m := range ps.S.Memory.Measures {
		if !ps.S.Settings.Guard || m.Kind != pb.Measure_KIND_HOLD_EMPTY || m.Pool != h.Pool {
			continue
		}
		until := min(m.UntilMs, cmp.Or(h.Memory.PodEventMs, h.InitializedMs())+returnMs)
		if until > ps.NowMs && slices.ContainsFunc(h.Memory.Trials, func(trial *pb.Trial) bool { return trial.Workload == m.Workload }) {
			return &pb.Reason{Code: pb.Reason_CODE_GUARD_HOLD, Subject: m.Owner, UntilMs: until}
		}
	}
	return nil
}

// BornDrifted returns why a drifted node is not replaced yet, or nil. One that drifted while young,
// with no pool or class changed since its claim was made, would get a replacement that does the same.
// It is not kept past expiryMs, unless that is zero.
func BornDrifted(ps *pass.Pass, h *state.Host, expiryMs int64) *pb.Reason {
	// The actuator may have launched from a class that the state had only just outdated.
	const lagMs = model.Minute
	createdMs, drifted := h.Claim.CreatedMs, model.FindCondition(h.Claim.Conditions, model.ConditionDrifted)
	young := drifted != nil && drifted.SinceMs <= h.InitializedMs()+probationMs
	untilMs := model.Earliest(createdMs+firstBarMs, expiryMs)
	// A change is timed by karp's clock, which may be behind the API server's.
	changedSince := ps.S.Memory.TemplatesChangedMs+lagMs > min(createdMs, h.Memory.SeenMs)
	if !ps.S.Settings.Guard || !young || changedSince || ps.NowMs >= untilMs {
		return nil
	}
	return &pb.Reason{Code: pb.Reason_CODE_BORN_DRIFTED, UntilMs: untilMs}
}
