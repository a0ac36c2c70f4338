package acceptance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestTheThreeChurnCausesAreToldApart(t *testing.T) {
	for _, c := range []struct {
		example, kind string
		finding, node []string
	}{
		{"t3a-churn", "churn-pods-failed", []string{"Job default/report", "t3a.large", "exit code 132"}, []string{"failed with exit code 132", "karp deleted the claim because it is empty"}},
		{"t3a-cordon", "churn-cordoned", []string{"node-health-agent", "t3a.large", "Job default/report"}, []string{"Who cordoned or removed it?", "cordoned by node-health-agent", "karp deleted"}},
		{"short-jobs", "churn-short-jobs", []string{"Job default/report-", "t3a.large"}, []string{"succeeded, which left the node empty", "karp deleted the claim because it is empty"}},
	} {
		t.Run(c.example, func(t *testing.T) {
			eachVariant(t, func(t *testing.T, v variant) {
				s := v.load(t, "incidents/"+c.example)
				loop := simulate(t, s, false)
				f := loop.diagnose(c.kind)[0]
				says(t, f.Summary, v.names(append([]string{}, c.finding...)...)...)
				if len(f.Claims) < len(loop.Launches)-1 || len(f.Claims) < 10 || f.Cost <= 0 || f.WaitSeconds <= 0 || !f.Ongoing {
					t.Errorf("for %d launches: %+v", len(loop.Launches), f)
				}
				says(t, loop.watched().diagnose(c.kind)[0].Summary, v.names(append([]string{}, c.finding...)...)...)
				says(t, loop.explain("node", loop.Launches[3].Node, ""), v.names(append([]string{
					"t3a.large", "Which pods caused", "Job default/report", "landed on this node", "Why this type", "The next type was", "ruled out: the pool restricts",
				}, c.node...)...)...)

				f = simulate(t, s, true).diagnose(c.kind)[0]
				if says(t, f.Cause, "The churn guard", "until"); f.Ongoing {
					t.Errorf("the guard ended it: %+v", f)
				}
			})
		})
	}
}

func TestADroppedKeyIsShownWithTheSpecInForce(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		r := simulate(t, v.load(t, "incidents/dropped-requirements"), true)
		says(t, r.diagnose("dropped-key")[0].Summary, v.names(`"spec.template.spec.taints:"`, "NodePool small-workers")...)
		spec := v.names("NodePool small-workers", "instance-family In [t3]", "taints: none", `"spec.template.spec.taints:"`, "NOT in force")
		says(t, r.explain("node", r.Launches[0].Node, ""), spec...)
		says(t, r.explain("pool", r.Launches[0].Pool, ""), spec...)
	})
}

func TestSpotToSpotIsToldInOrderWithTimes(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		r := simulate(t, v.load(t, "incidents/spot-to-spot"), true)
		node := r.Launches[0].Node
		says(t, r.explain("node", node, ""), v.names("What happened to it?",
			"\n09:12", "For 4", "SpotToSpotConsolidation, which is off",
			"\n10:00", "spot-to-spot consolidation on", "\n10:00", "needs 15 cheaper instance types",
			"\n11:10", "Something other than karp deleted the claim", "For 1h2", "the drain was held: PodDisruptionBudget default/api",
			"\n12:30", "went NotReady", "What held the drain", "For 1h2", "PodDisruptionBudget default/api")...)
		held := regexp.MustCompile(`For (\w+) the drain was held`).FindStringSubmatch(r.explain("node", node, ""))[1]
		says(t, r.diagnose("stuck-drain")[0].Summary, v.names(node, "held for "+held+":", "PodDisruptionBudget default/api")...)
		says(t, r.watched().diagnose("stuck-drain")[0].Summary, v.names(node, "PodDisruptionBudget default/api")...)

		early := r.explain("claim", r.Launches[0].Claim, "09:30")
		if says(t, early, "Why was it not consolidated?", "and still: replacing one spot node"); strings.Contains(early, "PodDisruptionBudget") {
			t.Errorf("it tells of what came later:\n%s", early)
		}
	})
}

