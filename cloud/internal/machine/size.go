package machine

import (
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	mebibyte = 1 << 20
	// GiB is the unit of EBS volumes.
	GiB = 1 << 30

	resourceNvidiaGPU  = "nvidia.com/gpu"
	resourceAMDGPU     = "amd.com/gpu"
	resourceGaudi      = "habana.ai/gaudi"
	resourceNeuron     = "aws.amazon.com/neuron"
	resourceNeuronCore = "aws.amazon.com/neuroncore"
	resourcePodENI     = "vpc.amazonaws.com/pod-eni"

	ebsDriver = "ebs.csi.aws.com"
)

// Overheads are the controller's settings that bear on a node's size.
type Overheads struct {
	// VMMemoryPPM is the share of memory, in millionths, that the hypervisor and the kernel keep.
	VMMemoryPPM int64
	// ReservedENIs counts the network interfaces that hold no pods.
	ReservedENIs int64
}

// DefaultOverheads are those of a controller with no settings.
func DefaultOverheads() Overheads { return Overheads{VMMemoryPPM: 75_000} }

// threshold is an eviction threshold: a quantity, or millionths of capacity.
type threshold struct{ bytes, ppm int64 }

func (t threshold) of(capacity int64) int64 {
	// In two steps, since a large disk times a million overflows.
	return t.bytes + capacity/1e6*t.ppm + ceilDiv(capacity%1e6*t.ppm, 1e6)
}

// ofDisk rounds as the kubelet does, which keeps a share in single precision. Unlike memory, a disk is known to the byte.
func (t threshold) ofDisk(capacity int64) int64 {
	return t.bytes + int64(float64(capacity)*float64(float32(float64(t.ppm)/1e4)/100))
}

// Sizer works out how large the nodes of one class are.
type Sizer struct {
	overheads                    Overheads
	family                       api.AMIFamily
	maxPods, podsPerCore         int64 // maxPods is negative if not set
	kubeReserved, systemReserved []model.Amount
	evictMemory, evictStorage    threshold
	diskBytes, disks             int64
	needsNitro, needsNesting     bool
	raid                         bool
	interfaces                   interfaces
	group                        PlacementGroup
}

// Size returns a type's capacity, allocatable and attach limits.
func (s *Sizer) Size(t *Type) *pb.Size {
	size := &pb.Size{InstanceType: t.Name, VolumeLimits: t.VolumeLimits}
	capacity, allocatable := t.Capacity, t.Allocatable
	if t.Spec == nil {
		cpus := ceilDiv(capacity.CPU, 1000)
		capacity.Pods, allocatable.Pods = s.pods(capacity.Pods, cpus), s.pods(allocatable.Pods, cpus)
	} else {
		capacity = s.capacity(t.Spec)
		allocatable = s.allocatable(t.Spec, capacity)
		if size.VolumeLimits == nil && t.Spec.EBSAttachments > 0 {
			size.VolumeLimits = []*pb.Amount{{Name: ebsDriver, Value: s.volumeLimit(t.Spec)}}
		}
	}
	if s.family.IsWindows() {
		capacity, allocatable = withAddresses(capacity, t.Spec), withAddresses(allocatable, t.Spec)
		size.LicenceMicros = licenceMicros(t)
	}
	size.Capacity, size.Allocatable = s.interfaces.limit(capacity).Proto(), s.interfaces.limit(allocatable).Proto()
	return size
}

