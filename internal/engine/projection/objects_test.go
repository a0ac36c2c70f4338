package projection

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	pb "github.com/karp-sh/karp/proto"
)

func TestNode(t *testing.T) {
	node := parse[corev1.Node](t, `
metadata:
  name: n1
  finalizers: [karpenter.sh/termination]
  annotations: {karpenter.sh/do-not-disrupt: "true"}
  managedFields:
  - {manager: fencer, time: "2026-01-02T00:00:00Z", fieldsV1: {"f:spec": {"f:unschedulable": {}}}}
  - {manager: kubectl, time: "2026-01-01T00:00:00Z", fieldsV1: {"f:spec": {"f:unschedulable": {}, "f:taints": {}}}}
  - {manager: labeller, time: "2026-01-03T00:00:00Z", fieldsV1: {"f:metadata": {"f:labels": {"f:taints": {}}}}}
spec: {providerID: aws:///a/i-1, unschedulable: true, taints: [{key: k, effect: NoSchedule}]}
status:
  capacity: {cpu: 2, hugepages-2Mi: 0}
  allocatable: {cpu: 1930m}
  conditions:
  - {type: Ready, status: "True", lastTransitionTime: "1970-01-01T00:00:01Z", lastHeartbeatTime: "2026-01-01T00:00:00Z"}
  - {type: DiskPressure, status: Unknown, reason: Gone}`)
	expect(t, Node(node).Object.GetNode(), `
		name: "n1" provider_id: "aws:///a/i-1" taints {key: "k" effect: TAINT_EFFECT_NO_SCHEDULE}
		capacity {cpu_millis: 2000} allocatable {cpu_millis: 1930}
		conditions {type: "DiskPressure" reason: "Gone"} conditions {type: "Ready" status: TRUTH_TRUE since_ms: 1000}
		cordoned: true cordoned_by: "fencer" tainted_by: "kubectl" do_not_disrupt: true finalizer: true`)
}

func TestDaemonSet(t *testing.T) {
	set := DaemonSet(parse[appsv1.DaemonSet](t, `
metadata: {name: cni, namespace: kube-system}
spec:
  template:
    spec:
      hostNetwork: true
      initContainers: [{name: once}, {name: sidecar, restartPolicy: Always}]
      containers: [{name: a, resources: {limits: {cpu: 1}}}]`)).Object.GetDaemonSet()
	if set.Name != "kube-system/cni" || set.Template.Requests.CpuMillis != 1000 || set.ContainersWithoutCpu != 1 || set.ContainersWithoutMemory != 2 {
		t.Errorf("got %v", set)
	}
	for key, want := range map[string]bool{model.TaintCordoned: true, corev1.TaintNodeNetworkUnavailable: true, model.TaintDisrupted: false} {
		if got := model.Tolerates(set.Template.Tolerations, &pb.Taint{Key: key, Effect: pb.TaintEffect_TAINT_EFFECT_NO_SCHEDULE}); got != want {
			t.Errorf("tolerates %s = %t", key, got)
		}
	}
}

func TestPodBudget(t *testing.T) {
	for budget, want := range map[string]string{
		`spec: {maxUnavailable: 0, selector: {}}`:                                             `selector {} never_allows: true`,
		`spec: {maxUnavailable: 1%}`:                                                          ``,
		`spec: {minAvailable: 100%}`:                                                          `never_allows: true`,
		`{spec: {minAvailable: 90%}, status: {expectedPods: 3}}`:                              `never_allows: true`,
		`{spec: {minAvailable: 2}, status: {expectedPods: 3, disruptionsAllowed: 1}}`:         `allowed: 1`,
		`{metadata: {generation: 2}, status: {observedGeneration: 1, disruptionsAllowed: 1}}`: ``,
		`spec: {unhealthyPodEvictionPolicy: AlwaysAllow}`:                                     `allows_unready: true`,
	} {
		t.Run(budget, func(t *testing.T) {
			expect(t, PodBudget(parse[policyv1.PodDisruptionBudget](t, budget)).Object.GetPodBudget(), `name: "default/" `+want)
		})
	}
}

