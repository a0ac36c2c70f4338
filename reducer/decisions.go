package reducer

import (
	"errors"
	"slices"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// maxTrials bounds the workloads that the guard follows on one node.
const maxTrials = 4

// decide applies a recorded decision. One that names a host that is gone has no effect on it.
func (r reduction) decide(d *pb.Decision) error {
	if r.decideForBuffer(d) {
		return nil
	}
	switch kind := d.Kind.(type) {
	case *pb.Decision_Reserve:
		if h := r.HostOf(kind.Reserve.Host); h != nil {
			r.nominate(h, kind.Reserve.Counts)
			r.visit(h, 0)
		}
	case *pb.Decision_Release:
		r.release(kind.Release)
	case *pb.Decision_Refuse:
		r.refuse(kind.Refuse, d.Reasons)
	case *pb.Decision_Keep:
		if h := r.HostOfClaim(kind.Keep.Claim); h != nil {
			h.Memory.Kept = d.Reasons
		}
	case *pb.Decision_Wait:
		if h := r.HostOfClaim(kind.Wait.Claim); h != nil {
			h.Memory.Waiting = d.Reasons
		}
	case *pb.Decision_Warn:
		r.warn(kind.Warn, d.Reasons)
	case *pb.Decision_StartMove:
		r.startMove(kind.StartMove)
	case *pb.Decision_CommitMove:
		r.commitMove(kind.CommitMove)
	case *pb.Decision_EndMove:
		r.endMove(kind.EndMove)
	case *pb.Decision_SettleMove:
		r.settleMove(kind.SettleMove)
	case *pb.Decision_Strike:
		r.strike(kind.Strike, d.Reasons)
	case *pb.Decision_TakeMeasure:
		r.takeMeasure(kind.TakeMeasure)
	case *pb.Decision_LiftMeasure:
		r.liftMeasure(kind.LiftMeasure)
	case *pb.Decision_LearnSize:
		r.learnSize(kind.LearnSize)
	case *pb.Decision_JudgeRoll:
		r.judgeRoll(kind.JudgeRoll)
	default:
		return r.act(d)
	}
	return nil
}

// act opens an action's intent, and records what holds from the moment that it is decided.
func (r reduction) act(d *pb.Decision) error {
	switch kind := d.Kind.(type) {
	case *pb.Decision_CreateClaim:
		if err := r.planClaim(kind.CreateClaim); err != nil {
			return err
		}
	case *pb.Decision_DeleteClaim:
		r.condemn(kind.DeleteClaim)
	case *pb.Decision_UpdateNode:
		update := kind.UpdateNode
		if h := r.HostOfNode(update.Node); h != nil && h.Spec() == nil && update.Purpose == pb.UpdateNode_PURPOSE_CORDON {
			r.editHost(h, func() { h.Memory.Removal = pb.RemovalReason_REMOVAL_REASON_ORPHANED })
		}
	case *pb.Decision_Terminate:
		if stray := r.Strays.Get(kind.Terminate.ProviderId); stray != nil {
			stray.SinceMs = r.NowMs
		}
	case *pb.Decision_UpdatePool:
		r.notePoolUpdate(kind.UpdatePool)
	case *pb.Decision_Launch:
		r.noteSent(kind.Launch)
	case *pb.Decision_UpdateClaim, *pb.Decision_Evict, *pb.Decision_Finalize, *pb.Decision_Admit, *pb.Decision_Detach,
		*pb.Decision_UpdateOverlay, *pb.Decision_UpdateBuffer:
	default:
		return errors.New("the decision's kind is not known to this build")
	}
	r.openIntent(&pb.Intent{Seq: r.Seq, TimeMs: r.NowMs, Decision: d})
	return nil
}

func (r reduction) planClaim(create *pb.CreateClaim) error {
	claim := create.Claim
	if claim.GetName() == "" || r.HostOfClaim(claim.Name) != nil {
		return errors.New("a new claim has no name of its own")
	}
	h := r.newHost()
	r.EditHost(h, func() { h.Memory.Planned = claim })
	r.nominate(h, claim.Reserved)
	for _, count := range claim.Reserved {
		class := r.PodClasses.Get(count.Template)
		if class == nil || len(h.Memory.Trials) == maxTrials {
			continue
		}
		if workload := class.Template.Workload; !slices.ContainsFunc(h.Memory.Trials, func(t *pb.Trial) bool { return t.Workload == workload }) {
			h.Memory.Trials = append(h.Memory.Trials, &pb.Trial{Workload: workload, Owner: class.Owner()})
		}
	}
	if create.Move == 0 {
		r.chargeMoves(h)
	} else {
		r.addReplacement(create.Move, h)
	}
	return nil
}

func (r reduction) condemn(deletion *pb.DeleteClaim) {
	h := r.HostOfClaim(deletion.Claim)
	if h == nil || h.Memory.Removal != pb.RemovalReason_REMOVAL_REASON_UNSPECIFIED {
		return
	}
	r.editHost(h, func() { h.Memory.Removal, h.Memory.Kept = deletion.Reason, nil })
	if r.MetShift(h, r.NowMs) {
		return
	}
	switch deletion.Reason {
	case pb.RemovalReason_REMOVAL_REASON_NEVER_REGISTERED:
		r.noteRegistration(h.Pool, false)
	case pb.RemovalReason_REMOVAL_REASON_NEVER_INITIALIZED:
		// It may have lacked a resource that earlier nodes had.
		if r.forgetLearned(func(l *pb.LearnSize) bool { return l.Pool == h.Pool && l.InstanceType == h.Offering.GetInstanceType() }) {
			r.rederiveStarting()
		}
	case pb.RemovalReason_REMOVAL_REASON_EMPTY:
		r.noteDeparture(h)
	default:
	}
}

func (r reduction) release(release *pb.Release) {
	h := r.HostOf(release.Host)
	if h == nil {
		return
	}
	r.disownRoom(h)
	for _, c := range release.Counts {
		r.Nominate(h, c.Template, state.OwnerOf(c), -int(c.Count))
		// Provisioning that has just freed room goes on at once, without a new batch.
		if class := r.PodClasses.Get(c.Template); class != nil && r.DueMs(pb.Pass_STAGE_PROVISION) != r.NowMs {
			r.demandRose(class)
		}
	}
	r.visit(h, podSettleMs)
	r.resweep()
}

func (r reduction) refuse(refuse *pb.Refuse, reasons []*pb.Reason) {
	if refuse.Count == 0 || !r.PodClasses.Has(refuse.Template) {
		r.Refusals.Delete(refuse.Template)
		return
	}
	since := r.NowMs
	if before := r.Refusals.Get(refuse.Template); before != nil {
		since = before.SinceMs
	}
	r.Refusals.Put(refuse.Template, &pb.Refusal{Template: refuse.Template, Count: refuse.Count, Reasons: reasons, SinceMs: since})
	// An empty node may be holding the slot.
	wantsSlot := slices.ContainsFunc(reasons, func(reason *pb.Reason) bool { return reason.Code == pb.Reason_CODE_RESERVATION_FULL })
	if wantsSlot || r.Settings.GetMakeRoom() && len(r.PodClasses.Get(refuse.Template).Template.Affinities) > 0 {
		r.resweep()
	}
}

func (r reduction) warn(warn *pb.Warn, reasons []*pb.Reason) {
	if h := r.HostOfClaim(warn.Claim); h != nil {
		for _, reason := range reasons {
			h.Memory.Warned = append(h.Memory.Warned, state.WarningKey(reason))
		}
	}
}

func (r reduction) notePoolUpdate(update *pb.UpdatePool) {
	m := r.poolMemory(update.Pool)
	if m == nil {
		return
	}
	m.Written = update
	if m.GuardCleared != update.GuardCleared {
		m.GuardCleared = update.GuardCleared
		r.forgetEvidence(update.Pool)
	}
}
