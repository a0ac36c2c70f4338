package machine

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// NewSizer reads the settings of a class that bear on size. A nil class is a default AL2023 one.
func NewSizer(class *api.EC2NodeClass, group PlacementGroup, overheads Overheads) (*Sizer, error) {
	spec := &api.EC2NodeClassSpec{AMIFamily: api.FamilyAL2023}
	if class != nil {
		spec = &class.Spec
	}
	s := &Sizer{
		overheads:    overheads,
		family:       spec.Family(),
		maxPods:      -1,
		evictMemory:  threshold{bytes: 100 * mebibyte},
		evictStorage: threshold{ppm: 100_000},
		diskBytes:    dataDiskBytes(spec),
		disks:        int64(max(1, len(Disks(spec)))),
		raid:         spec.InstanceStorePolicy == api.RAID0 && !spec.Family().IsWindows(),
		interfaces:   spec.NetworkInterfaces,
		group:        group,
		needsNitro:   spec.ConnectionTracking != nil,
		needsNesting: spec.CPUOptions != nil && spec.CPUOptions.NestedVirtualization == "enabled",
	}
	if spec.Kubelet == nil {
		return s, nil
	}
	if err := s.readKubelet(spec.Kubelet); err != nil {
		return nil, fmt.Errorf("spec.kubelet.%w", err)
	}
	return s, nil
}

// Common returns what holds for the class's nodes of every type.
func (s *Sizer) Common() *pb.ClassSizes {
	common := &pb.ClassSizes{Labels: WindowsLabels(s.family), FixedInterfaces: len(s.interfaces) > 0}
	if s.group.ID != "" {
		common.Labels = model.Labels(common.Labels).With(model.LabelPlacementGroup, s.group.ID)
	}
	if s.group.Strategy == StrategyPartition {
		common.Partitions = s.group.Partitions
	}
	if s.group.Strategy == StrategySpread {
		common.MostPerZone = spreadMostPerZone
	}
	return common
}

// Runs reports whether the class's image family, options, interfaces and placement group work on a type.
func (s *Sizer) Runs(t *Type) bool {
	if t.Spec != nil && (s.needsNitro && t.Spec.Hypervisor == "xen" || s.needsNesting && !t.Spec.Nests ||
		slices.Contains(t.Spec.NoPlacement, s.group.Strategy)) {
		return false
	}
	if !s.interfaces.fit(t) || s.family.IsWindows() && !runsWindows(t, s.family) {
		return false
	}
	// AL2023 needs a later Arm architecture than the first Graviton has.
	return s.family != api.FamilyAL2023 || !strings.HasPrefix(t.Name, "a1.")
}

func (s *Sizer) readKubelet(k *api.KubeletConfiguration) (err error) {
	if k.MaxPods != nil {
		if s.maxPods = int64(*k.MaxPods); s.maxPods < 0 {
			return fmt.Errorf("maxPods: %d is negative", s.maxPods)
		}
	}
	if k.PodsPerCore != nil {
		s.podsPerCore = int64(*k.PodsPerCore)
	}
	if s.kubeReserved, err = readReserved(k.KubeReserved); err != nil {
		return fmt.Errorf("kubeReserved.%w", err)
	}
	if s.systemReserved, err = readReserved(k.SystemReserved); err != nil {
		return fmt.Errorf("systemReserved.%w", err)
	}
	if err := readThreshold(k.EvictionHard, "memory.available", &s.evictMemory); err != nil {
		return err
	}
	return readThreshold(k.EvictionHard, "nodefs.available", &s.evictStorage)
}

func readReserved(reserved map[string]string) ([]model.Amount, error) {
	var amounts []model.Amount
	for _, name := range []string{model.ResourceCPU, model.ResourceMemory, model.ResourceStorage} {
		text, set := reserved[name]
		if !set {
			continue
		}
		quantity, err := ParseQuantity(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		amount := model.Amount{Name: name, Value: quantity.Value()}
		if name == model.ResourceCPU {
			amount.Value = quantity.MilliValue()
		}
		amounts = append(amounts, amount)
	}
	return amounts, nil
}

func readThreshold(thresholds map[string]string, signal string, into *threshold) error {
	text, set := thresholds[signal]
	if !set {
		return nil
	}
	if number, isShare := strings.CutSuffix(text, "%"); isShare {
		percent, err := strconv.ParseFloat(number, 64)
		if err != nil || math.IsNaN(percent) || percent < 0 || percent > 100 {
			return fmt.Errorf("evictionHard.%s: %.40q is not a percentage", signal, text)
		}
		// The kubelet takes 100% to mean no threshold.
		*into = threshold{ppm: int64(math.Round(percent*1e4)) % 1e6}
		return nil
	}
	quantity, err := ParseQuantity(text)
	if err != nil {
		return fmt.Errorf("evictionHard.%s: %w", signal, err)
	}
	*into = threshold{bytes: quantity.Value()}
	return nil
}

// ParseQuantity reads a quantity from 0 to 1P, a range in which sums over a cluster do not overflow.
func ParseQuantity(text string) (resource.Quantity, error) {
	// A long exponent would take the parser minutes.
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) <= 40 && len(exponent) <= 3 {
		if quantity, err := resource.ParseQuantity(text); err == nil && quantity.Sign() >= 0 && quantity.CmpInt64(1e15) <= 0 {
			return quantity, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.40q is not a quantity from 0 to 1P, such as 2, 1930m or 8Gi", text)
}

// Disks returns a class's volumes: its own mappings, or else its family's.
func Disks(spec *api.EC2NodeClassSpec) []api.BlockDeviceMapping {
	disk := func(device string, bytes int64) api.BlockDeviceMapping {
		return api.BlockDeviceMapping{DeviceName: device, EBS: &api.BlockDevice{
			Encrypted: new(true), VolumeType: "gp3", VolumeSize: resource.NewQuantity(bytes, resource.BinarySI),
		}}
	}
	switch family := spec.Family(); {
	case len(spec.BlockDeviceMappings) > 0 || family == api.FamilyCustom:
		return spec.BlockDeviceMappings
	case family == api.FamilyBottlerocket:
		return []api.BlockDeviceMapping{disk("/dev/xvda", 4*GiB), disk(dataDevice(family), defaultDiskBytes(family))}
	default:
		return []api.BlockDeviceMapping{disk(dataDevice(family), defaultDiskBytes(family))}
	}
}

// dataDevice names the device on which a family keeps the kubelet's folder.
func dataDevice(family api.AMIFamily) string {
	switch {
	case family == api.FamilyBottlerocket:
		return "/dev/xvdb"
	case family.IsWindows():
		return "/dev/sda1"
	default:
		return "/dev/xvda"
	}
}

func defaultDiskBytes(family api.AMIFamily) int64 {
	if family.IsWindows() {
		return 50 * GiB
	}
	return 20 * GiB
}

func dataDiskBytes(spec *api.EC2NodeClassSpec) int64 {
	bytes, family := defaultDiskBytes(spec.Family()), spec.Family()
	for i, mapping := range spec.BlockDeviceMappings {
		if mapping.EBS == nil || mapping.EBS.VolumeSize == nil {
			continue
		}
		size := min(max(0, mapping.EBS.VolumeSize.Value()), 1e15)
		switch {
		case mapping.RootVolume:
			return size
		case family == api.FamilyCustom && i == len(spec.BlockDeviceMappings)-1,
			family != api.FamilyCustom && mapping.DeviceName == dataDevice(family):
			bytes = size
		}
	}
	return bytes
}
