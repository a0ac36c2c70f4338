package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	ec2 "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

const region = "us-east-1"

// machine is an instance type as EC2 would describe it, with its zones and on-demand price.
type machine struct {
	info  ec2.InstanceTypeInfo
	zones []string
	price float64
}

// row reads one line of the table by column name, and keeps the first error.
type row struct {
	header, cells []string
	err           error
}

func (r *row) text(column string) string {
	i := slices.Index(r.header, column)
	if i < 0 {
		r.err = fmt.Errorf("no column %q", column)
		return ""
	}
	return r.cells[i]
}

func (r *row) number(column string) *int32 {
	text := r.text(column)
	n, err := strconv.ParseInt(text, 10, 32)
	if text != "" && err != nil {
		r.err = fmt.Errorf("column %s: %w", column, err)
	}
	return new(int32(n))
}

func readMachines(path string) ([]machine, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w (name the table with -types)", err)
	}
	lines, err := csv.NewReader(file).ReadAll()
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var machines []machine
	for i := 1; i < len(lines); i++ {
		r := &row{header: lines[0], cells: lines[i]}
		m := machine{info: describe(r), price: float64(*r.number("onDemandMicros")) / 1e6}
		for _, letter := range r.text("zones") {
			m.zones = append(m.zones, region+string(letter))
		}
		if r.err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, r.err)
		}
		machines = append(machines, m)
	}
	return machines, nil
}

// describe lists on-demand capacity only: there are no real spot prices to give both programs.
func describe(r *row) ec2.InstanceTypeInfo {
	arch := ec2.ArchitectureType(strings.Replace(r.text("arch"), "amd64", "x86_64", 1))
	info := ec2.InstanceTypeInfo{
		InstanceType:          ec2.InstanceType(r.text("name")),
		SupportedUsageClasses: []ec2.UsageClassType{ec2.UsageClassTypeOnDemand},
		Hypervisor:            ec2.InstanceTypeHypervisor(r.text("hypervisor")),
		VCpuInfo:              &ec2.VCpuInfo{DefaultVCpus: r.number("cpus")},
		MemoryInfo:            &ec2.MemoryInfo{SizeInMiB: new(int64(*r.number("memoryMiB")))},
		ProcessorInfo: &ec2.ProcessorInfo{
			SupportedArchitectures: []ec2.ArchitectureType{arch}, Manufacturer: new(r.text("cpuMaker")),
			SustainedClockSpeedInGhz: new(float64(*r.number("cpuMHz")) / 1000),
		},
		NetworkInfo: &ec2.NetworkInfo{
			DefaultNetworkCardIndex: new(int32(0)), Ipv4AddressesPerInterface: r.number("addressesPerENI"),
			NetworkCards:                 []ec2.NetworkCardInfo{{MaximumNetworkInterfaces: r.number("enis")}},
			EfaInfo:                      &ec2.EfaInfo{MaximumEfaInterfaces: r.number("efas")},
			EncryptionInTransitSupported: new(r.text("encryptsTransit") != ""),
		},
	}
	if *r.number("ebsMbps") > 0 {
		info.EbsInfo = &ec2.EbsInfo{
			EbsOptimizedSupport: ec2.EbsOptimizedSupportDefault,
			EbsOptimizedInfo:    &ec2.EbsOptimizedInfo{MaximumBandwidthInMbps: r.number("ebsMbps")},
		}
	}
	if r.text("localNVMe") != "" {
		info.InstanceStorageInfo = &ec2.InstanceStorageInfo{
			NvmeSupport: ec2.EphemeralNvmeSupportRequired, TotalSizeInGB: new(int64(*r.number("localGB"))),
		}
	}
	if r.text("gpuName") != "" {
		info.GpuInfo = &ec2.GpuInfo{Gpus: []ec2.GpuDeviceInfo{{
			Name: new(r.text("gpuName")), Manufacturer: new(strings.ToUpper(r.text("gpuMaker"))), Count: r.number("gpus"),
			MemoryInfo: &ec2.GpuDeviceMemoryInfo{SizeInMiB: r.number("gpuMemoryMiB")},
		}}}
	}
	return info
}

// resolve has the AWS provider work out labels and allocatable, and adds the offerings, which it
// would otherwise build from calls to AWS.
func resolve(ctx context.Context, machines []machine, class *awsv1.EC2NodeClass) []*cloudprovider.InstanceType {
	zoneIDs := map[string]string{}
	for i, letter := range "abc" {
		zone, id := region+string(letter), fmt.Sprintf("use1-az%d", i+1)
		zoneIDs[zone] = id
		class.Status.Subnets = append(class.Status.Subnets, awsv1.Subnet{ID: "subnet-" + id, Zone: zone, ZoneID: id})
	}
	resolver := instancetype.NewDefaultResolver(region)
	var types []*cloudprovider.InstanceType
	for _, m := range machines {
		if m.price == 0 {
			continue
		}
		t := resolver.Resolve(ctx, m.info, m.zones, class)
		for _, zone := range m.zones {
			requirements := scheduling.NewLabelRequirements(map[string]string{
				karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand,
				corev1.LabelTopologyZone:    zone,
				awsv1.LabelTopologyZoneID:   zoneIDs[zone],
			})
			for _, key := range []string{
				cloudprovider.ReservationIDLabel, awsv1.LabelCapacityReservationType, awsv1.LabelCapacityReservationInterruptible,
			} {
				requirements.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist))
			}
			t.Offerings = append(t.Offerings, &cloudprovider.Offering{Requirements: requirements, Price: m.price, Available: true})
		}
		types = append(types, t)
	}
	return types
}
