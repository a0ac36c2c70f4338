// Package shifts reads a cluster's zonal shifts from the Application Recovery Controller.
package shifts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/cluster"
	pb "github.com/karp-sh/karp/proto"
)

// Read returns the longest shift in force of each zone, sorted by zone ID. It keeps none, so a cancelled one is gone at once.
func Read(ctx context.Context, a *account.Account, finder *cluster.Finder) ([]*pb.ZoneShift, error) {
	arn, err := finder.ARN(ctx)
	if err != nil {
		return nil, account.OrDenied(err)
	}
	resource, err := a.ZonalShift.GetManagedResource(ctx, &arczonalshift.GetManagedResourceInput{ResourceIdentifier: &arn})
	if account.HasCode(err, "ResourceNotFoundException") {
		return nil, fmt.Errorf("zonal shift is not enabled for the EKS cluster %s: %w", a.Cluster, account.Brief(err))
	} else if err != nil {
		return nil, account.OrDenied(account.Brief(err))
	}
	byZone := map[string]*pb.ZoneShift{}
	for i := range resource.ZonalShifts {
		listed := &resource.ZonalShifts[i]
		shift := &pb.ZoneShift{
			ZoneId: aws.ToString(listed.AwayFrom), UntilMs: aws.ToTime(listed.ExpiryTime).UnixMilli(),
			Automatic: listed.ShiftType == types.ShiftTypeZonalAutoshift || listed.ShiftType == types.ShiftTypePracticeRun,
		}
		if listed.AppliedStatus == types.AppliedStatusApplied && shift.UntilMs > max(a.Now().UnixMilli(), byZone[shift.ZoneId].GetUntilMs()) {
			byZone[shift.ZoneId] = shift
		}
	}
	for _, listed := range resource.Autoshifts {
		if zone := aws.ToString(listed.AwayFrom); listed.AppliedStatus == types.AutoshiftAppliedStatusApplied {
			byZone[zone] = &pb.ZoneShift{ZoneId: zone, Automatic: true}
		}
	}
	// An empty ID would stand for every zone whose ID is not known.
	delete(byZone, "")
	return slices.SortedFunc(maps.Values(byZone), func(a, b *pb.ZoneShift) int { return cmp.Compare(a.ZoneId, b.ZoneId) }), nil
}
