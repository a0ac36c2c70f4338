package whatif

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/poolcheck"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/change"
)

// overlay lays a change over a recorded state for the length of one pass. Of the state's indexes only
// that of NodeOverlays depends on what is swapped and put back.
type overlay struct {
	change       *change.Change
	pools        []*substitute[*pb.Pool]
	classes      []*substitute[*pb.NodeClass]
	nodeOverlays []*substitute[*pb.Overlay]
	// The scheduler's caches go by pointer, so the same settings are handed to it each time.
	recordedSettings, settings *pb.Settings
	notes                      []string
}

// substitute is a given object, as last merged with the recorded one of its name.
type substitute[T comparable] struct {
	name                    string
	given, recorded, merged T
}

func newOverlay(c *change.Change) (*overlay, error) {
	o := &overlay{change: c, notes: slices.Clone(c.Warnings)}
	others := 0
	for _, object := range c.Objects {
		switch object := object.(type) {
		case *api.NodePool:
			o.pools = append(o.pools, &substitute[*pb.Pool]{name: object.Name, given: projection.Pool(object).Object.GetPool()})
		case *api.EC2NodeClass:
			o.classes = append(o.classes, &substitute[*pb.NodeClass]{name: object.Name, given: projection.NodeClass(object).Object.GetNodeClass()})
		case *api.NodeOverlay:
			o.nodeOverlays = append(o.nodeOverlays, &substitute[*pb.Overlay]{name: object.Name, given: projection.Overlay(object).Object.GetOverlay()})
		default:
			others++
		}
	}
	if others > 0 && others == len(c.Objects) {
		return nil, errors.New("the manifests have no NodePool, EC2NodeClass or NodeOverlay; to change other objects, use whatif")
	}
	if others > 0 {
		o.note("only NodePools, EC2NodeClasses and NodeOverlays are changed, and the other objects were passed over; whatif takes those too")
	}
	return o, nil
}

func (o *overlay) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(o.notes, text) {
		o.notes = append(o.notes, text)
	}
}

// during runs decide on the changed state.
func (o *overlay) during(s *state.State, decide func()) (err error) {
	if s.Settings != o.recordedSettings {
		if o.settings, err = o.change.Over(s.Settings); err != nil {
			return err
		}
		o.recordedSettings = s.Settings
		o.noteGates()
	}
	s.Settings = o.settings
	defer func() { s.Settings = o.recordedSettings }()
	// A review looks for conflicts among all overlays, which is too dear for each pass unless it can matter.
	turnedOff := s.Overlays.Len() > 0 && !o.settings.GetNodeOverlay()
	review := func() {
		if turnedOff || len(o.pools)+len(o.nodeOverlays) > 0 {
			s.ReviewOverlays()
		}
	}
	defer review()
	defer swap(&s.Pools, o.pools, func(given, recorded *pb.Pool) *pb.Pool { return o.mergePool(s, given, recorded) })()
	defer swap(&s.NodeClasses, o.classes, o.mergeClass)()
	if turnedOff {
		recorded := s.Overlays
		s.Overlays = model.Table[string, *pb.Overlay]{}
		defer func() { s.Overlays = recorded }()
	} else if o.settings.GetNodeOverlay() {
		defer swap(&s.Overlays, o.nodeOverlays, mergeOverlay)()
	}
	review()
	decide()
	return nil
}

// noteGates says which settings cannot have their whole effect on a recorded pass.
func (o *overlay) noteGates() {
	was, is := o.recordedSettings, o.settings
	if len(o.nodeOverlays) > 0 && !is.GetNodeOverlay() {
		o.note("NodeOverlays have no effect while their feature gate is off: add --set NodeOverlay=true")
	}
	if was.GetReservedCapacity() != is.GetReservedCapacity() || was.GetCapacityBuffer() != is.GetCapacityBuffer() || was.GetZonalShift() != is.GetZonalShift() {
		o.note("each pass keeps the reservations, buffers and zonal shifts that karp had read, whatever their settings now say; whatif can go without them")
	}
}

func swap[T comparable](table *model.Table[string, T], substitutes []*substitute[T], merge func(given, recorded T) T) (undo func()) {
	var absent T
	for _, s := range substitutes {
		if recorded := table.Get(s.name); s.merged == absent || recorded != s.recorded {
			s.recorded, s.merged = recorded, merge(s.given, recorded)
		}
		table.Put(s.name, s.merged)
	}
	return func() {
		for _, s := range slices.Backward(substitutes) {
			if s.recorded == absent {
				table.Delete(s.name)
			} else {
				table.Put(s.name, s.recorded)
			}
		}
	}
}

// mergePool keeps what kubectl apply would keep, and judges the pool as the engine would.
func (o *overlay) mergePool(s *state.State, given, recorded *pb.Pool) *pb.Pool {
	pool := proto.CloneOf(given)
	for _, problem := range poolcheck.Check(pool, s.Catalog, s.NodeClassSizes.Get(pool.NodeClass)) {
		pool.Flaws = append(pool.Flaws, problem.Flaw())
	}
	if recorded == nil {
		o.note("NodePool %s is added to passes that did not have it", given.Name)
		return pool
	}
	pool.Uid, pool.Generation, pool.DeletedMs = recorded.Uid, recorded.Generation, recorded.DeletedMs
	pool.Measures, pool.ClearGuard, pool.GuardCleared = recorded.Measures, recorded.ClearGuard, recorded.GuardCleared
	return pool
}

func (o *overlay) mergeClass(given, recorded *pb.NodeClass) *pb.NodeClass {
	if recorded == nil {
		o.note("EC2NodeClass %s is not ready in passes that did not have it, since only the cloud can resolve it", given.Name)
		return given
	}
	if !slices.EqualFunc(given.Hashes, recorded.Hashes, func(a, b *pb.FieldHash) bool { return proto.Equal(a, b) }) {
		o.note("EC2NodeClass %s differs from the recorded one: that drifts nodes, but their sizes and zones stay as recorded", given.Name)
	}
	return o.change.Class(recorded)
}

func mergeOverlay(given, recorded *pb.Overlay) *pb.Overlay {
	merged := proto.CloneOf(given)
	merged.Uid, merged.Generation, merged.Conditions = recorded.GetUid(), recorded.GetGeneration(), recorded.GetConditions()
	return merged
}
