package walk

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

// Exact reports whether this build replays an epoch's decisions exactly. One that names no versions is taken to be its own.
func Exact(epoch *pb.Epoch) bool {
	versions := epoch.GetVersions()
	return versions == nil || versions.Reducer == reducer.Version && versions.Policy == scheduler.Version
}

// noteBuild remembers the first build of each pair of other versions.
func (l *Log) noteBuild(epoch *pb.Epoch) {
	if Exact(epoch) || slices.ContainsFunc(l.otherBuilds, func(known *pb.Epoch) bool { return proto.Equal(known.Versions, epoch.Versions) }) {
		return
	}
	if l.otherBuilds = append(l.otherBuilds, epoch); l.OnOtherBuild != nil {
		l.OnOtherBuild(buildNote(epoch))
	}
}

// OtherBuilds has a sentence for each other version that has been met so far. They are safe for a terminal.
func (l *Log) OtherBuilds() []string { return phrase.Each(l.otherBuilds, buildNote) }

func buildNote(epoch *pb.Epoch) string {
	return fmt.Sprintf("the log has reducer version %d and policy version %d, and this build has %d and %d: build %s replays its decisions exactly",
		epoch.Versions.Reducer, epoch.Versions.Policy, reducer.Version, scheduler.Version, describe.Clean(cmp.Or(epoch.Build, "(unknown)")))
}
