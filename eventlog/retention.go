package eventlog

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
)

type keptSegment struct {
	name    fileName
	startMs int64
	bytes   int64
}

func (k keptSegment) pinned() bool { return k.name.suffix == pinnedSuffix }

// Pin exempts the segments that cover a span of time, which may reach into the future, from
// retention. Once pinned segments outgrow a quarter of MaxBytes, the oldest lose that protection.
func (w *Writer) Pin(fromMs, toMs int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pinnedUntilMs = max(w.pinnedUntilMs, toMs)
	for i, k := range w.kept {
		if k.pinned() || !w.covers(i, fromMs, toMs) {
			continue
		}
		// The name carries the pin, so that it outlives the process and needs no room on the disk.
		name := fileName{k.name.number, pinnedSuffix}
		if err := os.Rename(k.name.in(w.dir), name.in(w.dir)); err != nil {
			return err
		}
		w.kept[i].name = name
	}
	return nil
}

func (w *Writer) covers(i int, fromMs, toMs int64) bool {
	return w.kept[i].startMs <= toMs && w.endMs(i) >= fromMs
}

// endMs is a time that no record of the i-th segment is after.
func (w *Writer) endMs(i int) int64 {
	if i+1 < len(w.kept) {
		return w.kept[i+1].startMs
	}
	return math.MaxInt64
}

// Size returns the bytes in the log's segments, without those set aside.
func (w *Writer) Size() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	total, _ := w.sizes()
	return total
}

func (w *Writer) sizes() (total, pinned int64) {
	for _, k := range w.kept {
		total += k.bytes
		if k.pinned() {
			pinned += k.bytes
		}
	}
	return total, pinned
}

// retain deletes from the oldest on, so a hole can only come to lie just after a pinned segment.
func (w *Writer) retain(nowMs int64) {
	maxBytes := cmp.Or(w.options.MaxBytes, math.MaxInt64)
	maxPinned := cmp.Or(w.options.maxPinnedBytes, maxBytes/4)
	total, pinned := w.sizes()
	for i := 0; i < len(w.kept)-1; {
		k := w.kept[i]
		if k.pinned() && pinned <= maxPinned {
			i++
			continue
		}
		if old := w.options.MaxAge > 0 && nowMs-w.endMs(i) > w.options.MaxAge.Milliseconds(); !old && total <= maxBytes {
			return
		}
		if err := os.Remove(k.name.in(w.dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return // It is tried again with the next segment, and Size shows the excess.
		}
		total -= k.bytes
		if k.pinned() {
			pinned -= k.bytes
		}
		w.kept = slices.Delete(w.kept, i, i+1)
	}
}
