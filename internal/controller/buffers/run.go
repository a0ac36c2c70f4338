package buffers

import (
	"context"
	"slices"
	"time"

	"github.com/karp-sh/karp/internal/controller/observer"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

// Controller runs a Resolver in real time.
type Controller struct {
	resolver *Resolver
	submit   observer.Submit
	changed  chan struct{}
}

// NewController returns a controller that waits for Run, and hands what it reads to submit.
func NewController(config Config, submit observer.Submit) *Controller {
	return &Controller{resolver: NewResolver(config), submit: submit, changed: make(chan struct{}, 1)}
}

// Submit is for the watches. It passes their inputs on, and only then wakes the resolver, which reads buffers from the engine.
func (c *Controller) Submit(ctx context.Context, inputs ...intake.Input) error {
	news := slices.ContainsFunc(inputs, isOfBuffers)
	err := c.submit(ctx, inputs...)
	if news {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
	return err
}

func isOfBuffers(input intake.Input) bool {
	switch input := input.(type) {
	case intake.Observation:
		return input.Kind == pb.ObjectKind_OBJECT_KIND_BUFFER
	case intake.ListEnd:
		return input.Kind == pb.ObjectKind_OBJECT_KIND_BUFFER
	default:
		return false
	}
}

// Run resolves until ctx ends. Nothing is submitted after it returns.
func (c *Controller) Run(ctx context.Context) {
	for {
		inputs, again := c.resolver.Poll(ctx)
		if ctx.Err() != nil || len(inputs) > 0 && c.submit(ctx, inputs...) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
		case <-time.After(again):
		}
	}
}
