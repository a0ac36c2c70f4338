package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

func (q *inquiry) buffer(ctx context.Context, name string) (*Explanation, error) {
	if !strings.Contains(name, "/") {
		name = "default/" + name
	}
	history, err := q.history(ctx, name, func(event *pb.Event) string {
		d := event.GetDecision()
		claim := d.GetCreateClaim().GetClaim()
		switch {
		case event.GetBuffer().GetName() == name:
			return fmt.Sprintf("generation %d asks for %s", event.GetBuffer().Generation, describe.Buffer(event.GetBuffer()))
		case event.GetBufferSource().GetBuffer() == name:
			return describe.Event(event, describe.Names{})
		case removes(event, pb.ObjectKind_OBJECT_KIND_BUFFER, name):
			return "it was gone"
		case slices.ContainsFunc(claim.GetReserved(), func(c *pb.PodCount) bool { return c.Owner.GetBuffer() == name }):
			return madeClaim(claim)
		case d.GetShortfall().GetBuffer() == name:
			return describe.Decision(d, describe.Names{})
		case d.GetDeleteClaim() != nil && cites(d, name, pb.Reason_CODE_BUFFER_YIELDS):
			return "it was decided to " + describe.Decision(d, describe.Names{})
		default:
			return ""
		}
	})
	buffer := q.log.State().Buffer(name)
	if err != nil || buffer == nil && len(history) == 0 {
		return nil, cmp.Or(err, q.unseen(pb.ObjectKind_OBJECT_KIND_BUFFER, name))
	}
	e := &Explanation{Kind: "buffer", Name: name, Summary: tell.Sentence("CapacityBuffer %s %s", name, bufferStanding(q.log.State(), buffer))}
	if buffer != nil {
		e.answer("What is wrong with it?", flawLines("CapacityBuffer "+name, buffer.Spec.Flaws)...)
		if reasons := buffer.Memory.GetShortfall(); len(reasons) > 0 {
			e.answer("Why is it short of room?", tell.Say("%s", describe.Refusal(describe.TellingFirst(reasons))))
		}
		var rooms []tell.Line
		for _, h := range buffer.Hosts {
			rooms = append(rooms, tell.Say("For %s on %s (%s), which %s", describe.Count(buffer.On(h), "pod"), hostName(h), describe.Offering(h.Offering),
				phrase.Either(h.Initialized(), "runs "+describe.Count(h.NonDaemonPods(), "pod"), "is starting")))
		}
		e.answer("Where is its room?", shorten(rooms)...)
	}
	e.answer("What happened to it?", history...)
	return e, nil
}

func bufferStanding(s *state.State, b *state.Buffer) string {
	switch {
	case b == nil:
		return goneOrUnseen(s, pb.ObjectKind_OBJECT_KIND_BUFFER)
	case b.Flawed():
		return "keeps no room, because it is invalid"
	case b.Class == nil:
		source := b.Spec.Source.GetKind() + " " + b.Spec.Source.GetName()
		if b.Source.GetFailure() == pb.BufferSource_FAILURE_NOT_FOUND {
			return "keeps no room, because " + source + " does not exist"
		}
		return "keeps no room, because " + source + cmp.Or(phrase.With(" cannot be read: ", b.Source.GetError()), " has not been read")
	default:
		return fmt.Sprintf("wants room for %s that each request %s. It has room for %d, of which %d on running nodes",
			describe.Count(b.Wanted, "pod"), describe.Resources(b.Class.Template.Requests), b.Held, b.Ready())
	}
}
