package state

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// overlayIndex is what comes of all the overlays together.
type overlayIndex struct {
	// applied are in the order in which they win. The slice is replaced, never changed.
	applied   []*pb.Overlay
	conflicts map[string]*pb.Reason
}

// AppliedOverlays returns those that are valid and in no conflict, in the order in which they win.
func (s *State) AppliedOverlays() []*pb.Overlay { return s.overlays.applied }

// OverlayConflict returns why an overlay is dropped in favour of another, or nil.
func (s *State) OverlayConflict(name string) *pb.Reason { return s.overlays.conflicts[name] }

// ReviewOverlays must follow each change to an overlay, a pool, a class's sizes or the catalog.
func (s *State) ReviewOverlays() {
	s.overlays = overlayIndex{}
	overlays := s.Overlays.Values()
	slices.SortFunc(overlays, func(a, b *pb.Overlay) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(b.Name, a.Name))
	})
	for _, overlay := range overlays {
		if slices.ContainsFunc(overlay.Flaws, model.StopsUse) {
			continue
		}
		conflict := s.conflictOf(overlay)
		if conflict == nil {
			s.overlays.applied = append(s.overlays.applied, overlay)
			continue
		}
		if s.overlays.conflicts == nil {
			s.overlays.conflicts = map[string]*pb.Reason{}
		}
		s.overlays.conflicts[overlay.Name] = conflict
	}
}

// conflictOf looks for something that an applied overlay of the same weight sets too.
func (s *State) conflictOf(overlay *pb.Overlay) *pb.Reason {
	for _, rival := range s.overlays.applied {
		resource := sharedResource(overlay, rival)
		prices := overlay.Price != nil && rival.Price != nil
		if rival.Weight != overlay.Weight || resource == "" && !prices || disjoint(overlay, rival) {
			continue
		}
		seen := map[string]bool{}
		for _, pool := range s.Pools.All() {
			key := string(AppendOverlayKey(model.AppendTexts(nil, pool.NodeClass), pool, overlay, rival))
			if seen[key] {
				continue
			}
			seen[key] = true
			for _, size := range s.NodeClassSizes.Get(pool.NodeClass).GetSizes() {
				own, rivals, both := s.overlap(pool, size, overlay, rival)
				conflict := &pb.Reason{Code: pb.Reason_CODE_OVERLAY_CONFLICT, Pool: pool.Name, Subject: rival.Name, Detail: size.InstanceType}
				if prices && both {
					return conflict
				}
				if resource != "" && own && rivals {
					conflict.Detail += " " + resource
					return conflict
				}
			}
		}
	}
	return nil
}

// overlap reports whether each of two overlays covers some sale of a type, and whether both cover the same one.
func (s *State) overlap(pool *pb.Pool, size *pb.Size, a, b *pb.Overlay) (byA, byB, byBoth bool) {
	for sale := range s.Sales(pool.NodeClass, size) {
		inA, inB := covers(a, pool, &sale), covers(b, pool, &sale)
		byA, byB, byBoth = byA || inA, byB || inB, byBoth || inA && inB
	}
	return byA, byB, byBoth
}

// disjoint spares the search for a price list, in which each overlay names types of its own.
func disjoint(a, b *pb.Overlay) bool {
	for _, own := range a.Requirements {
		if own.Operator != pb.Operator_OPERATOR_IN || own.Key != model.LabelInstanceType && own.Key != model.LabelFamily && own.Key != model.LabelPool {
			continue
		}
		for _, other := range b.Requirements {
			if other.Key == own.Key && !slices.ContainsFunc(own.Values, func(value string) bool { return model.Admits(other, value, true) }) {
				return true
			}
		}
	}
	return false
}

func sharedResource(a, b *pb.Overlay) string {
	for _, amount := range a.Capacity {
		if slices.ContainsFunc(b.Capacity, func(other *pb.Amount) bool { return other.Name == amount.Name }) {
			return amount.Name
		}
	}
	return ""
}

