package binder

import "slices"

const maxScore = 100

// The weights of kube-scheduler's default profile. The two resource scores weigh 1 each.
const (
	taintWeight        = 3
	nodeAffinityWeight = 2
	spreadWeight       = 2
	podAffinityWeight  = 2
)

// best returns the node with the highest score, or any of those that tie.
func (a *attempt) best(nodes []*node) *node {
	a.scratch.totals, a.scratch.raw = grown(a.scratch.totals, len(nodes)), grown(a.scratch.raw, len(nodes))
	totals, raw := a.scratch.totals[:len(nodes)], a.scratch.raw[:len(nodes)]
	a.scoreNodesAlone(nodes, totals)
	if len(a.shape.softSpreads) > 0 {
		a.spreadScores(nodes, raw)
		for i, score := range raw {
			totals[i] += spreadWeight * score
		}
	}
	a.addAffinityScores(nodes, totals, raw)

	highest, ties := slices.Max(totals), nodes[:0]
	for i, total := range totals {
		if total == highest {
			ties = append(ties, nodes[i])
		}
	}
	return ties[a.random.IntN(len(ties))]
}

func (a *attempt) scoreNodesAlone(nodes []*node, totals []int64) {
	var mostDislikes, mostPreference int32
	for i, n := range nodes {
		v := a.placement.on(n)
		mostDislikes, mostPreference = max(mostDislikes, v.dislikes), max(mostPreference, v.preference)
		totals[i] = leastAllocated(a.shape, n) + balancedAllocation(a.shape, n)
	}
	if mostDislikes == 0 && mostPreference == 0 {
		return
	}
	for i, n := range nodes {
		v := a.placement.on(n)
		totals[i] += int64(taintWeight*(maxScore-maxScore*v.dislikes/max(mostDislikes, 1)) + nodeAffinityWeight*(maxScore*v.preference/max(mostPreference, 1)))
	}
}

func (a *attempt) addAffinityScores(nodes []*node, totals, raw []int64) {
	pulls := a.affinityPulls()
	if len(pulls) == 0 {
		return
	}
	clear(raw)
	for _, pull := range pulls {
		for i, n := range nodes {
			raw[i] += pull.at(n)
		}
	}
	if lowest, highest := slices.Min(raw), slices.Max(raw); highest > lowest {
		for i, score := range raw {
			totals[i] += podAffinityWeight * (maxScore * (score - lowest) / (highest - lowest))
		}
	}
}

// share is the part of a resource that is in use, at most 1. One division rounds alike on every processor.
func share(used, allocatable int64) float64 {
	if used >= allocatable {
		return 1
	}
	return float64(used) / float64(allocatable)
}

// leastAllocated favours the node with the most CPU and memory left.
func leastAllocated(s *shape, n *node) int64 {
	free := func(used, allocatable int64) int64 {
		if used >= allocatable {
			return 0
		}
		return int64(float64((allocatable-used)*maxScore) / float64(allocatable))
	}
	return (free(n.scored.cpu+s.scored.cpu, n.allocatable.cpu) + free(n.scored.memory+s.scored.memory, n.allocatable.memory)) / 2
}

// balancedAllocation favours the node whose CPU and memory would be used in equal shares.
func balancedAllocation(s *shape, n *node) int64 {
	if s.requests.cpu == 0 && s.requests.memory == 0 {
		return 0
	}
	gap := share(n.requested.cpu+s.requests.cpu, n.allocatable.cpu) - share(n.requested.memory+s.requests.memory, n.allocatable.memory)
	if gap < 0 {
		gap = -gap
	}
	return int64((2 - gap) * (maxScore / 2))
}
