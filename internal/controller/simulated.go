package controller

import (
	"context"
	"time"

	"github.com/karp-sh/karp/cloud/simulated"
	"github.com/karp-sh/karp/internal/kube"
	"github.com/karp-sh/karp/internal/standin"
)

// The cloud and the kubelets are not karp, so its rate limit is not theirs.
const worldQPS = 1000

func (c *controller) openSimulated() (backend, error) {
	connect := func(agent string, timeout time.Duration) (*kube.Client, error) {
		return c.server.Connect(kube.Options{Agent: agent, QPS: worldQPS, Burst: worldQPS, Timeout: timeout, Fence: c.fence})
	}
	storeClient, err := connect("simulated-cloud", requestTimeout)
	if err != nil {
		return backend{}, err
	}
	kubelets, err := connect("kubelet", 0)
	if err != nil {
		return backend{}, err
	}
	provider, err := simulated.New(simulated.Config{
		Now: time.Now, Store: sharedStore{storeClient.Store(c.namespace()), c.fence},
	})
	if err != nil {
		return backend{}, err
	}
	machines := func(ctx context.Context) ([]standin.Machine, error) {
		all, err := provider.Machines(ctx)
		var running []standin.Machine
		for _, m := range all {
			if !m.Instance.GetEnding() {
				running = append(running, standin.Machine{Node: m.Node, VolumeLimits: m.VolumeLimits, Joins: time.UnixMilli(m.Instance.GetLaunchedMs()).Add(2 * time.Second)})
			}
		}
		return running, err
	}
	return backend{provider: provider, whileLeading: func(ctx context.Context) {
		standin.Run(ctx, standin.Config{Client: kubelets, Machines: machines, Logger: c.logger})
	}}, nil
}

// sharedStore leaves the clearing out of old records, which the cloud does as it lists, to the leader.
type sharedStore struct {
	kube.Store
	fence func() error
}

func (s sharedStore) Delete(ctx context.Context, key string) error {
	if leads := s.fence() == nil; !leads {
		return nil
	}
	return s.Store.Delete(ctx, key)
}
