package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

const (
	// rehearsalPool stands for a pool in the tags of a dry run, which the standard policy wants. It also keeps
	// the template, which is deleted afterwards, from being one that a real launch uses.
	rehearsalPool = "karp-dry-run"
	codeAllowed   = "DryRunOperation"
	cleanUpTime   = 20 * time.Second
)

// Trial is a kind of launch to rehearse.
type Trial struct {
	InstanceType, Tenancy string
	CapacityType          pb.CapacityType
	// Reservation is the ID of one of the class's, for that capacity type.
	Reservation string
	// Zones each have a subnet of the class.
	Zones []string
}

// Rehearsal is a launch from a class that is only ever sent as a dry run.
type Rehearsal struct {
	request  *request
	template *ec2.CreateLaunchTemplateInput
	subnets  []api.Subnet
}

// Rehearse writes a launch from a class. Its error is a mistake in the class.
func (l *Launcher) Rehearse(class *Class, trial Trial) (*Rehearsal, error) {
	r, inputs, _, err := l.draft(&pb.Launch{
		Stamp: &pb.LaunchStamp{Id: rehearsalPool, Size: 1}, Pool: rehearsalPool, Labels: model.Labels{}.With(model.LabelTenancy, trial.Tenancy),
		Options: []*pb.Offering{{InstanceType: trial.InstanceType, Zone: trial.Zones[0], CapacityType: trial.CapacityType, Reservation: trial.Reservation}},
	}, class)
	if err != nil {
		return nil, err
	}
	elsewhere := func(s api.Subnet) bool { return !slices.Contains(trial.Zones, s.Zone) }
	return &Rehearsal{r, inputs[0], slices.DeleteFunc(slices.Clone(class.Status.Subnets), elsewhere)}, nil
}

// Key is the same for two rehearsals only if they ask the same.
func (h *Rehearsal) Key() string {
	return fmt.Sprint(*h.template.LaunchTemplateName, h.instanceType(), h.subnets, h.request.Context)
}

func (h *Rehearsal) instanceType() string { return h.request.Templates[0].Types[0].Type }

// Stage runs rehearsals, which share their launch templates until it is cleared. It is for one goroutine.
type Stage struct {
	launcher  *Launcher
	templates map[string]bool
}

// NewStage makes a stage, which must be cleared.
func (l *Launcher) NewStage() *Stage { return &Stage{l, map[string]bool{}} }

// Clear deletes the stage's templates, even if ctx has ended.
func (s *Stage) Clear(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	for _, name := range slices.Sorted(maps.Keys(s.templates)) {
		err = errors.Join(err, s.launcher.templates.delete(ctx, name))
	}
	return err
}

// Run asks EC2 whether it would allow the launch in any of its subnets. It returns the action that failed with its error.
func (s *Stage) Run(ctx context.Context, h *Rehearsal) (action string, err error) {
	if err = s.launcher.templates.ensure(ctx, h.template); !account.IsRefusal(err) {
		s.templates[*h.template.LaunchTemplateName] = true
	}
	if err != nil {
		return "CreateLaunchTemplate", err
	}
	for _, where := range h.subnets {
		failed, refusal := h.runIn(ctx, s.launcher.account.EC2, where)
		if !account.IsMistake(refusal) {
			return failed, refusal
		}
		// A refusal for another cause wins, since it shows that rights are not all that is amiss.
		if err == nil || account.IsDenied(err) && !account.IsDenied(refusal) {
			action, err = failed, refusal
		}
	}
	return action, err
}

// IsTemplateMissing reports whether EC2 does not see a launch template, as it may not one that has just been made.
func IsTemplateMissing(err error) bool {
	return account.HasCode(err, codeTemplateMissing, codeTemplateIDMissing)
}

// runIn sends two dry runs, since one of CreateFleet does not check the rights to run instances.
func (h *Rehearsal) runIn(ctx context.Context, client *ec2.Client, where api.Subnet) (action string, err error) {
	h.request.Subnets = []subnet{{ID: where.ID, Zone: where.Zone}}
	fleet := h.request.input()
	fleet.DryRun, fleet.ClientToken = new(true), nil
	if _, err := client.CreateFleet(ctx, fleet); !account.HasCode(err, codeAllowed) {
		return "CreateFleet", account.Brief(err)
	}
	// Only an interface can name the subnet, and these replace the template's.
	var interfaces []types.InstanceNetworkInterfaceSpecification
	for _, n := range h.template.LaunchTemplateData.NetworkInterfaces {
		interfaces = append(interfaces, types.InstanceNetworkInterfaceSpecification{
			NetworkCardIndex: n.NetworkCardIndex, DeviceIndex: n.DeviceIndex, InterfaceType: n.InterfaceType,
			Groups: n.Groups, AssociatePublicIpAddress: n.AssociatePublicIpAddress, SubnetId: &where.ID,
		})
	}
	_, err = client.RunInstances(ctx, &ec2.RunInstancesInput{
		DryRun: new(true), MinCount: new(int32(1)), MaxCount: new(int32(1)),
		LaunchTemplate:    &types.LaunchTemplateSpecification{LaunchTemplateName: h.template.LaunchTemplateName, Version: new("1")},
		InstanceType:      types.InstanceType(h.instanceType()),
		NetworkInterfaces: interfaces,
		TagSpecifications: h.request.Tags.For(types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface),
	})
	if account.HasCode(err, codeAllowed) {
		return "", nil
	}
	return "RunInstances", account.Brief(err)
}
