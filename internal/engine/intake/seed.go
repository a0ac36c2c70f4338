package intake

import pb "github.com/karp-sh/karp/proto"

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
	*in = *fresh
}

func (in *Intake) seed(from *pb.Snapshot) {
	in.catalog = from.Catalog
	for _, held := range from.Quarantined {
		in.quarantined.add(held)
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
	for _, o := range from.ClassSizes {
		in.know(pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, o.NodeClass, "", &pb.Event{Kind: &pb.Event_ClassSizes{ClassSizes: o}})
	}
	for _, o := range from.Pools {
		in.know(pb.ObjectKind_OBJECT_KIND_POOL, o.Name, o.Uid, &pb.Event{Kind: &pb.Event_Pool{Pool: o}})
	}
	for _, o := range from.NodeClasses {
		in.know(pb.ObjectKind_OBJECT_KIND_NODE_CLASS, o.Name, o.Uid, &pb.Event{Kind: &pb.Event_NodeClass{NodeClass: o}})
	}
	for _, o := range from.DaemonSets {
		in.know(pb.ObjectKind_OBJECT_KIND_DAEMON_SET, o.Name, "", &pb.Event{Kind: &pb.Event_DaemonSet{DaemonSet: o}})
	}
	for _, o := range from.PodBudgets {
		in.know(pb.ObjectKind_OBJECT_KIND_POD_BUDGET, o.Name, "", &pb.Event{Kind: &pb.Event_PodBudget{PodBudget: o}})
	}
	for _, o := range from.Namespaces {
		in.know(pb.ObjectKind_OBJECT_KIND_NAMESPACE, o.Name, "", &pb.Event{Kind: &pb.Event_Namespace{Namespace: o}})
	}
	for _, o := range from.LimitRanges {
		in.know(pb.ObjectKind_OBJECT_KIND_LIMIT_RANGE, o.Name, "", &pb.Event{Kind: &pb.Event_LimitRange{LimitRange: o}})
	}
	for _, o := range from.VolumeClaims {
		in.know(pb.ObjectKind_OBJECT_KIND_VOLUME_CLAIM, o.Name, "", &pb.Event{Kind: &pb.Event_VolumeClaim{VolumeClaim: o}})
	}
	for _, o := range from.Volumes {
		in.know(pb.ObjectKind_OBJECT_KIND_VOLUME, o.Name, "", &pb.Event{Kind: &pb.Event_Volume{Volume: o}})
	}
	for _, o := range from.StorageClasses {
		in.know(pb.ObjectKind_OBJECT_KIND_STORAGE_CLASS, o.Name, "", &pb.Event{Kind: &pb.Event_StorageClass{StorageClass: o}})
	}
	for _, o := range from.CsiNodes {
		in.know(pb.ObjectKind_OBJECT_KIND_CSI_NODE, o.Name, "", &pb.Event{Kind: &pb.Event_CsiNode{CsiNode: o}})
	}
	for _, o := range from.VolumeAttachments {
		in.know(pb.ObjectKind_OBJECT_KIND_VOLUME_ATTACHMENT, o.Name, "", &pb.Event{Kind: &pb.Event_VolumeAttachment{VolumeAttachment: o}})
	}
	for _, o := range from.Instances {
		in.know(pb.ObjectKind_OBJECT_KIND_INSTANCE, o.ProviderId, "", &pb.Event{Kind: &pb.Event_Instance{Instance: o}})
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
