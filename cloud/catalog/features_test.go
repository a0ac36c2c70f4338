package catalog

import (
	"fmt"
	"slices"
	"testing"

	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const address = "vpc.amazonaws.com/PrivateIPv4Address"

// listing gives a class with the primary interface, and an EFA at each pair of card and device.
func listing(efas ...[2]int) string {
	spec := "{amiFamily: AL2023, networkInterfaces: [{interfaceType: interface}"
	for _, at := range efas {
		spec += fmt.Sprintf(", {networkCardIndex: %d, deviceIndex: %d, interfaceType: efa-only}", at[0], at[1])
	}
	return spec + "]}"
}

func TestInterfacesSetEFAsAndPods(t *testing.T) {
	for _, test := range []struct {
		spec, name                      string
		efas, pods, reservedMi, volumes int64
	}{
		{"{amiFamily: AL2023}", "p4d.24xlarge", 4, 737, 8362, 27},
		{"{amiFamily: AL2023}", "c5n.18xlarge", 1, 737, 8362, 25},
		{listing(), "p4d.24xlarge", 0, 737, 8362, 27},
		{listing([2]int{0, 1}), "c5n.18xlarge", 1, 688, 7823, 24},
		{listing([2]int{1, 0}, [2]int{3, 14}), "p4d.24xlarge", 2, 737, 8362, 27},
	} {
		size := must(sizeOf(Builtin(), test.spec, test.name))
		capacity, allocatable := model.ResourcesOf(size.Capacity), model.ResourcesOf(size.Allocatable)
		got := []int64{capacity.Get(model.ResourceEFA), allocatable.Get(model.ResourceEFA), allocatable.Pods, (capacity.Memory-allocatable.Memory)/mi - 100, size.VolumeLimits[0].Value}
		if want := []int64{test.efas, test.efas, test.pods, test.reservedMi, test.volumes}; !slices.Equal(got, want) {
			t.Errorf("%s with %s: got %v, want %v", test.name, test.spec, got, want)
		}
	}
}

func TestTypesThatCannotHaveAClassesInterfacesAreLeftOut(t *testing.T) {
	for _, test := range []struct{ lacks, spec, runs, leftOut string }{
		{"an EFA", listing([2]int{0, 1}), "c5n.18xlarge", "m5.large"},
		{"ENA", listing(), "m5.large", "m4.large"},
		{"the card", listing([2]int{2, 0}), "p4d.24xlarge", "c6in.32xlarge"},
		{"the device on its first card", listing([2]int{0, 2}), "p4d.24xlarge", "p5.48xlarge"},
		{"the device on a further card", listing([2]int{1, 8}), "p4d.24xlarge", "c6in.32xlarge"},
	} {
		if must(sizeOf(Builtin(), test.spec, test.runs)) == nil || must(sizeOf(Builtin(), test.spec, test.leftOut)) != nil {
			t.Errorf("%s must run and %s must not, since it lacks %s", test.runs, test.leftOut, test.lacks)
		}
	}
	listed := &api.EC2NodeClass{Spec: api.EC2NodeClassSpec{NetworkInterfaces: []api.NetworkInterface{{InterfaceType: api.InterfaceStandard}}}}
	if !must(Builtin().Sizes(listed)).FixedInterfaces || must(Builtin().Sizes(&api.EC2NodeClass{})).FixedInterfaces {
		t.Error("interfaces are fixed only where a class lists them")
	}
}

func TestAPlacementGroupTakesTheTypesOfItsStrategy(t *testing.T) {
	for strategy, want := range map[machine.Strategy]string{
		machine.StrategyCluster:   "t3.large false, m5.large true, 0 partitions",
		machine.StrategyPartition: "t3.large true, m5.large true, 3 partitions",
		machine.StrategySpread:    "t3.large true, m5.large true, 0 partitions",
	} {
		sizes := must((*machine.Catalog)(Builtin()).Sizes(&api.EC2NodeClass{}, machine.PlacementGroup{ID: "pg-1", Strategy: strategy, Partitions: 3}))
		has := func(name string) bool {
			return slices.ContainsFunc(sizes.Sizes, func(s *pb.Size) bool { return s.InstanceType == name })
		}
		got := fmt.Sprintf("t3.large %t, m5.large %t, %d partitions", has("t3.large"), has("m5.large"), sizes.Partitions)
		if got != want || model.Labels(sizes.Labels).Value(model.LabelPlacementGroup) != "pg-1" {
			t.Errorf("%s: got %s and %v, want %s", strategy, got, sizes.Labels, want)
		}
	}
}

func TestWindowsSizes(t *testing.T) {
	for _, test := range []struct {
		settings, name                      string
		pods, addresses, reservedMi, diskGi int64
	}{
		{"", "m5.large", 110, 9, 1465, 50},
		{"kubelet: {maxPods: 20}", "m5.xlarge", 20, 14, 475, 50},
		{"kubelet: {podsPerCore: 5}", "m5.large", 10, 9, 365, 50},
		{"blockDeviceMappings: [{deviceName: /dev/sda1, ebs: {volumeSize: 100Gi}}]", "m5.large", 110, 9, 1465, 100},
		// Nothing on Windows joins the local disks.
		{"instanceStorePolicy: RAID0", "m5d.large", 110, 9, 1465, 50},
	} {
		size := must(sizeOf(Builtin(), "{amiFamily: Windows2022, "+test.settings+"}", test.name))
		capacity, allocatable := model.ResourcesOf(size.Capacity), model.ResourcesOf(size.Allocatable)
		got := []int64{allocatable.Pods, allocatable.Get(address), (capacity.Memory-allocatable.Memory)/mi - 100, capacity.Storage / gi}
		if want := []int64{test.pods, test.addresses, test.reservedMi, test.diskGi}; !slices.Equal(got, want) {
			t.Errorf("%s with %q: got %v, want %v", test.name, test.settings, got, want)
		}
	}
	for family, want := range map[api.AMIFamily]string{
		api.FamilyWindows2019: "windows 10.0.17763", api.FamilyWindows2022: "windows 10.0.20348", api.FamilyWindows2025: "windows 10.0.26100", api.FamilyCustom: " ",
	} {
		labels := model.Labels(must(Builtin().Sizes(&api.EC2NodeClass{Spec: api.EC2NodeClassSpec{AMIFamily: family}})).Labels)
		if got := labels.Value(model.LabelOS) + " " + labels.Value(model.LabelWindowsBuild); got != want {
			t.Errorf("%s: got %q, want %q", family, got, want)
		}
	}
}

func TestTypesThatCannotRunWindowsAreLeftOut(t *testing.T) {
	for family, runs := range map[api.AMIFamily]map[string]bool{
		api.FamilyWindows2022: {
			"m5.large": true, "g5.xlarge": true, "t2.large": true, "m4.16xlarge": true, "m5.metal": true,
			"m6g.large": false, "dl1.24xlarge": false, "f2.6xlarge": false, "inf2.xlarge": false, "p4d.24xlarge": false, "p5.48xlarge": false,
			"p6-b200.48xlarge": false, "trn1.2xlarge": false, "vt1.3xlarge": false, "m4.large": false, "c4.large": false,
		},
		api.FamilyWindows2025: {"m5.large": true, "t2.large": false, "m5.metal": false},
	} {
		sizes := must(Builtin().Sizes(&api.EC2NodeClass{Spec: api.EC2NodeClassSpec{AMIFamily: family}})).Sizes
		for name, want := range runs {
			listed := slices.ContainsFunc(Builtin().Proto().Types, func(t *pb.InstanceType) bool { return t.Name == name })
			if got := slices.ContainsFunc(sizes, func(s *pb.Size) bool { return s.InstanceType == name }); got != want || !listed {
				t.Errorf("%s on %s: runs %t, in the catalog %t", family, name, got, listed)
			}
		}
	}
}

func TestWindowsHasWindowsPrices(t *testing.T) {
	sizes := must(Builtin().Sizes(&api.EC2NodeClass{Spec: api.EC2NodeClassSpec{AMIFamily: api.FamilyWindows2022}})).Sizes
	// Hourly prices with Windows in us-east-1, as docs/windows.md estimates them.
	for name, want := range map[string]int64{
		"m5.large": 188_000, "c5.4xlarge": 1_416_000, "t2.micro": 16_200, "t2.large": 120_800,
		"t3.micro": 19_600, "t3.medium": 60_000, "t3.large": 110_800, "t3.xlarge": 240_000, "t3a.2xlarge": 448_000,
	} {
		size := sizes[slices.IndexFunc(sizes, func(s *pb.Size) bool { return s.InstanceType == name })]
		types := Builtin().Proto().Types
		linux := types[slices.IndexFunc(types, func(t *pb.InstanceType) bool { return t.Name == name })].Offerings[0].PriceMicros
		if got := linux + size.LicenceMicros; got != want {
			t.Errorf("%s costs %d, want %d", name, got, want)
		}
	}
	if size := must(sizeOf(Builtin(), "{amiFamily: Custom}", "m5.large")); size.LicenceMicros != 0 || model.ResourcesOf(size.Capacity).Get(address) != 0 {
		t.Errorf("Custom is not planned as Linux: %v", size)
	}
}

func TestTypesWithoutASpecUnderWindowsAndInterfaces(t *testing.T) {
	c := must(Parse([]byte(`
- {name: plain, onDemandUSD: 1, allocatable: {cpu: 2, memory: 8Gi, pods: 20}}
- {name: told, onDemandUSD: 1, licenceUSD: 0.5, allocatable: {cpu: 2, memory: 8Gi, ` + address + `: 3, vpc.amazonaws.com/efa: 4}}
- {name: inclusive, onDemandUSD: 1, labels: {kubernetes.io/os: windows}, allocatable: {cpu: 2, memory: 8Gi}}
- {name: arm, onDemandUSD: 1, labels: {kubernetes.io/arch: arm64}, allocatable: {cpu: 2, memory: 8Gi}}
- {name: linux, onDemandUSD: 1, linuxOnly: true, allocatable: {cpu: 2, memory: 8Gi}}`)))
	var got []string
	for _, size := range must(c.Sizes(&api.EC2NodeClass{Spec: api.EC2NodeClassSpec{AMIFamily: api.FamilyWindows2019}})).Sizes {
		got = append(got, fmt.Sprint(size.InstanceType, " ", size.LicenceMicros, model.ResourcesOf(size.Allocatable).Get(address)))
	}
	if want := []string{"inclusive 0 110", "plain 92000 20", "told 500000 3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	oneEFA := listing([2]int{0, 1})
	if must(sizeOf(c, oneEFA, "plain")) != nil || model.ResourcesOf(must(sizeOf(c, oneEFA, "told")).Allocatable).Get(model.ResourceEFA) != 1 {
		t.Error("a class that lists one EFA must take only the type that has some, and give it one")
	}
}
