package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/sim/apiserver"
)

const (
	// A cluster is at rest once karp has left it alone for quietTime, which outlasts most waits for a saving to pay.
	quietTime = 70 * time.Minute
	// It must begin to rest within settlingTime of the last fault or change in demand.
	settlingTime = 3 * time.Hour
)

// awaitRest runs on until the cluster is at rest.
func (r *referee) awaitRest() error {
	for r.foul == nil {
		until := max(r.lastAction, busyTime) + quietTime
		switch {
		case r.lastAction > busyTime+settlingTime:
			return fmt.Errorf("no rest: karp still acts at %v", r.lastAction)
		case until <= r.now():
			return nil
		}
		if r.RunUntil(until); r.now() < until {
			break // Finish says why.
		}
	}
	return errStopped
}

var errStopped = errors.New("the run has stopped")

// judgeRest holds that every pod that can run does, and that nothing has leaked.
func (r *referee) judgeRest(ctx context.Context) error {
	var waiting []*apiserver.Pod
	for _, pod := range r.Cluster.Pods.List() {
		if pod.Active() && pod.Spec.NodeName == "" && pod.PinnedNode() == "" && !r.heldByItsVolume(pod) {
			waiting = append(waiting, pod)
			if launch := r.launchFor(&pod.Pod); launch != "" {
				r.fail("pending: pod %s would fit on a new %s", pod.Name, launch)
			}
		} else if pod.Active() && pod.Spec.NodeName == "" && pod.Labels["app"] == lateDaemon {
			r.judgeWaitingDaemon(pod)
		}
	}
	machines, err := r.Cloud.Machines(ctx)
	for _, m := range machines {
		if r.claimOf(m.Instance.ProviderId) == nil {
			r.fail("leak: instance %s has no claim", m.Instance.ProviderId)
		}
	}
	for _, node := range r.Cluster.Nodes.List() {
		if !strings.HasPrefix(node.Name, foreignNode) && r.claimOf(node.Spec.ProviderID) == nil {
			r.fail("leak: node %s has no claim", node.Name)
		}
	}
	for _, claim := range r.Cluster.Claims.List() {
		r.judgeClaim(claim)
	}
	r.judgeReplicas()
	r.judgeBuffer(waiting)
	r.judgeSlots() // Last, since it adds a pod.
	return errors.Join(err, r.foul)
}

func (r *referee) judgeClaim(claim *api.NodeClaim) {
	id := claim.Status.ProviderID
	node, work := r.nodeOf(id), r.workOn(id)
	switch {
	case !r.running(r.machines[id]) || node == nil:
		r.fail("leak: claim %s has no running instance or no node", claim.Name)
	case claim.DeletionTimestamp != nil:
		if claim.Spec.TerminationGracePeriod != "" || !slices.ContainsFunc(work, func(pod *apiserver.Pod) bool { return r.shielded(pod) || r.tooManyForBudget(pod) }) {
			r.fail("leak: nothing holds up the removal of claim %s", claim.Name)
		}
	case !initialized(claim):
		r.fail("leak: claim %s is not initialized", claim.Name)
	case slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key != "dedicated" && (t.Key != surplusTaint || !r.canSpare(node))
	}):
		r.fail("leak: node %s keeps the taints %v", node.Name, node.Spec.Taints)
	}
}

// flickeringBudgetHoldsADrain reports whether a drain waits on a budget that allows an eviction for a moment now and then,
// as it does each time a crashing pod starts. karp takes that for progress, and keeps the node that it bought for the drain.
func (r *referee) flickeringBudgetHoldsADrain() bool {
	flickers := func(key apiserver.Key) bool {
		return r.now()-r.exhausted[key] < 10*time.Minute || r.Cluster.PodBudgets.Get(key).Status.DisruptionsAllowed > 0
	}
	return len(r.crashing) > 0 && slices.ContainsFunc(r.Cluster.Claims.List(), func(claim *api.NodeClaim) bool {
		return claim.DeletionTimestamp != nil && slices.ContainsFunc(r.workOn(claim.Status.ProviderID), func(pod *apiserver.Pod) bool {
			return slices.ContainsFunc(r.Cluster.BudgetsOf(pod), flickers)
		})
	})
}

