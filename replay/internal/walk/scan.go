package walk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
)

// Raw is an event that has not been decoded. Looking at one costs a small part of what decoding
// and applying it would. It is valid until the next.
type Raw struct {
	eventlog.Record
	// Kind is the name of the event's field in the schema, such as "pod" or, for a decision, that
	// of the decision's, such as "create_claim".
	Kind protoreflect.Name
	// body is that field's value.
	body []byte
}

// Mentions reports whether the bytes occur anywhere in the event. That may be by chance.
func (r *Raw) Mentions(needle []byte) bool { return bytes.Contains(r.Data, needle) }

// Decode gives the whole event.
func (r *Raw) Decode() (*pb.Event, error) {
	entry, err := journal.Decode(eventlog.Entry{Record: r.Record})
	return entry.Event, err
}

// PodHead is what tells whether a pod's event is of interest.
type PodHead struct {
	ID, Template uint64
	Name, Node   []byte
	Phase        pb.PodPhase
	Stopping     bool
}

// Pod reads an event of the kind "pod" or, for its ID alone, "pod_removed".
func (r *Raw) Pod() (head PodHead) {
	const id, name, template, phase, node, deadline = 1, 3, 5, 6, 7, 9 // The numbers of pb.Pod's fields.
	if r.Kind == "pod_removed" {
		head.ID, _ = protowire.ConsumeVarint(r.body)
		return head
	}
	for rest := r.body; len(rest) > 0; {
		var number protowire.Number
		var value []byte
		switch number, value, rest = cutField(rest); number {
		case id:
			head.ID, _ = protowire.ConsumeVarint(value)
		case name:
			head.Name = value
		case template:
			head.Template, _ = protowire.ConsumeFixed64(value)
		case phase:
			n, _ := protowire.ConsumeVarint(value)
			head.Phase = pb.PodPhase(int32(n))
		case node:
			head.Node = value
		case deadline:
			head.Stopping = true
		}
	}
	return head
}

// Claim reads the name from an event of the kind "claim", and whether the claim has been deleted.
func (r *Raw) Claim() (name []byte, deleted bool) {
	const nameField, deletedField = 1, 4 // The numbers of pb.Claim's fields.
	for rest := r.body; len(rest) > 0; {
		var number protowire.Number
		var value []byte
		switch number, value, rest = cutField(rest); number {
		case nameField:
			name = value
		case deletedField:
			deleted = true
		}
	}
	return name, deleted
}

// cutField gives the number zero, and no rest, for a field that is malformed.
func cutField(data []byte) (number protowire.Number, value, rest []byte) {
	number, wireType, n := protowire.ConsumeTag(data)
	if n < 0 {
		return 0, nil, nil
	}
	data = data[n:]
	if wireType == protowire.BytesType {
		value, n = protowire.ConsumeBytes(data)
	} else if n = protowire.ConsumeFieldValue(number, wireType, data); n >= 0 {
		value = data[:n]
	}
	if n < 0 {
		return 0, nil, nil
	}
	return number, value, data[n:]
}

// kindTable names the members of a message's oneof by their numbers.
type kindTable []protoreflect.Name

func kindsOf(message protoreflect.ProtoMessage) (table kindTable) {
	fields := message.ProtoReflect().Descriptor().Oneofs().ByName("kind").Fields()
	for i := range fields.Len() {
		number := int(fields.Get(i).Number())
		table = append(table, make(kindTable, max(0, number+1-len(table)))...)
		table[number] = fields.Get(i).Name()
	}
	return table
}

func (t kindTable) find(message []byte) (protoreflect.Name, []byte) {
	for len(message) > 0 {
		number, value, rest := cutField(message)
		if message = rest; int(number) < len(t) && t[number] != "" {
			return t[number], value
		}
	}
	return "", nil
}

// Scanner says what to do in a scan. Its Damage and Progress are a Visitor's.
type Scanner struct {
	// Snapshot gets the first snapshot, and each later one that does not follow from the events before it.
	Snapshot func(*pb.Snapshot) error
	Event    func(*Raw) error
	Damage   func(error) error
	Progress func(done, total int64)
}

// Scan goes through the same history as Walk, up to and including a time, and builds no state.
func (l *Log) Scan(ctx context.Context, from From, untilMs int64, v Scanner) error {
	return l.eachStint(from, func(s stint) error {
		if s.fromMs > untilMs {
			return ErrStop
		}
		s.untilMs = min(s.untilMs-1, untilMs)
		return l.scanStint(ctx, s, v)
	})
}

func (l *Log) scanStint(ctx context.Context, s stint, v Scanner) error {
	events, decisions := kindsOf(&pb.Event{}), kindsOf(&pb.Decision{})
	s.reader.SkipSnapshots = true
	defer func() { s.reader.SkipSnapshots = false }()
	var raw Raw
	for n := 0; ; n++ {
		if n%16384 == 0 {
			if err := s.report(ctx, v.Progress); err != nil {
				return err
			}
		}
		entry, err := s.reader.Reader.Next()
		switch {
		case errors.Is(err, io.EOF), err == nil && entry.TimeMs > s.untilMs:
			return nil
		case err != nil:
			err = l.failed(err, Visitor{Damage: v.Damage})
		case entry.Segment == nil:
			raw.Record = entry.Record
			if raw.Kind, raw.body = events.find(entry.Data); raw.Kind == "decision" {
				raw.Kind, raw.body = decisions.find(raw.body)
			}
			if raw.Kind == "" {
				_, err = raw.Decode()
				return fmt.Errorf("log %s: sequence %d: %w", l.path, entry.Seq, err)
			}
			if raw.Kind == "epoch" {
				event, _ := raw.Decode() // Whoever needs it meets the same error.
				l.noteBuild(event.GetEpoch())
			}
			err = v.Event(&raw)
		case entry.Segment.Join != eventlog.JoinContinuous:
			var decoded journal.Entry
			if decoded, err = journal.Decode(entry); err == nil {
				l.noteBuild(decoded.Snapshot.Epoch)
				err = v.Snapshot(decoded.Snapshot)
			}
		}
		if err != nil {
			return err
		}
	}
}

// Replica returns the log that the walk is in if there are several, and otherwise "".
func (l *Log) Replica() string {
	if len(l.readers) == 1 {
		return ""
	}
	return l.path
}
