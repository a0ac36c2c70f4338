package journal

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/eventlog"
	pb "github.com/karp-sh/karp/proto"
)

// QuietMs is how long a running karp may log nothing, so that the log's last state still holds.
const QuietMs = 5 * 60_000

// Kind is one kind of event, which a record can be told to be without decoding it.
type Kind protowire.Number

// The kinds that are looked for in raw records.
var (
	kindEpoch    = kindNamed("epoch")
	KindTemplate = kindNamed("template")
)

func kindNamed(name protoreflect.Name) Kind {
	return Kind((&pb.Event{}).ProtoReflect().Descriptor().Fields().ByName(name).Number())
}

// Of reports whether an entry is an event of this kind. Append stores no other field before it.
func (k Kind) Of(raw eventlog.Entry) bool {
	number, _, _ := protowire.ConsumeTag(raw.Data)
	return raw.Segment == nil && Kind(number) == k
}

// Resumes reports whether an entry is a snapshot that does not follow from what was read before it.
func Resumes(raw eventlog.Entry) bool {
	return raw.Segment != nil && raw.Segment.Join != eventlog.JoinContinuous
}

// EpochOf returns the epoch that an event begins or that reading resumes in, and nil for any other entry.
func EpochOf(raw eventlog.Entry) (*pb.Epoch, error) {
	if !kindEpoch.Of(raw) && !Resumes(raw) {
		return nil, nil
	}
	entry, err := Decode(raw)
	if entry.Snapshot != nil {
		return entry.Snapshot.Epoch, err
	}
	return entry.Event.GetEpoch(), err
}
