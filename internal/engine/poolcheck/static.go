package poolcheck

import (
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

func (p *problems) staticLimit(pool *pb.Pool) {
	for _, limit := range pool.Limits {
		if limit.Name == model.ResourceNodes && limit.Value < pool.GetReplicas() {
			p.warnf(model.WarningStaticLimit, "spec.limits.nodes", "is below the pool's %d replicas, so the pool stops at %s",
				pool.GetReplicas(), describe.Count(int(limit.Value), "node"))
		}
	}
}

// staticConsolidation passes the defaults, which every stored pool has, and Never, which is what happens.
func (p *problems) staticConsolidation(pool *pb.Pool) {
	const ignored = "has no effect, because a pool with replicas is never consolidated"
	if !model.Static(pool) || pool.ConsolidateAfterMs == nil {
		return
	}
	if pool.ConsolidationPolicy != pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY_OR_UNDERUTILIZED {
		p.warnf(model.WarningIgnoredField, "spec.disruption.consolidationPolicy", ignored)
	}
	if pool.GetConsolidateAfterMs() > 0 {
		p.warnf(model.WarningIgnoredField, "spec.disruption.consolidateAfter", ignored)
	}
}
