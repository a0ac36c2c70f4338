package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/karp-sh/karp/eventlog"
	"github.com/karp-sh/karp/internal/cli"
	"github.com/karp-sh/karp/internal/logio/journal"
	pb "github.com/karp-sh/karp/proto"
)

func run(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	root := newRoot(program)
	root.SetOut(&out)
	root.SetErr(&errs)
	return cli.Run(t.Context(), root, args), out.String(), errs.String()
}

// openLog returns a folder and its writer, which is still running.
func openLog(t *testing.T, events ...*pb.Event) (string, *journal.Writer) {
	t.Helper()
	dir := t.TempDir()
	for i, event := range events {
		event.Seq, event.TimeMs = uint64(i+1), 1_772_334_000_000
	}
	w, err := journal.OpenWriter(dir, eventlog.Options{NoSync: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	if err := errors.Join(w.StartSegment(&pb.Snapshot{}), w.Append(events)); err != nil {
		t.Fatal(err)
	}
	return dir, w
}

func captureOf(t *testing.T, events ...*pb.Event) []byte {
	t.Helper()
	_, w := openLog(t, events...)
	var capture bytes.Buffer
	if err := w.Capture(&capture, 0, 0); err != nil {
		t.Fatal(err)
	}
	return capture.Bytes()
}

func fileWith(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func namespace(name string) *pb.Event {
	return &pb.Event{Kind: &pb.Event_Namespace{Namespace: &pb.Namespace{Name: name}}}
}

func TestVerifyGivesCountsAndAnExitStatus(t *testing.T) {
	uncalledFor := &pb.Event{Kind: &pb.Event_Decision{Decision: &pb.Decision{Kind: &pb.Decision_Warn{Warn: &pb.Warn{}}}}}
	for want, event := range []*pb.Event{namespace("b"), uncalledFor} {
		path := fileWith(t, captureOf(t, namespace("a"), event))
		status, out, _ := run(t, "verify", path, "-o", "json")
		var got struct{ Events, Decisions, Divergences int }
		if err := json.Unmarshal([]byte(out), &got); err != nil || status != want || got.Events != 2 || got.Decisions != want || got.Divergences != want {
			t.Errorf("status %d, want %d: %v %s", status, want, err, out)
		}
		if _, text, _ := run(t, "verify", path); strings.Contains(text, "The decision at sequence 2") != (want == 1) {
			t.Errorf("got %s", text)
		}
	}
}

func TestEventsAreOneLineEachWhateverTheirNames(t *testing.T) {
	path := fileWith(t, captureOf(t, namespace("a\n\x1b[2J"), namespace("b")))
	for _, format := range []string{"table", "json"} {
		if status, out, _ := run(t, "events", path, "--since", "-1m", "-o", format); status != 0 || strings.Count(out, "\n") != 2 || strings.Contains(out, "\x1b") {
			t.Errorf("status %d: %q", status, out)
		}
	}
}

func TestAnUnusableLogGetsOneLine(t *testing.T) {
	whole := captureOf(t, namespace("a"))
	live, _ := openLog(t)
	for want, path := range map[string]string{
		"does not exist":  filepath.Join(t.TempDir(), "absent"),
		"no log segments": t.TempDir(),
		"is empty":        fileWith(t, nil),
		"not a karp log":  fileWith(t, []byte("kind: Pod\n")),
		"cut short":       fileWith(t, whole[:len(whole)-5]),
		"karp capture":    live,
	} {
		for _, command := range []string{"verify", "summary", "events"} {
			if status, _, errs := run(t, command, path); status != 2 || !strings.Contains(errs, want) || strings.Count(errs, "\n") != 1 {
				t.Errorf("%s gave status %d and %q, want %q", command, status, errs, want)
			}
		}
	}
}
