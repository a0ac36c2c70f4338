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
// Last. setAside, if not nil, says which segments were set aside and why.
func (w *Writer) Recovered() (whole bool, setAside error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.lostState, w.setAside
}

// takeStock lists the segments and sets aside those whose header this build cannot read.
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
		if w.lostState = err != nil; w.lostState {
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
		if err := w.putAside(name, cause); err != nil {
			return err
		}
		w.kept, w.lostState = w.kept[:len(w.kept)-1], true
	}
	return nil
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
	cause = fmt.Errorf("%w (set aside as %s)", cause, aside)
	if w.setAside != nil {
		cause = fmt.Errorf("%w; %w", w.setAside, cause)
	}
	w.setAside = cause
	return os.Rename(name.in(w.dir), aside.in(w.dir))
}
