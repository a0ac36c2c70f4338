package metrics

import (
	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/kinds"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/units"
	pb "github.com/karp-sh/karp/proto"
)

var (
	responsive     = gauge{"karp_engine_responsive", "1 if the engine answered this scrape in time."}
	role           = gauge{"karp_role", "1 for the replica's role."}
	inSync         = gauge{"karp_synced", "1 if this replica has listed everything and no watch has a gap."}
	logDown        = gauge{"karp_log_down", "1 while the log cannot be written."}
	quarantined    = gauge{"karp_quarantined_objects", "Objects that are ignored because they made karp fail, or cannot be read."}
	openIntents    = gauge{"karp_open_intents", "Actions that have been decided and have not ended."}
	cloudFailing   = gauge{"karp_cloud_failing", "1 for each background call to the cloud that is failing."}
	kindUnwatched  = gauge{"karp_kind_unwatched", "1 while a kind's gate is on, and its CRD or the right to watch it is missing."}
	pendingPods    = gauge{"karp_pending_pods", "Pods that wait for a node, by what they wait for."}
	activeMeasures = gauge{"karp_guard_active_measures", "Actions of the churn guard that are in force."}
	steeredNodes   = gauge{"karp_steered_nodes", "Nodes that new pods are steered away from."}
	rollHalted     = gauge{"karp_roll_halted", "1 while a pool's roll is halted because moved pods fail."}

	synced        = gauge{"karpenter_cluster_state_synced", "1 if everything has been listed and no watch has a gap."}
	unsyncedTime  = gauge{"karpenter_cluster_state_unsynced_time_seconds", "How long the state has been out of sync."}
	nodeCount     = gauge{"karpenter_cluster_state_node_count", "Nodes, and claims that have no node yet."}
	queueDepth    = gauge{"karpenter_scheduler_queue_depth", "Pods that wait for the next pass."}
	unschedulable = gauge{"karpenter_scheduler_unschedulable_pods_count", "Pods that karp can launch no node for."}
	eligibleNodes = gauge{"karpenter_voluntary_disruption_eligible_nodes", "Nodes that are drifted or may be consolidated."}
	poolLimit     = gauge{"karpenter_nodepools_limit", "A pool's limits."}
	poolAllowance = gauge{"karpenter_nodepools_allowed_disruptions", "How many more of a pool's nodes its budgets let go."}
	poolDown      = gauge{"karpenter_nodepools_nodes_consuming_budgets", "A pool's nodes that are leaving or not Ready."}
	poolCost      = gauge{"karpenter_nodepools_cost_total", "The price of a pool's instances, in dollars an hour."}
	poolUsage     = gauge{"karpenter_nodepools_usage", "What a pool's claims count for against its limits."}
)

// A sample is taken on the engine's goroutine. What has a series for each object is only copied
// there, and turned into series afterwards.
type sample struct {
	*families
	nowMs    int64
	nodes    []nodeSample
	pods     []podSample
	starting []startingPod
	statuses []statusSample
	market   market
}

func (m *Metrics) sample(s *state.State) *sample {
	out := &sample{families: newFamilies(), nowMs: m.now().UnixMilli()}
	out.add(responsive, 1)
	out.add(role, 1, "role", word(s.Epoch.GetRole()))
	out.add(inSync, oneIf(s.Synced()), "role", word(s.Epoch.GetRole()))
	out.add(logDown, oneIf(s.Memory.LogDown))
	out.add(quarantined, float64(len(s.Quarantined)))
	out.add(openIntents, float64(s.Intents.Len()))
	out.addFailures(s)
	// Sums over replicas must count the cluster once: a standby is silent, and a shadow leaves
	// Karpenter's names to Karpenter.
	if s.Epoch.GetRole() == pb.Epoch_ROLE_STANDBY {
		return out
	}
	unplanned, refused := out.addPending(s)
	costs := out.addCost(s)
	out.addMeasures(s, out.nowMs)
	out.addReservations(s)
	out.addBuffers(s)
	out.addStaticPools(s)
	out.addShifts(s, out.nowMs)
	if s.Epoch.GetRole() != pb.Epoch_ROLE_LEADER {
		return out
	}
	out.add(synced, oneIf(s.Synced()))
	out.add(unsyncedTime, oneIf(!s.Synced())*secondsBetween(m.unsyncedSinceMs, out.nowMs))
	out.add(nodeCount, float64(s.Hosts.Len()))
	out.add(queueDepth, float64(unplanned), "controller", provisioner)
	out.add(unschedulable, float64(refused), "controller", provisioner)
	out.addEligible(s)
	out.addSteered(s)
	out.addPools(s, out.nowMs, costs)
	out.addDemand(s)
	out.addUtilization(s)
	out.addUserData(s, m.UserDataBytes)
	out.statuses = m.statuses.sample(s, m.config.PerObject)
	if m.config.PerObject {
		out.copyObjects(s, m.pods)
		out.market = marketOf(s, out.nowMs)
	}
	return out
}

