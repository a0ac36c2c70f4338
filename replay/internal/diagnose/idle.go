package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/karp-sh/karp/internal/core/budget"
	"github.com/karp-sh/karp/internal/core/eviction"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	"github.com/karp-sh/karp/internal/text/describe"
	"github.com/karp-sh/karp/internal/text/phrase"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/replay/internal/tell"
)

const (
	// A node is idle if its pods ask for at most a quarter of it, and its pool's other nodes have room for them.
	idleShare = 4
	// It takes this long for an empty node, and for one that has pods.
	idleEmptyMs, idleMs = 30 * model.Minute, model.Hour
	// behindADrain is the subject of idle nodes whose budget a stuck drain uses up.
	behindADrain = "behind a drain"
)

// idleness is a stretch in which a node was nearly empty. Only the time in which its pool could do without it counts.
type idleness struct {
	sinceMs int64
	// began is the event that left it so: the end of a pod, or else its joining.
	began            tell.Mark
	spareMs, emptyMs int64
	micros           int64
	// keepers has the time for each thing that kept it.
	keepers []keeper
}

type keeper struct {
	subject string
	reason  *pb.Reason
	ms      int64
}

func nearlyEmpty(h *state.Host) bool {
	work, room := h.Work(), h.Room()
	return room.Holds(model.Resources{}.Plus(work, idleShare))
}

// surveyIdle books the time since the last survey.
func (d *doctor) surveyIdle(elapsedMs int64) {
	var slack []*state.Host
	free, stuck := map[string]model.Resources{}, map[string]bool{}
	for claim, l := range d.lives.All() {
		h := d.s.HostOfClaim(claim)
		stuck[l.pool] = stuck[l.pool] || l.drain.stuck
		serving := h != nil && h.Node != nil && l.readyMs != 0 && !h.Deleting()
		if serving && h.Ready() && !h.Node.Cordoned {
			free[l.pool] = free[l.pool].Plus(h.Free, 1)
		}
		if serving && nearlyEmpty(h) {
			slack = append(slack, h)
		} else {
			d.judgeIdle(l, false)
		}
	}
	// The empty ones go first, and then the oldest, so that the choice holds.
	slices.SortStableFunc(slack, func(a, b *state.Host) int { return cmp.Compare(min(a.NonDaemonPods(), 1), min(b.NonDaemonPods(), 1)) })
	keepers := keeperFinder{doctor: d}
	for _, h := range slack {
		l, rest := d.lives.Get(h.Spec().Name), free[h.Pool].Plus(h.Work(), -1)
		if h.Ready() && !h.Node.Cordoned {
			rest = rest.Plus(h.Free, -1)
		}
		if l.idle == nil {
			l.idle = &idleness{sinceMs: d.now.TimeMs, began: cmp.Or(l.lastLeft, l.joined)}
			continue
		}
		if h.NonDaemonPods() > 0 && !rest.Plus(h.Work(), 1).Holds(h.Work()) {
			continue
		}
		reason, wasted := keepers.of(h, l)
		if !wasted {
			continue
		}
		free[h.Pool] = rest
		subject := phrase.Either(reason.GetCode() == pb.Reason_CODE_POOL_BUDGET && reason.Limit > 0 && stuck[h.Pool], behindADrain, reason.GetCode().String())
		l.idle.add(keeper{subject, reason, elapsedMs}, h.NonDaemonPods() == 0, l.priceMicros)
	}
}

func (i *idleness) add(k keeper, empty bool, priceMicros int64) {
	i.spareMs, i.micros = i.spareMs+k.ms, i.micros+tell.Cost(priceMicros, k.ms)
	if empty {
		i.emptyMs += k.ms
	}
	if at := slices.IndexFunc(i.keepers, func(known keeper) bool { return known.subject == k.subject }); at >= 0 {
		k.ms += i.keepers[at].ms
		i.keepers[at] = k
	} else {
		i.keepers = append(i.keepers, k)
	}
}

// keeperFinder says what keeps idle nodes, at one moment.
type keeperFinder struct {
	*doctor
	budgets *budget.Ledger
}

