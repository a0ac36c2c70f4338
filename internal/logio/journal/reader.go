package journal

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	pb "github.com/karp-sh/karp/proto"
)

// Entry is an event or, at the start of a segment, a snapshot.
type Entry struct {
	Event *pb.Event
	// Snapshot and Segment are set together.
	Snapshot *pb.Snapshot
	Segment  *eventlog.Segment
}

// Reader reads events. SeekSeq, SeekTime, Progress and Close are those of eventlog.Reader.
type Reader struct {
	*eventlog.Reader
	segment string
}

// OpenReader opens a log folder, one segment or a capture.
func OpenReader(path string) (*Reader, error) {
	r, err := eventlog.OpenReader(path)
	if err != nil {
		return nil, err
	}
	return &Reader{Reader: r}, nil
}

// Next returns the next entry, or io.EOF. Reading can go on after a *eventlog.DamageError, and
// after no other error.
func (r *Reader) Next() (Entry, error) {
	raw, err := r.Reader.Next()
	if err != nil {
		return Entry{}, err
	}
	if raw.Segment != nil {
		r.segment = raw.Segment.Name
	}
	entry, err := Decode(raw)
	if err != nil {
		return Entry{}, fmt.Errorf("segment %s, sequence %d: %w", r.segment, raw.Seq, err)
	}
	return entry, nil
}

// Skipping an event would give a state that never was, so one of an unknown kind is an error.
var errUnknownKind = fmt.Errorf("the event is of a kind that this build does not know: %w", eventlog.ErrNewer)

// Decode turns a record into an event, or a segment's first into a snapshot.
func Decode(raw eventlog.Entry) (Entry, error) {
	if raw.Segment != nil {
		snapshot := &pb.Snapshot{}
		if err := proto.Unmarshal(raw.Data, snapshot); err != nil {
			return Entry{}, fmt.Errorf("not a karp snapshot: %w", err)
		}
		snapshot.Seq, snapshot.TimeMs = raw.Seq, raw.TimeMs
		if epoch := snapshot.Epoch; epoch != nil && epoch.Versions == nil {
			epoch.Versions = snapshot.Versions // See Parting.
		}
		return Entry{Snapshot: snapshot, Segment: raw.Segment}, nil
	}
	event := &pb.Event{}
	if err := proto.Unmarshal(raw.Data, event); err != nil {
		return Entry{}, fmt.Errorf("not a karp event: %w", err)
	}
	if !known(event) {
		return Entry{}, errUnknownKind
	}
	event.Seq, event.TimeMs = raw.Seq, raw.TimeMs
	return Entry{Event: event}, nil
}

func known(event *pb.Event) bool {
	switch kind := event.Kind.(type) {
	case *pb.Event_Decision:
		return kind.Decision.GetKind() != nil
	case *pb.Event_Proposal:
		return kind.Proposal.GetKind() != nil
	default:
		return kind != nil
	}
}
