package controller

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karp-sh/karp/cloud/simulated"
	"github.com/karp-sh/karp/internal/cloudworld"
	"github.com/karp-sh/karp/internal/kube"
	"github.com/karp-sh/karp/internal/standin"
)

// The cloud and the kubelets are not karp, so its rate limit is not theirs.
const worldQPS = 1000

func (c *controller) openSimulated(ctx context.Context) (backend, error) {
	played, err := loadWorld(c.World)
	if err != nil {
		return backend{}, err
	}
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
	store := storeClient.Store(c.namespace())
	if err := c.refuseRealNodes(ctx, store); err != nil {
		return backend{}, err
	}
	provider, err := simulated.New(cloudworld.Config{
		Now: time.Now, World: played.CloudWorld(time.Now()), Store: sharedStore{store, c.fence},
	})
	if err != nil {
		return backend{}, err
	}
	machines := func(ctx context.Context) ([]standin.Machine, error) {
		all, err := provider.Machines(ctx)
		var running []standin.Machine
		for _, m := range all {
			if !m.Instance.GetEnding() {
				running = append(running, machineIn(&played.World, m))
			}
		}
		return running, err
	}
	return backend{provider: provider, whileLeading: func(ctx context.Context) {
		standin.Run(ctx, standin.Config{Client: kubelets, Machines: machines, Fate: fateIn(&played.World), Logger: c.logger})
	}}, nil
}

// refuseRealNodes stops a trial that was pointed at the wrong cluster. It would take real instances
// for gone, and replace their nodes with ones that run nothing.
func (c *controller) refuseRealNodes(ctx context.Context, store kube.Store) error {
	if c.Shadow {
		return nil
	}
	// Claims are read first: one that has a simulated instance is younger than its record.
	claims, err := c.writer.Dynamic.Resource(kube.Claims).List(ctx, metav1.ListOptions{Limit: 100})
	if err != nil {
		return fmt.Errorf("listing NodeClaims: %w", err)
	}
	records, err := store.List(ctx)
	if err != nil {
		return fmt.Errorf("reading the simulated cloud's ConfigMaps: %w", err)
	}
	for _, claim := range claims.Items {
		if id, _, _ := unstructured.NestedString(claim.Object, "status", "providerID"); id != "" && len(records) == 0 {
			return fmt.Errorf("--cloud simulated would remove real nodes: NodeClaim %s has an instance, and none was simulated in namespace %s",
				claim.GetName(), c.namespace())
		}
	}
	return nil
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
