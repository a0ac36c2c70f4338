package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func serve(t *testing.T, dir string, source Source) {
	t.Helper()
	stop, err := Serve(dir, source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
}

func echo(_ context.Context, out io.Writer, span Span) error {
	_, err := fmt.Fprint(out, span)
	return err
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAFolderWithALongPathIsServedToItsOwnerOnly(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 200))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		_, err = Serve(dir, echo)
		wantError(t, err, "too long")
		return
	}
	serve(t, dir, echo)
	var got strings.Builder
	if err := Fetch(t.Context(), dir, Span{3, 4}, &got); err != nil || got.String() != "{3 4}" {
		t.Errorf("got %q, %v", got.String(), err)
	}
	if info, err := os.Stat(filepath.Join(dir, socketName)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("socket: %v, %v", info, err)
	}
}

func TestADeadSocketIsReplacedAndAFileIsNot(t *testing.T) {
	t.Chdir(t.TempDir())
	wantError(t, Fetch(t.Context(), "missing", Span{}, io.Discard), "no such file")
	wantError(t, Fetch(t.Context(), ".", Span{}, io.Discard), "no karp is running")
	dead, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketName})
	if err != nil {
		t.Fatal(err)
	}
	dead.SetUnlinkOnClose(false)
	_ = dead.Close()
	wantError(t, Fetch(t.Context(), ".", Span{}, io.Discard), "no karp is running")
	stop, err := Serve(".", echo)
	if err != nil {
		t.Fatal(err)
	}
	stop()
	if err := os.WriteFile(socketName, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = Serve(".", echo)
	wantError(t, err, "in use")
}

func TestAFailedCaptureIsAnError(t *testing.T) {
	t.Chdir(t.TempDir())
	serve(t, ".", func(_ context.Context, out io.Writer, span Span) error {
		if span.FromMs > 0 {
			_, _ = out.Write(make([]byte, 1<<20))
		}
		return errors.New("the disk broke")
	})
	for span, want := range map[Span]string{{}: "the disk broke", {FromMs: 1}: "incomplete"} {
		wantError(t, Fetch(t.Context(), ".", span, io.Discard), want)
	}
}

func TestParseSpan(t *testing.T) {
	now := time.UnixMilli(100_000)
	if got, err := ParseSpan("1970-01-01T00:00:05Z", "1m", now); err != nil || got != (Span{5000, 40_000}) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := ParseSpan("1970-01-01 00:01", "00:01:30", now); err != nil || got != (Span{60_000, 90_000}) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err := ParseSpan("1s", "2s", now)
	wantError(t, err, "ends before")
	for _, text := range []string{"yesterday", "+10m"} {
		_, err = ParseSpan(text, "", now)
		wantError(t, err, "is not a time")
	}
}
