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
	"github.com/karp-sh/karp/cloud/aws/internal/userdata"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Launcher is safe for concurrent use.
type Launcher struct {
	Addresses Addresses
	// OpenReservations lets instances use up any open capacity reservation that matches them. It is set before the first use.
	OpenReservations bool

	account   *account.Account
	templates templates
}

// NewLauncher makes a launcher that remembers nothing.
func NewLauncher(a *account.Account) *Launcher {
	return &Launcher{
		Addresses: Addresses{free: map[string]int64{}, holds: map[string]hold{}},
		account:   a,
		templates: templates{account: a, known: map[string]*template{}},
	}
}

// Fit is how a class runs one instance type.
type Fit struct {
	Image, ImageName string
	MaxPods          int32
}

// Class is a node class whose status is resolved.
type Class struct {
	*api.EC2NodeClass
	Cluster userdata.Cluster
	// Fits holds the types that it can launch.
	Fits map[string]Fit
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
	base := l.blueprintOf(launch, class)
	r = &request{
		Version: requestVersion, Count: launch.Stamp.Size, Spot: base.spot, Context: class.Spec.Context,
		Groups: base.groups, Tags: maps.Clone(base.tags),
	}
	r.Tags[account.TagLaunch] = account.LaunchTag(launch.Stamp)

	var fits []Fit // one for each template
	for _, offering := range launch.Options {
		fit, runs := class.Fits[offering.InstanceType]
		if !runs || !slices.ContainsFunc(class.Status.Subnets, func(s api.Subnet) bool { return s.Zone == offering.Zone }) {
			continue // The class has changed since the decision.
		}
		at := slices.Index(fits, fit)
		if at < 0 {
			if at = len(fits); at == maxTemplates {
				continue
			}
			base.image, base.node.ImageName, base.node.MaxPods = fit.Image, fit.ImageName, fit.MaxPods
			input, err := new(base).input()
			if err != nil {
				return nil, nil, nil, err
			}
			fits, inputs = append(fits, fit), append(inputs, input)
			r.Templates = append(r.Templates, choice{Name: *input.LaunchTemplateName, Image: fit.Image, Addresses: int64(fit.MaxPods)})
		}
		if !slices.Contains(zones, offering.Zone) {
			zones = append(zones, offering.Zone)
		}
		r.Templates[at].add(offering.InstanceType, slices.Index(zones, offering.Zone))
	}
	if len(r.Templates) == 0 {
		return nil, nil, nil, fmt.Errorf("node class %s has no image and subnet for any of the launch's %d offerings", class.Name, len(launch.Options))
	}
	r.Templates, inputs = mergeAlike(r.Templates, inputs)
	return r, inputs, zones, nil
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

func (c *choice) add(instanceType string, subnet int) {
	at := slices.IndexFunc(c.Types, func(o option) bool { return o.Type == instanceType })
	if at < 0 {
		c.Types = append(c.Types, option{instanceType, []int{subnet}})
	} else if !slices.Contains(c.Types[at].Subnets, subnet) {
		c.Types[at].Subnets = append(c.Types[at].Subnets, subnet)
	}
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

		enclaves: launch.Enclaves, openReservations: l.OpenReservations,
	}
	b.tags[account.TagPool] = launch.Pool
	delete(b.tags, account.TagLaunch)
	for _, group := range class.Status.SecurityGroups {
		b.groups = append(b.groups, group.ID)
	}
	slices.Sort(b.groups)
	return b
}
