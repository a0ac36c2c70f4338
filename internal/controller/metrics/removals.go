package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	pb "github.com/karp-sh/karp/proto"
)

// removalCounters count the steps of a node's going, from the choice to the drain.
type removalCounters struct {
	byPool, failedValidations, consolidations, repairs *prometheus.CounterVec
	evictions, podsDrained, nodesDrained               *prometheus.CounterVec
	scores, lifetimes                                  *prometheus.HistogramVec
}

func newRemovalCounters(define definer) *removalCounters {
	var lifetimes []float64
	for _, hours := range []float64{0.25, 0.5, 0.75, 1, 2, 4, 6, 8, 10, 12, 16, 20, 24, 48, 72, 120, 240, 360, 480, 600, 720} {
		lifetimes = append(lifetimes, hours*time.Hour.Seconds())
	}
	return &removalCounters{
		byPool: define.counter("karpenter_voluntary_disruption_decisions_by_nodepool_total", "Voluntary disruptions started, for each pool that loses a node.",
			"nodepool", "decision", "reason", "consolidation_type"),
		failedValidations: define.counter("karpenter_voluntary_disruption_failed_validations_total", "Nodes that the second look kept from consolidation.", "consolidation_type"),
		consolidations:    define.counter("karpenter_consolidation_moves_total", "Consolidations started, and those that the Balanced policy refused.", "decision", "nodepool", "policy"),
		repairs: define.counter("karpenter_nodeclaims_unhealthy_disrupted_total", "Claims that node repair deleted.",
			"condition", "nodepool", "capacity_type", "image_id"),
		evictions:    define.counter("karpenter_pods_eviction_requests_total", "Requests to evict a pod.", "code"),
		podsDrained:  define.counter("karpenter_pods_drained_total", "Pods evicted.", "reason"),
		nodesDrained: define.counter("karpenter_nodes_drained_total", "Nodes whose drain ended.", "nodepool"),
		scores: define.NewHistogramVec(prometheus.HistogramOpts{
			Name: "karpenter_consolidation_score", Help: "A consolidation's share of a Balanced pool's price over its share of the disruption.",
			Buckets: []float64{0.1, 0.25, 0.33, 0.5, 1, 2, 5, 10},
		}, []string{"decision", "nodepool", "policy"}),
		lifetimes: define.NewHistogramVec(prometheus.HistogramOpts{
			Name: "karpenter_nodes_lifetime_duration_seconds", Help: "The age at which a pool's node went away.", Buckets: lifetimes,
		}, []string{"nodepool"}),
	}
}

func (c *removalCounters) decision(s *state.State, d *pb.Decision) {
	switch kind := d.Kind.(type) {
	case *pb.Decision_StartMove:
		c.moveStarted(s, kind.StartMove)
	case *pb.Decision_EndMove:
		if move := s.Moves.Get(kind.EndMove.Move); move != nil && !hasCode(d.Reasons, pb.Reason_CODE_REPLACEMENT_FAILED) && !hasCode(d.Reasons, pb.Reason_CODE_TIMED_OUT) {
			if kind := consolidationType(move.Plan); kind != "" {
				c.failedValidations.WithLabelValues(kind).Add(float64(len(move.Plan.Claims)))
			}
		}
	case *pb.Decision_Keep:
		h := s.HostOfClaim(kind.Keep.Claim)
		for _, reason := range d.Reasons {
			if reason.Code == pb.Reason_CODE_NOT_BALANCED && h != nil && !hasCode(h.Memory.Kept, reason.Code) {
				c.consolidation(s, "rejected", []*state.Host{h}, reason.Amount)
			}
		}
	}
}

func hasCode(reasons []*pb.Reason, code pb.Reason_Code) bool {
	return slices.ContainsFunc(reasons, func(reason *pb.Reason) bool { return reason.Code == code })
}

