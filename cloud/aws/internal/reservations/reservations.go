// Package reservations reads the capacity reservations that a node class selects.
package reservations

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
)

// EC2 begins to end a block's instances this long before the block's own end.
const (
	blockNotice       = 30 * time.Minute
	ultraServerNotice = time.Hour
)

// ultraServers matches the types that are sold only as UltraServers, such as p6e-gb200.36xlarge and trn2u.48xlarge.
var ultraServers = regexp.MustCompile(`^(u-)?p\d+e-gb|^trn\d+u\.`)

// Reservation is one that a class selects.
type Reservation struct {
	// Listed is its entry in the class's status. The rest is known only from a reading.
	Listed api.CapacityReservation

	Total, Free int32
	// Platform is its operating system, such as Linux/UNIX.
	Platform types.CapacityReservationInstancePlatform
	// GroupARN names the placement group that it was made in, if any.
	GroupARN string

	dedicated, ultraServer bool
}

// FromStatus gives what a class's status says of its reservations, sorted by ID.
func FromStatus(listed []api.CapacityReservation) []Reservation {
	var all []Reservation
	for _, entry := range listed {
		all = append(all, Reservation{Listed: entry})
	}
	slices.SortFunc(all, func(a, b Reservation) int { return cmp.Compare(a.Listed.ID, b.Listed.ID) })
	return all
}

// Proto leaves out the counts.
func (r *Reservation) Proto() *pb.Reservation {
	listed := &r.Listed
	out := &pb.Reservation{Id: listed.ID, InstanceType: listed.InstanceType, Zone: listed.AvailabilityZone, Kind: pb.Reservation_KIND_ORDINARY, Dedicated: r.dedicated}
	if listed.EndTime != nil {
		out.EndsMs = listed.EndTime.UnixMilli()
	}
	switch {
	case listed.ReservationType == model.ReservationBlock:
		out.Kind = pb.Reservation_KIND_BLOCK
		notice := blockNotice
		if r.ultraServer || ultraServers.MatchString(listed.InstanceType) {
			notice = ultraServerNotice
		}
		out.ReclaimedMs = max(0, out.EndsMs-notice.Milliseconds())
	case listed.Interruptible:
		out.Kind = pb.Reservation_KIND_INTERRUPTIBLE
	}
	return out
}

// Status gives its entry with the state that it has at some time.
func (r *Reservation) Status(now time.Time) api.CapacityReservation {
	entry := r.Listed
	if entry.State = api.ReservationActive; state.BlockEnding(r.Proto(), now.UnixMilli()) != nil {
		entry.State = api.ReservationExpiring
	}
	return entry
}

// Read returns the active reservations that any of the terms selects, sorted by ID. It never returns a part of them.
func Read(ctx context.Context, a *account.Account, terms []api.CapacityReservationSelectorTerm) ([]Reservation, error) {
	byID := map[string]Reservation{}
	for _, input := range queriesOf(terms) {
		found, err := account.All(ctx, ec2.NewDescribeCapacityReservationsPaginator(a.EC2, input),
			func(page *ec2.DescribeCapacityReservationsOutput) []types.CapacityReservation {
				return page.CapacityReservations
			})
		// EC2 forgets a reservation some time after its end.
		if err != nil && !account.HasCode(err, "InvalidCapacityReservationId.NotFound", "InvalidCapacityReservationId.Malformed") {
			return nil, err
		}
		for i := range found {
			if described := &found[i]; isUsable(described, a.Now()) {
				byID[aws.ToString(described.CapacityReservationId)] = project(described)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Reservation) int { return cmp.Compare(a.Listed.ID, b.Listed.ID) }), nil
}

// queriesOf gives a term one call for its ID and one for the rest, since the CRD admits both together beside a sound term.
// An owner alone selects nothing.
func queriesOf(terms []api.CapacityReservationSelectorTerm) (queries []*ec2.DescribeCapacityReservationsInput) {
	active := account.Filter("state", string(types.CapacityReservationStateActive))
	for _, term := range terms {
		if term.ID != "" {
			queries = append(queries, &ec2.DescribeCapacityReservationsInput{Filters: []types.Filter{active}, CapacityReservationIds: []string{term.ID}})
		}
		if len(term.Tags) > 0 || term.InstanceMatchCriteria != "" {
			queries = append(queries, &ec2.DescribeCapacityReservationsInput{Filters: append(filtersOf(term), active), MaxResults: new(int32(1000))})
		}
	}
	return queries
}

func filtersOf(term api.CapacityReservationSelectorTerm) (filters []types.Filter) {
	for _, key := range slices.Sorted(maps.Keys(term.Tags)) {
		if value := term.Tags[key]; value == "*" {
			filters = append(filters, account.Filter("tag-key", key))
		} else {
			filters = append(filters, account.Filter("tag:"+key, value))
		}
	}
	if term.OwnerID != "" {
		filters = append(filters, account.Filter("owner-id", term.OwnerID))
	}
	if term.InstanceMatchCriteria != "" {
		filters = append(filters, account.Filter("instance-match-criteria", term.InstanceMatchCriteria))
	}
	return filters
}

// isUsable is false also for a kind that EC2 has added since, which the API server would refuse in a status.
func isUsable(r *types.CapacityReservation, now time.Time) bool {
	return r.State == types.CapacityReservationStateActive && (r.EndDate == nil || r.EndDate.After(now)) &&
		slices.Contains([]types.InstanceMatchCriteria{types.InstanceMatchCriteriaOpen, types.InstanceMatchCriteriaTargeted}, r.InstanceMatchCriteria) &&
		slices.Contains([]types.CapacityReservationType{"", types.CapacityReservationTypeDefault, types.CapacityReservationTypeCapacityBlock}, r.ReservationType)
}

func project(r *types.CapacityReservation) Reservation {
	out := Reservation{
		Listed: api.CapacityReservation{
			ID: aws.ToString(r.CapacityReservationId), OwnerID: aws.ToString(r.OwnerId),
			InstanceType: aws.ToString(r.InstanceType), AvailabilityZone: aws.ToString(r.AvailabilityZone),
			InstanceMatchCriteria: string(r.InstanceMatchCriteria), Interruptible: aws.ToBool(r.Interruptible),
			ReservationType: cmp.Or(string(r.ReservationType), model.ReservationDefault),
		},
		Total: aws.ToInt32(r.TotalInstanceCount), Free: aws.ToInt32(r.AvailableInstanceCount),
		Platform: r.InstancePlatform, GroupARN: aws.ToString(r.PlacementGroupArn),
		dedicated: r.Tenancy == types.CapacityReservationTenancyDedicated,
		// Only UltraServers have a launch status.
		ultraServer: r.LaunchStatus != "",
	}
	if r.EndDate != nil {
		// A status keeps whole seconds.
		out.Listed.EndTime = new(metav1.Unix(r.EndDate.Unix(), 0))
	}
	if r.LaunchStatus == types.CapacityReservationLaunchStatusUnlaunchable {
		out.Free = 0
	}
	return out
}
