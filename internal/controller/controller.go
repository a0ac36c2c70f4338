// Package controller wires the parts of `karp run` together, and starts and stops them in order.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/klog/v2"

	"github.com/karp-sh/karp/internal/controller/actuator"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/controller/metrics"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/engine"
	"github.com/karp-sh/karp/internal/engine/kubeevents"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/logio/archive"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

const (
	requestTimeout = 30 * time.Second
	drainTimeout   = 5 * time.Second
	closeTimeout   = 10 * time.Second
)

var errShadow = errors.New("shadow mode changes nothing")

type controller struct {
	Config
	logger  *slog.Logger
	metrics *metrics.Metrics
	server  kube.Server
	// Each client has a rate limit of its own, so that no kind of traffic crowds out another. Tagging shares that of Events.
	watcher, writer, eventWriter, reader *kube.Client
	// cache is filled only while this replica leads.
	cache kube.Cache
	// lease is nil in shadow mode and without leader election.
	lease *kube.Lease
	// watched holds the kinds that the engine needs.
	watched []pb.ObjectKind
	backend backend
	runner  *actuator.Runner
	loop    *engine.Loop
	// uploader is nil without an archive.
	uploader *archive.Uploader
}

// Run is the controller. It returns nil after a clean shutdown, which begins when ctx ends.
// Whatever can be checked at the start is checked before anything is written.
func Run(ctx context.Context, config Config) error {
	if err := config.check(); err != nil {
		return err
	}
	c := &controller{
		Config:  config,
		cache:   kube.NewCache(),
		logger:  slog.New(slog.NewJSONHandler(config.Output, &slog.HandlerOptions{Level: config.LogLevel})),
		metrics: metrics.New(metrics.Config{Version: config.Build, PerObject: !config.DisableClusterStateObservability}),
	}
	klog.SetSlogLogger(c.logger)
	if c.MemoryLimitBytes > 0 {
		// The rest is for stacks and the log's mapped pages.
		debug.SetMemoryLimit(c.MemoryLimitBytes / 10 * 9)
	}
	if err := c.connect(ctx); err != nil {
		return err
	}
	err := c.refuseRivals(ctx)
	if err != nil {
		return err
	}
	if c.backend, err = c.openCloud(ctx); err != nil {
		return err
	}
	if c.uploader, err = c.openArchive(ctx); err != nil {
		return err
	}
	endpoints, err := c.listen(ctx)
	if err != nil {
		return err
	}
	defer endpoints.close()
	if err := c.openEngine(ctx); err != nil {
		return err
	}
	for _, warning := range c.Warnings {
		c.logger.WarnContext(ctx, warning)
	}
	c.logger.InfoContext(ctx, "started", "version", c.Build, "replica", c.Replica, "cloud", c.Cloud, "role", describe.Word(c.firstRole()),
		"metrics", endpoints.metrics.Addr().String(), "health", endpoints.health.Addr().String())
	return c.run(ctx, endpoints)
}

func (c *controller) connect(ctx context.Context) (err error) {
	if c.server, err = kube.Locate(c.Kubeconfig); err != nil {
		return err
	}
	if c.watcher, err = c.client("karp", 0, c.fence); err != nil {
		return err
	}
	if c.writer, err = c.client("karp", requestTimeout, c.fence); err != nil {
		return err
	}
	if c.eventWriter, err = c.client("karp", requestTimeout, c.fence); err != nil {
		return err
	}
	if c.reader, err = c.client("karp", requestTimeout, c.fence); err != nil {
		return err
	}
	if c.firstRole() == pb.Epoch_ROLE_STANDBY {
		// One hung request must leave time for another renewal.
		elector, err := c.client("karp", c.LeaseDuration/3, nil)
		if err != nil {
			return err
		}
		// The suffix keeps a restarted replica from taking up a lease that its predecessor may still act under.
		c.lease = elector.NewLease(c.namespace(), c.LeaderElectionName, c.Replica+"_"+string(uuid.NewUUID()), c.LeaseDuration)
	}
	// The observer looks for the optional kinds, and goes on looking, so that a CRD can come later.
	required := slices.DeleteFunc(slices.Clone(projection.Kinds), func(kind projection.Kind) bool { return kind.Listing == kinds.Optional })
	_, err = c.writer.Check(ctx, required)
	return err
}

func (c *controller) client(name string, timeout time.Duration, fence func() error) (*kube.Client, error) {
	return c.server.Connect(kube.Options{
		Agent: name + "/" + c.Build, QPS: c.KubeClientQPS, Burst: c.KubeClientBurst, Timeout: timeout, Fence: fence, Cache: c.cache,
	})
}

