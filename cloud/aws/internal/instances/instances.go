// Package instances lists, tags and terminates a cluster's EC2 instances.
package instances

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// visibilityLag is how long EC2 may deny a new instance.
	visibilityLag = 5 * time.Minute
	codeNotFound  = "InvalidInstanceID.NotFound"
)

// Service is safe for concurrent use.
type Service struct {
	// NoReservations lists instances in reservations as on-demand. It is set before the first use.
	NoReservations bool

	account *account.Account
	// Tagging has lookups of its own, so that a termination never waits behind one.
	lookups, tagLookups *batcher[*types.Instance]
	terminations        *batcher[bool]

	mutex sync.Mutex
	// unseen holds the launch times of instances that EC2 has not yet admitted to.
	unseen map[string]time.Time
}

// New makes the service.
func New(a *account.Account) *Service {
	s := &Service{account: a, unseen: map[string]time.Time{}}
	s.lookups, s.tagLookups, s.terminations = newBatcher(s.lookUp), newBatcher(s.lookUp), newBatcher(s.terminate)
	return s
}

// ProviderID is how a Node names its instance.
func ProviderID(zone, id string) string { return "aws:///" + zone + "/" + id }

func instanceID(providerID string) (string, error) {
	id := providerID[strings.LastIndexByte(providerID, '/')+1:]
	digits, isInstance := strings.CutPrefix(id, "i-")
	// The ID goes into a filter, where * and ? would match other instances.
	if !strings.HasPrefix(providerID, "aws://") || !isInstance || digits == "" || strings.Trim(digits, "0123456789abcdef") != "" {
		return "", fmt.Errorf("%.100q is not the provider ID of an EC2 instance", providerID)
	}
	return id, nil
}

// Launched notes new instances, so that they are not taken for gone while EC2 does not list them.
func (s *Service) Launched(instances []*pb.Instance) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	now := s.account.Now()
	maps.DeleteFunc(s.unseen, func(_ string, at time.Time) bool { return now.Sub(at) > visibilityLag })
	for _, instance := range instances {
		if id, err := instanceID(instance.ProviderId); err == nil {
			s.unseen[id] = now
		}
	}
}

func (s *Service) isUnseen(id string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	at, launched := s.unseen[id]
	return launched && s.account.Now().Sub(at) <= visibilityLag
}

// List returns the cluster's instances that have not been terminated.
func (s *Service) List(ctx context.Context) ([]*pb.Instance, error) {
	return s.list(ctx, account.Filter("tag-key", account.TagPool))
}

// Find returns those of one launch.
func (s *Service) Find(ctx context.Context, stamp *pb.LaunchStamp) ([]*pb.Instance, error) {
	found, err := s.list(ctx, account.Filter("tag:"+account.TagLaunch, account.LaunchTag(stamp)))
	return slices.DeleteFunc(found, func(i *pb.Instance) bool { return i.LaunchId != stamp.GetId() }), err
}

// UsesProfile reports whether any instance in the region, ours or not, has an instance profile.
func (s *Service) UsesProfile(ctx context.Context, arn string) (bool, error) {
	users, err := s.describe(ctx, notTerminated(), account.Filter("iam-instance-profile.arn", arn))
	return len(users) > 0, err
}

func notTerminated() types.Filter {
	return account.Filter("instance-state-name", "pending", "running", "stopping", "stopped", "shutting-down")
}

func (s *Service) list(ctx context.Context, filter types.Filter) ([]*pb.Instance, error) {
	described, err := s.describe(ctx, s.account.OwnerFilter(), notTerminated(), filter)
	var instances []*pb.Instance
	for _, instance := range described {
		// What is listed here may be terminated, so the filters are not taken on trust.
		if tags := account.TagsOf(instance.Tags); s.owns(tags) && stateOf(instance.State) != types.InstanceStateNameTerminated {
			instances = append(instances, s.project(instance, tags))
		}
	}
	slices.SortFunc(instances, func(a, b *pb.Instance) int { return strings.Compare(a.ProviderId, b.ProviderId) })
	return slices.CompactFunc(instances, func(a, b *pb.Instance) bool { return a.ProviderId == b.ProviderId }), err
}

// owns takes an empty pool too, which is what the instance of a claim without one has.
func (s *Service) owns(tags account.Tags) bool {
	_, pooled := tags[account.TagPool]
	return s.account.Owns(tags) && pooled
}

func (s *Service) describe(ctx context.Context, filters ...types.Filter) ([]*types.Instance, error) {
	pager := ec2.NewDescribeInstancesPaginator(s.account.EC2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(1000))})
	return account.All(ctx, pager, func(page *ec2.DescribeInstancesOutput) (instances []*types.Instance) {
		for _, reservation := range page.Reservations {
			for i := range reservation.Instances {
				instances = append(instances, &reservation.Instances[i])
			}
		}
		return instances
	})
}

func stateOf(state *types.InstanceState) types.InstanceStateName {
	if state == nil {
		return ""
	}
	return state.Name
}

// isReserved is false for an instance that has merely matched an open reservation, and once its own has ended.
func isReserved(instance *types.Instance) bool {
	wish := instance.CapacityReservationSpecification
	return aws.ToString(instance.CapacityReservationId) != "" && wish != nil &&
		wish.CapacityReservationPreference == types.CapacityReservationPreferenceCapacityReservationsOnly
}

