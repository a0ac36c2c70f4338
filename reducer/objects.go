package reducer

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// observe applies the observation of anything but a pod.
func (r reduction) observe(event *pb.Event) error {
	switch kind := event.Kind.(type) {
	case *pb.Event_Node:
		return r.observeNode(kind.Node)
	case *pb.Event_Claim:
		return r.observeClaim(kind.Claim)
	case *pb.Event_Removed:
		return r.remove(kind.Removed.Kind, kind.Removed.Name)
	case *pb.Event_Instance:
		r.observeInstance(kind.Instance)
	case *pb.Event_Interruption:
		r.interrupt(kind.Interruption)
	case *pb.Event_Catalog:
		r.Catalog = kind.Catalog
		r.reviewOverlays(pb.ObjectKind_OBJECT_KIND_CATALOG)
		r.wake(kinds.WakesSupply)
	case *pb.Event_Prices:
		r.reprice(kind.Prices)
	case *pb.Event_ReservationCounts:
		r.observeCounts(kind.ReservationCounts)
	case *pb.Event_ZoneShifts:
		r.observeShifts(kind.ZoneShifts.Shifts)
	case *pb.Event_CloudHealth:
		r.observeCloudHealth(kind.CloudHealth)
	default:
		return r.store(event)
	}
	return nil
}

// store keeps an object as the table of kinds says. A few kinds have a rule of their own besides.
func (r reduction) store(event *pb.Event) error {
	kind, object := kinds.All.Observed(event)
	if kind == nil {
		return fmt.Errorf("the reducer has no rule for %T", event.Kind)
	}
	switch object := object.Message.(type) {
	case *pb.Pool:
		r.observePool(object)
	case *pb.NodeClass:
		r.observeNodeClass(object)
	case *pb.ClassSizes:
		if resized(r.NodeClassSizes.Get(object.NodeClass), object) {
			r.forgetSizes(object.NodeClass)
		}
		r.noteReselection(object)
		before := r.NodeClassSizes.Get(object.NodeClass).GetHashes()
		if len(before) > 0 && len(object.Hashes) > 0 && !slices.EqualFunc(before, object.Hashes, func(a, b *pb.FieldHash) bool { return proto.Equal(a, b) }) {
			r.classEdited(object.NodeClass)
		}
	case *pb.DaemonSet:
		r.Memory.DaemonsChangedMs = r.NowMs
		// A node that is closed may be waiting for it.
		r.visitWhere(func(h *state.Host) bool { return h.Node != nil && !h.Initialized() })
	}
	kind.Store.Put(&r.Objects, object)
	r.reviewOverlays(kind.ID)
	r.reviewBuffers(kind.ID)
	r.wake(kind.Wakes)
	return nil
}

func (r reduction) remove(id pb.ObjectKind, name string) error {
	switch id {
	case pb.ObjectKind_OBJECT_KIND_NODE:
		r.removeNode(name)
		return nil
	case pb.ObjectKind_OBJECT_KIND_CLAIM:
		r.removeClaim(name)
		return nil
	default:
	}
	kind := kinds.All.Find(id)
	if kind == nil || kind.Store == nil {
		return fmt.Errorf("an object of kind %s cannot be removed by name", id)
	}
	r.discard(kind, name)
	return nil
}

// discard is the reverse of store.
func (r reduction) discard(kind *kinds.Kind, name string) {
	switch kind.ID {
	case pb.ObjectKind_OBJECT_KIND_INSTANCE:
		r.forgetInstance(name)
	case pb.ObjectKind_OBJECT_KIND_POOL:
		r.forgetPool(name)
	case pb.ObjectKind_OBJECT_KIND_CLASS_SIZES:
		r.forgetSizes(name)
	case pb.ObjectKind_OBJECT_KIND_VOLUME_ATTACHMENT:
		if h := r.HostOfNode(r.Attachments.Get(name).GetNode()); h != nil && h.Deleting() {
			r.visit(h, 0)
		}
	default:
	}
	kind.Store.Delete(&r.Objects, name)
	r.reviewOverlays(kind.ID)
	r.reviewBuffers(kind.ID)
	r.wake(kind.Wakes)
}

func (r reduction) reprice(prices *pb.Prices) {
	if r.Catalog == nil {
		return
	}
	r.Reprice(prices)
	r.ease()
	r.resweep()
}

