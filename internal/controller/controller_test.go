package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/settings"
	"github.com/karp-sh/karp/internal/sim/livecloud"
)

// kubeconfigOf writes a kubeconfig for a server that holds some claims and leases.
func kubeconfigOf(t *testing.T, status int, claims string) (path string, server *httptest.Server) {
	t.Helper()
	lease := func(namespace string, age time.Duration) string {
		return fmt.Sprintf(`{"metadata":{"namespace":%q},"spec":{"holderIdentity":"karpenter-1","leaseDurationSeconds":15,"renewTime":%q}}`,
			namespace, time.Now().Add(-age).UTC().Format(metav1.RFC3339Micro))
	}
	leases := map[string]string{
		"metadata.name=harmless":  lease("default", 0) + "," + lease("abandoned", time.Hour),
		"metadata.name=elsewhere": lease("autoscaling", 0),
	}
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("%s %s was sent", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, map[string]string{
			"v1":         `{"kind":"APIResourceList","apiVersion":"v1","resources":[{"name":"nodepools"},{"name":"nodeclaims"},{"name":"ec2nodeclasses"}]}`,
			"leases":     fmt.Sprintf(`{"kind":"LeaseList","apiVersion":"coordination.k8s.io/v1","items":[%s]}`, leases[r.URL.Query().Get("fieldSelector")]),
			"configmaps": `{"kind":"ConfigMapList","apiVersion":"v1"}`,
			"nodeclaims": `{"kind":"NodeClaimList","apiVersion":"karpenter.sh/v1","items":[` + claims + `]}`,
		}[filepath.Base(r.URL.Path)])
	}))
	t.Cleanup(server.Close)
	path = filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL)
	if err := os.WriteFile(path, []byte("---\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path, server
}

func TestABadStartNamesItsCauseAndWritesNothing(t *testing.T) {
	working, server := kubeconfigOf(t, http.StatusOK, "")
	production, _ := kubeconfigOf(t, http.StatusOK, `{"metadata":{"name":"real"},"status":{"providerID":"aws:///us-east-1a/i-1"}}`)
	withoutCRDs, _ := kubeconfigOf(t, http.StatusNotFound, "")
	unreachable, closed := kubeconfigOf(t, http.StatusOK, "")
	closed.Close()
	portInUse := int(netip.MustParseAddrPort(server.Listener.Addr().String()).Port())
	for want, spoil := range map[string]func(*Config){
		"--log is required":               func(c *Config) { c.LogDir = "" },
		`--cloud: "gcp"`:                  func(c *Config) { c.Cloud = "gcp" },
		"--world needs --cloud simulated": func(c *Config) { c.Cloud, c.World = AWS, "world.yaml" },
		"no-such-world.yaml":              func(c *Config) { c.World = "no-such-world.yaml" },
		"--bind-address":                  func(c *Config) { c.BindAddress = "127.0.0.1:80" },
		"reading the kubeconfig":          func(c *Config) { c.Kubeconfig += ".missing" },
		"cannot reach the API server":     func(c *Config) { c.Kubeconfig = unreachable },
		"install the CRDs":                func(c *Config) { c.Kubeconfig = withoutCRDs },
		"would remove real nodes":         func(c *Config) { c.Kubeconfig = production },
		"lease autoscaling/elsewhere":     func(c *Config) { c.LeaderElectionName = "elsewhere" },
		"--health-probe-port":             func(c *Config) { c.HealthProbePort = portInUse },
	} {
		dir, output := t.TempDir(), &strings.Builder{}
		config := Config{
			Run: &settings.Run{KubeClientQPS: 100, KubeClientBurst: 100, LeaseDuration: 15 * time.Second, LeaderElectionName: "harmless"}, LogDir: filepath.Join(dir, "log"), Kubeconfig: working,
			Cloud: Simulated, OpenSimulated: livecloud.Open, Replica: "test", BindAddress: "127.0.0.1", Output: output,
		}
		spoil(&config)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		err := Run(ctx, config)
		cancel()
		if written, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), want) || len(written)+output.Len() > 0 {
			t.Errorf("want %q: got %v, with files %v and output %q", want, err, written, output)
		}
	}
}

// The provider behind the fence is nil, so a call that got through would panic.
func TestShadowModeReachesNoCloudCallThatChangesAnything(t *testing.T) {
	c := &controller{Config: Config{Shadow: true}}
	provider, ctx := fencedCloud{fence: c.fence}, t.Context()
	_, _, resolve := provider.ResolveClass(ctx, nil, false)
	_, prepare := provider.Prepare(ctx, nil, nil)
	_, launch := provider.Launch(ctx, "")
	_, terminate := provider.Terminate(ctx, "")
	_, notices := provider.Notices(ctx)
	for i, err := range []error{
		resolve, prepare, launch, terminate, notices,
		provider.ReleaseClass(ctx, nil), provider.TagInstance(ctx, "", "", ""), provider.Acknowledge(ctx, cloud.Notice{}),
	} {
		if !errors.Is(err, errShadow) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}
