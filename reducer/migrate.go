package reducer

import (
	"slices"

	"google.golang.org/protobuf/proto"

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
	return r.Epoch.GetVersions().GetReducer() == 1 && r.Intents.Len() == 0
}
