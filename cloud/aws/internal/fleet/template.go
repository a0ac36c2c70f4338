package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const templatePrefix = "karp.sh/"

// blueprint is what a launch template is made from.
type blueprint struct {
	node    userdata.Node
	image   string
	profile string
	groups  []string
	spot    bool
	efas    EFAs
	// reservation is nil but for reserved capacity.
	reservation    *pb.Reservation
	placementGroup string
	// partition is zero if EC2 is to choose.
	partition int32
	// enclaves turns on Nitro Enclaves.
	enclaves bool
	// openReservations lets an instance use up a capacity reservation that happens to match it.
	openReservations bool
	// tags leave out the launch's own, so that launches share templates.
	tags account.Tags
}

// input gives the call that makes the template. Its name is a hash of all the rest.
func (b *blueprint) input() (*ec2.CreateLaunchTemplateInput, error) {
	text, _, err := userdata.Render(b.node)
	if err != nil {
		return nil, err
	}
	spec := b.node.Class
	data := &types.RequestLaunchTemplateData{
		ImageId:             &b.image,
		UserData:            nonEmpty(base64.StdEncoding.EncodeToString([]byte(text))),
		IamInstanceProfile:  &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: &b.profile},
		Monitoring:          &types.LaunchTemplatesMonitoringRequest{Enabled: new(aws.ToBool(spec.DetailedMonitoring))},
		MetadataOptions:     metadataOptions(spec.MetadataOptions),
		BlockDeviceMappings: blockDevices(machine.Disks(spec)),
		NetworkInterfaces:   b.interfaces(),
		Placement:           b.placement(),
		EnclaveOptions:      &types.LaunchTemplateEnclaveOptionsRequest{Enabled: &b.enclaves},
		TagSpecifications:   []types.LaunchTemplateTagSpecificationRequest{{ResourceType: types.ResourceTypeNetworkInterface, Tags: b.tags.List()}},
	}
	if b.spot {
		data.TagSpecifications = append(data.TagSpecifications,
			types.LaunchTemplateTagSpecificationRequest{ResourceType: types.ResourceTypeSpotInstancesRequest, Tags: b.tags.List()})
	}
	b.setReservation(data)
	if spec.CPUOptions != nil && spec.CPUOptions.NestedVirtualization != "" {
		data.CpuOptions = &types.LaunchTemplateCpuOptionsRequest{NestedVirtualization: types.NestedVirtualizationSpecification(spec.CPUOptions.NestedVirtualization)}
	}
	input := &ec2.CreateLaunchTemplateInput{LaunchTemplateData: data, TagSpecifications: b.tags.For(types.ResourceTypeLaunchTemplate)}
	content, err := json.Marshal(input)
	input.LaunchTemplateName = new(fmt.Sprintf("%s%.16x", templatePrefix, sha256.Sum256(content)))
	return input, err
}

func (b *blueprint) placement() *types.LaunchTemplatePlacementRequest {
	placement := &types.LaunchTemplatePlacementRequest{Tenancy: types.TenancyDefault, GroupId: nonEmpty(b.placementGroup)}
	if model.Labels(b.node.Labels).Value(model.LabelTenancy) == model.TenancyDedicated {
		placement.Tenancy = types.TenancyDedicated
	}
	if b.partition != 0 {
		placement.PartitionNumber = &b.partition
	}
	return placement
}

// setReservation has the instances launch into their reservation or not at all, and others keep out of every one.
func (b *blueprint) setReservation(data *types.RequestLaunchTemplateData) {
	switch {
	case b.reservation != nil:
		data.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationRequest{
			CapacityReservationPreference: types.CapacityReservationPreferenceCapacityReservationsOnly,
			CapacityReservationTarget:     &types.CapacityReservationTarget{CapacityReservationId: &b.reservation.Id},
		}
	case !b.openReservations:
		data.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationRequest{
			CapacityReservationPreference: types.CapacityReservationPreferenceNone,
		}
	}
	switch b.reservation.GetKind() {
	case pb.Reservation_KIND_BLOCK:
		data.InstanceMarketOptions = &types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: types.MarketTypeCapacityBlock}
	case pb.Reservation_KIND_INTERRUPTIBLE:
		data.InstanceMarketOptions = &types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: types.MarketTypeInterruptibleCapacityReservation}
	case pb.Reservation_KIND_ORDINARY, pb.Reservation_KIND_UNSPECIFIED:
	}
}

func metadataOptions(given *api.MetadataOptions) *types.LaunchTemplateInstanceMetadataOptionsRequest {
	o := cmp.Or(given, &api.MetadataOptions{})
	return &types.LaunchTemplateInstanceMetadataOptionsRequest{
		HttpEndpoint:            types.LaunchTemplateInstanceMetadataEndpointState(cmp.Or(o.HTTPEndpoint, "enabled")),
		HttpProtocolIpv6:        types.LaunchTemplateInstanceMetadataProtocolIpv6(cmp.Or(o.HTTPProtocolIPv6, "disabled")),
		HttpTokens:              types.LaunchTemplateHttpTokensState(cmp.Or(o.HTTPTokens, "required")),
		HttpPutResponseHopLimit: cmp.Or(narrow(o.HTTPPutResponseHopLimit), new(int32(1))),
		// An account may turn this on by default, and EC2 then refuses tag keys with a slash.
		InstanceMetadataTags: types.LaunchTemplateInstanceMetadataTagsStateDisabled,
	}
}

func blockDevices(mappings []api.BlockDeviceMapping) []types.LaunchTemplateBlockDeviceMappingRequest {
	var devices []types.LaunchTemplateBlockDeviceMappingRequest
	for _, mapping := range mappings {
		device := types.LaunchTemplateBlockDeviceMappingRequest{DeviceName: nonEmpty(mapping.DeviceName)}
		if ebs := mapping.EBS; ebs != nil {
			device.Ebs = &types.LaunchTemplateEbsBlockDeviceRequest{
				DeleteOnTermination: ebs.DeleteOnTermination, Encrypted: ebs.Encrypted,
				Iops: narrow(ebs.IOPS), Throughput: narrow(ebs.Throughput), VolumeType: types.VolumeType(ebs.VolumeType),
				KmsKeyId: nonEmpty(ebs.KMSKeyID), SnapshotId: nonEmpty(ebs.SnapshotID), VolumeInitializationRate: ebs.VolumeInitializationRate,
			}
			if ebs.VolumeSize != nil {
				device.Ebs.VolumeSize = narrow(new((ebs.VolumeSize.Value() + machine.GiB - 1) / machine.GiB))
			}
		}
		devices = append(devices, device)
	}
	return devices
}

// narrow keeps a figure that is out of range out of range, so that EC2 refuses it.
func narrow(n *int64) *int32 {
	if n == nil {
		return nil
	}
	return new(int32(min(max(*n, math.MinInt32), math.MaxInt32)))
}
