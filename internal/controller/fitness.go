package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/karp-sh/karp/internal/controller/observer"
)

const (
	// unsyncedLimit is several times what the largest cluster takes to list.
	unsyncedLimit = 5 * time.Minute
	readyPeriod   = 100 * time.Millisecond
	fitnessPeriod = time.Second
)

// campaign takes the lease only while this replica can work, since a leader that cannot would keep
// it from one that can. The first wait is here because the elector looks only every few seconds.
func (c *controller) campaign(ctx context.Context, elected func()) error {
	if c.lease == nil {
		<-ctx.Done()
		return nil
	}
	for c.loop.Ready() != nil {
		if !observer.Sleep(ctx, readyPeriod) {
			return ctx.Err()
		}
	}
	return c.lease.Run(ctx, c.loop.Ready, elected)
}

// watchFitness fails when the engine is stuck, or when the holder of the lease has been out of sync
// for too long. Such a leader decides nothing, so its going costs nothing even if no other replica
// can do better: the first to be in sync again, its own successor included, leads.
func (c *controller) watchFitness(ctx context.Context) error {
	for fitAt := time.Now(); ; {
		if !observer.Sleep(ctx, fitnessPeriod) {
			return ctx.Err()
		}
		if err := c.loop.Live(); err != nil {
			return err
		}
		if err := c.loop.Ready(); err == nil || c.lease == nil || c.lease.Fence() != nil {
			fitAt = time.Now()
		} else if time.Since(fitAt) >= unsyncedLimit {
			return fmt.Errorf("giving up the leader lease after %v: %w", unsyncedLimit, err)
		}
	}
}