// of reports a node as wasted unless it is needed, was asked for, or is to go in good time. The reason is nil if nothing shows one.
func (k *keeperFinder) of(h *state.Host, l *life) (reason *pb.Reason, wasted bool) {
	// Another autoscaler does not say which nodes hold a buffer's room.
	if h.HoldsBuffer() || k.isStatic(h.Pool) || k.s.Shift(h.Offering.GetZone(), k.now.TimeMs) != nil || k.inCharge() == another && k.s.Buffers.Len() > 0 {
		return nil, false
	}
	if !h.Ready() {
		return &pb.Reason{Code: pb.Reason_CODE_NODE_CONDITION, Subject: model.ConditionReady, Detail: "not True"}, true
	}
	empty := h.NonDaemonPods() == 0
	reasons := h.Memory.Kept
	if k.inCharge() == another || len(reasons) == 0 {
		reasons = k.observed(h, l, empty)
	}
	for _, r := range reasons {
		switch r.Code {
		case pb.Reason_CODE_MIN_SIZE, pb.Reason_CODE_ON_DEMAND_SHARE, pb.Reason_CODE_GUARD_HOLD, pb.Reason_CODE_RECENTLY_NEEDED, pb.Reason_CODE_RESERVED,
			pb.Reason_CODE_BUFFER_WOULD_SHRINK:
			return nil, false
		case pb.Reason_CODE_TOO_RECENT:
			if empty {
				return nil, false
			}
			reason = cmp.Or(reason, r)
		case pb.Reason_CODE_DO_NOT_DISRUPT, pb.Reason_CODE_POD_BUDGET, pb.Reason_CODE_SEVERAL_POD_BUDGETS, pb.Reason_CODE_POOL_BUDGET, pb.Reason_CODE_CONSOLIDATION_OFF,
			pb.Reason_CODE_NOT_EMPTY, pb.Reason_CODE_LOG_DOWN, pb.Reason_CODE_POOL_GONE, pb.Reason_CODE_QUARANTINED:
			reason = cmp.Or(reason, r)
		case pb.Reason_CODE_NOTHING_CHEAPER:
			// The first release took a spread by hostname to need every node that it was on.
			if k.inCharge() == firstRelease && slices.ContainsFunc(h.Pods(), spreadByHostname) {
				return &pb.Reason{Code: pb.Reason_CODE_SPREAD, Subject: model.LabelHostname}, true
			}
		default:
		}
	}
	return reason, empty || reason != nil && !slices.ContainsFunc(h.Pods(), needsItsNode)
}

// observed works out the reasons that another autoscaler would have.
func (k *keeperFinder) observed(h *state.Host, l *life, empty bool) []*pb.Reason {
	why := pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED
	if empty {
		why = pb.RemovalReason_REMOVAL_REASON_EMPTY
	}
	switch pool := k.s.Pools.Get(h.Pool); {
	case pool == nil:
		return []*pb.Reason{{Code: pb.Reason_CODE_POOL_GONE, Subject: h.Pool}}
	case pool.ConsolidateAfterMs == nil:
		return []*pb.Reason{{Code: pb.Reason_CODE_CONSOLIDATION_OFF}}
	case !empty && pool.ConsolidationPolicy == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_WHEN_EMPTY:
		return []*pb.Reason{{Code: pb.Reason_CODE_NOT_EMPTY}}
	case k.now.TimeMs < max(h.Memory.PodEventMs, l.readyMs)+*pool.ConsolidateAfterMs:
		return []*pb.Reason{{Code: pb.Reason_CODE_TOO_RECENT, Limit: *pool.ConsolidateAfterMs}}
	}
	if blockers := eviction.New(k.s, k.now.TimeMs).Of(h, why); len(blockers) > 0 {
		return blockers
	}
	if k.budgets == nil {
		k.budgets = budget.NewLedger(k.s, k.now.TimeMs)
	}
	return model.AddCauses(nil, 1, k.budgets.Refusal(h, why))
}

func spreadByHostname(p *state.Pod) bool {
	return slices.ContainsFunc(p.Class.Template.Spreads, func(s *pb.Spread) bool { return !s.Soft && s.TopologyKey == model.LabelHostname && s.MinDomains <= 1 })
}

// needsItsNode is true of a pod with a hard rule that room elsewhere may not satisfy.
func needsItsNode(p *state.Pod) bool {
	t := p.Class.Template
	return !p.Class.DaemonOrMirror && (len(t.HostPorts) > 0 ||
		slices.ContainsFunc(t.AntiAffinities, func(a *pb.PodAffinity) bool { return a.Weight == 0 }) ||
		slices.ContainsFunc(t.Spreads, func(s *pb.Spread) bool { return !s.Soft }))
}

