package faults

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
)

// harm is what the referee keeps to judge that karp makes no bad day worse.
type harm struct {
	// changed holds when each app's pods last came, went, bound or changed readiness, and edited when each pool's spec did.
	changed, edited map[string]time.Duration
	started         map[uint64]*pb.StartMove
	// rolled holds the pools from whose drifted nodes a ready pod of sickApp is being moved, and canary the next such pod to bind.
	rolled []string
	canary map[string]apiserver.Key
	// crashing holds since when a pod has been crashing for good.
	crashing map[apiserver.Key]time.Duration
	measured map[string]time.Duration
}

func newHarm() harm {
	return harm{
		changed: map[string]time.Duration{}, edited: map[string]time.Duration{}, started: map[uint64]*pb.StartMove{},
		canary: map[string]apiserver.Key{}, crashing: map[apiserver.Key]time.Duration{}, measured: map[string]time.Duration{},
	}
}

func restarts(pod *apiserver.Pod) int32 {
	if len(pod.Status.ContainerStatuses) == 0 {
		return 0
	}
	return pod.Status.ContainerStatuses[0].RestartCount
}

func (r *referee) podChanged(before, after *apiserver.Pod) {
	pod := cmp.Or(after, before)
	bound := before != nil && after != nil && before.Spec.NodeName != after.Spec.NodeName
	if bound || before.Active() != after.Active() || before.Ready() != after.Ready() {
		r.changed[pod.Labels["app"]] = r.now()
	}
	if bound && pod.Labels["app"] == sickApp {
		if pool := r.Cluster.Nodes.Named(pod.Spec.NodeName).Labels[poolLabel]; len(r.rolled) == 1 && r.rolled[0] == pool {
			r.canary[pool] = apiserver.KeyOf(pod)
		}
		r.rolled = nil
	}
	if key := apiserver.KeyOf(pod); !after.Active() {
		delete(r.crashing, key)
	} else if restarts(pod) >= 2 && !pod.Ready() && r.crashing[key] == 0 {
		r.crashing[key] = r.now()
	}
}

func (r *referee) poolChanged(before, after *api.NodePool) {
	if before != nil && after != nil && before.Generation != after.Generation {
		r.edited[after.Name], r.rolled = r.now(), nil
		delete(r.canary, after.Name)
	}
}

func (r *referee) judgeHarm(event *pb.Event) {
	if event.GetNodeClass() != nil {
		// A new image begins each roll afresh.
		r.rolled = nil
		clear(r.canary)
	}
	switch d := event.GetDecision(); kind := d.GetKind().(type) {
	case *pb.Decision_Evict:
		r.judgeEvictions(kind.Evict)
	case *pb.Decision_StartMove:
		r.started[event.Seq] = kind.StartMove
		r.judgeRoll(kind.StartMove)
	case *pb.Decision_CommitMove:
		r.noteRolled(r.started[kind.CommitMove.Move])
	case *pb.Decision_CreateClaim:
		r.judgeWeight(r.started[kind.CreateClaim.Move], kind.CreateClaim.Claim.Pool)
		r.judgeMeasures(kind.CreateClaim.Claim.Pool)
	case *pb.Decision_TakeMeasure:
		r.seen["guard measure"]++
		if kind.TakeMeasure.Kind != pb.Measure_KIND_HOLD_EMPTY {
			r.measured[kind.TakeMeasure.Pool] = r.now()
		}
	case *pb.Decision_Wait:
		if slices.ContainsFunc(d.Reasons, func(reason *pb.Reason) bool { return reason.Code == pb.Reason_CODE_LAST_REPLICA }) {
			r.seen["last replica"]++
		}
	case *pb.Decision_JudgeRoll:
		if kind.JudgeRoll.Halt != nil {
			r.seen["halted roll"]++
		}
	}
}

