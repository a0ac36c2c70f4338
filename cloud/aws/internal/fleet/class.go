package fleet

import (
	"slices"

	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Fit is how a class runs one instance type.
type Fit struct {
	Image, ImageName string
	MaxPods          int32
	// Addresses is how many of a subnet's a node is expected to take.
	Addresses int64
	EFAs      EFAs
}

// Class is a node class whose status is resolved.
type Class struct {
	*api.EC2NodeClass
	Cluster userdata.Cluster
	// Fits holds the types that it can launch.
	Fits map[string]Fit
	// Labels are those that its nodes have in place of their type's.
	Labels       model.Labels
	Group        machine.PlacementGroup
	Reservations []*pb.Reservation
}

// LabelsOf returns those that all the class's nodes of a type have.
func (c *Class) LabelsOf(t *pb.InstanceType) model.Labels {
	if len(c.Labels) == 0 {
		return t.Labels
	}
	return model.Labels(t.Labels).Merge(c.Labels)
}

// Launches reports whether the class has an image for a type and a subnet in a zone.
func (c *Class) Launches(instanceType, zone string) bool {
	_, runs := c.Fits[instanceType]
	return runs && slices.ContainsFunc(c.Status.Subnets, func(s api.Subnet) bool { return s.Zone == zone })
}

// reservationOf is nil unless an offering is of one of the class's reservations.
func (c *Class) reservationOf(o *pb.Offering) *pb.Reservation {
	if at := slices.IndexFunc(c.Reservations, func(r *pb.Reservation) bool { return r.Id == o.Reservation }); at >= 0 {
		return c.Reservations[at]
	}
	return nil
}

// usable returns the offerings, in their order, that one fleet can ask for. The class may have changed since the decision.
func (c *Class) usable(offerings []*pb.Offering) []*pb.Offering {
	var kept []*pb.Offering
	// A fleet takes a type in a zone once, and its reply names neither a reservation nor a partition.
	taken := map[[2]string]bool{}
	for _, o := range offerings {
		pool, reservation := [2]string{o.InstanceType, o.Zone}, c.reservationOf(o)
		switch {
		case taken[pool] || !c.Launches(o.InstanceType, o.Zone) || o.Partition > c.Group.Partitions:
		case (o.CapacityType == pb.CapacityType_CAPACITY_TYPE_RESERVED) != (reservation != nil):
		case reservation != nil && len(kept) > 0 && (reservation.Kind == pb.Reservation_KIND_BLOCK || reservation.Kind != c.reservationOf(kept[0]).Kind):
			// It takes one kind of reservation, too, and one block.
		default:
			kept, taken[pool] = append(kept, o), true
		}
	}
	return kept
}
