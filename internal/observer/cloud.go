package observer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/actuator"
	"github.com/karp-sh/karp/internal/intake"
	"github.com/karp-sh/karp/internal/project"
	pb "github.com/karp-sh/karp/proto"
)

// How long to wait between polls, and after one that failed.
const (
	InstancePeriod = 2 * time.Minute
	CatalogPeriod  = time.Hour
	ClassPeriod    = 5 * time.Minute
	RetryPeriod    = 10 * time.Second
	// unreadyClassPeriod is short because the cure is often in the cloud, which no watch sees.
	unreadyClassPeriod = time.Minute
)

// CloudConfig is what a Cloud polls, and where it writes a node class's status.
type CloudConfig struct {
	Provider cloud.Provider
	Cluster  actuator.Cluster
	Now      func() time.Time
	// Logger may be nil.
	Logger *slog.Logger
}

// Cloud polls a provider. It starts no goroutine and never sleeps, so the simulator runs it too.
// Each poll returns inputs to submit even when it fails: they report the failure.
type Cloud struct {
	config CloudConfig

	mu sync.Mutex
	// failing holds the kind of error that each failing operation last reported.
	failing map[string]string
	// differing holds, by class, what compareClass last found.
	differing map[string]string
}

// NewCloud returns a Cloud for one epoch. It is safe for concurrent use.
func NewCloud(config CloudConfig) *Cloud {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	return &Cloud{config: config, failing: map[string]string{}, differing: map[string]string{}}
}

// health reports an operation that has begun to fail, fails otherwise, or works again. Repeated
// failures are not news, although their texts differ by a request ID.
func (c *Cloud) health(operation string, err error) []intake.Input {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failing[operation] == kindOf(err) {
		return nil
	}
	health := &pb.CloudHealth{Operation: operation}
	if err != nil {
		c.failing[operation], health.Error = kindOf(err), err.Error()
	} else {
		delete(c.failing, operation)
	}
	return []intake.Input{intake.Report{Event: &pb.Event{Kind: &pb.Event_CloudHealth{CloudHealth: health}}}}
}

// kindOf gives the cloud's code for an error, a word for one that has none, and "" for no error.
func kindOf(err error) string {
	var coded interface{ ErrorCode() string }
	switch {
	case err == nil:
		return ""
	case errors.As(err, &coded):
		return "code " + coded.ErrorCode()
	default:
		return "uncoded"
	}
}

// PollCatalog lists the catalog. One that comes with an error, as when only prices are missing, is used.
func (c *Cloud) PollCatalog(ctx context.Context) ([]intake.Input, error) {
	const kind = pb.ObjectKind_OBJECT_KIND_CATALOG
	catalog, err := c.config.Provider.Catalog(ctx)
	inputs := c.health("catalog", err)
	if catalog == nil {
		return inputs, err
	}
	return append(inputs, intake.ListBegin{Kind: kind}, project.Catalog(catalog), intake.ListEnd{Kind: kind}), err
}

// PollInstances lists the cluster's instances.
func (c *Cloud) PollInstances(ctx context.Context) ([]intake.Input, error) {
	const kind = pb.ObjectKind_OBJECT_KIND_INSTANCE
	instances, err := c.config.Provider.Instances(ctx)
	inputs := c.health("instances", err)
	if err != nil {
		return inputs, err
	}
	inputs = append(inputs, intake.ListBegin{Kind: kind})
	for _, instance := range instances {
		inputs = append(inputs, project.Instance(instance))
	}
	return append(inputs, intake.ListEnd{Kind: kind}), nil
}

// PollNotices fetches interruption notices. They come again until they are acknowledged.
func (c *Cloud) PollNotices(ctx context.Context) ([]intake.Input, []cloud.Notice, error) {
	return c.pollNoticesBut(ctx, func(cloud.Notice) bool { return false })
}

func (c *Cloud) pollNoticesBut(ctx context.Context, known func(cloud.Notice) bool) ([]intake.Input, []cloud.Notice, error) {
	notices, err := c.config.Provider.Notices(ctx)
	inputs := c.health("notices", err)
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
		failures = append(failures, c.config.Provider.Acknowledge(ctx, notice))
	}
	return errors.Join(failures...)
}
