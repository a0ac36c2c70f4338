package eventlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	defaultSegmentBytes = 8 << 20
	hourMs              = 3_600_000
)

// Options tune a Writer. The zero value keeps everything and syncs every commit.
type Options struct {
	// MaxBytes and MaxAge bound what is kept. They are applied when a segment starts, and never
	// to the newest one. Zero means no bound.
	MaxBytes int64
	MaxAge   time.Duration
	// NoSync is for simulations: nothing is synced, and records may stay in memory until Close.
	NoSync bool

	// Only tests set the rest.
	// maxPinnedBytes is the part of MaxBytes that pinned segments may take. Zero means a quarter.
	maxPinnedBytes int64
	// segmentBytes is how much is appended before a new segment is due. Zero means 8 MiB or the
	// size of the snapshot, whichever is more, but at most an eighth of MaxBytes.
	segmentBytes int64
}

// Writer appends to a log folder, which it holds locked. Its methods may be called concurrently.
type Writer struct {
	dir     string
	options Options
	lock    *flock.Flock

	mu   sync.Mutex
	kept []keptSegment
	// live is the last of kept. It is nil before the first segment starts and after a failure.
	live       *liveSegment
	nextNumber uint64
	// The last committed record and link, while live is nil.
	last     position
	lastLink link
	// setAside explains the segments that opening could not use. lostState holds until a segment starts.
	setAside      error
	lostState     bool
	pinnedUntilMs int64
	closed        bool
}

var errNoSegment = errors.New("no segment is open: one must be started first")

// OpenWriter locks a folder, making it if need be, and passes the entries of its newest segment to
// recoverEntry. If that segment is damaged, or recoverEntry refuses it, it is set aside and
// Recovered says so. One that it refuses with ErrNewer stays where it is. Nothing can be appended until StartSegment is called. A folder that holds
// other files and no log is refused.
func OpenWriter(dir string, options Options, recoverEntry func(Entry) error) (*Writer, error) {
	w := &Writer{dir: dir, options: options, lock: flock.New(filepath.Join(dir, lockName)), nextNumber: 1}
	if err := w.open(recoverEntry); err != nil {
		_ = w.lock.Close()
		return nil, fmt.Errorf("log %s: %w", dir, err)
	}
	return w, nil
}

func (w *Writer) open(recoverEntry func(Entry) error) error {
	if err := checkFolder(w.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(w.dir, 0o750); err != nil {
		return err
	}
	locked, err := w.lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return ErrLocked
	}
	if err := w.takeStock(); err != nil {
		return err
	}
	return w.recoverNewest(recoverEntry)
}

// StartSegment ends the current segment and begins one with a snapshot of everything up to and
// including snapshot.Seq. A Seq past the last committed record declares those in between lost.
// This is also how writing resumes after a failure.
func (w *Writer) StartSegment(snapshot Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.end()
	switch {
	case w.closed:
		return os.ErrClosed
	case snapshot.Seq < last.seq:
		return fmt.Errorf("a snapshot at sequence %d cannot follow record %d", snapshot.Seq, last.seq)
	case len(snapshot.Data) > maxSnapshotBytes:
		return fmt.Errorf("a snapshot of %d bytes is over the limit of %d", len(snapshot.Data), maxSnapshotBytes)
	}
	if err := w.seal(); err != nil {
		return err
	}
	w.retain(snapshot.TimeMs) // First too, since the new segment may need the room.
	if err := w.create(snapshot); err != nil {
		return fmt.Errorf("starting a segment in %s: %w", w.dir, err)
	}
	w.retain(snapshot.TimeMs)
	return nil
}

func (w *Writer) create(snapshot Record) error {
	h := header{
		Format: Format, Number: w.nextNumber, Seq: snapshot.Seq, TimeMs: snapshot.TimeMs, SnapshotBytes: uint64(len(snapshot.Data)),
		PreviousSeq: w.last.seq, PreviousLink: w.lastLink, Gap: w.lostState || snapshot.Seq > w.last.seq,
	}
	if w.lostState {
		h.PreviousSeq = 0 // w.last may be from the segment that was set aside.
	}
	if len(w.kept) > 0 {
		h.PreviousNumber = w.newest().name.number
	}
	unborn, name := fileName{h.Number, unbornSuffix}.in(w.dir), fileName{h.Number, segmentSuffix}
	if w.pinnedUntilMs != 0 && snapshot.TimeMs <= w.pinnedUntilMs {
		name.suffix = pinnedSuffix
	}
	_ = os.Remove(unborn)
	live, err := createSegment(unborn, h, snapshot.Data, w.options.NoSync)
	if err == nil {
		if err = os.Rename(unborn, name.in(w.dir)); err != nil {
			_ = live.db.Close()
		}
	}
	if err != nil {
		_ = os.Remove(unborn)
		return err
	}
	w.kept = append(w.kept, keptSegment{name: name, startMs: snapshot.TimeMs, bytes: live.fileBytes})
	w.live, w.lostState = live, false
	w.nextNumber++
	if !w.options.NoSync {
		if err := syncFolder(w.dir); err != nil {
			w.abandon()
			return err
		}
	}
	return nil
}

// Append commits records as one: when it returns nil, they all survive a crash. After a failure
// to write, it refuses everything until StartSegment succeeds. It keeps none of the records' bytes.
func (w *Writer) Append(records []Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.live == nil {
		return errNoSegment
	}
	for i, r := range records {
		if want := w.live.last.seq + 1 + uint64(i); r.Seq != want {
			return fmt.Errorf("got record %d in place of %d", r.Seq, want)
		}
		if len(r.Data) > maxRecordBytes {
			return fmt.Errorf("record %d has %d bytes, over the limit of %d", r.Seq, len(r.Data), maxRecordBytes)
		}
	}
	for _, r := range records {
		w.live.add(r)
	}
	if w.options.NoSync && len(w.live.ready) == 0 {
		return nil
	}
	return w.commit()
}

func (w *Writer) commit() error {
	if err := w.live.commit(); err != nil {
		w.abandon()
		return fmt.Errorf("writing %s after sequence %d: %w", w.newest().name.in(w.dir), w.last.seq, err)
	}
	w.newest().bytes = w.live.fileBytes
	return nil
}

// abandon leaves the live segment as it is: after a failed sync, nothing more can be trusted to it.
func (w *Writer) abandon() {
	_ = w.live.db.Close()
	w.last, w.lastLink, w.live = w.live.committed, w.live.link, nil
}

func (w *Writer) seal() error {
	if w.live == nil {
		return nil
	}
	if w.options.NoSync {
		w.live.settle()
	}
	if err := w.commit(); err != nil {
		return err
	}
	live := w.live
	w.last, w.lastLink, w.live = live.committed, live.link, nil
	return live.close(w.newest().name.in(w.dir))
}

func (w *Writer) newest() *keptSegment { return &w.kept[len(w.kept)-1] }

func (w *Writer) end() position {
	if w.live != nil {
		return w.live.last
	}
	return w.last
}

// Last returns the sequence number and time of the last record or snapshot in the log.
func (w *Writer) Last() (seq uint64, timeMs int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.end()
	return last.seq, last.timeMs
}

// SegmentDue reports whether it is time to call StartSegment: the segment is large or old, or none is open.
func (w *Writer) SegmentDue() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.live == nil || w.live.due(w.newest().startMs, w.options)
}

// Close ends the segment and unlocks the folder.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	return errors.Join(w.seal(), w.lock.Close())
}
