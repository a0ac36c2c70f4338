package projection

import (
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
)

func bufferOf(t *testing.T, spec string) *api.CapacityBuffer {
	t.Helper()
	return parse[api.CapacityBuffer](t, "{metadata: {name: spare, namespace: shop}, spec: {"+spec+"}}")
}

func TestBuffersMakeTheRoundTrip(t *testing.T) {
	for spec, want := range map[string]string{
		"podTemplateRef: {name: t}, replicas: 0": `source {kind: "PodTemplate" name: "t"} replicas: 0`,
		"scalableRef: {kind: StatefulSet, name: db}, percentage: 25, limits: {cpu: 2, memory: 0}": `source {kind: "StatefulSet" name: "db"}
			percentage: 25 limits {name: "cpu" value: 2000} limits {name: "memory"}`,
	} {
		want += ` name: "shop/spare" status {}`
		got := Buffer(bufferOf(t, spec)).Object.GetBuffer()
		expect(t, got, want)
		expect(t, Buffer(KubeBuffer(got)).Object.GetBuffer(), want)
	}
}

func TestBufferFlaws(t *testing.T) {
	const web = "scalableRef: {kind: Deployment, name: web}"
	for spec, c := range map[string]struct {
		field    string
		followed bool
	}{
		"replicas: 1": {"spec", false},
		web + ", podTemplateRef: {name: t}, replicas: 1":                  {"spec", false},
		"scalableRef: {kind: Job, name: web}":                             {"spec.scalableRef.kind", false},
		"scalableRef: {apiGroup: apps/v1, kind: Deployment, name: web}":   {"spec.scalableRef.apiGroup", false},
		"scalableRef: {apiGroup: kruise.io, kind: StatefulSet, name: db}": {"spec.scalableRef.apiGroup", false},
		"podTemplateRef: {name: t}, percentage: 10":                       {"spec", true},
		web + ", replicas: -1":                                            {"spec.replicas", true},
		web + ", percentage: -1":                                          {"spec.percentage", true},
	} {
		got := Buffer(bufferOf(t, spec)).Object.GetBuffer()
		if flawText(got.Flaws) != "INVALID "+c.field || (got.Source != nil) != c.followed {
			t.Errorf("%s: flaws %v and source %v", spec, got.Flaws, got.Source)
		}
	}
}

const bufferedPod = `template: {metadata: {labels: {app: web}, annotations: {karpenter.sh/do-not-disrupt: "true"}}, spec: {
	nodeName: one, priorityClassName: system-node-critical, nodeSelector: {disk: ssd},
	volumes: [{name: a, persistentVolumeClaim: {claimName: data}}, {name: b, ephemeral: {}}],
	containers: [{name: main, resources: {limits: {cpu: 1}}}]}}`

func TestABuffersPodsKeepTheirRulesAndLoseWhatTiesThemDown(t *testing.T) {
	for ref, c := range map[string]struct {
		found metav1.Object
		want  string
	}{
		"podTemplateRef: {name: web}":                 {parse[corev1.PodTemplate](t, "{metadata: {generation: 4}, "+bufferedPod+"}"), "generation: 4"},
		"scalableRef: {kind: Deployment, name: web}":  {parse[appsv1.Deployment](t, "spec: {"+bufferedPod+"}"), "replicas: 1"},
		"scalableRef: {kind: StatefulSet, name: web}": {parse[appsv1.StatefulSet](t, "spec: {replicas: 3, "+bufferedPod+"}"), "replicas: 3"},
		"scalableRef: {kind: ReplicaSet, name: web}":  {parse[appsv1.ReplicaSet](t, "spec: {replicas: 0, "+bufferedPod+"}"), ""},
	} {
		buffer := bufferOf(t, ref)
		source := BufferSource(buffer, c.found).Object.GetBufferSource()
		rebuilt := KubeBufferTemplate(source)
		if again := BufferSource(buffer, rebuilt).Object.GetBufferSource().Template; again.Workload != source.Template.Workload || rebuilt.Namespace != "shop" {
			t.Errorf("%s is rebuilt as %v", ref, rebuilt)
		}
		source.Template.Id, source.Template.Workload = 0, 0
		expect(t, source, c.want+fmt.Sprintf(` buffer: "shop/spare" source {kind: %q name: "web"} template {
			namespace: "shop" labels {key: "app" value: "web"} owner {kind: "CapacityBuffer" name: "spare"} priority: -2147483648
			requests {cpu_millis: 1000 pods: 1} limits {cpu_millis: 1000} node_selector {key: "disk" value: "ssd"} grace_period_ms: 30000}`, BufferReference(buffer).Kind))
	}
}

func TestASourceThatCannotBeRead(t *testing.T) {
	const head = `buffer: "shop/spare" source {kind: "PodTemplate" name: "t"} `
	buffer, templates := bufferOf(t, "podTemplateRef: {name: t}"), corev1.Resource("podtemplates")
	for cause, want := range map[error]string{
		apierrors.NewNotFound(templates, "t"):                            `failure: FAILURE_NOT_FOUND error: "there is no PodTemplate t"`,
		apierrors.NewForbidden(templates, "t", errors.New("no right")):   `failure: FAILURE_UNREADABLE error: 'podtemplates "t" is forbidden: no right'`,
		errors.New("read tcp 127.0.0.1:50123: connection reset by peer"): `failure: FAILURE_UNREADABLE error: "the API server has not answered"`,
	} {
		expect(t, BufferSourceFailed(buffer, cause).Object.GetBufferSource(), head+want)
	}
}
