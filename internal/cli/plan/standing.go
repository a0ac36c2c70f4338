package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/manifest"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// Buffer is a CapacityBuffer once the plan is carried out.
type Buffer struct {
	// Name is namespace/name.
	Name string `json:"name"`
	// Replicas is how many pods it asks room for, and Room how many get it.
	Replicas int    `json:"replicas"`
	Room     int    `json:"room"`
	Reason   string `json:"reason,omitzero"`
}

// StaticPool is a NodePool with replicas once the plan is carried out.
type StaticPool struct {
	Name     string `json:"name"`
	Replicas int64  `json:"replicas"`
	Nodes    int64  `json:"nodes"`
	// Reason is why it has fewer nodes than replicas.
	Reason string `json:"reason,omitzero"`
	// Removed names the claims that are more than its replicas.
	Removed []string `json:"removed,omitzero"`
}

func isStatic(pool *api.NodePool) bool { return pool.Spec.Replicas != nil }

// closedGates warns of the objects that a feature gate keeps from having an effect.
func (c *Cluster) closedGates(settings *pb.Settings) (warnings []string) {
	dynamic := func(pool *api.NodePool) bool { return !isStatic(pool) }
	unreserved := func(class *api.EC2NodeClass) bool { return len(class.Spec.CapacityReservationSelectorTerms) == 0 }
	for _, gate := range []struct {
		name, subject string
		open          bool
		objects       int
	}{
		{"NodeOverlay", api.KindNodeOverlay, settings.NodeOverlay, len(manifest.All[*api.NodeOverlay](c.Set))},
		{"CapacityBuffer", api.KindCapacityBuffer, settings.CapacityBuffer, len(manifest.All[*api.CapacityBuffer](c.Set))},
		{"StaticCapacity", "static NodePool", settings.StaticCapacity, len(slices.DeleteFunc(manifest.All[*api.NodePool](c.Set), dynamic))},
		{"ReservedCapacity", "reservation selector", settings.ReservedCapacity, len(slices.DeleteFunc(manifest.All[*api.EC2NodeClass](c.Set), unreserved))},
	} {
		if !gate.open && gate.objects > 0 {
			warnings = append(warnings, fmt.Sprintf("warning: the feature gate %s is off, so the plan leaves out %s; add %[1]s=true to --feature-gates",
				gate.name, describe.Count(gate.objects, gate.subject)))
		}
	}
	return warnings
}

// observeBufferSources follows each buffer's reference within the input.
func (c *Cluster) observeBufferSources(take func(intake.Input)) {
	buffers := manifest.All[*api.CapacityBuffer](c.Set)
	if len(buffers) == 0 {
		return
	}
	objects := map[ownerKey]metav1.Object{}
	for _, object := range c.Objects {
		objects[keyOf(object)] = object.Value
	}
	for _, buffer := range buffers {
		if ref := projection.BufferReference(buffer); ref != nil {
			take(projection.BufferSource(buffer, objects[ownerKey{ref.Kind, buffer.Namespace, ref.Name}]))
		}
	}
}

// hasStandingDemand reports whether there is capacity to plan that no pod asks for.
func hasStandingDemand(s *state.State) bool {
	return s.Buffers.Len() > 0 || s.Settings.StaticCapacity && slices.ContainsFunc(s.Pools.Values(), func(pool *pb.Pool) bool { return pool.Replicas != nil })
}

// fillBuffers takes the new nodes by their claims' names.
func (r *Result) fillBuffers(after *state.State, planned map[string]int) {
	for _, b := range after.AllBuffers() {
		buffer := Buffer{Name: b.Spec.Name, Replicas: b.Asked, Room: b.Held, Reason: describe.Refusal(b.Memory.Shortfall)}
		switch {
		case b.Class == nil && b.Spec.Source != nil:
			buffer.Reason = describe.Clean(b.Spec.Source.Kind + " " + b.Spec.Source.Name + " is not in the input")
		case len(b.Memory.Shortfall) == 0:
			buffer.Reason = phrase.When(b.Asked > b.Wanted, fmt.Sprintf("karp keeps room for at most %d pods of a buffer", b.Wanted))
		}
		r.Buffers = append(r.Buffers, buffer)
		for _, h := range b.Hosts {
			if i, isNew := planned[h.Spec().GetName()]; isNew {
				if r.Nodes[i].Buffers == nil {
					r.Nodes[i].Buffers = map[string]int{}
				}
				r.Nodes[i].Buffers[b.Spec.Name] = b.On(h)
			}
		}
	}
}

