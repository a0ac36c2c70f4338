package explain

import (
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// priceList is a state that holds only what prices depend on.
type priceList struct {
	s *state.State
	// reviewed is false if overlays must be looked at again before the next price.
	reviewed bool
}

func (p *priceList) found(snapshot *pb.Snapshot) {
	p.s, p.reviewed = state.New(), false
	p.s.Catalog = snapshot.Catalog
	for _, id := range []pb.ObjectKind{pb.ObjectKind_OBJECT_KIND_POOL, pb.ObjectKind_OBJECT_KIND_CLASS_SIZES, pb.ObjectKind_OBJECT_KIND_OVERLAY} {
		store := kinds.All.Find(id).Store
		for object := range store.InSnapshot(snapshot) {
			store.Put(&p.s.Objects, object)
		}
	}
}

func (p *priceList) wants(raw *walk.Raw) bool {
	switch raw.Kind {
	case "catalog", "prices", "class_sizes", "overlay":
		return true
	default:
		return raw.Kind == "removed" && p.s.Overlays.Len() > 0
	}
}

func (p *priceList) note(event *pb.Event) {
	switch k := event.Kind.(type) {
	case *pb.Event_Catalog:
		p.s.Catalog = k.Catalog
	case *pb.Event_Prices:
		p.s.Reprice(k.Prices)
	case *pb.Event_Pool, *pb.Event_ClassSizes, *pb.Event_Overlay:
		kind, object := kinds.All.Observed(event)
		kind.Store.Put(&p.s.Objects, object)
	case *pb.Event_Removed:
		if k.Removed.Kind != pb.ObjectKind_OBJECT_KIND_OVERLAY {
			return
		}
		p.s.Overlays.Delete(k.Removed.Name)
	default:
		return
	}
	p.reviewed = false
}

// of returns the present price of a claim's offering. The claim may be nil.
func (p *priceList) of(claim *pb.Claim, offering *pb.Offering) int64 {
	if !p.reviewed {
		p.s.ReviewOverlays()
		p.reviewed = true
	}
	return p.s.Quote(p.s.Pools.Get(claim.GetPool()), claim.GetNodeClass(), offering).Micros
}
