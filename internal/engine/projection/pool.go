package projection

import (
	"cmp"

	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

// Pool projects a NodePool. What is wrong with it becomes a flaw.
func Pool(pool *api.NodePool) intake.Observation {
	template, disruption := &pool.Spec.Template, &pool.Spec.Disruption
	spec := &template.Spec
	found := poolFlaws(pool)
	projected := &pb.Pool{
		Name:                pool.Name,
		Uid:                 string(pool.UID),
		Generation:          pool.Generation,
		DeletedMs:           timeMs(pool.DeletionTimestamp),
		NodeClass:           spec.NodeClassRef.Name,
		Labels:              model.Labels(Labels(template.Metadata.Labels)).With(model.LabelNodeClass, spec.NodeClassRef.Name),
		Requirements:        specRequirements(spec.Requirements),
		Taints:              specTaints(spec.Taints),
		StartupTaints:       specTaints(spec.StartupTaints),
		ExpireAfterMs:       expireAfterMs(spec.ExpireAfter),
		GracePeriodMs:       durationMs(spec.TerminationGracePeriod),
		ConsolidationPolicy: consolidationPolicy(disruption.ConsolidationPolicy),
		ConsolidateAfterMs:  durationMs(cmp.Or(disruption.ConsolidateAfter, "0s")),
		Budgets:             budgets(disruption.Budgets, &found),
		Limits:              limitAmounts(pool.Spec.Limits),
		Weight:              ptr.Deref(pool.Spec.Weight, 0),
		Hashes:              poolHashes(template),
		GracefulExpiry:      pool.Annotations[api.AnnotationGracefulExpiry] == "true",
		Measures:            decodeList[pb.Measure](pool.Annotations[api.AnnotationGuardMeasures]),
		ClearGuard:          pool.Annotations[api.AnnotationClearGuard],
		GuardCleared:        pool.Annotations[api.AnnotationGuardCleared],
		RollHalt:            decode[pb.RollHalt](pool.Annotations[api.AnnotationRollHalt]),
		ResumeRoll:          pool.Annotations[api.AnnotationResumeRoll],
	}
	if replicas := pool.Spec.Replicas; replicas != nil {
		projected.Replicas = new(*replicas)
	}
	if name := pool.Annotations[api.AnnotationBudgetTimeZone]; name != "" {
		setTimeZone(projected, name, &found)
	}
	if micros, given := option(pool, api.AnnotationEvictionPrice, units.ParseDollars, &found); given {
		projected.EvictionMicros = &micros
	}
	projected.NodeCostMicros, _ = option(pool, api.AnnotationNodeCost, units.ParseDollars, &found)
	projected.MinOnDemandPercent, _ = option(pool, api.AnnotationMinOnDemand, parsePercent, &found)
	projected.MinSize, _ = option(pool, api.AnnotationMinSize, parseMinSize, &found)
	found = append(found, droppedKeys(pool, api.APIVersion)...)
	projected.IgnoredWarnings = found.silence(pool)
	projected.Flaws = found
	return observe(pb.ObjectKind_OBJECT_KIND_POOL, pool, &pb.Event{Kind: &pb.Event_Pool{Pool: projected}})
}

func consolidationPolicy(policy api.ConsolidationPolicy) pb.ConsolidationPolicy {
	switch policy {
	case "", api.WhenEmptyOrUnderutilized:
		return pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY_OR_UNDERUTILIZED
	case api.WhenEmpty:
		return pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY
	case api.Balanced:
		return pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED
	default:
		return pb.ConsolidationPolicy_CONSOLIDATION_POLICY_UNSPECIFIED
	}
}

// PolicyName gives a policy as pools spell it, and one that is not valid as "".
func PolicyName(projected pb.ConsolidationPolicy) api.ConsolidationPolicy {
	for _, policy := range []api.ConsolidationPolicy{api.WhenEmptyOrUnderutilized, api.WhenEmpty, api.Balanced} {
		if consolidationPolicy(policy) == projected {
			return policy
		}
	}
	return ""
}
