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
	overlays, search := s.Overlays.Values(), conflictSearch{State: s}
	slices.SortFunc(overlays, func(a, b *pb.Overlay) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(b.Name, a.Name))
	})
	for _, overlay := range overlays {
		if slices.ContainsFunc(overlay.Flaws, model.StopsUse) {
			continue
		}
		conflict := search.conflictOf(overlay)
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
