package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// mentions listens for the events that bear on one overlay, buffer or reservation.
type mentions struct {
	*reading
	timeline
	needle []byte
	// word returns "" for an event that only seems to be about it.
	word func(*pb.Event) string
	// last is by kind of event, so that a status write or another reading does not repeat what is known.
	last map[string]string
}

func (*mentions) found(*pb.Snapshot) {}

func (m *mentions) wants(raw *walk.Raw) bool {
	switch raw.Kind {
	case "overlay", "buffer", "buffer_source", "reservation_counts", "removed", "update_overlay", "shortfall", "create_claim", "delete_claim", "outcome":
		return raw.Mentions(m.needle)
	default:
		return false
	}
}

func (m *mentions) hear(event *pb.Event) {
	if text := m.word(event); text != "" && text != m.last[describe.EventKind(event)] {
		if event.GetRemoved() != nil {
			clear(m.last)
		}
		m.last[describe.EventKind(event)] = text
		m.addRoutine(m.now, "%s", strings.ToUpper(text[:1])+text[1:])
	}
}

func (*mentions) podChanged(*pod, podStatus, *walk.Raw) error { return nil }

func (*mentions) done() bool { return false }

// history reads what happened to one thing, and leaves the log's state at the inquiry's moment.
func (q *inquiry) history(ctx context.Context, name string, word func(*pb.Event) string) ([]tell.Line, error) {
	m := &mentions{reading: q.newReading(), needle: []byte(name), word: word, last: map[string]string{}}
	m.ignorePods = true
	if err := m.read(ctx, walk.From{}, m); err != nil {
		return nil, err
	}
	return m.lines(q.atMs), q.restore(ctx)
}

func removes(event *pb.Event, kind pb.ObjectKind, name string) bool {
	return event.GetRemoved().GetKind() == kind && event.GetRemoved().Name == name
}

// unwatched says why karp sees no object of a kind, or returns "".
func unwatched(s *state.State, kind *projection.Kind) string {
	if !kind.AskedFor(s.Settings) {
		return "the feature gate " + kind.Name + " is off"
	}
	if i := slices.IndexFunc(s.Memory.CloudFailures, func(f *pb.CloudHealth) bool { return f.Watch && f.Operation == kind.Name }); i >= 0 {
		return s.Memory.CloudFailures[i].Error
	}
	return ""
}

func goneOrUnseen(s *state.State, kind pb.ObjectKind) string {
	return cmp.Or(phrase.With("has no effect, if it still exists, because ", unwatched(s, projection.KindWithID(kind))), "is gone")
}

// unseen is the error, if any, that says why a log has no such object.
func (q *inquiry) unseen(id pb.ObjectKind, name string) error {
	kind := projection.KindWithID(id)
	if why := unwatched(q.log.State(), kind); why != "" && q.damage == nil {
		return fmt.Errorf("the log has no %s %q, and karp sees none: %s", kind.Name, name, describe.Clean(why))
	}
	return nil
}

func cites(d *pb.Decision, subject string, codes ...pb.Reason_Code) bool {
	return slices.ContainsFunc(d.GetReasons(), func(r *pb.Reason) bool { return r.Subject == subject && slices.Contains(codes, r.Code) })
}

func madeClaim(claim *pb.Claim) string {
	return "claim " + claim.Name + " was made in NodePool " + claim.Pool + " as " + describe.Offering(claim.Planned)
}

func hostName(h *state.Host) string { return cmp.Or(h.Node.GetName(), h.Spec().GetName()) }

