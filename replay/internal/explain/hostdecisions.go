package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// cause is a pod that a claim was made for.
type cause struct {
	name string
	// from is the node that it had to leave, if it was not pending.
	from   string
	landed tell.Mark
	node   string
}

// move is a voluntary removal, with the stories of the nodes that it removes and adds.
type move struct {
	started tell.Mark
	plan    *pb.StartMove
	stories []*story
	// wished is true of a consolidation that is for something other than a saving.
	wished bool
}

func (h *hosts) decided(d *pb.Decision) {
	on := func(claim string, tell func(*story)) {
		if s := h.byClaim[claim]; s != nil {
			tell(s)
		}
	}
	because := phrase.With(": ", describe.Reasons(d.Reasons))
	switch k := d.Kind.(type) {
	case *pb.Decision_CreateClaim:
		h.created(k.CreateClaim, d.Reasons)
	case *pb.Decision_Launch:
		for _, claim := range k.Launch.Claims {
			on(claim, func(s *story) { h.launches[h.now.Seq] = append(h.launches[h.now.Seq], s) })
		}
	case *pb.Decision_UpdateClaim:
		on(k.UpdateClaim.Claim, func(s *story) { s.updated(h.now, k.UpdateClaim) })
	case *pb.Decision_UpdateNode:
		if k.UpdateNode.Purpose == pb.UpdateNode_PURPOSE_STEER_AWAY {
			on(k.UpdateNode.Claim, func(s *story) { s.steering.why = d.Reasons })
		}
	case *pb.Decision_Keep:
		on(k.Keep.Claim, func(s *story) { s.keep(h.now, d.Reasons) })
	case *pb.Decision_Wait:
		h.drainHeld(k.Wait.Claim, d.Reasons)
		on(k.Wait.Claim, func(s *story) { s.wait(h.now, d.Reasons) })
	case *pb.Decision_Warn:
		on(k.Warn.Claim, func(s *story) { s.addRoutine(h.now, "karp warned%s", because) })
	case *pb.Decision_Strike:
		on(k.Strike.Claim, func(s *story) {
			s.struck = append(s.struck, k.Strike.Workload)
			s.addRoutine(h.now, "The churn guard counted it against %s%s", k.Strike.Owner, because)
		})
	case *pb.Decision_TakeMeasure:
		for _, s := range h.byClaim {
			if slices.Contains(s.struck, k.TakeMeasure.Workload) && s.claim.Pool == k.TakeMeasure.Pool {
				s.addRoutine(h.now, "From then on %s", describe.Measure(k.TakeMeasure))
			}
		}
	case *pb.Decision_DeleteClaim:
		on(k.DeleteClaim.Claim, func(s *story) {
			if !s.deleted.Set() {
				s.condemn(h.now, "karp deleted the claim because "+describe.Removal(k.DeleteClaim.Reason)+because)
			}
		})
	case *pb.Decision_Evict:
		on(k.Evict.Claim, func(s *story) {
			s.addRoutine(h.now, "karp asked to %s%s", describe.Action(d, describe.Names{}), because)
		})
	case *pb.Decision_Detach:
		on(k.Detach.Claim, func(s *story) { s.addRoutine(h.now, "karp asked to %s", describe.Action(d, describe.Names{})) })
	case *pb.Decision_StartMove:
		h.moveStarted(k.StartMove, d.Reasons)
	case *pb.Decision_EndMove:
		h.calledOff = h.moves[k.EndMove.Move]
		h.moveEnded(k.EndMove.Move, "karp called off disruption %d%s", k.EndMove.Move, because)
	case *pb.Decision_SettleMove:
		h.moveSettled(k.SettleMove)
	}
}