// canSpare reports whether a node is drifted or lacks a daemon, or the CPUs of its pool's other nodes add up to what the pool's pods request.
func (r *referee) canSpare(node *corev1.Node) bool {
	var spareMillis int64
	for _, other := range r.Cluster.Nodes.List() {
		if other.Labels[poolLabel] != node.Labels[poolLabel] {
			continue
		}
		if other.Name != node.Name {
			spareMillis += other.Status.Allocatable.Cpu().MilliValue()
		}
		for _, pod := range r.workOn(other.Spec.ProviderID) {
			spareMillis -= pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
	}
	lacksDaemon := slices.ContainsFunc(r.Cluster.Pods.List(), func(pod *apiserver.Pod) bool { return pod.Spec.NodeName == "" && pod.PinnedNode() == node.Name })
	return spareMillis >= 0 || lacksDaemon || slices.ContainsFunc(r.claimOf(node.Spec.ProviderID).Status.Conditions, func(c metav1.Condition) bool { return c.Type == "Drifted" })
}

func (r *referee) shielded(pod *apiserver.Pod) bool {
	return pod.Annotations[doNotDisrupt] == "true" || slices.ContainsFunc(r.Cluster.BudgetsOf(pod), func(key apiserver.Key) bool {
		return r.Cluster.PodBudgets.Get(key).Status.DisruptionsAllowed == 0
	})
}

// budgetsAllow reports whether a pool's budgets, outside their window, let a node go.
func (r *referee) budgetsAllow(pool string, reason api.DisruptionReason) bool {
	nodes, down := 0, 0
	for _, l := range r.lives {
		if l.pool == pool && l.gone == 0 {
			if l.initialized != 0 {
				nodes++
			}
			if l.down != 0 {
				down++
			}
		}
	}
	outside := r.Clock.Now().Truncate(windowEvery).Add(windowLasts)
	return down < allowance(r.Cluster.Pools.Named(pool), &removal{reason: reason, karpTime: outside}, nodes)
}

// heldByItsVolume reports whether a pod's spread rule forbids the zone that its volume is in.
func (r *referee) heldByItsVolume(pod *apiserver.Pod) bool {
	if len(pod.Spec.TopologySpreadConstraints) == 0 || len(pod.ClaimNames()) == 0 {
		return false
	}
	claim := r.Cluster.VolumeClaims.Get(apiserver.Key{Namespace: pod.Namespace, Name: pod.ClaimNames()[0]})
	volume := r.Cluster.Volumes.Named(claim.Spec.VolumeName)
	if volume == nil {
		return false
	}
	// kube-scheduler compares only the zones that have a node.
	zone := volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
	siblings := map[string]int{zone: 0}
	for _, node := range r.Cluster.Nodes.List() {
		pods := slices.DeleteFunc(r.Cluster.PodsOn(node.Name), func(p *apiserver.Pod) bool { return !p.Active() || p.Labels["app"] != pod.Labels["app"] })
		siblings[node.Labels[corev1.LabelTopologyZone]] += len(pods)
	}
	return siblings[zone] > slices.Min(slices.Collect(maps.Values(siblings)))
}

func (r *referee) daemonMillis() (millis int64) {
	for _, set := range r.Cluster.DaemonSets.List() {
		millis += set.Spec.Template.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
	}
	return millis
}

// allows is true of the empty value.
func allows(spec *api.NodeSpec, key, value string) bool {
	return !slices.ContainsFunc(spec.Requirements, func(r api.Requirement) bool { return r.Key == key && value != "" && !slices.Contains(r.Values, value) })
}

// launchFor names a node that could be launched for a pod, were some nodes gone, or returns "". Outside reservations
// every pool has every zone, so no one spread rule, anti-affinity or volume of a generated pod rules out all new nodes.
func (r *referee) launchFor(pod *corev1.Pod, without ...*corev1.Node) string {
	tolerant := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "dedicated" })
	for _, pool := range r.Cluster.Pools.List() {
		spec := &pool.Spec.Template.Spec
		if len(spec.Taints) > 0 && !tolerant || pool.Spec.Replicas != nil ||
			!allows(spec, capacityTypeLabel, pod.Spec.NodeSelector[capacityTypeLabel]) || cmp.Or(pod.Spec.NodeSelector[poolLabel], pool.Name) != pool.Name {
			continue
		}
		var nodes, cpus int64
		for _, node := range without {
			if m := r.machines[node.Spec.ProviderID]; m.Pool == pool.Name {
				nodes, cpus = nodes+1, cpus+m.cpus
			}
		}
		for _, t := range machineTypes {
			// Every generated pod's memory fits on every type.
			if allows(spec, corev1.LabelInstanceTypeStable, t.name) && millisOf(pod)+r.daemonMillis() <= t.cpus*1000 && r.room(pool, 1-nodes, t.cpus-cpus) &&
				(!reservedOnly(pool) || r.slotFor(pod, t.name)) {
				return t.name + " of " + pool.Name
			}
		}
	}
	return ""
}
