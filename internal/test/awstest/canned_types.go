//go:build !e2e

package awstest

import (
	"fmt"
	"slices"
	"strings"
)

type cannedType struct {
	name, architecture, more      string
	cpus, memory, enis, addresses int
	// efas is one for each network card, or none.
	efas int
}

func cannedTypes(c *Call) Reply {
	const gpus = "<gpuInfo><gpus><item><name>%s</name><manufacturer>NVIDIA</manufacturer><count>%d</count></item></gpus></gpuInfo>"
	var types, offerings []string
	for _, t := range []cannedType{
		{"m5.large", "x86_64", "", 2, 8192, 3, 10, 0},
		{"m5.xlarge", "x86_64", "", 4, 16384, 4, 15, 0},
		{"m5.2xlarge", "x86_64", "", 8, 32768, 4, 15, 0},
		{"m6g.large", "arm64", "", 2, 8192, 3, 10, 0},
		{"g4dn.xlarge", "x86_64", fmt.Sprintf(gpus, "T4", 1), 4, 16384, 3, 10, 0},
		{"inf2.xlarge", "x86_64", "<neuronInfo><neuronDevices><item><name>Inferentia2</name><count>1</count></item></neuronDevices></neuronInfo>", 4, 16384, 4, 15, 0},
		{"t3.large", "x86_64", "", 2, 8192, 3, 12, 0},
		{"c5n.18xlarge", "x86_64", "", 72, 196608, 15, 50, 1},
		{"p4d.24xlarge", "x86_64", fmt.Sprintf(gpus, "A100", 8), 96, 1179648, 15, 50, 4},
	} {
		if wanted := values(c.form, "Filter.1.Value"); len(wanted) > 0 && !slices.Contains(wanted, t.name) {
			continue
		}
		types = append(types, t.xml())
		for _, letter := range []string{"a", "b", "c"} {
			offerings = append(offerings, element("instanceType", t.name)+element("location", Region+letter))
		}
	}
	if c.operation == "DescribeInstanceTypes" {
		return c.pagedReply("instanceTypeSet", types, pageLimit)
	}
	return c.pagedReply("instanceTypeOfferingSet", offerings, pageLimit)
}

func (t cannedType) xml() string {
	strategies := "<item>partition</item><item>spread</item>"
	if !strings.HasPrefix(t.name, "t3.") {
		strategies += "<item>cluster</item>"
	}
	cards, network := max(1, t.efas), ""
	for card := range cards {
		network += fmt.Sprintf("<item><networkCardIndex>%d</networkCardIndex><maximumNetworkInterfaces>%d</maximumNetworkInterfaces></item>", card, t.enis)
	}
	network = fmt.Sprintf("<enaSupport>required</enaSupport><maximumNetworkCards>%d</maximumNetworkCards><networkCards>%s</networkCards>", cards, network)
	if t.efas > 0 {
		network += fmt.Sprintf("<efaSupported>true</efaSupported><efaInfo><maximumEfaInterfaces>%d</maximumEfaInterfaces></efaInfo>", t.efas)
	}
	return fmt.Sprintf(`<instanceType>%s</instanceType><hypervisor>nitro</hypervisor>
		<supportedVirtualizationTypes><item>hvm</item></supportedVirtualizationTypes>
		<supportedUsageClasses><item>on-demand</item><item>spot</item></supportedUsageClasses>
		<processorInfo><supportedArchitectures><item>%s</item></supportedArchitectures></processorInfo>
		<vCpuInfo><defaultVCpus>%d</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>%d</sizeInMiB></memoryInfo>
		<placementGroupInfo><supportedStrategies>%s</supportedStrategies></placementGroupInfo>
		<networkInfo><maximumNetworkInterfaces>%d</maximumNetworkInterfaces><ipv4AddressesPerInterface>%d</ipv4AddressesPerInterface>%s</networkInfo>%s`,
		t.name, t.architecture, t.cpus, t.memory, strategies, t.enis*cards, t.addresses, network, t.more)
}
