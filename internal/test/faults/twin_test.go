package faults

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/test/indexes"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/scheduler"
)

// A twin is a state that was restored from a snapshot taken at a random step. It follows the leader's
// events, and must decide as the leader does and keep the same hash and indexes.
type twin struct {
	dice
	state     reducer.State
	scheduler *scheduler.Scheduler // nil while there is no twin
	expected  []*pb.Event
	foul      error
	compared  int
}

func (t *twin) event(event *pb.Event) {
	if event.GetEpoch() != nil {
		t.scheduler, t.expected = nil, nil
	}
	if t.scheduler == nil || event.Seq <= state.Open(t.state).Seq {
		return
	}
	if event.GetPass() != nil {
		t.compared++
		if t.expected = step.Decide(t.state, t.scheduler, event.TimeMs); t.expected == nil {
			t.foul = cmp.Or(t.foul, fmt.Errorf("snapshot: a restored state has no pass due at event %d", event.Seq))
		}
	}
	if len(t.expected) > 0 {
		if !proto.Equal(t.expected[0], event) {
			t.foul = cmp.Or(t.foul, fmt.Errorf("snapshot: a restored state gives\n%v\nin place of\n%v", t.expected[0], event))
		}
		t.expected = t.expected[1:]
	}
	t.foul = cmp.Or(t.foul, reducer.Apply(t.state, event))
}

func (t *twin) afterStep(leader reducer.State, up bool) error {
	const stepsPerTwin = 300
	if t.foul != nil || !up || !t.oneIn(stepsPerTwin) {
		return t.foul
	}
	hash, original := reducer.Hash(leader), state.Open(leader)
	if t.scheduler != nil {
		if old := state.Open(t.state); old.Epoch.GetId() == original.Epoch.GetId() && old.Seq == original.Seq && !bytes.Equal(reducer.Hash(t.state), hash) {
			return errors.New("snapshot: the same events have taken a restored state to another hash")
		}
	}
	var snapshot pb.Snapshot
	data, err := proto.Marshal(reducer.Snapshot(leader))
	if err = errors.Join(err, proto.Unmarshal(data, &snapshot)); err != nil {
		return err
	}
	if t.state, err = reducer.Restore(&snapshot); err != nil {
		return err
	}
	if t.scheduler = scheduler.New(); !bytes.Equal(reducer.Hash(t.state), hash) {
		return errors.New("snapshot: a restored state has another hash")
	}
	if diff := indexes.Diff(leader, t.state); diff != "" {
		return fmt.Errorf("snapshot: a restored state has other indexes (-live +restored):\n%s", diff)
	}
	return nil
}
