package live

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/klog/v2"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/karp-sh/karp/internal/logio/capture"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// errNothingThen is what karp capture says of a span from before its log. It is no fault of the replica.
var errNothingThen = errors.New("the log holds nothing from that time")

const (
	complaintBytes = 1 << 10
	// captureEnd is a capture's last item. An exec whose connection drops ends as if it had succeeded.
	captureEnd = "E\x00"
)

// quotedRequest is the part of an error in which the whole command is repeated, as an address.
var quotedRequest = regexp.MustCompile(`(Internal error occurred: )?error sending request: \w+ "[^"]*": `)

// newestOnly asks for the segment being written, by the replica's own clock.
var newestOnly = []string{"--since", "0s"}

func spanFlags(span capture.Span) (flags []string) {
	if span.FromMs != 0 {
		flags = append(flags, "--since", exactly(span.FromMs))
	}
	if span.ToMs != 0 {
		flags = append(flags, "--until", exactly(span.ToMs))
	}
	return flags
}

func exactly(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339Nano) }

// capture runs karp capture in a replica. It writes to out only from its caller's goroutine.
func (c *Cluster) capture(ctx context.Context, r replica, flags []string, out io.Writer) error {
	executor, err := c.executor(r, append([]string{"karp", "capture", "--log", r.logDir, "--out", "-"}, flags...))
	if err != nil {
		return err
	}
	// The library would print each fault, besides returning it.
	ctx, cancel := context.WithCancelCause(klog.NewContext(ctx, klog.Logger{}))
	defer cancel(nil)
	silence := time.AfterFunc(c.options.Patience, func() { cancel(fmt.Errorf("it sent nothing for %v", c.options.Patience)) })
	defer silence.Stop()

	received, sent := io.Pipe()
	defer received.Close()
	// A handshake that hangs does not heed the context.
	context.AfterFunc(ctx, func() { sent.CloseWithError(context.Cause(ctx)) })
	go func() {
		var complaint strings.Builder
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: sent, Stderr: &complaint})
		if _, exited := errors.AsType[exec.CodeExitError](err); exited && complaint.Len() > 0 {
			err = complaintOf(complaint.String())
		} else if err != nil {
			err = errors.New(quotedRequest.ReplaceAllString(err.Error(), ""))
		}
		if ctx.Err() == nil {
			sent.CloseWithError(asRight(err, "create", "pods/exec", r.namespace))
		}
	}()
	var last []byte
	_, err = io.Copy(watchedWriter{out, func(data []byte) {
		silence.Reset(c.options.Patience)
		last = append(last[max(0, len(last)-len(captureEnd)):], data[max(0, len(data)-len(captureEnd)):]...)
	}}, received)
	if err == nil && !bytes.HasSuffix(last, []byte(captureEnd)) {
		return errors.New("the connection closed before its capture was complete")
	}
	return err
}

func complaintOf(stderr string) error {
	if strings.Contains(stderr, errNothingThen.Error()) {
		return errNothingThen
	}
	return errors.New(phrase.Clip(strings.TrimPrefix(strings.TrimSpace(stderr), "karp: "), complaintBytes))
}

// executor chooses as kubectl does: WebSockets, and SPDY where the server or a proxy will not have them.
func (c *Cluster) executor(r replica, command []string) (remotecommand.Executor, error) {
	address := c.core.RESTClient().Post().Namespace(r.namespace).Resource("pods").Name(r.name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: r.container, Command: command, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	webSocket, webSocketErr := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, address.String())
	spdy, spdyErr := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, address)
	if err := errors.Join(webSocketErr, spdyErr); err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(webSocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

type watchedWriter struct {
	out   io.Writer
	wrote func(data []byte)
}

func (w watchedWriter) Write(data []byte) (int, error) {
	n, err := w.out.Write(data)
	w.wrote(data[:n])
	return n, err
}
