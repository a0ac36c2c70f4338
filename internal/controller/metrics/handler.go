package metrics

import (
	"bufio"
	"context"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/common/expfmt"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/reducer"
)

const (
	// inspectTimeout is within Prometheus' default time-out, so a stuck engine still gives a scrape.
	inspectTimeout = 5 * time.Second
	// sendTimeout frees the place of a scraper that has stopped reading.
	sendTimeout = 2 * time.Minute
	maxScrapes  = 4
)

// Handler serves the metrics. It reads the state through inspect, which runs a function on the
// engine's goroutine. If that fails, the state's gauges are left out.
func (m *Metrics) Handler(inspect func(context.Context, func(reducer.State)) error) http.Handler {
	places := make(chan struct{}, maxScrapes)
	compressed := gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.send(w, m.takeSample(r.Context(), inspect))
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTimeout)) // Only a test's writer has none.
			compressed(w, r)
		default:
			http.Error(w, "too many scrapes at once", http.StatusServiceUnavailable)
		}
	})
}

func (m *Metrics) takeSample(ctx context.Context, inspect func(context.Context, func(reducer.State)) error) *sample {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	samples := make(chan *sample, 1)
	if inspect(ctx, func(s reducer.State) { samples <- m.sample(state.Open(s)) }) == nil {
		return <-samples
	}
	stuck := &sample{families: newFamilies()}
	stuck.add(responsive, 0)
	return stuck
}

// send has nobody to tell of a scraper that hung up, and sends what a failing collector left.
func (m *Metrics) send(w http.ResponseWriter, taken *sample) {
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	out := bufio.NewWriterSize(w, 32<<10)
	registered, _ := m.registry.Gather()
	for _, family := range append(registered, taken.list...) {
		_, _ = expfmt.MetricFamilyToText(out, family)
	}
	taken.streamObjects(&stream{out: out})
	_ = out.Flush()
}
