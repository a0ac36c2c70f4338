// Package ec2spec reads EC2's description of an instance type.
package ec2spec

import (
	"math"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/internal/machine"
)

// Of returns a type's specification, or false if it cannot be a Linux node. BranchENIs stays zero:
// EC2 does not report it.
func Of(info *types.InstanceTypeInfo) (machine.Spec, bool) {
	if info.ProcessorInfo == nil || info.VCpuInfo == nil || info.MemoryInfo == nil || info.NetworkInfo == nil ||
		!slices.Contains(info.SupportedVirtualizationTypes, types.VirtualizationTypeHvm) {
		return machine.Spec{}, false
	}
	spec := machine.Spec{
		CPUs:       number(info.VCpuInfo.DefaultVCpus),
		MemoryMiB:  aws.ToInt64(info.MemoryInfo.SizeInMiB),
		CPUMaker:   labelText(info.ProcessorInfo.Manufacturer),
		CPUMHz:     thousandths(info.ProcessorInfo.SustainedClockSpeedInGhz),
		Hypervisor: string(info.Hypervisor),
		Nests:      slices.Contains(info.ProcessorInfo.SupportedFeatures, types.SupportedAdditionalProcessorFeatureNestedVirtualization),
		NoUEFI:     slices.Equal(info.SupportedBootModes, []types.BootModeType{types.BootModeTypeLegacyBios}),
	}
	for _, architecture := range info.ProcessorInfo.SupportedArchitectures {
		if spec.Arch = Arch(string(architecture)); spec.Arch != "" {
			break
		}
	}
	readNetwork(&spec, info.NetworkInfo)
	if info.PlacementGroupInfo != nil {
		for _, strategy := range machine.Strategies() {
			if !slices.Contains(info.PlacementGroupInfo.SupportedStrategies, types.PlacementGroupStrategy(strategy)) {
				spec.NoPlacement = append(spec.NoPlacement, strategy)
			}
		}
	}
	readStorage(&spec, info)
	readDevices(&spec, info)
	return spec, spec.Arch != "" && spec.CPUs > 0 && spec.MemoryMiB > 0
}

// Arch gives Kubernetes' name for one of EC2's architectures, or "" if karp does not run it.
func Arch(architecture string) string {
	switch architecture {
	case "x86_64":
		return "amd64"
	case "arm64":
		return "arm64"
	default:
		return ""
	}
}

func readNetwork(spec *machine.Spec, network *types.NetworkInfo) {
	spec.ENIs = number(network.MaximumNetworkInterfaces)
	spec.AddressesPerENI = number(network.Ipv4AddressesPerInterface)
	spec.EncryptsTransit = aws.ToBool(network.EncryptionInTransitSupported)
	spec.NoENA = network.EnaSupport == types.EnaSupportUnsupported
	if cards := len(network.NetworkCards); cards > 1 {
		spec.FurtherCards = make([]int64, cards-1)
	}
	for _, card := range network.NetworkCards {
		if at := number(card.NetworkCardIndex) - 1; at >= 0 && at < int64(len(spec.FurtherCards)) {
			spec.FurtherCards[at] = number(card.MaximumNetworkInterfaces)
		}
		spec.NetworkMbps += thousandths(card.BaselineBandwidthInGbps)
		if number(card.NetworkCardIndex) == number(network.DefaultNetworkCardIndex) {
			spec.ENIs = number(card.MaximumNetworkInterfaces)
		}
	}
	if network.EfaInfo != nil {
		spec.EFAs = number(network.EfaInfo.MaximumEfaInterfaces)
	}
}

func readStorage(spec *machine.Spec, info *types.InstanceTypeInfo) {
	if local := info.InstanceStorageInfo; local != nil && local.TotalSizeInGB != nil {
		spec.LocalGB = *local.TotalSizeInGB
		spec.LocalNVMe = local.NvmeSupport != types.EphemeralNvmeSupportUnsupported
	}
	if ebs := info.EbsInfo; ebs != nil {
		spec.EBSAttachments = number(ebs.MaximumEbsAttachments)
		// On Xen, network interfaces take no attachments.
		spec.EBSShared = ebs.AttachmentLimitType == types.AttachmentLimitTypeShared && info.Hypervisor != types.InstanceTypeHypervisorXen
		if ebs.EbsOptimizedInfo != nil && ebs.EbsOptimizedSupport == types.EbsOptimizedSupportDefault {
			spec.EBSMbps = number(ebs.EbsOptimizedInfo.MaximumBandwidthInMbps)
		}
	}
}

func readDevices(spec *machine.Spec, info *types.InstanceTypeInfo) {
	if info.GpuInfo != nil && len(info.GpuInfo.Gpus) > 0 {
		gpu := info.GpuInfo.Gpus[0]
		spec.GPUName, spec.GPUMaker, spec.GPUs = labelText(gpu.Name), labelText(gpu.Manufacturer), number(gpu.Count)
		if gpu.MemoryInfo != nil {
			spec.GPUMemoryMiB = number(gpu.MemoryInfo.SizeInMiB)
		}
	}
	switch {
	case info.NeuronInfo != nil && len(info.NeuronInfo.NeuronDevices) > 0:
		device := info.NeuronInfo.NeuronDevices[0]
		spec.AcceleratorName, spec.AcceleratorMaker, spec.Accelerators = labelText(device.Name), "aws", number(device.Count)
		if device.CoreInfo != nil {
			spec.NeuronCores = spec.Accelerators * number(device.CoreInfo.Count)
		}
	case info.InferenceAcceleratorInfo != nil && len(info.InferenceAcceleratorInfo.Accelerators) > 0:
		device := info.InferenceAcceleratorInfo.Accelerators[0]
		spec.AcceleratorName, spec.AcceleratorMaker, spec.Accelerators = labelText(device.Name), labelText(device.Manufacturer), number(device.Count)
	}
}

func number(n *int32) int64 { return int64(aws.ToInt32(n)) }

func thousandths(x *float64) int64 { return int64(math.Round(aws.ToFloat64(x) * 1000)) }

func labelText(s *string) string {
	return strings.ToLower(strings.ReplaceAll(aws.ToString(s), " ", "-"))
}