func (q *inquiry) overlay(ctx context.Context, name string) (*Explanation, error) {
	history, err := q.history(ctx, name, func(event *pb.Event) string {
		switch d := event.GetDecision(); {
		case event.GetOverlay().GetName() == name:
			return fmt.Sprintf("generation %d says: %s", event.GetOverlay().Generation, describe.Overlay(event.GetOverlay()))
		case d.GetUpdateOverlay().GetOverlay() == name:
			return "it was decided to " + describe.Action(d, describe.Names{})
		case removes(event, pb.ObjectKind_OBJECT_KIND_OVERLAY, name):
			return "it was gone"
		case d.GetCreateClaim() != nil && cites(d, name, pb.Reason_CODE_OVERLAY_PRICE, pb.Reason_CODE_OVERLAY_CAPACITY):
			return madeClaim(d.GetCreateClaim().Claim)
		default:
			return ""
		}
	})
	s := q.log.State()
	overlay := s.Overlays.Get(name)
	if err != nil || overlay == nil && len(history) == 0 {
		return nil, cmp.Or(err, q.unseen(pb.ObjectKind_OBJECT_KIND_OVERLAY, name))
	}
	e := &Explanation{Kind: "overlay", Name: name, Summary: tell.Sentence("NodeOverlay %s %s", name, overlayStanding(s, overlay))}
	e.answer("What is wrong with it?", flawLines("NodeOverlay "+name, overlay.GetFlaws())...)
	e.answer("Which nodes does it bear on?", overlaidLines(s, name)...)
	e.answer("What happened to it?", history...)
	return e, nil
}

func overlayStanding(s *state.State, overlay *pb.Overlay) string {
	switch conflict := s.OverlayConflict(overlay.GetName()); {
	case overlay == nil:
		return goneOrUnseen(s, pb.ObjectKind_OBJECT_KIND_OVERLAY)
	case conflict != nil:
		return "is not applied anywhere, because " + describe.Reason(conflict)
	case !slices.Contains(s.AppliedOverlays(), overlay):
		return "is not applied, because it is invalid"
	default:
		return "is applied: " + describe.Overlay(overlay)
	}
}

func overlaidLines(s *state.State, name string) []tell.Line {
	var lines []tell.Line
	for _, h := range s.Hosts.All() {
		var effects []string
		if quote := s.QuoteHost(h); quote.Overlay.GetName() == name {
			effects = append(effects, "counts as "+describe.Price(quote.Micros)+phrase.When(quote.ListMicros > 0, " and not "+describe.Price(quote.ListMicros)))
		}
		class := h.Spec().GetNodeClass()
		for _, d := range s.Declarations(h.Pool, class, s.Size(class, h.Offering.GetInstanceType())) {
			if resource := d.Amount.Name; d.Overlay == name {
				effects = append(effects, "is declared to have "+resource+" "+describe.Quantity(resource, d.Amount.Value)+
					phrase.When(h.Node != nil, " and reports "+describe.Quantity(resource, model.ResourcesOf(h.Node.GetAllocatable()).Get(resource))))
			}
		}
		if len(effects) > 0 {
			lines = append(lines, tell.Say("Node %s (%s) %s", hostName(h), h.Offering.GetInstanceType(), strings.Join(effects, ", ")))
		}
	}
	return shorten(lines)
}

func (q *inquiry) reservation(ctx context.Context, id string) (*Explanation, error) {
	history, err := q.history(ctx, id, func(event *pb.Event) string {
		counts, d := event.GetReservationCounts().GetCounts(), event.GetDecision()
		switch i := slices.IndexFunc(counts, func(c *pb.ReservationCount) bool { return c.Id == id }); {
		case i >= 0:
			return fmt.Sprintf("the cloud said that %d of its %s were free", counts[i].Free, describe.Count(counts[i].Total, "slot"))
		case d.GetCreateClaim().GetClaim().GetPlanned().GetReservation() == id:
			return madeClaim(d.GetCreateClaim().Claim)
		case d.GetDeleteClaim() != nil && cites(d, id, pb.Reason_CODE_RESERVATION_ENDING, pb.Reason_CODE_RESERVATION_DRIFT):
			return "it was decided to " + describe.Decision(d, describe.Names{})
		case slices.ContainsFunc(event.GetOutcome().GetShortages(), func(s *pb.Shortage) bool { return s.Reservation == id }):
			return "the cloud refused a launch into it"
		default:
			return ""
		}
	})
	s := q.log.State()
	var reservation *pb.Reservation
	var users []tell.Line
	for _, pool := range s.Pools.All() {
		if selected := s.Reservation(pool.NodeClass, id); selected != nil {
			reservation = selected
			users = append(users, tell.Say("NodePool %s%s", pool.Name,
				cmp.Or(phrase.With(" cannot, because it restricts ", tell.RulesOut(s, pool, selected)), " can")))
		}
	}
	if err != nil || reservation == nil && len(history) == 0 {
		return nil, err
	}
	e := &Explanation{Kind: "reservation", Name: id, Summary: tell.Sentence("No NodePool's node class selects capacity reservation %s now", id)}
	if reservation != nil {
		e.Summary = tell.Sentence("%s", reservationStanding(s, reservation, q.atMs))
	}
	var holders []tell.Line
	for _, h := range s.Hosts.All() {
		if slices.Contains(h.Slots().In, id) {
			holders = append(holders, tell.Say("%s of NodePool %s, with %s", phrase.Either(h.Node == nil, "Claim ", "Node ")+hostName(h), h.Pool, describe.Count(h.NonDaemonPods(), "pod")))
		}
	}
	e.answer("Which pools can use it?", shorten(users)...)
	e.answer("What holds its slots?", shorten(holders)...)
	e.answer("What happened to it?", history...)
	return e, nil
}

