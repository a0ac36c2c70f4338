package projection

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
)

func TestPodState(t *testing.T) {
	const unschedulable = `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]`
	for pod, want := range map[string]string{
		`{}`:                                   ``,
		`spec: {schedulingGates: [{name: g}]}`: `phase: POD_PHASE_GATED`,
		`status: {` + unschedulable + `}`:      `phase: POD_PHASE_UNSCHEDULABLE`,
		`status: {nominatedNodeName: n1, ` + unschedulable + `}`:                                                    `phase: POD_PHASE_PREEMPTING`,
		`{spec: {nodeName: n1}, status: {` + unschedulable + `}}`:                                                   `phase: POD_PHASE_STARTING node: "n1"`,
		`{spec: {nodeName: n1}, status: {phase: Running, startTime: "1970-01-01T00:00:09Z"}}`:                       `phase: POD_PHASE_RUNNING node: "n1"`,
		`{spec: {nodeName: n1}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`:             `phase: POD_PHASE_READY node: "n1"`,
		`status: {phase: Succeeded, containerStatuses: [{state: {terminated: {exitCode: 0}}}]}`:                     `phase: POD_PHASE_SUCCEEDED`,
		`status: {phase: Failed, reason: OutOfmemory}`:                                                              `phase: POD_PHASE_FAILED exit {reason: "OutOfmemory"}`,
		`metadata: {deletionTimestamp: "1970-01-01T00:00:09Z"}`:                                                     `deadline_ms: 9000`,
		`{metadata: {annotations: {karpenter.sh/do-not-disrupt: 1h}}, status: {startTime: "1970-01-01T00:00:09Z"}}`: `started_ms: 9000`,
		`status:
  initContainerStatuses: [{name: i, lastState: {terminated: {exitCode: 1, finishedAt: "2026-01-01T00:00:00Z"}}}]
  containerStatuses:
  - {name: a, restartCount: 3, lastState: {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: "2026-01-02T00:00:00Z"}}}
  - {name: b, state: {terminated: {exitCode: 0, finishedAt: "2026-01-03T00:00:00Z"}}}`: `exit {container: "a" code: 137 reason: "OOMKilled" restarts: 3}`,
	} {
		t.Run(want, func(t *testing.T) {
			got := Pod(parsePod(t, pod)).Object.GetPod()
			got.Template = 0
			expect(t, got, want)
		})
	}
}

func TestPodIdentity(t *testing.T) {
	pod := parsePod(t, `metadata: {name: p, namespace: shop, uid: u, resourceVersion: "42"}`)
	seen, gone := Pod(pod), Removed(pb.ObjectKind_OBJECT_KIND_POD, pod)
	if seen.Name != "shop/p" || seen.UID != "u" || seen.Version != 42 || seen.Removed || seen.Object.GetPod().Name != "p" {
		t.Errorf("observation = %+v", seen)
	}
	if gone.Name != seen.Name || gone.UID != seen.UID || gone.Version != 42 || !gone.Removed {
		t.Errorf("removal = %+v", gone)
	}
}

func TestASharedTemplateGivesTheSameObservation(t *testing.T) {
	for _, volumes := range []string{"[]", "[{name: tmp, ephemeral: {}}]"} {
		pod := parsePod(t, `{metadata: {name: web-0, labels: {app: web}}, spec: {volumes: `+volumes+`}}`)
		template := Template(pod)
		pod.Name = "web-1"
		if shared, own := PodWith(pod, template), Pod(pod); !proto.Equal(shared.Object, own.Object) || !proto.Equal(shared.Template, own.Template) {
			t.Errorf("with volumes %s: %v, want %v", volumes, shared, own)
		}
	}
}

func TestSchedulerMessages(t *testing.T) {
	for message, want := range map[string]string{
		"0/12 nodes are available: 2 node(s) had untolerated taint {team: a}, 10 Insufficient cpu, 1 node(s) had untolerated taint {team: b}. " +
			"preemption: 0/12 nodes are available: 12 No preemption victims found for incoming pod.": "Insufficient cpu, node(s) had untolerated taint {team}",
		"0/1 nodes are available: 1 Too many pods. no new claims to deallocate, preemption: not eligible": "Too many pods",
		`0/3 nodes are available: persistentvolumeclaim "data-7" not found.`:                              "persistentvolumeclaim not found",
		"no nodes available to schedule pods":                                                             "no nodes available to schedule pods",
	} {
		pod := parsePod(t, `status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`)
		pod.Status.Conditions[0].Message = message
		if got := Pod(pod).SchedulerMessage; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func BenchmarkPod(b *testing.B) {
	pod := parsePod(b, `
metadata:
  name: web-6d4b75cb6d-x2x9k
  namespace: shop
  labels: {app: web, team: shop, pod-template-hash: 6d4b75cb6d}
  ownerReferences: [{kind: ReplicaSet, name: web-6d4b75cb6d, controller: true}]
spec:
  nodeName: n1
  containers: [{name: a, resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 512Mi}}}]
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}
status:
  phase: Running
  containerStatuses: [{name: a, resources: {requests: {cpu: 250m, memory: 512Mi}}}]`)
	b.Run("own template", func(b *testing.B) {
		for b.Loop() {
			Pod(pod)
		}
	})
	b.Run("shared template", func(b *testing.B) {
		template := Template(pod)
		for b.Loop() {
			PodWith(pod, template)
		}
	})
}
