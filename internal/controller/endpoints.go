package controller

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"strconv"
	"time"
)

// endpoints are bound before the log is opened, so that a port in use costs no epoch.
type endpoints struct {
	metrics, health net.Listener
}

func (c *controller) listen(ctx context.Context) (*endpoints, error) {
	bind := func(port int) (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(c.BindAddress, strconv.Itoa(port)))
	}
	metrics, err := bind(c.MetricsPort)
	if err != nil {
		return nil, fmt.Errorf("--metrics-port: %w", err)
	}
	health, err := bind(c.HealthProbePort)
	if err != nil {
		_ = metrics.Close()
		return nil, fmt.Errorf("--health-probe-port: %w", err)
	}
	return &endpoints{metrics, health}, nil
}

// close may follow a server's own closing of a listener.
func (e *endpoints) close() {
	_ = e.metrics.Close()
	_ = e.health.Close()
}

func (c *controller) serve(ctx context.Context, e *endpoints) error {
	metrics := http.NewServeMux()
	metrics.Handle("GET /metrics", c.metrics.Handler(c.loop.Inspect))
	if c.EnableProfiling {
		metrics.HandleFunc("GET /debug/pprof/", pprof.Index)
		metrics.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		metrics.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	health := http.NewServeMux()
	health.Handle("GET /healthz", probe(c.loop.Live))
	health.Handle("GET /readyz", probe(c.loop.Ready))

	failed := make(chan error, 2)
	for listener, handler := range map[net.Listener]http.Handler{e.metrics: metrics, e.health: health} {
		server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
		defer server.Close()
		go func() { failed <- server.Serve(listener) }()
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return fmt.Errorf("serving metrics and health: %w", err)
	}
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // A prober that has hung up needs no answer.
	}
}
