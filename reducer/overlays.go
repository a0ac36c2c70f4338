package reducer

import (
	"slices"

	pb "github.com/karp-sh/karp/proto"
)

// reviewOverlays follows a change to an object of some kind.
func (r reduction) reviewOverlays(changed pb.ObjectKind) {
	switch changed {
	case pb.ObjectKind_OBJECT_KIND_OVERLAY, pb.ObjectKind_OBJECT_KIND_POOL, pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, pb.ObjectKind_OBJECT_KIND_CATALOG:
	default:
		return
	}
	before := r.AppliedOverlays()
	r.ReviewOverlays()
	if !slices.EqualFunc(declaring(before), declaring(r.AppliedOverlays()), func(a, b *pb.Overlay) bool { return a.Uid == b.Uid && a.Generation == b.Generation }) {
		// What a pool's nodes have shown was noted on top of what overlays then declared.
		r.forgetLearned(func(l *pb.LearnSize) bool { return l.Pool != "" })
	}
	if len(before)+len(r.AppliedOverlays()) > 0 {
		r.rederiveStarting()
	}
}

func declaring(overlays []*pb.Overlay) []*pb.Overlay {
	return slices.DeleteFunc(slices.Clone(overlays), func(o *pb.Overlay) bool { return len(o.Capacity) == 0 })
}
