package eventlog

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"pgregory.net/rapid"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// recordAt derives a record from its sequence number, so that any reader can check it.
func recordAt(seq uint64) Record {
	sum := sha256.Sum256(fmt.Append(nil, seq))
	return Record{Seq: seq, TimeMs: int64(seq) * 1000, Data: fmt.Appendf(nil, "record %d %x", seq, sum[:seq%33])}
}

func openTestWriter(t failer, dir string, options Options) *Writer {
	t.Helper()
	w, err := OpenWriter(dir, options, func(Entry) error { return nil })
	must(t, err)
	return w
}

func startSegment(t failer, w *Writer) {
	t.Helper()
	seq, _ := w.Last()
	must(t, w.StartSegment(recordAt(seq)))
}

func appendRecords(w *Writer, n int) error {
	last, _ := w.Last()
	records := make([]Record, n)
	for i := range records {
		records[i] = recordAt(last + 1 + uint64(i))
	}
	return w.Append(records)
}

// writeLog makes a log with the given number of records in each segment.
func writeLog(t testing.TB, counts ...int) string {
	t.Helper()
	dir := t.TempDir()
	w := openTestWriter(t, dir, Options{})
	for _, n := range counts {
		startSegment(t, w)
		must(t, appendRecords(w, n-n/10))
		must(t, appendRecords(w, n/10))
	}
	must(t, w.Close())
	return dir
}

func segmentPath(dir string, number uint64) string { return fileName{number, segmentSuffix}.in(dir) }

type contents struct {
	seqs   []uint64
	joins  []Join
	damage []*DamageError
}

// readAll fails the test if any entry is not the one that was written.
func readAll(t failer, r *Reader) (c contents) {
	t.Helper()
	for {
		entry, err := r.Next()
		if damage, ok := errors.AsType[*DamageError](err); ok {
			c.damage = append(c.damage, damage)
			continue
		}
		if errors.Is(err, io.EOF) {
			return c
		}
		must(t, err)
		if want := recordAt(entry.Seq); entry.TimeMs != want.TimeMs || !bytes.Equal(entry.Data, want.Data) {
			t.Fatalf("read %+v, want %+v", entry.Record, want)
		}
		if entry.Segment != nil {
			c.joins = append(c.joins, entry.Segment.Join)
		} else {
			c.seqs = append(c.seqs, entry.Seq)
		}
	}
}

func readLog(t failer, path string) contents {
	t.Helper()
	r, err := OpenReader(path)
	must(t, err)
	defer r.Close()
	return readAll(t, r)
}

func (c contents) requireWhole(t failer, last uint64) {
	t.Helper()
	if len(c.damage) > 0 || uint64(len(c.seqs)) != last || last > 0 && c.seqs[last-1] != last {
		t.Fatalf("read %d records with damage %v, want all %d", len(c.seqs), c.damage, last)
	}
}

func (c contents) requireJoins(t failer, want ...Join) {
	t.Helper()
	if !slices.Equal(c.joins, want) {
		t.Fatalf("joins are %v with damage %v, want %v", c.joins, c.damage, want)
	}
}

func captureTo(t failer, w *Writer, path string, fromMs, toMs int64) string {
	t.Helper()
	var out bytes.Buffer
	must(t, w.Capture(&out, fromMs, toMs))
	must(t, os.WriteFile(path, out.Bytes(), 0o600))
	return path
}

func TestAnyHistoryReadsBackWhole(t *testing.T) {
	root, run := t.TempDir(), 0
	rapid.Check(t, func(t *rapid.T) {
		run++
		dir := filepath.Join(root, fmt.Sprint(run))
		options := Options{NoSync: rapid.IntRange(0, 3).Draw(t, "sync") > 0}
		w := openTestWriter(t, dir, options)
		startSegment(t, w)
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 9), 0, 12).Draw(t, "steps") {
			switch step {
			case 0:
				must(t, w.Close())
				w = openTestWriter(t, dir, options)
				startSegment(t, w)
			case 1:
				startSegment(t, w)
			case 2:
				last, _ := w.Last()
				readLog(t, captureTo(t, w, dir+".capture", 0, 0)).requireWhole(t, last)
			default:
				must(t, appendRecords(w, rapid.SampledFrom([]int{0, 1, 2, 30, 700, 3000}).Draw(t, "records")))
			}
		}
		last, _ := w.Last()
		must(t, w.Close())
		readLog(t, dir).requireWhole(t, last)
	})
}

