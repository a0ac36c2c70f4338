package fleet

import (
	"slices"
	"strings"

	pb "github.com/karp-sh/karp/proto"
)

const (
	codeNoAddresses = "InsufficientFreeAddressesInSubnet"
	codeNoSpotRole  = "AuthFailure.ServiceLinkedRoleCreationNotPermitted"
	// spreadLimit is in the message, since EC2 has no code of its own for a full spread group.
	spreadLimit = "limit of instances in this spread placement group"
)

func isShortage(code string) bool {
	switch code {
	case "InsufficientInstanceCapacity", "UnfulfillableCapacity", "MaxSpotInstanceCountExceeded", "VcpuLimitExceeded",
		"Unsupported", "MaxFleetCountExceeded", "ReservationCapacityExceeded", "SpotMaxPriceTooLow", codeNoAddresses, codeNoSpotRole:
		return true
	default:
		return false
	}
}

// barsReservation reports whether a fault that is no shortage should keep plans from the reservation all the same.
// It may have been cancelled, be for other tenancy or lie outside the role, and being the cheapest offering it would
// be chosen again and again while pods wait.
func (r *request) barsReservation(code string) bool {
	passing := []string{codeNoAddresses, codeTemplateMissing, codeTemplateIDMissing, "RequestLimitExceeded", "InternalError", "ServiceUnavailable"}
	return r.Reserved != pb.Reservation_KIND_UNSPECIFIED && !slices.Contains(passing, code)
}

// shortages says what an error bars. One that names no type bars what was asked for, and no more.
func (r *request) shortages(code, message, instanceType, zone string) []*pb.Shortage {
	if code == codeNoSpotRole {
		return []*pb.Shortage{{CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT, Code: code}}
	}
	groupFull := r.PlacementGroup != "" && strings.Contains(message, spreadLimit)
	var shortages []*pb.Shortage
	for _, c := range r.Templates {
		for _, o := range c.Types {
			for _, i := range o.Subnets {
				in := r.Subnets[i].Zone
				if instanceType != "" && instanceType != o.Type || zone != "" && zone != in {
					continue
				}
				shortage := &pb.Shortage{Zone: in, PlacementGroup: r.PlacementGroup, Code: code}
				if !groupFull {
					shortage.InstanceType, shortage.CapacityType, shortage.Reservation = o.Type, r.capacityType(), c.Reservation
				}
				shortages = append(shortages, shortage)
			}
		}
	}
	return shortages
}
