package machine

import (
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
)

const (
	// resourceAddress is what each pod of a Windows node takes one of.
	resourceAddress = "vpc.amazonaws.com/PrivateIPv4Address"
	windowsPods     = 110
	// licenceMicrosPerCPU estimates the hourly price of Windows Server, in any region.
	licenceMicrosPerCPU = 46_000
)

// WindowsLabels returns what the nodes of a family have in place of a type's labels. Linux has none.
func WindowsLabels(family api.AMIFamily) model.Labels {
	build, isWindows := api.WindowsBuilds()[family]
	if !isWindows {
		return nil
	}
	return model.Labels{{Key: model.LabelOS, Value: "windows"}, {Key: model.LabelWindowsBuild, Value: build}}
}

// runsWindows goes by the name, since EC2 does not say which types it refuses Windows on.
func runsWindows(t *Type, family api.AMIFamily) bool {
	f := factsOf(t)
	if arch, overridden := t.Labels.Get(model.LabelArch); overridden {
		f.Arch = arch
	}
	generation, _ := strconv.Atoi(f.generation)
	switch {
	case t.LinuxOnly || f.Arch != "amd64":
		return false
	case slices.Contains([]string{"dl", "f", "inf", "trn", "vt"}, f.category), f.category == "p" && generation >= 4, f.family == "hpc6a":
		return false
	case slices.Contains([]string{"c3", "c4", "d2", "i2", "m4", "r3"}, f.family) && f.name != "m4.16xlarge":
		// EC2 runs Windows on these, but EKS has no pod networking for their Intel adapter.
		return false
	default:
		// AWS's images of 2025 boot by UEFI.
		return family != api.FamilyWindows2025 || !f.NoUEFI
	}
}

// licenceMicros is what Windows adds to a type's hourly price.
func licenceMicros(t *Type) int64 {
	if t.LicenceMicros > 0 || t.Labels.Value(model.LabelOS) == "windows" {
		return t.LicenceMicros
	}
	f := factsOf(t)
	var bySize map[string]int64 // burstable types pay less, and not by the vCPU
	switch f.family {
	case "t2":
		bySize = map[string]int64{"nano": 2_300, "micro": 4_600, "small": 9_000, "medium": 18_000, "large": 28_000, "xlarge": 41_000, "2xlarge": 62_000}
	case "t3", "t3a":
		bySize = map[string]int64{"nano": 4_600, "micro": 9_200, "small": 18_400, "medium": 18_400, "large": 27_600, "xlarge": 73_600, "2xlarge": 147_200}
	}
	if micros, burstable := bySize[f.size]; burstable {
		return micros
	}
	return f.CPUs * licenceMicrosPerCPU
}

// withAddresses gives a Windows node the spare addresses of its one interface. Where these are not known, each pod has one.
func withAddresses(r model.Resources, spec *Spec) model.Resources {
	switch {
	case spec != nil:
		return r.With(resourceAddress, spec.AddressesPerENI-1)
	case r.Get(resourceAddress) == 0:
		return r.With(resourceAddress, r.Pods)
	default:
		return r
	}
}
