package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/step"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/replay/internal/compare"
	"github.com/karp-sh/karp/replay/internal/tell"
	"github.com/karp-sh/karp/replay/internal/walk"
	"github.com/karp-sh/karp/scheduler"
)

const divergencesKept = 10

// Verification is the result of deciding a log again.
type Verification struct {
	Events int `json:"events"`
	Passes int `json:"passes"`
	// Decisions includes the proposals of shadow mode.
	Decisions int `json:"decisions"`
	// Uncompared counts those of them that another version made. They were applied, and not decided again.
	Uncompared int `json:"uncomparedDecisions"`
	// Checkpoints and Snapshots count those that were compared with the replayed state.
	Checkpoints int `json:"checkpoints"`
	Snapshots   int `json:"snapshots"`
	// Divergences counts the passes, checkpoints and snapshots that differ. First has the first ten.
	Divergences int          `json:"divergences"`
	First       []Divergence `json:"firstDivergences"`
	// VersionDifferences says where the log was written by other rules than this build's.
	VersionDifferences []string `json:"versionDifferences"`
	Gaps               []Gap    `json:"gaps"`
	// Damaged is true if part of the log could not be read, and so was not verified.
	Damaged bool `json:"damaged"`
}

// DivergenceKind is what was compared.
type DivergenceKind string

// The kinds of divergence. One of a pass is in the pass itself, and in none of its decisions.
const (
	DivergentDecision   DivergenceKind = "decision"
	DivergentPass       DivergenceKind = "pass"
	DivergentCheckpoint DivergenceKind = "checkpoint"
	DivergentSnapshot   DivergenceKind = "snapshot"
)

// Divergence is a place where the replay and the record differ.
type Divergence struct {
	Log      string         `json:"log"`
	Seq      uint64         `json:"seq"`
	Time     time.Time      `json:"time"`
	Kind     DivergenceKind `json:"kind"`
	Recorded string         `json:"recorded"`
	Replayed string         `json:"replayed"`
	// Fields lists the first fields that differ.
	Fields []string `json:"fields,omitempty"`
}

// Verify decides every recorded pass again on the recorded state, and compares. It always goes on
// from what was recorded, so one divergence does not cause the next. Each path is verified whole.
// Of what another reducer or policy version wrote, it checks that it is intact and that every event applies.
// If part of a log is damaged, it returns both an error and the result for the rest; after any other
// error the result is nil.
func Verify(ctx context.Context, source Source) (*Verification, error) {
	return verifyWith(ctx, source, func() step.Decider { return scheduler.New() })
}

func verifyWith(ctx context.Context, source Source, newDecider func() step.Decider) (*Verification, error) {
	if len(source.Paths) == 0 {
		return nil, errors.New("no log was named")
	}
	result := &Verification{First: []Divergence{}, VersionDifferences: []string{}, Gaps: []Gap{}}
	var damage error
	for _, path := range source.Paths {
		log, err := walk.Open(path)
		if err != nil {
			return nil, err
		}
		log.Aliases = source.Names
		v := &verifier{Verification: result, log: log, newDecider: newDecider}
		err = log.Walk(ctx, walk.From{}, walk.Visitor{
			Before: v.event, BeforeRestore: v.snapshot, Progress: source.Progress,
			Damage: func(err error) error { damage, v.pass = errors.Join(damage, err), nil; return nil },
		})
		log.Close()
		for _, note := range log.OtherBuilds() {
			if !slices.Contains(result.VersionDifferences, note) {
				result.VersionDifferences = append(result.VersionDifferences, note)
			}
		}
		if err != nil || v.decider == nil {
			return nil, errors.Join(damage, err)
		}
		v.endPass()
	}
	result.Damaged = damage != nil
	return result, damage
}

type verifier struct {
	*Verification
	log        *walk.Log
	newDecider func() step.Decider
	decider    step.Decider
	pass       *openPass
}

// openPass is a pass whose recorded decisions are still coming.
type openPass struct {
	// expected holds the replayed decisions not yet compared.
	expected []*pb.Event
	// own is how the Pass itself differs. A differing decision says more, so it is reported instead.
	own      *Divergence
	reported bool
}

func (v *verifier) report(d Divergence) {
	if v.Divergences++; len(v.First) < divergencesKept {
		d.Log = v.log.Path()
		v.First = append(v.First, d)
	}
}

