package observer

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/actuator"
	"github.com/karp-sh/karp/internal/intake"
	"github.com/karp-sh/karp/internal/kube"
)

// noticePause follows a failure, or an empty answer from a provider that does not wait for a notice.
const noticePause = 2 * time.Second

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
	Logger        *slog.Logger
}

// Run lists everything and then follows it until ctx ends. No failure of the cluster or the cloud
// ends it, and nothing is submitted after it returns.
func Run(ctx context.Context, config Config) {
	poller := NewCloud(CloudConfig{Provider: config.Provider, Cluster: config.Cluster, Now: time.Now})
	classes := newClassResolver(&config, poller)
	var parts sync.WaitGroup
	for _, kind := range sources(config.Watcher, classes.notice) {
		parts.Go(func() { (&follower{source: kind, submit: config.Submit, logger: config.Logger}).run(ctx) })
	}
	parts.Go(func() { classes.run(ctx) })
	parts.Go(func() { repeat(ctx, CatalogPeriod, poller.PollCatalog, config.Submit) })
	parts.Go(func() { repeat(ctx, InstancePeriod, poller.PollInstances, config.Submit) })
	if config.Leader {
		parts.Go(func() { relayNotices(ctx, poller, config.SubmitDurable) })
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

func relayNotices(ctx context.Context, poller *Cloud, submitDurable Submit) {
	for {
		inputs, notices, err := poller.PollNotices(ctx)
		if ctx.Err() != nil {
			return
		}
		if len(inputs) > 0 {
			// With the log down the notices are still acted on, and stay in the queue.
			err = errors.Join(err, submitDurable(ctx, inputs...))
		}
		if err == nil && len(notices) > 0 {
			err = poller.Acknowledge(ctx, notices)
			if news := poller.health("acknowledgements", err); len(news) > 0 {
				err = errors.Join(err, submitDurable(ctx, news...))
			}
		}
		// A backlog is worked off without a pause: a spot warning leaves two minutes.
		if (len(notices) == 0 || err != nil) && !sleep(ctx, noticePause) {
			return
		}
	}
}
