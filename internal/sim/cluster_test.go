package sim_test

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/sim"
	"github.com/karp-sh/karp/internal/sim/apiserver"
)

func TestARollingUpdateKeepsToItsLimits(t *testing.T) {
	most, fewestReady := 0, 8
	s := start(t, withNodes+app("Deployment", "web", "replicas: 8")+`
timeline: [{at: 1m, rollout: deployment/web}, {at: 10m, delete: deployment/web}]`, sim.Hooks{Check: func(s *sim.Simulation) error {
		if now := s.Clock.Elapsed(); now >= time.Minute && now < 10*time.Minute {
			most, fewestReady = max(most, countPods(s, (*apiserver.Pod).Active)), min(fewestReady, countPods(s, (*apiserver.Pod).Ready))
		}
		return nil
	}})
	s.RunUntil(5 * time.Minute)
	equal(t, "most pods and fewest ready", []int{most, fewestReady}, "[10 6]")
	equal(t, "new pods", countPods(s, func(p *apiserver.Pod) bool { return p.Ready() && len(p.Annotations) == 1 }), "8")
	equal(t, "pods on the first node, by default spread", len(s.Cluster.PodsOn("one")), "4")
	s.RunUntil(11 * time.Minute)
	equal(t, "pods and sets after the deletion", s.Cluster.Pods.Len()+s.Cluster.ReplicaSets.Len(), "0")
}

func TestAJobBacksOffAndGivesUp(t *testing.T) {
	s := start(t, withNodes+object("batch/v1", "Job", "task", "backoffLimit: 8, "+template("task", "restartPolicy: Never"))+`
world: {podStart: 0s, pods: [{name: task, runFor: 1s, exitCode: 3}]}`, sim.Hooks{})
	made := creations(s)
	s.RunUntil(2 * time.Hour)
	equal(t, "pods made at", *made, "[0s 11s 32s 1m13s 2m34s 5m15s 10m36s 20m37s 30m38s]")
	equal(t, "the Job's end", s.Cluster.Jobs.Get(key("task")).Status.Conditions[0].Reason, "BackoffLimitExceeded")
	equal(t, "exit code in the log", projection.Pod(&s.Cluster.Pods.List()[0].Pod).Object.GetPod().GetExit().GetCode(), "3")
}

func TestAContainerThatCrashesBacksOff(t *testing.T) {
	s := start(t, withNodes+app("Deployment", "web", "")+`
world: {podStart: 0s, pods: [{name: web, runFor: 1s, exitCode: 1}]}`, sim.Hooks{})
	s.RunUntil(2 * time.Minute) // It starts again after 1, 10, 20 and 40 seconds.
	pod := s.Cluster.Pods.List()[0]
	equal(t, "restarts and readiness", []any{pod.Status.ContainerStatuses[0].RestartCount, pod.Ready()}, "[4 false]")
}

func TestACronJobKeepsItsScheduleAndHistory(t *testing.T) {
	s := start(t, withNodes+object("batch/v1", "CronJob", "task",
		`schedule: "*/10 * * * *", concurrencyPolicy: Forbid, successfulJobsHistoryLimit: 1, jobTemplate: {spec: {`+template("task", "restartPolicy: Never")+"}}")+`
world: {podStart: 0s, pods: [{name: task, runFor: 12m}]}`, sim.Hooks{})
	made := creations(s)
	s.RunUntil(50 * time.Minute)
	equal(t, "pods made at", *made, "[10m0s 22m0s 34m0s 46m0s]")
	equal(t, "jobs and pods kept", []int{s.Cluster.Jobs.Len(), s.Cluster.Pods.Len()}, "[2 2]")
}

func TestAStatefulSetStartsInOrderAndFollowsItsVolumes(t *testing.T) {
	s := start(t, withNodes+`  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks}, provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer}
`+app("StatefulSet", "db", "replicas: 3, volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disks}}]")+`
timeline: [{at: 1m, rollout: statefulset/db}, {at: 5m, scale: {object: statefulset/db, by: -2}}]`, sim.Hooks{})
	made := creations(s)
	nodes := func() (names string) {
		for _, pod := range s.Cluster.Pods.List() {
			names += pod.Spec.NodeName + " "
		}
		return names
	}
	s.RunUntil(time.Minute / 2)
	before := nodes()
	s.RunUntil(4 * time.Minute)
	equal(t, "pods made at", *made, "[0s 2s 4s 1m1s 1m4s 1m7s]")
	equal(t, "nodes after the rollout", nodes(), before)
	equal(t, "attachments", s.Cluster.VolumeAttachments.Len(), "3")
	s.RunUntil(6 * time.Minute)
	equal(t, "pods, attachments and volumes", []int{s.Cluster.Pods.Len(), s.Cluster.VolumeAttachments.Len(), s.Cluster.Volumes.Len()}, "[1 1 3]")
}

