package intake

import pb "github.com/karp-sh/karp/proto"

// quarantine holds the objects whose changes are ignored. Their removal is still logged.
type quarantine []*pb.Quarantine

func (q *quarantine) add(added *pb.Quarantine) { *q = append(*q, added) }

func (q quarantine) holds(o *Observation) bool {
	for _, held := range q {
		if held.Template != 0 && held.Template == o.Template.GetId() {
			return true
		}
		if (held.Uid == o.UID || held.Uid == "") && held.Object.GetKind() == o.Kind && held.Object.GetName() == o.Name {
			return true
		}
	}
	return false
}

// Exclude appends the removal of a quarantined object that still exists, and so leaves no tombstone.
func (in *Intake) Exclude(events []*pb.Event, object *pb.ObjectRef) []*pb.Event {
	ix := in.index(object.Kind)
	if ix.entries[object.Name] == nil {
		return events
	}
	return in.remove(events, ix, object.Kind, object.Name)
}
