package controller

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// refuseRivals stops a karp that would act beside another autoscaler, each under a lease of its own.
// The chart's own check sees nothing where it is rendered without the cluster, as by Argo CD.
func (c *controller) refuseRivals(ctx context.Context) error {
	if c.lease == nil {
		return nil
	}
	rivals, err := c.writer.Rivals(ctx, c.namespace(), c.LeaderElectionName)
	if apierrors.IsForbidden(err) {
		c.Warnings = append(c.Warnings, "cannot check that Karpenter uses the same lease: "+err.Error())
		return nil
	}
	if err != nil {
		return fmt.Errorf("looking for Karpenter's lease: %w", err)
	}
	for _, rival := range rivals {
		advice := fmt.Sprintf("set --leader-election-namespace (the chart's settings.leaderElectionNamespace) to %s, so that the two never act together", rival.Namespace)
		if rival.Holder != "" {
			return fmt.Errorf("%s holds the lease %s/%s, and karp's is in %s: %s", rival.Holder, rival.Namespace, c.LeaderElectionName, c.namespace(), advice)
		}
		c.Warnings = append(c.Warnings, fmt.Sprintf("there is an idle lease %s/%s. If Karpenter may run there again, %s", rival.Namespace, c.LeaderElectionName, advice))
	}
	return nil
}
