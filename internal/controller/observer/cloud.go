package observer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// RetryPeriod is how long to wait after a poll that failed.
const RetryPeriod = 10 * time.Second

const (
	instancePeriod = 2 * time.Minute
	catalogPeriod  = time.Hour
	// maxDoublings lets the pause after repeated failures grow to about five minutes.
	maxDoublings = 5
)

// Cloud polls a provider. It starts no goroutine and never sleeps, so the simulator runs it too.
// Each poll returns inputs to submit even when it fails: they report the failure.
type Cloud struct {
	provider cloud.Provider
	health   Health
}

// NewCloud returns a Cloud for one epoch. It is safe for concurrent use.
func NewCloud(provider cloud.Provider) *Cloud { return &Cloud{provider: provider} }

// A Poll lists something, and says how long to wait before the next listing.
type Poll func(context.Context) (inputs []intake.Input, again time.Duration)

// Polls returns the listings to repeat for as long as the epoch lasts.
func (c *Cloud) Polls() []Poll {
	return []Poll{every(catalogPeriod, c.pollCatalog), every(instancePeriod, c.pollInstances)}
}

func every(period time.Duration, poll func(context.Context) ([]intake.Input, error)) Poll {
	failures := 0
	return func(ctx context.Context) ([]intake.Input, time.Duration) {
		inputs, err := poll(ctx)
		if err == nil {
			failures = 0
			return inputs, period
		}
		again := min(period, RetryPeriod<<failures)
		failures = min(failures+1, maxDoublings)
		return inputs, again
	}
}

// pollCatalog lists the catalog. One that comes with an error, as when only prices are missing, is used.
func (c *Cloud) pollCatalog(ctx context.Context) ([]intake.Input, error) {
	const kind = pb.ObjectKind_OBJECT_KIND_CATALOG
	catalog, err := c.provider.Catalog(ctx)
	inputs := c.health.Report("catalog", err)
	if catalog == nil {
		return inputs, err
	}
	return append(inputs, intake.ListBegin{Kind: kind}, projection.Catalog(catalog), intake.ListEnd{Kind: kind}), err
}

// pollInstances lists the cluster's instances.
func (c *Cloud) pollInstances(ctx context.Context) ([]intake.Input, error) {
	const kind = pb.ObjectKind_OBJECT_KIND_INSTANCE
	instances, err := c.provider.Instances(ctx)
	inputs := c.health.Report("instances", err)
	if err != nil {
		return inputs, err
	}
	inputs = append(inputs, intake.ListBegin{Kind: kind})
	for _, instance := range instances {
		inputs = append(inputs, projection.Instance(instance))
	}
	return append(inputs, intake.ListEnd{Kind: kind}), nil
}

// PollNotices fetches interruption notices. They come again until they are acknowledged.
func (c *Cloud) PollNotices(ctx context.Context) ([]intake.Input, []cloud.Notice, error) {
	return c.pollNoticesBut(ctx, func(cloud.Notice) bool { return false })
}

func (c *Cloud) pollNoticesBut(ctx context.Context, known func(cloud.Notice) bool) ([]intake.Input, []cloud.Notice, error) {
	notices, err := c.provider.Notices(ctx)
	inputs := c.health.Report("notices", err)
	if err != nil {
		return inputs, nil, err
	}
	notices = slices.DeleteFunc(notices, known)
	for _, notice := range notices {
		for _, interruption := range notice.Interruptions {
			inputs = append(inputs, intake.Report{Event: &pb.Event{Kind: &pb.Event_Interruption{Interruption: interruption}}})
		}
	}
	return inputs, notices, nil
}

// Acknowledge tells the cloud that notices are dealt with. One that it fails for comes again.
func (c *Cloud) Acknowledge(ctx context.Context, notices []cloud.Notice) error {
	var failures []error
	for _, notice := range notices {
		failures = append(failures, c.provider.Acknowledge(ctx, notice))
	}
	return errors.Join(failures...)
}
