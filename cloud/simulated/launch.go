package simulated

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// maxTypes is how many instance types one request holds, as in the AWS provider.
const maxTypes = 60

// order is all that a launch's instances have in common.
type order struct {
	ID             string               `json:"id"`
	Attempt        int32                `json:"attempt"`
	Pool           string               `json:"pool"`
	Labels         map[string]string    `json:"labels,omitempty"`
	Taints         []corev1.Taint       `json:"taints,omitempty"`
	SecurityGroups []string             `json:"securityGroups,omitempty"`
	Machine        api.EC2NodeClassSpec `json:"machine"`
	PlacementGroup string               `json:"placementGroup,omitempty"`
	EFA            bool                 `json:"efa,omitempty"`
}

type request struct {
	order
	Count        int               `json:"count"`
	CapacityType pb.CapacityType   `json:"capacityType"`
	Types        []requestedType   `json:"types"`
	Subnets      map[string]string `json:"subnets"`
	// Options is set where types and zones do not say all: for reservations, a partition or priorities.
	Options     []offering `json:"options,omitempty"`
	Prioritized bool       `json:"prioritized,omitempty"`
}

type requestedType struct {
	Name  string   `json:"name"`
	Image string   `json:"image"`
	Zones []string `json:"zones"`
}

type launchRecord struct {
	order
	RequestDigest uint64     `json:"requestDigest"`
	LaunchedMs    int64      `json:"launchedMs"`
	Instances     []launched `json:"instances,omitempty"`
	Shortages     []shortage `json:"shortages,omitempty"`
	// Node is set for an instance that was adopted with its node.
	Node *corev1.Node `json:"node,omitempty"`
}

type offering struct {
	Type         string          `json:"type"`
	Zone         string          `json:"zone"`
	CapacityType pb.CapacityType `json:"capacityType"`
	Reservation  string          `json:"reservation,omitempty"`
	Partition    int32           `json:"partition,omitempty"`
}

func offeringOf(o *pb.Offering) offering {
	return offering{o.GetInstanceType(), o.GetZone(), o.GetCapacityType(), o.GetReservation(), o.GetPartition()}
}

func (o offering) proto() *pb.Offering {
	return &pb.Offering{InstanceType: o.Type, Zone: o.Zone, CapacityType: o.CapacityType, Reservation: o.Reservation, Partition: o.Partition}
}

type launched struct {
	offering
	ProviderID string `json:"providerID"`
	Image      string `json:"image"`
	Subnet     string `json:"subnet"`
}

type shortage struct {
	offering
	Code string `json:"code"`
}

func (c *provider) Prepare(_ context.Context, launch *pb.Launch, class *api.EC2NodeClass) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := class.Status
	if len(status.AMIs) == 0 {
		status = c.resolve(class)
	}
	r := request{order: orderOf(launch, class, status), Count: int(launch.GetStamp().GetSize()), Subnets: map[string]string{}, Prioritized: launch.Prioritized}
	if selector := class.Spec.PlacementGroupSelector; selector != nil {
		if r.PlacementGroup = c.group(selector).ID; r.PlacementGroup == "" {
			return "", fmt.Errorf("the placement group of node class %s does not exist", class.Name)
		}
	}
	for _, option := range launch.Options {
		subnet, image := subnetIn(status, option.Zone), imageFor(status.AMIs, c.instanceType(option.InstanceType))
		i := slices.IndexFunc(r.Types, func(t requestedType) bool { return t.Name == option.InstanceType })
		if subnet == "" || image == "" || i < 0 && len(r.Types) == maxTypes {
			continue
		}
		if i < 0 {
			i, r.Types = len(r.Types), append(r.Types, requestedType{Name: option.InstanceType, Image: image})
		}
		r.Types[i].Zones = append(r.Types[i].Zones, option.Zone)
		r.CapacityType, r.Subnets[option.Zone] = option.CapacityType, subnet
		if launch.Prioritized || option.Reservation != "" || option.Partition > 0 {
			r.Options = append(r.Options, offeringOf(option))
		}
	}
	if len(r.Types) == 0 {
		return "", fmt.Errorf("node class %s has no subnet and image for any offering of the launch", class.Name)
	}
	text, err := json.Marshal(r)
	return string(text), err
}

