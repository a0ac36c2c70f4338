package awstest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

const (
	tagPool    = "karpenter.sh/nodepool"
	tagClass   = "karpenter.k8s.aws/ec2nodeclass"
	tagCluster = "eks:eks-cluster-name"
	tagRegion  = "topology.kubernetes.io/region"
)

// NodeRole is the role that the policy may pass to instances. So is any whose name begins with it.
func (s *StandIn) NodeRole() string { return "KarpenterNodeRole-" + s.Cluster }

func (s *StandIn) authorize(c *Call) (denial Reply, denied bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	why := cmp.Or(unless(s.world.Granted == nil || slices.Contains(s.world.Granted, c.action()), "the role lacks the action"), s.objection(c))
	if why == "" && c.action() == "ec2:RunInstances" && s.forbids(s.templates[c.form.Get("LaunchTemplate.LaunchTemplateName")],
		c.form.Get("InstanceType"), c.form.Get("NetworkInterface.1.SubnetId")) {
		return c.Error(http.StatusForbidden, "UnauthorizedOperation", "not authorized to perform ec2:RunInstances with an explicit deny in a service control policy"), true
	}
	if why == "" {
		return Reply{}, false
	}
	s.denials = append(s.denials, c.action()+": "+why)
	code := "AccessDeniedException"
	switch c.service {
	case "ec2":
		code = "UnauthorizedOperation"
	case "iam", "s3", "sts":
		code = "AccessDenied"
	}
	return c.Error(http.StatusForbidden, code, "not authorized to perform "+c.action()+": "+why), true
}

// forbids is asked of RunInstances, and of each override that a fleet tries. A fleet's dry run does not get that far.
func (s *StandIn) forbids(template url.Values, instanceType, subnet string) bool {
	return s.world.Forbids != nil && s.world.Forbids(instanceType, subnet, tenancyOf(template))
}

func tenancyOf(template url.Values) string {
	return cmp.Or(template.Get("LaunchTemplateData.Placement.Tenancy"), "default")
}

func unless(allowed bool, why string) string {
	if allowed {
		return ""
	}
	return why
}

// objection says why the standard policy denies a call, or "" if it allows it.
func (s *StandIn) objection(c *Call) string {
	switch c.action() {
	case "ec2:DescribeCapacityReservations", "ec2:DescribeImages", "ec2:DescribeInstances", "ec2:DescribeInstanceStatus",
		"ec2:DescribeInstanceTypeOfferings", "ec2:DescribeInstanceTypes", "ec2:DescribeLaunchTemplates", "ec2:DescribePlacementGroups",
		"ec2:DescribeSecurityGroups", "ec2:DescribeSpotPriceHistory", "ec2:DescribeSubnets",
		"pricing:GetProducts", "iam:GetInstanceProfile", "iam:ListInstanceProfiles":
		return ""
	case "ssm:GetParameter":
		return unless(strings.HasPrefix(c.field("Name"), "/aws/service/"), "the parameter is not a public one")
	case "eks:DescribeCluster":
		return unless(path.Base(c.request.URL.Path) == s.Cluster, "another cluster")
	case "arc-zonal-shift:GetManagedResource":
		return unless(c.managedResource() == s.clusterARN(), "another resource than the cluster")
	case "sqs:GetQueueUrl", "sqs:ReceiveMessage", "sqs:DeleteMessage":
		return unless(path.Base(c.field("QueueName")+c.field("QueueUrl")) == s.Cluster, "another queue")
	case "ec2:CreateLaunchTemplate":
		return unless(s.mayCreate(tagsFor(c.form, "TagSpecification", "launch-template")), "the template's tags")
	case "ec2:DeleteLaunchTemplate":
		return s.templateObjection(c.form.Get("LaunchTemplateName"))
	case "ec2:CreateFleet", "ec2:RunInstances":
		return s.launchObjection(c)
	case "ec2:TerminateInstances":
		return s.instanceObjection(values(c.form, "InstanceId"))
	case "ec2:CreateTags":
		for key, value := range tagList(c.form, "Tag") {
			if key != "Name" && key != "karpenter.sh/nodeclaim" && (key != tagCluster || value != s.Cluster) {
				return "the tag " + key
			}
		}
		return s.instanceObjection(values(c.form, "ResourceId"))
	case "iam:CreateInstanceProfile":
		tags := tagList(c.form, "Tags.member")
		return unless(s.ownsProfile(tags) && tags[tagCluster] == s.Cluster, "the profile's tags")
	case "iam:AddRoleToInstanceProfile", "iam:RemoveRoleFromInstanceProfile", "iam:DeleteInstanceProfile":
		if c.operation == "AddRoleToInstanceProfile" && !strings.HasPrefix(c.form.Get("RoleName"), s.NodeRole()) {
			return "iam:PassRole of another role"
		}
		return unless(s.ownsProfile(s.profiles[c.form.Get("InstanceProfileName")]), "the profile's tags")
	default:
		return "no statement allows the action"
	}
}

