package faults

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
)

// The one schedule that generated budgets have.
const windowEvery, windowLasts = 20 * time.Minute, 8 * time.Minute

// A life is when things happened to a claim. Zero means that they have not.
type life struct {
	pool, providerID           string
	initialized, deleted, gone time.Duration
	// down is since when it has been deleted or not Ready, and protected since when its node has had do-not-disrupt.
	down, protected time.Duration
	// decided is its last voluntary removal, which need not have happened.
	decided *removal
	// scaledDown is set if its last removal was for its static pool's replicas.
	scaledDown bool
}

// A removal is karp's decision to take nodes away by choice.
type removal struct {
	reason   api.DisruptionReason
	at       time.Duration
	karpTime time.Time
}

var voluntary = map[pb.RemovalReason]api.DisruptionReason{
	pb.RemovalReason_REMOVAL_REASON_EMPTY:         api.ReasonEmpty,
	pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED: api.ReasonUnderutilized,
	pb.RemovalReason_REMOVAL_REASON_DRIFTED:       api.ReasonDrifted,
	pb.RemovalReason_REMOVAL_REASON_MAKING_ROOM:   api.ReasonDrifted,
}

func (r *referee) event(event *pb.Event) {
	r.karpTime = time.UnixMilli(event.TimeMs)
	if quarantine := event.GetQuarantine(); quarantine != nil {
		r.fail("quarantine: %s", quarantine.Failure)
	}
	r.noteFault(event)
	r.judgeHarm(event)
	r.noteReadings(event)
	r.judgeShifts(event)
	if d := event.GetDecision(); r.logDown && (d.GetStartMove() != nil || d.GetCommitMove() != nil) {
		r.fail("full disk: a voluntary removal goes ahead while the log is down")
	}
	if commit := event.GetDecision().GetCommitMove(); commit != nil {
		r.moves[commit.Move] = &removal{at: r.now(), karpTime: r.karpTime}
	}
	if deletion := event.GetDecision().GetDeleteClaim(); r.lives[deletion.GetClaim()] != nil {
		life := r.lives[deletion.Claim]
		if life.decided, life.scaledDown = nil, deletion.Reason == pb.RemovalReason_REMOVAL_REASON_SCALED_DOWN; life.scaledDown {
			r.judgeScaleDown(deletion.Claim)
		}
		if move := r.moves[deletion.Move]; move != nil && voluntary[deletion.Reason] != "" {
			life.decided = &removal{voluntary[deletion.Reason], move.at, move.karpTime}
		}
	}
}

// noteFault counts the faults that karp really met: one that is struck may find nothing to hit.
func (r *referee) noteFault(event *pb.Event) {
	switch kind := event.Kind.(type) {
	case *pb.Event_Epoch:
		if r.leader != "" && r.leader != kind.Epoch.Replica {
			r.seen["failover"]++
		}
		r.leader, r.logDown = kind.Epoch.Replica, false
	case *pb.Event_LogHealth:
		if r.logDown = !kind.LogHealth.Recovered; r.logDown {
			r.seen["full disk"]++
		}
	case *pb.Event_Interruption:
		r.seen["spot wave"]++
	case *pb.Event_Outcome:
		r.seen["capacity error"] += len(kind.Outcome.Shortages)
	case *pb.Event_Sync:
		if kind.Sync.Lost {
			r.seen["relist"]++
		}
	case *pb.Event_Pass:
		if r.karpTime.Sub(r.Clock.Now()).Abs() > time.Minute {
			r.seen["clock jump"]++
		}
	}
}

func (r *referee) podBudgetChanged(before, after *policyv1.PodDisruptionBudget) {
	key := apiserver.KeyOf(cmp.Or(after, before))
	if after == nil || after.Status.DisruptionsAllowed > 0 {
		delete(r.exhausted, key)
	} else if _, already := r.exhausted[key]; !already {
		r.exhausted[key] = r.now()
	}
}

// budgetedSince reports whether a pod has been ready, and a budget has forbidden its eviction, since before a time.
func (r *referee) budgetedSince(pod *apiserver.Pod, known time.Duration) bool {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		// Conditions are dated to the second.
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && r.Clock.Now().Sub(c.LastTransitionTime.Time) > r.now()-known+time.Second
	})
	return ready && pod.DeletionTimestamp == nil && slices.ContainsFunc(r.Cluster.BudgetsOf(pod), func(key apiserver.Key) bool {
		since, exhausted := r.exhausted[key]
		return exhausted && since < known
	})
}

