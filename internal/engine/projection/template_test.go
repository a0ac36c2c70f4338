package projection

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"pgregory.net/rapid"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

func TestRequests(t *testing.T) {
	for _, c := range []struct{ name, pod, want string }{
		{"none", `spec: {containers: [{name: a}]}`, ``},
		{"limits stand in for missing requests",
			`spec: {containers: [{name: a, resources: {requests: {cpu: 100m}, limits: {cpu: 2, memory: 1Ki, nvidia.com/gpu: 1}}}]}`,
			`cpu_millis: 100 memory_bytes: 1024 extended {name: "nvidia.com/gpu" value: 1}`},
		{"a request of zero is a request", `spec: {containers: [{name: a, resources: {requests: {cpu: 0}, limits: {cpu: 2}}}]}`, ``},
		{"overhead", `spec: {overhead: {cpu: 250m}, containers: [{name: a, resources: {requests: {cpu: 1}}}]}`, `cpu_millis: 1250`},
		{"an init container runs beside the sidecars before it", `
spec:
  initContainers:
  - {name: proxy, restartPolicy: Always, resources: {requests: {cpu: 1, memory: 10}}}
  - {name: init, resources: {limits: {cpu: 4}}}
  containers: [{name: a, resources: {requests: {cpu: 2, memory: 5}}}]`, `cpu_millis: 5000 memory_bytes: 15`},
		{"pod-level requests win",
			`spec: {resources: {requests: {cpu: 3}}, containers: [{name: a, resources: {requests: {cpu: 1, memory: 7}}}]}`,
			`cpu_millis: 3000 memory_bytes: 7`},
		{"pod-level limits count only where no container asks",
			`spec: {resources: {limits: {cpu: 3, memory: 9}}, containers: [{name: a, resources: {requests: {cpu: 1}}}]}`,
			`cpu_millis: 1000 memory_bytes: 9`},
		{"a pod that is shrinking keeps its room", `
spec: {containers: [{name: a, resources: {requests: {cpu: 1}}}]}
status: {containerStatuses: [{name: a, resources: {requests: {cpu: 2}}}]}`, `cpu_millis: 2000`},
		{"an infeasible resize does not count", `
spec: {containers: [{name: a, resources: {requests: {cpu: 90}}}]}
status:
  conditions: [{type: PodResizePending, status: "True", reason: Infeasible}]
  containerStatuses: [{name: a, resources: {requests: {cpu: 2}}}]`, `cpu_millis: 2000`},
		{"negative", `spec: {containers: [{name: a, resources: {requests: {cpu: -1}}}]}`, ``},
	} {
		t.Run(c.name, func(t *testing.T) { expect(t, Template(parsePod(t, c.pod)).Requests, c.want+" pods: 1") })
	}
}

func TestAbsurdRequestsAreCappedAndNotPlanned(t *testing.T) {
	const containers = `[{name: a, resources: {requests: {cpu: "1e999999999", memory: 7Ei}}}, {name: b, resources: {requests: {cpu: 1m, memory: 7Ei}}}]`
	for _, spec := range []string{"containers: " + containers, "containers: " + containers + ", initContainers: " + containers} {
		template := Template(parsePod(t, "spec: {"+spec+"}"))
		expect(t, template.Requests, fmt.Sprintf("cpu_millis: %d memory_bytes: %[1]d pods: 1", maxRequest))
		if len(template.Unsupported) != 1 {
			t.Errorf("unsupported = %v", template.Unsupported)
		}
	}
}

