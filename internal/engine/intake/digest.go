package intake

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/canon"
	pb "github.com/karp-sh/karp/proto"
)

// digest sums up an event that has no sequence number or time yet. A digest never leaves the
// process, so protobuf's own bytes will do, and they cost a tenth of the canonical form.
func (in *Intake) digest(event *pb.Event) uint64 {
	buf, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(in.scratch[:0], event)
	if err != nil {
		buf = canon.Append(in.scratch[:0], event) // It takes text that is not UTF-8.
	}
	in.scratch = buf
	return xxhash.Sum64(buf)
}

// podDigest sums up the fields that a pod's later events carry, but for the template. It is written
// out because reflection would cost more than all the rest of a pod's way through the intake.
func (in *Intake) podDigest(pod *pb.Pod) uint64 {
	buf := binary.AppendVarint(in.scratch[:0], int64(pod.Phase))
	buf = appendString(buf, pod.Node)
	buf = binary.AppendVarint(buf, pod.StartedMs)
	buf = binary.AppendVarint(buf, pod.DeadlineMs)
	if exit := pod.Exit; exit != nil {
		buf = appendString(buf, exit.Container)
		buf = binary.AppendVarint(buf, int64(exit.Code))
		buf = appendString(buf, exit.Reason)
		buf = binary.AppendVarint(buf, int64(exit.Restarts))
	}
	in.scratch = buf
	return xxhash.Sum64(buf)
}

func appendString(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}
