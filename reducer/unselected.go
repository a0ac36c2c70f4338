package reducer

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// countUnselected follows a listing of the instances.
func (r reduction) countUnselected(h *state.Host) {
	switch m := h.Memory; {
	case r.Unselected(h) == "":
		m.UnselectedListings = 0
	case m.UnselectedListings < state.UnselectedListings:
		m.UnselectedListings++
		r.visit(h, 0)
		r.resweep()
	}
}

// noteReselection takes a class's new sizes. A reservation that has gone, or another placement group, can drift
// nodes however young they are, and their replacements will not do the same.
func (r reduction) noteReselection(class *pb.ClassSizes) {
	before := r.NodeClassSizes.Get(class.NodeClass)
	dropped := slices.ContainsFunc(before.GetReservations(), func(old *pb.Reservation) bool {
		return !slices.ContainsFunc(class.Reservations, func(kept *pb.Reservation) bool { return kept.Id == old.Id })
	})
	if dropped || before != nil && model.Labels(before.Labels).Value(model.LabelPlacementGroup) != model.Labels(class.Labels).Value(model.LabelPlacementGroup) {
		r.Memory.TemplatesChangedMs = r.NowMs
	}
}
