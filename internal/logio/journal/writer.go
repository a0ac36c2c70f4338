// Package journal puts events and snapshots into an eventlog and takes them out again.
package journal

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	pb "github.com/karp-sh/karp/proto"
)

// Writer appends events. Append and StartSegment belong to one goroutine; the methods of
// eventlog.Writer (SegmentDue, Pin, Capture, Size, Last, Recovered, Close) may be called from any.
type Writer struct {
	*eventlog.Writer
	buf     []byte
	records []eventlog.Record
}

// OpenWriter locks a log folder and passes its newest snapshot, then the events after it, to
// recoverEntry; for a new log it passes nothing. If Recovered then reports that the log is not whole,
// drop what was recovered and restore Blank instead. Either way, call StartSegment before Append.
func OpenWriter(dir string, options eventlog.Options, recoverEntry func(Entry) error) (*Writer, error) {
	w, err := eventlog.OpenWriter(dir, options, func(raw eventlog.Entry) error {
		entry, err := Decode(raw)
		if err != nil {
			return err
		}
		return recoverEntry(entry)
	})
	if err != nil {
		return nil, err
	}
	return &Writer{Writer: w}, nil
}

// Blank returns an empty state that carries on the log's sequence numbers and time.
func (w *Writer) Blank() *pb.Snapshot {
	seq, timeMs := w.Last()
	return &pb.Snapshot{Seq: seq, TimeMs: timeMs}
}

// StartSegment begins a segment. It is also how writing resumes after an error: a snapshot that is
// past the last committed event declares the gap.
func (w *Writer) StartSegment(snapshot *pb.Snapshot) error {
	data, err := proto.Marshal(snapshot)
	if err != nil {
		return fmt.Errorf("encoding the snapshot at sequence %d: %w", snapshot.Seq, err)
	}
	return w.Writer.StartSegment(eventlog.Record{Seq: snapshot.Seq, TimeMs: snapshot.TimeMs, Data: data})
}

// Append commits events, whose Seq and TimeMs are set, as one. It does not change them.
func (w *Writer) Append(events []*pb.Event) error {
	w.buf, w.records = w.buf[:0], w.records[:0]
	var bare pb.Event
	for _, event := range events {
		if event.Kind == nil {
			return fmt.Errorf("event %d has no kind", event.Seq)
		}
		bare.Kind = event.Kind
		buf, err := proto.MarshalOptions{}.MarshalAppend(w.buf, &bare)
		if err != nil {
			return fmt.Errorf("encoding event %d: %w", event.Seq, err)
		}
		w.records = append(w.records, eventlog.Record{Seq: event.Seq, TimeMs: event.TimeMs, Data: buf[len(w.buf):]})
		w.buf = buf
	}
	return w.Writer.Append(w.records)
}

// Parting changes a snapshot into the one that a log ends with. The first release hides the newest
// segment if its epoch names a later reducer, and reads no other, so this one leaves the epoch's
// versions to the snapshot's own. Decode puts them back.
func Parting(snapshot *pb.Snapshot) *pb.Snapshot {
	snapshot.Epoch = proto.CloneOf(snapshot.Epoch)
	snapshot.Epoch.Versions = nil
	return snapshot
}
