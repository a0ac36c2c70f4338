package eventlog

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/karp-sh/karp/eventlog/internal/pages"
)

// frameSource gives one segment's frames in order, unchecked, and then io.EOF.
type frameSource interface {
	nextFrame() ([]byte, error)
	io.Closer
}

// boltFrames reads the frames of a segment file.
type boltFrames struct {
	*os.File
	pages         *pages.File
	settled, tail pages.Bucket
	next          uint64
}

var (
	errEmptyFile   = errors.New("the file is empty")
	errCutSnapshot = errors.New("it ends before its snapshot does")
)

func openBoltFrames(path string) (*boltFrames, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	b := &boltFrames{File: file}
	if err := b.refresh(); err != nil {
		_ = file.Close()
		return nil, err
	}
	return b, nil
}

// refresh moves to the file's latest commit.
func (b *boltFrames) refresh() error {
	info, err := b.Stat()
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errEmptyFile
	}
	if b.pages, err = pages.Open(b.File, info.Size()); err != nil {
		return err
	}
	if b.settled, err = b.pages.Bucket(settledBucket); err == nil {
		b.tail, err = b.pages.Bucket(tailBucket)
	}
	if err != nil {
		return cmp.Or(b.pages.Flaw, err)
	}
	return nil
}

func (b *boltFrames) nextFrame() ([]byte, error) {
	bucket, index := b.settled, b.next
	if index >= bucket.Sequence {
		bucket, index = b.tail, index-bucket.Sequence
	}
	frame, found, err := bucket.Get(frameKey(index), maxFrameBytes)
	switch {
	case err != nil:
		return nil, cmp.Or(b.pages.Flaw, err)
	case found != (index < bucket.Sequence):
		return nil, fmt.Errorf("frame %d is missing or out of place", b.next)
	case !found:
		return nil, b.end()
	}
	b.next++
	return frame, nil
}

// end makes sure that a damaged count has not hidden frames.
func (b *boltFrames) end() error {
	_, found, err := b.settled.Get(frameKey(b.settled.Sequence), maxFrameBytes)
	if found {
		err = errors.New("its count of frames is damaged")
	}
	return cmp.Or(b.pages.Flaw, err, io.EOF)
}

// scanner checks and decodes one segment.
type scanner struct {
	frames frameSource
	header header
	link   link
	// at is the last record or snapshot that was read.
	at    position
	batch []byte
}

// scan reads a segment's header. The caller closes the scanner's frames, unless scan fails.
// After ErrNewer the scanner still has the header.
func scan(open func() (frameSource, error)) (*scanner, error) {
	frames, err := open()
	if err != nil {
		return nil, err
	}
	s := &scanner{frames: frames}
	payload, err := s.required(frameHeader)
	if err == nil {
		s.header, err = decodeHeader(payload)
	}
	if err != nil {
		_ = frames.Close()
		return s, err
	}
	s.at = position{s.header.Seq, s.header.TimeMs}
	return s, nil
}

func (s *scanner) payload(kind frameKind) ([]byte, error) {
	frame, err := s.frames.nextFrame()
	if err != nil {
		return nil, err
	}
	return s.link.open(kind, frame)
}

func (s *scanner) required(kind frameKind) ([]byte, error) {
	payload, err := s.payload(kind)
	if errors.Is(err, io.EOF) {
		return nil, errCutSnapshot
	}
	return payload, err
}

// snapshot checks the segment's snapshot and, unless it is to be skipped, returns its data too.
func (s *scanner) snapshot(skip bool) (Record, error) {
	var data []byte
	var size uint64
	for size < s.header.SnapshotBytes {
		frame, err := s.frames.nextFrame()
		if errors.Is(err, io.EOF) {
			err = errCutSnapshot
		}
		if err == nil {
			err = s.link.check(frameSnapshot, frame)
		}
		if err != nil {
			return Record{}, err
		}
		if stated, ok := statedSize(frame); ok && skip {
			size += stated
			continue
		}
		chunk, err := expand(frame)
		if err != nil {
			return Record{}, err
		}
		if size += uint64(len(chunk)); !skip {
			data = append(data, chunk...)
		}
	}
	if size != s.header.SnapshotBytes {
		return Record{}, errors.New("its snapshot is longer than its header says")
	}
	return Record{Seq: s.at.seq, TimeMs: s.at.timeMs, Data: data}, nil
}

// record returns the next record, or io.EOF at the end of the segment.
func (s *scanner) record() (Record, error) {
	if len(s.batch) == 0 {
		payload, err := s.payload(frameBatch)
		if err != nil {
			return Record{}, err
		}
		first, n := binary.Uvarint(payload)
		if n <= 0 || first != s.at.seq+1 {
			return Record{}, fmt.Errorf("the next batch begins at sequence %d", first)
		}
		s.batch = payload[n:]
	}
	r, rest, err := cutRecord(s.batch, s.at)
	if err != nil {
		return Record{}, err
	}
	s.batch, s.at = rest, position{r.Seq, r.TimeMs}
	return r, nil
}
