package observer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/reducer"
)

// Config is what Run observes, and whom it tells.
type Config struct {
	// Watcher must have no request time-out.
	Watcher  *kube.Client
	Provider cloud.Provider
	// Cache is kept current, unless it is nil.
	Cache kube.Cache
	// Kinds are those of the engine's epoch.
	Kinds []pb.ObjectKind
	// Seen is told of every object that a listing or a watch shows. It must not block.
	Seen func(projection.Object)
	// Leader allows taking notices from the cloud, and has instances' status polled.
	Leader bool
	// Shadow has the other autoscaler's Events recorded.
	Shadow bool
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
	poller := NewCloud(config.Provider)
	var parts sync.WaitGroup
	for _, id := range config.Kinds {
		if kind := projection.KindWithID(id); kind != nil {
			source := sourceOf(kind, config.Watcher.ListWatch(kind.Resource), config.Seen)
			f := &follower{source: source, submit: config.Submit, copies: config.Cache[kind.Resource], logger: config.Logger}
			parts.Go(func() { f.run(ctx) })
		}
	}
	for _, poll := range poller.Polls() {
		parts.Go(func() { repeat(ctx, poll, config.Submit) })
	}
	if config.Leader {
		parts.Go(func() { relayNotices(ctx, &config, poller) })
		status := poller.StatusPoll(StatusConfig{Now: time.Now, Inspect: config.Inspect, Logger: config.Logger})
		parts.Go(func() { repeat(ctx, status, config.Submit) })
	}
	if config.Shadow {
		events := config.Watcher.Typed.CoreV1().Events(metav1.NamespaceAll)
		parts.Go(func() { relayEvents(ctx, events, config.Submit, config.Logger) })
	}
	parts.Wait()
}

func repeat(ctx context.Context, poll Poll, submit Submit) {
	for {
		inputs, again := poll(ctx)
		if ctx.Err() != nil || submit(ctx, inputs...) != nil || !Sleep(ctx, again) {
			return
		}
	}
}