func (c *controller) namespace() string { return cmp.Or(c.LeaderElectionNamespace, c.server.Namespace) }

// fence stands before every write to the cluster or the cloud, except those of the lease itself.
func (c *controller) fence() error {
	switch {
	case c.Shadow:
		return errShadow
	case c.lease == nil:
		return nil
	default:
		return c.lease.Fence()
	}
}

func (c *controller) openEngine(ctx context.Context) error {
	core, err := engine.Open(engine.Config{
		Dir: c.LogDir, Role: c.firstRole(), Replica: c.Replica, Build: c.Build, Cloud: string(c.Cloud), Settings: c.Settings,
		Retention: engine.Retention{Bytes: c.LogRetentionBytes, Age: c.LogRetentionAge}, Logger: c.logger, Monitor: c.metrics,
	}, time.Now().UnixMilli())
	if err != nil {
		return err
	}
	c.watched = core.Kinds()
	c.runner = actuator.NewRunner(actuator.New(actuator.Config{Cluster: c.writer.Cluster(), Cloud: c.backend.provider, Now: time.Now}))
	writeEvents := c.eventWriter.EventWriter(ctx, c.logger)
	c.loop = engine.NewLoop(core, engine.LoopConfig{
		Now: time.Now, Intents: c.runner.Add,
		KubeEvents: func(notices []kubeevents.Event) {
			if c.fence() == nil {
				writeEvents(notices)
			}
		},
	})
	return nil
}

// run stops the work first, then the engine, which records the last outcomes, and only then gives up the lease.
func (c *controller) run(ctx context.Context, endpoints *endpoints) error {
	ctx, shutDown := context.WithCancel(ctx)
	defer shutDown()
	elected := make(chan struct{})
	stopLease := keepRunning(ctx, shutDown, func(ctx context.Context) error { return c.campaign(ctx, func() { close(elected) }) })
	stopWatching := keepRunning(ctx, shutDown, c.watchFitness)
	stopLoop := keepRunning(ctx, shutDown, c.loop.Run)
	stopServing := keepRunning(ctx, shutDown, func(ctx context.Context) error { return c.serve(ctx, endpoints) })
	finishArchiving := c.startArchiving(ctx)

	err := c.work(ctx, elected)
	c.drain(ctx)
	err = errors.Join(err, stopWatching(), stopServing(), closeEngine(stopLoop), stopLease())
	finishArchiving()
	if err != nil {
		c.logger.ErrorContext(ctx, "stopped", "error", err)
		return err
	}
	c.logger.InfoContext(ctx, "stopped")
	return nil
}

// drain waits for the engine to take what is queued. If it cannot, stopping it gives the reason.
func (c *controller) drain(ctx context.Context) {
	if c.loop.Live() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	_ = c.loop.SubmitDurable(ctx)
}

// closeEngine leaves behind an engine that does not stop. It cannot act: the actuator has ended.
func closeEngine(stopLoop func() error) error {
	stopped := make(chan error, 1)
	go func() { stopped <- stopLoop() }()
	select {
	case err := <-stopped:
		return err
	case <-time.After(closeTimeout):
		return fmt.Errorf("the engine did not stop within %v, so the log may lack its last events", closeTimeout)
	}
}

// keepRunning runs a part until stop is called, even after ctx has ended. A part that ends sooner calls ended.
func keepRunning(ctx context.Context, ended func(), part func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	result := make(chan error, 1)
	go func() {
		result <- part(ctx)
		ended()
	}()
	return func() error {
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
}

// work plays this replica's roles until ctx ends.
func (c *controller) work(ctx context.Context, elected <-chan struct{}) error {
	switch c.firstRole() {
	case pb.Epoch_ROLE_SHADOW:
		c.observe(ctx, false)
	case pb.Epoch_ROLE_STANDBY:
		c.standBy(ctx, elected)
		if ctx.Err() != nil {
			return nil
		}
		if err := c.loop.Lead(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		c.logger.InfoContext(ctx, "leading")
		c.lead(ctx)
	default:
		c.lead(ctx)
	}
	return nil
}

// standBy returns once its observers have stopped, so that none of their listings counts for the leader's epoch.
func (c *controller) standBy(ctx context.Context, elected <-chan struct{}) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-elected:
			cancel()
		case <-ctx.Done():
		}
	}()
	c.observe(ctx, false)
}

func (c *controller) lead(ctx context.Context) {
	var parts sync.WaitGroup
	parts.Go(func() { c.observe(ctx, true) })
	parts.Go(func() { c.runner.Run(ctx, c.loop.Submit, c.drain) })
	if c.backend.whileLeading != nil {
		parts.Go(func() { c.backend.whileLeading(ctx) })
	}
	parts.Wait()
}
