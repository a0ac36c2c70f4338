package fleet

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
)

type networkInterface = types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest

// EFAs are those that a node gets if a pod asks for one: one on each of Count network cards in a row.
type EFAs struct{ FirstCard, Count int32 }

// RequestedEFAs gives a type's, for a class that lists no interface.
func RequestedEFAs(class *api.EC2NodeClassSpec, spec *machine.Spec) EFAs {
	efas := EFAs{Count: int32(spec.EFAs)} //nolint:gosec // EC2 gives it as an int32.
	// Where there is one card more than there are EFAs, as on p6-b300, the first carries only IP.
	if spec.EFAs > 1 && int64(len(spec.FurtherCards)) == spec.EFAs {
		efas.FirstCard = 1
	}
	// A public address allows only the primary interface.
	if aws.ToBool(class.AssociatePublicIPAddress) {
		return EFAs{Count: min(efas.Count, 1-efas.FirstCard)}
	}
	return efas
}

// interfaces are the class's if it lists any, or else the primary one with any EFAs.
func (b *blueprint) interfaces() []networkInterface {
	var all []networkInterface
	for _, listed := range b.node.Class.NetworkInterfaces {
		all = append(all, b.interfaceAt(listed.NetworkCardIndex, listed.DeviceIndex, types.NetworkInterfaceType(listed.InterfaceType)))
	}
	if len(all) > 0 {
		return all
	}
	if b.efas.Count == 0 || b.efas.FirstCard > 0 {
		all = append(all, b.addressedInterface())
	}
	for i := range b.efas.Count {
		card := b.efas.FirstCard + i
		all = append(all, b.interfaceAt(card, min(card, 1), types.NetworkInterfaceTypeEfa))
	}
	return all
}

func (b *blueprint) interfaceAt(card, device int32, kind types.NetworkInterfaceType) networkInterface {
	n := b.addressedInterface()
	if kind == types.NetworkInterfaceTypeEfaOnly {
		// It carries no IP traffic, and EC2 refuses settings for any.
		n = networkInterface{Groups: n.Groups, DeleteOnTermination: n.DeleteOnTermination}
	}
	n.NetworkCardIndex, n.DeviceIndex, n.InterfaceType = &card, &device, new(string(kind))
	return n
}

// addressedInterface is the primary one, unless it is given another place.
func (b *blueprint) addressedInterface() networkInterface {
	spec := b.node.Class
	n := networkInterface{
		DeviceIndex: new(int32(0)), Groups: b.groups, AssociatePublicIpAddress: spec.AssociatePublicIPAddress, DeleteOnTermination: new(true),
	}
	if b.node.Cluster.IPv6() {
		n.PrimaryIpv6, n.Ipv6AddressCount, n.Ipv6PrefixCount = new(true), new(int32(1)), spec.IPPrefixCount
	} else {
		n.Ipv4PrefixCount = spec.IPPrefixCount
	}
	if tracking := spec.ConnectionTracking; tracking != nil {
		n.ConnectionTrackingSpecification = &types.ConnectionTrackingSpecificationRequest{
			TcpEstablishedTimeout: tracking.TCPEstablishedTimeout, UdpStreamTimeout: tracking.UDPStreamTimeout, UdpTimeout: tracking.UDPTimeout,
		}
	}
	return n
}
