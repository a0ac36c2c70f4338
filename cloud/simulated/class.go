package simulated

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sizing "github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim/cloudworld"
	pb "github.com/karp-sh/karp/proto"
)

// ResolveClass lets every selector find something: a subnet in each zone (or
// one for each ID), a security group for each term, and an image for each architecture.
func (c *provider) ResolveClass(ctx context.Context, class *api.EC2NodeClass, _ bool) (api.EC2NodeClassStatus, *pb.ClassSizes, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(class.Spec.CapacityReservationSelectorTerms) > 0 {
		if err := c.refresh(ctx); err != nil {
			return api.EC2NodeClassStatus{}, nil, err
		}
	}
	status, group := c.resolve(class), c.group(class.Spec.PlacementGroupSelector)
	sizes, err := c.sizesOf(machineSpec(class), group)
	problem := projection.ClassProblem(class)
	if err != nil {
		problem = err.Error()
	}
	status.Conditions = c.classConditions(class, status, problem)
	if problem != "" || class.Spec.PlacementGroupSelector != nil && group.ID == "" {
		return status, &pb.ClassSizes{NodeClass: class.Name}, nil
	}
	zones := slices.DeleteFunc(slices.Clone(sizes.Zones), func(zone string) bool { return subnetIn(status, zone) == "" })
	// Nothing writes to the sizes of an event, so every answer shares them.
	resolved := &pb.ClassSizes{
		NodeClass: class.Name, Zones: zones, Sizes: slices.Clone(sizes.Sizes),
		Labels: sizes.Labels, Partitions: sizes.Partitions, FixedInterfaces: sizes.FixedInterfaces, MostPerZone: sizes.MostPerZone,
		Hashes: []*pb.FieldHash{{Field: model.FieldClusterCA, Hash: c.world.CARotations}},
	}
	c.readReservations(class, resolved)
	return status, resolved, nil
}

// ReleaseClass has nothing to do: this cloud makes nothing for a class.
func (*provider) ReleaseClass(context.Context, *api.EC2NodeClass) error { return nil }

// machineSpec is the part of a class that decides the size of a node.
func machineSpec(class *api.EC2NodeClass) api.EC2NodeClassSpec {
	return api.EC2NodeClassSpec{
		AMIFamily: class.Spec.Family(), Kubelet: class.Spec.Kubelet, NetworkInterfaces: class.Spec.NetworkInterfaces,
		BlockDeviceMappings: class.Spec.BlockDeviceMappings, InstanceStorePolicy: class.Spec.InstanceStorePolicy,
	}
}

type sizesKey struct {
	spec  string
	group cloudworld.PlacementGroup
}

// sizesOf returns a value that is shared.
func (c *provider) sizesOf(spec api.EC2NodeClassSpec, group cloudworld.PlacementGroup) (*pb.ClassSizes, error) {
	text, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	key := sizesKey{string(text), group}
	if c.sizes[key] == nil {
		sizes, err := (*sizing.Catalog)(c.catalog).Sizes(&api.EC2NodeClass{Spec: spec}, sizing.PlacementGroup{ID: group.ID, Strategy: sizing.Strategy(group.Strategy), Partitions: group.Partitions})
		if err != nil {
			return nil, err
		}
		c.sizes[key] = sizes
	}
	return c.sizes[key], nil
}

func resourceID(prefix string, parts ...any) string {
	return fmt.Sprintf("%s-0%016x", prefix, digest(parts...))
}

func (c *provider) resolve(class *api.EC2NodeClass) api.EC2NodeClassStatus {
	known := c.world.Resolved[class.Name]
	status := api.EC2NodeClassStatus{
		Subnets: slices.Clone(known.Subnets), SecurityGroups: slices.Clone(known.SecurityGroups), AMIs: slices.Clone(known.AMIs),
		InstanceProfile: class.Spec.InstanceProfile,
	}
	if len(status.Subnets) == 0 {
		status.Subnets = c.subnets(class.Spec.SubnetSelectorTerms)
	}
	if len(status.SecurityGroups) == 0 {
		status.SecurityGroups = securityGroups(class.Spec.SecurityGroupSelectorTerms)
	}
	if len(status.AMIs) == 0 {
		status.AMIs = c.images(&class.Spec)
	}
	for _, r := range c.reservationsOf(class) {
		status.CapacityReservations = append(status.CapacityReservations, c.reservationStatus(r))
	}
	if class.Spec.Role != "" {
		status.InstanceProfile = resourceID("profile", class.Name, class.Spec.Role)
	}
	return status
}

