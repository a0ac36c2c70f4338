package observer

import (
	"context"
	"time"

	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/reducer"
)

const (
	partitionPeriod = 10 * time.Second
	// unpartitionedPeriod is for while no node class has partitions. A node takes about as long to join.
	unpartitionedPeriod = time.Minute
)

// PartitionPoll returns a leader's poll for the partitions that the cloud has chosen for new instances. A launch does not
// tell them, and a node is not registered without, so the next listing would be too late. It asks only while some claim waits.
func (c *Cloud) PartitionPoll(inspect func(context.Context, func(reducer.State)) error) Poll {
	return func(ctx context.Context) (inputs []intake.Input, again time.Duration) {
		var waiting map[string]bool
		if inspect(ctx, func(s reducer.State) { waiting = awaitingPartition(state.Open(s)) }) != nil || waiting == nil {
			return nil, unpartitionedPeriod
		}
		if len(waiting) == 0 {
			return nil, partitionPeriod
		}
		instances, err := c.provider.Instances(ctx)
		if err != nil {
			return nil, unpartitionedPeriod // The listing of instances reports it.
		}
		for _, instance := range instances {
			if waiting[instance.ProviderId] && instance.Offering.GetPartition() != 0 {
				inputs = append(inputs, projection.Instance(instance))
			}
		}
		return inputs, partitionPeriod
	}
}

// awaitingPartition returns provider IDs, or nil if no node class has partitions.
func awaitingPartition(s *state.State) (waiting map[string]bool) {
	for _, class := range s.NodeClassSizes.All() {
		if class.Partitions > 0 {
			waiting = map[string]bool{}
		}
	}
	if waiting == nil {
		return nil
	}
	for _, h := range s.Hosts.All() {
		if h.Claim == nil || h.Registered() || h.Deleting() || s.NodeClassSizes.Get(h.Claim.NodeClass).GetPartitions() == 0 {
			continue
		}
		if instance := s.Instances.Get(h.ProviderID()); h.Launched() && instance.GetOffering().GetPartition() == 0 {
			waiting[h.ProviderID()] = true
		}
	}
	return waiting
}
