package scenario

import (
	"cmp"
	"time"

	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

// ReservationKind is a kind of capacity reservation.
type ReservationKind string

// The kinds of reservation.
const (
	Ordinary      ReservationKind = "ordinary"
	Block         ReservationKind = "block"
	Interruptible ReservationKind = "interruptible"
)

const (
	defaultOwner           = "111122223333"
	defaultReclaimedBefore = 30 * time.Minute
)

// Reservation is a capacity reservation, which node classes may select.
type Reservation struct {
	ID           string `yaml:"id"`
	InstanceType string `yaml:"instanceType"`
	Zone         string `yaml:"zone"`
	Count        int32  `yaml:"count"`
	// Kind is ordinary if it is empty.
	Kind ReservationKind `yaml:"kind,omitempty"`
	// Dedicated is its tenancy, and otherwise that is shared.
	Dedicated bool `yaml:"dedicated,omitempty"`
	// UsedByOthers is how many of its slots instances outside the cluster hold.
	UsedByOthers int32 `yaml:"usedByOthers,omitempty"`
	// Ends counts from the start. Zero means never.
	Ends time.Duration `yaml:"ends,omitempty"`
	// ReclaimedBefore is how long before its end a block's instances are ended. Zero means 30 minutes.
	ReclaimedBefore time.Duration `yaml:"reclaimedBefore,omitempty"`

	Tags    map[string]string `yaml:"tags,omitempty"`
	OwnerID string            `yaml:"ownerID,omitempty"`
	// InstanceMatchCriteria is targeted if it is empty.
	InstanceMatchCriteria string `yaml:"instanceMatchCriteria,omitempty"`

	Line int `yaml:"-" manifest:"line"`
}

// InCloud gives the reservation as a simulated cloud that began at some time takes it.
func (r *Reservation) InCloud(start time.Time) *cloudworld.Reservation {
	made := &cloudworld.Reservation{
		ID: r.ID, InstanceType: r.InstanceType, Zone: r.Zone, Kind: pb.Reservation_KIND_ORDINARY, Count: r.Count, UsedByOthers: r.UsedByOthers,
		Dedicated: r.Dedicated, Tags: r.Tags, OwnerID: cmp.Or(r.OwnerID, defaultOwner), InstanceMatchCriteria: cmp.Or(r.InstanceMatchCriteria, "targeted"),
	}
	if r.Ends > 0 {
		made.Ends = start.Add(r.Ends)
	}
	switch r.Kind {
	case Block:
		made.Kind, made.Reclaimed = pb.Reservation_KIND_BLOCK, made.Ends.Add(-cmp.Or(r.ReclaimedBefore, defaultReclaimedBefore))
	case Interruptible:
		made.Kind = pb.Reservation_KIND_INTERRUPTIBLE
	case Ordinary:
	}
	return made
}

// Resize changes a reservation's size, or how much of it others use. Slots that the cluster holds stay its own.
type Resize struct {
	ID           string `yaml:"id"`
	Count        *int32 `yaml:"count,omitempty"`
	UsedByOthers *int32 `yaml:"usedByOthers,omitempty"`
}

// Reclaim has the owner of an interruptible reservation take slots back.
type Reclaim struct {
	ID string `yaml:"id"`
	// Count is zero for all.
	Count int32 `yaml:"count,omitempty"`
}

// PlacementGroup is a placement group, which node classes may select.
type PlacementGroup struct {
	Name string `yaml:"name"`
	// ID is made from the name if it is empty.
	ID         string              `yaml:"id,omitempty"`
	Strategy   cloudworld.Strategy `yaml:"strategy"`
	Partitions int32               `yaml:"partitions,omitempty"`

	Line int `yaml:"-" manifest:"line"`
}

// InCloud gives the group as the simulated cloud takes it.
func (g *PlacementGroup) InCloud() cloudworld.PlacementGroup {
	return cloudworld.PlacementGroup{ID: cmp.Or(g.ID, cloudworld.GroupID(g.Name)), Name: g.Name, Strategy: g.Strategy, Partitions: g.Partitions}
}

// ZonalShift moves the cluster away from a zone.
type ZonalShift struct {
	Zone string `yaml:"zone"`
	// For is zero for a shift that lasts until a step ends it.
	For       time.Duration `yaml:"for,omitempty"`
	Automatic bool          `yaml:"automatic,omitempty"`
	// Cordon, if false, leaves the zone's nodes schedulable.
	Cordon *bool `yaml:"cordon,omitempty"`
}
