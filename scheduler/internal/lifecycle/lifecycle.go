// Package lifecycle takes each claim from launch to termination, one step a pass. The next step
// follows from what is observed, so a restart at any point carries on where the cluster stands.
package lifecycle

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/guard"
	"github.com/karp-sh/karp/scheduler/internal/pass"
	"github.com/karp-sh/karp/scheduler/internal/place"
)

// cycle is one lifecycle pass.
type cycle struct {
	*place.View
	ledger *budget.Ledger
	// starting is by pool, and filled on first use.
	starting map[string][]*state.Host
	shown    map[poolType]model.Resources
	// acted holds the hosts that this pass has opened an intent for.
	acted map[*state.Host]bool
	// These keep the pass's decisions, which have not taken effect yet, from overlapping.
	evictions map[*pb.PodBudget]int32
	admitted  map[uint64]bool
	learned   map[*pb.Size]bool
	leaving   map[*state.Pod]bool
	housed    map[*state.PodClass]int
	expiring  bool
	repairs   map[string]health
	overruns  []*state.Host
	replanned bool
	entrants  map[string]entrants
}

// visit is a cycle's look at one host.
type visit struct {
	*cycle
	h        *state.Host
	remindMs int64
}

// Decide looks at the hosts that are due, and then at launches, moves and stray instances.
func Decide(ps *pass.Pass) {
	c := &cycle{
		View: place.NewView(ps), acted: map[*state.Host]bool{}, starting: map[string][]*state.Host{},
		evictions: map[*pb.PodBudget]int32{}, learned: map[*pb.Size]bool{}, repairs: map[string]health{},
		leaving: map[*state.Pod]bool{}, housed: map[*state.PodClass]int{}, shown: map[poolType]model.Resources{},
	}
	hosts := append(ps.S.DueHosts(ps.NowMs), c.openable()...)
	slices.SortFunc(hosts, state.HostsByOrder)
	for _, h := range slices.Compact(hosts) {
		(&visit{cycle: c, h: h}).run()
	}
	c.launch()
	for _, move := range ps.S.Moves.All() {
		c.followMove(move)
	}
	c.collectLeaked()
}

func (v *visit) run() {
	h := v.h
	guard.Judge(v.Pass, h)
	v.checkNominations()
	if !h.Busy() && v.reached(h.Memory.RetryMs) {
		v.step()
	}
	// An earlier reminder that still stands will lead to this one.
	if standing := h.Memory.ReminderMs; v.remindMs != 0 && (standing <= v.NowMs || v.remindMs < standing) {
		v.Event.Reminders = append(v.Event.Reminders, &pb.Reminder{Host: h.Memory.Order, AtMs: v.remindMs})
	}
}

// reached reports whether a time has come. If it has not, the host is looked at again then.
func (v *visit) reached(atMs int64) bool {
	if atMs <= v.NowMs {
		return true
	}
	v.remindMs = model.Earliest(v.remindMs, atMs)
	return false
}

func (v *visit) step() {
	h := v.h
	switch {
	case h.Spec() == nil:
		v.stepOrphan()
	case h.Claim == nil:
		v.abandonPlan()
	case h.Memory.Instance != nil:
		v.recordLaunch()
	case h.Claim.DeletedMs != 0:
		v.tearDown()
	case h.Memory.Removal != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED:
		v.deleteClaim(h, h.Memory.Removal)
	case v.removeIfForced():
	case h.Memory.Move != 0:
		v.stepMove()
	case !h.Launched(), v.relabel():
	case !h.Initialized():
		v.startUp()
	default:
		v.maintain()
	}
}

func (c *cycle) act(h *state.Host, d *pb.Decision) {
	c.acted[h] = true
	c.Add(d)
}

func (c *cycle) deleteClaim(h *state.Host, why pb.RemovalReason, reasons ...*pb.Reason) {
	c.act(h, &pb.Decision{Reasons: reasons, Kind: &pb.Decision_DeleteClaim{DeleteClaim: &pb.DeleteClaim{
		Claim: h.Spec().Name, Uid: h.Spec().Uid, Reason: why, Move: h.Memory.Move,
	}}})
}

func (v *visit) updateClaim(update *pb.UpdateClaim, reasons ...*pb.Reason) {
	update.Claim, update.Uid = v.h.Claim.Name, v.h.Claim.Uid
	v.act(v.h, &pb.Decision{Reasons: reasons, Kind: &pb.Decision_UpdateClaim{UpdateClaim: update}})
}

func (v *visit) updateNode(update *pb.UpdateNode, reasons ...*pb.Reason) {
	update.Claim, update.Node, update.Uid = v.h.Claim.GetName(), v.h.Node.Name, v.h.Node.Uid
	v.act(v.h, &pb.Decision{Reasons: reasons, Kind: &pb.Decision_UpdateNode{UpdateNode: update}})
}

// wait records what holds a claim up, when that changes.
func (c *cycle) wait(h *state.Host, reasons ...*pb.Reason) {
	if h.Claim != nil && c.Changed(h.Memory.Waiting, reasons) {
		c.Add(&pb.Decision{Reasons: reasons, Kind: &pb.Decision_Wait{Wait: &pb.Wait{Claim: h.Claim.Name}}})
	}
}

// warn gives a warning about a claim once.
func (v *visit) warn(reason *pb.Reason) {
	if spec := v.h.Spec(); spec != nil && !slices.Contains(v.h.Memory.Warned, state.WarningKey(reason)) {
		v.Add(&pb.Decision{Reasons: []*pb.Reason{reason}, Kind: &pb.Decision_Warn{Warn: &pb.Warn{Pool: spec.Pool, Claim: spec.Name}}})
	}
}

func met(condition string) *pb.ConditionUpdate {
	return &pb.ConditionUpdate{Type: condition, Status: pb.Truth_TRUTH_TRUE, Reason: condition}
}

func sinceMs(claim *pb.Claim, condition string) int64 {
	return max(claim.CreatedMs, model.FindCondition(claim.Conditions, condition).GetSinceMs())
}

func callFailure(h *state.Host) []*pb.Reason {
	if h.Memory.LastError == "" {
		return nil
	}
	return []*pb.Reason{{Code: pb.Reason_CODE_CALL_FAILED, Detail: h.Memory.LastError}}
}