// judgeEvictions goes by the cluster as it is when karp decides, if karp can have known that.
func (r *referee) judgeEvictions(evict *pb.Evict) {
	claim := r.Cluster.Claims.Named(evict.Claim)
	if claim == nil || evict.ForceGraceMs != nil || r.machines[claim.Status.ProviderID].doomed {
		return
	}
	taken := map[string]int{}
	for _, ref := range evict.Pods {
		pod := r.Cluster.Pods.Get(apiserver.Key{Namespace: ref.Namespace, Name: ref.Name})
		if !pod.Ready() || string(pod.UID) != ref.Uid || pod.PinnedNode() != "" || pod.Labels["app"] == "" {
			continue
		}
		app := pod.Labels["app"]
		if taken[app]++; r.changed[app] >= r.now()-r.staleness {
			continue
		}
		ready, starting := r.headcount(app)
		if patient := r.karpTime.Before(claim.DeletionTimestamp.Add(10 * time.Minute)); patient && taken[app] == ready && ready+starting > 1 {
			r.fail("last replica: pod %s is evicted, and waiting would spare it", pod.Name)
		}
		if r.calm && r.tooManyForBudget(pod) && r.launchFor(&pod.Pod) == "" && !r.hasRoomFor(pod) {
			r.fail("nowhere to go: pod %s is evicted, and its budget will hold the drain for ever", pod.Name)
		}
	}
}

func (r *referee) headcount(app string) (ready, starting int) {
	for pod := range r.Cluster.Pods.Unordered() {
		if pod.Labels["app"] == app && pod.Ready() {
			ready++
		} else if pod.Labels["app"] == app && pod.Active() && pod.Spec.NodeName != "" {
			starting++
		}
	}
	return ready, starting
}

// tooManyForBudget reports whether a budget would not let all of an app's ready pods on a node go at once.
func (r *referee) tooManyForBudget(pod *apiserver.Pod) bool {
	here := slices.DeleteFunc(r.Cluster.PodsOn(pod.Spec.NodeName), func(p *apiserver.Pod) bool { return !p.Ready() || p.Labels["app"] != pod.Labels["app"] })
	return slices.ContainsFunc(r.Cluster.BudgetsOf(pod), func(key apiserver.Key) bool {
		return int(r.Cluster.PodBudgets.Get(key).Status.DisruptionsAllowed) < len(here)
	})
}

// hasRoomFor goes by CPU alone, and takes any node that is starting to have room.
func (r *referee) hasRoomFor(pod *apiserver.Pod) bool {
	if slices.ContainsFunc(r.Cluster.Claims.List(), func(claim *api.NodeClaim) bool { return !initialized(claim) }) {
		return true
	}
	return slices.ContainsFunc(r.Cluster.Nodes.List(), func(node *corev1.Node) bool {
		return !tainted(node) && !node.Spec.Unschedulable && r.freeMillis(node) >= millisOf(&pod.Pod)
	})
}

// judgeDetach holds that a pod is taken from its ReplicaSet only where it cannot be left behind.
func (r *referee) judgeDetach(pod *apiserver.Pod) {
	if !pod.Active() {
		return
	}
	r.seen["detached pod"]++
	if node := r.Cluster.Nodes.Named(pod.Spec.NodeName); node != nil && r.claimOf(node.Spec.ProviderID) != nil && r.claimOf(node.Spec.ProviderID).DeletionTimestamp == nil {
		r.fail("detach: pod %s is taken from its ReplicaSet on a node that may stay", pod.Name)
	}
}

// drifted returns those of a move's claims that are marked as drifted, and have pods.
func (r *referee) drifted(move *pb.StartMove) (claims []*api.NodeClaim) {
	for _, name := range move.GetClaims() {
		if claim := r.Cluster.Claims.Named(name); claim != nil && meta.IsStatusConditionTrue(claim.Status.Conditions, "Drifted") && len(r.workOn(claim.Status.ProviderID)) > 0 {
			claims = append(claims, claim)
		}
	}
	return claims
}

