package fleet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"google.golang.org/protobuf/proto"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/instances"
	pb "github.com/karp-sh/karp/proto"
)

const codeMismatch = "IdempotentParameterMismatch"

// Launch sends a prepared request. Its error wraps cloud.ErrUnknown unless it is certain that no
// instance was launched under the request's token, by this call or by any before it.
func (l *Launcher) Launch(ctx context.Context, text string) (cloud.LaunchResult, error) {
	r, err := decode(text, l.account)
	if err != nil {
		return cloud.LaunchResult{}, err
	}
	l.templates.touch(r)
	defer l.Addresses.release(r.token())
	reply, err := l.send(ctx, r, !l.Addresses.markSent(r.token()))
	if err != nil {
		return l.refused(r, err)
	}
	result, err := l.read(r, reply)
	l.instances.Launched(result.Instances)
	if r.Partitioned {
		l.instances.FillPartitions(ctx, result.Instances)
	}
	return result, err
}

// refused reads the error of a whole call.
func (l *Launcher) refused(r *request, err error) (cloud.LaunchResult, error) {
	switch code := account.Code(err); {
	case errors.Is(err, cloud.ErrUnknown):
	case isShortage(code):
		return l.read(r, &ec2.CreateFleetOutput{Errors: []types.CreateFleetError{{ErrorCode: &code, ErrorMessage: new(err.Error())}}})
	case account.IsMistake(err) && r.barsReservation(code):
		return cloud.LaunchResult{Shortages: r.shortages(code, "", "", "")}, err
	}
	return cloud.LaunchResult{}, err
}

// send retries by itself, because the SDK reports only its last try: a refusal after a lost reply
// would pass for proof that nothing was launched.
func (l *Launcher) send(ctx context.Context, r *request, mayHaveLaunched bool) (*ec2.CreateFleetOutput, error) {
	once := func(o *ec2.Options) { o.Retryer = aws.NopRetryer{} }
	for attempt := 1; ; attempt++ {
		reply, err := l.account.EC2.CreateFleet(ctx, r.input(), once)
		if err == nil {
			return reply, nil
		}
		code := account.Code(err)
		if code == codeMismatch || !account.IsRefusal(err) && !isShortage(code) && !errors.Is(err, account.ErrNotSent) {
			mayHaveLaunched = true
		}
		again := !isShortage(code) && l.account.Retryer.IsErrorRetryable(err)
		if code == codeTemplateMissing || code == codeTemplateIDMissing {
			// Someone deleted it, or it is so new that EC2 does not see it everywhere.
			again = l.templates.ensure(ctx, l.templates.doubt(r)...) == nil
		}
		if again && attempt < account.Attempts && l.account.Pause(ctx, attempt, err) == nil {
			continue
		}
		if mayHaveLaunched {
			return nil, fmt.Errorf("%w: %w", cloud.ErrUnknown, account.Brief(err))
		}
		return nil, account.Brief(err)
	}
}

// read takes a reply apart. It can hold errors with or without instances, and is final either way.
func (l *Launcher) read(r *request, reply *ec2.CreateFleetOutput) (cloud.LaunchResult, error) {
	result := cloud.LaunchResult{Instances: l.instancesOf(r, reply)}
	var faults []string
	for _, failure := range reply.Errors {
		code, message := aws.ToString(failure.ErrorCode), aws.ToString(failure.ErrorMessage)
		instanceType, where := r.locate(failure.LaunchTemplateAndOverrides)
		switch code {
		case codeNoAddresses:
			l.Addresses.take(where.ID, math.MaxInt64)
		case codeTemplateMissing, codeTemplateIDMissing:
			l.templates.doubt(r)
		}
		// A full subnet is no reason to give up a zone that has another.
		if !isShortage(code) || code == codeNoAddresses && where.Spare {
			if !slices.ContainsFunc(faults, func(fault string) bool { return strings.HasPrefix(fault, code+":") }) {
				faults = append(faults, account.BriefText(code, message))
			}
			if !r.barsReservation(code) {
				continue
			}
		}
		for _, shortage := range r.shortages(code, message, instanceType, where.Zone) {
			if !slices.ContainsFunc(result.Shortages, func(other *pb.Shortage) bool { return proto.Equal(shortage, other) }) {
				result.Shortages = append(result.Shortages, shortage)
			}
		}
	}
	switch {
	case len(result.Instances) > 0:
		return result, nil
	case len(faults) > 0:
		return result, errors.New("CreateFleet: " + strings.Join(faults, "; "))
	case len(result.Shortages) == 0:
		return result, errors.New("CreateFleet: the reply holds neither instances nor errors")
	default:
		return result, nil
	}
}

func (r *request) locate(source *types.LaunchTemplateAndOverridesResponse) (instanceType string, where subnet) {
	if source == nil || source.Overrides == nil {
		return "", subnet{}
	}
	o := source.Overrides
	return string(o.InstanceType), r.subnetOf(aws.ToString(o.SubnetId), aws.ToString(o.AvailabilityZone))
}

func (l *Launcher) instancesOf(r *request, reply *ec2.CreateFleetOutput) []*pb.Instance {
	launchID, attempt := account.ParseLaunchTag(r.Tags[account.TagLaunch])
	var launched []*pb.Instance
	for _, group := range reply.Instances {
		instanceType, where := r.locate(group.LaunchTemplateAndOverrides)
		if group.InstanceType != "" {
			instanceType = string(group.InstanceType)
		}
		from := r.choiceOf(instanceType, where.Zone)
		l.Addresses.take(where.ID, from.Addresses*int64(len(group.InstanceIds)))
		for _, id := range group.InstanceIds {
			launched = append(launched, &pb.Instance{
				ProviderId: instances.ProviderID(where.Zone, id),
				Offering: &pb.Offering{
					InstanceType: instanceType, Zone: where.Zone, CapacityType: r.capacityType(), Reservation: from.Reservation, Partition: from.Partition,
				},
				Pool: r.Tags[account.TagPool], PlacementGroup: r.PlacementGroup,
				Image: from.Image, Subnet: where.ID, SecurityGroups: r.Groups,
				LaunchedMs: l.account.Now().UnixMilli(), LaunchId: launchID, LaunchAttempt: attempt,
			})
		}
	}
	slices.SortFunc(launched, func(a, b *pb.Instance) int { return strings.Compare(a.ProviderId, b.ProviderId) })
	return launched
}
