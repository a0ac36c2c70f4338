package eventlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/eventlog/internal/pages"
)

func readFile(t failer, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func editFile(t failer, path string, edit func([]byte) []byte) {
	t.Helper()
	must(t, os.WriteFile(path, edit(readFile(t, path)), 0o600))
}

func (c contents) requireDamage(t failer, words ...string) {
	t.Helper()
	if len(c.damage) != 1 {
		t.Fatalf("got damage %v, want one error", c.damage)
	}
	for _, word := range words {
		if !strings.Contains(c.damage[0].Error(), word) {
			t.Fatalf("%q does not say %q", c.damage[0], word)
		}
	}
}

// harm changes one byte or cuts the data. Half the changes go to the starts of pages, where the pointers are.
func harm(random *rand.Rand, whole []byte) []byte {
	data, at := slices.Clone(whole), random.IntN(len(whole))
	switch random.IntN(5) {
	case 0:
		return data[:at]
	case 1, 2:
		at = min(at/pages.Size*pages.Size+random.IntN(160), len(data)-1)
	}
	data[at] ^= 1 << random.IntN(8)
	return data
}

func TestHarmToASegmentIsReportedOrHarmless(t *testing.T) {
	const last = 6040
	random, reported := rand.New(rand.NewPCG(1, 2)), 0
	// Damage to the last segment is the hard case: no later header vouches for its end.
	for number, dir := range map[uint64]string{2: writeLog(t, 20, 6000, 20), 3: writeLog(t, 20, 20, 6000)} {
		path := segmentPath(dir, number)
		whole := readFile(t, path)
		for range 400 {
			must(t, os.WriteFile(path, harm(random, whole), 0o600))
			c := readLog(t, dir)
			if len(c.damage) == 0 {
				c.requireWhole(t, last)
				continue
			}
			reported++
			c.requireDamage(t, filepath.Base(path), "after sequence")
			if !slices.Contains(c.seqs, c.damage[0].Seq) || !slices.Contains(c.seqs, 20) || number == 2 && !slices.Contains(c.seqs, last) {
				t.Fatalf("after %q, a whole segment was not read", c.damage[0])
			}
		}
	}
	if reported < 300 {
		t.Fatalf("only %d of 800 changes were reported", reported)
	}
}

func smallCapture(t testing.TB) []byte {
	t.Helper()
	w := openTestWriter(t, writeLog(t, 12, 3), Options{})
	defer w.Close()
	var out bytes.Buffer
	must(t, w.Capture(&out, 0, 0))
	return out.Bytes()
}

func TestEveryCutOrFlipOfACaptureIsReportedOrHarmless(t *testing.T) {
	whole, path := smallCapture(t), filepath.Join(t.TempDir(), "capture")
	for at := 1; at < len(whole); at++ {
		must(t, os.WriteFile(path, whole[:at], 0o600))
		readLog(t, path).requireDamage(t, "cut short")
		for bit := 0; bit < 8 && at >= len(captureMagic); bit++ {
			flipped := slices.Clone(whole)
			flipped[at] ^= 1 << bit
			must(t, os.WriteFile(path, flipped, 0o600))
			if c := readLog(t, path); len(c.damage) == 0 {
				c.requireWhole(t, 15)
			}
		}
	}
}

func TestBranchThatPointsToItself(t *testing.T) {
	dir := writeLog(t, 20_000)
	editFile(t, segmentPath(dir, 1), func(data []byte) []byte {
		for offset := 0; offset < len(data); offset += pages.Size {
			page := data[offset:]
			if binary.LittleEndian.Uint64(page) == uint64(offset/pages.Size) && binary.LittleEndian.Uint16(page[8:]) == 1 {
				copy(page[24:32], page[:8])
			}
		}
		return data
	})
	readLog(t, dir).requireDamage(t, "0000000001.seg", "circle")
}

func TestDecompressedSizeIsCapped(t *testing.T) {
	var writing, reading link
	if _, err := reading.open(frameBatch, writing.seal(frameBatch, make([]byte, maxFrameBytes+1))); err == nil {
		t.Fatal("an oversized frame was decompressed")
	}
}

func TestMissingSegment(t *testing.T) {
	dir := writeLog(t, 10, 10, 10)
	must(t, os.Remove(segmentPath(dir, 2)))
	c := readLog(t, dir)
	c.requireDamage(t, "0000000002.seg", "after sequence 10", "missing", "resumes after sequence 20")
	c.requireJoins(t, JoinFirst, JoinDamaged)
}

func TestSegmentFromElsewhereBreaksTheChain(t *testing.T) {
	for count, word := range map[int]string{5: "ends early", 10: "hash chain"} {
		dir, other := writeLog(t, 10, 10), t.TempDir()
		w := openTestWriter(t, other, Options{})
		startSegment(t, w)
		must(t, appendRecords(w, count))
		must(t, w.Close())
		must(t, os.Rename(segmentPath(other, 1), segmentPath(dir, 1)))
		readLog(t, dir).requireDamage(t, word)
	}
}

func TestWhatIsNotALogIsNamed(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "empty"), nil, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "text"), bytes.Repeat([]byte("text\n"), 5000), 0o600))
	for name, want := range map[string]string{"absent": "does not exist", ".": "no log segments", "empty": "is empty", "text": "not a karp log"} {
		if _, err := OpenReader(filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestWriterSetsAsideWhatItCannotRead(t *testing.T) {
	refusal := errors.New("not for this build")
	for want, spoil := range map[string]func(path string){
		"cut short":          func(path string) { editFile(t, path, func(data []byte) []byte { return data[:len(data)-1] }) },
		"is empty":           func(path string) { must(t, os.Truncate(path, 0)) },
		"not for this build": func(string) {},
	} {
		dir := writeLog(t, 10, 10)
		spoil(segmentPath(dir, 2))
		spoiled := readFile(t, segmentPath(dir, 2))
		w, err := OpenWriter(dir, Options{}, func(Entry) error { return refusal })
		must(t, err)
		if whole, setAside := w.Recovered(); whole || setAside == nil || !strings.Contains(setAside.Error(), want) {
			t.Fatalf("%s: recovered whole %v, set aside %v", want, whole, setAside)
		}
		startSegment(t, w)
		must(t, appendRecords(w, 1))
		must(t, w.Close())
		readLog(t, dir).requireJoins(t, JoinFirst, JoinGap)

		w = openTestWriter(t, dir, Options{MaxBytes: 1})
		startSegment(t, w)
		must(t, w.Close())
		if !bytes.Equal(readFile(t, fileName{2, setAsideSuffix}.in(dir)), spoiled) {
			t.Fatalf("%s: the segment that was set aside has changed", want)
		}
	}
}

func TestASegmentOfANewerFormatStaysWhereItIsFound(t *testing.T) {
	dir := writeLog(t, 10, 10)
	path := segmentPath(dir, 2)
	must(t, os.Remove(path))
	newer, err := createSegment(path, header{Format: Format + 1, Number: 2, Seq: 10}, nil, true)
	must(t, err)
	must(t, newer.close(path))

	w, err := OpenWriter(dir, Options{}, func(Entry) error { return nil })
	must(t, err)
	if whole, why := w.Recovered(); whole || !errors.Is(why, ErrNewer) {
		t.Fatalf("recovered whole %v: %v", whole, why)
	}
	if seq, _ := w.Last(); seq < newerFormatRecords {
		t.Errorf("sequence numbers go on from %d, which the newer segment may have used", seq)
	}
	startSegment(t, w)
	var capture bytes.Buffer
	must(t, errors.Join(w.Capture(&capture, 0, 0), w.Close()))
	if sealed, err := Sealed(dir, 0); err != nil || len(sealed) != 3 || !bytes.Contains(capture.Bytes(), []byte(filepath.Base(path))) {
		t.Errorf("the archive finds %v (%v), or the capture lacks the segment", sealed, err)
	}
}

// FuzzReader allows any error, but no panic, no endless reading and no record that was not written.
func FuzzReader(f *testing.F) {
	f.Add(smallCapture(f))
	f.Add(readFile(f, segmentPath(writeLog(f, 12), 1)))
	path := filepath.Join(f.TempDir(), "log")
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.WriteFile(path, data, 0o600))
		if r, err := OpenReader(path); err == nil {
			defer r.Close()
			readAll(t, r)
			r.SeekSeq(13)
			readAll(t, r)
		}
	})
}

type frameList [][]byte

func (l *frameList) Close() error { return nil }

func (l *frameList) nextFrame() (frame []byte, err error) {
	if len(*l) == 0 {
		return nil, io.EOF
	}
	frame, *l = (*l)[0], (*l)[1:]
	return frame, nil
}

// FuzzPayloads gives its input valid checksums, which FuzzReader would never get past.
func FuzzPayloads(f *testing.F) {
	f.Add(header{Format: Format, SnapshotBytes: 1}.encode(), []byte("s"), batchPayload(1, appendRecord(nil, position{}, recordAt(1))))
	f.Fuzz(func(t *testing.T, head, snapshot, batch []byte) {
		var l link
		frames := frameList{l.seal(frameHeader, head), l.seal(frameSnapshot, snapshot), l.seal(frameBatch, batch)}
		r := &Reader{segments: []storedSegment{{open: func() (frameSource, error) { return &frames, nil }}}}
		var last uint64
		for entry, err := r.Next(); err == nil; entry, err = r.Next() {
			if entry.Segment == nil && entry.Seq != last+1 {
				t.Fatalf("record %d follows %d", entry.Seq, last)
			}
			last = entry.Seq
		}
	})
}
