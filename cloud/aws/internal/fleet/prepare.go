// Package fleet launches instances: it resolves a launch into launch templates and one instant
// CreateFleet request, which can be sent any number of times and launches once.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/aws/internal/instances"
	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Launcher is safe for concurrent use.
type Launcher struct {
	Addresses Addresses
	// OpenReservations lets instances use up any open capacity reservation that matches them. It is set before the first use.
	OpenReservations bool

	account   *account.Account
	instances *instances.Service
	templates templates
}

// NewLauncher makes a launcher that remembers nothing.
func NewLauncher(a *account.Account, service *instances.Service) *Launcher {
	return &Launcher{
		Addresses: Addresses{free: map[string]int64{}, holds: map[string]hold{}},
		account:   a,
		instances: service,
		templates: templates{account: a, known: map[string]*template{}},
	}
}

// DeleteIdleTemplates deletes the launch templates of a class that no launch has needed for a while.
func (l *Launcher) DeleteIdleTemplates(ctx context.Context, class string) error {
	return l.templates.sweep(ctx, class, false)
}

// DeleteTemplates deletes all the launch templates of a class.
func (l *Launcher) DeleteTemplates(ctx context.Context, class string) error {
	return l.templates.sweep(ctx, class, true)
}

// Prepare makes a launch's templates and returns its request.
func (l *Launcher) Prepare(ctx context.Context, launch *pb.Launch, class *Class) (string, error) {
	r, inputs, zones, err := l.draft(launch, class)
	if err != nil {
		return "", err
	}
	if err := l.templates.ensure(ctx, inputs...); err != nil {
		return "", err
	}
	least := slices.MinFunc(r.Templates, func(a, b choice) int { return int(a.Addresses - b.Addresses) }).Addresses
	r.Subnets = l.Addresses.choose(r.token(), zones, class.Status.Subnets, least*int64(r.Count), l.account.Now())
	return r.encode()
}

// draft resolves all of a launch but its subnets, of which it returns the zones.
func (l *Launcher) draft(launch *pb.Launch, class *Class) (r *request, inputs []*ec2.CreateLaunchTemplateInput, zones []string, err error) {
	if err := check(launch, class); err != nil {
		return nil, nil, nil, err
	}
	options := class.usable(launch.Options)
	if len(options) == 0 {
		return nil, nil, nil, fmt.Errorf("node class %s can launch none of the launch's %d offerings: each lacks its image, subnet, reservation or partition",
			class.Name, len(launch.Options))
	}
	base := l.blueprintOf(launch, class)
	r = &request{
		Count: launch.Stamp.Size, Spot: base.spot, Context: class.Spec.Context, Groups: base.groups, Tags: maps.Clone(base.tags),
		Reserved: class.reservationOf(options[0]).GetKind(), Prioritized: launch.Prioritized,
		PlacementGroup: class.Group.ID, Partitioned: class.Group.Strategy == machine.StrategyPartition,
	}
	r.Tags[account.TagLaunch] = account.LaunchTag(launch.Stamp)

	var variants []variant // one for each template
	for rank, offering := range options {
		v := variant{class.Fits[offering.InstanceType], class.reservationOf(offering), offering.Partition}
		if !launch.Efa {
			v.EFAs = EFAs{}
		}
		at := slices.Index(variants, v)
		if at < 0 {
			if at = len(variants); at == maxTemplates {
				continue
			}
			input, err := v.applyTo(base).input()
			if err != nil {
				return nil, nil, nil, err
			}
			variants, inputs = append(variants, v), append(inputs, input)
			r.Templates = append(r.Templates, choice{
				Name: *input.LaunchTemplateName, Image: v.Image, Addresses: v.Addresses, Reservation: v.reservation.GetId(), Partition: v.partition,
			})
		}
		if !slices.Contains(zones, offering.Zone) {
			zones = append(zones, offering.Zone)
		}
		o := r.Templates[at].optionOf(offering.InstanceType)
		if o.Subnets = append(o.Subnets, slices.Index(zones, offering.Zone)); r.Prioritized {
			o.Ranks = append(o.Ranks, rank)
		}
	}
	r.Templates, inputs = mergeAlike(r.Templates, inputs)
	return r, inputs, zones, nil
}

// variant is what differs between the templates of one launch.
type variant struct {
	Fit
	reservation *pb.Reservation
	partition   int32
}

func (v variant) applyTo(b blueprint) *blueprint {
	b.image, b.node.ImageName, b.node.MaxPods = v.Image, v.ImageName, v.MaxPods
	b.efas, b.reservation, b.partition = v.EFAs, v.reservation, v.partition
	return &b
}

// mergeAlike joins choices that came to the same template, as they do where the class writes the user data or sets maxPods.
func mergeAlike(choices []choice, inputs []*ec2.CreateLaunchTemplateInput) (merged []choice, kept []*ec2.CreateLaunchTemplateInput) {
	for i, c := range choices {
		if at := slices.IndexFunc(merged, func(other choice) bool { return other.Name == c.Name }); at >= 0 {
			merged[at].Types = append(merged[at].Types, c.Types...)
		} else {
			merged, kept = append(merged, c), append(kept, inputs[i])
		}
	}
	return merged, kept
}

// optionOf adds the type if need be.
func (c *choice) optionOf(instanceType string) *option {
	at := slices.IndexFunc(c.Types, func(o option) bool { return o.Type == instanceType })
	if at < 0 {
		at, c.Types = len(c.Types), append(c.Types, option{Type: instanceType})
	}
	return &c.Types[at]
}

func check(launch *pb.Launch, class *Class) error {
	switch size := launch.GetStamp().GetSize(); {
	case launch.GetStamp().GetId() == "" || len(launch.Options) == 0:
		return errors.New("a launch needs an ID, a pool and an offering")
	case size < 1 || size > maxInstances:
		return fmt.Errorf("a launch asks for 1 to %d instances, not %d", maxInstances, size)
	case slices.ContainsFunc(launch.Options, func(o *pb.Offering) bool { return o.CapacityType != launch.Options[0].CapacityType }):
		return errors.New("a launch has one capacity type")
	case class.Status.InstanceProfile == "" || len(class.Status.SecurityGroups) == 0:
		return fmt.Errorf("node class %s has no instance profile or no security group in its status", class.Name)
	default:
		return nil
	}
}

// blueprintOf fills in all that does not depend on the instance type.
func (l *Launcher) blueprintOf(launch *pb.Launch, class *Class) blueprint {
	capacityType := launch.Options[0].CapacityType
	b := blueprint{
		node: userdata.Node{
			Cluster: class.Cluster, Class: &class.Spec, Taints: launch.Taints,
			Labels: model.Labels(launch.Labels).With(model.LabelCapacityType, model.CapacityTypeLabel(capacityType)),
		},
		profile: class.Status.InstanceProfile,
		spot:    capacityType == pb.CapacityType_CAPACITY_TYPE_SPOT,
		tags:    l.account.ClassTags(class.Name, class.Spec.Tags),

		placementGroup: class.Group.ID, enclaves: launch.Enclaves, openReservations: l.OpenReservations,
	}
	b.tags[account.TagPool] = launch.Pool
	delete(b.tags, account.TagLaunch)
	for _, group := range class.Status.SecurityGroups {
		b.groups = append(b.groups, group.ID)
	}
	slices.Sort(b.groups)
	return b
}
