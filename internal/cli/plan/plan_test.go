package plan

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/karp-sh/karp/cloud/catalog"
	"github.com/karp-sh/karp/internal/settings"
)

const supply = `
- {apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, spec: {role: r, amiSelectorTerms: [{alias: al2023@latest}],
   subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}]}}
- {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {limits: {cpu: 1000000}, template: {spec: {
   nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default},
   requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}]}}}}
`

const oneCPU = `containers: [{name: c, resources: {requests: {cpu: 1}}}]`

func workload(kind, metadata, spec string) string {
	apiVersion, selector := "apps/v1", "selector: {}, "
	if kind == "Job" {
		apiVersion, selector = "batch/v1", ""
	}
	return fmt.Sprintf("- {apiVersion: %s, kind: %s, metadata: {%s}, spec: {%s%s, template: {spec: {%s}}}}\n", apiVersion, kind, metadata, selector, spec, oneCPU)
}

func owned(name, kind, owner string) string {
	return fmt.Sprintf("name: %s, ownerReferences: [{kind: %s, name: %s, controller: true}]", name, kind, owner)
}

func podText(metadata, spec, phase string) string {
	return fmt.Sprintf("- {apiVersion: v1, kind: Pod, metadata: {%s}, spec: {%s%s}, status: {phase: %s}}\n", metadata, spec, oneCPU, phase)
}

func running(metadata string) string { return podText(metadata, "nodeName: old, ", "Running") }

func nodeText(labels, cpu string) string {
	return "- {apiVersion: v1, kind: Node, metadata: {name: old, labels: {" + labels + "}}, status: {allocatable: {cpu: " + cpu + ", memory: 8Gi}}}\n"
}