func TestASpotReplacementSaysWhatItSaved(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		s := v.load(t, "incidents/spot-to-spot", "{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large, m5.xlarge, m5.2xlarge]}",
			"{key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}")
		s.Duration, s.Timeline = 90*time.Minute, s.Timeline[:2]
		r := simulate(t, s, true)
		r.diagnose()
		says(t, r.explain("node", r.Launches[0].Node, ""), "which is off", "karp began disruption", r.Launches[1].Claim, "Did the consolidation save anything?", " saved $")
		says(t, r.explain("node", r.Launches[1].Node, ""), "It replaces "+r.Launches[0].Claim, "had to leave "+r.Launches[0].Node)
		says(t, r.explain("decision", r.decisions("start-move", "underutilized")[0], ""), "karp decided: start removing", "delete claim", "save anything?", " saved $")
	})
}

func TestALargeBurstHasTheLimitAsItsReason(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		// A tenth of the example is still ten times what its limit allows.
		r := simulate(t, v.load(t, "incidents/large-burst", "replicas: 20000", "replicas: 2000", "replicas: 10000", "replicas: 1000", "replicas: 2932", "replicas: 293", "1500Gi", "150Gi"), true)
		f := r.diagnose("limit-reached")[0]
		says(t, f.Summary, v.names("NodePool burst", "memory 150Gi", fmt.Sprintf("%d pods", len(r.Pending)))...)
		says(t, r.explain("pod", r.Pending[0].Name, "+5m"), "is pending", "Why is it pending at 2026-01-05T09:05:00Z?", "limit on memory", "Raise spec.limits.memory")
		says(t, r.explain("decision", r.decisions("refuse", "limit on memory")[0], ""), "no node for", "Why?", "limit on memory")
	})
}

func TestKarpLaunchesOneNodeForOnePodAndNothingIsFound(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		r := simulate(t, v.load(t, "incidents/runaway-launch"), false)
		r.diagnose()
		says(t, r.explain("pod", r.Waits[0].Pod.Name, "+4m"), "Why is it pending", r.Launches[0].Claim, "example.com/cni-not-ready")
	})
}

// foreignClaims has another autoscaler make a claim for pool every ten seconds.
func foreignClaims(pool string, n int) string {
	steps := "shadow: true\ntimeline:\n"
	for i := range n {
		steps += fmt.Sprintf(`  - at: %[3]ds
    apply:
      - apiVersion: karpenter.sh/v1
        kind: NodeClaim
        metadata:
          name: other-%[2]d
          labels: {karpenter.sh/nodepool: %[1]s, node.kubernetes.io/instance-type: t3a.2xlarge, topology.kubernetes.io/zone: us-east-1a, karpenter.sh/capacity-type: on-demand}
        spec:
          nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %[1]s}
          requirements: []
          taints: [{key: example.com/pool, value: stable, effect: NoSchedule}]
        status: {providerID: "aws:///us-east-1a/i-0000000000000000%[2]d"}
`, pool, i, 10+10*i)
	}
	return steps
}

func TestAnotherAutoscalersTenNodesForOnePodAreFound(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		pool := strings.TrimPrefix(v.renamed.Replace("name: stable"), "name: ")
		shadowed := func(claims int) run {
			s := v.load(t, "incidents/runaway-launch", "timeline:\n  - at: 3m\n    restart: {}\n", foreignClaims(pool, claims))
			s.Duration = 5 * time.Minute
			return simulate(t, s, true)
		}
		r := shadowed(10)
		f := r.diagnose("runaway-launch")[0]
		if says(t, f.Summary, v.names("Another autoscaler launched 10 t3a.2xlarge nodes", "1 pending pod of ReplicaSet default/web")...); f.Cost <= 0 {
			t.Errorf("it cost nothing: %+v", f)
		}
		says(t, f.Cause, "limit of cpu 80")
		says(t, r.explain("claim", "other-4", ""), v.names("karp did not make this claim", "1 pod of ReplicaSet default/web")...)
		shadowed(1).diagnose()
	})
}
