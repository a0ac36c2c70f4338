package fork

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/scenario"
	pb "github.com/karp-sh/karp/proto"
)

// extras is what the log shows of the resources that nodes get when they boot, and that the cloud does not list.
type extras struct {
	// shown is by pool and instance type.
	shown map[inPool]model.Resources
	// came is by pool and resource. It is false if nodes were given up for lack of it, and none had it.
	came map[inPool]bool
}

type inPool struct{ pool, name string }

func (e *extras) observe(s *state.State, h *state.Host) {
	listed := s.Size(h.Claim.NodeClass, h.Offering.GetInstanceType())
	if !h.Ready() || listed == nil {
		return
	}
	has, ofType := model.ResourcesOf(h.Node.Allocatable), inPool{h.Pool, listed.InstanceType}
	for _, amount := range has.Extended {
		if amount.Value > 0 && model.ResourcesOf(listed.Allocatable).Get(amount.Name) == 0 {
			e.shown[ofType], e.came[inPool{h.Pool, amount.Name}] = e.shown[ofType].With(amount.Name, amount.Value), true
		}
	}
	if !h.Deleting() || h.Initialized() {
		return
	}
	for _, amount := range model.ResourcesOf(h.Claim.Requests).Extended {
		if key := (inPool{h.Pool, amount.Name}); has.Get(amount.Name) == 0 && !e.came[key] {
			e.came[key] = false
		}
	}
}

// addExtras has new nodes report what recorded ones of their pool and type did, and what overlays declare.
func (b *builder) addExtras() {
	s, types := b.overlaidState(), slices.Sorted(maps.Keys(b.offered))
	for name, pool := range s.Pools.All() {
		for _, instanceType := range types {
			has := b.world.extras.shown[inPool{name, instanceType}]
			for _, d := range s.Declarations(name, pool.NodeClass, b.sizeIn(pool.NodeClass, instanceType)) {
				given := b.given[scenario.Target{Kind: api.KindNodeOverlay, Name: d.Overlay}]
				switch came, known := b.world.extras.came[inPool{name, d.Amount.Name}]; {
				case known && !came && !given:
					b.note("nodes of NodePool %s never report %s, as none did in the log", name, d.Amount.Name)
				case given || has.Get(d.Amount.Name) == 0:
					has = has.With(d.Amount.Name, d.Amount.Value)
					if !came {
						b.note("nodes of NodePool %s are taken to get the %s that NodeOverlay %s declares", name, d.Amount.Name, d.Overlay)
					}
				}
			}
			if len(has.Extended) > 0 {
				rule := scenario.NodeRule{Allocatable: quantitiesOf(has.Proto())}
				rule.Pool, rule.InstanceType = name, instanceType
				b.scenario.World.Nodes = append(b.scenario.World.Nodes, rule)
			}
		}
	}
}

// overlaidState holds only what declarations depend on: the last version of each pool and overlay, or the changed one.
func (b *builder) overlaidState() *state.State {
	s := state.New()
	s.Catalog = b.at.Catalog
	for _, pool := range b.allPools() {
		s.Pools.Put(pool.Name, pool)
		s.NodeClassSizes.Put(pool.NodeClass, cmp.Or(b.sizesOf(pool.NodeClass), &pb.ClassSizes{}))
	}
	for _, event := range slices.Concat(observationsOf(b.at), b.later) {
		if overlay := event.GetOverlay(); overlay != nil {
			s.Overlays.Put(overlay.Name, overlay)
		}
	}
	for _, object := range b.change.Objects {
		if overlay, is := object.(*api.NodeOverlay); is && b.settings.NodeOverlay {
			s.Overlays.Put(overlay.Name, projection.Overlay(overlay).Object.GetOverlay())
		}
	}
	s.ReviewOverlays()
	return s
}

func quantitiesOf(resources *pb.Resources) map[corev1.ResourceName]scenario.Quantity {
	quantities := map[corev1.ResourceName]scenario.Quantity{}
	for name, amount := range projection.KubeResources(resources) {
		quantities[name] = scenario.Quantity{Quantity: amount}
	}
	return quantities
}
