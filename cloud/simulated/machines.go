package simulated

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

func (c *provider) Machines(ctx context.Context) ([]cloudworld.Machine, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	var machines []cloudworld.Machine
	for _, m := range c.existing() {
		machines = append(machines, c.describe(m))
	}
	return machines, nil
}

func (c *provider) Machine(providerID string) (cloudworld.Machine, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.machines[providerID]
	if m == nil || m.gone(c.nowMs()) {
		return cloudworld.Machine{}, false
	}
	return c.describe(m), true
}

func (c *provider) Adopt(ctx context.Context, existing cloudworld.Existing) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := existing.Instance
	if c.machines[i.ProviderId] != nil {
		return nil
	}
	_, err := c.add(ctx, recordKey("launch", i.ProviderId), &record{Launch: &launchRecord{
		order: order{Pool: i.Pool, SecurityGroups: i.SecurityGroups, PlacementGroup: i.PlacementGroup, Machine: api.EC2NodeClassSpec{AMIFamily: existing.Family}}, LaunchedMs: i.LaunchedMs, Node: existing.Node,
		Instances: []launched{{offeringOf(i.GetOffering()), i.ProviderId, i.Image, i.Subnet}},
	}})
	return err
}

func (c *provider) describe(m *machine) cloudworld.Machine {
	described := cloudworld.Machine{Instance: c.instance(m, c.nowMs())}
	class, size := c.sizeOf(m.launch.Machine, m.launched.Type)
	if price, _ := c.price(described.Instance.Offering); price > 0 {
		described.PriceMicros = price + size.GetLicenceMicros()
	}
	described.VolumeLimits = size.GetVolumeLimits()
	if m.launch.Node != nil {
		described.Node = m.launch.Node.DeepCopy()
		return described
	}
	node := &corev1.Node{}
	node.Name = "node-" + strings.TrimPrefix(path.Base(m.launched.ProviderID), "i-0")[:12]
	node.Labels = c.labelsOf(m, class)
	node.Labels[model.LabelHostname] = node.Name
	node.Spec = corev1.NodeSpec{ProviderID: m.launched.ProviderID, Taints: slices.Clone(m.launch.Taints)}
	node.Status = corev1.NodeStatus{Capacity: resourceList(size.GetCapacity()), Allocatable: resourceList(size.GetAllocatable())}
	if !m.launch.EFA && !class.GetFixedInterfaces() {
		delete(node.Status.Capacity, model.ResourceEFA)
		delete(node.Status.Allocatable, model.ResourceEFA)
	}
	c.reportDisk(&node.Status, m.launch.Machine)
	described.Node = node
	return described
}

// reportDisk gives a node with the default disk the figures that real nodes report, and not the ones that karp expects.
func (c *provider) reportDisk(status *corev1.NodeStatus, spec api.EC2NodeClassSpec) {
	const storage = model.ResourceStorage
	kubelet := cmp.Or(spec.Kubelet, &api.KubeletConfiguration{})
	if c.catalog != catalog.Builtin() || len(spec.BlockDeviceMappings) > 0 || spec.InstanceStorePolicy != "" ||
		kubelet.KubeReserved[storage]+kubelet.SystemReserved[storage]+kubelet.EvictionHard["nodefs.available"] != "" {
		return
	}
	if reported, known := map[api.AMIFamily][2]string{
		api.FamilyAL2023: {"20893676Ki", "18181869946"},
		api.FamilyAL2:    {"20959212Ki", "18242267924"},
	}[spec.AMIFamily]; known {
		status.Capacity[storage], status.Allocatable[storage] = resource.MustParse(reported[0]), resource.MustParse(reported[1])
	}
}

// sizeOf returns no size where the catalog lacks the type, as it may for an instance of an earlier run.
func (c *provider) sizeOf(spec api.EC2NodeClassSpec, instanceType string) (*pb.ClassSizes, *pb.Size) {
	sizes, err := c.sizesOf(spec, cloudworld.PlacementGroup{})
	if err != nil {
		return nil, nil
	}
	i, found := slices.BinarySearchFunc(sizes.Sizes, instanceType, func(s *pb.Size, name string) int { return strings.Compare(s.InstanceType, name) })
	if !found {
		return sizes, nil
	}
	return sizes, sizes.Sizes[i]
}

// labelsOf gives what the kubelet and the cloud controller would set. The labels that only karp
// knows, such as the instance's category, come with registration.
func (c *provider) labelsOf(m *machine, class *pb.ClassSizes) map[string]string {
	labels := map[string]string{}
	if m.launch.Pool != "" {
		labels[model.LabelPool] = m.launch.Pool
	}
	maps.Copy(labels, m.launch.Labels)
	known := slices.Concat(c.instanceType(m.launched.Type).GetLabels(), class.GetLabels())
	for _, zone := range c.catalog.Proto().Zones {
		if zone.Name == m.launched.Zone {
			known = slices.Concat(known, zone.Labels)
		}
	}
	for _, label := range known {
		if !strings.HasPrefix(label.Key, "karpenter.") {
			labels[label.Key] = label.Value
		}
	}
	labels[model.LabelCapacityType] = model.CapacityTypeLabel(m.launched.CapacityType)
	if r := c.world.Reservation(m.launched.Reservation); r != nil {
		for _, label := range model.ReservationLabels(reservationProto(r)) {
			labels[label.Key] = label.Value
		}
	}
	return labels
}

func resourceList(resources *pb.Resources) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, amount := range model.ResourcesOf(resources).Amounts() {
		quantity := resource.NewQuantity(amount.Value, resource.DecimalSI)
		switch amount.Name {
		case model.ResourceCPU:
			quantity = resource.NewMilliQuantity(amount.Value, resource.DecimalSI)
		case model.ResourceMemory, model.ResourceStorage:
			quantity.Format = resource.BinarySI
		}
		list[corev1.ResourceName(amount.Name)] = *quantity
	}
	return list
}
