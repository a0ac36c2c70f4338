package place

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// daemonRoom leaves out the offerings that their DaemonSets alone do not fit.
type daemonRoom struct{ indifferent }

func (daemonRoom) sift(_ *View, r *route, _ *need, _ *level) {
	if r.variant.Roomy.Count() < len(r.variant.Offerings) {
		r.narrow(&pb.Reason{Code: pb.Reason_CODE_TOO_SMALL_FOR_DAEMONS}, r.variant.Roomy)
	}
}

// Unnominated returns the room that a host has left once its DaemonSets' pods have all arrived.
func (v *View) Unnominated(h *state.Host) model.Resources {
	room := h.Free
	var present []*pb.PodTemplate
	for _, p := range h.Pods() {
		if p.Class.DaemonOrMirror {
			present = append(present, p.Class.Template)
		}
	}
	for _, daemon := range v.daemons {
		_, name := state.SplitName(daemon.Set.Name)
		there := slices.ContainsFunc(present, func(t *pb.PodTemplate) bool {
			return t.Owner.Name == name && t.Namespace == daemon.Set.Template.Namespace
		})
		if !there && Suits(h, daemon.Set.Template) {
			room = room.Plus(daemon.Requests, -1)
		}
	}
	return room
}