// AppendOverlayKey adds what some overlays can see of a pool. They treat two pools of a class alike if this is the same.
func AppendOverlayKey(key []byte, pool *pb.Pool, overlays ...*pb.Overlay) []byte {
	for _, overlay := range overlays {
		for _, r := range overlay.Requirements {
			if value, present := poolLabel(pool, r.Key); present {
				key = model.AppendTexts(key, r.Key, value)
			}
		}
	}
	return key
}

// poolLabel goes by the pool's template labels, not by its requirements.
func poolLabel(pool *pb.Pool, key string) (string, bool) {
	value, present := model.Labels(pool.GetLabels()).Get(key)
	switch {
	case present:
	case key == model.LabelPool:
		return pool.GetName(), pool.GetName() != ""
	case key == model.LabelTenancy:
		if tenancies := model.Tenancies(pool.GetRequirements()); len(tenancies) > 0 {
			return tenancies[0], true
		}
	}
	return value, present
}

func covers(overlay *pb.Overlay, pool *pb.Pool, sale *Sale) bool {
	for _, r := range overlay.Requirements {
		value, present := sale.Label(r.Key)
		if !present {
			value, present = poolLabel(pool, r.Key)
		}
		if !model.Admits(r, value, present) {
			return false
		}
	}
	return true
}

// pricesOutright reports whether an overlay gives some named types a price, so that they need none from the cloud.
func pricesOutright(overlay *pb.Overlay) bool {
	_, outright := overlay.Price.(*pb.Overlay_PriceMicros)
	return outright && len(overlay.Requirements) == 1 &&
		overlay.Requirements[0].Key == model.LabelInstanceType && overlay.Requirements[0].Operator == pb.Operator_OPERATOR_IN
}

// dearestMicros keeps sums of overlaid prices far from overflow.
const dearestMicros = 1_000_000 * 1_000_000

func overlaidPrice(overlay *pb.Overlay, listMicros int64) int64 {
	const million = 1_000_000
	price := listMicros
	switch change := overlay.Price.(type) {
	case *pb.Overlay_PriceMicros:
		price = change.PriceMicros
	case *pb.Overlay_ChangeMicros:
		price += min(change.ChangeMicros, dearestMicros)
	case *pb.Overlay_ChangeMillionths:
		high, low := bits.Mul64(uint64(listMicros), uint64(max(0, million+min(change.ChangeMillionths, dearestMicros))))
		if price = dearestMicros; high == 0 {
			price = int64(low / million)
		}
	}
	return min(max(0, price), dearestMicros)
}

// Declaration is a resource that an overlay gives a type.
type Declaration struct {
	Overlay string
	Amount  *pb.Amount
}

// Declarations returns the resources that overlays set for a type in a pool. One covered sale is enough for the whole type.
func (s *State) Declarations(pool, nodeClass string, size *pb.Size) []Declaration {
	var all []Declaration
	for _, overlay := range s.overlays.applied {
		if len(overlay.Capacity) == 0 || size == nil || !s.coversType(overlay, s.Pools.Get(pool), nodeClass, size) {
			continue
		}
		for _, amount := range overlay.Capacity {
			if !slices.ContainsFunc(all, func(d Declaration) bool { return d.Amount.Name == amount.Name }) {
				all = append(all, Declaration{overlay.Name, amount})
			}
		}
	}
	return all
}

// BearsOn reports whether an overlay covers anything that a pool's node class can launch.
func (s *State) BearsOn(overlay *pb.Overlay, pool *pb.Pool) bool {
	return slices.ContainsFunc(s.NodeClassSizes.Get(pool.NodeClass).GetSizes(), func(size *pb.Size) bool { return s.coversType(overlay, pool, pool.NodeClass, size) })
}

func (s *State) coversType(overlay *pb.Overlay, pool *pb.Pool, nodeClass string, size *pb.Size) bool {
	for sale := range s.Sales(nodeClass, size) {
		if covers(overlay, pool, &sale) {
			return true
		}
	}
	return false
}
