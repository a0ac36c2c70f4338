package actuator

import (
	"context"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

func (t *task) updatePool(ctx context.Context, update *pb.UpdatePool) error {
	change := func(pool *api.NodePool) error {
		projection.SetGuard(pool, update.GetMeasures(), update.GetGuardCleared())
		if len(update.GetHashes()) > 0 {
			projection.SetPoolDriftHashes(pool, update.GetHashes())
		}
		status := &pool.Status
		// Zeros are written out, since dashboards and kubectl's columns read them.
		status.Resources = corev1.ResourceList{
			corev1.ResourceCPU: {}, corev1.ResourceMemory: {}, corev1.ResourcePods: {}, corev1.ResourceEphemeralStorage: {},
		}
		maps.Copy(status.Resources, projection.KubeResources(update.GetUsage()))
		status.Resources[model.ResourceNodes] = *resource.NewQuantity(update.GetNodes(), resource.DecimalSI)
		status.Nodes, status.NodeClassObservedGeneration = new(update.GetNodes()), update.GetNodeClassGeneration()
		setConditions(&status.Conditions, update.GetConditions(), update.GetGeneration(), t.now())
		return nil
	}
	return edit(ctx, t, pb.ObjectKind_OBJECT_KIND_POOL, Ref{Name: update.GetPool(), UID: update.GetUid()}, t.Cluster.EditPool, change, projection.Pool)
}

type readPool struct {
	pool   *api.NodePool
	hashes []*pb.FieldHash
}

// poolCache lets the claims of one pass share one read of their pool. It serves no later pass: the
// pool may since have been replaced by its twin, and a claim owned by the old UID would be collected.
type poolCache struct {
	mu        sync.Mutex
	decidedMs int64
	byName    map[string]readPool
}

func (c *poolCache) get(name string, decidedMs int64) (readPool, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read, ok := c.byName[name]
	return read, ok && c.decidedMs == decidedMs
}

func (c *poolCache) put(read readPool, decidedMs int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil || c.decidedMs != decidedMs {
		c.byName, c.decidedMs = map[string]readPool{}, decidedMs
	}
	c.byName[read.pool.Name] = read
}