func reservationStanding(s *state.State, r *pb.Reservation, nowMs int64) string {
	reading := s.Reading(r.Id)
	text := "Capacity reservation " + describe.Reservation(r)
	switch ending := state.BlockEnding(r, nowMs); {
	case ending != nil:
		return text + " takes no more nodes: " + describe.Reason(ending)
	case reading == nil:
		return text + " has not been counted, so it is not used"
	default:
		return text + fmt.Sprintf(" has %d of %s free", s.FreeSlots(r.Id), describe.Count(reading.Count.GetTotal(), "slot")) +
			phrase.When(reading.Others > 0, fmt.Sprintf(", and instances that are not karp's use %d", reading.Others))
	}
}

// supplyLines says what, beside its spec, decides what a pool can buy and at what price.
func supplyLines(s *state.State, pool *pb.Pool, nowMs int64) []tell.Line {
	var lines []tell.Line
	if model.Static(pool) && !s.Settings.GetStaticCapacity() {
		lines = append(lines, tell.Say("It has replicas and the feature gate StaticCapacity is off, so it launches nothing"))
	}
	for _, failure := range s.Memory.CloudFailures {
		if failure.Watch {
			lines = append(lines, tell.Say("The feature gate %s is on and has no effect: %s", failure.Operation, failure.Error))
		}
	}
	class := s.NodeClassSizes.Get(pool.NodeClass)
	for _, zone := range class.GetZones() {
		if shift := s.Shift(zone, nowMs); shift != nil {
			lines = append(lines, tell.Say("The cluster is shifted away from zone %s, which is %s", zone, describe.Shift(shift)))
		}
	}
	for _, r := range class.GetReservations() {
		lines = append(lines, tell.Say("%s%s", reservationStanding(s, r, nowMs), phrase.With(". The pool cannot use it, because it restricts ", tell.RulesOut(s, pool, r))))
	}
	for _, overlay := range s.AppliedOverlays() {
		if s.BearsOn(overlay, pool) {
			lines = append(lines, tell.Say("NodeOverlay %s: %s", overlay.Name, describe.Overlay(overlay)))
		}
	}
	if labels := phrase.Each(class.GetLabels(), func(l *pb.Label) string { return l.Key + "=" + l.Value }); len(labels) > 0 {
		lines = append(lines, tell.Say("Its node class gives every node %s%s%s", describe.List(labels), phrase.When(class.Partitions > 0, ", in "+describe.Count(class.Partitions, "partition")),
			phrase.When(class.MostPerZone > 0, ". That spread group takes "+describe.Count(class.MostPerZone, "instance")+" in a zone")))
	}
	if class.GetFixedInterfaces() && len(class.Sizes) > 0 {
		efas := model.ResourcesOf(class.Sizes[0].Capacity).Get(model.ResourceEFA)
		lines = append(lines, tell.Say("Its node class lists its network interfaces, so every node has %s, whatever its pods ask for", describe.Count(efas, "EFA")))
	}
	return shorten(lines)
}
