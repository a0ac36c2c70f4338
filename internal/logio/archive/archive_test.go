package archive

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/karp-sh/karp/eventlog"
)

// store is the little of S3 that the package uses, with faults.
type store struct {
	sync.Mutex
	objects map[string][]byte
	puts    int
	// denied refuses everything. unanswered keeps an upload and reports a failure.
	denied, unanswered bool
}

func newStore(t *testing.T) *store {
	s := &store{objects: map[string][]byte{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_S3": server.URL, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	return s
}

func (s *store) change(change func()) {
	s.Lock()
	defer s.Unlock()
	change()
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	refuse := func(status int, code string) {
		http.Error(w, "<Error><Code>"+code+"</Code><Message>no</Message></Error>", status)
	}
	switch key := strings.TrimPrefix(r.URL.Path, "/logs/"); {
	case s.denied:
		refuse(http.StatusForbidden, "AccessDenied")
	case r.Method == http.MethodPut && s.objects[key] != nil && r.Header.Get("If-None-Match") == "*":
		s.puts++
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		s.puts++
		if s.objects[key], _ = io.ReadAll(r.Body); s.unanswered {
			refuse(http.StatusBadRequest, "Lost")
		}
	case r.URL.Query().Has("list-type"):
		fmt.Fprint(w, "<ListBucketResult>")
		for _, key := range slices.Sorted(maps.Keys(s.objects)) {
			if strings.HasPrefix(key, r.URL.Query().Get("prefix")) {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
			}
		}
		fmt.Fprint(w, "</ListBucketResult>")
	default:
		_, _ = w.Write(s.objects[key])
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeLog starts a segment at each of the hours, and leaves the last one open.
func writeLog(t *testing.T, hours ...int64) (string, *eventlog.Writer) {
	t.Helper()
	dir := t.TempDir()
	w, err := eventlog.OpenWriter(dir, eventlog.Options{}, func(eventlog.Entry) error { return nil })
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	for i, hour := range hours {
		ms := hour * time.Hour.Milliseconds()
		must(t, w.StartSegment(eventlog.Record{Seq: uint64(i), TimeMs: ms, Data: []byte("state")}))
		must(t, w.Append([]eventlog.Record{{Seq: uint64(i + 1), TimeMs: ms, Data: fmt.Append(nil, hour)}}))
	}
	return dir, w
}

// rounds returns a function that runs one and says how it went.
func rounds(t *testing.T, address, dir, replica string) func() string {
	t.Helper()
	var report string
	u, err := NewUploader(t.Context(), Config{URL: address, LogDir: dir, Replica: replica, Logger: slog.New(slog.DiscardHandler),
		Report: func(waiting int, err error) { report = fmt.Sprintf("%d waiting, failed %t", waiting, err != nil) }})
	must(t, err)
	return func() string {
		u.Round(t.Context())
		return report
	}
}

// fetched gives the records of each folder that an address yields, or the error.
func fetched(t *testing.T, address string) string {
	t.Helper()
	folders, err := Fetch(t.Context(), address, t.TempDir(), func(_, _ int64) {})
	if err != nil {
		return err.Error()
	}
	logs := make([][]string, len(folders))
	for i, folder := range folders {
		reader, err := eventlog.OpenReader(folder)
		must(t, err)
		for {
			entry, err := reader.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if must(t, err); entry.Segment == nil {
				logs[i] = append(logs[i], string(entry.Data))
			}
		}
		must(t, reader.Close())
	}
	return fmt.Sprint(logs)
}

func TestEverySealedSegmentArrivesOnceWhateverFails(t *testing.T) {
	s := newStore(t)
	dir, writer := writeLog(t, 1, 2, 3)
	round := rounds(t, "s3://logs/prod/", dir, "karp-0")
	for _, step := range []struct {
		name, want string
		change     func()
		puts       int
	}{
		{"no rights", "2 waiting, failed true", func() { s.denied = true }, 0},
		{"a lost reply", "2 waiting, failed true", func() { s.denied, s.unanswered = false, true }, 1},
		{"a pin renames them", "0 waiting, failed false", func() { s.unanswered = false; must(t, writer.Pin(0, 1<<40)) }, 3},
		{"nothing new", "0 waiting, failed false", func() {}, 3},
		{"a restart", "0 waiting, failed false", func() { must(t, writer.Close()); round = rounds(t, "s3://logs/prod", dir, "karp-0") }, 4},
	} {
		s.change(step.change)
		got := round()
		s.change(func() {
			if got != step.want || s.puts != step.puts {
				t.Errorf("%s: %s after %d uploads, want %s after %d", step.name, got, s.puts, step.want, step.puts)
			}
		})
	}
	if got := fetched(t, "s3://logs/prod"); got != "[[1 2 3]]" {
		t.Errorf("the archive holds %s", got)
	}
}

func TestADamagedSegmentHoldsUpNoOther(t *testing.T) {
	newStore(t)
	dir, _ := writeLog(t, 1, 2, 3)
	must(t, os.WriteFile(filepath.Join(dir, "0000000001.seg"), []byte("rubbish"), 0o600))
	if report, got := rounds(t, "s3://logs/prod", dir, "karp-0")(), fetched(t, "s3://logs/prod"); got != "[[2]]" {
		t.Errorf("%s, and the archive holds %s", report, got)
	}
}

func TestAddresses(t *testing.T) {
	s := newStore(t)
	for _, volume := range []struct {
		address, replica string
		hours            []int64
	}{
		{"s3://logs/prod", "karp-0", []int64{1, 2, 3, 4}},
		{"s3://logs/prod", "karp-0", []int64{5, 6}}, // The volume was lost.
		{"s3://logs/prod", "karp-1", []int64{7, 8}},
		{"s3://logs/prod-2", "karp-0", []int64{9, 10}},
	} {
		dir, _ := writeLog(t, volume.hours...)
		rounds(t, volume.address, dir, volume.replica)()
	}
	s.change(func() { s.objects["prod/karp-0/notes.txt"] = []byte("not a segment") })
	for address, want := range map[string]string{
		"s3://logs/prod":        "[[1 2 3] [5] [7]]",
		"s3://logs/prod/karp-1": "[[7]]",
		"s3://logs/prod/karp-0/19700101T020000.000Z-0000000002.seg":                 "[[2]]",
		"s3://logs/prod?since=1970-01-01T03:30:00+01:00&until=1970-01-01T03:10:00Z": "[[2 3]]",
		"s3://logs":                 "several archives",
		"s3://logs/staging":         "no segment is there",
		"s3://logs/prod?from=1h":    `"from" is neither since nor until`,
		"s3://logs/prod?until=noon": `"noon" is not a time`,
		"s3:///prod":                "not of the form",
	} {
		if got := fetched(t, address); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", address, got, want)
		}
	}
}
