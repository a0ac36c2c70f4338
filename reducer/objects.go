package reducer

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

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
		return r.remove(kind.Removed)
	case *pb.Event_Instance:
		r.observeInstance(kind.Instance)
	case *pb.Event_Interruption:
		r.interrupt(kind.Interruption)
	case *pb.Event_Pool:
		r.observePool(kind.Pool)
	case *pb.Event_NodeClass:
		r.observeNodeClass(kind.NodeClass)
	case *pb.Event_Catalog:
		r.Catalog = kind.Catalog
		r.supplyChanged()
	case *pb.Event_ClassSizes:
		r.NodeClassSizes.Put(kind.ClassSizes.NodeClass, kind.ClassSizes)
		r.forgetSizes(kind.ClassSizes.NodeClass)
	case *pb.Event_Prices:
		r.reprice(kind.Prices)
	case *pb.Event_CloudHealth:
		r.observeCloudHealth(kind.CloudHealth)
	case *pb.Event_PodBudget:
		r.PodBudgets.Put(kind.PodBudget.Name, kind.PodBudget)
		r.podBudgetsChanged()
	case *pb.Event_VolumeAttachment:
		r.Attachments.Put(kind.VolumeAttachment.Name, kind.VolumeAttachment)
	default:
		return r.observeConstraint(event)
	}
	return nil
}

// observeConstraint applies the objects that bear only on where pods can go.
func (r reduction) observeConstraint(event *pb.Event) error {
	switch kind := event.Kind.(type) {
	case *pb.Event_DaemonSet:
		r.DaemonSets.Put(kind.DaemonSet.Name, kind.DaemonSet)
	case *pb.Event_Namespace:
		r.Namespaces.Put(kind.Namespace.Name, kind.Namespace)
	case *pb.Event_LimitRange:
		r.LimitRanges.Put(kind.LimitRange.Name, kind.LimitRange)
	case *pb.Event_VolumeClaim:
		r.VolumeClaims.Put(kind.VolumeClaim.Name, kind.VolumeClaim)
	case *pb.Event_Volume:
		r.Volumes.Put(kind.Volume.Name, kind.Volume)
	case *pb.Event_StorageClass:
		r.StorageClasses.Put(kind.StorageClass.Name, kind.StorageClass)
	case *pb.Event_CsiNode:
		r.CSINodes.Put(kind.CsiNode.Name, kind.CsiNode)
	default:
		return fmt.Errorf("the reducer has no rule for %T", kind)
	}
	r.constraintChanged()
	return nil
}

func (r reduction) remove(ref *pb.ObjectRef) error {
	name := ref.Name
	switch ref.Kind {
	case pb.ObjectKind_OBJECT_KIND_NODE:
		r.removeNode(name)
	case pb.ObjectKind_OBJECT_KIND_CLAIM:
		r.removeClaim(name)
	case pb.ObjectKind_OBJECT_KIND_INSTANCE:
		r.removeInstance(name)
	case pb.ObjectKind_OBJECT_KIND_POOL:
		r.removePool(name)
	case pb.ObjectKind_OBJECT_KIND_NODE_CLASS:
		r.NodeClasses.Delete(name)
		r.reconsiderAll()
	case pb.ObjectKind_OBJECT_KIND_CLASS_SIZES:
		r.NodeClassSizes.Delete(name)
		r.forgetSizes(name)
	case pb.ObjectKind_OBJECT_KIND_POD_BUDGET:
		r.PodBudgets.Delete(name)
		r.podBudgetsChanged()
	case pb.ObjectKind_OBJECT_KIND_VOLUME_ATTACHMENT:
		if h := r.HostOfNode(r.Attachments.Get(name).GetNode()); h != nil && h.Deleting() {
			r.visit(h, 0)
		}
		r.Attachments.Delete(name)
	default:
		return r.removeConstraint(ref)
	}
	return nil
}

func (r reduction) removeConstraint(ref *pb.ObjectRef) error {
	switch ref.Kind {
	case pb.ObjectKind_OBJECT_KIND_DAEMON_SET:
		r.DaemonSets.Delete(ref.Name)
	case pb.ObjectKind_OBJECT_KIND_NAMESPACE:
		r.Namespaces.Delete(ref.Name)
	case pb.ObjectKind_OBJECT_KIND_LIMIT_RANGE:
		r.LimitRanges.Delete(ref.Name)
	case pb.ObjectKind_OBJECT_KIND_VOLUME_CLAIM:
		r.VolumeClaims.Delete(ref.Name)
	case pb.ObjectKind_OBJECT_KIND_VOLUME:
		r.Volumes.Delete(ref.Name)
	case pb.ObjectKind_OBJECT_KIND_STORAGE_CLASS:
		r.StorageClasses.Delete(ref.Name)
	case pb.ObjectKind_OBJECT_KIND_CSI_NODE:
		r.CSINodes.Delete(ref.Name)
	default:
		return fmt.Errorf("an object of kind %s cannot be removed by name", ref.Kind)
	}
	r.constraintChanged()
	return nil
}

