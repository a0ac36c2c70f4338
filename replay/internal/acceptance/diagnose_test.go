package acceptance

import (
	"strings"
	"testing"
)

const eager = "disruption: {consolidateAfter: 30s},"

func TestHealthyClustersGiveNoFindings(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) { simulate(t, v.load(t, "quickstart"), true).diagnose() })
	const jobs = `
  - {apiVersion: batch/v1, kind: Job, metadata: {name: work}, spec: {parallelism: 30, completions: 90, template: {spec: {restartPolicy: Never,
      containers: [{name: main, image: app, resources: {requests: {cpu: "3"}}}]}}}}`
	const types = "m5.large, m5.xlarge, m5.2xlarge, c5.xlarge"
	for name, c := range map[string]struct{ text, workload string }{
		"a burst":                    {"timeline: [{at: 5m, scale: {object: deployment/web, replicas: 400}}, {at: 9m, scale: {object: deployment/web, replicas: 1}}]", deployment("web", 1, "500m")},
		"a burst that is called off": {"timeline: [{at: 5m, scale: {object: deployment/web, replicas: 100}}, {at: 5m20s, scale: {object: deployment/web, replicas: 1}}]", deployment("web", 1, "1")},
		"a burst of short jobs":      {"world: {pods: [{name: work, runFor: 30s}]}", jobs},
		"rolling updates":            {"timeline: [{at: 5m, every: 8m, rollout: deployment/web}]", deployment("web", 30, "900m")},
		"consolidation":              {"timeline: [{at: 5m, every: 4m, times: 9, scale: {object: deployment/web, by: -10}}]", deployment("web", 95, "700m")},
		"a new image":                {"timeline: [{at: 5m, newImage: true}]", deployment("web", 30, "900m")},
		"a restart":                  {"timeline: [{at: 20s, restart: {}}, {at: 10m, restart: {downFor: 20m}}]", deployment("web", 30, "900m")},
	} {
		t.Run(name, func(t *testing.T) {
			r := simulate(t, parse(t, "duration: 1h\n"+c.text, pool(eager, types), c.workload), true)
			r.watched().diagnose()
			if r.diagnose(); len(r.Launches) < 2 {
				t.Errorf("only %d launches", len(r.Launches))
			}
		})
	}
}

func TestEachFaultGivesItsOwnFinding(t *testing.T) {
	one, small := deployment("web", 1, "1"), pool(eager, "m5.large")
	for name, c := range map[string]struct {
		text      string
		manifests []string
		kind      string
		says      []string
	}{
		"a pod too large": {"", []string{small, deployment("web", 2, "64")}, "long-pending", []string{"2 pods of ReplicaSet default/web", "needs cpu 64", "Request less cpu"}},
		"a limit": {
			"", []string{pool("limits: {cpu: 4},", "m5.large"), deployment("web", 5, "1500m")},
			"limit-reached", []string{"NodePool main", "cpu 4", "3 pods", "spec.limits.cpu"},
		},
		"nodes that never join": {"world: {nodes: [{neverJoins: true}]}", []string{small, one}, "never-joined", []string{"m5.large", "never joined", "default/web", "pods waited 5"}},
		"a start-up that never ends": {
			"world: {nodes: [{keepStartupTaints: true}]}", []string{strings.Replace(small, "nodeClassRef", "startupTaints: [{key: cni, effect: NoSchedule}], nodeClassRef", 1), one},
			"never-joined", []string{"never became ready", "cni:NoSchedule", "lift the taint"},
		},
		"no capacity": {
			"world: {cloud: {shortages: [{instanceType: m5.large, until: 20m}]}}", []string{small, one},
			"capacity-errors", []string{"m5.large", "InsufficientInstanceCapacity", "1 pod of ReplicaSet default/web", "Allow more"},
		},
		"a taint that the pool does not declare": {
			"world: {nodes: [{taint: {key: surprise}}]}", []string{small, one}, "churn-unused", []string{"default/web", "m5.large", "surprise:NoSchedule", "Declare"},
		},
		"disk pressure that a node's own kubelet reports": {
			"world: {nodes: [{taint: {key: node.kubernetes.io/disk-pressure, effect: NoExecute, after: 1m, by: kube-controller-manager}}]}", []string{small, one},
			"churn-cordoned", []string{"kube-controller-manager", "m5.large"},
		},
		"images that keep changing": {"timeline: [{at: 2m, every: 6m, newImage: true}]", []string{small, one}, "churn-drift", []string{"m5.large", "drifted"}},
		"nodes that someone deletes": {
			"timeline: [{at: 3m, every: 5m, deleteNodes: {pool: main}}]", []string{small, one}, "churn-deleted", []string{"other than karp", "m5.large", "audit log"},
		},
		"interruptions": {
			"timeline: [{at: 3m, every: 7m, interrupt: {pool: main}}]", []string{strings.Replace(small, "on-demand", "spot", 1), one},
			"churn-interrupted", []string{"The cloud took back", "m5.large"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := simulate(t, parse(t, "duration: 1h\n"+c.text, c.manifests...), false)
			// A shadow reads no interruption queue, and cannot tell who deletes a claim.
			if c.kind != "churn-interrupted" && c.kind != "churn-deleted" {
				r.watched().diagnose(c.kind)
			}
			f := r.diagnose(c.kind)[0]
			says(t, wordsOf(f), c.says...)
		})
	}
}