func (r *referee) noteLife(claim *api.NodeClaim, gone bool) {
	l := r.lives[claim.Name]
	if l == nil {
		l = &life{pool: claim.Labels[poolLabel]}
		r.lives[claim.Name] = l
	}
	since := func(at *time.Duration, holds bool) {
		if !holds {
			*at = 0
		} else if *at == 0 {
			*at = r.now()
		}
	}
	l.providerID = claim.Status.ProviderID
	node := r.nodeOf(l.providerID)
	since(&l.initialized, initialized(claim))
	since(&l.deleted, gone || claim.DeletionTimestamp != nil)
	since(&l.gone, gone)
	since(&l.down, node != nil && (claim.DeletionTimestamp != nil || !apiserver.NodeReady(node)))
	since(&l.protected, node != nil && node.Annotations[doNotDisrupt] == "true")
}

// forced reports whether a claim has to go whatever protects it, or never served.
func (r *referee) forced(claim *api.NodeClaim) bool {
	node, m := r.nodeOf(claim.Status.ProviderID), r.machines[claim.Status.ProviderID]
	lifetime, err := claim.Spec.ExpireAfter.Parse()
	expired := err == nil && !claim.CreationTimestamp.Add(lifetime).After(r.karpTime)
	return expired || m == nil || m.doomed || node == nil || node.DeletionTimestamp != nil || !initialized(claim)
}

func (r *referee) judgeRemoval(claim *api.NodeClaim) {
	l := r.lives[claim.Name]
	if r.forced(claim) || l.scaledDown {
		return
	}
	if l.decided == nil {
		r.fail("removal: healthy claim %s is deleted, and no budget was asked", claim.Name)
		return
	}
	r.seen[string(l.decided.reason)]++
	known := l.decided.at - r.staleness
	if l.protected != 0 && l.protected < known {
		r.fail("do-not-disrupt: the node of claim %s is removed", claim.Name)
	}
	// terminationGracePeriod lets drift begin in spite of the pods.
	if l.decided.reason != api.ReasonDrifted || claim.Spec.TerminationGracePeriod == "" {
		for _, pod := range r.workOn(l.providerID) {
			if pod.Annotations[doNotDisrupt] == "true" {
				r.fail("do-not-disrupt: claim %s is removed as %s under pod %s", claim.Name, l.decided.reason, pod.Name)
			}
			if r.budgetedSince(pod, known) {
				r.fail("PDB: claim %s is removed as %s under pod %s", claim.Name, l.decided.reason, pod.Name)
			}
		}
	}
	nodes, down := r.tally(l)
	// A node on which a halted roll's pods failed may pass the drains that those pods hold up.
	if claim.Labels["version"] == sick {
		down = 1
	}
	if allowed := allowance(r.Cluster.Pools.Named(l.pool), l.decided, nodes); down > allowed {
		r.fail("budget: with claim %s (%s), %d of the %d nodes of %s are down, and %d may be", claim.Name, l.decided.reason, down, nodes, l.pool, allowed)
	}
}

// tally counts a pool's nodes when one's removal was decided, and those that were down then and still
// are. What karp had itself decided always counts, and anything else once its watches must have shown it.
func (r *referee) tally(removed *life) (nodes, down int) {
	at := removed.decided.at
	known := at - r.staleness
	for _, l := range r.lives {
		if l.pool != removed.pool || l.initialized == 0 || l.initialized > at || l.gone != 0 && l.gone < known {
			continue
		}
		nodes++
		chosen := l.decided != nil && l.decided.at <= at
		if l == removed || l.down != 0 && l.gone == 0 && r.running(r.machines[l.providerID]) && (chosen || max(l.down, l.initialized) < known) {
			down++
		}
	}
	return nodes, down
}

func allowance(pool *api.NodePool, decided *removal, nodes int) int {
	allowed := nodes
	for _, budget := range pool.Spec.Disruption.Budgets {
		closed := budget.Schedule != "" && decided.karpTime.Sub(decided.karpTime.Truncate(windowEvery)) >= windowLasts
		if closed || len(budget.Reasons) > 0 && !slices.Contains(budget.Reasons, decided.reason) {
			continue
		}
		figure, percent := strings.CutSuffix(budget.Nodes, "%")
		size, _ := strconv.Atoi(figure) // The manifest reader has checked it.
		if percent {
			size = (nodes*size + 99) / 100
		}
		allowed = min(allowed, size)
	}
	return allowed
}
