package cases

import (
	"testing"
	"time"

	pb "github.com/karp-sh/karp/proto"
)

// oversized leaves two large nodes with one small pod each, half a minute apart. The pods keep apart.
func oversized(t *testing.T, world string) *run {
	t.Helper()
	small := app("small", 2, "1")
	small.podSpec = "terminationGracePeriodSeconds: 3600, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: small}}}]}}"
	pool := poolText{
		name: "general", capacityTypes: "on-demand", requirements: ofTypes("c6a.large, c6a.2xlarge"),
		spec: "disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%}]}",
	}
	head := "duration: 40m\ntimeline: [{at: 10m, every: 30s, times: 2, scale: {object: deployment/big, by: -1}}]\nworld: {" + world + "}"
	return play(t, eager(compose(t, head, pool.String(), small.String(), app("big", 2, "6").String())))
}

func TestConsolidationsThatBuyNodesTakeTurns(t *testing.T) {
	r := oversized(t, "")
	moves, commits := decided[*pb.Decision_StartMove](r), decided[*pb.Decision_CommitMove](r)
	equal(t, "the nodes left", r.left(), "[c6a.large c6a.large]")
	equal(t, "moves, and those committed", []int{len(moves), len(commits)}, "[2 2]")
	for i := 1; i < min(len(moves), len(commits)); i++ {
		within(t, "a move's start", moves[i].at, commits[i-1].at, commits[i-1].at+2*time.Minute)
	}
	last := moves[len(moves)-1].GetStartMove().Claims[0]
	mentions(t, "the last node's story", r.explained("claim", last, commits[0].at), "earlier disruption")
}

func TestASlowDrainEndsItsTurn(t *testing.T) {
	r := oversized(t, "pods: [{name: small, stopsIn: 20m}]")
	moves, commits := decided[*pb.Decision_StartMove](r), decided[*pb.Decision_CommitMove](r)
	equal(t, "moves, and those committed", []int{len(moves), len(commits)}, "[2 2]")
	for i := 1; i < min(len(moves), len(commits)); i++ {
		within(t, "a move's start", moves[i].at, commits[i-1].at+2*time.Minute, commits[i-1].at+3*time.Minute)
	}
}
