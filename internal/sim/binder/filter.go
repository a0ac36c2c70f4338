package binder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karp-sh/karp/internal/sim/apiserver"
)

// A refusal is the first filter that a node fails.
type refusal int

const (
	fits refusal = iota
	// These depend on the node alone.
	cordoned
	tainted
	notSelected
	portTaken
	tooManyPods
	lacksCPU
	lacksMemory
	lacksStorage
	lacksExtended
	// These depend on other objects too.
	tooManyVolumes
	volumeElsewhere
	skewed
	noAffinity
	antiAffinity
	othersAntiAffinity
	refusals
)

// refusalText is in kube-scheduler's words, since karp logs them.
var refusalText = [refusals]string{
	cordoned:           "node(s) were unschedulable",
	tainted:            "node(s) had untolerated taint(s)",
	notSelected:        "node(s) didn't match Pod's node affinity/selector",
	portTaken:          "node(s) didn't have free ports for the requested pod ports",
	tooManyPods:        "Too many pods",
	lacksCPU:           "Insufficient cpu",
	lacksMemory:        "Insufficient memory",
	lacksStorage:       "Insufficient ephemeral-storage",
	lacksExtended:      "Insufficient extended resources",
	tooManyVolumes:     "node(s) exceed max volume count",
	volumeElsewhere:    "node(s) didn't match PersistentVolume's node affinity",
	skewed:             "node(s) didn't match pod topology spread constraints",
	noAffinity:         "node(s) didn't match pod affinity rules",
	antiAffinity:       "node(s) didn't match pod anti-affinity rules",
	othersAntiAffinity: "node(s) didn't satisfy existing pods anti-affinity rules",
}

// An attempt is one search for a node for one pod.
type attempt struct {
	*Binder
	cohort    *cohort
	shape     *shape
	placement *placement

	obstacle   string
	mounts     []mount
	limits     []spreadLimit
	affinities affinityCounts
	refused    [refusals]int
}

func (b *Binder) newAttempt(pod *apiserver.Pod, c *cohort) *attempt {
	b.scratch.inUse = 0
	a := &attempt{Binder: b, cohort: c, shape: c.shape, placement: b.placementOf(c.shape)}
	a.obstacle = a.readMounts(pod)
	a.countSpreads()
	a.countAffinities()
	return a
}

// choose returns the best of the nodes that it looks at, or nil.
func (a *attempt) choose() *node {
	if a.obstacle != "" {
		return nil
	}
	nodes, feasible := a.candidates(a.cohort), a.scratch.feasible[:0]
	enough, seen := nodesToFind(len(nodes)), 0
	for next := a.clockHand % max(len(nodes), 1); seen < len(nodes) && len(feasible) < enough; seen++ {
		n := nodes[next]
		if why := a.filter(n); why == fits {
			feasible = append(feasible, n)
		} else {
			a.refused[why]++
		}
		if next++; next == len(nodes) {
			next = 0
		}
	}
	a.scratch.feasible = feasible
	a.clockHand = (a.clockHand + seen) % max(len(a.nodes), 1)
	switch len(feasible) {
	case 0:
		return nil
	case 1:
		return feasible[0]
	default:
		return a.best(feasible)
	}
}

// nodesToFind is the default percentageOfNodesToScore: half of a small cluster, down to 5%, and at least 100 nodes.
func nodesToFind(nodes int) int {
	return max(nodes*max(50-nodes/125, 5)/100, 100)
}

func (a *attempt) filter(n *node) refusal {
	if why := filterAlone(a.shape, a.placement, n); why != fits {
		return why
	}
	if why := a.filterVolumes(n); why != fits {
		return why
	}
	for _, limit := range a.limits {
		if !limit.counts.covers(n) || limit.counts.at(n) > limit.most {
			return skewed
		}
	}
	return a.affinities.filter(n)
}

func filterAlone(s *shape, p *placement, n *node) refusal {
	v, want, used, room := p.on(n), &s.requests, &n.requested, &n.allocatable
	switch {
	case v.cordoned:
		return cordoned
	case v.repelled:
		return tainted
	case !v.selected:
		return notSelected
	case len(s.ports) > 0 && portsClash(s, n):
		return portTaken
	case used.pods >= room.pods:
		return tooManyPods
	case want.cpu > 0 && want.cpu > room.cpu-used.cpu:
		return lacksCPU
	case want.memory > 0 && want.memory > room.memory-used.memory:
		return lacksMemory
	case want.storage > 0 && want.storage > room.storage-used.storage:
		return lacksStorage
	case want.extended == nil:
		return fits
	}
	for name, amount := range want.extended {
		if amount > 0 && amount > room.extended[name]-used.extended[name] {
			return lacksExtended
		}
	}
	return fits
}

func portsClash(s *shape, n *node) bool {
	for taken := range n.ports {
		if slices.ContainsFunc(s.ports, taken.clashes) {
			return true
		}
	}
	return false
}

func (a *attempt) noRoom() bool {
	return a.obstacle == "" && slices.Max(a.refused[tooManyVolumes:]) == 0
}

func (a *attempt) message() string {
	if len(a.nodes) == 0 {
		return "no nodes available to schedule pods"
	}
	var reasons []string
	for why, count := range a.refused {
		if count > 0 {
			reasons = append(reasons, fmt.Sprint(count, " ", refusalText[why]))
		}
	}
	if a.obstacle != "" {
		reasons = append(reasons, a.obstacle)
	}
	slices.Sort(reasons)
	return fmt.Sprintf("0/%d nodes are available: %s.", len(a.nodes), strings.Join(reasons, ", "))
}
