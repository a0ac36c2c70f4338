package eventlog

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
)

// A capture is the magic and then items, each a tag, a length and that many bytes.
const captureMagic = "karp capture 1\n"

const (
	itemSegment = 'N' // A segment's file name. Its frames follow.
	itemFrame   = 'F'
	itemDamage  = 'D' // The rest of the segment could not be read.
	itemEnd     = 'E'
)

// captureStepBytes is how much is read from a segment while appends wait.
const captureStepBytes = 256 << 10

// Capture writes the segments that cover a span of time as one file, which OpenReader opens. A
// toMs of zero means no end. It includes every record committed before the call, and holds up
// appends only for short reads, however slow out is.
func (w *Writer) Capture(out io.Writer, fromMs, toMs int64) error {
	files, err := w.openSpan(fromMs, cmp.Or(toMs, math.MaxInt64))
	defer func() {
		for _, f := range files {
			_ = f.frames.Close()
		}
	}()
	if err != nil {
		return err
	}
	buf := []byte(captureMagic)
	for _, f := range files {
		buf = appendItem(buf, itemSegment, []byte(f.name.String()))
		for done := false; !done; buf = buf[:0] {
			buf, done = w.captureStep(buf, f.frames)
			if _, err := out.Write(buf); err != nil {
				return err
			}
		}
	}
	_, err = out.Write(appendItem(buf, itemEnd, nil))
	return err
}

type openSegment struct {
	name   fileName
	frames *boltFrames
}

// openSpan opens all the files at once, so that retention cannot take them from a slow capture.
func (w *Writer) openSpan(fromMs, toMs int64) (files []openSegment, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.live != nil {
		// Only NoSync leaves anything to commit. What is on disk is worth having even if this fails.
		_ = w.commit()
	}
	for i, k := range w.kept {
		if !w.covers(i, fromMs, toMs) {
			continue
		}
		file, err := os.Open(k.name.in(w.dir))
		if errors.Is(err, os.ErrNotExist) {
			continue // The capture's reader reports the hole.
		}
		if err != nil {
			return files, err
		}
		files = append(files, openSegment{k.name, &boltFrames{File: file}})
	}
	if len(files) == 0 {
		return nil, errors.New("the log holds nothing from that time")
	}
	return files, nil
}

// captureStep copies some settled frames or, since the next commit may replace it, the whole tail.
func (w *Writer) captureStep(buf []byte, frames *boltFrames) (_ []byte, done bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := frames.refresh()
	for err == nil {
		if len(buf) >= captureStepBytes && frames.next <= frames.settled.Sequence {
			return buf, false
		}
		var frame []byte
		if frame, err = frames.nextFrame(); err == nil {
			buf = appendItem(buf, itemFrame, frame)
		}
	}
	if !errors.Is(err, io.EOF) {
		buf = appendItem(buf, itemDamage, []byte(err.Error()))
	}
	return buf, true
}

func appendItem(buf []byte, tag byte, data []byte) []byte {
	return append(binary.AppendUvarint(append(buf, tag), uint64(len(data))), data...)
}

// isCapture also accepts a file that was cut within the magic.
func isCapture(file io.ReaderAt) bool {
	start := make([]byte, len(captureMagic))
	n, _ := file.ReadAt(start, 0)
	return n > 0 && strings.HasPrefix(captureMagic, string(start[:n]))
}

var errCaptureCut = errors.New("the capture is cut short")

// captureFrames reads a capture's items from an offset on.
type captureFrames struct {
	file         io.ReaderAt
	offset, size int64
}

// item moves past the next item and returns where its bytes are.
func (c *captureFrames) item() (tag byte, data *io.SectionReader, err error) {
	var head [1 + binary.MaxVarintLen64]byte
	n, err := c.file.ReadAt(head[:], c.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, nil, err
	}
	length, width := binary.Uvarint(head[1:max(n, 1)])
	start := c.offset + 1 + int64(width)
	switch {
	case width < 0 || length > maxFrameBytes:
		return 0, nil, fmt.Errorf("the capture is damaged at byte %d", c.offset)
	case width == 0 || start+int64(length) > c.size:
		return 0, nil, errCaptureCut
	}
	c.offset = start + int64(length)
	return head[0], io.NewSectionReader(c.file, start, int64(length)), nil
}

func (c *captureFrames) nextFrame() ([]byte, error) {
	at := c.offset
	tag, section, err := c.item()
	if err != nil {
		return nil, err
	}
	data := make([]byte, section.Size())
	if _, err := io.ReadFull(section, data); err != nil {
		return nil, err
	}
	_, named := parseFileName(string(data[:min(len(data), maxNameBytes)]))
	switch {
	case tag == itemFrame:
		return data, nil
	case tag == itemSegment && named, tag == itemEnd && len(data) == 0 && c.offset == c.size:
		return nil, io.EOF
	case tag == itemDamage:
		return nil, fmt.Errorf("it was damaged when it was captured: %.200q", data)
	}
	return nil, fmt.Errorf("the capture is damaged at byte %d", at)
}

func (c *captureFrames) Close() error { return nil }

const maxNameBytes = 64

// indexCapture finds the segments. It stops at damage, which reading the last of them reports.
func indexCapture(file io.ReaderAt, size int64) []storedSegment {
	var segments []storedSegment
	items := captureFrames{file, int64(len(captureMagic)), size}
	for {
		tag, section, err := items.item()
		if err == nil && tag != itemSegment && len(segments) > 0 && section.Size() > 0 {
			continue
		}
		var name fileName
		named := false
		if err == nil && tag == itemSegment {
			text, _ := io.ReadAll(io.LimitReader(section, maxNameBytes))
			name, named = parseFileName(string(text))
		}
		if !named && len(segments) > 0 {
			return segments
		}
		if !named {
			cause := cmp.Or(err, errors.New("the capture is damaged at its start"))
			return []storedSegment{{name: "(first)", open: func() (frameSource, error) { return nil, cause }}}
		}
		start := items
		segments = append(segments, storedSegment{name.String(), name.suffix == pinnedSuffix, func() (frameSource, error) {
			frames := start
			return &frames, nil
		}})
	}
}
