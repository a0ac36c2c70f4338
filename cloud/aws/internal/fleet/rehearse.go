package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	pb "github.com/karp-sh/karp/proto"
)

// rehearsalPool stands for a pool in the tags of a dry run, which the standard policy wants.
const rehearsalPool = "karp-dry-run"

// Rehearsal is a launch from a class that is only ever sent as a dry run.
type Rehearsal struct {
	launcher *Launcher
	request  *request
	template *ec2.CreateLaunchTemplateInput
}

// Rehearse writes a launch of one of a class's types. Its error is a mistake in the class.
func (l *Launcher) Rehearse(class *Class) (*Rehearsal, error) {
	if len(class.Fits) == 0 || len(class.Status.Subnets) == 0 {
		return nil, errors.New("no instance type suits the class's images and options")
	}
	where := class.Status.Subnets[0]
	// Any type would do, but an organisation's policy is least likely to forbid a plain one.
	names := slices.Sorted(maps.Keys(class.Fits))
	name := names[max(0, slices.Index(names, "m5.large"), slices.Index(names, "m6g.large"))]
	r, inputs, _, err := l.draft(&pb.Launch{
		Stamp: &pb.LaunchStamp{Id: rehearsalPool, Size: 1}, Pool: rehearsalPool,
		Options: []*pb.Offering{{InstanceType: name, Zone: where.Zone, CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND}},
	}, class)
	if err != nil {
		return nil, err
	}
	r.Subnets = []subnet{{ID: where.ID, Zone: where.Zone}}
	return &Rehearsal{l, r, inputs[0]}, nil
}

// Key is the same for two rehearsals only if they ask the same.
func (h *Rehearsal) Key() string {
	return *h.template.LaunchTemplateName + h.request.Subnets[0].ID + h.request.Context
}

// Run asks EC2 whether it would allow the launch. It returns the action that failed with its error.
// A dry run of CreateFleet does not check the rights to run instances, so there is one of those too.
func (h *Rehearsal) Run(ctx context.Context) (action string, err error) {
	l := h.launcher
	if err := l.templates.ensure(ctx, h.template); err != nil {
		return "CreateLaunchTemplate", err
	}
	// If this fails, the sweep of idle templates gets it.
	defer func() { _ = l.templates.delete(ctx, *h.template.LaunchTemplateName) }()

	const codeAllowed = "DryRunOperation"
	fleet := h.request.input()
	fleet.DryRun, fleet.ClientToken = new(true), nil
	if _, err := l.account.EC2.CreateFleet(ctx, fleet); !account.HasCode(err, codeAllowed) {
		return "CreateFleet", account.Brief(err)
	}
	primary := h.template.LaunchTemplateData.NetworkInterfaces[0]
	_, err = l.account.EC2.RunInstances(ctx, &ec2.RunInstancesInput{
		DryRun: new(true), MinCount: new(int32(1)), MaxCount: new(int32(1)),
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: h.template.LaunchTemplateName, Version: new("1")},
		InstanceType:   types.InstanceType(h.request.Templates[0].Types[0].Type),
		NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{
			DeviceIndex: primary.DeviceIndex, Groups: primary.Groups, AssociatePublicIpAddress: primary.AssociatePublicIpAddress, SubnetId: &h.request.Subnets[0].ID,
		}},
		TagSpecifications: h.request.Tags.For(types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface),
	})
	if account.HasCode(err, codeAllowed) {
		return "", nil
	}
	return "RunInstances", account.Brief(err)
}