func (h *hosts) created(create *pb.CreateClaim, reasons []*pb.Reason) {
	claim := create.Claim
	if m := h.moves[create.Move]; m != nil && addedLater(create, m.plan) {
		for _, s := range m.stories {
			s.addRoutine(h.now, "%s", replanText(create))
		}
	}
	if claim == nil || !h.follows(claim.Name) {
		return
	}
	s := h.openClaim(claim, false)
	s.planned, s.whyType = claim.Planned, typeLines(h.now, create, reasons)
	s.add(h.now, "karp made claim %s in NodePool %s", claim.Name, claim.Pool)
	counts := phrase.Each(claim.Reserved, func(c *pb.PodCount) string {
		return describe.Count(c.Count, "pod") + " of " + cmp.Or(phrase.With("CapacityBuffer ", c.Owner.GetBuffer()), h.owner(c.Template))
	})
	static := phrase.When(h.pools[claim.Pool].GetReplicas() > 0, "the replicas of its static pool")
	s.launchCause = []tell.Line{h.now.Say("karp made the claim for %s%s", cmp.Or(describe.List(counts), static, "no pod in particular"),
		phrase.When(claim.Requests != nil, ". With any DaemonSets, they request "+describe.Resources(claim.Requests)))}
	if m := h.moves[create.Move]; m != nil {
		s.launchCause = append(s.launchCause, m.started.Say("It replaces %s, as part of disruption %d (%s)", describe.List(m.plan.Claims), create.Move, describe.Word(m.plan.Reason)))
		m.join(s)
	}
	for _, id := range create.Pods {
		if p := h.pods[id]; p != nil {
			c := &cause{name: p.qualifiedName(), from: p.node}
			if s.causes = append(s.causes, c); p.node == "" {
				h.causes[id] = append(h.causes[id], c)
			}
		}
	}
}

func addedLater(create *pb.CreateClaim, plan *pb.StartMove) bool {
	return !slices.Contains(plan.GetReplacements(), create.GetClaim().GetName())
}

func replanText(create *pb.CreateClaim) string {
	return fmt.Sprintf("karp planned disruption %d again, as some of its pods had no room, and added claim %s (%s)",
		create.Move, create.GetClaim().GetName(), describe.Price(create.GetClaim().GetPlanned().GetPriceMicros()))
}

// typeLines answers why a claim was planned as it was.
func typeLines(at tell.Mark, create *pb.CreateClaim, reasons []*pb.Reason) []tell.Line {
	roomy := slices.ContainsFunc(reasons, func(r *pb.Reason) bool { return r.Code == pb.Reason_CODE_SIZED_FOR_POOL })
	lines := []tell.Line{at.Say("karp planned %s, %s. %s", describe.Offering(create.Claim.Planned),
		phrase.Either(roomy, "which holds these pods and has room for more", "the cheapest offering left that holds these pods"),
		phrase.Either(create.RunnerUp == nil, "No other type would have done", "The next type was "+describe.Offering(create.RunnerUp)))}
	for _, r := range reasons {
		switch {
		case r.Cheaper > 0:
			lines = append(lines, tell.Say("%s ruled out: %s", describe.Count(r.Cheaper, "cheaper offering"), describe.Reason(r)))
		case r.Count == 0:
			lines = append(lines, tell.Say("Along the way, %s", describe.Reason(r)))
		}
	}
	if !slices.ContainsFunc(reasons, func(r *pb.Reason) bool { return r.Cheaper > 0 }) {
		lines = append(lines, tell.Say("No offering was cheaper"))
	}
	return lines
}

func (h *hosts) launchAnswered(outcome *pb.Outcome) {
	for _, s := range h.launches[outcome.Intent] {
		switch {
		case len(outcome.Shortages) > 0:
			line := s.addRoutine(h.now, "The cloud had no capacity for %s", describe.List(phrase.Each(outcome.Shortages, describe.Shortage))).line()
			s.whyType = latest(s.whyType, line)
		case outcome.Error != "":
			s.addRoutine(h.now, "The launch %s: %s", phrase.Either(outcome.Unknown, "had no clear answer", "failed"), outcome.Error)
		}
	}
	delete(h.launches, outcome.Intent)
}

func (h *hosts) moveStarted(plan *pb.StartMove, reasons []*pb.Reason) {
	// Any move may come to have a claim that is followed.
	m := &move{started: h.now, plan: plan, wished: len(reasons) > 0}
	h.moves[h.now.Seq] = m
	for _, claim := range plan.Claims {
		if s := h.byClaim[claim]; s != nil {
			s.kept.end(h.now.TimeMs)
			s.removal = latest(s.removal, s.addRoutine(h.now, "%s%s", moveText(h.now.Seq, plan), phrase.With(". In detail: ", describe.Reasons(reasons))).line())
			m.join(s)
		}
	}
}

func (m *move) join(s *story) {
	m.stories = append(m.stories, s)
	s.openMoves++
}

