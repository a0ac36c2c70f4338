package acceptance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/karp-sh/karp/replay"
)

func recording(t *testing.T, path string) run {
	return run{t: t, source: replay.Source{Paths: []string{path}}}
}

func TestAWorkloadsStoryLeadsWithWhatAilsItNow(t *testing.T) {
	r := simulate(t, parse(t, `duration: 1h
timeline:
  - {at: 10m, interrupt: {}}
  - {at: 30m, scale: {object: deployment/web, replicas: 5}}
  - {at: 40m, scale: {object: deployment/web, replicas: 0}}`, pool(`limits: {cpu: "4"},`, "m5.large"), deployment("web", 1, "1500m"), deployment("webhook", 1, "10m")), true)
	const interrupted = "evicted by karp from a node that the cloud was taking back"
	says(t, r.explain("deployment", "web", "+10m30s"), "Deployment default/web has had no ready pod for 28", interrupted, "1 pod is pending.", "Room for 1 pod like it")
	says(t, r.explain("deploy", "default/web", "+39m"), "has 2 of 5 pods ready. 3 pods are pending because the pool's limit on cpu", "(NodePool main)",
		"it had no ready pod once", "1 pod was "+interrupted, "6 pods waited for a node, for up to 8m59s",
		"Why are its pods pending", "3 pods of Deployment default/web", "Raise spec.limits.cpu",
		"When did it have no ready pod?", "09:10 #", r.Evictions[0].Node+", decision "+r.decisions("delete-claim", "")[0],
		"Why did its pods wait?", "3 pods waited 8m59s on average, because the pool's limit", "3 pods waited", "for a new node to start")
	says(t, r.explain("deployment", "web", ""), "has no running pod.", "no ready pod once", "5 pods deleted by the owner", "went away without a node")
	says(t, r.explain("namespace", "default", ""), "has 1 of 1 pod ready", "no ready pod 2 times", fmt.Sprint(len(r.Evictions), " pods were ", interrupted),
		fmt.Sprint(len(r.Waits)+3, " pods waited"), "hurt most", "Deployment default/web")

	for _, c := range [][3]string{
		{"deployment", "webhok", `did you mean "webhook"?`}, {"statefulset", "web", "it has Deployment default/web"},
		{"deployment", "shop/web", "it has Deployment default/web"}, {"namespace", "shop", "it has default"},
	} {
		if _, err := replay.Explain(t.Context(), r.source, c[0], c[1], ""); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%v: %v", c, err)
		}
	}

	redacted := filepath.Join(t.TempDir(), "public.karp")
	must(replay.Redact(t.Context(), r.source, redacted))(t)
	says(t, recording(t, redacted).explain("namespace", "default", ""), "no ready pod 2 times", "Deployment default/")
}

func TestJobsAndStatefulSetsHaveStoriesToo(t *testing.T) {
	const template = `template: {metadata: {labels: {app: %s}}, spec: {%s containers: [{name: main, image: app, resources: {requests: {cpu: 500m}}}]}}`
	r := simulate(t, parse(t, "duration: 35m\nworld: {pods: [{name: report, runFor: 1m}, {name: db, stopsIn: 25s}]}\ntimeline: [{at: 15m, deleteClaims: {}}]",
		pool("", "m5.large"), fmt.Sprintf(`
  - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {serviceName: db, selector: {matchLabels: {app: db}}, `+template+`}}
  - {apiVersion: batch/v1, kind: CronJob, metadata: {name: report}, spec: {schedule: "*/10 * * * *", jobTemplate: {spec: {`+template+`}}}}`,
			"db", "", "report", "restartPolicy: Never,")), true)
	says(t, r.explain("statefulset", "db", ""), "has 1 of 1 pod ready", "no ready pod once, for 56", "its last, db-0, was evicted by karp, after something else deleted",
		"2 pods waited", "for a new node to start")
	cron := r.explain("cronjob", "report", "")
	if says(t, cron, "has no running pod", "no pod was evicted", "3 pods finished"); strings.Contains(cron, "no ready pod") {
		t.Errorf("a Job that finishes has no outage:\n%s", cron)
	}
	says(t, r.explain("job", "report-29460070", ""), "Job default/report-29460070", "1 pod finished")
}

func TestTheStoryOfThousandsOfPodsIsShort(t *testing.T) {
	r := simulate(t, parse(t, "duration: 12m\ntimeline: [{at: 5m, interrupt: {}}]", pool("", "m5.2xlarge"), deployment("web", 2000, "100m")), true)
	story := r.explain("deployment", "web", "")
	if says(t, story, "has 2000 of 2000 pods ready", "2000 pods were evicted", "4000 pods waited"); strings.Count(story, "\n") > 30 {
		t.Errorf("the story is long:\n%s", story)
	}
}

func TestAShadowLogSaysWhomKarpenterEvicted(t *testing.T) {
	r := recording(t, "../../testdata/beside-karpenter.karp")
	says(t, r.explain("namespace", "default", ""), "83 pods were evicted by Karpenter to consolidate", "48 daemon pods evicted")
	says(t, r.explain("deployment", "app18", ""), "no ready pod once, for 2.6s", "1 pod was evicted by Karpenter")
}

// A PodDisruptionBudget holds an expired node, which uses up the pool's budget, and eight empty nodes stay.
func TestEachIdleNodeNamesTheDrainThatKeepsIt(t *testing.T) {
	const budget = `
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}}`
	today := simulate(t, parse(t, `duration: 5h
timeline:
  - {at: 110m, scale: {object: deployment/web, replicas: 8}}
  - {at: 130m, scale: {object: deployment/web, replicas: 0}}
  - {at: 200m, delete: poddisruptionbudget/db}`,
		strings.Replace(pool("disruption: {consolidateAfter: 1m, budgets: [{nodes: 10%}]},", "m5.large"), "nodeClassRef", "expireAfter: 2h, nodeClassRef", 1),
		deployment("db", 1, "1500m"), deployment("web", 0, "1500m"), budget), true)
	const held = "PodDisruptionBudget default/db allows no eviction"
	for r, at := range map[*run]string{&today: "+190m", new(recording(t, "testdata/idle-behind-a-drain")): ""} {
		nodes := must(replay.StateAt(t.Context(), r.source, at))(t).Nodes
		var stuck string
		var idle []string
		for _, node := range nodes {
			if node.Status == "deleting" {
				stuck = node.Node
			} else if node.Requested.Cpu().IsZero() {
				idle = append(idle, node.Node)
			}
		}
		if len(idle) < 8 || stuck == "" {
			t.Fatalf("%+v", nodes)
		}
		for _, node := range idle {
			e := must(replay.Explain(t.Context(), r.source, "node", node, at))(t)
			if says(t, e.Summary, "the drain of node "+stuck, held, "raise maxUnavailable"); strings.Contains(textOf(e), "For its pods to leave") {
				t.Errorf("it has no pods:\n%s", textOf(e))
			}
		}
	}
	for _, launch := range today.Launches[1:9] {
		says(t, today.explain("node", launch.Node, ""), "It was gone", "What used up the budget?", "the drain of claim "+today.Launches[0].Claim+" was stuck", held)
	}
}
