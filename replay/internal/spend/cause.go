package spend

import (
	"slices"

	"github.com/karp-sh/karp/internal/core/share"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

// Cause is what kept room idle.
type Cause string

// The causes.
const (
	DoNotDisrupt     Cause = "do-not-disrupt"
	PodBudget        Cause = "pod-disruption-budget"
	Policy           Cause = "consolidation-policy"
	PoolMinimum      Cause = "pool-minimum"
	StaticPool       Cause = "static-pool"
	Buffer           Cause = "capacity-buffer"
	ZoneShift        Cause = "zonal-shift"
	PoolBudget       Cause = "disruption-budget"
	Guard            Cause = "churn-guard"
	ConsolidateAfter Cause = "consolidate-after"
	Headroom         Cause = "headroom"
	EvictionPrice    Cause = "eviction-price"
	NothingCheaper   Cause = "nothing-cheaper"
	Daemons          Cause = "daemons"
	Leftover         Cause = "leftover"
	Starting         Cause = "starting"
	Leaving          Cause = "leaving"
	NotReady         Cause = "not-ready"
	NoClaim          Cause = "no-claim"
	Other            Cause = "other"
)

var meanings = map[Cause]string{
	DoNotDisrupt:     "the annotation kept the node",
	PodBudget:        "it allowed no eviction",
	Policy:           "the pool's policy, or the spot-to-spot gate, allowed no move",
	PoolMinimum:      "the pool's least size or share of on-demand",
	StaticPool:       "the pool keeps a fixed number of nodes",
	Buffer:           "kept spare on purpose",
	ZoneShift:        "nodes stay while their zone is shifted",
	PoolBudget:       "the pool's budgets let no more nodes go",
	Guard:            "the guard held the node for work that comes back",
	ConsolidateAfter: "waiting for consolidateAfter",
	Headroom:         "kept for pods on their way, or for recent demand",
	EvictionPrice:    "a move would not yet have paid for its evictions",
	NothingCheaper:   "its pods fit on nothing cheaper",
	Daemons:          "ran on nodes with no other pod",
	Leftover:         "the corners of nodes that were full",
	Starting:         "nodes that were starting",
	Leaving:          "nodes that were being replaced or drained",
	NotReady:         "nodes that were not Ready",
	NoClaim:          "instances without a NodeClaim",
	Other:            "no reason, or another one, was on record",
}

// Meaning says in a few words what the cause stands for.
func (c Cause) Meaning() string { return meanings[c] }

// keeper is a cause, with the PodDisruptionBudget, workload or pool behind it.
type keeper struct {
	cause   Cause
	subject string
}

// rule turns recorded reasons into a cause. karpsOwn ones say nothing of why another autoscaler kept a node.
type rule struct {
	cause    Cause
	codes    []pb.Reason_Code
	karpsOwn bool
}

// rules has the most lasting causes first: lifting a later one alone would free nothing.
var rules = []rule{
	{cause: ZoneShift, codes: []pb.Reason_Code{pb.Reason_CODE_ZONE_SHIFTED}},
	{cause: Buffer, codes: []pb.Reason_Code{pb.Reason_CODE_BUFFER_UNREAD, pb.Reason_CODE_BUFFER_WOULD_SHRINK}},
	{cause: DoNotDisrupt, codes: []pb.Reason_Code{pb.Reason_CODE_DO_NOT_DISRUPT}},
	{cause: PodBudget, codes: []pb.Reason_Code{pb.Reason_CODE_POD_BUDGET, pb.Reason_CODE_SEVERAL_POD_BUDGETS, pb.Reason_CODE_POD_BUDGET_TOO_SMALL}},
	{cause: Policy, codes: []pb.Reason_Code{
		pb.Reason_CODE_CONSOLIDATION_OFF, pb.Reason_CODE_NOT_EMPTY, pb.Reason_CODE_NOT_BALANCED, pb.Reason_CODE_SPOT_TO_SPOT_OFF, pb.Reason_CODE_TOO_FEW_SPOT_TYPES,
	}},
	{cause: PoolMinimum, karpsOwn: true, codes: []pb.Reason_Code{pb.Reason_CODE_MIN_SIZE, pb.Reason_CODE_ON_DEMAND_SHARE}},
	{cause: PoolBudget, codes: []pb.Reason_Code{pb.Reason_CODE_POOL_BUDGET}},
	{cause: Guard, karpsOwn: true, codes: []pb.Reason_Code{pb.Reason_CODE_GUARD_HOLD}},
	{cause: ConsolidateAfter, codes: []pb.Reason_Code{pb.Reason_CODE_TOO_RECENT}},
	{cause: Headroom, karpsOwn: true, codes: []pb.Reason_Code{pb.Reason_CODE_RECENTLY_NEEDED, pb.Reason_CODE_RESERVED}},
	{cause: EvictionPrice, karpsOwn: true, codes: []pb.Reason_Code{
		pb.Reason_CODE_NOT_PAID_YET, pb.Reason_CODE_SAVING_TOO_SMALL, pb.Reason_CODE_JUST_CONSOLIDATED, pb.Reason_CODE_ROLLOUT,
	}},
	{cause: NothingCheaper, karpsOwn: true, codes: []pb.Reason_Code{
		pb.Reason_CODE_NOTHING_CHEAPER, pb.Reason_CODE_PODS_HAVE_NO_PLACE, pb.Reason_CODE_PODS_WOULD_STRAND, pb.Reason_CODE_LIGHTER_POOL,
		pb.Reason_CODE_RESERVATION_PAID_FOR,
	}},
}

// keeperOf says why a host's idle room is paid for. The host is nil for an instance with no claim.
func keeperOf(s *state.State, h *state.Host) keeper {
	shadow := s.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW
	switch {
	case h == nil:
		return keeper{cause: NoClaim}
	case h.MarkedForDeletion() && shadow:
		return byRule(s, h, []*pb.Reason{tell.DrainObstacle(s, h)}, Leaving)
	case h.MarkedForDeletion():
		return byRule(s, h, h.Memory.Waiting, Leaving)
	case !h.Initialized():
		return keeper{Starting, h.Pool}
	case !h.Ready():
		return keeper{NotReady, h.Pool}
	case h.HoldsBuffer():
		return keeper{Buffer, h.Memory.Buffered[0].Owner.GetBuffer()}
	case h.NonDaemonPods() > 0 && share.Full(h):
		return keeper{Leftover, h.Pool}
	case s.Pools.Has(h.Pool) && s.Pools.Get(h.Pool).Replicas != nil:
		return keeper{StaticPool, h.Pool}
	default:
		return byRule(s, h, h.Memory.Kept, Other)
	}
}

func byRule(s *state.State, h *state.Host, reasons []*pb.Reason, otherwise Cause) keeper {
	for _, rule := range rules {
		i := slices.IndexFunc(reasons, func(r *pb.Reason) bool { return slices.Contains(rule.codes, r.GetCode()) && !outdated(s, h, r) })
		if i >= 0 && (!rule.karpsOwn || s.Epoch.GetRole() != pb.Epoch_ROLE_SHADOW) {
			return keeper{rule.cause, subjectOf(h, reasons[i])}
		}
	}
	return keeper{otherwise, h.Pool}
}

// outdated allows for the first release's shadow, which did not take it back that a node was within its consolidateAfter.
func outdated(s *state.State, h *state.Host, r *pb.Reason) bool {
	return r.Code == pb.Reason_CODE_TOO_RECENT && s.Epoch.GetRole() == pb.Epoch_ROLE_SHADOW &&
		max(h.Memory.PodEventMs, h.InitializedMs())+r.Limit < s.NowMs
}

func subjectOf(h *state.Host, r *pb.Reason) string {
	switch r.Code {
	case pb.Reason_CODE_POD_BUDGET, pb.Reason_CODE_POD_BUDGET_TOO_SMALL, pb.Reason_CODE_BUFFER_UNREAD, pb.Reason_CODE_BUFFER_WOULD_SHRINK, pb.Reason_CODE_ZONE_SHIFTED:
		return r.Subject
	case pb.Reason_CODE_DO_NOT_DISRUPT, pb.Reason_CODE_SEVERAL_POD_BUDGETS:
		if r.Subject == "" {
			return "Node " + h.Node.GetName()
		}
		return protectedWorkload(h, r.Subject)
	default:
		return h.Pool
	}
}

// protectedWorkload names the workload of a pod or, if that has gone since the reason was recorded, of another that is protected.
func protectedWorkload(h *state.Host, pod string) (workload string) {
	namespace, name := state.SplitName(pod)
	for _, p := range h.Pods() {
		if p.Name == name && p.Class.Template.Namespace == namespace {
			return workloadOf(p)
		}
		if workload == "" && p.Class.Template.DoNotDisrupt {
			workload = workloadOf(p)
		}
	}
	return workload
}