func (f *families) addFailures(s *state.State) {
	unwatched := map[string]bool{}
	for _, failure := range s.Memory.CloudFailures {
		if unwatched[failure.Operation] = failure.Watch; !failure.Watch {
			f.add(cloudFailing, 1, "operation", failure.Operation)
		}
	}
	for _, kind := range projection.Kinds {
		if kind.Listing == kinds.Optional && kind.AskedFor(s.Settings) {
			f.add(kindUnwatched, oneIf(unwatched[kind.Name]), "kind", kind.Name)
		}
	}
}

func (f *families) addPending(s *state.State) (unplanned, refused int) {
	byReason := map[string]int{}
	reserved := 0
	for id, class := range s.Demand.All() {
		waiting := class.Waiting()
		held := waiting - s.Uncovered(class)
		left := s.Refused(id)
		if left > 0 {
			byReason[decidingRule(s.Refusals.Get(id).Reasons)] += left
		}
		reserved, refused, unplanned = reserved+held, refused+left, unplanned+waiting-held-left
	}
	byReason["node_on_its_way"], byReason["next_pass"] = reserved, unplanned
	for reason, pods := range byReason {
		f.add(pendingPods, float64(pods), "reason", reason)
	}
	return unplanned, refused
}

// decidingRule names the rule that left nothing in the first pool that was tried.
func decidingRule(reasons []*pb.Reason) string {
	code := pb.Reason_CODE_UNSPECIFIED
	for _, reason := range reasons {
		if reason.Pool == reasons[0].Pool {
			code = reason.Code
		}
	}
	return word(code)
}

func (f *families) addMeasures(s *state.State, nowMs int64) {
	counts := map[[2]string]int{}
	for _, measure := range s.Memory.Measures {
		if measure.UntilMs > nowMs {
			counts[[2]string{measure.Pool, word(measure.Kind)}]++
		}
	}
	for key, n := range counts {
		f.add(activeMeasures, float64(n), "nodepool", key[0], "kind", key[1])
	}
}

func (f *families) addEligible(s *state.State) {
	var drifted, empty, underutilized float64
	for _, h := range s.Hosts.All() {
		if h.Claim == nil || h.MarkedForDeletion() {
			continue
		}
		consolidatable := model.IsTrue(h.Claim.Conditions, model.ConditionConsolidatable)
		drifted += oneIf(model.IsTrue(h.Claim.Conditions, model.ConditionDrifted))
		empty += oneIf(consolidatable && h.NonDaemonPods() == 0)
		underutilized += oneIf(consolidatable && h.NonDaemonPods() > 0)
	}
	f.add(eligibleNodes, drifted, "reason", "drifted")
	f.add(eligibleNodes, empty, "reason", "empty")
	f.add(eligibleNodes, underutilized, "reason", "underutilized")
}

func (f *families) addSteered(s *state.State) {
	counts := map[string]float64{}
	for _, h := range s.Hosts.All() {
		counts[h.Pool] += oneIf(h.Steered() && !h.MarkedForDeletion())
	}
	for pool := range s.Pools.All() {
		f.add(steeredNodes, counts[pool], "nodepool", pool)
	}
}

func (f *families) addPools(s *state.State, nowMs int64, costMicros map[string]int64) {
	ledger := budget.NewLedger(s, nowMs)
	for name, pool := range s.Pools.All() {
		for why := pb.RemovalReason_REMOVAL_REASON_EMPTY; why <= pb.RemovalReason_REMOVAL_REASON_DRIFTED; why++ {
			f.add(poolAllowance, float64(ledger.Allowed(name, why)), "nodepool", name, "reason", budget.ReasonName(why))
			f.add(poolDown, float64(ledger.Down(name)), "nodepool", name, "reason", budget.ReasonName(why))
		}
		f.add(poolCost, units.Dollars(costMicros[name]), "nodepool", name)
		f.add(rollHalted, oneIf(s.PoolMemory(name).GetRoll().GetHalt() != nil), "nodepool", name)
		for _, limit := range pool.Limits {
			f.addAmount(poolLimit, limit.Name, limit.Value, "nodepool", name)
		}
		usage := s.PoolUsage(name)
		for _, resource := range []string{model.ResourceNodes, model.ResourceCPU, model.ResourceMemory, model.ResourcePods, model.ResourceStorage} {
			f.addAmount(poolUsage, resource, usage.Get(resource), "nodepool", name)
		}
		for _, amount := range usage.Capacity.Extended {
			f.addAmount(poolUsage, amount.Name, amount.Value, "nodepool", name)
		}
	}
}
