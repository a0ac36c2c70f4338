package journal

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	pb "github.com/karp-sh/karp/proto"
)

func TestASnapshotShowsItsEpochAndPodsUndecoded(t *testing.T) {
	want := &pb.Epoch{Id: 7, Role: pb.Epoch_ROLE_STANDBY}
	data, err := proto.Marshal(&pb.Snapshot{Seq: 9, Epoch: want, Pods: []*pb.Pod{{Id: 1}, {}, {Id: 3}}})
	if err != nil {
		t.Fatal(err)
	}
	raw := eventlog.Entry{Record: eventlog.Record{Data: data}, Segment: &eventlog.Segment{}}
	if epoch, err := EpochOf(raw); err != nil || !proto.Equal(epoch, want) || PodsIn(raw) != 3 {
		t.Errorf("got %v and %d pods: %v", epoch, PodsIn(raw), err)
	}
}
