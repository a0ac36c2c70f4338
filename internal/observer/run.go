package observer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/actuator"
	"github.com/karp-sh/karp/internal/intake"
	"github.com/karp-sh/karp/internal/kube"
	"github.com/karp-sh/karp/reducer"
)

// maxDoublings lets the pause after repeated failures grow to about five minutes.
const maxDoublings = 5

// Config is what Run observes, and whom it tells.
type Config struct {
	// Watcher must have no request time-out.
	Watcher  *kube.Client
	Cluster  actuator.Cluster
	Provider cloud.Provider
	// Leader allows writing to node classes and taking notices from the cloud.
	Leader bool
	Submit Submit
	// SubmitDurable fails unless the inputs are on disk.
	SubmitDurable Submit
	// Ready fails while the engine is out of sync.
	Ready func() error
	// Inspect reads the engine's state. If it fails, the function may still run.
	Inspect func(context.Context, func(reducer.State)) error
	Logger  *slog.Logger
}

// Run lists everything and then follows it until ctx ends. No failure of the cluster or the cloud
// ends it, and nothing is submitted after it returns.
func Run(ctx context.Context, config Config) {
	poller := NewCloud(CloudConfig{Provider: config.Provider, Cluster: config.Cluster, Now: time.Now, Logger: config.Logger})
	classes := newClassResolver(&config, poller)
	var parts sync.WaitGroup
	for _, kind := range sources(config.Watcher, classes.notice) {
		parts.Go(func() { (&follower{source: kind, submit: config.Submit, logger: config.Logger}).run(ctx) })
	}
	parts.Go(func() { classes.run(ctx) })
	parts.Go(func() { repeat(ctx, CatalogPeriod, poller.PollCatalog, config.Submit) })
	parts.Go(func() { repeat(ctx, InstancePeriod, poller.PollInstances, config.Submit) })
	if config.Leader {
		parts.Go(func() { relayNotices(ctx, &config, poller) })
	}
	parts.Wait()
}

func repeat(ctx context.Context, period time.Duration, poll func(context.Context) ([]intake.Input, error), submit Submit) {
	for failures := 0; ; {
		inputs, err := poll(ctx)
		pause := period
		if err == nil {
			failures = 0
		} else {
			pause = min(period, RetryPeriod<<failures)
			failures = min(failures+1, maxDoublings)
		}
		if ctx.Err() != nil || submit(ctx, inputs...) != nil || !sleep(ctx, pause) {
			return
		}
	}
}
