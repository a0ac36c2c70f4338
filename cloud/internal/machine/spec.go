// Package machine turns the raw specification of an EC2 instance type into what Kubernetes sees of
// it: labels, capacity and allocatable.
package machine

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Spec is what EC2 says of an instance type, as far as karp needs it. Names are lower-case.
type Spec struct {
	// Arch is amd64 or arm64.
	Arch       string `json:"arch"`
	CPUs       int64  `json:"cpus"`
	MemoryMiB  int64  `json:"memoryMiB"`
	CPUMaker   string `json:"cpuMaker,omitempty"`
	CPUMHz     int64  `json:"cpuMHz,omitempty"`
	Hypervisor string `json:"hypervisor,omitempty"`
	// Nests says that it can run virtual machines of its own.
	Nests bool `json:"nests,omitempty"`
	// NoUEFI says that it boots only by the legacy BIOS.
	NoUEFI bool `json:"noUEFI,omitempty"`

	// ENIs counts the interfaces of the default network card.
	ENIs            int64 `json:"enis"`
	AddressesPerENI int64 `json:"addressesPerENI"`
	BranchENIs      int64 `json:"branchENIs,omitempty"`
	EFAs            int64 `json:"efas,omitempty"`
	NetworkMbps     int64 `json:"networkMbps,omitempty"`
	EncryptsTransit bool  `json:"encryptsTransit,omitempty"`
	// FurtherCards counts the interfaces of each network card after the first.
	FurtherCards []int64 `json:"furtherCards,omitempty"`
	// NoENA says that it lacks the Elastic Network Adapter.
	NoENA bool `json:"noENA,omitempty"`
	// NoPlacement lists the kinds of placement group that it cannot be in.
	NoPlacement []Strategy `json:"noPlacement,omitempty"`

	LocalGB   int64 `json:"localGB,omitempty"`
	LocalNVMe bool  `json:"localNVMe,omitempty"`
	EBSMbps   int64 `json:"ebsMbps,omitempty"`
	// EBSAttachments includes the root volume. With EBSShared, further network interfaces use some up.
	EBSAttachments int64 `json:"ebsAttachments,omitempty"`
	EBSShared      bool  `json:"ebsShared,omitempty"`

	GPUName  string `json:"gpuName,omitempty"`
	GPUMaker string `json:"gpuMaker,omitempty"`
	// GPUs is zero for a type with a fraction of one.
	GPUs         int64 `json:"gpus,omitempty"`
	GPUMemoryMiB int64 `json:"gpuMemoryMiB,omitempty"`

	AcceleratorName  string `json:"acceleratorName,omitempty"`
	AcceleratorMaker string `json:"acceleratorMaker,omitempty"`
	Accelerators     int64  `json:"accelerators,omitempty"`
	// NeuronCores counts the cores of all accelerators, if these are Neuron devices.
	NeuronCores int64 `json:"neuronCores,omitempty"`
}

// Type is an instance type as a cloud or a file lists it.
type Type struct {
	Name string
	// Spec is nil for a type of which only Capacity and Allocatable are known.
	Spec                  *Spec
	Capacity, Allocatable model.Resources
	// Labels add to and override those that follow from the name and Spec.
	Labels model.Labels
	// VolumeLimits, if set, override those that follow from Spec.
	VolumeLimits []*pb.Amount

	// OnDemandMicros is zero for a type with no list price, which then has no on-demand offering.
	OnDemandMicros int64
	// LicenceMicros is what Windows adds to its prices. Zero stands for the built-in rule.
	LicenceMicros int64
	// LinuxOnly says that it is not sold with Windows, whatever the built-in rule says.
	LinuxOnly bool
	// Zones are those that have capacity, sorted.
	Zones []string
	// SpotMicros has an entry for each of Zones, or none. Zero means no spot offering.
	SpotMicros []int64
}

// Priced reports whether the type has any price.
func (t *Type) Priced() bool {
	return t.OnDemandMicros > 0 || slices.ContainsFunc(t.SpotMicros, func(micros int64) bool { return micros > 0 })
}
