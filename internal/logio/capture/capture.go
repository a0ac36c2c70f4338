// Package capture copies a live log through the process that holds it, over a Unix socket in the
// log's folder. No network port serves the log.
package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	socketName = "capture.sock"
	// longestAddress is the least room for a socket's path on the systems that karp runs on.
	longestAddress = 103
	spanFormat     = "from=%d&to=%d"
)

// Span is a range of time in Unix milliseconds. Zero leaves that end open.
type Span struct{ FromMs, ToMs int64 }

// atSocket calls use with an address for the socket in dir.
func atSocket(dir string, use func(address string) error) error {
	path := filepath.Join(dir, socketName)
	if len(path) <= longestAddress {
		return use(path)
	}
	if runtime.GOOS != "linux" {
		return fmt.Errorf("%s is too long for a socket's address: use a shorter path", path)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName))
}

// Source writes a capture.
type Source func(ctx context.Context, out io.Writer, span Span) error

// Serve answers requests on the socket in dir until stop is called. The caller must hold the
// folder's lock: a socket that is already there is taken to be a dead process's.
func Serve(dir string, source Source) (stop func(), err error) {
	path := filepath.Join(dir, socketName)
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(path) // If it stays, listening says so.
	}
	var listener *net.UnixListener
	err = atSocket(dir, func(address string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // Its address may no longer lead to the folder.
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: source, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return func() {
		_ = server.Close()
		_ = os.Remove(path)
	}, nil
}

func (s Source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var span Span
	if _, err := fmt.Sscanf(r.URL.RawQuery, spanFormat, &span.FromMs, &span.ToMs); err != nil {
		http.Error(w, "the request names no span of time", http.StatusBadRequest)
		return
	}
	out := &watchedWriter{Writer: w}
	switch err := s(r.Context(), out, span); {
	case err != nil && out.used:
		panic(http.ErrAbortHandler) // The only way left to tell the client that the body is cut.
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

type watchedWriter struct {
	io.Writer
	used bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.used = true
	return w.Writer.Write(data)
}

// Fetch copies the log of the process that runs on dir to out.
func Fetch(ctx context.Context, dir string, span Span, out io.Writer) error {
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("log %s: %w", dir, errors.Unwrap(err))
	}
	transport := &http.Transport{DisableKeepAlives: true, ResponseHeaderTimeout: time.Minute}
	transport.DialContext = func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
		err = atSocket(dir, func(address string) (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
			return err
		})
		return conn, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://karp/?"+fmt.Sprintf(spanFormat, span.FromMs, span.ToMs), nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("no karp is running on %s; karp-replay reads a stopped log's folder as it is", dir)
	}
	if err != nil {
		return fmt.Errorf("log %s: %w", dir, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return fmt.Errorf("log %s: %s", dir, strings.TrimSpace(string(cause)))
	}
	if _, err := io.Copy(out, response.Body); err != nil {
		return fmt.Errorf("the capture is incomplete: %w", err)
	}
	return nil
}
