package controller

import (
	"context"
	"log/slog"
	"time"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/metrics"
	pb "github.com/karp-sh/karp/proto"
)

const (
	callTimeout = time.Minute
	// surveyTimeout is for calls that page through a whole region.
	surveyTimeout = 5 * time.Minute
)

// guardedCloud gives every call a time-out and a metric, and puts the fence before those that change anything.
type guardedCloud struct {
	inner   cloud.Provider
	name    CloudName
	fence   func() error
	metrics *metrics.Metrics
	logger  *slog.Logger
}

func (g guardedCloud) read(ctx context.Context, method string, limit time.Duration, call func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	began := time.Now()
	err := call(bounded)
	if ctx.Err() != nil {
		return err
	}
	g.metrics.CloudCall(method, string(g.name), time.Since(began), err)
	if err != nil {
		g.logger.WarnContext(ctx, "cloud call failed", "method", method, "error", err)
	}
	return err
}

func (g guardedCloud) write(ctx context.Context, method string, call func(context.Context) error) error {
	if err := g.fence(); err != nil {
		return err
	}
	return g.read(ctx, method, callTimeout, call)
}

func (g guardedCloud) Catalog(ctx context.Context) (catalog *pb.Catalog, err error) {
	err = g.read(ctx, "Catalog", surveyTimeout, func(ctx context.Context) (err error) {
		catalog, err = g.inner.Catalog(ctx)
		return err
	})
	return catalog, err
}

func (g guardedCloud) ResolveClass(ctx context.Context, class *api.EC2NodeClass, readOnly bool) (status api.EC2NodeClassStatus, sizes *pb.ClassSizes, err error) {
	if !readOnly {
		if err := g.fence(); err != nil {
			return status, nil, err
		}
	}
	err = g.read(ctx, "ResolveClass", surveyTimeout, func(ctx context.Context) (err error) {
		status, sizes, err = g.inner.ResolveClass(ctx, class, readOnly)
		return err
	})
	return status, sizes, err
}

func (g guardedCloud) ReleaseClass(ctx context.Context, class *api.EC2NodeClass) error {
	return g.write(ctx, "ReleaseClass", func(ctx context.Context) error { return g.inner.ReleaseClass(ctx, class) })
}

// Prepare is a write because it may create a launch template.
func (g guardedCloud) Prepare(ctx context.Context, launch *pb.Launch, class *api.EC2NodeClass) (request string, err error) {
	err = g.write(ctx, "Prepare", func(ctx context.Context) (err error) {
		request, err = g.inner.Prepare(ctx, launch, class)
		return err
	})
	return request, err
}

func (g guardedCloud) Launch(ctx context.Context, request string) (result cloud.LaunchResult, err error) {
	err = g.write(ctx, "Launch", func(ctx context.Context) (err error) {
		result, err = g.inner.Launch(ctx, request)
		return err
	})
	return result, err
}

func (g guardedCloud) FindLaunch(ctx context.Context, stamp *pb.LaunchStamp) (found []*pb.Instance, err error) {
	err = g.read(ctx, "FindLaunch", callTimeout, func(ctx context.Context) (err error) {
		found, err = g.inner.FindLaunch(ctx, stamp)
		return err
	})
	return found, err
}

func (g guardedCloud) TagInstance(ctx context.Context, providerID, claim, node string) error {
	return g.write(ctx, "TagInstance", func(ctx context.Context) error { return g.inner.TagInstance(ctx, providerID, claim, node) })
}

func (g guardedCloud) Terminate(ctx context.Context, providerID string) (gone bool, err error) {
	err = g.write(ctx, "Terminate", func(ctx context.Context) (err error) {
		gone, err = g.inner.Terminate(ctx, providerID)
		return err
	})
	return gone, err
}

func (g guardedCloud) Instances(ctx context.Context) (instances []*pb.Instance, err error) {
	err = g.read(ctx, "Instances", surveyTimeout, func(ctx context.Context) (err error) {
		instances, err = g.inner.Instances(ctx)
		return err
	})
	return instances, err
}

// Notices is a write because it hides the messages from other readers.
func (g guardedCloud) Notices(ctx context.Context) (notices []cloud.Notice, err error) {
	err = g.write(ctx, "Notices", func(ctx context.Context) (err error) {
		notices, err = g.inner.Notices(ctx)
		return err
	})
	return notices, err
}

func (g guardedCloud) Acknowledge(ctx context.Context, notice cloud.Notice) error {
	err := g.write(ctx, "Acknowledge", func(ctx context.Context) error { return g.inner.Acknowledge(ctx, notice) })
	if err == nil {
		g.metrics.NoticesAcknowledged(1)
	}
	return err
}