func orderOf(launch *pb.Launch, class *api.EC2NodeClass, status api.EC2NodeClassStatus) order {
	o := order{
		ID: launch.GetStamp().GetId(), Attempt: launch.GetStamp().GetAttempt(), Pool: launch.Pool,
		Labels: map[string]string{}, Machine: machineSpec(class), EFA: launch.Efa,
	}
	for _, label := range launch.Labels {
		o.Labels[label.Key] = label.Value
	}
	taints := launch.Taints
	if unregistered := model.UnregisteredTaint(); !model.HasTaint(taints, unregistered) {
		taints = append(slices.Clip(taints), unregistered)
	}
	for _, taint := range taints {
		o.Taints = append(o.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(model.EffectName(taint.Effect))})
	}
	for _, group := range status.SecurityGroups {
		o.SecurityGroups = append(o.SecurityGroups, group.ID)
	}
	return o
}

// imageFor returns the first image that serves a type, or "".
func imageFor(images []api.AMI, instanceType *pb.InstanceType) string {
	if instanceType == nil {
		return ""
	}
	unmet := func(r corev1.NodeSelectorRequirement) bool {
		value, present := model.Labels(instanceType.Labels).Get(r.Key)
		listed := present && slices.Contains(r.Values, value)
		switch r.Operator {
		case corev1.NodeSelectorOpIn:
			return !listed
		case corev1.NodeSelectorOpNotIn:
			return listed
		case corev1.NodeSelectorOpDoesNotExist:
			return present
		default:
			return !present
		}
	}
	for _, image := range images {
		if !slices.ContainsFunc(image.Requirements, unmet) {
			return image.ID
		}
	}
	return ""
}

// Launch takes the cheapest offerings that can be had or, with priorities, the first.
func (c *provider) Launch(ctx context.Context, text string) (cloud.LaunchResult, error) {
	var r request
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return cloud.LaunchResult{}, fmt.Errorf("the launch request is not one of the simulated cloud: %w", err)
	}
	if r.ID == "" || r.Count < 1 {
		return cloud.LaunchResult{}, errors.New("the launch request lacks an ID or a count")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := recordKey("launch", r.ID, r.Attempt)
	kept := c.records[key]
	if kept == nil {
		var err error
		if kept, err = c.add(ctx, key, &record{Launch: c.fill(r, digest(text))}); err != nil {
			return cloud.LaunchResult{}, fmt.Errorf("%w: %w", err, cloud.ErrUnknown)
		}
	}
	if kept.Launch.RequestDigest != digest(text) {
		return cloud.LaunchResult{}, fmt.Errorf("IdempotentParameterMismatch: launch %s was sent with other parameters: %w", r.ID, cloud.ErrUnknown)
	}
	if c.world.LostReplies > 0 {
		c.world.LostReplies--
		return cloud.LaunchResult{}, fmt.Errorf("the launch timed out: %w", cloud.ErrUnknown)
	}
	var result cloud.LaunchResult
	for _, i := range kept.Launch.Instances {
		instance := c.instance(c.machines[i.ProviderID], kept.Launch.LaunchedMs)
		if instance.Offering = i.proto(); !slices.Contains(r.Options, i.offering) {
			instance.Offering.Partition = 0 // Only a listing tells which partition the cloud chose.
		}
		result.Instances = append(result.Instances, instance)
	}
	for _, s := range kept.Launch.Shortages {
		result.Shortages = append(result.Shortages, &pb.Shortage{
			InstanceType: s.Type, Zone: s.Zone, CapacityType: s.CapacityType, Code: s.Code, Reservation: s.Reservation, PlacementGroup: r.PlacementGroup,
		})
	}
	return result, nil
}