func (r *Result) fillStaticPools(after *state.State) {
	removed := map[string]bool{}
	for _, decision := range r.Decisions {
		if deletion := decision.GetDeleteClaim(); deletion.GetReason() == pb.RemovalReason_REMOVAL_REASON_SCALED_DOWN {
			removed[deletion.Claim] = true
		}
	}
	for _, spec := range after.Pools.All() {
		if spec.Replicas == nil || !after.Settings.StaticCapacity {
			continue
		}
		pool := StaticPool{Name: spec.Name, Replicas: *spec.Replicas}
		for _, h := range after.Hosts.All() {
			switch name := h.Spec().GetName(); {
			case h.Pool != spec.Name:
			case removed[name]:
				pool.Removed = append(pool.Removed, name)
			case !h.Deleting():
				pool.Nodes++
			}
		}
		r.StaticPools = append(r.StaticPools, pool)
	}
}

// explainShortPools runs on to the pass that writes pools' conditions, if a static pool lacks nodes. Its decisions are no part of the plan.
func (r *Result) explainShortPools(s *step.Step) error {
	if !slices.ContainsFunc(r.StaticPools, func(pool StaticPool) bool { return pool.Nodes < pool.Replicas }) {
		return nil
	}
	planned := r.Decisions
	defer func() { r.Decisions = planned }()
	for dueMs := state.Open(s.State()).DueMs(pb.Pass_STAGE_POOLS); dueMs != 0; {
		pass, err := s.Pass(dueMs)
		if err != nil {
			return err
		}
		if pass == nil || pass.Stage == pb.Pass_STAGE_POOLS {
			break
		}
	}
	for _, decision := range r.Decisions[len(planned):] {
		update := decision.GetUpdatePool()
		i := slices.IndexFunc(r.StaticPools, func(pool StaticPool) bool { return pool.Name == update.GetPool() })
		for _, condition := range update.GetConditions() {
			if i >= 0 && condition.Type == model.ConditionReplicasReady {
				r.StaticPools[i].Reason = describe.Reasons(condition.Reasons)
			}
		}
	}
	return nil
}

// noteConflicts warns of the overlays that are dropped for a rival.
func (r *Result) noteConflicts(after *state.State) {
	for name := range after.Overlays.All() {
		if conflict := after.OverlayConflict(name); conflict != nil {
			r.Assumptions = append(r.Assumptions, "warning: NodeOverlay "+describe.Clean(name)+" is not applied: "+describe.Reasons([]*pb.Reason{conflict}))
		}
	}
}

func (r *Result) writeStanding(out *bytes.Buffer) {
	for _, pool := range r.StaticPools {
		fmt.Fprintf(out, "Static pool %s has %d of its %s%s%s\n", describe.Clean(pool.Name), pool.Nodes, describe.Count(pool.Replicas, "node"),
			phrase.With(" after removing ", describe.Clean(describe.List(pool.Removed))), cmp.Or(phrase.With("\n  ", pool.Reason), "."))
	}
	for _, buffer := range r.Buffers {
		fmt.Fprintf(out, "CapacityBuffer %s has room for %d of its %s%s\n", describe.Clean(buffer.Name), buffer.Room, describe.Count(buffer.Replicas, "pod"),
			cmp.Or(phrase.With("\n  ", buffer.Reason), "."))
	}
	if len(r.StaticPools)+len(r.Buffers) > 0 {
		out.WriteString("\n")
	}
}
