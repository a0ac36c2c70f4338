package poolcheck

import (
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// OverlayChecker finds overlays that cannot do what was meant.
type OverlayChecker struct {
	market *market
	pools  []*pb.Pool
}

// NewOverlayChecker judges against a catalog and, if there are any, against pools.
func NewOverlayChecker(catalog *pb.Catalog, pools []*pb.Pool) *OverlayChecker {
	return &OverlayChecker{newMarket(catalog, resolved(nil)), pools}
}

// Check returns only warnings.
func (c *OverlayChecker) Check(overlay *pb.Overlay) []Problem {
	var found problems
	if overlay.Price == nil && len(overlay.Capacity) == 0 {
		found.warnf(model.WarningUnusedOverlay, "spec", "the overlay changes nothing; give it price, priceAdjustment or capacity")
	}
	if countValues(overlay.Requirements) > mostValues {
		found.warnf(model.WarningTooLarge, "spec", "the overlay is too large for karp to judge its meaning: at most %d values in requirements", mostValues)
		return found
	}
	var ofCloud, ofPool []demand
	for i, r := range overlay.Requirements {
		d := demand{r, fmt.Sprintf("spec.requirements[%d]", i)}
		// The catalog need not be of the overlay's region.
		if slices.Contains([]string{model.LabelZone, model.LabelZoneID, model.LabelRegion}, r.Key) {
			continue
		}
		found.nearMiss(d, c.market.Vocabulary, "so only a pool's template can give it")
		if c.market.decides(r.Key) {
			ofCloud = append(ofCloud, d)
		} else if !slices.Contains(classKeys, r.Key) {
			ofPool = append(ofPool, d)
		}
	}
	if _, clash := c.market.meet(ofCloud); clash != nil {
		found.warnf(model.WarningUnusedOverlay, lastField(clash), "no instance type in the catalog meets %s, so the overlay matches nothing", together(clash))
	}
	if unmet := c.noPoolMeets; len(c.pools) > 0 && unmet(ofPool) {
		clash := fewest(ofPool, unmet)
		found.warnf(model.WarningUnusedOverlay, lastField(clash),
			"no pool in the input meets %s, so the overlay matches nothing; it sees a pool's name and template labels, not its requirements", together(clash))
	}
	return found
}

func (c *OverlayChecker) noPoolMeets(demands []demand) bool {
	return !slices.ContainsFunc(c.pools, func(pool *pb.Pool) bool {
		labels := model.Labels(pool.Labels).With(model.LabelPool, pool.Name)
		return !slices.ContainsFunc(demands, func(d demand) bool {
			value, present := labels.Get(d.Key)
			return !model.Admits(d.Requirement, value, present)
		})
	})
}
