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
	for _, daemon := range v.daemons {
		if Lacks(h, daemon.Set) {
			room = room.Plus(daemon.Requests, -1)
		}
	}
	return room
}

// Lacks reports whether a host should run a pod of a DaemonSet, and does not.
func Lacks(h *state.Host, set *pb.DaemonSet) bool {
	_, name := state.SplitName(set.Name)
	return !slices.ContainsFunc(h.Pods(), func(p *state.Pod) bool {
		t := p.Class.Template
		return p.Class.DaemonOrMirror && t.Owner.Name == name && t.Namespace == set.Template.Namespace
	}) && Suits(h, set.Template)
}
