package nodeclass

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/internal/api"
)

// termFilters turns one selector term into filters: its tags, and pairs of a filter's name and a
// value that may be empty. A term with no field gives none, and must then match nothing.
func termFilters(tags map[string]string, fields ...[2]string) []types.Filter {
	var filters []types.Filter
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		filters = append(filters, account.Filter("tag:"+key, tags[key]))
	}
	for _, field := range fields {
		if field[1] != "" {
			filters = append(filters, account.Filter(field[0], field[1]))
		}
	}
	return filters
}

func (r *Resolver) resolveSubnets(ctx context.Context, class *api.EC2NodeClass, status *api.EC2NodeClassStatus) error {
	var subnets []api.Subnet
	for _, term := range class.Spec.SubnetSelectorTerms {
		filters := termFilters(term.Tags, [2]string{"subnet-id", term.ID})
		if len(filters) == 0 {
			continue
		}
		pager := ec2.NewDescribeSubnetsPaginator(r.Account.EC2, &ec2.DescribeSubnetsInput{Filters: filters, MaxResults: new(int32(1000))})
		found, err := account.All(ctx, pager, func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
		if err != nil {
			return err
		}
		for i := range found {
			s := &found[i]
			subnets = append(subnets, api.Subnet{ID: aws.ToString(s.SubnetId), Zone: aws.ToString(s.AvailabilityZone), ZoneID: aws.ToString(s.AvailabilityZoneId)})
			r.Launcher.Addresses.Observe(aws.ToString(s.SubnetId), int64(aws.ToInt32(s.AvailableIpAddressCount)))
		}
	}
	slices.SortFunc(subnets, func(a, b api.Subnet) int { return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.ID, b.ID)) })
	if status.Subnets = slices.Compact(subnets); len(subnets) == 0 {
		return mistake("SubnetsNotFound", "subnetSelectorTerms selects no subnet")
	}
	return nil
}

func (r *Resolver) resolveGroups(ctx context.Context, class *api.EC2NodeClass, status *api.EC2NodeClassStatus) error {
	var groups []api.SecurityGroup
	for _, term := range class.Spec.SecurityGroupSelectorTerms {
		filters := termFilters(term.Tags, [2]string{"group-id", term.ID}, [2]string{"group-name", term.Name})
		if len(filters) == 0 {
			continue
		}
		pager := ec2.NewDescribeSecurityGroupsPaginator(r.Account.EC2, &ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: new(int32(1000))})
		found, err := account.All(ctx, pager, func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
		if err != nil {
			return err
		}
		for i := range found {
			groups = append(groups, api.SecurityGroup{ID: aws.ToString(found[i].GroupId), Name: aws.ToString(found[i].GroupName)})
		}
	}
	slices.SortFunc(groups, func(a, b api.SecurityGroup) int { return cmp.Compare(a.ID, b.ID) })
	if status.SecurityGroups = slices.Compact(groups); len(groups) == 0 {
		return mistake("SecurityGroupsNotFound", "securityGroupSelectorTerms selects no security group")
	}
	return nil
}
