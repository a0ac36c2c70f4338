package eventlog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Recovered reports how opening went. With whole, what was passed to recoverEntry, if anything, is
// the end of the log. Otherwise the caller must discard it and start from a blank snapshot at
// Last. setAside, if not nil, says which segments could not be used and why.
func (w *Writer) Recovered() (whole bool, setAside error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.lostState, w.setAside
}

// takeStock lists the segments and sets aside those whose header is damaged.
func (w *Writer) takeStock() error {
	names, err := listFolder(w.dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if name.suffix == unbornSuffix { // It never held a record.
			_ = os.Remove(name.in(w.dir))
			continue
		}
		w.nextNumber = name.number + 1
		if !name.readable() {
			continue
		}
		info, err := os.Stat(name.in(w.dir))
		if err != nil {
			return err
		}
		h, err := segmentAt(name.in(w.dir), false).header()
		if w.lostState = err != nil && !errors.Is(err, ErrNewer); w.lostState {
			if err := w.putAside(name, &DamageError{Segment: name.String(), Err: err}); err != nil {
				return err
			}
			continue
		}
		w.kept = append(w.kept, keptSegment{name: name, startMs: h.TimeMs, bytes: info.Size()})
	}
	return nil
}

// recoverNewest finds the end of the log, going back a segment each time that one proves damaged.
func (w *Writer) recoverNewest(recoverEntry func(Entry) error) error {
	for len(w.kept) > 0 {
		if w.lostState {
			recoverEntry = func(Entry) error { return nil }
		}
		name := w.newest().name
		cause := w.readThrough(name, recoverEntry)
		if cause == nil {
			return nil
		}
		if errors.Is(cause, ErrNewer) {
			w.keepNewer(name, cause)
			return nil
		}
		if err := w.putAside(name, cause); err != nil {
			return err
		}
		w.kept, w.lostState = w.kept[:len(w.kept)-1], true
	}
	return nil
}

// newerFormatRecords is more than a segment ever holds.
const newerFormatRecords = 1 << 32

// keepNewer leaves the newest segment where a capture and the archive find it, and has the next declare a gap.
func (w *Writer) keepNewer(name fileName, cause error) {
	if h, err := segmentAt(name.in(w.dir), false).header(); errors.Is(err, ErrNewer) {
		// Its records cannot be counted, and their sequence numbers must not be used again.
		w.last = position{h.Seq + newerFormatRecords, h.TimeMs}
	}
	w.lostState = true
	w.unusable(fmt.Errorf("%w (it is kept)", cause))
}

func (w *Writer) unusable(cause error) {
	if w.setAside != nil {
		cause = fmt.Errorf("%w; %w", w.setAside, cause)
	}
	w.setAside = cause
}

// readThrough reads on after a refusal, so that the segment's sequence numbers are not used again.
func (w *Writer) readThrough(name fileName, recoverEntry func(Entry) error) (refusal error) {
	r := &Reader{segments: []storedSegment{segmentAt(name.in(w.dir), false)}}
	defer r.Close()
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			w.lastLink = r.ended.link
			return refusal
		}
		if err != nil {
			return err
		}
		if entry.Seq >= w.last.seq {
			w.last = position{entry.Seq, entry.TimeMs}
		}
		if refusal != nil {
			continue
		}
		if err := recoverEntry(entry); err != nil {
			refusal = fmt.Errorf("segment %s, sequence %d: %w", name, entry.Seq, err)
		}
	}
}

func (w *Writer) putAside(name fileName, cause error) error {
	if errors.Is(cause, fs.ErrPermission) { // The fault is not the segment's.
		return cause
	}
	aside := fileName{name.number, setAsideSuffix}
	if _, err := os.Lstat(aside.in(w.dir)); err == nil {
		return fmt.Errorf("%w; it cannot be set aside, because %s exists", cause, aside)
	}
	w.unusable(fmt.Errorf("%w (set aside as %s)", cause, aside))
	return os.Rename(name.in(w.dir), aside.in(w.dir))
}
