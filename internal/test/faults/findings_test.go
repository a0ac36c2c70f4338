package faults

import (
	"slices"
	"testing"

	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
	pb "github.com/karp-sh/karp/proto"
)

// What random runs have found, cut down. Unlike a seed, these outlast a change to the generator.
func TestFindings(t *testing.T) {
	const base = `duration: 30m
catalog: [{name: s2, onDemandUSD: 0.1, allocatable: {cpu: "2", memory: 8Gi}}]
manifests:
  - {apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, spec: {role: node, amiSelectorTerms: [{alias: al2023@latest}],
      subnetSelectorTerms: [{tags: {a: b}}], securityGroupSelectorTerms: [{tags: {a: b}}]}}
  - {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: pool}, spec: {disruption: {consolidateAfter: 0s, budgets: [{nodes: "2"}]}, template: {spec: {
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}}}
`
	app := func(annotations string) string {
		return "  - " + object("apps/v1", "Deployment", "app", template("app", annotations, 1500, 64, "")) + "\n"
	}
	claim := func(name string) string {
		return "  - {apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: " + name + `, labels: {karpenter.sh/nodepool: pool}},
      spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}` + "\n"
	}
	lost := func(n int) []sim.Fault { return slices.Repeat([]sim.Fault{sim.LoseRequest}, n) }
	for name, c := range map[string]struct {
		scenario          string
		launches, running int
		// faults gives, by method, what becomes of its first calls.
		faults map[string][]sim.Fault
	}{
		"consolidation survives a pool's node that has no claim": {
			app("") + "  - {apiVersion: v1, kind: Node, metadata: {name: orphan, labels: {karpenter.sh/nodepool: pool}}, status: {allocatable: {cpu: 1, memory: 1Gi}}}\n", 1, 1, nil,
		},
		"an instance that no listing shows is terminated": {
			app("") + "world: {nodes: [{neverJoins: true}], cloud: {listingDelay: 1h}}\ntimeline: [{at: 2m, delete: deployment/app}]\n", 1, 0, nil,
		},
		"a pod that holds up a drain keeps no other node": {
			app(`karpenter.sh/do-not-disrupt: "true"`) + `timeline:
  - {at: 3m, deleteClaims: {}}
  - {at: 4m, scale: {object: deployment/app, replicas: 2}}
  - {at: 4m10s, scale: {object: deployment/app, replicas: 1}}
`, 2, 1, nil,
		},
		"a listed instance is taken however long karp was down": {
			app("") + "timeline: [{at: 0s, restart: {afterLaunch: true, downFor: 7m}}]\n", 1, 1,
			map[string][]sim.Fault{"Launch": {sim.NoFault, sim.Refuse}, "FindLaunch": {sim.Refuse}},
		},
		"the wait for an instance counts from the last repeat of its request": {
			app("") + "world: {cloud: {listingDelay: 3m}}\n", 1, 1,
			map[string][]sim.Fault{"Launch": slices.Concat(lost(9), []sim.Fault{sim.LoseReply}, lost(2))},
		},
		"only the claims that are over a limit are dropped": {
			claim("a") + claim("b") + claim("c") + "settings: {cluster-limits: nodes=2}\n", 2, 0, nil,
		},
		"a claim that arrives late does not pass the limit": {
			app("") + "settings: {cluster-limits: nodes=1}\ntimeline: [{at: 3s, restart: {}}]\n", 1, 1,
			map[string][]sim.Fault{"CreateClaim": {sim.ArriveLate}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			given, err := load(t.TempDir(), base+c.scenario)
			must(t, err)
			result, err := sim.Run(t.Context(), given, sim.Options{Hooks: sim.Hooks{
				Event: func(event *pb.Event) {
					if q := event.GetQuarantine(); q != nil {
						t.Error(q.Failure)
					}
				},
				Call: func(call apiserver.Call) (fault sim.Fault) {
					if left := c.faults[call.Method]; len(left) > 0 {
						fault, c.faults[call.Method] = left[0], left[1:]
					}
					return fault
				},
			}})
			must(t, err)
			if launches := len(result.Launches); launches != c.launches || launches-len(result.Terminations) != c.running {
				t.Errorf("%d launches and %d terminations, want %d launches with %d still running", launches, len(result.Terminations), c.launches, c.running)
			}
		})
	}
}
