package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/poolcheck"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	pb "github.com/karp-sh/karp/proto"
)

// overlays judges each overlay, and then all together, as the controller's state does.
func (l *linter) overlays(objects []*manifest.Object, types *catalog.Catalog) error {
	if len(objects) == 0 {
		return nil
	}
	s, checker := state.New(), poolcheck.NewOverlayChecker(l.supply.Catalog, l.pools)
	for _, object := range objects {
		overlay := projection.Overlay(object.Value.(*api.NodeOverlay)).Object.GetOverlay()
		l.flaws(object, overlay.Flaws)
		l.annotations(object, api.AnnotationIgnoreWarnings)
		l.gate(object, "kind", "NodeOverlay", l.settings.NodeOverlay, "takes no notice of overlays")
		if object.Faulty || slices.ContainsFunc(overlay.Flaws, model.StopsUse) {
			continue
		}
		s.Overlays.Put(overlay.Name, overlay)
		for _, problem := range checker.Check(overlay) {
			l.warn(problem.Name, object, problem.Field, problem.Message)
		}
	}
	if err := l.addSupply(s, types); err != nil {
		return err
	}
	s.ReviewOverlays()
	for _, object := range objects {
		if conflict := s.OverlayConflict(object.Name()); conflict != nil {
			l.found = append(l.found, object.Finding(manifest.Error, "spec.weight", conflictText(conflict)))
		}
	}
	return nil
}

// addSupply gives a state the input's pools or, if it has none, one that allows everything.
func (l *linter) addSupply(s *state.State, types *catalog.Catalog) error {
	s.Catalog = l.supply.Catalog
	for _, pool := range l.pools {
		if sizes := l.supply.Sizes[pool.NodeClass]; sizes != nil {
			s.Pools.Put(pool.Name, pool)
			s.NodeClassSizes.Put(pool.NodeClass, sizes)
		}
	}
	if len(l.pools) > 0 {
		return nil
	}
	sizes, err := types.Sizes(nil)
	if err != nil {
		return err
	}
	sizes.Zones = nil
	for _, zone := range s.Catalog.Zones {
		sizes.Zones = append(sizes.Zones, zone.Name)
	}
	s.Pools.Put("", &pb.Pool{})
	s.NodeClassSizes.Put("", sizes)
	return nil
}

func conflictText(conflict *pb.Reason) string {
	what := "the price of " + conflict.Detail
	if instanceType, resource, found := strings.Cut(conflict.Detail, " "); found {
		what = resource + " for " + instanceType
	}
	return fmt.Sprintf("the overlay %s has the same weight and sets %s too, so karp applies nothing of this one; give the two different weights", conflict.Subject, what)
}
