package intake

import (
	"cmp"
	"slices"
	"strings"

	pb "github.com/karp-sh/karp/proto"
)

// Intake remembers just enough of each object to tell whether an observation is news. Every event
// that it returns must be applied, in order, or the intake rewound.
type Intake struct {
	kinds       map[pb.ObjectKind]*index
	pods        *index
	lastPod     uint64
	lastObject  uint64
	classes     map[uint64]*podClass
	catalog     *pb.Catalog
	shifts      []*pb.ZoneShift
	gone        tombstones
	quarantined quarantine
	scratch     []byte
}

// An index holds the known objects of one kind, by name.
type index struct {
	entries map[string]*entry
	// listings counts the listings begun; listing is true while the last is open.
	listings uint32
	listing  bool
	lost     bool
}

type entry struct {
	// uid is empty where the log does not keep it, until the object is observed again.
	uid string
	// order is the order of first appearance, which for a pod is its ID.
	order    uint64
	version  uint64
	digest   uint64
	template uint64
	// seenIn is the last listing that had begun when the object was observed.
	seenIn uint32
}

// New returns an intake that knows what a snapshot holds. With nil it knows nothing.
func New(from *pb.Snapshot) *Intake {
	in := &Intake{kinds: map[pb.ObjectKind]*index{}, classes: map[uint64]*podClass{}}
	in.pods = in.index(pb.ObjectKind_OBJECT_KIND_POD)
	if from != nil {
		in.seed(from)
	}
	return in
}

func (in *Intake) index(kind pb.ObjectKind) *index {
	ix := in.kinds[kind]
	if ix == nil {
		ix = &index{entries: map[string]*entry{}}
		in.kinds[kind] = ix
	}
	return ix
}

// Take appends to events those that an input gives, without sequence numbers or times.
func (in *Intake) Take(events []*pb.Event, nowMs int64, input Input) []*pb.Event {
	in.gone.expire(nowMs)
	switch input := input.(type) {
	case Observation:
		return in.observe(events, nowMs, &input)
	case ListBegin:
		ix := in.index(input.Kind)
		ix.listings++
		ix.listing = true
	case ListEnd:
		return in.endListing(events, input)
	case WatchLost:
		ix := in.index(input.Kind)
		ix.listing = false
		if !ix.lost {
			ix.lost = true
			return append(events, &pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: input.Kind, Lost: true}}})
		}
	case Report:
		if in.repeatsShifts(input.Event) {
			return events
		}
		in.note(input.Event)
		return append(events, input.Event)
	}
	return events
}

func (in *Intake) observe(events []*pb.Event, nowMs int64, o *Observation) []*pb.Event {
	ix := in.pods
	switch o.Kind {
	case pb.ObjectKind_OBJECT_KIND_POD:
	case pb.ObjectKind_OBJECT_KIND_CATALOG:
		return in.observeCatalog(events, o)
	default:
		ix = in.index(o.Kind)
	}
	known := ix.entries[o.Name]
	if o.Removed {
		return in.lift(in.observeRemoval(events, ix, known, o), func(c *confined) bool { return c.is(o) })
	}
	if known == nil || !known.is(o.UID) {
		if in.gone.covers(o.UID, o.Version) || (known != nil && known.newerThan(o.Version)) {
			return events
		}
		if known != nil {
			in.gone.add(known.uid, forEver)
			events, known = in.remove(events, ix, o.Kind, o.Name), nil
		}
	}
	if known != nil {
		known.seenIn = ix.listings
		if known.newerThan(o.Version) {
			return events
		}
		known.version = max(known.version, o.Version)
		known.uid = cmp.Or(known.uid, o.UID)
	}
	if len(in.quarantined) > 0 || o.Unreadable != nil {
		events = in.reviewQuarantine(events, ix, o)
	}
	switch {
	case in.quarantined.holds(o):
		return events
	case ix == in.pods:
		return in.observePod(events, nowMs, known, o)
	default:
		return in.observeObject(events, ix, known, o)
	}
}

// is reports whether the entry may be the object with this UID.
func (e *entry) is(uid string) bool { return e.uid == uid || e.uid == "" || uid == "" }

func (e *entry) newerThan(version uint64) bool { return version != 0 && e.version > version }

