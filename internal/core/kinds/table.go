package kinds

import (
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Objects holds the state's objects of the stored kinds, by name. They are never changed in place.
type Objects struct {
	Pools          model.Table[string, *pb.Pool]
	NodeClasses    model.Table[string, *pb.NodeClass]
	NodeClassSizes model.Table[string, *pb.ClassSizes]
	DaemonSets     model.Table[string, *pb.DaemonSet]
	PodBudgets     model.Table[string, *pb.PodBudget]
	Namespaces     model.Table[string, *pb.Namespace]
	LimitRanges    model.Table[string, *pb.LimitRange]
	VolumeClaims   model.Table[string, *pb.VolumeClaim]
	Volumes        model.Table[string, *pb.Volume]
	StorageClasses model.Table[string, *pb.StorageClass]
	CSINodes       model.Table[string, *pb.CSINode]
	Attachments    model.Table[string, *pb.VolumeAttachment]
	Instances      model.Table[string, *pb.Instance]
	Overlays       model.Table[string, *pb.Overlay]
	Buffers        model.Table[string, *pb.Buffer]
	BufferSources  model.Table[string, *pb.BufferSource]
}

// All has a row for each pb.ObjectKind, in order.
var All = Table{
	{ID: pb.ObjectKind_OBJECT_KIND_POD, Namespaced: true},
	{ID: pb.ObjectKind_OBJECT_KIND_NODE},
	{ID: pb.ObjectKind_OBJECT_KIND_CLAIM},
	{
		ID: pb.ObjectKind_OBJECT_KIND_POOL, Wakes: WakesAll,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.Pool] { return &o.Pools }, (*pb.Pool).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_NODE_CLASS, Wakes: WakesAll,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.NodeClass] { return &o.NodeClasses }, (*pb.NodeClass).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_DAEMON_SET, Namespaced: true, Wakes: WakesPlacement,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.DaemonSet] { return &o.DaemonSets }, (*pb.DaemonSet).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_POD_BUDGET, Namespaced: true, Wakes: WakesDrains,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.PodBudget] { return &o.PodBudgets }, (*pb.PodBudget).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_NAMESPACE, Wakes: WakesPlacement,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.Namespace] { return &o.Namespaces }, (*pb.Namespace).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_LIMIT_RANGE, Namespaced: true, Wakes: WakesPlacement,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.LimitRange] { return &o.LimitRanges }, (*pb.LimitRange).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_VOLUME_CLAIM, Namespaced: true, Wakes: WakesPlacement,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.VolumeClaim] { return &o.VolumeClaims }, (*pb.VolumeClaim).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_VOLUME, Wakes: WakesPlacement,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.Volume] { return &o.Volumes }, (*pb.Volume).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_STORAGE_CLASS, Wakes: WakesPlacement,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.StorageClass] { return &o.StorageClasses }, (*pb.StorageClass).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_CSI_NODE, Wakes: WakesPlacement,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.CSINode] { return &o.CSINodes }, (*pb.CSINode).GetName),
	},
	{
		ID:    pb.ObjectKind_OBJECT_KIND_VOLUME_ATTACHMENT,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.VolumeAttachment] { return &o.Attachments }, (*pb.VolumeAttachment).GetName),
	},
	{
		ID:    pb.ObjectKind_OBJECT_KIND_INSTANCE,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.Instance] { return &o.Instances }, (*pb.Instance).GetProviderId),
	},
	{ID: pb.ObjectKind_OBJECT_KIND_CATALOG},
	{
		ID: pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, Listing: NeverListed, Wakes: WakesSupply,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.ClassSizes] { return &o.NodeClassSizes }, (*pb.ClassSizes).GetNodeClass),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_OVERLAY, Listing: Optional, Gate: (*pb.Settings).GetNodeOverlay, Wakes: WakesSupply,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.Overlay] { return &o.Overlays }, (*pb.Overlay).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_BUFFER, Namespaced: true, Listing: Optional, Gate: (*pb.Settings).GetCapacityBuffer,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.Buffer] { return &o.Buffers }, (*pb.Buffer).GetName),
	},
	{
		ID: pb.ObjectKind_OBJECT_KIND_BUFFER_SOURCE, Namespaced: true, Listing: NeverListed,
		Store: storeIn(func(o *Objects) *model.Table[string, *pb.BufferSource] { return &o.BufferSources }, (*pb.BufferSource).GetBuffer),
	},
}
