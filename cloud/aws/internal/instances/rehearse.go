package instances

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
)

// Rehearse asks EC2, with dry runs, whether it would let karp terminate and tag an instance.
func (s *Service) Rehearse(ctx context.Context, providerID string) (terminating, tagging error) {
	id, err := instanceID(providerID)
	if err != nil {
		return err, err
	}
	_, terminating = s.account.EC2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{DryRun: new(true), InstanceIds: []string{id}})
	_, tagging = s.account.EC2.CreateTags(ctx, &ec2.CreateTagsInput{DryRun: new(true), Resources: []string{id}, Tags: account.Tags{"Name": id}.List()})
	return unlessAllowed(terminating), unlessAllowed(tagging)
}

func unlessAllowed(err error) error {
	if account.HasCode(err, "DryRunOperation") {
		return nil
	}
	return account.Brief(err)
}
