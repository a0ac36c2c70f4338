package intake

import (
	"slices"

	pb "github.com/karp-sh/karp/proto"
)

// quarantine holds the objects whose changes are ignored. Their removal is still logged.
type quarantine []*confined

type confined struct {
	*pb.Quarantine
	// seenIn is as in an entry, which the object may not have.
	seenIn uint32
}

func (in *Intake) confine(added *pb.Quarantine) {
	in.quarantined = append(in.quarantined, &confined{added, in.index(added.Object.GetKind()).listings})
}

func (c *confined) is(o *Observation) bool {
	return (c.Uid == o.UID || c.Uid == "") && c.Object.GetKind() == o.Kind && c.Object.GetName() == o.Name
}

func (q quarantine) holds(o *Observation) bool {
	return slices.ContainsFunc(q, func(c *confined) bool { return c.is(o) || c.Template != 0 && c.Template == o.Template.GetId() })
}

// lift ends the quarantines that match.
func (in *Intake) lift(events []*pb.Event, match func(*confined) bool) []*pb.Event {
	in.quarantined = slices.DeleteFunc(in.quarantined, func(c *confined) bool {
		if c.Template != 0 || !match(c) {
			return false
		}
		lifted := &pb.Quarantine{Object: c.Object, Uid: c.Uid, Unreadable: c.Unreadable, Lifted: true}
		events = append(events, &pb.Event{Kind: &pb.Event_Quarantine{Quarantine: lifted}})
		return true
	})
	return events
}

// reviewQuarantine notes that a quarantined object still exists, begins the quarantine of one that
// cannot be read, and ends that of one that can be read again.
func (in *Intake) reviewQuarantine(events []*pb.Event, ix *index, o *Observation) []*pb.Event {
	for _, c := range in.quarantined {
		if c.is(o) {
			c.seenIn = ix.listings
		}
	}
	switch {
	case o.Unreadable == nil:
		return in.lift(events, func(c *confined) bool { return c.Unreadable && c.is(o) })
	case in.quarantined.holds(o):
		return events
	}
	q := &pb.Quarantine{Object: &pb.ObjectRef{Kind: o.Kind, Name: o.Name}, Uid: o.UID, Failure: validText(o.Unreadable.Error()), Unreadable: true}
	in.confine(q)
	return append(events, &pb.Event{Kind: &pb.Event_Quarantine{Quarantine: q}})
}

// Exclude appends the removal of an object that may still exist, such as a quarantined one, and so leaves no tombstone.
func (in *Intake) Exclude(events []*pb.Event, object *pb.ObjectRef) []*pb.Event {
	ix := in.index(object.Kind)
	if ix.entries[object.Name] == nil {
		return events
	}
	return in.remove(events, ix, object.Kind, object.Name)
}
