package nodeclass

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/fleet"
	"github.com/karp-sh/karp/cloud/aws/internal/reservations"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
)

// reserved is what one resolution finds of a class's reservations.
type reserved struct {
	// usable are those that the class's nodes can be in.
	usable []*pb.Reservation
	// counts is nil without a fresh reading.
	counts *pb.ReservationCounts
	err    error
}

// resolveReservations fills the class's status. If EC2 cannot be read, the last reservations stay, so that no node drifts.
func (r *Resolver) resolveReservations(ctx context.Context, class *api.EC2NodeClass, v *verdict) (found reserved) {
	memory, terms := r.recall(class), class.Spec.CapacityReservationSelectorTerms
	if r.NoReservations || len(terms) == 0 {
		class.Status.CapacityReservations, memory.reservations = nil, nil
		return found
	}
	askedMs := r.Account.Now().UnixMilli()
	if read, err := reservations.Read(ctx, r.Account, terms); err == nil {
		memory.reservations, found.counts = &read, &pb.ReservationCounts{AskedMs: askedMs}
	} else if found.err = orMistake("CapacityReservationsUnreadable", err); memory.reservations == nil {
		memory.reservations = new(reservations.FromStatus(class.Status.CapacityReservations))
	}
	class.Status.CapacityReservations = nil
	for _, reservation := range *memory.reservations {
		class.Status.CapacityReservations = append(class.Status.CapacityReservations, reservation.Status(v.now))
		if why := r.mismatch(class, &reservation); why != "" {
			v.warn("CapacityReservationUnusable", fmt.Sprintf("capacity reservation %s is not used: %s", reservation.Listed.ID, why))
			continue
		}
		found.usable = append(found.usable, reservation.Proto())
		if found.counts != nil {
			found.counts.Counts = append(found.counts.Counts, &pb.ReservationCount{Id: reservation.Listed.ID, Total: reservation.Total, Free: reservation.Free})
		}
	}
	return found
}

// mismatch says why EC2 would let no node of a class into a reservation, or "".
func (r *Resolver) mismatch(class *api.EC2NodeClass, reservation *reservations.Reservation) string {
	if platform := reservation.Platform; platform != "" && !mayRunOn(&class.Spec, platform) {
		return fmt.Sprintf("it is for %s, and the class's images are %s", platform, class.Spec.Family())
	}
	if group, known := r.knownPlacement(class); known && reservation.GroupARN != "" && reservation.GroupARN != group.arn {
		return "it is in " + reservation.GroupARN + ", which the class does not select"
	}
	return ""
}

// mayRunOn reports whether a class's images may be billed as a platform. Only those of an alias are known to carry no further licence.
func mayRunOn(class *api.EC2NodeClassSpec, platform types.CapacityReservationInstancePlatform) bool {
	family := class.Family()
	if aliased, _ := class.Alias(); aliased != "" && platform != types.CapacityReservationInstancePlatformLinuxUnix && platform != types.CapacityReservationInstancePlatformWindows {
		return false
	}
	return family == api.FamilyCustom || strings.HasPrefix(string(platform), "Windows") == family.IsWindows()
}

// rehearseReserved has EC2 try a launch into one reservation of each type, tenancy and kind. Those that it denies are counted as
// full, so that pods get other capacity and the nodes in them stay.
func (r *Resolver) rehearseReserved(ctx context.Context, class *fleet.Class, found *reserved) error {
	d, err := r.newDryRun(ctx, class, r.recall(class.EC2NodeClass).answers)
	if err != nil {
		return err
	}
	// If this fails, the sweep of idle templates gets them.
	defer func() { _ = d.stage.Clear(ctx) }()
	type like struct {
		instanceType, tenancy string
		kind                  pb.Reservation_Kind
	}
	answers := map[like]answer{}
	var denied []string
	var first answer
	for i, reservation := range found.usable {
		key := like{reservation.InstanceType, model.TenancyDefault, reservation.Kind}
		if reservation.Dedicated {
			key.tenancy = model.TenancyDedicated
		}
		if _, asked := answers[key]; !asked && len(answers) < mostTrials && class.Launches(reservation.InstanceType, reservation.Zone) {
			answers[key] = d.ask(ctx, trial{Trial: fleet.Trial{
				InstanceType: reservation.InstanceType, Tenancy: key.tenancy, Zones: []string{reservation.Zone},
				CapacityType: pb.CapacityType_CAPACITY_TYPE_RESERVED, Reservation: reservation.Id,
			}})
		}
		// A refusal for another cause may only mean that it is full, and a real launch finds out.
		if got := answers[key]; got.err != nil && !account.IsMistake(got.err) {
			return fmt.Errorf("dry run: %w", got.err)
		} else if account.IsDenied(got.err) {
			if denied = append(denied, reservation.Id); first.err == nil {
				first = got
			}
			found.counts.Counts[i].Free = 0
		}
	}
	if len(denied) == 0 {
		return nil
	}
	return mistake(first.action+"AuthCheckFailed", fmt.Sprintf("no node is launched into %s: %v", phrase.Clip(strings.Join(denied, ", "), maxWarningsBytes), first.err))
}
