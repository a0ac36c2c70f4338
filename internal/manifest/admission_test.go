package manifest

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestAdmission(t *testing.T) {
	set := readText(t, `
- {apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, default: {cpu: 3, memory: 1Gi}}]}}
- {apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: other}, spec: {limits: [{type: Container, max: {ephemeral-storage: 1Gi}}]}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 7, globalDefault: true}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: vm, overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {vm: "yes"}}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gp3, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db}
  spec:
    selector: {}
    volumeClaimTemplates: [{metadata: {name: data}}]
    template:
      spec: {hostNetwork: true, runtimeClassName: vm, containers: [{name: c, ports: [{containerPort: 53}], resources: {limits: {cpu: 2}}}]}
`)
	if len(set.Findings) > 0 {
		t.Fatal(set.Findings)
	}
	var admission Admission
	for _, object := range set.Objects {
		admission.Observe(object.Value)
	}
	pod, claims := StatefulPod(All[*appsv1.StatefulSet](set)[0], 2)
	admission.Pod(pod)
	admission.VolumeClaim(claims[0])
	container := pod.Spec.Containers[0]
	requests := container.Resources.Requests
	got := fmt.Sprintln(pod.Name, len(requests), requests.Cpu(), requests.Memory(), *pod.Spec.Priority, pod.Spec.Overhead.Cpu(), pod.Spec.NodeSelector,
		container.Ports[0].HostPort, container.Ports[0].Protocol == corev1.ProtocolTCP,
		pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName, claims[0].Name, *claims[0].Spec.StorageClassName)
	if want := "db-2 2 2 1Gi 7 250m map[vm:yes] 53 true data-db-2 data-db-2 gp3\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}
