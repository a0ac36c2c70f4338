//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/karp-sh/karp/e2e/internal/harness"
)

// readOnlyKubeconfig leads to the cluster through a proxy that fails the test on any attempt to write.
func readOnlyKubeconfig(t *testing.T, c *harness.Cluster) string {
	t.Helper()
	target, err := url.Parse(c.Config.Host)
	c.Must(err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0)}
	proxy.Transport, err = rest.TransportFor(c.ChartConfig("--shadow"))
	c.Must(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("karp tried to %s %s", r.Method, r.URL.Path)
			http.Error(w, "read only", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return c.WriteFile("read-only.kubeconfig", `
current-context: c
contexts: [{name: c, context: {cluster: c, namespace: `+harness.KarpNamespace+`}}]
clusters: [{name: c, cluster: {server: "`+server.URL+`"}}]`)
}

func TestShadowModeProposesAndWritesNothing(t *testing.T) {
	c := harness.Shared(t)
	c.Apply(nodeClass + "---" + oneTypePool + "---" + webDeployment(0))
	shadow := c.StartKarp("shadow", "--shadow", "--kubeconfig", readOnlyKubeconfig(t, c))
	// The other autoscaler is slow to act, so that the shadow has its say first.
	other := c.StartKarp("other", "--batch-idle-duration", "4s")
	c.Scale("web", podsPerNode)
	c.Eventually("the other autoscaler's node is ready", fleetOf(c, 1))
	c.Eventually("the shadow has recorded it", exports(shadow, "karp_cost_dollars_per_hour", "0.384"))
	c.Must(leads(c, other)())
	// karp gives its Events the source and the reasons that Karpenter does.
	c.Eventually("the shadow has its Events", func() error {
		story := c.Run("karp-replay", "explain", captureOf(t, c, shadow), "claim", c.Claims()[0].Name)
		if !strings.Contains(story.Stdout, "Karpenter nominated it for default/web-") {
			return fmt.Errorf("explain gives %+v", story)
		}
		return nil
	})

	shadow.Stop()
	proposals := c.Run("karp-replay", "events", shadow.LogDir, "--kind", "proposal")
	if proposals.Code != 0 || !strings.Contains(proposals.Stdout, "m5.2xlarge") {
		t.Errorf("the shadow proposed no node: %+v", proposals)
	}
	c.Verify(shadow.LogDir)
}