func TestSegmentsAreOrdinaryBoltFiles(t *testing.T) {
	db, err := bolt.Open(segmentPath(writeLog(t, 5000), 1), 0o600, &bolt.Options{ReadOnly: true})
	must(t, err)
	defer db.Close()
	must(t, db.View(func(tx *bolt.Tx) error { return <-tx.Check() }))
}

func TestManyFramesAndALargeSnapshot(t *testing.T) {
	dir := t.TempDir()
	w := openTestWriter(t, dir, Options{NoSync: true})
	snapshot := bytes.Repeat([]byte("0123456789"), 8<<20) // Enough chunks for branch pages.
	must(t, w.StartSegment(Record{Data: snapshot}))
	must(t, w.Close())
	var got []byte
	w, err := OpenWriter(dir, Options{}, func(e Entry) error { got = e.Data; return nil })
	must(t, err)
	must(t, w.Close())
	if !bytes.Equal(got, snapshot) {
		t.Fatalf("recovered %d bytes that differ from the %d written", len(got), len(snapshot))
	}
}

func TestWriterRefusesMisuse(t *testing.T) {
	dir := t.TempDir()
	w := openTestWriter(t, dir, Options{})
	if err := appendRecords(w, 1); !errors.Is(err, errNoSegment) {
		t.Errorf("append before a segment: %v", err)
	}
	startSegment(t, w)
	must(t, appendRecords(w, 5))
	for name, err := range map[string]error{
		"a skipped number": w.Append([]Record{recordAt(6), recordAt(8)}),
		"a huge record":    w.Append([]Record{{Seq: 6, Data: make([]byte, maxRecordBytes+1)}}),
		"an old snapshot":  w.StartSegment(recordAt(4)),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if _, err := OpenWriter(dir, Options{}, nil); !errors.Is(err, ErrLocked) {
		t.Errorf("second writer: %v", err)
	}
	for _, path := range []string{dir, segmentPath(dir, 1)} {
		if _, err := OpenReader(path); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), "karp capture") {
			t.Errorf("reading %s while it is written: %v", path, err)
		}
	}
	must(t, w.Close())
	readLog(t, dir).requireWhole(t, 5)
}

func TestSeek(t *testing.T) {
	r, err := OpenReader(writeLog(t, 10, 10, 10))
	must(t, err)
	defer r.Close()
	for target, want := range map[uint64]uint64{0: 1, 10: 1, 11: 11, 20: 11, 21: 21, 99: 21} {
		r.SeekSeq(target)
		bySeq := readAll(t, r)
		r.SeekTime(recordAt(target).TimeMs)
		if byTime := readAll(t, r); bySeq.seqs[0] != want || byTime.seqs[0] != want || bySeq.joins[0] != JoinFirst {
			t.Errorf("seeking %d began at %d by number and %d by time, want %d", target, bySeq.seqs[0], byTime.seqs[0], want)
		}
	}
}

func TestDeclaredGapIsNotDamage(t *testing.T) {
	dir := writeLog(t, 10)
	w := openTestWriter(t, dir, Options{})
	must(t, w.StartSegment(recordAt(25)))
	must(t, appendRecords(w, 5))
	must(t, w.Close())
	readLog(t, dir).requireJoins(t, JoinFirst, JoinGap)
}