func (r reduction) observeCloudHealth(health *pb.CloudHealth) {
	m := r.Memory
	m.CloudFailures = slices.DeleteFunc(m.CloudFailures, func(f *pb.CloudHealth) bool { return f.Operation == health.Operation })
	if health.Error != "" {
		m.CloudFailures = append(m.CloudFailures, health)
	}
	r.Schedule(pb.Pass_STAGE_POOLS, poolSettleMs)
}

func (r reduction) observeNodeClass(class *pb.NodeClass) {
	template := func(c *pb.NodeClass) *pb.NodeClass {
		return &pb.NodeClass{Hashes: c.GetHashes(), Subnets: c.GetSubnets(), SecurityGroups: c.GetSecurityGroups(), Images: c.GetImages()}
	}
	before := r.NodeClasses.Get(class.Name)
	if proto.Equal(template(before), template(class)) {
		return
	}
	r.Memory.TemplatesChangedMs = r.NowMs
	// A status that is lost for a while, as when the cloud does not answer, is no edit.
	if before != nil && (before.Generation != class.Generation || len(before.Images) > 0 && len(class.Images) > 0) {
		r.classEdited(class.Name)
	}
}

func (r reduction) classEdited(class string) {
	r.Memory.TemplatesChangedMs = r.NowMs
	for name, pool := range r.Pools.All() {
		if pool.NodeClass == class {
			r.templateChanged(name)
		}
	}
}

// templateChanged forgets what a pool's earlier nodes have shown.
func (r reduction) templateChanged(pool string) {
	m := r.rememberPool(pool)
	r.markSpoiled(m.Roll)
	m.TemplateChangedMs, m.Roll, m.FailedRounds, m.FailedMs = r.NowMs, nil, 0, 0
	r.forgetEvidence(pool)
	for _, buffer := range r.Memory.Buffers {
		r.forgetLosses(buffer)
	}
}

func (r reduction) observePool(pool *pb.Pool) {
	before := r.Pools.Get(pool.Name)
	// A leader's own memory is ahead of the mirror; anyone else's is behind it.
	behind := r.Epoch.GetRole() != pb.Epoch_ROLE_LEADER || !r.Synced()
	if behind && !proto.Equal(before.GetRollHalt(), pool.RollHalt) {
		r.adoptHalt(r.rememberPool(pool.Name), pool.RollHalt)
	}
	if !proto.Equal(&pb.Pool{Hashes: before.GetHashes(), Requirements: before.GetRequirements()}, &pb.Pool{Hashes: pool.Hashes, Requirements: pool.Requirements}) {
		if r.Memory.TemplatesChangedMs = r.NowMs; before != nil {
			r.templateChanged(pool.Name)
		}
	}
	if m := r.rememberPool(pool.Name); before != nil && before.Generation != pool.Generation {
		m.Registrations = nil
	}
	if pool.GetReplicas() < before.GetReplicas() {
		r.rememberPool(pool.Name).ScaledDownMs = r.NowMs
	}
	if behind {
		r.dropMeasures(pool.Name)
		for _, measure := range pool.Measures {
			if measure.Pool == pool.Name {
				r.Memory.Measures = append(r.Memory.Measures, measure)
			}
		}
	}
}

func (r reduction) forgetPool(name string) {
	r.Memory.Pools = slices.DeleteFunc(r.Memory.Pools, func(m *pb.PoolMemory) bool { return m.Pool == name })
	r.dropMeasures(name)
	if r.forgetLearned(func(l *pb.LearnSize) bool { return l.Pool == name }) {
		r.rederiveStarting()
	}
}

func (r reduction) dropMeasures(pool string) {
	r.Memory.Measures = slices.DeleteFunc(r.Memory.Measures, func(m *pb.Measure) bool { return m.Pool == pool })
}

// poolMemory returns the memory of a pool that exists, or nil.
func (r reduction) poolMemory(pool string) *pb.PoolMemory {
	if r.Pools.Has(pool) {
		return r.rememberPool(pool)
	}
	return r.PoolMemory(pool)
}

func (r reduction) rememberPool(pool string) *pb.PoolMemory {
	m := r.PoolMemory(pool)
	if m == nil {
		m = &pb.PoolMemory{Pool: pool}
		r.Memory.Pools = append(r.Memory.Pools, m)
	}
	return m
}

func (r reduction) quarantine(q *pb.Quarantine) {
	if !q.Lifted {
		r.Quarantined = append(r.Quarantined, q)
		return
	}
	r.Quarantined = slices.DeleteFunc(r.Quarantined, func(held *pb.Quarantine) bool { return model.Lifts(q, held) })
	r.reconsiderAll()
}