func (c *removalCounters) moveStarted(s *state.State, move *pb.StartMove) {
	var hosts []*state.Host
	for _, claim := range move.Claims {
		h := s.HostOfClaim(claim)
		if h == nil {
			continue
		}
		if !slices.ContainsFunc(hosts, func(other *state.Host) bool { return other.Pool == h.Pool }) {
			c.byPool.WithLabelValues(append([]string{h.Pool}, moveLabels(move)...)...).Inc()
		}
		hosts = append(hosts, h)
	}
	if move.Reason == pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED && len(hosts) > 0 {
		c.consolidation(s, "approved", hosts, move.RemovedMicros-move.AddedMicros)
	}
}

func (c *removalCounters) consolidation(s *state.State, verdict string, hosts []*state.Host, savingMicros int64) {
	pool := hosts[0].Pool
	policy := s.Pools.Get(pool).GetConsolidationPolicy()
	labels := []string{verdict, pool, string(projection.PolicyName(policy))}
	c.consolidations.WithLabelValues(labels...).Inc()
	if policy != pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED {
		return
	}
	var poolMicros, poolCost, cost float64
	for _, h := range s.Hosts.All() {
		if h.Pool == pool && h.Claim != nil && h.Node != nil && h.Initialized() && !h.MarkedForDeletion() {
			poolMicros, poolCost = poolMicros+float64(s.Cost(h)), poolCost+float64(eviction.HostCost(h))
		}
	}
	for _, h := range hosts {
		cost += float64(eviction.HostCost(h))
	}
	if poolMicros > 0 {
		c.scores.WithLabelValues(labels...).Observe(float64(savingMicros) / poolMicros * poolCost / cost)
	}
}

// claimDeleted is called once for a claim, however often its deletion is tried.
func (c *removalCounters) claimDeleted(h *state.Host, d *pb.Decision) {
	for _, reason := range d.Reasons {
		if reason.Code == pb.Reason_CODE_NODE_CONDITION && d.GetDeleteClaim().Reason == pb.RemovalReason_REMOVAL_REASON_UNHEALTHY {
			c.repairs.WithLabelValues(splitWords(reason.Subject), h.Pool, capacityType(h), h.Claim.GetImage()).Inc()
		}
	}
}

// splitWords gives KernelReady as kernel_ready.
func splitWords(name string) string {
	var words strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) {
			words.WriteByte('_')
		}
		words.WriteRune(unicode.ToLower(r))
	}
	return words.String()
}

func (c *removalCounters) outcome(s *state.State, d *pb.Decision, outcome *pb.Outcome) {
	if evict := d.GetEvict(); evict != nil && evict.ForceGraceMs == nil {
		c.evicted(s.HostOfNode(evict.Node), len(evict.Pods)-len(outcome.Refusals), outcome.Refusals)
	}
	for _, condition := range d.GetUpdateClaim().GetConditions() {
		h := s.HostOfClaim(d.GetUpdateClaim().Claim)
		if condition.Type == model.ConditionDrained && condition.Status == pb.Truth_TRUTH_TRUE && outcome.Error == "" && h != nil {
			c.nodesDrained.WithLabelValues(h.Pool).Inc()
		}
	}
}

func (c *removalCounters) evicted(h *state.Host, pods int, refusals []*pb.EvictionRefusal) {
	for _, refusal := range refusals {
		// With no status, the server did not answer or was not asked.
		if refusal.Status != 0 {
			c.evictions.WithLabelValues(strconv.Itoa(int(refusal.Status))).Inc()
		}
	}
	if pods <= 0 {
		return
	}
	reason := "Forceful Termination"
	if h != nil && h.Memory.Move != 0 && budget.ReasonName(h.Memory.Removal) != "" {
		reason = budget.ReasonName(h.Memory.Removal)
	}
	c.evictions.WithLabelValues(strconv.Itoa(http.StatusOK)).Add(float64(pods))
	c.podsDrained.WithLabelValues(reason).Add(float64(pods))
}