func TestRetentionBySize(t *testing.T) {
	dir, limit := t.TempDir(), int64(1<<20)
	w := openTestWriter(t, dir, Options{NoSync: true, MaxBytes: limit})
	for range 300 {
		if w.SegmentDue() {
			startSegment(t, w)
		}
		must(t, appendRecords(w, 500))
		if w.Size() > limit*5/4 {
			t.Fatalf("the log holds %d bytes", w.Size())
		}
	}
	must(t, w.Close())
	if c := readLog(t, dir); len(c.damage) > 0 || c.seqs[0] == 1 || c.seqs[len(c.seqs)-1] != 150_000 || w.Size() < limit/2 {
		t.Fatalf("kept %d bytes from record %d on, with damage %v", w.Size(), c.seqs[0], c.damage)
	}
}

func TestPinsOutliveAgeAndRestartsWithinTheirCap(t *testing.T) {
	dir, options := t.TempDir(), Options{NoSync: true, MaxAge: 150 * time.Second}
	grow := func(w *Writer, segments int) {
		for range segments {
			startSegment(t, w)
			must(t, appendRecords(w, 100))
		}
	}
	w := openTestWriter(t, dir, options)
	grow(w, 2)
	must(t, w.Pin(150_000, 250_000)) // The second segment, and the third, which has yet to start.
	grow(w, 2)
	must(t, w.Close())
	w = openTestWriter(t, dir, options)
	grow(w, 4)
	capture := captureTo(t, w, filepath.Join(t.TempDir(), "capture"), 0, 0)
	must(t, w.Close())
	for _, path := range []string{dir, capture} {
		c := readLog(t, path)
		c.requireJoins(t, JoinFirst, JoinContinuous, JoinExpired, JoinContinuous, JoinContinuous)
		if c.seqs[0] != 101 || c.seqs[200] != 501 {
			t.Fatalf("kept records from %d and from %d", c.seqs[0], c.seqs[200])
		}
	}
	options.maxPinnedBytes = w.kept[1].bytes
	w = openTestWriter(t, dir, options)
	grow(w, 1)
	must(t, w.Close())
	if first := readLog(t, dir).seqs[0]; first != 201 {
		t.Fatalf("with room for one pin, the log begins at %d", first)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// The writer works from inside the capture's output, which would deadlock if a slow output held it up.
func TestCaptureWhileTheWriterAppendsRotatesAndDeletes(t *testing.T) {
	w := openTestWriter(t, t.TempDir(), Options{MaxAge: time.Second})
	defer w.Close()
	startSegment(t, w)
	must(t, appendRecords(w, 40_000))
	var out bytes.Buffer
	writes := 0
	must(t, w.Capture(writerFunc(func(p []byte) (int, error) {
		must(t, appendRecords(w, 900))
		if writes++; writes > 1 {
			startSegment(t, w)
			must(t, appendRecords(w, 900))
			startSegment(t, w)
		}
		return out.Write(p)
	}), 0, 0))
	path := filepath.Join(t.TempDir(), "capture")
	must(t, os.WriteFile(path, out.Bytes(), 0o600))
	readLog(t, path).requireWhole(t, 41_800)
}

func TestCaptureOfASpan(t *testing.T) {
	w := openTestWriter(t, writeLog(t, 10, 10, 10), Options{})
	defer w.Close()
	if c := readLog(t, captureTo(t, w, filepath.Join(t.TempDir(), "capture"), 12_000, 15_000)); len(c.seqs) != 10 || c.seqs[0] != 11 {
		t.Fatalf("captured %v", c.seqs)
	}
}

// These files are never to be written again: every later build must read them.
func TestFormat1StaysReadable(t *testing.T) {
	for _, path := range []string{"testdata/format1", "testdata/format1.capture"} {
		c := readLog(t, path)
		c.requireJoins(t, JoinFirst, JoinContinuous, JoinGap)
		if len(c.damage) > 0 || len(c.seqs) != 1430 || c.seqs[1429] != 1435 {
			t.Errorf("%s: read %d records with damage %v", path, len(c.seqs), c.damage)
		}
	}
}