func (in *Intake) observeObject(events []*pb.Event, ix *index, known *entry, o *Observation) []*pb.Event {
	events = splitCounts(events, o)
	digest := in.digest(o.Object)
	if known == nil {
		known = in.add(ix, o.Name, o.UID)
		known.version = o.Version
	} else if known.digest == digest {
		return events
	}
	known.digest = digest
	return append(events, o.Object)
}

func (in *Intake) add(ix *index, name, uid string) *entry {
	in.lastObject++
	added := &entry{uid: uid, order: in.lastObject, seenIn: ix.listings}
	ix.entries[name] = added
	return added
}

// observeRemoval takes a removal whatever its version: a UID never comes back. One without a UID comes from a call
// by name, which may have found nothing just before the object was made: that object's own watch has the say.
func (in *Intake) observeRemoval(events []*pb.Event, ix *index, known *entry, o *Observation) []*pb.Event {
	if known == nil || !known.is(o.UID) || o.UID == "" && known.uid != "" && o.Kind == pb.ObjectKind_OBJECT_KIND_CLAIM {
		in.gone.add(o.UID, forEver)
		return events
	}
	in.gone.add(cmp.Or(o.UID, known.uid), forEver)
	if ix == in.pods && o.Object != nil && !known.newerThan(o.Version) && !in.quarantined.holds(o) {
		events = in.updatePod(events, known, o)
	}
	return in.removeForGood(events, ix, o.Kind, o.Name)
}

// removeForGood takes a buffer's source with it, since sources are never listed.
func (in *Intake) removeForGood(events []*pb.Event, ix *index, kind pb.ObjectKind, name string) []*pb.Event {
	events = in.remove(events, ix, kind, name)
	if kind == pb.ObjectKind_OBJECT_KIND_BUFFER {
		events = in.Exclude(events, &pb.ObjectRef{Kind: pb.ObjectKind_OBJECT_KIND_BUFFER_SOURCE, Name: name})
	}
	return events
}

func (in *Intake) remove(events []*pb.Event, ix *index, kind pb.ObjectKind, name string) []*pb.Event {
	known := ix.entries[name]
	delete(ix.entries, name)
	if ix == in.pods {
		in.release(known.template)
		return append(events, &pb.Event{Kind: &pb.Event_PodRemoved{PodRemoved: known.order}})
	}
	return append(events, &pb.Event{Kind: &pb.Event_Removed{Removed: &pb.ObjectRef{Kind: kind, Name: name}}})
}

func (in *Intake) endListing(events []*pb.Event, end ListEnd) []*pb.Event {
	ix := in.index(end.Kind)
	if ix.listing {
		missing := ix.inOrder(func(e *entry) bool { return e.seenIn != ix.listings && !e.newerThan(end.Version) })
		for _, name := range missing {
			// The listing may come from a lagging server, so it only rules out what is no newer than itself.
			in.gone.add(ix.entries[name].uid, end.Version)
			events = in.removeForGood(events, ix, end.Kind, name)
		}
		events = in.lift(events, func(c *confined) bool { return c.Object.GetKind() == end.Kind && c.seenIn != ix.listings })
	}
	ix.listing, ix.lost = false, false
	return append(events, &pb.Event{Kind: &pb.Event_Sync{Sync: &pb.Sync{Kind: end.Kind}}})
}

// inOrder returns the names of the entries that match, in order of first appearance.
func (ix *index) inOrder(match func(*entry) bool) []string {
	var names []string
	for name, e := range ix.entries {
		if match(e) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(ix.entries[a].order, ix.entries[b].order) })
	return names
}

// note learns what a report tells the reducer, and makes its text fit for protobuf, which refuses
// the invalid UTF-8 that a cut or foreign error message may hold.
func (in *Intake) note(event *pb.Event) {
	switch kind := event.Kind.(type) {
	case *pb.Event_Outcome:
		kind.Outcome.Error = validText(kind.Outcome.Error)
		for _, instance := range kind.Outcome.Instances {
			in.know(pb.ObjectKind_OBJECT_KIND_INSTANCE, instance.ProviderId, "", &pb.Event{Kind: &pb.Event_Instance{Instance: instance}})
		}
	case *pb.Event_Settings:
		if !kind.Settings.GetZonalShift() {
			in.shifts = nil
		}
	case *pb.Event_CloudHealth:
		kind.CloudHealth.Error = validText(kind.CloudHealth.Error)
	case *pb.Event_Quarantine:
		kind.Quarantine.Failure = validText(kind.Quarantine.Failure)
		in.confine(kind.Quarantine)
	}
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