func TestRequestsAndLimitsAgreeWithKubernetes(t *testing.T) {
	names := rapid.SampledFrom([]corev1.ResourceName{"cpu", "memory", "ephemeral-storage", "example.com/widget"})
	list := rapid.MapOf(names, rapid.Map(rapid.Int64Range(0, 1<<20), func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }))
	pods := rapid.Custom(func(t *rapid.T) *corev1.Pod {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Overhead: list.Draw(t, "overhead")}}
		for i := range rapid.IntRange(1, 4).Draw(t, "containers") {
			container := corev1.Container{Name: fmt.Sprint(i), Resources: corev1.ResourceRequirements{Requests: list.Draw(t, "requests")}}
			switch rapid.IntRange(0, 7).Draw(t, "kind") {
			case 0:
				container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
				fallthrough
			case 1:
				pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
			default:
				pod.Spec.Containers = append(pod.Spec.Containers, container)
			}
		}
		return pod
	})
	for seed := range 500 {
		pod := pods.Example(seed)
		want := model.ResourcesOf(nodeResources(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))).With(model.ResourcePods, 1)
		if diff := cmp.Diff(want, model.ResourcesOf(Template(pod).Requests)); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
		for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				containers[i].Resources.Limits = containers[i].Resources.Requests
			}
		}
		want = model.ResourcesOf(nodeResources(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true})))
		if got := model.ResourcesOf(Template(pod).Limits); !got.Equal(want) {
			t.Fatalf("seed %d: limits are %v, want %v", seed, got, want)
		}
	}
}