func TestAConsolidationIsJudgedByItsOwnPods(t *testing.T) {
	// Two small nodes cost more than one large, and the second pod is back soon after the move.
	r := simulate(t, parse(t, `duration: 20m
settings: {eviction-price: 0}
timeline:
  - {at: 0s, price: {instanceType: m5.large, usd: 0.11}}
  - {at: 5m, scale: {object: deployment/web, replicas: 1}}
  - {at: 7m30s, scale: {object: deployment/web, replicas: 2}}`, pool(eager, "m5.large, m5.xlarge"), deployment("web", 2, "1500m")), true)
	r.diagnose()
	says(t, r.explain("node", r.Launches[0].Node, ""), "Did the consolidation save anything?", "saved $0.082/h")
	r.watched().diagnose()
}

func TestAnotherAutoscalersConsolidationThatDidNotPay(t *testing.T) {
	f := firstRelease(t, "steady").watched().diagnose("unpaid-consolidation")[0]
	says(t, wordsOf(f), "saved nothing", "evictions", "WhenEmpty")
}

func TestAConsolidationThatDidNotPay(t *testing.T) {
	// A budget forbids the move while its replacement boots.
	const types = "m5.large, m5.xlarge"
	forbidding := pool(`disruption: {consolidateAfter: 30s, budgets: [{nodes: "0", reasons: [Underutilized]}]},`, types)
	r := simulate(t, parse(t, `duration: 20m
settings: {eviction-price: 0}
timeline:
  - {at: 5m, scale: {object: deployment/web, replicas: 1}}
  - at: 6m
    apply:`+strings.ReplaceAll(forbidding, "\n", "\n    "), pool(eager, types), deployment("web", 2, "1500m")), true)
	f := r.diagnose("unpaid-consolidation")[0]
	says(t, f.Summary+f.Loss, "1 of", "launched nodes and saved nothing", "$0.096/h were left behind")
}

func TestTheWorstComesFirst(t *testing.T) {
	simulate(t, parse(t, "duration: 30m", pool("limits: {cpu: 2},", "m5.large"), deployment("huge", 1, "64"), deployment("web", 20, "1")), true).
		diagnose("limit-reached", "long-pending")
	simulate(t, parse(t, "duration: 30m", pool("limits: {cpu: 2},", "m5.large"), deployment("huge", 20, "64"), deployment("web", 2, "1")), true).
		diagnose("long-pending", "limit-reached")
}