func (r reduction) constraintChanged() {
	if r.Refusals.Len() > 0 {
		r.replanSoon()
	}
	r.resweep()
}

func (r reduction) podBudgetsChanged() {
	for _, h := range r.Hosts.All() {
		if h.MarkedForDeletion() && (len(h.Memory.Waiting) > 0 || h.Claim == nil || !h.Deleting()) {
			r.visit(h, podSettleMs)
			r.replan(r.Settings.GetBatchMaxMs())
		}
	}
	r.resweep()
}

func (r reduction) supplyChanged() {
	r.rederiveStarting()
	r.reconsiderAll()
}

// rederiveStarting updates the hosts whose labels and size are still a forecast.
func (r reduction) rederiveStarting() {
	for _, h := range r.Hosts.Values() {
		if h.Node == nil || !h.Initialized() {
			r.Rederive(h)
		}
	}
}

// forgetSizes drops what was learned of a node class whose listed sizes have changed.
func (r reduction) forgetSizes(nodeClass string) {
	r.Memory.LearnedSizes = slices.DeleteFunc(slices.Clone(r.Memory.LearnedSizes), func(l *pb.LearnSize) bool { return l.NodeClass == nodeClass })
	r.supplyChanged()
}

// reprice copies what it changes: the old catalog may still be in an event or a snapshot.
func (r reduction) reprice(prices *pb.Prices) {
	old := r.Catalog
	if old == nil {
		return
	}
	types := slices.Clone(old.Types)
	for _, price := range prices.Offerings {
		i, found := slices.BinarySearchFunc(types, price.InstanceType, func(t *pb.InstanceType, name string) int { return strings.Compare(t.Name, name) })
		if !found {
			continue
		}
		offerings := slices.Clone(types[i].Offerings)
		for j, o := range offerings {
			if o.Zone == price.Zone && o.CapacityType == price.CapacityType {
				offerings[j] = &pb.Offering{Zone: o.Zone, CapacityType: o.CapacityType, PriceMicros: price.PriceMicros}
			}
		}
		types[i] = &pb.InstanceType{Name: types[i].Name, Labels: types[i].Labels, Offerings: offerings}
	}
	r.Catalog = &pb.Catalog{Types: types, Zones: old.Zones, BuiltinPrices: old.BuiltinPrices, ModelledSpot: old.ModelledSpot}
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
	if !proto.Equal(template(r.NodeClasses.Get(class.Name)), template(class)) {
		r.Memory.TemplatesChangedMs = r.NowMs
	}
	r.NodeClasses.Put(class.Name, class)
	r.reconsiderAll()
}

func (r reduction) observePool(pool *pb.Pool) {
	before := r.Pools.Get(pool.Name)
	if !proto.Equal(&pb.Pool{Hashes: before.GetHashes(), Requirements: before.GetRequirements()}, &pb.Pool{Hashes: pool.Hashes, Requirements: pool.Requirements}) {
		r.Memory.TemplatesChangedMs = r.NowMs
	}
	r.Pools.Put(pool.Name, pool)
	if m := r.poolMemory(pool.Name); before != nil && before.Generation != pool.Generation {
		m.Registrations = nil
	}
	// A leader's own memory is ahead of the mirror; anyone else's is behind it.
	if r.Epoch.GetRole() != pb.Epoch_ROLE_LEADER || !r.Synced() {
		r.dropMeasures(pool.Name)
		for _, measure := range pool.Measures {
			if measure.Pool == pool.Name {
				r.Memory.Measures = append(r.Memory.Measures, measure)
			}
		}
	}
	r.reconsiderAll()
}

func (r reduction) removePool(name string) {
	r.Pools.Delete(name)
	r.Memory.Pools = slices.DeleteFunc(r.Memory.Pools, func(m *pb.PoolMemory) bool { return m.Pool == name })
	r.dropMeasures(name)
	r.reconsiderAll()
}

func (r reduction) dropMeasures(pool string) {
	r.Memory.Measures = slices.DeleteFunc(r.Memory.Measures, func(m *pb.Measure) bool { return m.Pool == pool })
}

// poolMemory returns the memory of a pool that exists, or nil.
func (r reduction) poolMemory(pool string) *pb.PoolMemory {
	m := r.PoolMemory(pool)
	if m == nil && r.Pools.Has(pool) {
		m = &pb.PoolMemory{Pool: pool}
		r.Memory.Pools = append(r.Memory.Pools, m)
	}
	return m
}
