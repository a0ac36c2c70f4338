package controller

import (
	"context"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws"
	"github.com/karp-sh/karp/internal/controller/kube"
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
		access := kube.Access{Server: c.server, Namespace: c.namespace(), ReadOnly: c.Shadow, Fence: c.fence, Logger: c.logger}
		opened.provider, opened.whileLeading, err = c.OpenSimulated(ctx, access, c.World, c.Settings.GetReservedCapacity())
	case AWS:
		opened.provider, err = c.openAWS(ctx)
	}
	opened.provider = fencedCloud{inner: opened.provider, name: c.Cloud, fence: c.fence, metrics: c.metrics, logger: c.logger}
	return opened, err
}

func (c *controller) openAWS(ctx context.Context) (cloud.Provider, error) {
	provider, err := aws.New(ctx, c.Run, c.server.Config, c.fence)
	if err != nil {
		return nil, err
	}
	examiner, err := aws.NewExaminer(provider)
	c.metrics.UserDataBytes = examiner.UserDataBytes
	return provider, err
}
