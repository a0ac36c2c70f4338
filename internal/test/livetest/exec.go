// Package livetest stands in for what lies between the kubectl plugin and a running karp: a kubelet's exec, or a whole API server.
package livetest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// Process runs a command until ctx ends, and returns its exit status.
type Process func(ctx context.Context, command []string, stdout, stderr io.Writer) int

// Dropped is an exit status that closes the connection and reports nothing.
const Dropped = -1

// Exec serves one exec that has both outputs and no input, over SPDY as kubelets do.
func Exec(w http.ResponseWriter, r *http.Request, run Process) {
	if _, err := httpstream.Handshake(r, w, []string{remotecommand.StreamProtocolV4Name}); err != nil {
		return // Handshake has answered.
	}
	type opened struct {
		httpstream.Stream
		replied <-chan struct{}
	}
	const expected = 3
	arrivals := make(chan opened, expected)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		arrivals <- opened{stream, replied}
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		<-conn.CloseChan()
		cancel()
	}()
	streams := map[string]httpstream.Stream{}
	for range expected {
		select {
		case stream := <-arrivals:
			<-stream.replied
			streams[stream.Headers().Get(corev1.StreamType)] = stream.Stream
		case <-ctx.Done():
			return
		}
	}
	code := run(ctx, r.URL.Query()["command"], streams[corev1.StreamTypeStdout], streams[corev1.StreamTypeStderr])
	if code != Dropped {
		_ = json.NewEncoder(streams[corev1.StreamTypeError]).Encode(statusOf(code)) // The client may have left.
	}
	for _, stream := range streams {
		_ = stream.Close()
	}
	// Closing first would reset streams that the client has yet to read.
	select {
	case <-ctx.Done():
	case <-time.After(time.Minute):
	}
}

func statusOf(code int) metav1.Status {
	if code == 0 {
		return metav1.Status{Status: metav1.StatusSuccess}
	}
	return metav1.Status{Status: metav1.StatusFailure, Reason: remotecommand.NonZeroExitCodeReason, Details: &metav1.StatusDetails{
		Causes: []metav1.StatusCause{{Type: remotecommand.ExitCodeCauseType, Message: strconv.Itoa(code)}},
	}}
}
