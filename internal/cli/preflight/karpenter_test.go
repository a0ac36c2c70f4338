package preflight

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/karp-sh/karp/internal/controller/kube"
	pb "github.com/karp-sh/karp/proto"
)

// inspectingServer has an API server that answers in JSON. An empty answer is a denial.
func inspectingServer(t *testing.T, answer func(*http.Request) string) *inspection {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		text := answer(r)
		if text == "" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, text)
	}))
	t.Cleanup(server.Close)
	in := inspecting(t)
	in.Settings, in.KubeClientQPS, in.KubeClientBurst = &pb.Settings{}, 1000, 1000
	in.server = kube.Server{Config: &rest.Config{Host: server.URL}, Namespace: metav1.NamespaceSystem}
	var err error
	if in.reader, err = in.client(nil); err != nil {
		t.Fatal(err)
	}
	return in
}

// ledBy answers for a cluster whose one pod holds the lease, and whose NodeOverlays may not be listed.
func ledBy(pod corev1.Pod) func(*http.Request) string {
	return func(r *http.Request) string {
		switch path.Base(r.URL.Path) {
		case "leases":
			return fmt.Sprintf(`{"items": [{"metadata": {"namespace": "kube-system"}, "spec": {"holderIdentity": "leader_1", "leaseDurationSeconds": 3600, "renewTime": %q}}]}`,
				time.Now().UTC().Format(metav1.RFC3339Micro))
		case "v1alpha1":
			return `{"resources": [{"name": "nodeoverlays"}]}`
		case "pods":
			var list corev1.PodList
			byLabel, _ := labels.Parse(r.FormValue("labelSelector"))
			if byLabel.Matches(labels.Set(pod.Labels)) &&
				fields.ParseSelectorOrDie(r.FormValue("fieldSelector")).Matches(fields.Set{"metadata.name": pod.Name, "status.phase": "Running"}) {
				list.Items = append(list.Items, pod)
			}
			text, _ := json.Marshal(list)
			return string(text)
		default:
			return ""
		}
	}
}

func TestOnlyAnUnknownHolderOfTheLeaseIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		pod, app string
		warned   bool
	}{{"leader", "karp", false}, {"shadow", "karp", true}, {"leader", "other", true}} {
		in := inspectingServer(t, ledBy(corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: c.pod, Labels: map[string]string{"app.kubernetes.io/name": c.app}}}))
		in.checkKarpenter(t.Context())
		if got := fmt.Sprint(in.Findings); len(in.Findings) > 0 != c.warned || strings.Contains(got, "were not compared") != c.warned {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestAnotherBundleIsNamedButNotPrinted(t *testing.T) {
	in := inspectingServer(t, ledBy(corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "leader", Namespace: metav1.NamespaceSystem},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "controller", Args: []string{"--cluster-ca-bundle=THEIRS", "--eks-control-plane"}}}},
	}))
	in.ClusterCABundle = "OURS"
	in.checkKarpenter(t.Context())
	got := fmt.Sprint(in.Findings)
	if !strings.Contains(got, "CLUSTER_CA_BUNDLE] Karpenter's differs") || !strings.Contains(got, "EKS_CONTROL_PLANE") || strings.Contains(got, "THEIRS") || strings.Contains(got, "OURS") {
		t.Error(got)
	}
}

func TestKarpCanLeadWithoutReadingKubeDNS(t *testing.T) {
	in := inspectingServer(t, func(r *http.Request) string {
		review, _ := io.ReadAll(r.Body)
		return fmt.Sprintf(`{"status": {"allowed": %t}}`, !strings.Contains(string(review), "kube-dns"))
	})
	if err := in.checkKubernetesRights(t.Context()); err != nil || !in.Ready || len(in.Findings) != 1 {
		t.Errorf("findings %v, error %v", in.Findings, err)
	}
}
