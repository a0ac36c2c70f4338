// Package cloudworld holds the knobs of the simulated cloud, which are no part of the public API.
package cloudworld

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/api"
	pb "github.com/karp-sh/karp/proto"
)

// World says how a simulated cloud behaves. The zero value is a cloud without faults. Its fields may
// be changed at any time by a program that calls the cloud from one goroutine.
type World struct {
	// Catalog is nil for the built-in one.
	Catalog *catalog.Catalog
	// Prices override the catalog's. Of those that match an offering, the last counts.
	Prices []Price
	// ImageRelease counts the releases of a new image. Classes that pin theirs do not follow.
	ImageRelease int
	// CARotations counts the changes of the cluster's certificate authority.
	CARotations uint64
	// Resolved gives, by class name, subnets, security groups and images that exist already.
	Resolved map[string]api.EC2NodeClassStatus
	// ExtraSecurityGroup, if set, is added to each new instance by someone else.
	ExtraSecurityGroup string

	// NoReservations is karp's gate being off: classes select none, and instances in one are listed as on-demand.
	NoReservations  bool
	Reservations    []*Reservation
	PlacementGroups []PlacementGroup
	// ZoneShifts is by the zone's name.
	ZoneShifts map[string]ZoneShift

	// Shortages spare reservations, unless they name that capacity type.
	Shortages []Shortage
	Quotas    []Quota
	// LostReplies is how many of the next launches take effect but end in a time-out.
	LostReplies int
	// ListingDelay is how long a new instance is missing from listings.
	ListingDelay time.Duration
	// TerminationTime is how long an instance takes to shut down.
	TerminationTime time.Duration

	// Launched and Ending, if set, are told of every new instance, and of the time at which one will
	// stop running. They must not call the cloud.
	Launched func(instance *pb.Instance)
	Ending   func(providerID string, at time.Time)
	// Refused, if set, is told likewise of each launch that finds a reservation full.
	Refused func(reservation, launch string)
}

// Offerings selects offerings. An empty field stands for all values.
type Offerings struct {
	InstanceType string
	Zone         string
	CapacityType pb.CapacityType
}

// Include reports whether an offering, whose instance type must be set, is among those selected.
func (s Offerings) Include(o *pb.Offering) bool {
	return (s.InstanceType == "" || s.InstanceType == o.InstanceType) && (s.Zone == "" || s.Zone == o.Zone) &&
		(s.CapacityType == pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED || s.CapacityType == o.CapacityType)
}

// Price is a changed price.
type Price struct {
	Offerings
	Micros int64
}

// Shortage makes launches fail for want of capacity.
type Shortage struct {
	Offerings
	// A zero Until means for ever.
	From, Until time.Time
	// Spare is how many more instances can be had first. The cloud counts it down.
	Spare int
}

// Quota caps the vCPUs of an account's running instances of one capacity type.
type Quota struct {
	CapacityType pb.CapacityType
	CPUs         int64
}

// Existing is an instance that was launched before the simulation, or by someone else.
type Existing struct {
	Instance *pb.Instance
	Node     *corev1.Node
	// Family is that of its image, if it is billed for a licence.
	Family api.AMIFamily
}

// Price returns what an offering costs now, given its price in the catalog.
func (w *World) Price(o *pb.Offering, listedMicros int64) int64 {
	for _, price := range w.Prices {
		if price.Include(o) {
			listedMicros = price.Micros
		}
	}
	return listedMicros
}
