// Package livecloud runs the simulated cloud, and kubelets for its machines, beside a real API server.
package livecloud

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/simulated"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/livekubelet"
)

// The cloud and the kubelets are not karp, so its rate limit is not theirs.
const worldQPS = 1000

const requestTimeout = 30 * time.Second

// Open returns the cloud, and what plays its machines for as long as this replica leads. World may name a scenario file.
// Without reservations, karp is told of none.
func Open(ctx context.Context, access kube.Access, world string, reservations bool) (_ cloud.Provider, whileLeading func(context.Context), _ error) {
	played, err := loadWorld(world)
	if err != nil {
		return nil, nil, err
	}
	connect := func(agent string, timeout time.Duration) (*kube.Client, error) {
		return access.Server.Connect(kube.Options{Agent: agent, QPS: worldQPS, Burst: worldQPS, Timeout: timeout, Fence: access.Fence})
	}
	storeClient, err := connect("simulated-cloud", requestTimeout)
	if err != nil {
		return nil, nil, err
	}
	kubelets, err := connect("kubelet", 0)
	if err != nil {
		return nil, nil, err
	}
	store := storeClient.Store(access.Namespace)
	if err := refuseRealNodes(ctx, access, storeClient, store); err != nil {
		return nil, nil, err
	}
	knobs := played.CloudWorld(time.Now())
	knobs.NoReservations = !reservations
	provider, err := simulated.New(cloudworld.Config{Now: time.Now, World: knobs, Store: sharedStore{store, access.Fence}})
	if err != nil {
		return nil, nil, err
	}
	machines := func(ctx context.Context) ([]livekubelet.Machine, error) {
		all, err := provider.Machines(ctx)
		var running []livekubelet.Machine
		for _, m := range all {
			if !m.Instance.GetEnding() {
				running = append(running, machineIn(&played.World, m))
			}
		}
		return running, err
	}
	return provider, func(ctx context.Context) {
		livekubelet.Run(ctx, livekubelet.Config{Client: kubelets, Machines: machines, Fate: fateIn(&played.World), Logger: access.Logger})
	}, nil
}

// refuseRealNodes stops a trial that was pointed at the wrong cluster. It would take real instances
// for gone, and replace their nodes with ones that run nothing.
func refuseRealNodes(ctx context.Context, access kube.Access, client *kube.Client, store kube.Store) error {
	if access.ReadOnly {
		return nil
	}
	// Claims are read first: one that has a simulated instance is younger than its record.
	claims, err := client.Dynamic.Resource(kube.Claims).List(ctx, metav1.ListOptions{Limit: 100})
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
				claim.GetName(), access.Namespace)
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
