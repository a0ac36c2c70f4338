// Package walk goes through a log with the state that each event met. Every command of karp-replay
// is a Visitor. Memory follows the size of the cluster, not the length of the log.
package walk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/logio/journal"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// ErrStop ends a walk without an error when a Visitor returns it.
var ErrStop = errors.New("stop walking")

// Visitor says what to do on the way. Any of its functions may be nil.
type Visitor struct {
	// Before sees the state that an event meets, and After the state that it leaves.
	Before, After func(*pb.Event) error
	// Every snapshot replaces the state, so pointers into it do not last. BeforeRestore sees the
	// old state, which is empty at first, and AfterRestore the new one.
	BeforeRestore, AfterRestore func(Restore) error
	// Damage lets the walk go on at the next whole segment. Without it, damage is the walk's error.
	Damage   func(error) error
	Progress func(done, total int64)
}

// Restore is a snapshot that the walk comes to.
type Restore struct {
	Snapshot *pb.Snapshot
	// Its Join is JoinFirst also where the history passes to another replica's log.
	Segment eventlog.Segment
}

// From says where a walk starts: at the last snapshot before a time or a sequence number. The zero
// value is the start of the log.
type From struct {
	TimeMs int64
	Seq    uint64
}

// Log is one log, or the logs of several replicas read as one history. It can be walked many times.
type Log struct {
	// OnOtherBuild, if set, is given each of OtherBuilds as it is met.
	OnOtherBuild func(note string)
	otherBuilds  []*pb.Epoch
	// Aliases, if set, has what to call a log in place of its path.
	Aliases map[string]string

	// OnPastEnd, if set, is given a sentence about each time that is asked for and lies past the log's end.
	OnPastEnd func(note string)

	readers []*journal.Reader
	stints  []stint
	span    *Span

	path   string
	handle reducer.State
	event  *pb.Event
}

// Open opens log folders, segments or captures.
func Open(paths ...string) (*Log, error) {
	if len(paths) == 0 {
		return nil, errors.New("no log was named")
	}
	l := &Log{handle: reducer.New()}
	for _, path := range paths {
		reader, err := journal.OpenReader(path)
		if err != nil {
			l.Close()
			return nil, err
		}
		l.readers = append(l.readers, reader)
	}
	var err error
	if l.stints, err = findStints(paths, l.readers); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Close releases the log's files.
func (l *Log) Close() {
	for _, reader := range l.readers {
		_ = reader.Close() // They were only read.
	}
}

// State returns the state where the walk is, or where it ended. It must not be changed.
func (l *Log) State() *state.State { return state.Open(l.handle) }

// Handle returns the same state for the reducer, the scheduler and the step.
func (l *Log) Handle() reducer.State { return l.handle }

// Path returns the log that the walk is in. Sequence numbers count within one log.
func (l *Log) Path() string { return l.path }

// Names resolves numbers in the state where the walk is. Word an event in Before, while what it
// removes or closes is still there.
func (l *Log) Names() describe.Names {
	template := func(id uint64) *pb.PodTemplate {
		if class := l.State().PodClasses.Get(id); class != nil {
			return class.Template
		}
		return nil
	}
	return describe.Names{
		Template: template,
		Intent:   func(seq uint64) *pb.Decision { return l.State().Intents.Get(seq).GetDecision() },
		Pod: func(id uint64) string {
			if pod := l.State().Pods.Get(id); pod != nil {
				return pod.QualifiedName()
			}
			if pod := l.event.GetPod(); pod != nil && pod.Id == id {
				return template(pod.Template).GetNamespace() + "/" + pod.Name
			}
			return ""
		},
	}
}

// Walk applies every recorded event, decisions included, and never decides anything itself.
func (l *Log) Walk(ctx context.Context, from From, v Visitor) error {
	l.handle = reducer.New()
	return l.eachStint(from, func(s stint) error { return l.walkStint(ctx, s, v) })
}

// eachStint puts each stint's reader where reading it begins.
func (l *Log) eachStint(from From, read func(stint) error) error {
	if from.Seq != 0 && len(l.readers) > 1 {
		return errors.New("each log has its own sequence numbers: name one log")
	}
	for _, s := range l.stints {
		if s.untilMs <= from.TimeMs {
			continue
		}
		if from.TimeMs > s.fromMs {
			s.reader.SeekTime(from.TimeMs)
		} else {
			s.reader.SeekSeq(max(from.Seq, s.fromSeq))
		}
		l.path = cmp.Or(l.Aliases[s.path], s.path)
		if err := read(s); errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// StateAt moves to the state after every event up to and including a time.
func (l *Log) StateAt(ctx context.Context, timeMs int64) error {
	return l.Walk(ctx, From{TimeMs: min(timeMs, math.MaxInt64-2) + 1}, Visitor{Before: func(event *pb.Event) error {
		if event.TimeMs > timeMs {
			return ErrStop
		}
		return nil
	}})
}

func (l *Log) walkStint(ctx context.Context, s stint, v Visitor) error {
	for n := 0; ; n++ {
		if n%1024 == 0 {
			if err := s.report(ctx, v.Progress); err != nil {
				return err
			}
		}
		entry, err := s.reader.Next()
		switch {
		case errors.Is(err, io.EOF), err == nil && s.over(entry):
			return nil
		case err != nil:
			err = l.failed(err, v)
		case entry.Snapshot != nil:
			err = l.restore(Restore{entry.Snapshot, *entry.Segment}, v)
		case entry.Event.Seq < s.fromSeq: // What a standby saw is in the leader's log too.
			err = l.apply(entry.Event, Visitor{})
		default:
			err = l.apply(entry.Event, v)
		}
		if err != nil {
			return err
		}
	}
}

func (s stint) report(ctx context.Context, progress func(done, total int64)) error {
	if reached, total := s.reader.Progress(); progress != nil {
		progress(int64(max(reached-1, 0)), int64(total))
	}
	return ctx.Err()
}

func (l *Log) failed(err error, v Visitor) error {
	err = fmt.Errorf("log %s: %w", l.path, err)
	if _, damaged := errors.AsType[*eventlog.DamageError](err); damaged && v.Damage != nil {
		return v.Damage(err)
	}
	return err
}

func (l *Log) restore(r Restore, v Visitor) error {
	l.noteBuild(r.Snapshot.Epoch)
	if err := call(v.BeforeRestore, r); err != nil {
		return err
	}
	err := l.reduce(r.Snapshot.Seq, func() error {
		restored, err := reducer.Restore(r.Snapshot)
		if err == nil {
			l.handle = restored
		}
		return err
	})
	if err != nil {
		return err
	}
	return call(v.AfterRestore, r)
}

func (l *Log) apply(event *pb.Event, v Visitor) error {
	l.event = event
	l.noteBuild(event.GetEpoch())
	if err := call(v.Before, event); err != nil {
		return err
	}
	if err := l.reduce(event.Seq, func() error { return reducer.Apply(l.handle, event) }); err != nil {
		return err
	}
	return call(v.After, event)
}

// reduce turns a panic into an error: a log from another build may hold what no reducer expects.
func (l *Log) reduce(seq uint64, step func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the reducer failed at event %d: %v", seq, fault)
		}
		if err != nil {
			err = fmt.Errorf("log %s: %w", l.path, err)
		}
	}()
	return step()
}

func call[T any](visit func(T) error, value T) error {
	if visit == nil {
		return nil
	}
	return visit(value)
}