func (d *doctor) judgeIdle(l *life, ongoing bool) {
	idle := l.idle
	// A node that never ran the pods that it was launched for is another incident's.
	if l.idle = nil; idle == nil || idle.emptyMs < idleEmptyMs && idle.spareMs < idleMs || l.bound == 0 && (l.needless || l.passedOver.Text != "") {
		return
	}
	k := slices.MaxFunc(idle.keepers, func(a, b keeper) int { return cmp.Compare(a.ms, b.ms) })
	found, kept := d.group(IdleNodes, l.pool, k.subject), "the log shows nothing that kept it"
	if k.reason.GetCode() == pb.Reason_CODE_SPREAD {
		kept = "karp kept every node that had a pod with a spread by hostname"
	} else if k.reason != nil {
		kept = describe.Reason(k.reason)
	}
	found.blame(l)
	found.details.Add(phrase.Either(2*idle.emptyMs > idle.spareMs, "empty", "nearly empty"))
	found.span(idle.sinceMs, d.now.TimeMs)
	found.cite(idle.began.Say("Node %s (%s) is left with little or nothing to run, and is idle for %s: %s", l.node, describe.Price(l.priceMicros), describe.Duration(idle.spareMs), kept))
	found.costMicros += l.charge(idle.micros, d.now.TimeMs)
	if found.ongoing = found.ongoing || ongoing; idle.spareMs <= found.longestMs {
		return
	}
	found.longestMs = idle.spareMs
	found.word = func(i *incident) wording {
		stood := fmt.Sprintf("stood %s for %s%s", cmp.Or(i.details.Only(), "empty or nearly so"), phrase.When(i.nodes > 1, "up to "), describe.Duration(i.longestMs))
		return wording{
			summary:     fmt.Sprintf("%s (%s) of NodePool %s %s: %s", describe.Count(i.nodes, "node"), i.types, i.pool, stood, kept),
			cause:       "The pool could have done without " + phrase.Either(i.nodes > 1, "them", "it") + ", but " + kept,
			remedy:      idleRemedy(i.by, k.reason, i.pool),
			consequence: fmt.Sprintf("%s of that is for %s left idle, which %s because the drain used up the pool's disruption budget", describe.Dollars(i.costMicros), describe.Count(i.nodes, "node"), stood),
		}
	}
}

func idleRemedy(by autoscaler, r *pb.Reason, pool string) string {
	pool = "NodePool " + pool
	switch r.GetCode() {
	case pb.Reason_CODE_DO_NOT_DISRUPT:
		if r.Subject == "" {
			return "Take karpenter.sh/do-not-disrupt off the nodes"
		}
		return by.choose(remedies{
			now:       "take karpenter.sh/do-not-disrupt off the pods that can bear a move, or run the protected ones in a pool of small nodes",
			sinceThen: "steers new pods away from the nodes that a pool can do without, so that these empty as their pods finish",
		})
	case pb.Reason_CODE_POD_BUDGET:
		return "Let PodDisruptionBudget " + r.Subject + " allow an eviction: add a replica, or raise maxUnavailable"
	case pb.Reason_CODE_POOL_BUDGET:
		return "Let the disruption budgets of " + pool + " allow more nodes for the reason " + r.Subject
	case pb.Reason_CODE_CONSOLIDATION_OFF, pb.Reason_CODE_TOO_RECENT:
		return "Set a shorter consolidateAfter on " + pool
	case pb.Reason_CODE_NOT_EMPTY:
		return "Set the consolidationPolicy of " + pool + " to WhenEmptyOrUnderutilized"
	case pb.Reason_CODE_SPREAD:
		return by.choose(remedies{now: "make the spread ScheduleAnyway", sinceThen: "lets a node go if the spread holds without it"})
	case pb.Reason_CODE_NODE_CONDITION:
		return "Delete the nodes' NodeClaims. The feature gate NodeRepair does so by itself, while few of a pool's nodes are unhealthy"
	case pb.Reason_CODE_LOG_DOWN:
		return "Free or replace the disk of karp's log"
	default:
		return cmp.Or(tell.Remedy(r), "Delete the nodes' NodeClaims, and check that the autoscaler runs")
	}
}
