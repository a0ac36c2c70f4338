package intake

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Rewind makes the intake agree with a snapshot again, after events that it gave were not applied.
// It keeps what a snapshot does not hold: versions, tombstones and the listings under way.
func (in *Intake) Rewind(to *pb.Snapshot) {
	fresh := New(to)
	fresh.gone = in.gone
	for kind, was := range in.kinds {
		ix := fresh.index(kind)
		ix.listings, ix.listing, ix.lost = was.listings, was.listing, was.lost
		for name, e := range ix.entries {
			if old := was.entries[name]; old != nil && e.is(old.uid) {
				e.uid, e.version, e.seenIn = old.uid, old.version, old.seenIn
			}
		}
	}
	for _, now := range fresh.quarantined {
		if i := slices.IndexFunc(in.quarantined, func(was *confined) bool { return model.Lifts(was.Quarantine, now.Quarantine) }); i >= 0 {
			now.seenIn = in.quarantined[i].seenIn
		}
	}
	*in = *fresh
}

func (in *Intake) seed(from *pb.Snapshot) {
	in.catalog = from.Catalog
	in.shifts = slices.Clone(from.GetMemory().GetZoneShifts())
	for _, held := range from.Quarantined {
		in.confine(held)
	}
	in.seedPods(from)
	in.seedObjects(from)
	for _, host := range from.Hosts {
		if o := host.Claim; o != nil {
			in.know(pb.ObjectKind_OBJECT_KIND_CLAIM, o.Name, o.Uid, &pb.Event{Kind: &pb.Event_Claim{Claim: o}})
		}
		if o := host.Node; o != nil {
			in.know(pb.ObjectKind_OBJECT_KIND_NODE, o.Name, o.Uid, &pb.Event{Kind: &pb.Event_Node{Node: o}})
		}
	}
}

func (in *Intake) seedPods(from *pb.Snapshot) {
	in.lastPod = from.LastPod
	templates := make(map[uint64]*pb.PodTemplate, len(from.Templates))
	for _, template := range from.Templates {
		templates[template.Id] = template
	}
	for _, pod := range from.Pods {
		template := templates[pod.Template]
		in.hold(nil, template)
		in.pods.entries[template.Namespace+"/"+pod.Name] = &entry{uid: pod.Uid, order: pod.Id, digest: in.podDigest(pod), template: pod.Template}
	}
}

func (in *Intake) seedObjects(from *pb.Snapshot) {
	for kind := range kinds.All.Stored() {
		for object := range kind.Store.InSnapshot(from) {
			in.know(kind.ID, object.Name, object.UID(), kind.Store.Event(object))
		}
	}
}

// know records an object that the reducer has by other means than an observation.
func (in *Intake) know(kind pb.ObjectKind, name, uid string, object *pb.Event) {
	ix := in.index(kind)
	known := ix.entries[name]
	if known == nil {
		known = in.add(ix, name, uid)
	}
	known.digest, known.seenIn = in.digest(object), ix.listings
}