func (v *verifier) event(event *pb.Event) error {
	v.Events++
	exact := walk.Exact(v.log.State().Epoch)
	if event.GetDecision() != nil || event.GetProposal() != nil {
		if v.Decisions++; exact {
			v.decision(event)
		} else {
			v.Uncompared++
		}
		return nil
	}
	v.endPass()
	switch event.Kind.(type) {
	case *pb.Event_Pass:
		if v.Passes++; exact {
			v.beginPass(event)
		}
	case *pb.Event_Checkpoint:
		v.checkpoint(event)
	}
	return nil
}

func (v *verifier) beginPass(recorded *pb.Event) {
	var replayed []*pb.Event
	fault := step.Contain(func() error {
		replayed = step.Decide(v.log.Handle(), v.decider, recorded.TimeMs)
		return nil
	})
	v.pass = &openPass{}
	if len(replayed) == 0 {
		d := v.difference(DivergentPass, recorded, nil)
		d.Replayed = "no pass is due"
		if fault != nil {
			d.Replayed, v.decider = "the scheduler failed: "+describe.Clean(fault.Error()), v.newDecider()
		}
		v.reportPass(d)
		return
	}
	v.pass.expected = replayed[1:]
	if !proto.Equal(recorded, replayed[0]) {
		v.pass.own = new(v.difference(DivergentPass, recorded, replayed[0]))
	}
}

func (v *verifier) decision(recorded *pb.Event) {
	if v.pass == nil {
		v.pass = &openPass{}
	}
	var replayed *pb.Event
	if expected := v.pass.expected; len(expected) > 0 {
		replayed, v.pass.expected = expected[0], expected[1:]
	}
	if !v.pass.reported && !proto.Equal(recorded, replayed) {
		v.reportPass(v.difference(DivergentDecision, recorded, replayed))
	}
}

func (v *verifier) endPass() {
	switch pass := v.pass; {
	case pass == nil || pass.reported:
	case len(pass.expected) > 0:
		v.reportPass(v.difference(DivergentDecision, nil, pass.expected[0]))
	case pass.own != nil:
		v.reportPass(*pass.own)
	}
	v.pass = nil
}

// reportPass counts a pass once, however many of its decisions differ.
func (v *verifier) reportPass(d Divergence) {
	v.pass.reported = true
	v.report(d)
}

// difference describes two events, of which one may be nil.
func (v *verifier) difference(kind DivergenceKind, recorded, replayed *pb.Event) Divergence {
	word := func(event *pb.Event) string {
		if event == nil {
			return "no further decision"
		}
		return describe.Event(event, v.log.Names())
	}
	at := cmp.Or(recorded, replayed)
	d := Divergence{Seq: at.Seq, Time: tell.Time(at.TimeMs), Kind: kind, Recorded: word(recorded), Replayed: word(replayed)}
	if recorded != nil && replayed != nil {
		d.Fields = compare.Fields(recorded, replayed)
	}
	return d
}

func (v *verifier) checkpoint(event *pb.Event) {
	// Another reducer's hash is of another state.
	if versions := v.log.State().Epoch.GetVersions(); versions != nil && versions.Reducer != reducer.Version {
		return
	}
	v.Checkpoints++
	if recorded, replayed := event.GetCheckpoint().StateHash, reducer.Hash(v.log.Handle()); !bytes.Equal(recorded, replayed) {
		v.report(Divergence{
			Seq: event.Seq, Time: tell.Time(event.TimeMs), Kind: DivergentCheckpoint,
			Recorded: fmt.Sprintf("a state with hash %.8x", recorded), Replayed: fmt.Sprintf("a state with hash %.8x", replayed),
		})
	}
}

func (v *verifier) snapshot(r walk.Restore) error {
	v.endPass()
	v.decider = v.newDecider() // Its caches are of the state that is about to be replaced.
	v.Gaps = append(v.Gaps, gapBefore(v.log, r)...)
	if r.Segment.Join != eventlog.JoinContinuous || r.Snapshot.Versions.GetReducer() != reducer.Version {
		return nil
	}
	v.Snapshots++
	replayed := reducer.Snapshot(v.log.Handle())
	if replayed.Versions = r.Snapshot.Versions; !proto.Equal(r.Snapshot, replayed) {
		v.report(Divergence{
			Seq: r.Snapshot.Seq, Time: tell.Time(r.Snapshot.TimeMs), Kind: DivergentSnapshot, Fields: compare.Fields(r.Snapshot, replayed),
			Recorded: "the snapshot that begins " + r.Segment.Name, Replayed: "the state that the events before it give",
		})
	}
	return nil
}
