// Package redact copies a log with everything that names its cluster replaced, in a way that changes
// no decision. It fails closed: a field that has no rule stops it.
package redact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
	"github.com/karp-sh/karp/replay/internal/walk"
)

// Copy writes a redacted capture of a log, and returns how many events it holds and how many names were
// replaced. It reads the log twice, since the aliases must sort as the originals do.
func Copy(ctx context.Context, log *walk.Log, out io.Writer, progress func(done, total int64)) (events, replaced int, err error) {
	half := func(which int64) func(done, total int64) {
		if progress == nil {
			return nil
		}
		return func(done, total int64) { progress(which*total+done, 2*total) }
	}
	a := newAliases()
	note := func(m proto.Message) error { return a.rewrite(proto.Clone(m).ProtoReflect()) }
	err = log.Walk(ctx, walk.From{}, walk.Visitor{
		Before:        func(event *pb.Event) error { return note(event) },
		BeforeRestore: func(r walk.Restore) error { return note(r.Snapshot) },
		Progress:      half(0),
	})
	if err != nil {
		return 0, 0, err
	}
	a.settle()

	dir, err := os.MkdirTemp("", "karp-redact-")
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	writer, err := journal.OpenWriter(dir, eventlog.Options{NoSync: true}, nil)
	if err != nil {
		return 0, 0, err
	}
	c := &copier{aliases: a, log: log, writer: writer}
	if err = log.Walk(ctx, walk.From{}, walk.Visitor{Before: c.event, BeforeRestore: c.snapshot, Progress: half(1)}); err == nil {
		err = writer.Capture(out, 0, 0)
	}
	return c.events, a.replaced(), errors.Join(err, writer.Close())
}

type copier struct {
	aliases *aliases
	log     *walk.Log
	writer  *journal.Writer
	// state follows the copy, for its checkpoints.
	state  reducer.State
	events int
}

func (c *copier) snapshot(r walk.Restore) (err error) {
	snapshot := proto.CloneOf(r.Snapshot)
	if err := c.aliases.rewrite(snapshot.ProtoReflect()); err != nil {
		return err
	}
	if c.state, err = reducer.Restore(snapshot); err != nil {
		return fmt.Errorf("the redacted %w", err)
	}
	return c.writer.StartSegment(snapshot)
}

func (c *copier) event(original *pb.Event) error {
	event := proto.CloneOf(original)
	if err := c.aliases.rewrite(event.ProtoReflect()); err != nil {
		return err
	}
	// A checkpoint that did not hold is left blank, so that the copy diverges where the original does.
	if recorded := original.GetCheckpoint(); recorded != nil && bytes.Equal(recorded.StateHash, reducer.Hash(c.log.Handle())) {
		event.GetCheckpoint().StateHash = reducer.Hash(c.state)
	}
	if err := reducer.Apply(c.state, event); err != nil {
		return fmt.Errorf("the redacted %w", err)
	}
	c.events++
	return c.writer.Append([]*pb.Event{event})
}
