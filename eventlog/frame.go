package eventlog

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A frame is a kind, a codec, a payload and a link.
type frameKind byte

const (
	frameHeader   frameKind = 'H'
	frameSnapshot frameKind = 'S'
	frameBatch    frameKind = 'B'
)

const (
	codecPlain = 0
	codecZstd  = 1
	// Below this size zstd's own header eats what it saves.
	minCompressedBytes = 256
	maxFrameBytes      = maxRecordBytes + 1<<20
)

// A link hashes a frame together with the link before it: it is both checksum and chain.
type link [16]byte

func (l link) next(body []byte) link {
	h := sha256.New()
	h.Write(l[:])
	h.Write(body)
	return link(h.Sum(make([]byte, 0, sha256.Size)))
}

// The constructors fail only on bad options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxFrameBytes))
		return d
	})
)

// seal makes the frame that follows the link, and moves the link on.
func (l *link) seal(kind frameKind, payload []byte) []byte {
	frame := append(make([]byte, 0, 2+len(payload)+len(l)), byte(kind), codecPlain)
	if len(payload) < minCompressedBytes {
		frame = append(frame, payload...)
	} else {
		frame[1] = codecZstd
		frame = compressor().EncodeAll(payload, frame)
	}
	*l = l.next(frame)
	return append(frame, l[:]...)
}

// open checks that a frame follows the link, moves the link on and returns the payload.
func (l *link) open(kind frameKind, frame []byte) ([]byte, error) {
	if err := l.check(kind, frame); err != nil {
		return nil, err
	}
	return expand(frame)
}

func (l *link) check(kind frameKind, frame []byte) error {
	end := len(frame) - len(l)
	if end < 2 || l.next(frame[:end]) != link(frame[end:]) {
		return errors.New("a checksum does not match")
	}
	*l = link(frame[end:])
	if frameKind(frame[0]) != kind {
		return fmt.Errorf("found a frame of kind %q in place of %q", frame[0], byte(kind))
	}
	return nil
}

// expand returns the payload of a frame that has been checked.
func expand(frame []byte) ([]byte, error) {
	switch stored := frame[2 : len(frame)-len(link{})]; frame[1] {
	case codecPlain:
		return stored, nil
	case codecZstd:
		return decompressor().DecodeAll(stored, nil)
	}
	return nil, fmt.Errorf("codec %d is unknown", frame[1])
}

// statedSize returns the size of a checked frame's payload, if it is compressed and says so.
func statedSize(frame []byte) (uint64, bool) {
	var h zstd.Header
	ok := frame[1] == codecZstd && h.Decode(frame[2:]) == nil && h.HasFCS
	return h.FrameContentSize, ok
}

// header is the payload of a segment's first frame.
type header struct {
	Format        uint32
	Number        uint64
	Seq           uint64
	TimeMs        int64
	SnapshotBytes uint64
	// The segment before, and its last committed record and link. Number zero means none.
	PreviousNumber uint64
	PreviousSeq    uint64
	PreviousLink   link
	// Gap declares that the snapshot does not follow from the segment before.
	Gap bool
}

func (h header) encode() []byte {
	payload, _ := binary.Append(nil, binary.BigEndian, h) // It fails only for types of no fixed size.
	return payload
}

// decodeHeader gives the header of a newer format too, with ErrNewer: every format begins with these fields.
func decodeHeader(payload []byte) (h header, err error) {
	_, err = binary.Decode(payload, binary.BigEndian, &h)
	if len(payload) >= 4 && binary.BigEndian.Uint32(payload) > Format {
		return h, fmt.Errorf("it has log format %d and this build reads up to %d: %w", binary.BigEndian.Uint32(payload), Format, ErrNewer)
	}
	if err != nil || h.SnapshotBytes > maxSnapshotBytes {
		return header{}, errors.New("its header is malformed")
	}
	return h, nil
}

// position is a record's place in the log.
type position struct {
	seq    uint64
	timeMs int64
}

// A batch's payload is its first sequence number, then its records as appendRecord writes them.
func batchPayload(firstSeq uint64, records []byte) []byte {
	return append(binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64+len(records)), firstSeq), records...)
}

func appendRecord(buf []byte, after position, r Record) []byte {
	buf = binary.AppendVarint(buf, r.TimeMs-after.timeMs)
	return append(binary.AppendUvarint(buf, uint64(len(r.Data))), r.Data...)
}

func cutRecord(buf []byte, after position) (r Record, rest []byte, err error) {
	elapsed, n := binary.Varint(buf)
	size, m := binary.Uvarint(buf[max(n, 0):])
	if n <= 0 || m <= 0 || size > uint64(len(buf)-n-m) {
		return Record{}, nil, errors.New("a batch is malformed")
	}
	buf = buf[n+m:]
	return Record{Seq: after.seq + 1, TimeMs: after.timeMs + elapsed, Data: buf[:size:size]}, buf[size:], nil
}