func (c *provider) subnets(terms []api.SubnetSelectorTerm) []api.Subnet {
	zones := c.catalog.Proto().Zones
	var subnets []api.Subnet
	for i, term := range terms {
		for j, zone := range zones {
			subnet := api.Subnet{ID: term.ID, Zone: zone.Name, ZoneID: model.Labels(zone.Labels).Value(model.LabelZoneID)}
			if term.ID == "" {
				subnet.ID = resourceID("subnet", term.Tags, zone.Name)
			}
			if (term.ID == "" || j == i%len(zones)) && !slices.Contains(subnets, subnet) {
				subnets = append(subnets, subnet)
			}
		}
	}
	return subnets
}

func subnetIn(status api.EC2NodeClassStatus, zone string) string {
	for _, subnet := range status.Subnets {
		if subnet.Zone == zone {
			return subnet.ID
		}
	}
	return ""
}

func securityGroups(terms []api.SecurityGroupSelectorTerm) []api.SecurityGroup {
	var groups []api.SecurityGroup
	for _, term := range terms {
		group := api.SecurityGroup{ID: term.ID, Name: term.Name}
		if term.ID == "" {
			group.ID = resourceID("sg", term.Tags, term.Name)
		}
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b api.SecurityGroup) int { return strings.Compare(a.ID, b.ID) })
	return slices.Compact(groups)
}

func (c *provider) images(spec *api.EC2NodeClassSpec) []api.AMI {
	if len(spec.AMISelectorTerms) == 0 {
		return nil
	}
	if id := spec.AMISelectorTerms[0].ID; id != "" {
		return []api.AMI{{ID: id, Requirements: []corev1.NodeSelectorRequirement{{Key: model.LabelArch, Operator: corev1.NodeSelectorOpExists}}}}
	}
	release := c.world.ImageRelease
	if _, version := spec.Alias(); version != "" && version != "latest" {
		release = 0
	}
	var images []api.AMI
	for _, arch := range []string{"amd64", "arm64"} {
		images = append(images, api.AMI{
			ID: resourceID("ami", spec.AMISelectorTerms, arch, release), Name: fmt.Sprintf("simulated-%s-%d", arch, release),
			Requirements: []corev1.NodeSelectorRequirement{{Key: model.LabelArch, Operator: corev1.NodeSelectorOpIn, Values: []string{arch}}},
		})
	}
	return images
}

// classConditions keeps the time of a condition whose status stays.
func (c *provider) classConditions(class *api.EC2NodeClass, status api.EC2NodeClassStatus, problem string) []metav1.Condition {
	failing := func(failed bool, message string) string {
		if failed {
			return message
		}
		return ""
	}
	type check struct{ condition, reason, failure string }
	checks := []check{
		{"AMIsReady", "AMINotFound", failing(len(status.AMIs) == 0, "amiSelectorTerms selects no image")},
		{"SubnetsReady", "SubnetsNotFound", failing(len(status.Subnets) == 0, "subnetSelectorTerms selects no subnet")},
		{"SecurityGroupsReady", "SecurityGroupsNotFound", failing(len(status.SecurityGroups) == 0, "securityGroupSelectorTerms selects no group")},
		{"InstanceProfileReady", "", ""},
	}
	if len(class.Spec.CapacityReservationSelectorTerms) > 0 {
		checks = append(checks, check{api.ConditionReservationsReady, "", ""})
	}
	if selector := class.Spec.PlacementGroupSelector; selector != nil {
		checks = append(checks, check{api.ConditionPlacementGroupReady, "PlacementGroupNotFound", failing(c.group(selector).ID == "", "placementGroupSelector selects no placement group")})
	}
	checks = append(checks, check{model.ConditionValidation, "UnsupportedConfiguration", problem}, check{model.ConditionReady, "", ""})
	ready := &checks[len(checks)-1]
	var conditions []metav1.Condition
	for i := range checks {
		check := checks[i]
		condition := metav1.Condition{
			Type: check.condition, Status: metav1.ConditionTrue, Reason: check.condition,
			ObservedGeneration: class.Generation, LastTransitionTime: metav1.Unix(c.now().Unix(), 0),
		}
		if check.failure != "" {
			condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, check.reason, check.failure
			ready.reason, ready.failure = check.reason, check.failure
		}
		for _, old := range class.Status.Conditions {
			if old.Type == condition.Type && old.Status == condition.Status {
				condition.LastTransitionTime = old.LastTransitionTime
			}
		}
		conditions = append(conditions, condition)
	}
	return conditions
}
