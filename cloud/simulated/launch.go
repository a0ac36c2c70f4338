package simulated

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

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
}

type request struct {
	order
	Count        int               `json:"count"`
	CapacityType pb.CapacityType   `json:"capacityType"`
	Types        []requestedType   `json:"types"`
	Subnets      map[string]string `json:"subnets"`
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
}

func (o offering) proto() *pb.Offering {
	return &pb.Offering{InstanceType: o.Type, Zone: o.Zone, CapacityType: o.CapacityType}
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
	r := request{order: orderOf(launch, class, status), Count: int(launch.GetStamp().GetSize()), Subnets: map[string]string{}}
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
		Labels: map[string]string{}, Machine: machineSpec(class),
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

// Launch takes the cheapest offerings that can be had.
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
		result.Instances = append(result.Instances, c.machines[i.ProviderID].instance(kept.Launch.LaunchedMs))
	}
	for _, s := range kept.Launch.Shortages {
		result.Shortages = append(result.Shortages, &pb.Shortage{InstanceType: s.Type, Zone: s.Zone, CapacityType: s.CapacityType, Code: s.Code})
	}
	return result, nil
}

type candidate struct {
	offering
	image  string
	micros int64
	sold   bool
}

func (c *provider) cheapestFirst(r request) []candidate {
	var candidates []candidate
	for _, t := range r.Types {
		for _, zone := range t.Zones {
			next := candidate{offering: offering{t.Name, zone, r.CapacityType}, image: t.Image}
			next.micros, next.sold = c.price(next.proto())
			candidates = append(candidates, next)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.micros, b.micros) })
	return candidates
}

func (c *provider) fill(r request, requestDigest uint64) *launchRecord {
	launch := &launchRecord{order: r.order, RequestDigest: requestDigest, LaunchedMs: c.nowMs()}
	if extra := c.world.ExtraSecurityGroup; extra != "" {
		launch.SecurityGroups = append(slices.Clone(launch.SecurityGroups), extra)
	}
	room, limited := c.quotaLeft(r.CapacityType)
	for _, next := range c.cheapestFirst(r) {
		cpus, refusal := c.cpus(next.Type), ""
		for len(launch.Instances) < r.Count && refusal == "" {
			switch {
			case !next.sold:
				refusal = "Unsupported"
			case limited && cpus > room:
				refusal = quotaCode(r.CapacityType)
			case !c.takeCapacity(next.proto()):
				refusal = "InsufficientInstanceCapacity"
			default:
				room -= cpus
				id := resourceID("i", c.seed, r.ID, r.Attempt, len(launch.Instances))
				launch.Instances = append(launch.Instances, launched{next.offering, "aws:///" + next.Zone + "/" + id, next.image, r.Subnets[next.Zone]})
			}
		}
		if refusal != "" {
			launch.Shortages = append(launch.Shortages, shortage{next.offering, refusal})
		}
	}
	return launch
}

func quotaCode(capacityType pb.CapacityType) string {
	if capacityType == pb.CapacityType_CAPACITY_TYPE_SPOT {
		return "MaxSpotInstanceCountExceeded"
	}
	return "VcpuLimitExceeded"
}

func (c *provider) cpus(instanceType string) int64 {
	// A type without the label counts as none.
	count, _ := strconv.ParseInt(model.Labels(c.instanceType(instanceType).GetLabels()).Value(model.LabelCPU), 10, 64)
	return count
}

func (c *provider) quotaLeft(capacityType pb.CapacityType) (cpus int64, limited bool) {
	for _, quota := range c.world.Quotas {
		if quota.CapacityType == capacityType {
			cpus, limited = quota.CPUs, true
		}
	}
	if !limited {
		return 0, false
	}
	now := c.nowMs()
	for _, m := range c.machines {
		if m.launched.CapacityType == capacityType && !m.stopped(now) {
			cpus -= c.cpus(m.launched.Type)
		}
	}
	return cpus, true
}

// takeCapacity reports whether one more instance can be had, and counts it against the shortages.
func (c *provider) takeCapacity(o *pb.Offering) bool {
	var spares []*int
	now := c.now()
	for i := range c.world.Shortages {
		s := &c.world.Shortages[i]
		if s.Include(o) && !now.Before(s.From) && (s.Until.IsZero() || now.Before(s.Until)) {
			if s.Spare <= 0 {
				return false
			}
			spares = append(spares, &s.Spare)
		}
	}
	for _, spare := range spares {
		*spare--
	}
	return true
}