func (r *referee) noteRolled(move *pb.StartMove) {
	for _, claim := range r.drifted(move) {
		if slices.ContainsFunc(r.workOn(claim.Status.ProviderID), func(pod *apiserver.Pod) bool {
			return pod.Labels["app"] == sickApp && pod.Ready() && restarts(pod) == 0
		}) {
			r.rolled = append(r.rolled, claim.Labels[poolLabel])
		}
	}
}

// judgeRoll holds that no drifted node's pods are moved while the successor of a healthy one keeps crashing on a new node.
func (r *referee) judgeRoll(move *pb.StartMove) {
	for _, claim := range r.drifted(move) {
		key := r.canary[claim.Labels[poolLabel]]
		if since := r.crashing[key]; r.calm && since != 0 && since < r.now()-r.staleness && len(r.drifted(&pb.StartMove{Claims: []string{r.claimUnder(key)}})) == 0 {
			r.fail("roll: claim %s is replaced while moved pod %s keeps crashing", claim.Name, key.Name)
		}
	}
}

func (r *referee) claimUnder(pod apiserver.Key) string {
	return r.claimOf(r.Cluster.Nodes.Named(r.Cluster.Pods.Get(pod).Spec.NodeName).Spec.ProviderID).Name
}

// judgeWeight holds that a consolidation buys nothing in a lighter pool. No generated pod prefers one.
func (r *referee) judgeWeight(move *pb.StartMove, pool string) {
	if move.GetReason() != pb.RemovalReason_REMOVAL_REASON_UNDERUTILIZED || r.lives[move.Claims[0]] == nil {
		return
	}
	from := r.Cluster.Pools.Named(r.lives[move.Claims[0]].pool)
	// With the late daemon, the pool's own types may have become too small.
	if ptr.Deref(r.Cluster.Pools.Named(pool).Spec.Weight, 0) < ptr.Deref(from.Spec.Weight, 0) && r.Cluster.DaemonSets.Len() == 1 {
		r.fail("weight: the pods of claim %s are moved to the lighter %s", move.Claims[0], pool)
	}
}

// judgeMeasures holds that a pool's edit ends the bars and back-offs from before it.
func (r *referee) judgeMeasures(name string) {
	taken, edited := r.measured[name], r.edited[name]
	condition := meta.FindStatusCondition(r.Cluster.Pools.Named(name).Status.Conditions, "ChurnGuardActive")
	if r.calm && taken != 0 && taken < edited && r.now() > edited+5*time.Second && (strings.Contains(condition.Message, " bars ") || strings.Contains(condition.Message, " pauses ")) {
		r.fail("guard: %s was edited, and %s", name, condition.Message)
	}
}

// judgeWaitingDaemon holds that a node from before a DaemonSet makes room for it, if nothing stands in the way.
func (r *referee) judgeWaitingDaemon(daemon *apiserver.Pod) {
	node := r.Cluster.Nodes.Named(daemon.PinnedNode())
	claim := r.claimOf(node.Spec.ProviderID)
	if claim == nil || claim.DeletionTimestamp != nil || r.lives[claim.Name].protected != 0 || !claim.CreationTimestamp.Before(&r.Cluster.DaemonSets.Get(apiserver.Key{Namespace: "default", Name: lateDaemon}).CreationTimestamp) {
		return
	}
	limited := slices.ContainsFunc(r.Cluster.Pools.List(), func(pool *api.NodePool) bool { return len(pool.Spec.Limits) > 0 })
	held := slices.ContainsFunc(r.workOn(node.Spec.ProviderID), func(pod *apiserver.Pod) bool {
		return r.shielded(pod) || r.launchFor(&pod.Pod) == "" || len(pod.Spec.TopologySpreadConstraints) > 0
	})
	if !limited && !held && r.budgetsAllow(claim.Labels[poolLabel], api.ReasonDrifted) {
		r.fail("daemon: pod %s waits for room on %s", daemon.Name, node.Name)
	}
}
