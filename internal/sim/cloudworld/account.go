package cloudworld

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	pb "github.com/karp-sh/karp/proto"
)

// Reservation is a capacity reservation of the account.
type Reservation struct {
	ID, InstanceType, Zone string
	Kind                   pb.Reservation_Kind
	Dedicated              bool
	// Count is its size, of which instances outside the cluster hold UsedByOthers.
	Count, UsedByOthers int32
	// Ends is zero if it has no end. A cancelled one has ended.
	Ends time.Time
	// Reclaimed is when the instances of a block are ended.
	Reclaimed time.Time

	Tags                           map[string]string
	OwnerID, InstanceMatchCriteria string
}

// Active reports whether a reservation, which may be nil, exists at some time.
func (r *Reservation) Active(now time.Time) bool {
	return r != nil && (r.Ends.IsZero() || now.Before(r.Ends))
}

// Reservation returns nil for one that never was.
func (w *World) Reservation(id string) *Reservation {
	if i := slices.IndexFunc(w.Reservations, func(r *Reservation) bool { return r.ID == id }); i >= 0 {
		return w.Reservations[i]
	}
	return nil
}

// Strategy is how a placement group places its instances.
type Strategy string

// The strategies.
const (
	Cluster   Strategy = "cluster"
	Partition Strategy = "partition"
	Spread    Strategy = "spread"
)

// MaxPartitions is EC2's limit.
const MaxPartitions = 7

// GroupID makes up the ID of a placement group that only has a name.
func GroupID(name string) string { return fmt.Sprintf("pg-%017x", crc32.ChecksumIEEE([]byte(name))) }

// PlacementGroup is a placement group of the account.
type PlacementGroup struct {
	ID, Name string
	Strategy Strategy
	// Partitions is zero for the other strategies.
	Partitions int32
}

// ZoneShift moves the cluster away from a zone.
type ZoneShift struct {
	// Until is zero if it lasts until it is ended.
	Until     time.Time
	Automatic bool
}

// Shifted reports whether the cluster is shifted away from a zone.
func (w *World) Shifted(zone string, now time.Time) bool {
	shift, found := w.ZoneShifts[zone]
	return found && (shift.Until.IsZero() || now.Before(shift.Until))
}
