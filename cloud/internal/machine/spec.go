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

	// ENIs counts the interfaces of the default network card.
	ENIs            int64 `json:"enis"`
	AddressesPerENI int64 `json:"addressesPerENI"`
	BranchENIs      int64 `json:"branchENIs,omitempty"`
	EFAs            int64 `json:"efas,omitempty"`
	NetworkMbps     int64 `json:"networkMbps,omitempty"`
	EncryptsTransit bool  `json:"encryptsTransit,omitempty"`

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
	// Zones are those that have capacity, sorted.
	Zones []string
	// SpotMicros has an entry for each of Zones, or none. Zero means no spot offering.
	SpotMicros []int64
}

// Priced reports whether the type has any price.
func (t *Type) Priced() bool {
	return t.OnDemandMicros > 0 || slices.ContainsFunc(t.SpotMicros, func(micros int64) bool { return micros > 0 })
}

// Listing is everything that a catalog is made from.
type Listing struct {
	// Types are sorted by name.
	Types []Type
	// ZoneIDs has a key for every zone. An ID that is not known is empty.
	ZoneIDs                     map[string]string
	BuiltinPrices, ModelledSpot bool
	Overheads                   Overheads
}
