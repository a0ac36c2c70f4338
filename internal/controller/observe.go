package controller

import (
	"context"
	"sync"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/buffers"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/controller/nodeclass"
	"github.com/karp-sh/karp/internal/controller/observer"
	"github.com/karp-sh/karp/internal/controller/tagging"
	"github.com/karp-sh/karp/internal/engine/projection"
)

// observe runs the watches, the polls and what follows from them outside decisions, until ctx ends.
func (c *controller) observe(ctx context.Context, leader bool) {
	classes := nodeclass.NewController(nodeclass.Config{
		Provider: c.backend.provider, Cluster: c.writer.Cluster(), Write: leader, Claimed: nodeclass.ClaimedIn(c.watcher),
		Period: min(c.AMIRefreshInterval, c.SubnetRefreshInterval), Now: time.Now, Logger: c.logger,
	})
	var reconciling sync.WaitGroup
	defer reconciling.Wait()
	reconciling.Go(func() { classes.Run(ctx, c.loop.Submit) })
	var cache kube.Cache
	var tags *tagging.Queue
	if leader {
		cache, tags = c.cache, tagging.NewQueue(c.tagger())
		reconciling.Go(func() { tags.Run(ctx) })
	}
	submit := c.loop.Submit
	if c.Settings.CapacityBuffer {
		sources := buffers.NewController(buffers.Config{Cluster: c.reader.Workloads(), Inspect: c.loop.Inspect, Now: time.Now}, c.loop.Submit)
		submit = sources.Submit
		reconciling.Go(func() { sources.Run(ctx) })
	}
	seen := func(object projection.Object) {
		switch object := object.(type) {
		case *api.EC2NodeClass:
			classes.Seen(object)
		case *api.NodeClaim:
			if leader {
				tags.Seen(object)
			}
		}
	}
	observer.Run(ctx, observer.Config{
		Watcher: c.watcher, Cache: cache, Provider: c.backend.provider, Kinds: c.watched, Seen: seen, Leader: leader, Shadow: c.Shadow,
		ZonalShift: c.Settings.ZonalShift, Submit: submit, SubmitDurable: c.loop.SubmitDurable, Ready: c.loop.Ready, Inspect: c.loop.Inspect, Logger: c.logger,
	})
}

func (c *controller) tagger() tagging.Tagger {
	tagger := tagging.Tagger{Cluster: c.eventWriter.Cluster(), Cloud: c.backend.provider}
	if c.Settings.ZonalShift {
		tagger.Shifted = observer.ShiftConfig{Now: time.Now, Inspect: c.loop.Inspect}.Shifted
	}
	return tagger
}
