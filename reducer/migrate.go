package reducer

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// This file holds all that the reducer knows of its older versions.

// migrations[n] turns a snapshot of reducer version n into that of the next.
var migrations = [Version]func(*pb.Snapshot){
	1: func(s *pb.Snapshot) {
		// After a roll-back, this version carries a later one's fields along without keeping them true.
		if m := s.Memory; m != nil {
			m.ClaimsListed = slices.Contains(m.Synced, pb.ObjectKind_OBJECT_KIND_CLAIM)
		}
		for _, host := range s.Hosts {
			for _, held := range host.GetMemory().GetReserved() {
				held.Owner = nil
			}
		}
	},
}

// migrated returns a snapshot as this version would have taken it. That of a later one is taken as it is.
func migrated(snapshot *pb.Snapshot) *pb.Snapshot {
	from := max(snapshot.Versions.GetReducer(), 1)
	if from < Version {
		snapshot = proto.CloneOf(snapshot)
	}
	for version := from; version < Version; version++ {
		migrations[version](snapshot)
	}
	return snapshot
}

// forgetsAtEachListing keeps the state of an old log as it was. The first reducer dropped its plans at
// every listing of the claims, unless an intent was open, and the decisions after that rest on it.
func (r reduction) forgetsAtEachListing() bool {
	return r.firstRelease() && r.Intents.Len() == 0
}

func (r reduction) firstRelease() bool { return r.Epoch.GetVersions().GetReducer() == 1 }

// attributeRoom gives each move the room that the first release held for it without saying so, so that a
// later scheduler can judge that release's passes.
func (r reduction) attributeRoom() {
	if !r.firstRelease() {
		return
	}
	for _, move := range r.Moves.All() {
		owner := state.RoomOwner{Move: move.Id}
		for _, pods := range move.Plan.Pods {
			class := r.PodClasses.Get(pods.Template)
			if class == nil {
				continue
			}
			for _, h := range slices.Concat(r.hostsOf(move.Plan.Replacements), r.Nomination(pods.Template).Hosts) {
				if n := min(r.Lacking(class, owner), -r.Lacking(class, state.Pending), h.NominatedFor(pods.Template, state.Pending)); n > 0 {
					r.Nominate(h, pods.Template, owner, n)
					r.Nominate(h, pods.Template, state.Pending, -n)
				}
			}
		}
	}
}

// disownRoom undoes attributeRoom on one host, since that release's decisions to release room name no owner.
func (r reduction) disownRoom(h *state.Host) {
	if !r.firstRelease() {
		return
	}
	for _, held := range slices.Clone(h.Memory.Reserved) {
		if n, owner := int(held.Count), state.OwnerOf(held); owner != state.Pending {
			r.Nominate(h, held.Template, state.Pending, n)
			r.Nominate(h, held.Template, owner, -n)
		}
	}
}
