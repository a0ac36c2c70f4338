package eventlog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/karp-sh/karp/eventlog/internal/pages"
)

// Reader reads a log from its oldest segment on, or from where a seek put it.
type Reader struct {
	// SkipSnapshots leaves out the Data of each snapshot whose Join is JoinContinuous. It is still checked.
	SkipSnapshots bool

	segments []storedSegment
	capture  *os.File // Nil unless the log is a capture.
	// next is the index of the segment that will be entered next.
	next    int
	current *scanner
	// ended is the segment before next, if it was read to its end.
	ended   *scanner
	damaged bool
	lastSeq uint64
}

type storedSegment struct {
	name   string
	pinned bool
	open   func() (frameSource, error)
}

func segmentAt(path string, pinned bool) storedSegment {
	return storedSegment{filepath.Base(path), pinned, func() (frameSource, error) { return openBoltFrames(path) }}
}

// OpenReader opens a log folder, one segment or a capture. It changes nothing on disk.
func OpenReader(path string) (*Reader, error) {
	r := &Reader{}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fs.ErrNotExist
	case err != nil:
	case info.IsDir():
		err = r.openFolder(path)
	case info.Mode().IsRegular():
		err = r.openFile(path, info.Size())
	default:
		err = errors.New("not a regular file or a folder: save it to a file first")
	}
	if err != nil {
		_ = r.Close()
		return nil, fmt.Errorf("log %s: %w", path, err)
	}
	return r, nil
}

func (r *Reader) openFolder(dir string) error {
	names, err := listFolder(dir)
	if err != nil {
		return err
	}
	var last string
	for _, name := range names {
		if name.readable() {
			last = name.in(dir)
			r.segments = append(r.segments, segmentAt(last, name.suffix == pinnedSuffix))
		}
	}
	if last == "" {
		return errors.New("the folder holds no log segments")
	}
	return refuseLive(last)
}

func refuseLive(path string) error {
	if beingWritten(path) {
		return fmt.Errorf("segment %s is %w: take a copy with `karp capture` and read that", filepath.Base(path), ErrLocked)
	}
	return nil
}

func (r *Reader) openFile(path string, size int64) (err error) {
	if size == 0 {
		return errEmptyFile
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	if isCapture(file) {
		r.capture = file
		r.segments = indexCapture(file, size)
		return nil
	}
	defer file.Close()
	if _, err := pages.Open(file, size); err != nil {
		return errors.New("not a karp log: neither a segment nor a capture")
	}
	r.segments = []storedSegment{segmentAt(path, false)}
	return refuseLive(path)
}

// Next returns the next entry, or io.EOF. Each segment gives its snapshot and then its records.
// Any other error is a *DamageError, after which Next goes on with the next segment that is whole.
func (r *Reader) Next() (Entry, error) {
	if r.current != nil {
		record, err := r.current.record()
		if err == nil {
			r.lastSeq = record.Seq
			return Entry{Record: record}, nil
		}
		r.ended = r.current
		r.leave()
		if !errors.Is(err, io.EOF) {
			return Entry{}, r.damage(r.segments[r.next-1].name, err)
		}
	}
	if r.next == len(r.segments) {
		return Entry{}, io.EOF
	}
	return r.enter()
}

func (r *Reader) enter() (Entry, error) {
	segment := r.segments[r.next]
	s, err := scan(segment.open)
	if err != nil {
		r.next++
		return Entry{}, r.damage(segment.name, err)
	}
	r.current = s
	join, err := r.join(s.header)
	if err != nil {
		r.leave() // The segment itself may be whole, so the next call enters it again.
		return Entry{}, err
	}
	r.next++
	snapshot, err := s.snapshot(r.SkipSnapshots && join == JoinContinuous)
	if err != nil {
		r.leave()
		return Entry{}, r.damage(segment.name, err)
	}
	r.damaged, r.lastSeq = false, snapshot.Seq
	return Entry{Record: snapshot, Segment: &Segment{Name: segment.name, Join: join}}, nil
}

// join checks a header against the end of the segment before it.
func (r *Reader) join(h header) (Join, error) {
	if r.damaged {
		return JoinDamaged, nil
	}
	if r.ended == nil {
		return JoinFirst, nil
	}
	before, end := r.segments[r.next-1], r.ended
	switch {
	case h.PreviousNumber > end.header.Number && h.Seq >= end.at.seq && before.pinned:
		return JoinExpired, nil
	case h.PreviousNumber > end.header.Number:
		missing := fileName{h.PreviousNumber, segmentSuffix}.String()
		return 0, r.damage(missing, fmt.Errorf("it is missing; the log resumes after sequence %d", h.Seq))
	case h.PreviousNumber == end.header.Number && h.PreviousSeq > end.at.seq:
		return 0, r.damage(before.name, fmt.Errorf("it ends early: the next segment says that it reached sequence %d", h.PreviousSeq))
	case h.Gap && h.Seq >= end.at.seq:
		return JoinGap, nil
	case h.PreviousLink != end.link || h.Seq != end.at.seq:
		return 0, r.damage(r.segments[r.next].name, fmt.Errorf("the hash chain is broken: it does not follow %s", before.name))
	}
	return JoinContinuous, nil
}

func (r *Reader) damage(segment string, err error) error {
	r.damaged = true
	return &DamageError{Segment: segment, Seq: r.lastSeq, Err: err}
}

func (r *Reader) leave() {
	if r.current != nil {
		_ = r.current.frames.Close() // It was only read.
		r.current = nil
	}
}

// SeekSeq moves to the last snapshot from before a record or, if there is none, to the first.
func (r *Reader) SeekSeq(seq uint64) {
	r.seek(func(h header) bool { return h.Seq < seq })
}

// SeekTime moves to the last snapshot from before a time or, if there is none, to the first.
func (r *Reader) SeekTime(timeMs int64) {
	r.seek(func(h header) bool { return h.TimeMs < timeMs })
}

func (r *Reader) seek(early func(header) bool) {
	r.leave()
	r.ended, r.damaged, r.lastSeq = nil, false, 0
	for r.next = len(r.segments) - 1; r.next > 0; r.next-- {
		// A damaged segment is passed over here, and reported when Next comes to it.
		if h, err := r.segments[r.next].header(); err == nil && early(h) {
			return
		}
	}
}

func (s storedSegment) header() (header, error) {
	scanner, err := scan(s.open)
	switch {
	case errors.Is(err, ErrNewer):
		return scanner.header, err
	case err != nil:
		return header{}, err
	}
	return scanner.header, scanner.frames.Close()
}

// Progress returns how many segments the reader has entered or passed over, and how many there are.
func (r *Reader) Progress() (reached, total int) {
	return r.next, len(r.segments)
}

// Close releases the reader's files.
func (r *Reader) Close() error {
	r.leave()
	if r.capture != nil {
		return r.capture.Close()
	}
	return nil
}
