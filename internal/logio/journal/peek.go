package journal

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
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
// It does not decode the rest of a snapshot, so the epoch may lack its versions: see Parting.
func EpochOf(raw eventlog.Entry) (*pb.Epoch, error) {
	if kindEpoch.Of(raw) {
		entry, err := Decode(raw)
		return entry.Event.GetEpoch(), err
	}
	if Resumes(raw) {
		for data := range snapshotField(raw.Data, "epoch") {
			epoch := &pb.Epoch{}
			return epoch, proto.Unmarshal(data, epoch)
		}
	}
	return nil, nil
}

// PodsIn counts the pods of a snapshot without decoding it.
func PodsIn(snapshot eventlog.Entry) (pods int) {
	for range snapshotField(snapshot.Data, "pods") {
		pods++
	}
	return pods
}

// snapshotField gives each message of one field. It stops where the snapshot is malformed, which Decode reports.
func snapshotField(data []byte, name protoreflect.Name) iter.Seq[[]byte] {
	wanted := (&pb.Snapshot{}).ProtoReflect().Descriptor().Fields().ByName(name).Number()
	return func(yield func([]byte) bool) {
		for rest := data; len(rest) > 0; {
			number, wireType, n := protowire.ConsumeField(rest)
			if n < 0 {
				return
			}
			if number == wanted && wireType == protowire.BytesType {
				value, _ := protowire.ConsumeBytes(rest[protowire.SizeTag(number):])
				if !yield(value) {
					return
				}
			}
			rest = rest[n:]
		}
	}
}
