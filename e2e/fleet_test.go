//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/karp-sh/karp/cloud/simulated"
	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/controller/kube"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
)

// instances returns the provider IDs of what runs in the simulated cloud, whether karp knows it or not.
func instances(c *harness.Cluster) []string {
	client := &kube.Client{Typed: c.Client}
	cloud, err := simulated.New(cloudworld.Config{Now: time.Now, Store: client.Store(harness.KarpNamespace)})
	c.Must(err)
	machines, err := cloud.Machines(context.Background())
	c.Must(err)
	var ids []string
	for _, machine := range machines {
		ids = append(ids, machine.Instance.GetProviderId())
	}
	slices.Sort(ids)
	return ids
}

// fleetOf checks that there are exactly n ready claims, and one node and one instance for each.
func fleetOf(c *harness.Cluster, n int) func() error {
	return func() error {
		var claimed, joined []string
		for _, claim := range c.Claims() {
			if !meta.IsStatusConditionTrue(claim.Status.Conditions, model.ConditionReady) || claim.DeletionTimestamp != nil {
				return fmt.Errorf("claim %s is not ready, or is being deleted: %+v", claim.Name, claim.Status.Conditions)
			}
			claimed = append(claimed, claim.Status.ProviderID)
		}
		for _, node := range c.Nodes() {
			joined = append(joined, node.Spec.ProviderID)
		}
		slices.Sort(claimed)
		slices.Sort(joined)
		if running := instances(c); len(claimed) != n || !slices.Equal(claimed, joined) || !slices.Equal(claimed, running) {
			return fmt.Errorf("want %d of each:\nclaims    %v\nnodes     %v\ninstances %v", n, claimed, joined, running)
		}
		return nil
	}
}

// anyClaim checks that some claim passes a test.
func anyClaim(c *harness.Cluster, test func(api.NodeClaim) bool) func() error {
	return func() error {
		if !slices.ContainsFunc(c.Claims(), test) {
			return errors.New("there is no such claim")
		}
		return nil
	}
}

// countClaims counts every claim that exists from now on, however briefly.
func countClaims(t *testing.T, c *harness.Cluster) *atomic.Int64 {
	t.Helper()
	count := new(atomic.Int64)
	informer := dynamicinformer.NewFilteredDynamicInformer(c.Dynamic, harness.Claims, "", 0, nil, nil).Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { count.Add(1) }})
	c.Must(err)
	go informer.RunWithContext(t.Context())
	cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced)
	return count
}
