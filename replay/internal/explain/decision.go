package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

func (q *inquiry) decision(ctx context.Context, name string) (*Explanation, error) {
	seq, err := strconv.ParseUint(name, 10, 64)
	if err != nil || seq == 0 {
		return nil, fmt.Errorf("a decision goes by its sequence number, and %q is none; karp-replay events --kind decision lists them", name)
	}
	var e *Explanation
	var found *pb.Event
	var settings []tell.Line
	err = q.log.Walk(ctx, walk.From{Seq: seq}, walk.Visitor{Damage: q.damaged, Progress: q.progress, Before: func(event *pb.Event) error {
		if event.Seq < seq {
			return nil
		}
		if event.Seq > seq || event.TimeMs > q.atMs {
			return walk.ErrStop
		}
		if cmp.Or(event.GetDecision(), event.GetProposal()) == nil {
			return fmt.Errorf("event %d is not a decision: %s", seq, describe.Event(event, q.log.Names()))
		}
		e, found, settings = q.grounds(event), event, settingsLines(q.log.State().Settings)
		return walk.ErrStop
	}})
	if err != nil || e == nil {
		return nil, err
	}
	if d := found.GetDecision(); d != nil {
		if err := q.consequences(ctx, e, found, d); err != nil {
			return nil, err
		}
	}
	e.answer("Which settings were in force?", settings...)
	return e, nil
}

// grounds explains a decision from the state that it met.
func (q *inquiry) grounds(event *pb.Event) *Explanation {
	d, at := cmp.Or(event.GetDecision(), event.GetProposal()), tell.Mark{Seq: event.Seq, TimeMs: event.TimeMs}
	e := &Explanation{Kind: "decision", Name: fmt.Sprint(event.Seq), Summary: tell.Sentence("At %s karp %s: %s", describe.Time(event.TimeMs),
		phrase.Either(event.GetProposal() == nil, "decided", "proposed, in shadow mode"), describe.Action(d, q.log.Names()))}
	switch {
	case d.GetCreateClaim().GetClaim() != nil && event.GetProposal() != nil:
		e.answer("Why this type, and what ruled out the cheaper ones?", typeLines(at, d.GetCreateClaim(), d.Reasons)...)
	case d.GetCreateClaim() != nil: // The claim's story says why.
	case d.GetRefuse() != nil:
		e.answer("Why?", refusalLines(d.Reasons)...)
	default:
		var lines []tell.Line
		for _, r := range d.Reasons {
			lines = append(lines, tell.Mark{TimeMs: r.SinceMs}.Say("Because %s%s", describe.Reason(r), phrase.With(". ", tell.Remedy(r))))
		}
		e.answer("Why?", lines...)
	}
	if i := slices.IndexFunc(d.Reasons, isBudget); i >= 0 {
		e.answer("What used up the budget?", budgetLines(q.log.State(), d.Reasons[i].Pool, event.TimeMs)...)
	}
	return e
}

func (q *inquiry) consequences(ctx context.Context, e *Explanation, event *pb.Event, d *pb.Decision) error {
	if claim := d.GetCreateClaim().GetClaim(); claim != nil {
		r := q.newReading()
		story, err := r.story(ctx, identity{claim: claim.Name, createdMs: event.TimeMs})
		if story != nil {
			story.answerLaunch(e)
			e.answer("What came of it?", tell.Say("%s", story.summary(cmp.Or(story.gone.TimeMs, q.atMs))))
		}
		return err
	}
	s := &sequel{intent: event.Seq, move: moveOf(event)}
	if s.move == 0 && !opensIntent(event) {
		return nil
	}
	err := q.log.Scan(ctx, walk.From{Seq: cmp.Or(s.move, s.intent)}, q.atMs, walk.Scanner{
		Damage: q.damaged, Progress: q.progress, Event: s.hear, Snapshot: func(*pb.Snapshot) error { return nil },
	})
	e.answer("What came of it?", s.lines...)
	if s.move != 0 {
		if len(s.savings) == 0 {
			s.savings = append(s.savings, tell.Say("Disruption %d had not settled by %s", s.move, describe.Time(q.atMs)))
		}
		e.answer("Did the consolidation save anything?", s.savings...)
	}
	return err
}

// opensIntent is true of the actions, which come before the other kinds in the schema.
func opensIntent(event *pb.Event) bool {
	const firstOtherKind = 20
	message := event.GetDecision().ProtoReflect()
	return message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")).Number() < firstOtherKind
}

// moveOf returns the move that a decision is part of, or 0.
func moveOf(event *pb.Event) uint64 {
	d := event.GetDecision()
	if d.GetStartMove() != nil {
		return event.Seq
	}
	return cmp.Or(d.GetCommitMove().GetMove(), d.GetEndMove().GetMove(), d.GetSettleMove().GetMove(), d.GetDeleteClaim().GetMove())
}

// sequel follows an action to its outcome, or a move to its end.
type sequel struct {
	intent, move   uint64
	plan           *pb.StartMove
	calledOff      bool
	lines, savings []tell.Line
}

func (s *sequel) hear(raw *walk.Raw) error {
	switch raw.Kind {
	case "outcome", "epoch", "start_move", "create_claim", "commit_move", "delete_claim", "end_move", "settle_move":
	case "pass":
		// What a move that was called off left behind is booked in the same pass.
		if s.calledOff {
			return walk.ErrStop
		}
		return nil
	default:
		return nil
	}
	event, err := raw.Decode()
	if err != nil {
		return err
	}
	at, d := tell.Mark{Seq: raw.Seq, TimeMs: raw.TimeMs}, event.GetDecision()
	switch {
	case s.move == 0 && event.GetOutcome().GetIntent() == s.intent:
		s.lines = append(s.lines, at.Say("The %s", describe.Outcome(event.GetOutcome(), describe.Names{})))
		return walk.ErrStop
	case s.move == 0 && event.GetEpoch() != nil && raw.Seq > s.intent:
		s.lines = append(s.lines, at.Say("karp restarted or changed leader before it had an outcome"))
		return walk.ErrStop
	case s.move == 0:
	case d.GetCreateClaim().GetMove() == s.move && addedLater(d.GetCreateClaim(), s.plan):
		s.lines = append(s.lines, at.Say("%s", replanText(d.GetCreateClaim())))
	case moveOf(event) != s.move:
	case d.GetStartMove() != nil:
		s.plan = d.GetStartMove()
		s.lines = append(s.lines, at.Say("%s", moveText(s.move, d.GetStartMove())))
	case d.GetSettleMove() != nil:
		s.savings = append(s.savings, at.Say("%s", phrase.Either(s.calledOff, leftOver(d.GetSettleMove()), saving(d.GetSettleMove()))))
		return walk.ErrStop
	case d.GetEndMove() != nil:
		s.calledOff, s.savings = true, append(s.savings, at.Say("No: karp called it off%s", phrase.With(", because ", describe.Reasons(d.Reasons))))
	default:
		s.lines = append(s.lines, at.Say("karp decided to %s", describe.Action(d, describe.Names{})))
	}
	return nil
}