func (s *Service) project(instance *types.Instance, tags account.Tags) *pb.Instance {
	placement := cmp.Or(instance.Placement, &types.Placement{})
	offering := &pb.Offering{
		InstanceType: string(instance.InstanceType), Zone: aws.ToString(placement.AvailabilityZone), Partition: aws.ToInt32(placement.PartitionNumber),
	}
	switch {
	case instance.InstanceLifecycle == types.InstanceLifecycleTypeSpot:
		offering.CapacityType = pb.CapacityType_CAPACITY_TYPE_SPOT
	case !s.NoReservations && isReserved(instance):
		offering.CapacityType, offering.Reservation = pb.CapacityType_CAPACITY_TYPE_RESERVED, *instance.CapacityReservationId
	default:
		offering.CapacityType = pb.CapacityType_CAPACITY_TYPE_ON_DEMAND
	}
	out := &pb.Instance{
		ProviderId:     ProviderID(offering.Zone, aws.ToString(instance.InstanceId)),
		Offering:       offering,
		Pool:           tags[account.TagPool],
		Image:          aws.ToString(instance.ImageId),
		Subnet:         aws.ToString(instance.SubnetId),
		PlacementGroup: aws.ToString(placement.GroupId),
		Ending:         stateOf(instance.State) == types.InstanceStateNameShuttingDown,
	}
	if instance.LaunchTime != nil {
		out.LaunchedMs = instance.LaunchTime.UnixMilli()
	}
	out.LaunchId, out.LaunchAttempt = account.ParseLaunchTag(tags[account.TagLaunch])
	// These are the primary interface's groups. Those of pods' interfaces are not the class's business.
	for _, group := range instance.SecurityGroups {
		out.SecurityGroups = append(out.SecurityGroups, aws.ToString(group.GroupId))
	}
	slices.Sort(out.SecurityGroups)
	return out
}

// Tag names an instance after its node and claim. A Name that the class gave it stays.
func (s *Service) Tag(ctx context.Context, providerID, claim, node string) error {
	id, instance, err := s.lookUpOwn(ctx, s.tagLookups, providerID)
	if err != nil {
		return err
	}
	if instance == nil {
		return fmt.Errorf("EC2 does not list the instance %s", id)
	}
	has := account.TagsOf(instance.Tags)
	tags := account.Tags{"Name": node, account.TagClaim: claim, account.TagEKSCluster: s.account.Cluster}
	maps.DeleteFunc(tags, func(key, value string) bool { return value == "" || has[key] != "" })
	if len(tags) == 0 {
		return nil
	}
	_, err = s.account.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: tags.List()})
	return account.Brief(err)
}

// Terminate ends an instance of this cluster, and reports whether it is gone.
func (s *Service) Terminate(ctx context.Context, providerID string) (gone bool, err error) {
	id, instance, err := s.lookUpOwn(ctx, s.lookups, providerID)
	switch {
	case err != nil:
		return false, err
	case instance == nil && !s.isUnseen(id):
		return true, nil
	case instance != nil && stateOf(instance.State) == types.InstanceStateNameTerminated:
		return true, nil
	case instance != nil && stateOf(instance.State) == types.InstanceStateNameShuttingDown:
		return false, nil
	}
	return s.terminations.do(ctx, id)
}

// lookUpOwn refuses another owner's instance even where the role would allow it: a provider ID is
// whatever a Node says it is. The instance is nil if EC2 does not list it.
func (s *Service) lookUpOwn(ctx context.Context, lookups *batcher[*types.Instance], providerID string) (id string, instance *types.Instance, err error) {
	if id, err = instanceID(providerID); err != nil {
		return "", nil, err
	}
	if instance, err = lookups.do(ctx, id); err != nil || instance == nil {
		return id, nil, err
	}
	if stateOf(instance.State) != types.InstanceStateNameTerminated && !s.owns(account.TagsOf(instance.Tags)) {
		return id, nil, fmt.Errorf("the instance %s lacks the tags of the cluster %s, so karp leaves it alone", id, s.account.Cluster)
	}
	return id, instance, nil
}

// lookUp uses a filter, since one unknown ID fails a whole call by IDs.
func (s *Service) lookUp(ctx context.Context, ids []string) []result[*types.Instance] {
	found, err := s.describe(ctx, account.Filter("instance-id", ids...))
	results := make([]result[*types.Instance], len(ids))
	for i, id := range ids {
		results[i].err = err
		if at := slices.IndexFunc(found, func(instance *types.Instance) bool { return aws.ToString(instance.InstanceId) == id }); at >= 0 {
			results[i].value = found[at]
			s.mutex.Lock()
			delete(s.unseen, id)
			s.mutex.Unlock()
		}
	}
	return results
}

func (s *Service) terminate(ctx context.Context, ids []string) []result[bool] {
	out, err := s.account.EC2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
	if half := len(ids) / 2; half > 0 && account.IsMistake(err) {
		// One unknown or protected instance fails the call for the others too.
		return slices.Concat(s.terminate(ctx, ids[:half]), s.terminate(ctx, ids[half:]))
	}
	results := make([]result[bool], len(ids))
	for i, id := range ids {
		switch {
		case account.HasCode(err, codeNotFound):
			results[i].value = !s.isUnseen(id)
		case err != nil:
			results[i].err = account.Brief(err)
		default:
			results[i].value = slices.ContainsFunc(out.TerminatingInstances, func(change types.InstanceStateChange) bool {
				return aws.ToString(change.InstanceId) == id && stateOf(change.CurrentState) == types.InstanceStateNameTerminated
			})
		}
	}
	return results
}
