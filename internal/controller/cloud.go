package controller

import (
	"context"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws"
)

// backend is a cloud, ready for use.
type backend struct {
	provider cloud.Provider
	// whileLeading, if set, runs for as long as this replica acts.
	whileLeading func(context.Context)
}

func (c *controller) openCloud(ctx context.Context) (opened backend, err error) {
	switch c.Cloud {
	case Simulated:
		opened, err = c.openSimulated(ctx)
	case AWS:
		opened.provider, err = aws.New(ctx, c.Run, c.server.Config, c.fence)
	}
	opened.provider = guardedCloud{inner: opened.provider, name: c.Cloud, fence: c.fence, metrics: c.metrics, logger: c.logger}
	return opened, err
}
