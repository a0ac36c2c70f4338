package instances

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	pb "github.com/karp-sh/karp/proto"
)

// eventCodes are the scheduled events that end or restart an instance.
var eventCodes = []string{"instance-reboot", "system-reboot", "system-maintenance", "instance-retirement", "instance-stop"}

// Status returns the failed checks and the scheduled events of the region's instances: the call cannot filter by tag.
// Checks of EBS volumes are left out, since the volume at fault may be a pod's.
func (s *Service) Status(ctx context.Context) ([]*pb.Interruption, error) {
	var findings []*pb.Interruption
	// Filters must all match, so each kind takes a call.
	for _, kind := range []struct {
		filter types.Filter
		find   func(*types.InstanceStatus) *pb.Interruption
	}{
		{account.Filter("instance-status.status", "impaired"), func(status *types.InstanceStatus) *pb.Interruption {
			return s.failedCheck(pb.Interruption_KIND_INSTANCE_STATUS, status.InstanceStatus)
		}},
		{account.Filter("system-status.status", "impaired"), func(status *types.InstanceStatus) *pb.Interruption {
			return s.failedCheck(pb.Interruption_KIND_SYSTEM_STATUS, status.SystemStatus)
		}},
		{account.Filter("event.code", eventCodes...), s.scheduledEvent},
	} {
		pager := ec2.NewDescribeInstanceStatusPaginator(s.account.EC2, &ec2.DescribeInstanceStatusInput{Filters: []types.Filter{kind.filter}, MaxResults: new(int32(1000))})
		statuses, err := account.All(ctx, pager, func(page *ec2.DescribeInstanceStatusOutput) []types.InstanceStatus { return page.InstanceStatuses })
		if err != nil {
			return nil, account.OrDenied(err)
		}
		seen := map[string]bool{}
		for i := range statuses {
			if id, finding := aws.ToString(statuses[i].InstanceId), kind.find(&statuses[i]); finding != nil && !seen[id] {
				seen[id], finding.InstanceId = true, id
				findings = append(findings, finding)
			}
		}
	}
	return findings, nil
}

// failedCheck takes a failure without a date for one that began only now, so that it removes nothing.
func (s *Service) failedCheck(kind pb.Interruption_Kind, summary *types.InstanceStatusSummary) *pb.Interruption {
	if summary == nil {
		return nil
	}
	var finding *pb.Interruption
	for _, detail := range summary.Details {
		sinceMs := s.account.Now().UnixMilli()
		if detail.ImpairedSince != nil {
			sinceMs = detail.ImpairedSince.UnixMilli()
		}
		if detail.Status == types.StatusTypeFailed && (finding == nil || sinceMs < finding.SentMs) {
			finding = &pb.Interruption{Kind: kind, SentMs: sinceMs}
		}
	}
	return finding
}

func (s *Service) scheduledEvent(status *types.InstanceStatus) *pb.Interruption {
	if !slices.ContainsFunc(status.Events, func(event types.InstanceStatusEvent) bool {
		// EC2 goes on listing an event for up to a week after it is over, and says so only in its text.
		text := aws.ToString(event.Description)
		return slices.Contains(eventCodes, string(event.Code)) && !strings.HasPrefix(text, "[Completed]") && !strings.HasPrefix(text, "[Canceled]")
	}) {
		return nil
	}
	return &pb.Interruption{Kind: pb.Interruption_KIND_EVENT_STATUS, SentMs: s.account.Now().UnixMilli()}
}
