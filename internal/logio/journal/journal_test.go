package journal

import (
	"errors"
	"io"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/eventlog"
	pb "github.com/karp-sh/karp/proto"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startLog(t testing.TB, dir string, options eventlog.Options, snapshot *pb.Snapshot) *Writer {
	t.Helper()
	w, err := OpenWriter(dir, options, func(Entry) error { return nil })
	must(t, err)
	must(t, w.StartSegment(snapshot))
	return w
}

func TestEventsComeBackAsWritten(t *testing.T) {
	dir, c := t.TempDir(), newChurn(t, 50)
	snapshot, events := c.snapshot(), c.next(3000)
	w := startLog(t, dir, eventlog.Options{}, snapshot)
	must(t, w.Append(events[:10]))
	must(t, w.Append(events[10:]))
	must(t, w.Close())

	r, err := OpenReader(dir)
	must(t, err)
	defer r.Close()
	if entry, err := r.Next(); err != nil || !proto.Equal(entry.Snapshot, snapshot) {
		t.Fatalf("the snapshot differs: %v", err)
	}
	for _, want := range events {
		if entry, err := r.Next(); err != nil || !proto.Equal(entry.Event, want) {
			t.Fatalf("read %v, %v; want %v", entry.Event, err, want)
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) {
		t.Fatalf("at the end: %v", err)
	}
}

func TestUnknownKindsAreRefusedAndSetAside(t *testing.T) {
	field := func(number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	for name, data := range map[string][]byte{"event": field(999, nil), "decision": field(12, field(999, nil))} {
		dir := t.TempDir()
		w := startLog(t, dir, eventlog.Options{}, &pb.Snapshot{})
		must(t, w.Writer.Append([]eventlog.Record{{Seq: 1, TimeMs: 7, Data: data}}))
		must(t, w.Close())

		r, err := OpenReader(dir)
		must(t, err)
		_, err = r.Next()
		must(t, err)
		if _, err := r.Next(); !errors.Is(err, errUnknownKind) || !strings.Contains(err.Error(), "0000000001.seg, sequence 1") {
			t.Errorf("an unknown %s gave %v", name, err)
		}
		must(t, r.Close())

		w, err = OpenWriter(dir, eventlog.Options{}, func(Entry) error { return nil })
		must(t, err)
		if whole, setAside := w.Recovered(); whole || !errors.Is(setAside, errUnknownKind) || w.Blank().Seq != 1 {
			t.Errorf("an unknown %s: recovered whole %v up to %d, set aside %v", name, whole, w.Blank().Seq, setAside)
		}
		must(t, w.Close())
	}
}