func (s *Sizer) capacity(spec *Spec) model.Resources {
	memoryMiB := spec.MemoryMiB
	if spec.Arch == "arm64" {
		memoryMiB -= 64 // Graviton's contiguous memory area
	}
	capacity := model.Resources{
		CPU:     spec.CPUs * 1000,
		Memory:  (memoryMiB - ceilDiv(memoryMiB*s.overheads.VMMemoryPPM, 1e6)) * mebibyte,
		Pods:    s.pods(s.defaultPods(spec, s.overheads.ReservedENIs), spec.CPUs),
		Storage: max(0, s.diskBytes-diskOverhead(s.family)),
	}
	if s.raid && spec.LocalGB > 0 {
		capacity.Storage = spec.LocalGB * 1e9
	}
	gpusBy := func(maker string) int64 {
		if spec.GPUMaker == maker {
			return spec.GPUs
		}
		return 0
	}
	for _, amount := range [...]model.Amount{ // sorted by name
		{Name: resourceAMDGPU, Value: gpusBy("amd")},
		{Name: resourceNeuron, Value: min(spec.Accelerators, spec.NeuronCores)},
		{Name: resourceNeuronCore, Value: spec.NeuronCores},
		{Name: resourceGaudi, Value: gpusBy("habana")},
		{Name: resourceNvidiaGPU, Value: gpusBy("nvidia")},
		{Name: model.ResourceEFA, Value: spec.EFAs},
		{Name: resourcePodENI, Value: spec.BranchENIs},
	} {
		if amount.Value > 0 {
			capacity.Extended = append(capacity.Extended, amount)
		}
	}
	return capacity
}

// diskOverhead is what partitions and the file system's journal take of a family's data volume, whatever its
// size. The figures are from what nodes have reported: of 20 GiB, 20893676Ki, 20959212Ki and 20414Mi.
func diskOverhead(family api.AMIFamily) int64 {
	switch {
	case family == api.FamilyAL2:
		return 12_308 << 10
	case family == api.FamilyBottlerocket:
		return 66 * mebibyte
	case family.IsWindows():
		return 0 // not known, so it is learned from the first node
	default:
		return 77_844 << 10
	}
}

// defaultPods counts, on Linux, the pods that the VPC CNI has addresses for, and two on the host network.
func (s *Sizer) defaultPods(spec *Spec, reservedENIs int64) int64 {
	if s.family.IsWindows() {
		return windowsPods
	}
	_, withoutAddresses := s.interfaces.efas()
	usable := spec.ENIs - reservedENIs - withoutAddresses
	if usable <= 0 {
		return 0
	}
	return usable*(spec.AddressesPerENI-1) + 2
}

func (s *Sizer) pods(byDefault, cpus int64) int64 {
	pods := byDefault
	if s.maxPods >= 0 {
		pods = s.maxPods
	}
	if s.podsPerCore > 0 && s.family != api.FamilyBottlerocket {
		pods = min(pods, s.podsPerCore*cpus)
	}
	return pods
}

func (s *Sizer) allocatable(spec *Spec, capacity model.Resources) model.Resources {
	// Only Bottlerocket's and Windows' reservations follow maxPods.
	reservedFor := s.defaultPods(spec, 0)
	if s.family == api.FamilyBottlerocket || s.family.IsWindows() {
		reservedFor = capacity.Pods
	}
	kept := model.Resources{CPU: reservedCPU(capacity.CPU), Memory: (11*reservedFor + 255) * mebibyte, Storage: GiB}
	for _, amount := range s.kubeReserved {
		kept = kept.With(amount.Name, amount.Value)
	}
	for _, amount := range s.systemReserved {
		kept = kept.With(amount.Name, kept.Get(amount.Name)+amount.Value)
	}
	left := capacity
	left.CPU = max(0, capacity.CPU-kept.CPU)
	left.Memory = max(0, capacity.Memory-kept.Memory-s.evictMemory.of(capacity.Memory))
	left.Storage = max(0, capacity.Storage-kept.Storage-s.evictStorage.ofDisk(capacity.Storage))
	return left
}

// reservedCPU takes 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
func reservedCPU(millis int64) int64 {
	between := func(from, to int64) int64 { return max(0, min(millis, to)-from) }
	return between(0, 1000)*6/100 + between(1000, 2000)/100 + between(2000, 4000)/200 + between(4000, millis)/400
}

func (s *Sizer) volumeLimit(spec *Spec) int64 {
	limit := spec.EBSAttachments - s.disks
	if spec.EBSShared {
		// The spare interface that the VPC CNI attaches before the EBS driver counts, and the class's further ones.
		limit -= int64(max(1, len(s.interfaces)))
	}
	return max(1, limit)
}

func ceilDiv(n, d int64) int64 { return (n + d - 1) / d }
