package observer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/engine/intake"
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
	// Leader allows taking notices from the cloud, and has instances' status and partitions polled.
	Leader bool
	// Shadow has the other autoscaler's Events recorded.
	Shadow bool
	// ZonalShift has the cloud asked which zones the cluster is shifted away from.
	ZonalShift bool
	Submit     Submit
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
	parts.Go(func() { pollCloud(ctx, &config, poller) })
	if config.Leader {
		parts.Go(func() { relayNotices(ctx, &config, poller) })
		status := poller.StatusPoll(StatusConfig{Now: time.Now, Inspect: config.Inspect, Logger: config.Logger})
		parts.Go(func() { repeat(ctx, status, config.Submit) })
		parts.Go(func() { repeat(ctx, poller.PartitionPoll(config.Inspect), config.Submit) })
	}
	if config.Shadow {
		events := config.Watcher.Typed.CoreV1().Events(metav1.NamespaceAll)
		parts.Go(func() { relayEvents(ctx, events, config.Submit, config.Logger) })
	}
	parts.Wait()
}

// firstShiftsWait is how long a cloud that does not answer about shifts may keep a new epoch from deciding.
const firstShiftsWait = 5 * time.Second

// pollCloud reads the shifts before the listings that decisions wait for, so that a new leader launches into no shifted zone.
func pollCloud(ctx context.Context, config *Config, poller *Cloud) {
	var polls sync.WaitGroup
	defer polls.Wait()
	if config.ZonalShift {
		waiting, read := context.WithTimeout(ctx, firstShiftsWait)
		defer read()
		shifts := poller.ShiftPoll(ShiftConfig{Now: time.Now, Inspect: config.Inspect})
		polls.Go(func() {
			repeat(ctx, shifts, func(ctx context.Context, inputs ...intake.Input) error {
				defer read()
				return config.Submit(ctx, inputs...)
			})
		})
		<-waiting.Done()
	}
	for _, poll := range poller.Polls() {
		polls.Go(func() { repeat(ctx, poll, config.Submit) })
	}
}

func repeat(ctx context.Context, poll Poll, submit Submit) {
	for {
		inputs, again := poll(ctx)
		if ctx.Err() != nil || submit(ctx, inputs...) != nil || !Sleep(ctx, again) {
			return
		}
	}
}
