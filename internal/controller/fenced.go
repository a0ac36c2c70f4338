package controller

import (
	"cmp"
	"context"
	"errors"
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

// fencedCloud gives every call a time-out and a metric, and puts the fence before those that change anything.
type fencedCloud struct {
	inner   cloud.Provider
	name    CloudName
	fence   func() error
	metrics *metrics.Metrics
	logger  *slog.Logger
}

func (f fencedCloud) read(ctx context.Context, method string, limit time.Duration, call func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	began := time.Now()
	err := call(bounded)
	if ctx.Err() != nil {
		return err
	}
	f.metrics.CloudCall(method, string(f.name), time.Since(began), err)
	if err != nil {
		f.logger.WarnContext(ctx, "cloud call failed", "method", method, "error", err)
	}
	return err
}

func (f fencedCloud) write(ctx context.Context, method string, call func(context.Context) error) error {
	if err := f.fence(); err != nil {
		return err
	}
	return f.read(ctx, method, callTimeout, call)
}

func (f fencedCloud) Catalog(ctx context.Context) (catalog *pb.Catalog, err error) {
	err = f.read(ctx, "Catalog", surveyTimeout, func(ctx context.Context) (err error) {
		catalog, err = f.inner.Catalog(ctx)
		return err
	})
	return catalog, err
}

func (f fencedCloud) ResolveClass(ctx context.Context, class *api.EC2NodeClass, readOnly bool) (status api.EC2NodeClassStatus, sizes *pb.ClassSizes, err error) {
	if !readOnly {
		if err := f.fence(); err != nil {
			return status, nil, err
		}
	}
	err = f.read(ctx, "ResolveClass", surveyTimeout, func(ctx context.Context) (err error) {
		status, sizes, err = f.inner.ResolveClass(ctx, class, readOnly)
		return err
	})
	return status, sizes, err
}

func (f fencedCloud) ReleaseClass(ctx context.Context, class *api.EC2NodeClass) error {
	return f.write(ctx, "ReleaseClass", func(ctx context.Context) error { return f.inner.ReleaseClass(ctx, class) })
}

// Prepare is a write because it may create a launch template.
func (f fencedCloud) Prepare(ctx context.Context, launch *pb.Launch, class *api.EC2NodeClass) (request string, err error) {
	err = f.write(ctx, "Prepare", func(ctx context.Context) (err error) {
		request, err = f.inner.Prepare(ctx, launch, class)
		return err
	})
	return request, err
}

func (f fencedCloud) Launch(ctx context.Context, request string) (result cloud.LaunchResult, err error) {
	err = f.write(ctx, "Launch", func(ctx context.Context) (err error) {
		result, err = f.inner.Launch(ctx, request)
		return err
	})
	return result, err
}

func (f fencedCloud) FindLaunch(ctx context.Context, stamp *pb.LaunchStamp) (found []*pb.Instance, err error) {
	err = f.read(ctx, "FindLaunch", callTimeout, func(ctx context.Context) (err error) {
		found, err = f.inner.FindLaunch(ctx, stamp)
		return err
	})
	return found, err
}

func (f fencedCloud) TagInstance(ctx context.Context, providerID, claim, node string) error {
	return f.write(ctx, "TagInstance", func(ctx context.Context) error { return f.inner.TagInstance(ctx, providerID, claim, node) })
}

func (f fencedCloud) Terminate(ctx context.Context, providerID string) (gone bool, err error) {
	err = f.write(ctx, "Terminate", func(ctx context.Context) (err error) {
		gone, err = f.inner.Terminate(ctx, providerID)
		return err
	})
	return gone, err
}

func (f fencedCloud) Instances(ctx context.Context) (instances []*pb.Instance, err error) {
	err = f.read(ctx, "Instances", surveyTimeout, func(ctx context.Context) (err error) {
		instances, err = f.inner.Instances(ctx)
		return err
	})
	return instances, err
}

// InstanceStatus leaves a denial to its caller, which warns once and carries on.
func (f fencedCloud) InstanceStatus(ctx context.Context) (findings []*pb.Interruption, err error) {
	failure := f.read(ctx, "InstanceStatus", callTimeout, func(ctx context.Context) error {
		if findings, err = f.inner.InstanceStatus(ctx); errors.Is(err, cloud.ErrDenied) {
			return nil
		}
		return err
	})
	return findings, cmp.Or(failure, err)
}

func (f fencedCloud) ZoneShifts(ctx context.Context) (shifts []*pb.ZoneShift, err error) {
	err = f.read(ctx, "ZoneShifts", callTimeout, func(ctx context.Context) (err error) {
		shifts, err = f.inner.ZoneShifts(ctx)
		return err
	})
	return shifts, err
}

// Notices is a write because it hides the messages from other readers.
func (f fencedCloud) Notices(ctx context.Context) (notices []cloud.Notice, err error) {
	err = f.write(ctx, "Notices", func(ctx context.Context) (err error) {
		notices, err = f.inner.Notices(ctx)
		return err
	})
	return notices, err
}

func (f fencedCloud) Acknowledge(ctx context.Context, notice cloud.Notice) error {
	err := f.write(ctx, "Acknowledge", func(ctx context.Context) error { return f.inner.Acknowledge(ctx, notice) })
	if err == nil {
		f.metrics.NoticesAcknowledged(1)
	}
	return err
}
