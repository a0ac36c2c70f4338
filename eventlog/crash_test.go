//go:build unix

package eventlog

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var kills = flag.Int("kills", 12, "how many times TestKilledWriterLosesNothing kills its writer")

const childFolder = "EVENTLOG_TEST_FOLDER"

// child runs the calling test again in a process of its own, where childFolder is set.
func child(t *testing.T, dir string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childFolder+"="+dir)
	return cmd
}

// writeUntilKilled prints the last sequence number after each commit.
func writeUntilKilled(t *testing.T, dir string) {
	t.Helper()
	w := openTestWriter(t, dir, Options{segmentBytes: 80 << 10})
	if whole, setAside := w.Recovered(); !whole || setAside != nil {
		t.Fatalf("a kill damaged the log: %v", setAside)
	}
	for {
		last, _ := w.Last()
		fmt.Println(last)
		if w.SegmentDue() {
			startSegment(t, w)
		}
		must(t, appendRecords(w, []int{1, 1, 10, 100, 1500}[rand.IntN(5)]))
	}
}

func TestKilledWriterLosesNothing(t *testing.T) {
	if dir := os.Getenv(childFolder); dir != "" {
		writeUntilKilled(t, dir)
	}
	dir, random := writeLog(t, 1), rand.New(rand.NewPCG(3, 4))
	var committed uint64
	for kill := range *kills {
		cmd := child(t, dir)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		commits, lines := random.IntN(12), bufio.NewScanner(stdout)
		for n := 0; lines.Scan(); n++ {
			seq, err := strconv.ParseUint(lines.Text(), 10, 64)
			if err != nil || seq < committed {
				lines.Scan()
				t.Fatalf("after kill %d, with %d records committed, the writer says %d %v %s", kill, committed, seq, err, lines.Text())
			}
			if committed = seq; n == commits {
				time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
				must(t, cmd.Process.Kill())
			}
		}
		if err := cmd.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the writer ended by itself: %v", err)
		}
	}
	c := readLog(t, dir)
	c.requireWhole(t, max(committed, uint64(len(c.seqs))))
	t.Logf("%d kills, %d records in %d segments", *kills, len(c.seqs), len(c.joins))
}

// outlastFullDisk writes until the disk is full, loses some records, and resumes once there is room.
func outlastFullDisk(t *testing.T, dir, cause string, leaveNoRoom, makeRoom func()) {
	t.Helper()
	w := openTestWriter(t, dir, Options{})
	startSegment(t, w)
	var err error
	var committed uint64
	for err == nil && committed < 1e6 {
		committed, _ = w.Last()
		err = appendRecords(w, 500)
	}
	if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), fmt.Sprint("0000000001.seg after sequence ", committed)) {
		t.Fatalf("after %d records: %v", committed, err)
	}
	leaveNoRoom()
	resume := recordAt(committed + 700)
	if err := w.StartSegment(resume); err == nil || appendRecords(w, 1) == nil || !w.SegmentDue() {
		t.Fatalf("the writer went on with no room: %v", err)
	}
	if err := w.Capture(writerFunc(func(p []byte) (int, error) { return len(p), nil }), 0, 0); err != nil {
		t.Fatalf("no capture while the disk is full: %v", err)
	}
	makeRoom()
	must(t, w.StartSegment(resume))
	must(t, appendRecords(w, 10))
	must(t, w.Close())
	c := readLog(t, dir)
	c.requireJoins(t, JoinFirst, JoinGap)
	if committed == 0 || len(c.damage) > 0 || uint64(len(c.seqs)) != committed+10 {
		t.Fatalf("read %d records with damage %v, want %d", len(c.seqs), c.damage, committed+10)
	}
}

func TestFileSizeLimit(t *testing.T) {
	dir := os.Getenv(childFolder)
	if dir == "" { // The limit applies to a whole process.
		if out, err := child(t, t.TempDir()).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	limit := func(bytes uint64) func() {
		return func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: usual.Max})) }
	}
	limit(1 << 20)()
	outlastFullDisk(t, dir, "file too large", limit(1000), limit(usual.Cur))
}
