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
		projection.SetRollHalt(pool, update.GetRollHalt())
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
	byName    map[string]*sharedRead
}

// sharedRead may be looked at once over is closed. It is empty if the read gave nothing usable.
type sharedRead struct {
	readPool
	over chan struct{}
}

// get waits for the read of the first to ask, since a pass's claims are created side by side.
// Whoever gets an empty read must make one, and call done.
func (c *poolCache) get(name string, decidedMs int64) (read readPool, done func(readPool)) {
	c.mu.Lock()
	if c.byName == nil || c.decidedMs != decidedMs {
		c.byName, c.decidedMs = map[string]*sharedRead{}, decidedMs
	}
	shared, begun := c.byName[name]
	if !begun {
		shared = &sharedRead{over: make(chan struct{})}
		c.byName[name] = shared
	}
	c.mu.Unlock()
	if begun {
		<-shared.over
		return shared.readPool, func(readPool) {}
	}
	return readPool{}, func(read readPool) {
		shared.readPool = read
		close(shared.over)
	}
}
