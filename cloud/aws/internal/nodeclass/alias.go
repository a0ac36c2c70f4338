package nodeclass

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
)

// variant is the hardware that one of a family's images has drivers for.
type variant string

const (
	standard variant = "standard"
	nvidia   variant = "nvidia"
	neuron   variant = "neuron"
	// anyHardware is for Windows, and for images that karp knows nothing about.
	anyHardware variant = ""
)

func (v variant) requirements(arch string) []corev1.NodeSelectorRequirement {
	requirements := []corev1.NodeSelectorRequirement{{Key: model.LabelArch, Operator: corev1.NodeSelectorOpIn, Values: []string{arch}}}
	need := func(key string, operator corev1.NodeSelectorOperator) {
		requirements = append(requirements, corev1.NodeSelectorRequirement{Key: key, Operator: operator})
	}
	switch v {
	case standard:
		need(machine.LabelAcceleratorCount, corev1.NodeSelectorOpDoesNotExist)
		need(machine.LabelGPUCount, corev1.NodeSelectorOpDoesNotExist)
	case nvidia:
		need(machine.LabelGPUCount, corev1.NodeSelectorOpExists)
	case neuron:
		need(machine.LabelAcceleratorCount, corev1.NodeSelectorOpExists)
	case anyHardware:
	}
	return requirements
}

// systemRequirements keeps the image of a Windows alias to nodes of its build.
func systemRequirements(family api.AMIFamily) (requirements []corev1.NodeSelectorRequirement) {
	for _, label := range machine.WindowsLabels(family) {
		requirements = append(requirements, corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: []string{label.Value}})
	}
	return requirements
}

// source is a public SSM parameter that holds an image's ID.
type source struct {
	parameter string
	variants  []variant
}

// aliasSources lists where AWS publishes a family's images for one Kubernetes version.
func aliasSources(family api.AMIFamily, release, kubernetes string) []source {
	var sources []source
	add := func(path string, variants ...variant) {
		sources = append(sources, source{"/aws/service/" + path + "/image_id", variants})
	}
	eks := func(folder, pinnedName string) string {
		leaf := "recommended"
		if release != "latest" {
			leaf = pinnedName + "-" + kubernetes + "-" + release
		}
		return "eks/optimized-ami/" + kubernetes + "/" + folder + "/" + leaf
	}
	switch family {
	case api.FamilyAL2023:
		for _, arch := range []string{"x86_64", "arm64"} {
			for _, v := range []variant{standard, nvidia, neuron} {
				if arch == "x86_64" || v != neuron {
					add(eks(fmt.Sprintf("amazon-linux-2023/%s/%s", arch, v), fmt.Sprintf("amazon-eks-node-al2023-%s-%s", arch, v)), v)
				}
			}
		}
	case api.FamilyAL2:
		add(eks("amazon-linux-2", "amazon-eks-node"), standard)
		add(eks("amazon-linux-2-arm64", "amazon-eks-arm64-node"), standard)
		add(eks("amazon-linux-2-gpu", "amazon-eks-gpu-node"), nvidia, neuron)
	case api.FamilyBottlerocket:
		flavour, release := "bottlerocket/aws-k8s-"+kubernetes, strings.TrimPrefix(release, "v")
		add(flavour+"/x86_64/"+release, standard, neuron)
		add(flavour+"/arm64/"+release, standard)
		add(flavour+"-nvidia/x86_64/"+release, nvidia)
		add(flavour+"-nvidia/arm64/"+release, nvidia)
	case api.FamilyWindows2019, api.FamilyWindows2022, api.FamilyWindows2025:
		year := strings.TrimPrefix(string(family), "Windows")
		add("ami-windows-latest/Windows_Server-"+year+"-English-Core-EKS_Optimized-"+kubernetes, anyHardware)
	case api.FamilyCustom:
	}
	return sources
}