func TestTemplateFields(t *testing.T) {
	const required = "spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: %s}}}}"
	for _, c := range []struct{ name, pod, want string }{
		{"deprecated keys are replaced",
			`spec: {nodeSelector: {beta.kubernetes.io/arch: arm64, beta.kubernetes.io/os: linux, kubernetes.io/os: linux}}`,
			`node_selector {key: "kubernetes.io/arch" value: "arm64"} node_selector {key: "kubernetes.io/os" value: "linux"}`},
		{"a contradiction between old and new key is kept",
			`spec: {nodeSelector: {beta.kubernetes.io/os: windows, kubernetes.io/os: linux}}`,
			`node_selector {key: "beta.kubernetes.io/os" value: "windows"} node_selector {key: "kubernetes.io/os" value: "linux"}`},
		{"an empty node term beside another is dropped",
			fmt.Sprintf(required, `[{}, {matchExpressions: [{key: a, operator: Gt, values: ["1"]}]}]`),
			`node_terms {requirements {key: "a" operator: OPERATOR_GT values: "1"}}`},
		{"an empty node term alone matches nothing", fmt.Sprintf(required, `[{}]`),
			`node_terms {requirements {key: "metadata.name" operator: OPERATOR_IN}}`},
		{"a pod may name its node", fmt.Sprintf(required, `[{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]`),
			`node_terms {requirements {key: "metadata.name" operator: OPERATOR_IN values: "n1"}}`},
		{"a daemon pod is not tied to its node",
			"metadata: {name: p, ownerReferences: [{kind: DaemonSet, name: d, controller: true}]}\n" +
				fmt.Sprintf(required, `[{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]`),
			`owner {kind: "DaemonSet" name: "d"}`},
		{"mirror pod", `{metadata: {annotations: {kubernetes.io/config.mirror: x}}, spec: {nodeName: n1}}`, `owner {kind: "Node" name: "n1"}`},
		{"label keys are folded in once", `
metadata: {labels: {rev: "7"}}
spec:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: h, matchLabelKeys: [rev, absent], labelSelector: {matchExpressions: [{key: rev, operator: In, values: ["7"]}]}}
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 5, podAffinityTerm: {topologyKey: h, mismatchLabelKeys: [rev], labelSelector: {}, namespaceSelector: {}}}
      - {weight: 0, podAffinityTerm: {topologyKey: h}}`, `
			labels {key: "rev" value: "7"}
			anti_affinities {topology_key: "h" namespaces: "default" selector {requirements {key: "rev" operator: OPERATOR_IN values: "7"}}}
			anti_affinities {topology_key: "h" weight: 5 namespace_selector {} selector {requirements {key: "rev" operator: OPERATOR_NOT_IN values: "7"}}}`},
		{"spread", `
spec:
  topologySpreadConstraints:
  - {topologyKey: failure-domain.beta.kubernetes.io/zone, maxSkew: 2, minDomains: 3, whenUnsatisfiable: ScheduleAnyway,
     nodeAffinityPolicy: Ignore, nodeTaintsPolicy: Honor}`,
			`spreads {topology_key: "topology.kubernetes.io/zone" max_skew: 2 min_domains: 3 soft: true ignore_node_affinity: true honor_taints: true}`},
		{"tolerations", `spec: {tolerations: [{operator: Exists}, {key: a, value: b, effect: NoExecute}, {key: c, operator: Gt, value: "1"}]}`,
			`tolerations {any_value: true} tolerations {key: "a" value: "b" effect: TAINT_EFFECT_NO_EXECUTE}`},
		{"host ports", `
spec:
  hostNetwork: true
  initContainers: [{name: i, ports: [{containerPort: 1}]}]
  containers: [{name: a, ports: [{containerPort: 80, hostIP: 0.0.0.0}, {containerPort: 53, hostPort: 53, hostIP: 127.0.0.1, protocol: UDP}]}]`,
			`host_ports {port: 80 protocol: "TCP"} host_ports {ip: "127.0.0.1" port: 53 protocol: "UDP"}`},
		{"volumes", `{metadata: {name: p}, spec: {volumes: [{name: tmp, ephemeral: {}}, {name: d, persistentVolumeClaim: {claimName: data}}]}}`,
			`volume_claims: ["data", "p-tmp"]`},
		{"critical", `spec: {priorityClassName: system-node-critical}`, `priority: 2000001000 critical: true`},
		{"protected", `metadata: {annotations: {karpenter.sh/do-not-disrupt: "true", controller.kubernetes.io/pod-deletion-cost: "-5"}}`,
			`do_not_disrupt: true deletion_cost: -5`},
		{"protected for a time", `metadata: {annotations: {karpenter.sh/do-not-disrupt: 2m}}`, `do_not_disrupt: true do_not_disrupt_for_ms: 120000`},
		{"not protected", `metadata: {annotations: {karpenter.sh/do-not-disrupt: "false"}}`, ``},
		{"devices", `spec: {resourceClaims: [{name: gpu}]}`, `unsupported: "spec.resourceClaims"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			pod := parsePod(t, c.pod)
			before := pod.DeepCopy()
			template := Template(pod)
			template.Id, template.Workload = 0, 0
			expect(t, template, `namespace: "default" requests {pods: 1} grace_period_ms: 30000 `+c.want)
			if diff := cmp.Diff(before, pod); diff != "" {
				t.Errorf("the pod was changed:\n%s", diff)
			}
		})
	}
}

func TestWorkloadOutlivesAJob(t *testing.T) {
	job := func(name, labels, image, cpu string) *pb.PodTemplate {
		return Template(parsePod(t, strings.NewReplacer("NAME", name, "LABELS", labels, "IMAGE", image, "CPU", cpu).Replace(`
metadata:
  ownerReferences: [{kind: Job, name: NAME, controller: true}]
  labels: {job-name: NAME, batch.kubernetes.io/controller-uid: NAME, LABELS}
spec: {containers: [{name: a, image: IMAGE, resources: {requests: {cpu: CPU}}}]}`)))
	}
	for _, c := range []struct {
		name string
		a, b *pb.PodTemplate
		same bool
	}{
		{"successive Jobs", job("j1", "", "x", "1"), job("j2", "", "x", "1"), true},
		{"a labelled Job with a new image", job("j1", "app: a", "x", "1"), job("j2", "app: a", "z", "1"), true},
		{"unlabelled Jobs with other images", job("j1", "", "x", "1"), job("j1", "", "z", "1"), false},
		{"other labels", job("j1", "app: a", "x", "1"), job("j1", "app: b", "x", "1"), false},
		{"other requests", job("j1", "", "x", "1"), job("j1", "", "x", "2"), false},
	} {
		if (c.a.Workload == c.b.Workload) != c.same || c.a.Id == c.b.Id {
			t.Errorf("%s: workloads %x and %x, ids %x and %x", c.name, c.a.Workload, c.b.Workload, c.a.Id, c.b.Id)
		}
	}
}
