package nodeclass

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/cloud/internal/machine"
	"github.com/karp-sh/karp/internal/api"
)

const reasonGroupUnresolved = "PlacementGroupResolutionFailed"

// placement is the group that a selector last found. A class's status has no field for it. The zero value is none.
type placement struct {
	machine.PlacementGroup
	arn      string
	selector api.PlacementGroupSelector
}

// knownPlacement asks nothing. It is false if the class has a group that this process has never read.
func (r *Resolver) knownPlacement(class *api.EC2NodeClass) (placement, bool) {
	selector := class.Spec.PlacementGroupSelector
	if selector == nil {
		return placement{}, true
	}
	if last := r.recall(class).placement.Load(); last != nil && last.selector == *selector {
		return *last, true
	}
	return placement{}, false
}

// resolvePlacement reads a class's placement group. If it finds none, the last one stays known, so that no node drifts.
func (r *Resolver) resolvePlacement(ctx context.Context, class *api.EC2NodeClass) error {
	selector := class.Spec.PlacementGroupSelector
	if selector == nil {
		return nil
	}
	input := &ec2.DescribePlacementGroupsInput{Filters: []types.Filter{account.Filter("state", string(types.PlacementGroupStateAvailable))}}
	if selector.ID != "" {
		input.GroupIds = []string{selector.ID}
	} else {
		input.GroupNames = []string{selector.Name}
	}
	out, err := r.Account.EC2.DescribePlacementGroups(ctx, input)
	if account.HasCode(err, "InvalidPlacementGroup.Unknown") || err == nil && len(out.PlacementGroups) != 1 {
		return mistake("PlacementGroupNotFound", fmt.Sprintf("no placement group %.255q is available", cmp.Or(selector.ID, selector.Name)))
	} else if err != nil {
		return orMistake(reasonGroupUnresolved, err)
	}
	group := &out.PlacementGroups[0]
	if !slices.Contains(machine.Strategies(), machine.Strategy(group.Strategy)) {
		return mistake(reasonGroupUnresolved, fmt.Sprintf("the placement group has the strategy %q, and karp knows %v", group.Strategy, machine.Strategies()))
	}
	r.recall(class).placement.Store(&placement{
		machine.PlacementGroup{ID: aws.ToString(group.GroupId), Strategy: machine.Strategy(group.Strategy), Partitions: aws.ToInt32(group.PartitionCount)},
		aws.ToString(group.GroupArn), *selector,
	})
	return nil
}