func (s *StandIn) inCluster(tags map[string]string) bool {
	return tags["kubernetes.io/cluster/"+s.Cluster] == "owned"
}

// mayUse lets the pool's tag be empty, as the policy's "*" does. Karpenter's dry runs send it so.
func (s *StandIn) mayUse(tags map[string]string) bool {
	_, pooled := tags[tagPool]
	return s.inCluster(tags) && pooled
}

func (s *StandIn) mayCreate(tags map[string]string) bool {
	return s.mayUse(tags) && tags[tagCluster] == s.Cluster
}

func (s *StandIn) ownsProfile(tags map[string]string) bool {
	return s.inCluster(tags) && tags[tagRegion] == Region && tags[tagClass] != ""
}

// templateObjection leaves a missing template to the action's own error.
func (s *StandIn) templateObjection(name string) string {
	template, exists := s.templates[name]
	return unless(!exists || s.mayUse(tagsFor(template, "TagSpecification", "launch-template")), "the tags of template "+name)
}

func (s *StandIn) instanceObjection(ids []string) string {
	for _, id := range ids {
		if instance := s.instance(id); !strings.HasPrefix(id, "i-") || instance != nil && !s.mayUse(instance.Tags) {
			return "the tags of " + id
		}
	}
	return ""
}

// launchObjection checks every resource that a launch makes. Its tags come from the request or else
// from the template.
func (s *StandIn) launchObjection(c *Call) string {
	resources, names := []string{"instance", "volume", "network-interface"}, []string{c.form.Get("LaunchTemplate.LaunchTemplateName")}
	if c.operation == "CreateFleet" {
		resources, names = append(resources, "fleet"), nil
		for _, config := range members(c.form, "LaunchTemplateConfigs") {
			names = append(names, c.form.Get(config+".LaunchTemplateSpecification.LaunchTemplateName"))
		}
		if wantsSpot(c) {
			resources = append(resources, "spot-instances-request")
		}
	}
	for _, name := range names {
		template, exists := s.templates[name]
		if !exists && name != "" {
			continue
		}
		if why := s.templateObjection(name); why != "" {
			return why
		}
		for resource, key := range map[string]string{"capacity-reservation": targetKey, "placement-group": groupKey} {
			if template.Has(key) && slices.Contains(s.world.Withheld, resource) {
				return "on resource " + resource + "/" + template.Get(key)
			}
		}
		for _, resource := range resources {
			if !s.mayCreate(tagsFor(c.form, "TagSpecification", resource)) && !s.mayCreate(tagsFor(template, "LaunchTemplateData.TagSpecification", resource)) {
				return fmt.Sprintf("the tags of the %s", resource)
			}
		}
	}
	return ""
}

func (s *StandIn) trackProfile(c *Call) Reply {
	reply := s.forward(c, c.body)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if name := c.form.Get("InstanceProfileName"); reply.status == http.StatusOK && c.operation == "CreateInstanceProfile" {
		s.profiles[name] = tagList(c.form, "Tags.member")
	} else if reply.status == http.StatusOK {
		delete(s.profiles, name)
	}
	return reply
}

// Profiles names the instance profiles that exist.
func (s *StandIn) Profiles() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Sorted(maps.Keys(s.profiles))
}