func planOf(t testing.TB, text string) *Result {
	t.Helper()
	cluster, err := Load([]string{"-"}, strings.NewReader(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	result, err := cluster.Plan(catalog.Builtin(), settings.Default())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// outcome lists the pods on new nodes, on existing ones, and on none.
func outcome(r *Result) string {
	var lists [3][]string
	for _, node := range r.Nodes {
		lists[0] = append(lists[0], node.Pods...)
	}
	for _, node := range r.Existing {
		lists[1] = append(lists[1], node.Pods...)
	}
	for _, unplaced := range r.Unschedulable {
		lists[2] = append(lists[2], unplaced.Pod)
	}
	slices.Sort(lists[0])
	return strings.ReplaceAll(fmt.Sprint(lists[0], lists[1], lists[2]), "default/", "")
}

func TestWorkloadsBecomeThePodsThatAreMissing(t *testing.T) {
	web, revision := workload("Deployment", "name: web", "replicas: 3"), workload("ReplicaSet", owned("web-5d9", "Deployment", "web"), "replicas: 3")
	pods := running(owned("web-5d9-a", "ReplicaSet", "web-5d9")) + podText(owned("web-5d9-b", "ReplicaSet", "web-5d9"), "", "Pending")
	cron := "- {apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {" + oneCPU + "}}}}}}\n"
	for name, c := range map[string]struct{ text, want string }{
		"Deployment":           {web, "[web-0 web-1 web-2] [] []"},
		"dump":                 {pods + web + revision, "[web-0 web-5d9-b] [] []"},
		"dump of two kinds":    {web + pods, "[web-0 web-5d9-b] [] []"},
		"ReplicaSet alone":     {revision + pods, "[web-5d9-0 web-5d9-b] [] []"},
		"failed pod":           {web + podText(owned("web-5d9-a", "ReplicaSet", "web-5d9"), "nodeName: old, ", "Failed"), "[web-0 web-1 web-2] [] []"},
		"StatefulSet":          {workload("StatefulSet", "name: db", "replicas: 3, ordinals: {start: 5}") + running(owned("db-6", "StatefulSet", "db")), "[db-5 db-7] [] []"},
		"Job":                  {workload("Job", "name: j", "parallelism: 5, completions: 2"), "[j-0 j-1] [] []"},
		"suspended Job":        {workload("Job", "name: j", "suspend: true"), "[] [] []"},
		"CronJob":              {cron, "[nightly-0] [] []"},
		"CronJob with its Job": {cron + workload("Job", owned("nightly-7", "CronJob", "nightly"), "parallelism: 1"), "[nightly-7-0] [] []"},
		"shared names":         {web + workload("Job", "name: web", "parallelism: 1") + podText("name: web-1", "", "Pending"), "[web-0 web-1 web-2 web-3 web-4] [] []"},
		"gated":                {podText("name: p", "schedulingGates: [{name: g}], ", "Pending"), "[] [] [p]"},
		"existing room":        {nodeText("", "3") + running("name: p") + web, "[web-2] [web-0 web-1] []"},
		"volumes":              {workload("StatefulSet", "name: db", "volumeClaimTemplates: [{metadata: {name: data}}]"), "[db-0] [] []"},
		"ephemeral volume":     {podText("name: p", "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {}}}}], ", "Pending"), "[p] [] []"},
		"missing claim":        {podText("name: p", "volumes: [{name: v, persistentVolumeClaim: {claimName: gone}}], ", "Pending"), "[] [] [p]"},
		"later LimitRange": {web + podText("name: p", "", "Pending") +
			"- {apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, default: {memory: 9Ti}}]}}\n", "[] [] [p web-0 web-1 web-2]"},
	} {
		if got := outcome(planOf(t, supply+c.text)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestBoundPodsWithoutTheirNodesGetAWarning(t *testing.T) {
	pods := running("name: a") + running("name: b") + podText("name: done", "nodeName: gone, ", "Succeeded")
	if got := planOf(t, supply+pods).Assumptions; len(got) != 1 || !strings.Contains(got[0], "lacks 1 Node (old) with 2 pods") {
		t.Errorf("without the node: %q", got)
	}
	if got := planOf(t, supply+pods+nodeText("", "3")).Assumptions; len(got) != 0 {
		t.Errorf("with the node: %q", got)
	}
}

func TestANodeWithoutItsClaimCountsAgainstTheLimit(t *testing.T) {
	limited := strings.Replace(supply, "cpu: 1000000", "nodes: 1", 1)
	result := planOf(t, limited+nodeText("karpenter.sh/nodepool: default", "1")+workload("Deployment", "name: web", "replicas: 2"))
	if got := outcome(result); got != "[] [web-0] [web-1]" || !strings.Contains(result.Unschedulable[0].Reason, "limit on nodes") {
		t.Errorf("got %s: %v", got, result.Unschedulable)
	}
}

func TestTheBuiltinCatalogStandsInForAnotherRegion(t *testing.T) {
	result := planOf(t, supply+nodeText("topology.kubernetes.io/zone: eu-west-1b", "0")+
		podText("name: p", "nodeSelector: {topology.kubernetes.io/zone: eu-west-1c, topology.kubernetes.io/region: eu-west-1}, ", "Pending"))
	if len(result.Nodes) != 1 || result.Nodes[0].Zone != "eu-west-1c" || len(result.Assumptions) != 1 {
		t.Errorf("nodes %v, assumptions %v", result.Nodes, result.Assumptions)
	}
}

func TestClassesThatAreMissingOrInAnUnknownGroup(t *testing.T) {
	pending := podText("name: p", "", "Pending")
	result := planOf(t, strings.Replace(supply, "name: default}", "name: default2}", 1)+pending)
	if len(result.Nodes) != 1 || len(result.Assumptions) != 1 || !strings.Contains(result.Assumptions[0], `did you mean "default2"`) {
		t.Errorf("nodes %v, assumptions %v", result.Nodes, result.Assumptions)
	}
	result = planOf(t, strings.Replace(supply, "role: r", "role: r, placementGroupSelector: {name: g}", 1)+pending)
	if len(result.Nodes) != 1 || len(result.Assumptions) != 1 || !strings.Contains(result.Assumptions[0], "pass --placement-group g=") {
		t.Errorf("nodes %v, assumptions %v", result.Nodes, result.Assumptions)
	}
}

func TestTooManyPodsAreRefusedBeforeTheyAreMade(t *testing.T) {
	for _, text := range []string{
		workload("Deployment", "name: a", "replicas: 600000") + workload("Deployment", "name: b", "replicas: 600000"),
		workload("StatefulSet", "name: a", "replicas: 600000"),
	} {
		if _, err := Load([]string{"-"}, strings.NewReader(text), nil); err == nil || !strings.Contains(err.Error(), "more than the limit") {
			t.Errorf("got %v", err)
		}
	}
}

// BenchmarkPlan is the whole of karp plan but the start of the process, for 40,000 pods.
func BenchmarkPlan(b *testing.B) {
	var text strings.Builder
	text.WriteString(supply)
	for i := range 1000 {
		text.WriteString(strings.Replace(workload("Deployment", fmt.Sprint("name: w", i), "replicas: 40"), "cpu: 1", fmt.Sprintf("cpu: %dm", 100+i%20*100), 1))
	}
	b.ReportAllocs()
	for b.Loop() {
		if err := planOf(b, text.String()).WriteJSON(io.Discard, false); err != nil {
			b.Fatal(err)
		}
	}
}