func TestADaemonSetFollowsNodesAndRollsOneByOne(t *testing.T) {
	s := start(t, withNodes+app("DaemonSet", "agent", "")+`
timeline:
  - {at: 1m, apply: {apiVersion: v1, kind: Node, metadata: {name: three}, status: {allocatable: {cpu: 2}}}}
  - {at: 1m, apply: {apiVersion: v1, kind: Node, metadata: {name: four}, spec: {taints: [{key: away, effect: NoSchedule}]}, status: {allocatable: {cpu: 2}}}}
  - {at: 2m, rollout: daemonset/agent}`, sim.Hooks{})
	made := creations(s)
	s.RunUntil(5 * time.Minute)
	equal(t, "pods made at", *made, "[0s 0s 1m0s 2m1s 2m4s 2m7s]")
	equal(t, "ready pods", countPods(s, (*apiserver.Pod).Ready), "3")
}

func TestEvictionsSpendTheBudget(t *testing.T) {
	budget := func(name string) string {
		return object("policy/v1", "PodDisruptionBudget", name, "maxUnavailable: 25%, selector: {matchLabels: {app: web}}")
	}
	s := start(t, withNodes+app("Deployment", "web", "replicas: 5")+budget("web")+"timeline:\n- at: 3m\n  apply:\n"+budget("second"), sim.Hooks{})
	evictAll := func() (answers []int32) {
		for _, pod := range s.Cluster.Pods.List() {
			code := int32(201)
			if status, ok := s.Cluster.Evict(apiserver.KeyOf(pod), "").(apierrors.APIStatus); ok {
				code = status.Status().Code
			}
			answers = append(answers, code)
		}
		return answers
	}
	for _, at := range []time.Duration{time.Minute, 2 * time.Minute} {
		s.RunUntil(at)
		equal(t, "answers", evictAll(), "[201 201 429 429 429]")
	}
	s.RunUntil(4 * time.Minute)
	equal(t, "answers under two budgets", evictAll(), "[500 500 500 500 500]")
}

func TestASilentNodeLosesItsPodsButKeepsThemUntilItIsBack(t *testing.T) {
	s := start(t, withNodes+app("Deployment", "web", "replicas: 2")+`
timeline: [{at: 1m, notReady: {zone: a, for: 10m}}]`, sim.Hooks{})
	state := func(at time.Duration) []any {
		s.RunUntil(at)
		node := s.Cluster.Nodes.Named("one")
		return []any{apiserver.ReadyStatus(node), len(node.Spec.Taints), len(s.Cluster.PodsOn("one")), countPods(s, (*apiserver.Pod).Ready)}
	}
	equal(t, "before it is noticed", state(100*time.Second), "[True 0 1 2]")
	equal(t, "while the taint is tolerated", state(6*time.Minute), "[Unknown 2 1 1]")
	equal(t, "after the pod is replaced", state(8*time.Minute), "[Unknown 2 1 2]")
	equal(t, "when it is back", state(12*time.Minute), "[True 0 0 2]")
}

func TestNodeRulesShapeTheNodesThatJoin(t *testing.T) {
	s := start(t, withPool+app("Deployment", "web", "")+`
settings: {guard: false}
world:
  boot: 1m
  bootJitter: 0s
  nodes:
    - {first: 1, allocatable: {memory: 7Gi}, keepStartupTaints: true, taint: {key: foreign, for: 1m}, cordon: {after: 2m, by: doctor}}`, sim.Hooks{})
	s.RunUntil(70 * time.Second)
	node := s.Cluster.Nodes.List()[0]
	equal(t, "memory", node.Status.Capacity.Memory(), "7Gi")
	taints := func() []bool {
		now := s.Cluster.Nodes.Named(node.Name)
		return []bool{apiserver.HasTaint(now, "starting"), apiserver.HasTaint(now, "foreign")}
	}
	equal(t, "taints at first", taints(), "[true true]")
	s.RunUntil(183 * time.Second)
	equal(t, "taints later", taints(), "[true false]")
	equal(t, "cordoned by", projection.Node(s.Cluster.Nodes.Named(node.Name)).Object.GetNode().GetCordonedBy(), "doctor")
}