func TestSmallKinds(t *testing.T) {
	const inZone = `node_terms {requirements {key: "topology.kubernetes.io/zone" operator: OPERATOR_IN values: "a"}}`
	for _, c := range []struct {
		got        intake.Observation
		name, want string
	}{
		{Namespace(parse[corev1.Namespace](t, `metadata: {name: shop}`)),
			"shop", `namespace {name: "shop" labels {key: "kubernetes.io/metadata.name" value: "shop"}}`},
		{LimitRange(parse[corev1.LimitRange](t, `{metadata: {name: l}, spec: {limits: [
			{type: Pod, max: {cpu: 9}}, {type: Container, defaultRequest: {cpu: 100m}, default: {cpu: 1, memory: 1Ki}}]}}`)),
			"default/l", `limit_range {name: "default/l" default_requests {cpu_millis: 100 memory_bytes: 1024}}`},
		{VolumeClaim(parse[corev1.PersistentVolumeClaim](t, `{metadata: {name: c}, spec: {volumeName: v, storageClassName: s}}`)),
			"default/c", `volume_claim {name: "default/c" volume: "v" storage_class: "s"}`},
		{Volume(parse[corev1.PersistentVolume](t, `{metadata: {name: v}, spec: {awsElasticBlockStore: {}, nodeAffinity: {required: {
			nodeSelectorTerms: [{matchExpressions: [{key: topology.ebs.csi.aws.com/zone, operator: In, values: [a]}]}]}}}}`)),
			"v", `volume {name: "v" driver: "ebs.csi.aws.com" ` + inZone + `}`},
		{StorageClass(parse[storagev1.StorageClass](t, `{metadata: {name: s}, provisioner: kubernetes.io/aws-ebs, volumeBindingMode: WaitForFirstConsumer,
			allowedTopologies: [{matchLabelExpressions: [{key: failure-domain.beta.kubernetes.io/zone, values: [a]}]}]}`)),
			"s", `storage_class {name: "s" driver: "ebs.csi.aws.com" waits_for_consumer: true ` + inZone + `}`},
		{CSINode(parse[storagev1.CSINode](t, `{metadata: {name: n1}, spec: {drivers: [{name: efs}, {name: ebs, allocatable: {count: 25}}]}}`)),
			"n1", `csi_node {name: "n1" limits {name: "ebs" value: 25}}`},
		{VolumeAttachment(parse[storagev1.VolumeAttachment](t, `{metadata: {name: a}, spec: {nodeName: n1, source: {persistentVolumeName: v}}}`)),
			"a", `volume_attachment {name: "a" node: "n1" volume: "v"}`},
		{Instance(&pb.Instance{ProviderId: "i"}), "i", `instance {provider_id: "i"}`},
		{ClassSizes(&pb.ClassSizes{NodeClass: "c"}), "c", `class_sizes {node_class: "c"}`},
		{Catalog(&pb.Catalog{}), "", `catalog {}`},
	} {
		field, _, _ := strings.Cut(c.want, " ")
		if c.got.Name != c.name || c.got.Kind.String() != "OBJECT_KIND_"+strings.ToUpper(field) {
			t.Errorf("%s: observed as %v %q", field, c.got.Kind, c.got.Name)
		}
		expect(t, c.got.Object, c.want)
	}
}

func TestPlantedSecretsDoNotSurvive(t *testing.T) {
	const (
		secret = "hunter2"
		meta   = `{name: x, annotations: {note: hunter2, kubectl.kubernetes.io/last-applied-configuration: '{"a": "hunter2"}'}}`
		spec   = `{
			imagePullSecrets: [{name: hunter2}], volumes: [{name: v, secret: {secretName: hunter2}}],
			initContainers: [{name: i, command: [hunter2]}],
			containers: [{name: a, image: hunter2, command: [hunter2], args: [hunter2], env: [{name: hunter2, value: hunter2}]}]}`
		conditions = `conditions: [{type: Ready, status: "False", message: hunter2}]`
	)
	class := parse[api.EC2NodeClass](t, `{metadata: `+meta+`, spec: {userData: hunter2, context: hunter2, tags: {a: hunter2}}, status: {`+conditions+`}}`)
	class.Annotations[lastAppliedAnnotation] = `{"apiVersion": "karpenter.k8s.aws/v1",
		"spec": {"userdata": "hunter2", "export TOKEN=hunter2": 1, "TOKEN=hunter2": 1, "x": {"hunter2": 1}, "tags": {"hunter2": "b"}}}`
	if flaws := NodeClass(class).Object.GetNodeClass().Flaws; len(flaws) != 4 {
		t.Errorf("want four dropped keys, got %v", flaws)
	}
	for _, observation := range []intake.Observation{
		Pod(parsePod(t, `{metadata: `+meta+`, spec: `+spec+`, status: {phase: Failed, message: hunter2, `+conditions+`,
			containerStatuses: [{name: a, state: {terminated: {exitCode: 1, message: hunter2}}}]}}`)),
		DaemonSet(parse[appsv1.DaemonSet](t, `{metadata: `+meta+`, spec: {template: {metadata: `+meta+`, spec: `+spec+`}}}`)),
		Node(parse[corev1.Node](t, `{metadata: `+meta+`, status: {`+conditions+`}}`)),
		Claim(parse[api.NodeClaim](t, `{metadata: {annotations: {note: hunter2, karp.sh/launch-request: hunter2}}, status: {`+conditions+`}}`)),
		Pool(parse[api.NodePool](t, `{metadata: `+meta+`, spec: {template: {metadata: {annotations: {note: hunter2}}}}}`)),
		NodeClass(class),
		Namespace(parse[corev1.Namespace](t, `metadata: `+meta)),
		Volume(parse[corev1.PersistentVolume](t, `{metadata: `+meta+`, spec: {csi: {volumeAttributes: {password: hunter2}}}}`)),
		StorageClass(parse[storagev1.StorageClass](t, `{metadata: `+meta+`, parameters: {password: hunter2}}`)),
	} {
		kept := prototext.Format(observation.Object) + prototext.Format(observation.Template) + observation.SchedulerMessage
		if strings.Contains(kept, secret) {
			t.Errorf("the secret is in %s", kept)
		}
	}
}