func moveText(id uint64, plan *pb.StartMove) string {
	var pods int32
	for _, count := range plan.Pods {
		pods += count.Count
	}
	return fmt.Sprintf("karp began disruption %d, to remove %s (%s) as %s", id, describe.List(plan.Claims), describe.Price(plan.RemovedMicros), describe.Word(plan.Reason)) +
		phrase.When(pods > 0, " and move "+describe.Count(pods, "pod")+" to "+
			phrase.Either(len(plan.Replacements) == 0, "other nodes", describe.List(plan.Replacements)+" ("+describe.Price(plan.AddedMicros)+")"))
}

func (h *hosts) moveEnded(id uint64, format string, args ...any) {
	if m := h.moves[id]; m != nil {
		delete(h.moves, id)
		for _, s := range m.stories {
			s.openMoves--
		}
		m.tellEnd(h.now, fmt.Sprintf(format, args...))
	}
}

func (m *move) tellEnd(now tell.Mark, text string) {
	for _, s := range m.stories {
		if m.consolidates() {
			s.savings = latest(s.savings, now.Say("%s", text))
		} else {
			s.addRoutine(now, "%s", text)
		}
	}
}

func (m *move) consolidates() bool {
	return m.plan.Reason == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED && !m.wished || m.plan.Reason == pb.RemovalReason_REMOVAL_REASON_EMPTY
}

func (h *hosts) moveSettled(settle *pb.SettleMove) {
	switch m := h.moves[settle.Move]; {
	case h.calledOff != nil && h.calledOff.started.Seq == settle.Move:
		h.calledOff.tellEnd(h.now, leftOver(settle))
	case m != nil && !m.consolidates():
		h.moveEnded(settle.Move, "Disruption %d, which was not meant to save anything, was over", settle.Move)
	default:
		h.moveEnded(settle.Move, "%s", saving(settle))
	}
}

// leftOver words the settlement of a move that was called off.
func leftOver(settle *pb.SettleMove) string {
	return fmt.Sprintf("Disruption %d left replacements behind, which cost %s for as long as they stay", settle.Move, describe.Price(-settle.ObtainedMicros))
}

func saving(settle *pb.SettleMove) string {
	expected := describe.Price(settle.ExpectedMicros)
	switch obtained := settle.ObtainedMicros; {
	case obtained > 0:
		return fmt.Sprintf("Disruption %d saved %s, of the %s expected", settle.Move, describe.Price(obtained), expected)
	case obtained == 0:
		return fmt.Sprintf("Disruption %d saved nothing, of the %s expected", settle.Move, expected)
	default:
		return fmt.Sprintf("Disruption %d saved nothing: it costs %s more, where a saving of %s was expected", settle.Move, describe.Price(-obtained), expected)
	}
}

func (s *story) updated(now tell.Mark, update *pb.UpdateClaim) {
	for _, c := range update.Conditions {
		switch {
		case c.Type == model.ConditionDrifted && c.Remove:
			s.drift = latest(s.drift, s.addRoutine(now, "It was no longer drifted").line())
		case c.Type == model.ConditionDrifted:
			s.drift = latest(s.drift, s.addRoutine(now, "It drifted: %s", cmp.Or(describe.Reasons(c.Reasons), c.Reason)).line())
		case c.Type == model.ConditionInstanceTerminating:
			s.held.end(now.TimeMs)
			s.add(now, "karp terminated the instance%s", phrase.When(s.deleted.Set(), ", "+describe.Duration(now.TimeMs-s.deleted.TimeMs)+" after the claim was deleted"))
		}
	}
}

func (s *story) keep(now tell.Mark, reasons []*pb.Reason) {
	text := phrase.Either(s.watched, "karp would have kept it: ", "karp kept it: ") + describe.Reasons(reasons)
	if !s.deleted.Set() {
		s.kept.begin(&s.timeline, now, reasons, phrase.Either(model.RemovalProposed(reasons), "karp would have removed it", text), briefMs)
	}
}

func (s *story) wait(now tell.Mark, reasons []*pb.Reason) {
	if s.deleted.Set() {
		s.held.begin(&s.timeline, now, reasons, "the drain was held: "+describe.Reasons(reasons), model.Second)
	} else {
		s.slow.begin(&s.timeline, now, reasons, "its start was held up: "+describe.Reasons(reasons), briefMs)
	}
}

func (s *story) condemn(now tell.Mark, text string) {
	s.deleted = now
	s.kept.end(now.TimeMs)
	s.slow.end(now.TimeMs)
	s.removal = append(s.removal, s.add(now, "%s", text))
}
